"""Tokenizers that work on a line at a time: those for Korean, Japanese and Chinese, and a user's own."""

import contextlib
import hashlib
import importlib
import importlib.metadata
import importlib.util
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tallyvec.corpus.files.datasets import cache_folder
from tallyvec.corpus.tokenizers.custom.loading import Plugin, Segment
from tallyvec.corpus.tokenizers.korean import Korean, check_pos
from tallyvec.corpus.tokenizers.normalize import RULES, SECOND_RULES
from tallyvec.errors import missing_extra
from tallyvec.kernels.characters import EMOJI_CHARACTERS, EMOJI_MODIFIERS, FLAG_LETTERS, is_punctuation
from tallyvec.sizes import MB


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

_FLAG_LETTER = "[{:c}-{:c}]".format(*FLAG_LETTERS)
_MODIFIER = "[{}]".format("".join(f"{low:c}-{high:c}" for low, high in EMOJI_MODIFIERS))
_TAIL = f"(?:{_MODIFIER}|\u200d[{EMOJI_CHARACTERS}])"
_EMOJI = re.compile(
    f"((?:{_FLAG_LETTER}{{2}}|[\U0001f000-\U0001faff]|[0-9]\ufe0f?\u20e3){_TAIL}*|[{EMOJI_CHARACTERS}]{_TAIL}+)"
)
_GLYPH_MARKS = re.compile("[\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # joiners and variation selectors
_LETTERS = "\xc0-\xd6\xd8-\xf6\xf8-\u052f\u1e00-\u1fff\uac00-\ud7a3"  # accented Latin, Greek, Cyrillic, Hangul
_FOREIGN_WORD = re.compile(f"(?<![A-Za-z])([A-Za-z]*+[{_LETTERS}][A-Za-z{_LETTERS}]*)")
_NEEDS_CARE = re.compile("[\u200c\u200d\u20e3\ufe00-\ufe0f\U0001f000-\U000e01ef]")


@dataclass(frozen=True)
class Segmenter:
    """A recipe, which travels to workers where the tokenizers themselves do not pickle."""

    name: str
    pos: tuple[str, ...] = ()
    keep_punctuation: bool = False
    folder: str = ""  # searched for a user's module
    rules: int = RULES
    plugin: Plugin | None = None

    @property
    def memory(self) -> int:
        return _LANGUAGES[self.name].memory if self.name in _LANGUAGES else 0

    def pinned(self) -> "Segmenter":
        """For a run: bound to the user's function as it is now, whatever is edited later."""
        if self.name in _LANGUAGES:
            return self
        return replace(self, plugin=Plugin.pin(self.name, self.folder))

    def version(self) -> list[str]:
        """What its results depend on. Raises where it cannot be built."""
        if self.name not in _LANGUAGES:
            return [(self.plugin or Plugin.pin(self.name, self.folder)).digest]
        for package in _LANGUAGES[self.name].packages:
            if importlib.util.find_spec(package) is None:
                raise missing_extra(package, self.name, f"tokenizer: {self.name}")
        check_pos(self.pos)
        return [importlib.metadata.version(package) for package in _LANGUAGES[self.name].packages]

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Segment]:
        """A function from a line to its tokens."""
        with self._untidied() as segment:
            yield lambda line: self._tokens(segment, line)

    def split_word(self, word: str) -> list[str]:
        """The tokens of a word that stands alone, as a query or a stop word does."""
        with self._untidied() as segment:
            return self._tokens(segment.split_word if isinstance(segment, Korean) else segment, word)

    def _tokens(self, segment: Segment, line: str) -> list[str]:
        """The languages' libraries split emoji sequences, and words at a variation selector, so they get neither."""
        if not (self.name in _LANGUAGES and self.rules > SECOND_RULES and _NEEDS_CARE.search(line)):
            return _tidied(segment(line), self.keep_punctuation)
        keeps_emoji = self.keep_punctuation or "W_EMOJI".startswith(self.pos)
        tokens = []
        for number, piece in enumerate(_EMOJI.split(line)):
            if number % 2 == 0:
                tokens += _tidied(segment(_GLYPH_MARKS.sub("", piece)), self.keep_punctuation)
            elif keeps_emoji:
                tokens.append(piece)
        return tokens

    def excluded_tag(self, word: str) -> str | None:
        """The word's part of speech, where that is why it gives no token."""
        if self.name != "korean":
            return None
        with self._untidied() as segment:
            assert isinstance(segment, Korean)
            return segment.excluded_tag(word)

    def _untidied(self) -> contextlib.AbstractContextManager[Segment]:
        if self.name in _LANGUAGES:
            return self._idle_one()
        return (self.plugin or Plugin.pin(self.name, self.folder)).in_use()

    @contextlib.contextmanager
    def _idle_one(self) -> Iterator[Segment]:
        """One that no other thread is using. It is built once, and kept until `release_segmenters`."""
        idle = _idle.setdefault(self, [])
        try:
            segment = idle.pop()
        except IndexError:
            segment = self._build()
        try:
            yield segment
        finally:
            idle.append(segment)

    def _build(self) -> Segment:
        if self.name == "korean":
            return Korean(self.pos, self.keep_punctuation, self.rules)
        if self.name == "japanese":
            return _japanese()
        return _chinese() if self.rules > SECOND_RULES else importlib.import_module("rjieba").cut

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
        return replace(self, folder=folder, plugin=Plugin.pin(self.name, folder, for_queries=True))

    def _note(self, fingerprint: str) -> Path:
        return cache_folder() / "tokenizers" / hashlib.sha256(f"{self.name} {fingerprint}".encode()).hexdigest()


def release_segmenters() -> None:
    _idle.clear()


def _tidied(tokens: Iterable[str], keep_punctuation: bool) -> list[str]:
    """No token holds whitespace: one such as `New York` is joined with an underscore."""
    joined = (token if token.isalnum() else "_".join(token.split()) for token in tokens)
    if keep_punctuation:
        return [token for token in joined if token]
    return [token for token in joined if token.isalnum() or not is_punctuation(token)]  # an empty one is dropped too


def _chinese() -> Segment:
    """Jieba would make a token of each letter outside ASCII, so words such as café are kept from it."""
    cut = importlib.import_module("rjieba").cut

    def segment(line: str) -> list[str]:
        tokens: list[str] = []
        for number, piece in enumerate(_FOREIGN_WORD.split(line)):
            tokens += [piece] if number % 2 else cut(piece)
        return tokens

    return segment


def _japanese() -> Segment:
    import unidic_lite
    from fugashi import GenericTagger

    tagger = GenericTagger(f'-r "{unidic_lite.DICDIR}/mecabrc" -d "{unidic_lite.DICDIR}" -Owakati')
    return lambda line: tagger.parse(line.replace("\0", " ")).split()
