"""These kernels find and join phrases in a stream of word ids, where the id 0 is a document boundary.

A position's *span* is the number of tokens in the phrase that could start there, or 1 if there is none.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.jit import helper, kernel, prefetch, uint64
from tallyvec.kernels.words import Lexicon, Words

NO_PAIR = -1
_LF = ord("\n")
SPELLED_BYTES = 1 << 20  # in a batch; far more than any phrase has
_UNSCORED = 0
_LOOK_AHEAD = 16  # lines between a prefetch and its use


@dataclass(frozen=True)
class Pairs:
    """These are the distinct pairs of adjacent tokens."""

    numbers: Array  # for each position, the number of the pair that starts there, or NO_PAIR
    places: Array  # for each pair, one position at which it starts
    counts: Array

    @classmethod
    def of(cls, ids: Array, words: int) -> Self:
        numbers = np.full(len(ids), NO_PAIR, np.int32)
        places = np.empty(len(ids), np.int32)
        counts = np.zeros(len(ids), np.int32)
        size = _number_pairs(
            ids, counting_argsort(ids[:-1], words), np.full(words, NO_PAIR, np.int32), numbers, places, counts
        )
        return cls(numbers, places[:size].copy(), counts[:size].copy())


@dataclass(frozen=True)
class Trie:
    """This trie holds the listed phrases. Node 0 is the root, and step n leads to node n + 1."""

    words: Words
    steps: Array  # sorted keys: parent node * number of words + word
    is_phrase: Array  # for each step, whether a phrase ends there

    @classmethod
    def of(cls, phrases: Sequence[Sequence[str]]) -> Self:
        lexicon = Lexicon()
        ids, _ = lexicon.add(Words.of(word for phrase in phrases for word in phrase).text)
        lengths = np.array([len(phrase) for phrase in phrases])
        firsts = np.cumsum(lengths) - lengths
        nodes = np.zeros(len(phrases), np.int64)
        steps = np.zeros(0, np.int64)
        for depth in range(lengths.max()):  # deeper nodes have higher numbers, so the steps stay sorted
            longer = lengths > depth
            taken, which = np.unique(nodes[longer] * lexicon.size + ids[firsts[longer] + depth], return_inverse=True)
            nodes[longer] = len(steps) + 1 + which
            steps = np.append(steps, taken)
        is_phrase = np.zeros(len(steps), np.uint8)
        is_phrase[nodes - 1] = True
        return cls(lexicon.words, steps, is_phrase)

    def spans(self, words: Words, ids: Array) -> Array:
        """Return each position's span, taking the longest listed phrase that starts there."""
        spans = np.ones(len(ids), np.uint8)
        _match(ids, Lexicon.of(self.words).find(words.text), len(self.words), self.steps, self.is_phrase, spans)
        return spans


def spell_phrases(words: Words, ids: Array, places: Array, spans: Array, separator: str) -> Iterator[Array]:
    """Yield the text of the `spans[n]` tokens from each `places[n]`, one a line. Each batch overwrites the last."""
    out = np.empty(SPELLED_BYTES, np.uint8)
    done = 0
    while done < len(places):
        lines, size = _spell(words.text, words.starts, ids, places[done:], spans[done:], ord(separator), out)
        if not lines:
            raise ValueError("a phrase is longer than a batch")
        done += lines
        yield out[:size]


@kernel
def counting_argsort(keys: Array, size: int) -> Array:
    """Return the stable `np.argsort` of keys below `size`, in a quarter of its memory."""
    cursors = np.zeros(size + 1, np.int64)
    for key in keys:
        cursors[key + 1] += 1
    for key in range(size):
        cursors[key + 1] += cursors[key]
    order = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        order[cursors[keys[at]]] = at
        cursors[keys[at]] += 1
    return order


@kernel
def _number_pairs(ids: Array, by_word: Array, latest: Array, numbers: Array, places: Array, counts: Array) -> int:
    """Number the distinct pairs. They are visited in order of their first word, so no hash table is needed."""
    size = 0
    word = 0
    first_of_word = 0
    for at in by_word:
        if ids[at] != word:
            word = ids[at]
            first_of_word = size
        following = ids[at + 1]
        if word == 0 or following == 0:
            continue
        if latest[following] < first_of_word:
            latest[following] = size
            places[size] = at
            size += 1
        numbers[at] = latest[following]
        counts[latest[following]] += 1
    return size


@helper
def _npmi(first: int, second: int, both: int, tokens: int) -> float:
    """Return normalised PMI (Bouma 2009), in gensim's order of operations so that it rounds the same way."""
    share = both / tokens
    return math.log(share / ((first / tokens) * (second / tokens))) / -math.log(share)


@kernel
def score_pairs(
    ids: Array,
    starts: Array,
    numbers: Array,
    word_totals: Array,
    pair_totals: Array,
    tokens: int,
    min_count: int,
    threshold: float,
    longest: int,
) -> tuple[Array, Array]:
    """Return the spans, and one position of each pair that scores above the threshold and fits in `longest` bytes."""
    spans = np.ones(len(ids), np.uint8)
    verdicts = np.full(len(pair_totals), _UNSCORED, np.uint8)
    places = np.empty(len(pair_totals), np.int32)
    found = 0
    for at in range(len(ids) - 1):
        pair = numbers[at]
        if pair == NO_PAIR:
            continue
        if verdicts[pair] == _UNSCORED:
            verdicts[pair] = 1
            first = ids[at]
            second = ids[at + 1]
            size = starts[first + 1] - starts[first] + starts[second + 1] - starts[second] - 1
            is_candidate = pair_totals[pair] >= min_count and size <= longest
            if is_candidate and _npmi(word_totals[first], word_totals[second], pair_totals[pair], tokens) > threshold:
                verdicts[pair] = 2
                places[found] = at
                found += 1
        spans[at] = verdicts[pair]
    return spans, places[:found]


@kernel
def _match(ids: Array, listed: Array, words: int, steps: Array, is_phrase: Array, spans: Array) -> None:
    for start in range(len(ids)):
        node = 0
        for at in range(start, len(ids)):
            if listed[ids[at]] < 0:
                break
            wanted = node * words + listed[ids[at]]
            step = np.searchsorted(steps, wanted)
            if step == len(steps) or steps[step] != wanted:
                break
            if is_phrase[step]:
                spans[start] = at - start + 1
            node = int(step) + 1


@kernel
def overhang(spans: Array, skipped: int) -> int:
    """Return how many tokens the last phrase takes from beyond the end, if joining starts at `skipped`."""
    at = skipped
    while at < len(spans):
        at += spans[at]
    return at - len(spans)


@kernel
def joined_starts(spans: Array, skipped: int) -> Array:
    """Return the positions at which tokens start after phrases are joined from left to right, from `skipped` on."""
    places = np.empty(len(spans), np.int32)
    size = 0
    at = skipped
    while at < len(spans):
        places[size] = at
        size += 1
        at += spans[at]
    return places[:size]


@kernel
def _spell(
    text: Array, starts: Array, ids: Array, places: Array, spans: Array, separator: int, out: Array
) -> tuple[int, int]:
    size = 0
    for line in range(len(places)):
        prefetch(ids, places[min(line + _LOOK_AHEAD, len(places) - 1)])
        line_start = size
        for at in range(places[line], places[line] + spans[line]):
            start = starts[ids[at]]
            stop = starts[ids[at] + 1]
            if size + stop - start > len(out):
                return line, line_start
            for byte in range(start, stop):
                out[uint64(size)] = text[uint64(byte)]
                size += 1
            out[size - 1] = separator
        out[size - 1] = _LF
    return len(places), size
