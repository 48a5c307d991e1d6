"""These kernels collect the window of words around each token, and average those words' vectors."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import CACHE_LINE, Array
from tallyvec.kernels.jit import kernel, prefetch, uint64

NO_WORD = -1  # in a window: a place beyond the document's boundary, or a token outside the vocabulary
_FLOATS_PER_LINE = CACHE_LINE // 4
_LINES_AHEAD = 2  # cache lines of a row to prefetch; the CPU fetches the rest by itself


class MeanVectors(NamedTuple):
    keys: Array
    sizes: Array  # how many records each is the mean of
    vectors: Array


def token_windows(
    stream: Array, own: range, block: int, documents: Array, stride: int, window: tuple[int, int], words: int
) -> Iterator[tuple[Array, Array]]:
    """Yield the keys `word * stride + document` and the windows of the tokens at `own`, a block at a time.

    A negative id ends a segment, and `documents` has each segment's document. Tokens outside the vocabulary, or with a
    negative document, are skipped. A window has the left and then the right neighbours, nearest first.
    """
    segment = 0
    for start in own[::block]:
        stop = min(own.stop, start + block)
        keys, found = np.empty(stop - start, np.int64), np.full((stop - start, sum(window)), NO_WORD, np.int32)
        count, segment = _windows(stream, start, stop, documents, segment, stride, window[0], words, keys, found)
        yield keys[:count], found[:count]


@kernel
def _windows(
    stream: Array,
    start: int,
    stop: int,
    documents: Array,
    segment: int,
    stride: int,
    left: int,
    words: int,
    keys: Array,
    found: Array,
) -> tuple[int, int]:
    count = 0
    for position in range(start, stop):
        token = stream[uint64(position)]
        if token < 0:
            segment += 1
        elif token < words and documents[segment] >= 0:
            keys[count] = token * stride + documents[segment]
            for first, width, direction in ((0, left, -1), (left, found.shape[1] - left, 1)):
                for step in range(width):
                    word = stream[uint64(position + direction * (step + 1))]
                    if word < 0:
                        break
                    if word < words:
                        found[uint64(count), uint64(first + step)] = word
            count += 1
    return count, segment


def mean_vectors(batches: Iterable[tuple[Array, Array, Array]], weights: Array) -> Iterator[MeanVectors]:
    """For each run of equal keys, yield the mean over its windows of the weighted sum of their words' rows.

    A batch holds keys, their windows, and the rows that the windows index. Each column is summed separately and in
    order, so the result depends neither on the batches nor on the other columns.
    """
    key_and_size = np.zeros(2, np.int64)  # of the current run of equal keys
    total = None
    for keys, ids, rows in batches:
        if total is None:
            total = np.zeros(rows.shape[1])
        most = 1 + np.count_nonzero(keys[1:] != keys[:-1])
        out = MeanVectors(np.empty(most, np.int64), np.empty(most, np.int64), np.empty((most, len(total)), np.float32))
        if count := _add_windows(keys, ids, weights, rows, key_and_size, total, *out):
            yield MeanVectors(*(array[:count] for array in out))
    if total is not None and key_and_size[1]:
        yield MeanVectors(key_and_size[:1], key_and_size[1:], (total * (1 / key_and_size[1])).astype(np.float32)[None])


def mean_rows(batches: Iterable[tuple[Array, Array]]) -> Iterator[MeanVectors]:
    """For each run of equal keys, yield the mean of its rows. A batch holds keys and one row for each."""
    own_rows = ((keys, np.arange(len(keys), dtype=np.int32)[:, None], rows) for keys, rows in batches)
    return mean_vectors(own_rows, np.ones(1, np.float32))


@kernel
def _add_windows(
    keys: Array,
    ids: Array,
    weights: Array,
    rows: Array,
    key_and_size: Array,
    total: Array,
    ended_keys: Array,
    sizes: Array,
    means: Array,
) -> int:
    """Add a batch to the running sums, and return the number of runs that it completed."""
    dims = len(total)
    window = np.empty(dims, np.float32)
    key, size = key_and_size
    count = 0
    for at in range(len(keys)):
        if size and keys[at] != key:
            ended_keys[count] = key
            sizes[count] = size
            mean = means[count]
            share = 1 / size
            for column in range(dims):
                mean[column] = total[column] * share
                total[column] = 0
            count += 1
            size = 0
        key = keys[at]
        size += 1
        for word in ids[min(at + 1, len(keys) - 1)]:
            for line in range(_LINES_AHEAD):
                prefetch(rows, np.int64(word) * dims + line * _FLOATS_PER_LINE)
        window[:] = 0
        for place, weight in enumerate(weights):
            if ids[at, place] != NO_WORD:
                word = uint64(ids[at, place])
                for column in range(dims):
                    window[column] += weight * rows[word, column]
        for column in range(dims):
            total[column] += window[column]
    key_and_size[0] = key
    key_and_size[1] = size
    return count
