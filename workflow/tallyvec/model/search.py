"""Nearest words by cosine, in one pass over rows that are dense or sparse."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tallyvec.kernels.arrays import Array

Blocks = Iterable[tuple[int, Any]]
Scorer = Callable[[Array], Array]  # cosines with the queries (a row each) to scores (a row a ranking)

_MOST_SCORES = 500_000  # held at once, so that they stay in the CPU's cache


def row_norms(rows: Any) -> Array:
    if isinstance(rows, np.ndarray):
        return np.sqrt(np.einsum("ij,ij->i", rows, rows))
    norms, filled = np.zeros(rows.shape[0]), np.diff(rows.indptr) > 0
    if filled.any():
        norms[filled] = np.sqrt(np.add.reduceat(rows.data**2, rows.indptr[:-1][filled]))
    return norms


def cosmul(positive: Iterable[Array], negative: Iterable[Array], epsilon: float) -> Array:
    """3CosMul (Levy and Goldberg 2014), from cosines, which it moves into 0 to 1."""
    above, below = (math.prod(0.5 + 0.5 * cosines for cosines in side) for side in (positive, negative))
    return np.divide(above, below + epsilon)


def best_rows(
    blocks: Blocks, queries: Array, score: Scorer, excluded: Array, topn: int, stop: int | None = None
) -> tuple[Array, Array]:
    """For each ranking, the `topn` best rows and their scores; of equal rows, the first.

    `queries` are unit vectors, and `excluded` has the rows to leave out of each ranking. Zero rows are left out of all.
    Where too few remain, the scores end in -inf.
    """
    best, scores = np.zeros((len(excluded), 0), np.int64), np.zeros((len(excluded), 0), queries.dtype)
    for first, rows in _no_larger_than(blocks, max(1, _MOST_SCORES // max(len(queries), len(excluded)))):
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
        best, scores = np.hstack([best, first + top]), np.hstack([scores, np.take_along_axis(block, top, 1)])
        if best.shape[1] > 4 * topn:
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
    above, tied = scores > lowest, scores == lowest
    chosen = above | (tied & (tied.cumsum(axis=1, dtype=np.int32) <= count - above.sum(axis=1, keepdims=True)))
    return np.nonzero(chosen)[1].reshape(len(scores), count)


def _in_order(rows: Array, scores: Array, count: int) -> tuple[Array, Array]:
    order = np.lexsort((rows, -scores))[:, :count]
    return np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)
