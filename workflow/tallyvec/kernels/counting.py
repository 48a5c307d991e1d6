"""These kernels count co-occurrences in a stream of word ids, and sum count matrices, in exact integers.

Neither sorts pairs of words. Each adds one row at a time into a dense accumulator, and writes out the cells it touched.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tallyvec.kernels.arrays import Array, Band, offsets
from tallyvec.kernels.jit import helper, kernel, prefetch, trailing_zeros, uint64

# Special ids in a stream. The id `size`, one past the vocabulary, takes up a place in a window but is not counted.
BOUNDARY = -1  # the end of a document, which no window crosses
DELETED = -2  # a token that is removed before windows are formed
HARMONIC_UNITS = 720720  # every distance up to 16 divides it
BATCH_CELLS = 1 << 19
_LOOK_AHEAD = 12  # occurrences between a prefetch and its use

# A bit of the bitmap's first level stands for a column, and one of a higher level for 64 bits of the level below.
_LEVELS = 3
_SHIFT = 6
_TWO_SHIFTS = 2 * _SHIFT
_THREE_SHIFTS = 3 * _SHIFT
_LOW_BITS = (1 << _SHIFT) - 1


def window_weights(left: int, right: int, weighting: str) -> tuple[Array, Array, int]:
    """Return integer weights for the distances 1, 2, ... on each side, and the integer that stands for 1.0."""
    one = {"flat": 1, "harmonic": HARMONIC_UNITS, "linear": max(left, 1) * max(right, 1)}[weighting]

    def side(width: int) -> list[int]:
        distances = range(1, width + 1)
        if weighting == "harmonic":
            return [(2 * one + d) // (2 * d) for d in distances]  # one / d, rounded
        if weighting == "linear":
            return [one * (width - d + 1) // width for d in distances]
        return [one] * width

    before = side(left)
    after = side(right)
    common = math.gcd(one, *before, *after)
    return np.array(before, np.int64) // common, np.array(after, np.int64) // common, one // common


def count_rows(
    stream: Array, own: range, size: int, left: Array, right: Array, *, rows: range | None = None
) -> Iterator[Band]:
    """Count the contexts of the tokens at the positions `own`, and yield the rows (all, or `rows`) in batches.

    Every window must reach the id BOUNDARY or end within `stream`. Each batch is overwritten by the next.
    """
    first, end = (0, size) if rows is None else (rows.start, rows.stop)
    occurrences = np.zeros(size + 2, np.int64)
    tally(stream[own.start : own.stop], occurrences)  # BOUNDARY is counted in the last element
    occurrences[:first] = 0
    starts = offsets(occurrences[:end])
    positions = np.empty(starts[-1] + _LOOK_AHEAD, np.uint32)
    positions[starts[-1] :] = 0
    occurrences[:end] = starts[:-1]
    _sort_positions(stream, own.start, own.stop, first, occurrences[:end], positions)

    accumulator = _accumulator(size)
    cells = max(min(BATCH_CELLS, len(own) * (len(left) + len(right))), size)
    indices = np.empty(cells, np.int32)
    data = np.empty(cells, np.int64)
    lengths = occurrences  # no longer needed, so its memory is used again
    row = first
    while row < end:
        stop, filled = _count(stream, starts, positions, left, right, row, *accumulator, lengths, indices, data)
        yield Band(offsets(lengths[row:stop]), indices[:filled], data[:filled])
        row = stop


def count_windows(batches: Iterable[tuple[Array, Array]], size: int, weights: Array) -> Iterator[Band]:
    """Count windows that are sorted by their words, and yield the rows in batches. Each overwrites the last.

    A batch holds words, and for each a window with an id for each weight. A negative id is not counted.
    """
    accumulator = _accumulator(size)
    indices = np.empty(max(BATCH_CELLS, size + 1), np.int32)
    data = np.empty(len(indices), np.int64)
    lengths = np.zeros(size, np.int64)
    closing = np.array([size]), np.full((1, len(weights)), BOUNDARY, np.int32)  # ends the last row
    row = count = 0
    for words, ids in itertools.chain(batches, [closing]):
        at = 0
        while at < len(words):
            first = row
            at, row, count, filled = _count_windows(
                words, ids, weights, at, row, count, *accumulator, lengths, indices, data
            )
            if row > first:
                yield Band(offsets(lengths[first:row]), indices[:filled], data[:filled])


def add_bands(indptrs: Array, indices: Array, data: Array, size: int) -> Iterator[Band]:
    """Sum the same band of several matrices, and yield its rows in batches. Each is overwritten by the next.

    Each row of `indptrs` is one matrix's CSR pointers into `indices` and `data`.
    """
    accumulator = _accumulator(size)
    cells = max(min(BATCH_CELLS, len(data)), size)
    rows = indptrs.shape[1] - 1
    lengths = np.empty(rows, np.int64)
    columns = np.empty(cells, np.int32)
    sums = np.empty(cells, np.int64)
    row = 0
    while row < rows:
        stop, filled = _add(indptrs, indices, data, row, *accumulator, lengths, columns, sums)
        yield Band(offsets(lengths[row:stop]), columns[:filled], sums[:filled])
        row = stop


def _accumulator(size: int) -> tuple[Array, Array, Array]:
    """Allocate a dense row of sums, a list of the columns touched, and a three-level bitmap that sorts those."""
    sums = np.zeros(size + 1, np.int64)
    touched = np.empty(size + 2, np.int32)
    bits = np.zeros((_LEVELS, (size >> _SHIFT) + 1), np.uint64)
    return sums, touched, bits


@kernel
def tally(ids: Array, counts: Array) -> None:
    """Add 1 to `counts` for each id, like `np.bincount` but without its 64-bit copy of the ids."""
    for word in ids:
        counts[word] += 1


@kernel
def translate(ids: Array, table: Array, out: Array) -> int:
    """Write `table[ids]` to `out`, skipping DELETED, and return the number written. `out` may be `ids`."""
    size = 0
    for word in ids:
        out[uint64(size)] = table[uint64(word)]
        size += table[uint64(word)] != DELETED
    return size


@kernel
def _sort_positions(stream: Array, start: int, stop: int, first: int, cursors: Array, positions: Array) -> None:
    for position in range(start, stop):
        word = stream[uint64(position)]
        if first <= word < len(cursors):
            positions[uint64(cursors[uint64(word)])] = position
            cursors[uint64(word)] += 1


@helper
def _touch(sums: Array, touched: Array, count: int, column: Any, weight: int) -> int:
    touched[uint64(count)] = column
    before = sums[uint64(column)]
    sums[uint64(column)] = before + weight
    return count + (before == 0)


@helper
def _take_bits(bits: Array, level: int, at: Any) -> Any:
    value = bits[level, at]
    bits[level, at] = 0
    return value


@helper
def _emit(sums: Array, touched: Array, count: int, bits: Array, indices: Array, data: Array, filled: int) -> int:
    """Append the touched cells in column order, and clear them. The column of the id `size` is dropped."""
    one = uint64(1)
    shift = uint64(_SHIFT)
    low_bits = uint64(_LOW_BITS)
    size = len(sums) - 1
    for at in range(count):
        column = uint64(touched[at])
        bits[0, column >> shift] |= one << (column & low_bits)
        bits[1, column >> uint64(_TWO_SHIFTS)] |= one << (column >> shift & low_bits)
        bits[2, column >> uint64(_THREE_SHIFTS)] |= one << (column >> uint64(_TWO_SHIFTS) & low_bits)
    for top in range((size >> _THREE_SHIFTS) + 1):
        coarse = _take_bits(bits, 2, top)
        while coarse:
            middle = uint64(top) << shift | trailing_zeros(coarse)
            coarse &= coarse - one
            medium = _take_bits(bits, 1, middle)
            while medium:
                low = middle << shift | trailing_zeros(medium)
                medium &= medium - one
                fine = _take_bits(bits, 0, low)
                while fine:
                    column = low << shift | trailing_zeros(fine)
                    fine &= fine - one
                    if column < uint64(size):
                        total = sums[column]
                        indices[uint64(filled)] = column
                        data[uint64(filled)] = total
                        filled += 1
                    sums[column] = 0
    return filled


@kernel
def _count(
    stream: Array,
    starts: Array,
    positions: Array,
    left: Array,
    right: Array,
    first: int,
    sums: Array,
    touched: Array,
    bits: Array,
    lengths: Array,
    indices: Array,
    data: Array,
) -> tuple[int, int]:
    size = len(sums) - 1
    stop = len(starts) - 1
    filled = 0
    for row in range(first, stop):
        pairs = (starts[row + 1] - starts[row]) * (len(left) + len(right))
        if filled + min(size, pairs) > len(indices):
            return row, filled
        count = 0
        for at in range(starts[row], starts[row + 1]):
            ahead = np.int64(positions[uint64(at + _LOOK_AHEAD)])
            position = np.int64(positions[uint64(at)])
            prefetch(stream, ahead - len(left))
            prefetch(stream, ahead + len(right))
            for step in range(len(left)):
                column = stream[uint64(position - step - 1)]
                if column == BOUNDARY:
                    break
                count = _touch(sums, touched, count, column, left[step])
            for step in range(len(right)):
                column = stream[uint64(position + step + 1)]
                if column == BOUNDARY:
                    break
                count = _touch(sums, touched, count, column, right[step])
        end = _emit(sums, touched, count, bits, indices, data, filled) if count else filled
        lengths[row] = end - filled
        filled = end
    return stop, filled


@kernel
def _count_windows(
    words: Array,
    ids: Array,
    weights: Array,
    start: int,
    row: int,
    count: int,
    sums: Array,
    touched: Array,
    bits: Array,
    lengths: Array,
    indices: Array,
    data: Array,
) -> tuple[int, int, int, int]:
    """Return the next window to count, the unfinished row, its touched cells, and the cells of the finished rows."""
    size = len(sums) - 1
    filled = 0
    for at in range(start, len(words)):
        if words[at] != row:
            if filled + count > len(indices):
                return at, row, count, filled
            end = _emit(sums, touched, count, bits, indices, data, filled) if count else filled
            lengths[row] = end - filled
            filled, row, count = end, words[at], 0
        for step in range(len(weights)):
            column = ids[at, step]
            count = _touch(sums, touched, count, column if column >= 0 else size, weights[step])
    return len(words), row, count, filled


@kernel
def _add(
    indptrs: Array,
    columns: Array,
    values: Array,
    first: int,
    sums: Array,
    touched: Array,
    bits: Array,
    lengths: Array,
    indices: Array,
    data: Array,
) -> tuple[int, int]:
    filled = 0
    for row in range(first, len(lengths)):
        cells = 0
        for band in range(len(indptrs)):
            cells += indptrs[band, row + 1] - indptrs[band, row]
        if filled + min(len(sums) - 1, cells) > len(indices):
            return row, filled
        count = 0
        for band in range(len(indptrs)):
            for at in range(indptrs[band, row], indptrs[band, row + 1]):
                count = _touch(sums, touched, count, columns[uint64(at)], values[uint64(at)])
        end = _emit(sums, touched, count, bits, indices, data, filled) if count else filled
        lengths[row] = end - filled
        filled = end
    return len(lengths), filled
