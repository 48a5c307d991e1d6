"""A search scans these rows, which are read from the store or cached in memory."""

import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.search.cosine import RowBlock, with_lengths
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.run import CACHE_SHARE
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.sizes import format_size

logger = logging.getLogger(__name__)


class DenseRows:
    """Word vectors are streamed until one whole pass has been read, and then cached if they fit.

    So a single query loads nothing. The cache is one block, so that a search pays NumPy's overheads once.
    """

    def __init__(self, view: DenseView, memory_limit: float) -> None:
        self.view = view
        self._memory_limit = memory_limit
        self._cache: RowBlock | None = None
        self._rows_read = 0

    def take(self, rows: Sequence[int]) -> Array:
        """Return some rows as a new array."""
        if rows and (cached := self._cached()):
            return cached.rows.take(rows, axis=0)
        size = self.view.block_rows
        self._rows_read += size * len({row // size for row in rows})
        return self.view[rows[0]][None].copy() if len(rows) == 1 else self.view[np.array(rows, np.int64)]

    def blocks(self, stop: int) -> Iterable[RowBlock]:
        """Return the blocks in order, at least up to row `stop`."""
        if cached := self._cached():
            return [cached]
        self._rows_read += stop
        return with_lengths(self.view.blocks(stop))

    def _cached(self) -> RowBlock | None:
        if not self._cache and self._rows_read >= len(self.view):
            self._rows_read = 0  # if they do not fit, check again after another pass
            if self._fits_in_memory():
                [self._cache] = with_lengths([(0, np.asarray(self.view))])
        return self._cache

    def _fits_in_memory(self) -> bool:
        from tallyvec.engine.machine import available_memory

        words, dims = self.view.shape
        size = words * (dims + 1) * self.view.dtype.itemsize  # with each row's length
        limit = CACHE_SHARE * min(available_memory(), self._memory_limit)
        choice = "cached" if size <= limit else "streamed"
        logger.info("The vectors are %s: they take %s, and may take %s", choice, format_size(size), format_size(limit))
        return size <= limit


class SparseRows:
    """Rows of counts or of PPMI are always streamed, as the matrix may be many times the size of the vectors."""

    def __init__(self, view: SparseView, vocabulary: Vocabulary, is_candidate: Array | None) -> None:
        self.view = view
        self._vocabulary = vocabulary
        self._is_candidate = is_candidate  # for each word, whether it may be a neighbour; None for all

    def take(self, rows: Sequence[int]) -> Array:
        dense = [self.view.row(self._vocabulary[row]) for row in rows]
        return np.array(dense).reshape(len(rows), self.view.shape[1])

    def blocks(self, stop: int) -> Iterator[RowBlock]:
        for block in with_lengths(self.view.blocks()):
            if self._is_candidate is not None:
                block.lengths[~self._is_candidate[block.first : block.stop]] = np.nan
            yield block
