"""The SVD spends its time on these products with slabs, dense matrices of 32 columns. BLAS is half as fast on them.

Numba does not keep a row of running sums in registers by itself. So a slab's row is one LLVM vector here, which the
compiler maps to the registers of whatever CPU it finds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from tallyvec.kernels.arrays import SLAB, Array, Band, aligned, zero_slab
from tallyvec.kernels.jit import Vector, intrinsic, ir, kernel, prefetch, types, uint64

STRIP_COLUMNS = 2048  # so many rows of a slab stay in the L2 cache
_CELLS_WORTH_A_STRIP = 12  # the fewest cells per row, on average, for which a strip pays off
_CELLS_PER_SAMPLE = 61
_CELLS_AHEAD, _ROWS_AHEAD = 16, 24
_NO_COLUMN = 2**31 - 1
_TILE_ROWS = 64  # so many rows of two slabs stay in the L1 cache


@dataclass(frozen=True)
class Strips:
    """A band is cut into strips of columns, so that the slab rows which each strip needs fit in the CPU's cache."""

    edges: tuple[int, ...]
    bands: tuple[Band, ...]
    first_columns: tuple[Array, ...]  # of each row, in each strip

    @classmethod
    def whole(cls, band: Band, columns: int) -> Self:
        return cls((0, columns), (band,), (_first_columns(band),))

    @classmethod
    def cut(cls, band: Band, columns: int) -> Self:
        """Cut a band into strips. This costs as much as two products, and makes each nearly twice as fast."""
        edges = _strip_edges(band, columns)
        if len(edges) == 2:
            return cls.whole(band, columns)
        cursors, bands = band.indptr[:-1].copy(), []
        indices, data, size = np.empty_like(band.indices), np.empty_like(band.data), 0
        for stop in edges[1:]:
            strip = Band(np.zeros(band.rows + 1, np.int64), indices[size:], data[size:])
            _take_columns(cursors, band.indptr[1:], band.indices, band.data, stop, *strip)
            bands.append(Band(strip.indptr, strip.indices[: strip.indptr[-1]], strip.data[: strip.indptr[-1]]))
            size += strip.indptr[-1]
        return cls(edges, tuple(bands), tuple(map(_first_columns, bands)))

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.bands + self.first_columns)


