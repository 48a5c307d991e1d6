"""A segmenter tokenizes one line at a time. It is that of Korean, Japanese or Chinese, or a user's own function."""

import contextlib
import hashlib
import importlib.metadata
import importlib.util
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tallyvec.corpus.files.datasets import cache_folder
from tallyvec.corpus.tokenizers.chinese import chinese
from tallyvec.corpus.tokenizers.custom.loading import PinnedFunction, SplitLine
from tallyvec.corpus.tokenizers.japanese import japanese
from tallyvec.corpus.tokenizers.korean import Korean, check_pos
from tallyvec.corpus.tokenizers.rules import CURRENT_RULES, TokenRules
from tallyvec.errors import missing_extra
from tallyvec.kernels.characters import EMOJI_CHARACTERS, EMOJI_MODIFIERS, FLAG_LETTERS, is_punctuation
from tallyvec.sizes import KB, MB

_PACKAGES = {"korean": ("kiwipiepy", "kiwipiepy_model"), "japanese": ("fugashi", "unidic_lite"), "chinese": ("rjieba",)}
_MEMORY = {"korean": 500 * MB, "japanese": 260 * MB, "chinese": 120 * MB}  # of each loaded tokenizer
_JIEBA_COPY_MEMORY = 40 * MB  # of the second dictionary, to which user words are added
_MEMORY_A_USER_WORD = 1 * KB
_idle: dict["Segmenter", list[SplitLine]] = {}

_FLAG_LETTER = "[{:c}-{:c}]".format(*FLAG_LETTERS)
_MODIFIER = "[{}]".format("".join(f"{low:c}-{high:c}" for low, high in EMOJI_MODIFIERS))
_TAIL = f"(?:{_MODIFIER}|\u200d[{EMOJI_CHARACTERS}])"
_EMOJI = re.compile(
    f"((?:{_FLAG_LETTER}{{2}}|[\U0001f000-\U0001faff]|[0-9]\ufe0f?\u20e3){_TAIL}*|[{EMOJI_CHARACTERS}]{_TAIL}+)"
)
_GLYPH_MARKS = re.compile("[\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # joiners and variation selectors
_EMOJI_OR_GLYPH_MARK = re.compile("[\u200c\u200d\u20e3\ufe00-\ufe0f\U0001f000-\U000e01ef]")


@dataclass(frozen=True)
class Segmenter:
    """A segmenter holds only settings, from which each worker builds the library's object, as none can be pickled."""

    name: str
    pos: tuple[str, ...] = ()
    keep_punctuation: bool = False
    rules: TokenRules = CURRENT_RULES
    custom: PinnedFunction | None = None  # a user's function, which `pinned` loads
    user_words: tuple[str, ...] = ()  # normalised; they travel with each task, so a worker needs no file

    @classmethod
    def of(
        cls, settings: Mapping[str, Any], user_words: tuple[str, ...], rules: TokenRules = CURRENT_RULES
    ) -> "Segmenter":
        """Return the segmenter that the config's `tokenize` section names."""
        keep_punctuation = settings["punctuation"] == "keep"
        return cls(settings["tokenizer"], tuple(settings["pos"] or ()), keep_punctuation, rules, user_words=user_words)

    @property
    def memory(self) -> int:
        is_copied = self.name == "chinese" and bool(self.user_words)
        return _MEMORY.get(self.name, 0) + is_copied * _JIEBA_COPY_MEMORY + _MEMORY_A_USER_WORD * len(self.user_words)

    def pinned(self, folder: str) -> "Segmenter":
        """Load a user's function from the config's folder, and keep to that version of it whatever is edited later."""
        return self if self.name in _PACKAGES else replace(self, custom=PinnedFunction.pin(self.name, folder))

    def version(self) -> list[str]:
        """Return what the tokens depend on, for a fingerprint. Raise ConfigError if the segmenter cannot be built."""
        versions = list(self.versions_by_name().values())
        if self.user_words:
            versions.append(hashlib.sha256("\n".join(self.user_words).encode()).hexdigest())
        return versions

    def versions_by_name(self) -> dict[str, str]:
        """Return the version of each package, or the hash of a user's function, for a run's record."""
        if self.custom:
            return {self.name: self.custom.digest}
        for package in _PACKAGES[self.name]:
            if importlib.util.find_spec(package) is None:
                raise missing_extra(package, self.name, f"tokenizer: {self.name}")
        check_pos(self.pos)
        return {package: importlib.metadata.version(package) for package in _PACKAGES[self.name]}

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
            return Korean(self.pos, self.keep_punctuation, self.rules, self.user_words)
        # A word of ASCII letters is whole already, and in a dictionary it would cut the longer ones that hold it.
        words = [word for word in self.user_words if not (word.isascii() and word.isalpha())]
        return japanese(words) if self.name == "japanese" else chinese(words, self.rules)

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
