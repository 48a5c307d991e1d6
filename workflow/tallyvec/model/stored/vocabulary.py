"""`Vocabulary` looks words up, and explains why a word is not in it."""

import copy
import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from tallyvec.errors import UnknownWordError, warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.query_tokenizer import QueryTokenizer
from tallyvec.model.stored.vocab_files import VocabFiles

INDEXED = 200_000  # the first words, usually the most frequent, get a dict; the others are searched for in the text
_MOST_SEARCHES = 200  # after this many, a dict of the rarer words pays for itself

# Suggestions for a misspelt word. The first two limits spare most words difflib's slow comparison.
_MOST_LENGTH_DIFFERENCE = 2
_MOST_UNSHARED_LETTERS = 3
_LEAST_RATIO = 0.65
_MOST_SUGGESTIONS = 4


class _WordIndex:
    """A word index keeps words in one string of bytes, since a list of millions would take far more memory."""

    def __init__(self, lines: bytes) -> None:
        self.text = b"\n" + lines
        self.starts = np.flatnonzero(np.frombuffer(self.text, np.uint8) == ord("\n"))  # the line feed before each word
        self.size = len(self.starts) - 1
        self._searches = 0

    def words(self, start: int, stop: int) -> list[str]:
        return self.text[self.starts[start] : self.starts[min(stop, self.size)]].decode().split("\n")[1:]

    @cached_property
    def frequent(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words(0, INDEXED))}

    @cached_property
    def rare(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words(INDEXED, self.size), INDEXED)}

    def find(self, word: str) -> int | None:
        if word in self.frequent:
            return self.frequent[word]
        if self.size <= INDEXED or "\n" in word:
            return None
        self._searches += 1
        if self._searches > _MOST_SEARCHES:
            return self.rare.get(word)
        at = self.text.find(f"\n{word}\n".encode("utf-8", "surrogatepass"), self.starts[INDEXED])
        return int(np.searchsorted(self.starts, at)) if at >= 0 else None


