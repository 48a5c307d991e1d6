"""A slice's PPMI is not stored. Its rows are computed from those of the counts as they are read.

NumPy repeats the operations of the ppmi stage's kernel in their order, so the bits are the same, and a query need not
wait for Numba to load.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallyvec.kernels.arrays import ABOVE_ONE, Array, Band, offsets
from tallyvec.model.stored.arrays import SparseView
from tallyvec.schema.ppmi import RatioFactors
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.folder import Store


@dataclass(frozen=True, kw_only=True, eq=False)
class TransformedCounts(Matrix):
    """This matrix is stored as counts, and is read as their PPMI or their scaled square roots."""

    factors: RatioFactors
    transform: str

    @classmethod
    def of(cls, counts: Matrix, factors: RatioFactors, transform: str) -> "TransformedCounts":
        return cls(counts.path, counts.edges, counts.columns, counts.dtype, factors=factors, transform=transform)

    def scan(self, store: Store, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Band]]:
        for first, counts in super().scan(store, start, stop):
            yield first, self._transformed(first, counts)

    def read(self, store: Store, start: int, stop: int, out: tuple[Array, Array] | None = None) -> Band:
        indptrs, *cells = zip(*(band for _, band in self.scan(store, start, stop)), strict=True)
        lengths = np.concatenate([np.diff(indptr) for indptr in indptrs])
        indices, data = (np.concatenate(each, out=to) for each, to in zip(cells, out or (None, None), strict=True))
        return Band(offsets(lengths), indices, data)

    def _transformed(self, first: int, counts: Band) -> Band:
        by_row, by_column, scale = self.factors
        ratios = np.repeat(by_row[first : first + counts.rows], np.diff(counts.indptr))
        ratios *= by_column.take(counts.indices)
        ratios *= counts.data
        ratios *= scale
        floor, function = (0, np.sqrt) if self.transform == "root" else (ABOVE_ONE, np.log2)
        kept = np.flatnonzero(ratios > floor)
        values = function(ratios.take(kept)).astype(np.float32)
        return Band(kept.searchsorted(counts.indptr), counts.indices.take(kept), values)


class TransformedView(SparseView):
    """This view counts its cells only when it is asked to, since that takes a pass over the counts."""

    def __init__(self, store: Store, matrix: TransformedCounts, index_of: Callable[[str], int]) -> None:
        super().__init__(store, matrix, 0, index_of)
        del self.nnz  # uncovers the property

    def __repr__(self) -> str:
        return f"<sparse matrix of shape {self.shape}, computed from the stored counts>"

    @cached_property
    def nnz(self) -> int:  # type: ignore[override]
        return sum(len(band.data) for _, band in self.matrix.scan(self._store))
