"""The rows of a dense or sparse matrix are ranked by their cosines with some queries, in one pass over its blocks."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array

NumberedBlocks = Iterable[tuple[int, Any]]  # each block with the number of its first row
ScoreFunction = Callable[[Array], Array]  # from cosines (one row per query vector) to scores (one row per search)

ANALOGY_METHODS = ("3cosadd", "3cosmul")
COSMUL_EPSILON = 0.001  # keeps the quotient finite
_MOST_SCORES = 500_000  # computed at once, so that they stay in the CPU's cache
_FEWEST_SCORES = 100_000  # ranked at once, so that a single query does not pay NumPy's overheads for every block
_FEW_QUERIES = 8  # more are quicker as one product of matrices
_ONE_THREAD_NUMBERS = 400_000  # OpenBLAS uses several threads for a matrix-vector product of 460,800 or more
_MOST_THREADS = 8  # this many saturate the memory's bandwidth
_BLOCKS_PER_THREAD = 8  # fewer are not worth starting a thread for
_ROUNDING_STEPS = 8  # rounding leaves orthogonal unit vectors a cosine of less than this many epsilons
_PRUNE_ABOVE = 4  # times `topn` candidates, so that not every block costs a sort


class RowBlock(NamedTuple):
    """A block has consecutive rows of a matrix, and their lengths."""

    first: int
    rows: Any  # dense or sparse
    lengths: Array  # NaN for a zero row, which has no cosine

    @property
    def stop(self) -> int:
        return self.first + len(self.lengths)

    def part(self, start: int, stop: int) -> "RowBlock":
        """Return those of its rows whose numbers in the matrix are from `start` up to `stop`."""
        if start <= self.first and self.stop <= stop:
            return self  # slicing would copy a sparse block
        start = max(start, self.first)
        inside = slice(start - self.first, min(stop, self.stop) - self.first)
        return RowBlock(start, self.rows[inside], self.lengths[inside])


def with_lengths(blocks: NumberedBlocks) -> Iterator[RowBlock]:
    """Add the rows' lengths to each block."""
    for first, rows in blocks:
        norms = _row_norms(rows)
        yield RowBlock(first, rows, np.where(norms > 0, norms, np.nan))


def between(blocks: Iterable[RowBlock], start: int, stop: int) -> Iterator[RowBlock]:
    """Yield the parts of the blocks that lie from row `start` up to row `stop`."""
    for block in blocks:
        if block.stop > start:
            yield block.part(start, stop)
        if block.stop >= stop:
            return


def is_noise(cosines: Array) -> Array:
    """Check for each cosine whether it differs from 0 only by rounding."""
    return np.abs(cosines) < _ROUNDING_STEPS * np.finfo(cosines.dtype).eps


def without_noise(cosines: Array) -> Array:
    return np.where(is_noise(cosines), 0, cosines)


def cosine(one: Array, other: Array) -> float:
    """Return the cosine of two unit vectors."""
    return float(without_noise(one @ other).clip(-1, 1))


def cosines_with(block: RowBlock, units: Array) -> Array:
    """Return the cosines of a block's rows with some unit vectors, as one row per unit vector."""
    cosines = np.divide(_products(block.rows, units), block.lengths, order="C")
    return cosines.clip(-1, 1, out=cosines)