class Vocabulary:
    """A vocabulary has a run's words and their counts, in the order of the matrices' rows."""

    def __init__(self, files: VocabFiles, tokenizer: QueryTokenizer) -> None:
        self._files = files
        self.tokenizer = tokenizer
        self._all = self._index = _WordIndex(files.load("words").tobytes())  # they differ in a subset

    def with_counts(self, counts: Array) -> Self:
        """Return the same words with other counts. The two vocabularies share their index."""
        other = copy.copy(self)
        other.counts = counts
        return other

    def subset(self, rows: Array) -> Self:
        """Return the words of some rows, which must be sorted, numbered from 0."""
        other = self.with_counts(self.counts[rows])
        is_chosen = np.zeros(len(self), np.bool_)
        is_chosen[rows] = True
        lines = np.frombuffer(self.lines(), np.uint8)[np.repeat(is_chosen, np.diff(self.starts))]
        other._index = _WordIndex(lines.tobytes())
        return other

    def __len__(self) -> int:
        return self._index.size

    def __getitem__(self, row: int) -> str:
        return self._index.words(row, row + 1)[0]

    def words(self, start: int = 0, stop: int | None = None) -> list[str]:
        return self._index.words(start, len(self) if stop is None else stop)

    def lines(self) -> bytes:
        """Return all words in UTF-8, with a line feed after each."""
        return self._index.text[1:]

    @property
    def starts(self) -> Array:
        """Return the offset of each word in `lines`, followed by the total length."""
        return self._index.starts

    @cached_property
    def counts(self) -> Array:
        return self._files.load("counts")

    def most_frequent(self, size: int) -> Array | None:
        """Check for each word whether it is among the corpus's `size` most frequent. None means the first rows."""
        if not self._files.is_listed or size >= len(self):
            return None
        is_frequent = np.zeros(len(self), np.bool_)
        is_frequent[self._ranking[:size]] = True
        return is_frequent

    @cached_property
    def _ranking(self) -> Array:
        return np.argsort(-self._files.load("counts"), kind="stable")

    def find(self, word: str) -> int | None:
        """Return the row of a word as it is typed, or else as the corpus's tokenizer reads it."""
        if not isinstance(word, str):
            raise TypeError(f"a word is a string, not {type(word).__name__}")
        for spell in (str, self.tokenizer.normalize, self.tokenizer.as_one_token):
            if (row := self._all.find(spell(word))) is not None:
                return row if self._index is self._all else self._index.find(self._all.words(row, row + 1)[0])
        return None

    def index(self, word: str) -> int:
        """Return a word's row. Raise if it is unknown, and warn if the tokenizer reads it as a different word."""
        if (row := self.find(word)) is None:
            raise self.unknown_word_error(word)
        self.warn_if_different(word, self[row])
        return row

    def token(self, word: str) -> str:
        """Return a word as the corpus spells it, whether it is in the vocabulary or not."""
        row = self.find(word)
        if row is not None and self.is_spelling(word, self[row]):
            return self[row]
        for token in dict.fromkeys((word, self.tokenizer.normalize(word), self.tokenizer.as_one_token(word))):
            if self.occurrences(token):
                self.warn_if_different(word, token)
                return token
        raise self.unknown_word_error(word)

    def is_spelling(self, word: str, token: str) -> bool:
        """Check whether a word differs from a token at most in case, in Unicode form and in a phrase's spaces."""
        return token == word or token == self.tokenizer.normalize(word)

    def warn_if_different(self, word: str, token: str) -> None:
        """Warn if the token that answers a query is a different word from the one that was typed."""
        if not self.is_spelling(word, token):
            warn(f"The answer is for {token!r}, which is how the corpus's tokenizer reads {word!r}.")

    def occurrences(self, token: str) -> int:
        row = self._index.find(token)
        return self._files.occurrences(token) if row is None else int(self.counts[row])

    def contains_each(self, tokens: Sequence[str]) -> Array:
        """Check for each token whether it is in the vocabulary, in exactly this spelling."""
        found = np.fromiter(map(self._index.frequent.__contains__, tokens), np.bool_, len(tokens))
        if len(self) > INDEXED:
            found |= np.fromiter(map(self._index.rare.__contains__, tokens), np.bool_, len(tokens))
        return found

    def unknown_word_error(self, word: str) -> UnknownWordError:
        token = self.tokenizer.as_one_token(word)
        parts = self.tokenizer.tokens_of(word)
        reason = self._why_absent(token)
        if len(word.split()) > 1 and len(parts) != 1:
            reason += "" if self.tokenizer.has_phrases else ". Give its words one by one, or set phrases to join them"
        elif len(parts) > 1:
            listed = f"{', '.join(map(repr, parts[:-1]))} and {parts[-1]!r}"
            reason += f". The tokenizer splits it into {listed}, so ask for one part at a time"
        elif parts and not self.is_spelling(word, parts[0]):
            reading = f"tokenizer reads it as {parts[0]!r}"
            reason = f"the {reading}, and {reason}" if parts[0] == token else f"{reason}. The {reading}"
        message = f"{word!r} is not in the vocabulary: {reason}."
        if near := _near_spellings(token, reversed(self._index.frequent)):
            message += f" Near spellings: {', '.join(near)}."
        return UnknownWordError(message)

    def _why_absent(self, token: str) -> str:
        if token in self._files.stopwords():
            return "it is a stop word (vocab.stopwords)"
        least, size = (self._files.settings[key] for key in ("min_count", "max_size"))
        count = self._files.occurrences(token)
        when = " after phrases are joined" if self.tokenizer.has_phrases else ""
        times = ("once" if count == 1 else f"{count:,} times") + when
        if self._files.is_listed:
            return f"it occurs {times}, but is not in vocab.words" if count else "it is not in vocab.words"
        if count >= least:
            return f"it occurs {times}, too few to be among vocab.max_size: {size}"
        if count:
            return f"it occurs {times}, below vocab.min_count: {least}"
        if (segmenter := self.tokenizer.segmenter) and (tag := segmenter.excluded_tag(token)):
            return f"its part of speech is {tag}, which tokenize.pos leaves out"
        if self._files.has_rare_tokens:
            return f"it does not occur in the corpus as a token{when}"
        return f"it is too rare (vocab.min_count: {least}) or absent, and a saved model does not record which"


def _near_spellings(word: str, known_words: Iterable[str]) -> list[str]:
    """Suggest known words for a misspelt one. Of those that differ only in case or Unicode form, the last is taken."""
    wanted = _decomposed(word)
    letters = set(wanted)
    candidates = {}
    for known in known_words:
        if abs(len(known) - len(word)) <= _MOST_LENGTH_DIFFERENCE:
            spelling = _decomposed(known)
            if len(letters.symmetric_difference(spelling)) <= _MOST_UNSHARED_LETTERS:
                candidates[spelling] = known
    closest = difflib.get_close_matches(wanted, candidates, _MOST_SUGGESTIONS, _LEAST_RATIO)
    return [candidates[spelling] for spelling in closest]


def _decomposed(word: str) -> str:
    """Decompose a word into letters, so that a typo in one letter of a Hangul syllable is a small difference."""
    return unicodedata.normalize("NFD", word.lower())