def _strip_edges(band: Band, columns: int) -> tuple[int, ...]:
    """Make each strip as narrow as its cells allow. Rare words' columns have few cells, so their strips are wide."""
    sampled = np.bincount(band.indices[::_CELLS_PER_SAMPLE] // STRIP_COLUMNS)
    starts, cells = [0], 0
    for number, count in enumerate(sampled.tolist(), 1):
        cells += count * _CELLS_PER_SAMPLE
        if cells >= _CELLS_WORTH_A_STRIP * band.rows:
            starts.append(number * STRIP_COLUMNS)
            cells = 0
    return (0, *starts[1:-1], columns)  # the last strip takes the columns that are left over


def _first_columns(band: Band) -> Array:
    columns = np.full(band.rows, _NO_COLUMN, np.int32)
    filled = np.flatnonzero(np.diff(band.indptr))
    columns[filled] = band.indices[band.indptr[filled]]
    return columns


class Product:
    """A product accumulates `band @ slab` from consecutive tiles of the slab's rows."""

    def __init__(self, strips: Strips, dtype: str) -> None:
        self._strips = strips
        self._column = 0
        self._cursors = [band.indptr[:-1].copy() for band in strips.bands]
        self._next_columns = [columns.copy() for columns in strips.first_columns]
        self.result = zero_slab(strips.bands[0].rows, dtype)

    def needs(self, rows: int) -> bool:
        """Return whether any cell of the band would be multiplied by the next `rows` rows."""
        return any(columns.min(initial=_NO_COLUMN) < self._column + rows for columns in self._next_columns)

    def skip(self, rows: int) -> None:
        self._column += rows

    def add(self, tile: Array) -> None:
        _check(self.result, tile)
        first = self._column
        self._column += len(tile)
        strips = zip(pairwise(self._strips.edges), self._strips.bands, self._cursors, self._next_columns, strict=True)
        for (low, high), band, cursors, next_columns in strips:
            if low < self._column and high > first:
                _multiply(cursors, next_columns, *band, tile, first, high <= self._column, self.result)


def add_transposed_product(total: Array, band: Band, slab: Array) -> None:
    """Compute `total += band.T @ slab`. The total must have a row for each of the band's columns."""
    _check(total, slab)
    _check(slab, rows=band.rows)
    _multiply_transposed(*band, slab, total)


def add_product(total: Array, slab: Array, block: Array) -> None:
    """Compute `total += slab @ block`, for a square block."""
    factors = aligned(block.shape, total.dtype)
    factors[:] = block
    _check(total, slab, rows=len(total))
    _check(factors, rows=SLAB)
    _add_product(total, slab, factors, np.zeros((1, SLAB), total.dtype))


def add_products(totals: Sequence[Array], slab: Array, blocks: Array) -> None:
    """Compute `totals += slab @ blocks`, where the totals stand side by side as one matrix."""
    for index, total in enumerate(totals):
        add_product(total, slab, blocks[:, index * SLAB : (index + 1) * SLAB])


def gram(slabs: Sequence[Array], images: Sequence[Array] | None = None) -> Array:
    """Return `slabs.T @ slabs` for slabs side by side, or `slabs.T @ images` for their images under a symmetric map."""
    images = images or slabs
    lower = [[inner_product(slab, other) for other in images[: index + 1]] for index, slab in enumerate(slabs)]
    places = range(len(slabs))
    return np.block([[lower[i][j] if j <= i else lower[j][i].T for j in places] for i in places])


def inner_product(slab: Array, other: Array) -> Array:
    """Return `slab.T @ other`, summed in float64."""
    _check(slab, other, rows=len(slab))
    total = np.zeros((SLAB, SLAB))
    _inner_product(slab, other, np.zeros((1, SLAB), slab.dtype), zero_slab(SLAB, slab.dtype), total)
    return total


def _check(*slabs: Array, rows: int | None = None) -> None:
    """Check the slabs' shapes, types and layout, since the kernels check no bounds."""
    for slab in slabs:
        if slab.shape != (rows or len(slab), SLAB) or slab.dtype != slabs[0].dtype or not slab.flags.c_contiguous:
            raise ValueError(f"expected contiguous slabs of one type and {SLAB} columns, got {slab.shape}")


def _address(context: Any, builder: Any, slab: Any, value: Any, row: Any) -> Any:
    first = builder.gep(context.make_array(slab)(context, builder, value).data, [builder.mul(row, row.type(SLAB))])
    return builder.bitcast(first, context.get_value_type(Vector(slab.dtype, SLAB)).as_pointer())


@intrinsic
def _load(_: Any, slab: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, slab, *arguments), align=4)

    return Vector(slab.dtype, SLAB)(slab, types.intp), generate


@intrinsic
def _store(_: Any, slab: Any, row: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, slab, *arguments[:2]), align=4)

    return types.void(slab, types.intp, values), generate


