"""Tokenizers that work on a line at a time: those for Korean, Japanese and Chinese, and a user's own."""

import contextlib
import functools
import hashlib
import importlib
import importlib.metadata
import importlib.util
import inspect
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tallyvec.corpus.datasets import cache_folder
from tallyvec.errors import ConfigError, InputError, missing_extra
from tallyvec.sizes import MB

Segment = Callable[[str], Iterable[str]]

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
    "korean": _Language(("kiwipiepy", "kiwipiepy_model"), 620 * MB),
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
            return self._source_version()
        for package in _LANGUAGES[self.name].packages:
            if importlib.util.find_spec(package) is None:
                raise missing_extra(package, self.name, f"tokenizer: {self.name}")
        if unknown := [tag for tag in self.pos if not any(known.startswith(tag) for known in _KOREAN_TAGS)]:
            raise ConfigError(f"tokenize.pos: {unknown[0]} starts none of Kiwi's tags: {' '.join(_KOREAN_TAGS)}")
        return [importlib.metadata.version(package) for package in _LANGUAGES[self.name].packages]

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Segment]:
        """One that no other thread is using. It is built once, and kept until `release_segmenters`."""
        idle = _idle.setdefault(self, [])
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
        return functools.partial(_call_checked, self.name, self._function())

    def _function(self) -> Any:
        module, _, attribute = self.name.partition(":")
        if self.folder and self.folder not in sys.path:
            sys.path.append(self.folder)
        try:
            importlib.invalidate_caches()
            function = functools.reduce(getattr, attribute.split("."), importlib.import_module(module))
        except Exception as error:
            raise ConfigError(
                f"tokenize.tokenizer: cannot load {self.name} ({type(error).__name__}: {error}). "
                "Install its module, or put it beside the config."
            ) from None
        if not callable(function):
            raise ConfigError(f"tokenize.tokenizer: {self.name} is not a function from a string to its tokens.")
        return function

    def _source_version(self) -> list[str]:
        function, named = self._function(), self.name.partition(":")[0]
        version = [str(getattr(sys.modules.get(named.partition(".")[0]), "__version__", ""))]
        for module in (sys.modules[named], inspect.getmodule(function)):
            if path := getattr(module, "__file__", None):
                version.append(hashlib.sha256(Path(path).read_bytes()).hexdigest())
        return version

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


def _call_checked(name: str, function: Segment, line: str) -> list[str]:
    try:
        result = function(line)
        tokens = None if isinstance(result, str) else list(result)
    except OSError:
        raise  # may pass
    except Exception as error:
        raise InputError(
            f"tokenize.tokenizer: {name} raised {type(error).__name__}: {error}, on the line {line[:80]!r}. Mend it."
        ) from None
    if tokens is None or not all(isinstance(token, str) for token in tokens):
        raise ConfigError(f"tokenize.tokenizer: {name} must return a list of strings, but gave {result!r:.80}.")
    return tokens
