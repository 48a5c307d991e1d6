"""A ranking finds the best rows of a matrix for several searches at once, in one pass over its blocks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from tallyvec.kernels.arrays import Array
from tallyvec.model.search.cosine import NumberedBlocks, RowBlock, cosines_with, paired_cosines, with_lengths

ScoreFunction = Callable[[Array], Array]  # from cosines (one row per query vector) to scores (one row per search)

_MOST_SCORES = 500_000  # computed at once, so that they stay in the CPU's cache
_PRUNE_ABOVE = 2  # times the results, so that not every block costs a sort


class Ranking:
    """A ranking keeps each search's `topn` best rows so far. Rows must be added in order, and a tie goes to the first.

    `excluded` has the rows to leave out of each search. Rows that score NaN, as zero rows do, are left out too.
    """

    def __init__(self, excluded: Array, topn: int, dtype: DTypeLike) -> None:
        self._excluded = excluded
        self._topn = topn
        self._floors = np.full(len(excluded), -np.inf, dtype)  # a row that scores less is not among a search's best
        self._kept = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, dtype))]  # searches, rows and scores
        self._count = 0

    def add_scores(self, first: int, scores: Array) -> None:
        """Rank the rows from `first` on. `scores` has one row per search, and is overwritten."""
        searches, columns = self._candidates(first, scores, error=0)
        self._keep(searches, first + columns, scores[searches, columns])

    def add_cosines(self, block: RowBlock, units: Array) -> None:
        """Rank a block by its cosines with each search's unit vector.

        BLAS rounds a product differently for each shape of its factors. So for dense rows it only picks candidates,
        and those are scored again one by one.
        """
        for part in block.parts(_MOST_SCORES // len(units)):
            cosines = cosines_with(part, units)
            if not isinstance(part.rows, np.ndarray):
                self.add_scores(part.first, cosines)
                continue
            # In any order, a sum of n products is off by at most n / 2 epsilons (Higham 2002, section 3.1).
            error = (units.shape[1] + 4) * np.finfo(cosines.dtype).eps
            searches, columns = self._candidates(part.first, cosines, error)
            self._keep(searches, part.first + columns, paired_cosines(part, columns, units, searches))

    def result(self) -> tuple[Array, Array]:
        """Return each search's rows and their scores, best first. Where too few rows remain, the scores end in -inf."""
        searches, ranks, rows, scores = self._best()
        shape = len(self._floors), ranks.max(initial=0) + 1
        best_rows, best_scores = np.zeros(shape, np.int64), np.full(shape, -np.inf, scores.dtype)
        best_rows[searches, ranks], best_scores[searches, ranks] = rows, scores
        return best_rows, best_scores

    def _candidates(self, first: int, scores: Array, error: float) -> tuple[Array, Array]:
        """Return the places of the scores that may be among the best, if each is within `error` of its true value."""
        width = scores.shape[1]
        searches, slots = np.nonzero((self._excluded >= first) & (self._excluded < first + width))
        scores[searches, self._excluded[searches, slots] - first] = np.nan
        if width >= self._topn and self._floors.min() == -np.inf:
            # Each group of columns has a score as high as its maximum. That is quicker to find than the best scores.
            maxima = np.fmax.reduceat(scores, np.arange(0, width, max(1, width // (4 * self._topn))), axis=1)
            self._floors = np.fmax(self._floors, -np.sort(-maxima)[:, self._topn - 1] - error)  # NaN is sorted last
        return np.divmod(np.flatnonzero(scores >= self._floors[:, None] - error), width)

    def _keep(self, searches: Array, rows: Array, scores: Array) -> None:
        self._kept.append((searches, rows, scores))
        self._count += len(rows)
        if self._count > _PRUNE_ABOVE * self._topn * len(self._floors):
            searches, ranks, rows, scores = self._best()
            self._kept, self._count = [(searches, rows, scores)], len(rows)
            is_last = ranks == self._topn - 1
            self._floors[searches[is_last]] = np.nextafter(scores[is_last], np.inf)  # later rows lose a tie

    def _best(self) -> tuple[Array, Array, Array, Array]:
        """Return the search, rank, row and score of each of the best candidates, in order."""
        searches, rows, scores = map(np.concatenate, zip(*self._kept, strict=True))
        order = np.lexsort((-scores, searches))  # it is stable, and tied rows are in order already
        ranks = np.arange(len(order)) - np.searchsorted(searches[order], searches[order])
        best = order[ranks < self._topn]
        return searches[best], ranks[ranks < self._topn], rows[best], scores[best]


def best_rows(
    blocks: NumberedBlocks, queries: Array, score: ScoreFunction, excluded: Array, topn: int
) -> tuple[Array, Array]:
    """Rank the blocks' rows by a function of their cosines with some unit vectors, and return the result."""
    ranking = Ranking(excluded, topn, queries.dtype)
    for block in with_lengths(blocks):
        for part in block.parts(_MOST_SCORES // max(len(queries), len(excluded))):
            ranking.add_scores(part.first, score(cosines_with(part, queries)))
    return ranking.result()
