"""Nearest words by cosine, in one pass over rows that are dense or sparse."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tallyvec.kernels.arrays import Array

Blocks = Iterable[tuple[int, Any]]
Scorer = Callable[[Array], Array]  # cosines with the queries (a row each) to scores (a row a ranking)

ANALOGY_METHODS = ("3cosadd", "3cosmul")
_COSMUL_EPSILON = 0.001  # keeps the quotient finite
_MOST_SCORES = 500_000  # held at once, so that they stay in the CPU's cache
_PRUNE_ABOVE = 4  # times `topn` candidates, so that not every block costs a sort


def row_norms(rows: Any) -> Array:
    if isinstance(rows, np.ndarray):
        return np.sqrt(np.einsum("ij,ij->i", rows, rows))
    norms = np.zeros(rows.shape[0])
    filled = np.diff(rows.indptr) > 0
    if filled.any():
        norms[filled] = np.sqrt(np.add.reduceat(rows.data**2, rows.indptr[:-1][filled]))
    return norms


def cosmul(positive: Iterable[Array], negative: Iterable[Array]) -> Array:
    """3CosMul (Levy and Goldberg 2014), from cosines, which it moves into 0 to 1."""
    above, below = (math.prod(0.5 + 0.5 * cosines for cosines in side) for side in (positive, negative))
    return np.divide(above, below + _COSMUL_EPSILON)


def best_rows(
    blocks: Blocks, queries: Array, score: Scorer, excluded: Array, topn: int, stop: int | None = None
) -> tuple[Array, Array]:
    """For each ranking, the `topn` best rows and their scores; of equal rows, the first.

    `queries` are unit vectors, and `excluded` has the rows to leave out of each ranking. Zero rows are left out of all.
    Where too few remain, the scores end in -inf.
    """
    rankings = len(excluded)
    best = np.zeros((rankings, 0), np.int64)
    scores = np.zeros((rankings, 0), queries.dtype)
    block_rows = max(1, _MOST_SCORES // max(len(queries), rankings))
    for first, rows in _no_larger_than(blocks, block_rows):
        if stop is not None and first + rows.shape[0] > stop:
            if first >= stop:
                break
            rows = rows[: stop - first]
        norms = row_norms(rows)
        cosines = (rows @ queries.T).T / np.where(norms > 0, norms, 1)
        block = score(np.clip(cosines, -1, 1, order="C"))
        block[:, norms == 0] = -np.inf
        ranking, slot = np.nonzero((excluded >= first) & (excluded < first + len(norms)))
        block[ranking, excluded[ranking, slot] - first] = -np.inf

        top = block.argmax(axis=1)[:, None] if topn == 1 else _top(block, topn)
        best = np.hstack([best, first + top])
        scores = np.hstack([scores, np.take_along_axis(block, top, 1)])
        if best.shape[1] > _PRUNE_ABOVE * topn:
            best, scores = _in_order(best, scores, topn)
    return _in_order(best, scores, topn)


def _no_larger_than(blocks: Blocks, size: int) -> Blocks:
    for first, rows in blocks:
        for start in range(0, rows.shape[0], size):
            yield first + start, rows if rows.shape[0] <= size else rows[start : start + size]


def _top(scores: Array, count: int) -> Array:
    """Columns of the `count` highest scores of each row, rising, with ties settled for the first."""
    count = min(count, scores.shape[1])
    lowest = np.partition(scores, -count, axis=1)[:, -count, None]
    above = scores > lowest
    tied = scores == lowest
    places_left = count - above.sum(axis=1, keepdims=True)
    chosen = above | (tied & (tied.cumsum(axis=1, dtype=np.int32) <= places_left))
    return np.nonzero(chosen)[1].reshape(len(scores), count)


def _in_order(rows: Array, scores: Array, count: int) -> tuple[Array, Array]:
    order = np.lexsort((rows, -scores))[:, :count]
    return np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)
