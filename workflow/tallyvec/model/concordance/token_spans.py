"""These functions find each token in the text that it came from. They need no tokenizer, so they load none."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES
from tallyvec.corpus.tokenizers.languages import LETTERS
from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import INVISIBLE_MARKS

_RESPELLED = {"ı": "i", "\u2019": "'", "\u02bc": "'", "\u05f4": '"', **LETTERS["fa"]}
_RESPELLED |= dict.fromkeys(INVISIBLE_MARKS + "\u200c\u200d", "")
_REACH = 1000  # characters in which the next stem or lemma is looked for
_BEAM = 6  # partial alignments that are kept
_COST_OF_A_CHARACTER = 0.1  # of the text that a partial alignment has used up, against one that it has matched
_LETTER = re.compile(r"\w")
_REST_OF_WORD = re.compile(r"\w*")
_OVERLONG = {
    "words": re.compile(rf"\b\w{{{MAX_TOKEN_BYTES + 1},}}"),
    "whitespace": re.compile(rf"(?<!\S)\S{{{MAX_TOKEN_BYTES + 1},}}"),
}
_VERBATIM = (*_OVERLONG, "chinese", "japanese")  # the tokenizers that give no stems or lemmas

Span = tuple[int, int]


class _Folding(dict[int, str]):
    """This table for `str.translate` removes every difference that a tokenizer's normalization can make."""

    def __missing__(self, point: int) -> str:
        letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(point)).casefold())
        self[point] = "".join(_RESPELLED.get(each, each) for each in letters if not unicodedata.combining(each))
        return self[point]


_FOLDING = _Folding()


def token_spans(text: str, tokens: Sequence[str], tokenizer: str) -> Array | None:
    """Return each token's start and end in a text, or None if they are not its tokens. A token may be empty."""
    folded = _folded(text)
    words = list(map(_words_of, tokens))
    sought = list(itertools.chain.from_iterable(words))
    if tokenizer in _OVERLONG and len(folded) > MAX_TOKEN_BYTES:  # such tokens were skipped
        folded = _OVERLONG[tokenizer].sub(lambda match: " " * len(match[0]), folded)
    spans = _exact_spans(folded, sought) if tokenizer in _VERBATIM else _likely_spans(folded, sought)
    if spans is None:
        return None
    if len(sought) > len(tokens):
        stops = np.cumsum(list(map(len, words)))
        spans = np.column_stack([spans[np.append(0, stops[:-1]), 0], spans[stops - 1, 1]])
    return spans if text.isascii() else _unfolded(spans, text)


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_FOLDING)


@functools.lru_cache(1 << 16)
def _words_of(token: str) -> tuple[str, ...]:
    """Return the folded words of a joined phrase, or the one of any other token."""
    folded = _folded(token)
    return tuple(filter(None, folded.split(JOINER))) or (folded,)


def _unfolded(spans: Array, text: str) -> Array:
    """Turn offsets in the folded text into those of the text. A span takes the accents that follow it."""
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    lengths = np.ones(len(points), np.int64)
    beyond_ascii = np.flatnonzero(points > 127)
    lengths[beyond_ascii] = [len(_FOLDING[point]) for point in points[beyond_ascii].tolist()]
    return np.searchsorted(np.cumsum(lengths), spans, side="right")


def _exact_spans(text: str, words: list[str]) -> Array | None:
    end = 0
    try:
        ends = np.array([end := text.index(word, end) + len(word) for word in words], np.int64)
    except ValueError:
        return None
    return np.column_stack([ends - np.fromiter(map(len, words), np.int64), ends])


class _Partial(NamedTuple):
    """A partial alignment places the words up to one, which it puts at `start:end`."""

    score: float
    start: int
    end: int
    before: "_Partial | None"


def _likely_spans(text: str, words: list[str]) -> Array:
    """Place stems or lemmas by a beam search, so that as many of their first letters as possible match in order."""
    beam = [_Partial(0, 0, 0, None)]
    for word in words:
        longer = sorted((each for partial in beam for each in _extended(partial, text, word)), key=lambda each: each[0])
        best_by_end = {each.end: each for each in longer}
        beam = sorted(best_by_end.values(), key=lambda each: -each.score)[:_BEAM]
    spans = []
    partial = beam[0]
    while partial.before:
        spans.append((partial.start, partial.end))
        partial = partial.before
    return np.array(_widened(text, spans[::-1]), np.int64).reshape(-1, 2)


def _extended(partial: _Partial, text: str, word: str) -> Iterator[_Partial]:
    """Yield the ways to place a word next: nowhere, or where it or a prefix of it first occurs."""
    at = partial.end
    yield _Partial(partial.score, at, at, partial)
    limit = at + _REACH
    for length in range(len(word), 0, -1):
        prefix = word[:length]
        if (start := text.find(prefix, at, limit + length - 1)) < 0:
            continue
        limit = start  # a shorter prefix is worth trying only where it comes sooner
        starts = [start]
        if not _starts_word(text, start) and (space := text.find(f" {prefix}", start, at + _REACH)) >= 0:
            starts.append(space + 1)
        for each in starts:
            gain = length + _starts_word(text, each) - _COST_OF_A_CHARACTER * (each + length - at)
            yield _Partial(partial.score + gain, each, each + length, partial)
        if not _LETTER.search(text, at, start):
            return


def _starts_word(text: str, at: int) -> bool:
    return not text[at - 1 : at].isalnum()


def _widened(text: str, spans: list[Span]) -> list[Span]:
    """Extend each span over its word's ending. A word that matched nothing gets the text between its neighbours."""
    limit = len(text)
    for number in reversed(range(len(spans))):
        start, end = spans[number]
        ending = _REST_OF_WORD.match(text, end, limit)
        assert ending
        if start < end:
            spans[number] = start, ending.end()
        elif letter := _LETTER.search(text, ending.end() if end else 0, limit):
            spans[number] = letter.start(), letter.start() + len(text[letter.start() : limit].rstrip())
        else:
            spans[number] = limit, limit
        limit = spans[number][0]
    return spans
