"""A stored matrix is transposed in bands, so that neither it nor its transpose need fit in memory.

One pass counts each column's cells. A second distributes the cells into a bucket for each band of the transpose.
"""

from dataclasses import dataclass, replace

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Band, offsets
from tallyvec.kernels.sparse import scatter_cells, scatter_transposed
from tallyvec.linalg.buckets import Bucket, cell_type, distribute
from tallyvec.linalg.column_sums import AddVectors, partial_column_sums
from tallyvec.sizes import MB
from tallyvec.store.arrays.blobs import read_blobs
from tallyvec.store.arrays.blocks import balanced_edges, spans
from tallyvec.store.arrays.dense import ZarrArray, load
from tallyvec.store.arrays.matrices import Matrix, write_band

MOST_SCANS = 2  # with up to this many bands, each scans the matrix, which reads less than buckets would
_CELL_BYTES = 8
_ROW_BYTES = 32
_COLUMN_BYTES = 40
_FIXED_MEMORY = 40 * MB


def memory_besides_a_band(columns: int) -> int:
    return _FIXED_MEMORY + _COLUMN_BYTES * columns


def transposed(work: Work, matrix: Matrix, path: str, band_bytes: int, lanes: int) -> Matrix:
    """Store the transpose, in at least `lanes` bands. A task takes `band_bytes` and `memory_besides_a_band`."""
    if matrix.symmetric:
        return matrix
    temporary = f"{path}/temporary"
    lengths = f"{path}/lengths"
    row_costs = _CELL_BYTES * matrix.row_lengths(work.store) + _ROW_BYTES
    partial_lengths: tuple[str, ...] = ()
    if not work.ledger.all_finished([lengths]):  # otherwise the partial sums may have been deleted
        row_edges = balanced_edges(row_costs, int(row_costs.sum()), lanes)
        partial_lengths = partial_column_sums(work, matrix, row_edges, f"{temporary}/lengths", of_cells=True)
    work.run([AddVectors(lengths, partial_lengths)])

    edges = balanced_edges(_CELL_BYTES * load(work.store, lengths) + _ROW_BYTES, band_bytes, lanes)
    transpose = Matrix(path, edges, matrix.rows, matrix.dtype)
    tasks = [Transpose(transpose.band_path(*span), matrix, lengths, *span) for span in spans(edges)]
    if len(tasks) > MOST_SCANS and not work.ledger.all_finished([task.path for task in tasks]):
        row_edges = balanced_edges(row_costs, band_bytes, lanes)
        buckets = distribute(work, matrix, row_edges, edges, f"{temporary}/buckets", band_bytes)
        tasks = [replace(task, bucket=bucket) for task, bucket in zip(tasks, buckets, strict=True)]
    work.run(tasks)
    work.ledger.retire(temporary)
    return transpose


@dataclass(frozen=True)
class Transpose:
    path: str
    matrix: Matrix
    lengths: str
    start: int
    stop: int
    bucket: Bucket | None = None  # without one, it looks for its cells in the whole matrix

    def run(self, context: Context) -> None:
        lengths = ZarrArray.open(context.store, self.lengths).expecting("int64")
        indptr = offsets(lengths.read(context.store, self.start, self.stop).clip(0, self.matrix.rows))
        band = Band(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], self.matrix.dtype))
        cursors = indptr[:-1].copy()
        target = (self.start, cursors, indptr[1:], band.indices, band.data)
        if self.bucket is None:
            for first, batch in self.matrix.scan(context.store):
                scatter_transposed(batch.indptr, batch.indices, batch.data, first, *target)
        else:
            for cells in read_blobs(context.store, self.bucket, cell_type(self.matrix.dtype)):
                scatter_cells(cells["row"], cells["column"], cells["value"], *target)
        if not np.array_equal(cursors, indptr[1:]):
            raise lengths.invalid("its array does not hold the lengths of the matrix's columns")
        write_band(context.store, self.path, [band], self.matrix.dtype)
