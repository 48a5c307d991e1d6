"""The transpose of a stored matrix, where neither need fit in memory."""

from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Band, offsets
from tallyvec.kernels.sparse import scatter_transposed
from tallyvec.store.arrays import ZarrArray, load, save
from tallyvec.store.blocks import balanced_edges, spans
from tallyvec.store.matrices import Matrix, write_band


def transposed(work: Work, matrix: Matrix, path: str, band_bytes: int, ways: int) -> Matrix:
    """Its tasks hold `band_bytes`, 40 MB and 40 bytes a column at the most. `ways` of them should be kept busy."""
    if matrix.symmetric:
        return matrix
    counting = CountColumns(f"{path}/lengths", matrix)
    work.run([counting])
    edges = balanced_edges(8 * load(work.store, counting.path) + 32, band_bytes, ways)
    flipped = Matrix(path, edges, matrix.rows, matrix.dtype)
    work.run([Transpose(flipped.band_path(*span), matrix, counting.path, *span) for span in spans(edges)])
    return flipped


@dataclass(frozen=True)
class CountColumns:
    path: str
    matrix: Matrix

    def run(self, context: Context) -> None:
        lengths = np.zeros(self.matrix.columns, np.int64)
        for _, batch in self.matrix.scan(context.store):
            np.add.at(lengths, batch.indices, 1)
        save(context.store, self.path, lengths)


@dataclass(frozen=True)
class Transpose:
    path: str
    matrix: Matrix
    lengths: str
    start: int
    stop: int

    def run(self, context: Context) -> None:
        lengths = ZarrArray.open(context.store, self.lengths).expecting("int64")
        indptr = offsets(lengths.read(context.store, self.start, self.stop).clip(0, self.matrix.rows))
        band = Band(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], self.matrix.dtype))
        cursors = indptr[:-1].copy()
        for first, batch in self.matrix.scan(context.store):
            scatter_transposed(*batch, first, self.start, cursors, indptr[1:], band.indices, band.data)
        if not np.array_equal(cursors, indptr[1:]):
            raise lengths.invalid("its array does not hold the lengths of the matrix's columns")
        write_band(context.store, self.path, [band], self.matrix.dtype)
