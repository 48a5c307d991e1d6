"""Tall dense matrices, a slab wide, whose row blocks are written by different tasks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.cache import Scope
from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import SLAB, Array, aligned
from tallyvec.store.arrays import load, save
from tallyvec.store.blocks import Edges, overlaps


@dataclass(frozen=True)
class Panel:
    path: str
    edges: Edges
    dtype: str
    scope: Scope | None = None  # how long its blocks are worth caching

    def block_path(self, start: int) -> str:
        return f"{self.path}/rows-{start}"

    def write(self, context: Context, start: int, rows: Array) -> None:
        save(context.store, self.block_path(start), rows)
        if self.scope:
            context.cache.offer(self.scope, self.block_path(start), rows)

    def read(self, context: Context, start: int, stop: int) -> Array:
        """Any range of rows. The result may be shared with the cache: do not change it."""
        blocks = list(overlaps(self.edges, start, stop))
        if len(blocks) == 1:
            return self._read_block(context, *blocks[0])
        out = aligned((stop - start, SLAB), self.dtype)
        for low, high, first, last in blocks:
            out[first - start : last - start] = self._read_block(context, low, high, first, last)
        return out

    def _read_block(self, context: Context, low: int, high: int, first: int, last: int) -> Array:
        path = self.block_path(low)
        if self.scope and (cached := context.cache.get(self.scope, path)) is not None:
            return cached[first - low : last - low]
        rows = load(context.store, path, first - low, last - low)
        if self.scope and (first, last) == (low, high):
            context.cache.offer(self.scope, path, rows)
        return rows


def read_side_by_side(context: Context, panels: Sequence[Panel], start: int, stop: int, dtype: str) -> Array:
    out = np.empty((stop - start, len(panels) * SLAB), dtype)
    for index, panel in enumerate(panels):
        out[:, index * SLAB : (index + 1) * SLAB] = panel.read(context, start, stop)
    return out


def write_side_by_side(context: Context, panels: Sequence[Panel], start: int, rows: Array) -> None:
    """Columns that `rows` lacks are written as zeros."""
    for index, panel in enumerate(panels):
        columns = rows[:, index * SLAB : (index + 1) * SLAB]
        slab = np.zeros((len(rows), SLAB), panel.dtype)
        slab[:, : columns.shape[1]] = columns
        panel.write(context, start, slab)