def cosines_by_block(blocks: Iterable[RowBlock], units: Array) -> Iterable[Array]:
    """Apply `cosines_with` to all blocks. Those in a list are in memory, and are divided among threads."""
    in_memory = blocks if isinstance(blocks, list) else []
    threads = min(os.cpu_count() or 1, _MOST_THREADS, len(in_memory) // _BLOCKS_PER_THREAD)
    if threads <= 1:
        return (cosines_with(block, units) for block in blocks)

    def share(number: int) -> Array:
        own = in_memory[len(in_memory) * number // threads : len(in_memory) * (number + 1) // threads]
        return np.hstack([cosines_with(block, units) for block in own])

    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(share, range(1, threads))
        return [share(0), *others]


def _products(rows: Any, units: Array) -> Array:
    """Multiply rows by unit vectors.

    A few vectors are multiplied in pieces that BLAS runs in one thread, since on a busy machine, waking more threads
    costs more than the work.
    """
    if len(units) > _FEW_QUERIES or not isinstance(rows, np.ndarray):
        return (rows @ units.T).T
    products = np.empty((len(units), len(rows)), np.result_type(rows, units))
    step = max(1, _ONE_THREAD_NUMBERS // rows.shape[1])
    for start in range(0, len(rows), step):
        for unit, line in zip(units, products, strict=True):
            np.dot(rows[start : start + step], unit, out=line[start : start + step])
    return products


def _row_norms(rows: Any) -> Array:
    if isinstance(rows, np.ndarray):
        return np.sqrt(np.einsum("ij,ij->i", rows, rows))
    norms = np.zeros(rows.shape[0])
    filled = np.diff(rows.indptr) > 0
    if filled.any():
        norms[filled] = np.sqrt(np.add.reduceat(rows.data**2, rows.indptr[:-1][filled]))
    return norms


def cosmul(positive: Iterable[Array], negative: Iterable[Array], epsilon: float = COSMUL_EPSILON) -> Array:
    """Compute 3CosMul (Levy and Goldberg 2014) from cosines, which it first maps to the range from 0 to 1."""
    above, below = (math.prod(0.5 + 0.5 * cosines for cosines in side) for side in (positive, negative))
    return np.divide(above, below + epsilon)


class Ranking:
    """A ranking keeps the `topn` best rows so far, for several searches at once. A tie goes to the first row.

    `queries` are unit vectors, and `excluded` has the rows to leave out of each search. Zero rows are left out of all.
    """

    def __init__(self, queries: Array, score: ScoreFunction, excluded: Array, topn: int) -> None:
        self._queries = queries
        self._score = score
        self._excluded = excluded
        self._topn = topn
        self._width = max(len(queries), len(excluded))  # scores per row
        self._best = np.zeros((len(excluded), 0), np.int64)
        self._scores = np.zeros((len(excluded), 0), queries.dtype)
        self._waiting: list[Array] = []  # cosines of the rows just before `_stop`, not ranked yet
        self._waiting_rows = 0
        self._stop = 0

    def add(self, block: RowBlock) -> None:
        """Rank a block, which must begin where the last one ended."""
        step = max(1, _MOST_SCORES // self._width)
        for start in range(block.first, block.stop, step):
            part = block.part(start, start + step)
            self.add_cosines(part.first, cosines_with(part, self._queries))

    def add_cosines(self, first: int, cosines: Array) -> None:
        self._waiting.append(cosines)
        self._waiting_rows += cosines.shape[1]
        self._stop = first + cosines.shape[1]
        if self._waiting_rows * self._width >= _FEWEST_SCORES:
            self._rank_waiting()

    def result(self) -> tuple[Array, Array]:
        """Return the rows and their scores, best first. Where too few rows remain, the scores end in -inf."""
        if self._waiting_rows:
            self._rank_waiting()
        return _in_order(self._best, self._scores, self._topn)

    def _rank_waiting(self) -> None:
        first = self._stop - self._waiting_rows
        scores = self._score(np.hstack(self._waiting) if len(self._waiting) > 1 else self._waiting[0])
        self._waiting = []
        self._waiting_rows = 0
        scores[np.isnan(scores)] = -np.inf
        ranking, slot = np.nonzero((self._excluded >= first) & (self._excluded < self._stop))
        scores[ranking, self._excluded[ranking, slot] - first] = -np.inf

        top = scores.argmax(axis=1)[:, None] if self._topn == 1 else _top(scores, self._topn)
        self._best = np.hstack([self._best, first + top])
        self._scores = np.hstack([self._scores, np.take_along_axis(scores, top, 1)])
        if self._best.shape[1] > _PRUNE_ABOVE * self._topn:
            self._best, self._scores = _in_order(self._best, self._scores, self._topn)


def best_rows(
    blocks: NumberedBlocks, queries: Array, score: ScoreFunction, excluded: Array, topn: int
) -> tuple[Array, Array]:
    """Return the result of a `Ranking` of all the blocks."""
    ranking = Ranking(queries, score, excluded, topn)
    for block in with_lengths(blocks):
        ranking.add(block)
    return ranking.result()


def _top(scores: Array, count: int) -> Array:
    """Return the sorted columns of each row's `count` highest scores. A tie goes to the first column."""
    count = min(count, scores.shape[1])
    lowest = np.partition(scores, -count, axis=1)[:, -count, None]
    chosen = scores >= lowest
    if np.count_nonzero(chosen) > count * len(scores):
        above = scores > lowest
        tied = scores == lowest
        places_left = count - above.sum(axis=1, keepdims=True)
        chosen = above | (tied & (tied.cumsum(axis=1, dtype=np.int32) <= places_left))
    return np.flatnonzero(chosen).reshape(len(scores), count) % scores.shape[1]


def _in_order(rows: Array, scores: Array, count: int) -> tuple[Array, Array]:
    order = np.lexsort((rows, -scores))[:, :count]
    return np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)