@intrinsic
def _add_scaled(_: Any, total: Any, factor: Any, values: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        sums, scalar, row = arguments
        blank, lane = row.type(ir.Undefined), ir.IntType(32)
        factors = builder.shuffle_vector(
            builder.insert_element(blank, scalar, lane(0)), blank, ir.VectorType(lane, SLAB)(None)
        )
        return builder.fadd(sums, builder.fmul(factors, row, flags=["contract"]), flags=["contract"])

    return total(total, total.dtype, values), generate


@kernel
def _take_columns(
    cursors: Array, ends: Array, indices: Array, data: Array, stop: int, indptr: Array, columns: Array, values: Array
) -> None:
    size = uint64(0)
    for row in range(len(cursors)):
        at = uint64(cursors[row])
        while at < uint64(ends[row]) and indices[at] < stop:
            columns[size], values[size] = indices[at], data[at]
            at, size = at + uint64(1), size + uint64(1)
        cursors[row], indptr[row + 1] = at, size


@kernel
def _multiply(
    cursors: Array,
    next_columns: Array,
    indptr: Array,
    indices: Array,
    data: Array,
    tile: Array,
    first: int,
    is_last_tile: bool,
    out: Array,
) -> None:
    """Add a tile's share of the product. `next_columns` lets it skip a row without loading that row's cells."""
    stop = first + len(tile)
    for row in range(len(cursors)):
        if next_columns[row] >= stop:
            continue
        start, row_end = uint64(cursors[row]), uint64(indptr[row + 1])
        end = row_end if is_last_tile else start
        while end < row_end and indices[end] < stop:
            end += uint64(1)
        lead = min(uint64(_CELLS_AHEAD), uint64(len(indices)) - end)
        total = _load(out, row)
        for at in range(start, end):
            ahead = (indices[at + lead] - first) * SLAB
            prefetch(tile, ahead)
            prefetch(tile, ahead + SLAB // 2)
            total = _add_scaled(total, data[at], _load(tile, np.int64(indices[at]) - first))
        _store(out, row, total)
        cursors[row] = end
        next_columns[row] = indices[end] if end < row_end else _NO_COLUMN


@kernel
def _multiply_transposed(indptr: Array, indices: Array, data: Array, slab: Array, out: Array) -> None:
    for row in range(len(slab)):
        start, end = uint64(indptr[row]), uint64(indptr[row + 1])
        lead = min(uint64(_CELLS_AHEAD), uint64(len(indices)) - end)
        values = _load(slab, row)
        for at in range(start, end):
            ahead = np.int64(indices[at + lead]) * SLAB
            prefetch(out, ahead)
            prefetch(out, ahead + SLAB // 2)
            column = np.int64(indices[at])
            _store(out, column, _add_scaled(_load(out, column), data[at], values))


@kernel
def _add_product(total: Array, slab: Array, block: Array, zeros: Array) -> None:
    """Sum each row's terms from zero, since small terms added to the total one by one would be rounded away."""
    for row in range(0, len(slab), 2):  # the sums of a third row would not leave AVX2 enough registers
        other = min(row + 1, len(slab) - 1)  # an odd last row is computed twice, to the same result
        for line in range(4):
            prefetch(slab, (row + _ROWS_AHEAD) * SLAB + line * SLAB // 2)
        first = second = _load(zeros, 0)
        for column in range(SLAB):
            factors = _load(block, column)
            first = _add_scaled(first, slab[uint64(row), column], factors)
            second = _add_scaled(second, slab[uint64(other), column], factors)
        first = _add_scaled(_load(total, row), 1, first)
        second = _add_scaled(_load(total, other), 1, second)
        _store(total, row, first)
        _store(total, other, second)


@kernel
def _inner_product(slab: Array, other: Array, zeros: Array, part: Array, total: Array) -> None:
    for start in range(0, len(slab), _TILE_ROWS):
        is_first = start % (16 * _TILE_ROWS) == 0
        stop = min(start + _TILE_ROWS, len(slab))
        for column in range(0, SLAB, 2):
            for line in range(8):  # the next tile, a little in each round
                ahead = stop * SLAB + (4 * column + line) * SLAB // 2
                prefetch(slab, ahead)
                prefetch(other, ahead)
            first = _load(zeros, 0) if is_first else _load(part, column)
            second = _load(zeros, 0) if is_first else _load(part, column + 1)
            for row in range(start, stop):
                values = _load(other, row)
                first = _add_scaled(first, slab[uint64(row), uint64(column)], values)
                second = _add_scaled(second, slab[uint64(row), uint64(column + 1)], values)
            _store(part, column, first)
            _store(part, column + 1, second)
        if stop % (16 * _TILE_ROWS) == 0 or stop == len(slab):  # before float32 has summed enough to lose much
            for row in range(SLAB):
                for column in range(SLAB):
                    total[row, column] += part[row, column]
