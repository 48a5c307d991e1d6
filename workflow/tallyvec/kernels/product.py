"""A sparse band times a dense slab.

Numba does not keep a running row of sums in registers by itself. So a slab's row is one LLVM vector here, which the
compiler spreads over the registers of whatever CPU it finds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic, models, register_model

from tallyvec.kernels.arrays import SLAB, Array, Band, aligned
from tallyvec.kernels.jit import kernel


class Product:
    """`band @ slab`, from tiles of the slab's rows that are given in order."""

    def __init__(self, band: Band, dtype: str) -> None:
        self._band, self._cursors, self._column = band, band.indptr[:-1].copy(), 0
        self.result = aligned((band.rows, SLAB), dtype)
        self.result.fill(0)

    def add(self, tile: Array) -> None:
        if tile.shape[1] != SLAB or not tile.flags.c_contiguous:
            raise ValueError(f"a tile is a contiguous array of {SLAB} columns")
        indptr, indices, data = self._band
        _multiply(self._cursors, indptr[1:], indices, data, tile, self._column, self.result)
        self._column += len(tile)


class _Row(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"SlabRow({dtype})")


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.VectorType(manager.lookup(row.dtype).get_value_type(), SLAB))


def _address(context: Any, builder: Any, slab: Any, value: Any, row: Any) -> Any:
    first = builder.gep(context.make_array(slab)(context, builder, value).data, [builder.mul(row, row.type(SLAB))])
    return builder.bitcast(first, context.get_value_type(_Row(slab.dtype)).as_pointer())


@intrinsic
def _load(_: Any, slab: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, slab, *arguments), align=4)

    return _Row(slab.dtype)(slab, types.intp), generate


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
def _multiply(cursors: Array, ends: Array, indices: Array, data: Array, tile: Array, first: int, out: Array) -> None:
    stop = first + len(tile)
    for row in range(len(cursors)):
        at, end = uint64(cursors[row]), uint64(ends[row])
        if at == end or indices[at] >= stop:
            continue
        total = _load(out, row)
        while at < end and indices[at] < stop:
            total = _add_scaled(total, data[at], _load(tile, np.int64(indices[at]) - first))
            at += uint64(1)
        _store(out, row, total)
        cursors[row] = at
