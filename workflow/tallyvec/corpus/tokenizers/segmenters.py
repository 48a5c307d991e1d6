"""A segmenter tokenizes one line at a time. It is that of Korean, Japanese or Chinese, or a user's own function."""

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
from tallyvec.corpus.tokenizers.custom.loading import PinnedFunction, SplitLine
from tallyvec.corpus.tokenizers.korean import Korean, check_pos
from tallyvec.corpus.tokenizers.rules import CURRENT_RULES, TokenRules
from tallyvec.errors import missing_extra
from tallyvec.kernels.characters import EMOJI_CHARACTERS, EMOJI_MODIFIERS, FLAG_LETTERS, is_punctuation
from tallyvec.sizes import MB

_PACKAGES = {"korean": ("kiwipiepy", "kiwipiepy_model"), "japanese": ("fugashi", "unidic_lite"), "chinese": ("rjieba",)}
_MEMORY = {"korean": 500 * MB, "japanese": 260 * MB, "chinese": 120 * MB}  # of each loaded tokenizer
_idle: dict["Segmenter", list[SplitLine]] = {}

_FLAG_LETTER = "[{:c}-{:c}]".format(*FLAG_LETTERS)
_MODIFIER = "[{}]".format("".join(f"{low:c}-{high:c}" for low, high in EMOJI_MODIFIERS))
_TAIL = f"(?:{_MODIFIER}|\u200d[{EMOJI_CHARACTERS}])"
_EMOJI = re.compile(
    f"((?:{_FLAG_LETTER}{{2}}|[\U0001f000-\U0001faff]|[0-9]\ufe0f?\u20e3){_TAIL}*|[{EMOJI_CHARACTERS}]{_TAIL}+)"
)
_GLYPH_MARKS = re.compile("[\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # joiners and variation selectors
_LETTERS = "\xc0-\xd6\xd8-\xf6\xf8-\u052f\u1e00-\u1fff\uac00-\ud7a3"  # accented Latin, Greek, Cyrillic, Hangul
_FOREIGN_WORD = re.compile(f"(?<![A-Za-z])([A-Za-z]*+[{_LETTERS}][A-Za-z{_LETTERS}]*)")
_EMOJI_OR_GLYPH_MARK = re.compile("[\u200c\u200d\u20e3\ufe00-\ufe0f\U0001f000-\U000e01ef]")


@dataclass(frozen=True)
class Segmenter:
    """A segmenter holds only settings, from which each worker builds the library's object, as none can be pickled."""

    name: str
    pos: tuple[str, ...] = ()
    keep_punctuation: bool = False
    rules: TokenRules = CURRENT_RULES
    custom: PinnedFunction | None = None  # a user's function, which `pinned` loads

    @property
    def memory(self) -> int:
        return _MEMORY.get(self.name, 0)

    def pinned(self, folder: str) -> "Segmenter":
        """Load a user's function from the config's folder, and keep to that version of it whatever is edited later."""
        return self if self.name in _PACKAGES else replace(self, custom=PinnedFunction.pin(self.name, folder))

    def version(self) -> list[str]:
        """Return what the tokens depend on, for a fingerprint. Raise ConfigError if the segmenter cannot be built."""
        if self.custom:
            return [self.custom.digest]
        for package in _PACKAGES[self.name]:
            if importlib.util.find_spec(package) is None:
                raise missing_extra(package, self.name, f"tokenizer: {self.name}")
        check_pos(self.pos)
        return list(map(importlib.metadata.version, _PACKAGES[self.name]))

    @contextlib.contextmanager
    def in_use(self) -> Iterator[SplitLine]:
        """Provide a function that splits a line into tokens, for use by one thread."""
        with self._raw_function() as segment:
            yield lambda line: self._tokens(segment, line)

    def split_word(self, word: str) -> list[str]:
        """Return the tokens of a word without context, such as a query or a stop word."""
        with self._raw_function() as segment:
            return self._tokens(segment.split_word if isinstance(segment, Korean) else segment, word)

    def _tokens(self, segment: SplitLine, line: str) -> list[str]:
        """Split a line. Emoji sequences and variation selectors are kept from the libraries, which would cut there."""
        if self.custom or not (self.rules.whole_sequences and _EMOJI_OR_GLYPH_MARK.search(line)):
            return _clean_tokens(segment(line), self.keep_punctuation)
        keeps_emoji = self.keep_punctuation or "W_EMOJI".startswith(self.pos)
        tokens = []
        for number, piece in enumerate(_EMOJI.split(line)):
            if number % 2 == 0:
                tokens += _clean_tokens(segment(_GLYPH_MARKS.sub("", piece)), self.keep_punctuation)
            elif keeps_emoji:
                tokens.append(piece)
        return tokens

    def excluded_tag(self, word: str) -> str | None:
        """Return the word's part-of-speech tag if `tokenize.pos` drops the word, or else None."""
        if self.name != "korean":
            return None
        with self._raw_function() as segment:
            assert isinstance(segment, Korean)
            return segment.excluded_tag(word)

    def _raw_function(self) -> contextlib.AbstractContextManager[SplitLine]:
        return self.custom.in_use() if self.custom else self._from_pool()

    @contextlib.contextmanager
    def _from_pool(self) -> Iterator[SplitLine]:
        """Lend a tokenizer that no other thread is using. Built ones are kept until `release_segmenters`."""
        idle = _idle.setdefault(self, [])
        try:
            segment = idle.pop()
        except IndexError:
            segment = self._build()
        try:
            yield segment
        finally:
            idle.append(segment)

    def _build(self) -> SplitLine:
        if self.name == "korean":
            return Korean(self.pos, self.keep_punctuation, self.rules)
        if self.name == "japanese":
            return _japanese()
        return _chinese() if self.rules.chinese_foreign_words else importlib.import_module("rjieba").cut

    def versions_by_name(self) -> dict[str, str]:
        """Return the version of each package, or the hash of a user's function, for a run's record."""
        return dict(zip(_PACKAGES.get(self.name, [self.name]), self.version(), strict=True))

    def remember(self, fingerprint: str) -> None:
        """Record in the user's cache that they have run this function, and from which folder."""
        if self.custom:
            with contextlib.suppress(OSError):
                (cache_folder() / "tokenizers").mkdir(parents=True, exist_ok=True)
                self._record_path(fingerprint).write_text(self.custom.folder, "utf-8", "surrogateescape")

    def recalled(self, fingerprint: str) -> "Segmenter | None":
        """Return the segmenter for queries on a run, or None if it is a function that this user has never run.

        A run folder may come from anyone, so naming a function in it must not be enough to execute that function.
        """
        if self.name in _PACKAGES:
            return self
        try:
            folder = self._record_path(fingerprint).read_text("utf-8", "surrogateescape")
        except OSError:
            return None
        return replace(self, custom=PinnedFunction.pin(self.name, folder, for_queries=True))

    def _record_path(self, fingerprint: str) -> Path:
        return cache_folder() / "tokenizers" / hashlib.sha256(f"{self.name} {fingerprint}".encode()).hexdigest()


def release_segmenters() -> None:
    """Free the memory of this process's language tokenizers."""
    _idle.clear()


def _clean_tokens(tokens: Iterable[str], keep_punctuation: bool) -> list[str]:
    """Replace whitespace inside tokens by underscores, and drop empty tokens and unwanted punctuation."""
    joined = (token if token.isalnum() else "_".join(token.split()) for token in tokens)
    if keep_punctuation:
        return [token for token in joined if token]
    return [token for token in joined if token.isalnum() or not is_punctuation(token)]  # an empty one is dropped too


def _chinese() -> SplitLine:
    """Build the Chinese tokenizer. Words such as café bypass Jieba, which would split them at each accent."""
    cut = importlib.import_module("rjieba").cut

    def segment(line: str) -> list[str]:
        tokens: list[str] = []
        for number, piece in enumerate(_FOREIGN_WORD.split(line)):
            tokens += [piece] if number % 2 else cut(piece)
        return tokens

    return segment


def _japanese() -> SplitLine:
    import unidic_lite
    from fugashi import GenericTagger

    tagger = GenericTagger(f'-r "{unidic_lite.DICDIR}/mecabrc" -d "{unidic_lite.DICDIR}" -Owakati')
    return lambda line: tagger.parse(line.replace("\0", " ")).split()
