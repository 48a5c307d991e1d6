"""These kernels sum, scale and transpose sparse bands. Sums go in row order, so band sizes do not change them."""

import numpy as np

from tallyvec.kernels.arrays import ABOVE_ONE, Array, Band, offsets
from tallyvec.kernels.jit import kernel, uint64


def row_sums(band: Band, column_weights: Array) -> Array:
    """Return `band @ column_weights`, in the weights' type."""
    sums = np.zeros(band.rows, column_weights.dtype)
    _row_sums(*band, column_weights, sums)
    return sums


def add_column_sums(band: Band, row_weights: Array, sums: Array) -> None:
    """Compute `sums += row_weights @ band`."""
    _column_sums(*band, row_weights, sums)


def positive_log_ratios(band: Band, row_factors: Array, column_factors: Array, scale: float) -> Band:
    """Return the positive cells of `log2(band * outer(row_factors, column_factors) * scale)`, as float32."""
    ratios = _scaled_above(band, row_factors, column_factors, scale, ABOVE_ONE)
    return ratios._replace(data=np.log2(ratios.data, out=ratios.data).astype(np.float32))


def root_ratios(band: Band, row_factors: Array, column_factors: Array, scale: float) -> Band:
    """Return `sqrt(band * outer(row_factors, column_factors) * scale)`, as float32."""
    ratios = _scaled_above(band, row_factors, column_factors, scale, 0.0)
    return ratios._replace(data=np.sqrt(ratios.data, out=ratios.data).astype(np.float32))


def _scaled_above(band: Band, row_factors: Array, column_factors: Array, scale: float, floor: float) -> Band:
    lengths = np.empty(band.rows, np.int64)
    indices = np.empty_like(band.indices)
    ratios = np.empty(len(band.data))
    size = _ratios(*band, row_factors, column_factors, scale, floor, lengths, indices, ratios)
    return Band(offsets(lengths), indices[:size], ratios[:size])


@kernel
def scatter_transposed(
    indptr: Array,
    indices: Array,
    data: Array,
    first_row: int,
    first_column: int,
    cursors: Array,
    ends: Array,
    rows: Array,
    out: Array,
) -> None:
    """Append a band's cells to the rows of its transpose from `first_column` on, at `cursors` and before `ends`."""
    for row in range(len(indptr) - 1):
        for at in range(indptr[row], indptr[row + 1]):
            column = indices[uint64(at)] - first_column
            if 0 <= column < len(cursors):
                if cursors[column] < ends[column]:
                    rows[cursors[column]] = first_row + row
                    out[cursors[column]] = data[at]
                cursors[column] += 1


@kernel
def scatter_cells(
    own_rows: Array,
    columns: Array,
    data: Array,
    first_column: int,
    cursors: Array,
    ends: Array,
    rows: Array,
    out: Array,
) -> None:
    """Do what `scatter_transposed` does, for cells in coordinate form."""
    for at in range(len(columns)):
        column = columns[at] - first_column
        if 0 <= column < len(cursors):
            if cursors[column] < ends[column]:
                rows[cursors[column]] = own_rows[at]
                out[cursors[column]] = data[at]
            cursors[column] += 1


@kernel
def _row_sums(indptr: Array, indices: Array, data: Array, weights: Array, sums: Array) -> None:
    for row in range(len(sums)):
        total = sums[row]
        for at in range(indptr[row], indptr[row + 1]):
            total += data[uint64(at)] * weights[uint64(indices[uint64(at)])]
        sums[row] = total


@kernel
def _column_sums(indptr: Array, indices: Array, data: Array, weights: Array, sums: Array) -> None:
    for row in range(len(indptr) - 1):
        for at in range(indptr[row], indptr[row + 1]):
            sums[uint64(indices[uint64(at)])] += data[uint64(at)] * weights[row]


@kernel
def _ratios(
    indptr: Array,
    indices: Array,
    data: Array,
    row_factors: Array,
    column_factors: Array,
    scale: float,
    floor: float,
    lengths: Array,
    columns: Array,
    ratios: Array,
) -> int:
    size = 0
    for row in range(len(lengths)):
        start = size
        for at in range(indptr[row], indptr[row + 1]):
            column = indices[uint64(at)]
            # Multiplying the factors first keeps a symmetric matrix exactly symmetric.
            ratio = data[uint64(at)] * (row_factors[row] * column_factors[uint64(column)]) * scale
            columns[uint64(size)] = column
            ratios[uint64(size)] = ratio
            size += ratio > floor
        lengths[row] = size - start
    return size
