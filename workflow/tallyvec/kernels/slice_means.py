"""This kernel averages each word's usages in each slice.

That mean is a weighted sum of the neighbours' vectors. The weights are summed first, so that each distinct neighbour's
vector is read once, and not once for each window that holds it.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import CACHE_LINE, Array
from tallyvec.kernels.jit import helper, kernel, prefetch, uint64
from tallyvec.kernels.usages import NO_WORD

_FLOATS_PER_LINE = CACHE_LINE // 4
_ROWS_AHEAD = 6  # between a prefetch and its use
_STATE = 8  # the numbers that `_add_windows` keeps from one batch to the next


class _Sums(NamedTuple):
    """A sparse accumulator has a weight for NO_WORD and for each word, and lists the places that are not zero."""

    weights: Array
    touched: Array


def slice_means(
    batches: Iterable[tuple[Array, Array]], weights: Array, firsts: Array, rows: Array, has_vector: Array, least: int
) -> Iterator[tuple[Array, Array]]:
    """Yield keys `slice * words + word` and mean usages, from sorted keys `word * documents + document` and windows.

    `firsts` has each slice's first document, and then the number of documents. A word is skipped in a slice where it
    has fewer than `least` tokens, or no neighbour with a vector. Each column is summed separately and in order, so the
    result depends neither on the batches nor on the other columns.
    """
    words, dims = rows.shape
    of_document, of_slice = (_Sums(np.zeros(words + 1), np.empty(words + 2, np.uint32)) for _ in range(2))
    state = np.zeros(_STATE, np.int64)
    total = np.zeros(dims)
    closing = np.array([words * firsts[-1]]), np.full((1, len(weights)), NO_WORD, np.int32)  # ends the last word
    for keys, ids in itertools.chain(batches, [closing]):
        ended, means = np.empty(len(keys), np.int64), np.empty((len(keys), dims), np.float32)
        if count := _add_windows(
            keys, ids, weights, firsts, rows, has_vector, least, state, of_document, of_slice, total, ended, means
        ):
            yield ended[:count], means[:count]


@helper
def _add(sums: _Sums, count: int, place: int, weight: float) -> int:
    before = sums.weights[uint64(place)]
    sums.weights[uint64(place)] = before + weight
    sums.touched[uint64(count)] = place
    return count + (before == 0)


@helper
def _weighted_sum(sums: _Sums, count: int, rows: Array, has_vector: Array, total: Array) -> bool:
    """Set `total` to the sum of the touched words' weighted rows, and return whether any of them has a vector."""
    dims = len(total)
    for column in range(dims):
        total[column] = 0
    found = False
    weights, touched = sums
    for at in range(count):
        ahead = np.int64(touched[min(at + _ROWS_AHEAD, count - 1)]) + NO_WORD
        for line in range(dims // _FLOATS_PER_LINE + 1):
            prefetch(rows, ahead * dims + line * _FLOATS_PER_LINE)
        place = np.int64(touched[at])
        if place > 0:
            word = uint64(place + NO_WORD)
            weight = weights[place]
            found = found or has_vector[word]
            for column in range(dims):
                total[column] += weight * rows[word, column]
    return found


@kernel
def _add_windows(
    keys: Array,
    ids: Array,
    weights: Array,
    firsts: Array,
    rows: Array,
    has_vector: Array,
    least: int,
    state: Array,
    of_document: _Sums,
    of_slice: _Sums,
    total: Array,
    ended: Array,
    means: Array,
) -> int:
    """Add a batch to the running sums, and return the number of means that it completed."""
    key, size, in_document, end, mean_key, tokens, documents, in_slice = state
    count = 0
    for at in range(len(keys)):
        if keys[at] != key and size:  # the word's last token in a document has been added
            share = 1 / size
            for each in range(in_document):
                place = of_document.touched[each]
                in_slice = _add(of_slice, in_slice, place, of_document.weights[place] * share)
                of_document.weights[place] = 0
            tokens += size
            documents += 1
            size = in_document = 0
        if keys[at] >= end:  # and its last in a slice
            if tokens >= least and _weighted_sum(of_slice, in_slice, rows, has_vector, total):
                ended[count] = mean_key
                for column in range(len(total)):
                    means[count, column] = total[column] / documents
                count += 1
            for each in range(in_slice):
                of_slice.weights[of_slice.touched[each]] = 0
            tokens = documents = in_slice = 0
            word, document = divmod(keys[at], firsts[-1])
            number = _slice_of(document, firsts)
            end = word * firsts[-1] + firsts[number + 1]
            mean_key = number * len(rows) + word
        key = keys[at]
        size += 1
        for step in range(len(weights)):
            in_document = _add(of_document, in_document, ids[at, step] - NO_WORD, weights[step])
    for at, value in enumerate((key, size, in_document, end, mean_key, tokens, documents, in_slice)):
        state[at] = value
    return count


@helper
def _slice_of(document: int, firsts: Array) -> int:
    """Bisect, as `np.searchsorted` does, which is slow to compile."""
    low, high = 0, len(firsts) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if firsts[middle] <= document else (low, middle)
    return low
