"""The read-only view of a run that queries, evaluation, export and the report work on."""

from functools import cached_property, partial

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.collocations.contingency import Contingency
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.vocabulary import Vocabulary

_V_BLOCK_BYTES = 10**8  # each block of V costs a pass over the matrix


class RunView:
    """A run's words and matrices, each opened once, when it is first used."""

    def __init__(self, stored: StoredRun) -> None:
        self.stored = stored

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.stored)

    @cached_property
    def counts(self) -> SparseView:
        return self.stored.counts(self.vocabulary.index)

    @cached_property
    def contingency(self) -> Contingency:
        sums = self.stored.count_sums()
        return Contingency(self.vocabulary, self.counts, sums.rows, sums.columns, sums.total, sums.are_whole)

    @cached_property
    def whole_contingency(self) -> Contingency:
        """The same without weights, from the tokens."""
        from tallyvec.model.collocations.unweighted_counts import (
            WholeCounts,  # it loads Numba, which other queries do without
        )

        counts = WholeCounts(self.stored, self.vocabulary, self.counts)
        rows, columns = counts.sums()
        return Contingency(self.vocabulary, counts, rows, columns, float(rows.sum()), are_whole=True)

    @cached_property
    def ppmi(self) -> SparseView:
        return self.stored.ppmi(self.vocabulary.index)

    @cached_property
    def u(self) -> DenseView:
        return self.stored.u()

    @cached_property
    def v(self) -> DenseView:
        row_bytes = np.dtype(np.float64).itemsize * self.u.shape[1]
        block_rows = max(1, _V_BLOCK_BYTES // row_bytes)
        read = partial(_right_vectors, self.ppmi, self.u, self.stored.singular_values())
        return DenseView(self.u.shape, block_rows, read)

    @cached_property
    def vectors(self) -> DenseView:
        return self.stored.vectors()

    def usable_vectors(self) -> tuple[Vocabulary, DenseView]:
        """The words and vectors to score, or to hand to another tool."""
        return self.vocabulary, self.vectors


def _right_vectors(ppmi: SparseView, u: DenseView, singular_values: Array, start: int, stop: int) -> Array:
    """Rows of V = PPMIᵀ U / S."""
    total = np.zeros((stop - start, u.shape[1]))
    for first, rows in ppmi.blocks():
        total += rows[:, start:stop].T @ u[first : first + rows.shape[0]]
    return (total / singular_values).astype(np.float32)
