"""Tokenizers that work on a line at a time: those for Korean, Japanese and Chinese, and a user's own."""

import contextlib
import hashlib
import importlib
import importlib.metadata
import importlib.util
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tallyvec.corpus.datasets import cache_folder
from tallyvec.corpus.plugins import Segment, load_function
from tallyvec.errors import ConfigError, missing_extra
from tallyvec.sizes import MB

# Nouns, numerals, pronouns, verbs, adjectives, adverbs, roots, and foreign words, Hanja and numbers.
KOREAN_CONTENT_WORDS = ("NNG", "NNP", "NNB", "NR", "NP", "VV", "VA", "MAG", "XR", "SL", "SH", "SN")
_KOREAN_TAGS = (
    *KOREAN_CONTENT_WORDS,
    *"VX VCP VCN MM MAJ IC JKS JKC JKG JKO JKB JKV JKQ JX JC EP EF EC ETN ETM XPN XSN XSV XSA XSM".split(),  # noqa: SIM905
    *"SF SP SS SSO SSC SE SO SW SB UN W_URL W_EMAIL W_HASHTAG W_MENTION W_SERIAL W_EMOJI Z_CODA Z_SIOT".split(),  # noqa: SIM905
)


@dataclass(frozen=True)
class _Language:
    packages: tuple[str, ...]
    memory: int


_LANGUAGES = {
    "korean": _Language(("kiwipiepy", "kiwipiepy_model"), 500 * MB),
    "japanese": _Language(("fugashi", "unidic_lite"), 260 * MB),
    "chinese": _Language(("rjieba",), 120 * MB),
}
_idle: dict["Segmenter", list[Segment]] = {}


@dataclass(frozen=True)
class Segmenter:
    """A recipe, which travels to workers where the tokenizers themselves do not pickle."""

    name: str
    pos: tuple[str, ...] = ()
    keep_punctuation: bool = False
    folder: str = ""  # searched for a user's module

    @property
    def memory(self) -> int:
        return _LANGUAGES[self.name].memory if self.name in _LANGUAGES else 0

    def version(self) -> list[str]:
        """What its results depend on. Raises where it cannot be built."""
        if self.name not in _LANGUAGES:
            return load_function(self.name, self.folder)[1]
        for package in _LANGUAGES[self.name].packages:
            if importlib.util.find_spec(package) is None:
                raise missing_extra(package, self.name, f"tokenizer: {self.name}")
        if unknown := [tag for tag in self.pos if not any(known.startswith(tag) for known in _KOREAN_TAGS)]:
            raise ConfigError(f"tokenize.pos: {unknown[0]} starts none of Kiwi's tags: {' '.join(_KOREAN_TAGS)}")
        return [importlib.metadata.version(package) for package in _LANGUAGES[self.name].packages]

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Segment]:
        """One that no other thread is using. It is built once, and kept until `release_segmenters`."""
        idle = _idle.setdefault(self, []) if self.name in _LANGUAGES else []  # a user's function may be edited
        try:
            segment = idle.pop()
        except IndexError:
            segment = self._build()
        try:
            yield lambda line: _tidied(segment(line), self.keep_punctuation)
        finally:
            idle.append(segment)

    def _build(self) -> Segment:
        if self.name == "korean":
            return _korean((*(self.pos or KOREAN_CONTENT_WORDS), *(["S"] if self.keep_punctuation else [])))
        if self.name == "japanese":
            return _japanese()
        if self.name == "chinese":
            return importlib.import_module("rjieba").cut
        return load_function(self.name, self.folder)[0]

    def remember(self, fingerprint: str) -> None:
        """Note in the user's cache that this user has run this function, and where it is."""
        with contextlib.suppress(OSError):
            (cache_folder() / "tokenizers").mkdir(parents=True, exist_ok=True)
            self._note(fingerprint).write_text(self.folder, "utf-8", "surrogateescape")

    def recalled(self, fingerprint: str) -> "Segmenter | None":
        """For queries. A run folder may come from anyone, so its word alone never makes a function run."""
        if self.name in _LANGUAGES:
            return self
        try:
            folder = self._note(fingerprint).read_text("utf-8", "surrogateescape")
        except OSError:
            return None
        return Segmenter(self.name, self.pos, self.keep_punctuation, folder)

    def _note(self, fingerprint: str) -> Path:
        return cache_folder() / "tokenizers" / hashlib.sha256(f"{self.name} {fingerprint}".encode()).hexdigest()


def release_segmenters() -> None:
    _idle.clear()


def _tidied(tokens: Iterable[str], keep_punctuation: bool) -> list[str]:
    """No token holds whitespace: one such as `New York` is joined with an underscore."""
    joined = (token if token.isalnum() else "_".join(token.split()) for token in tokens)
    return [
        token for token in joined if token.isalnum() or (token and (keep_punctuation or not _is_punctuation(token)))
    ]


def _is_punctuation(token: str) -> bool:
    return all(unicodedata.category(char)[0] in "PSC" for char in token)


def _korean(tags: Sequence[str]) -> Segment:
    from kiwipiepy import Kiwi

    kiwi, wanted = Kiwi(num_workers=1), tuple(tags)
    return lambda line: [token.lemma for token in kiwi.tokenize(line) if token.tag.startswith(wanted)]


def _japanese() -> Segment:
    import unidic_lite
    from fugashi import GenericTagger

    tagger = GenericTagger(f'-r "{unidic_lite.DICDIR}/mecabrc" -d "{unidic_lite.DICDIR}" -Owakati')
    return lambda line: tagger.parse(line.replace("\0", " ")).split()
