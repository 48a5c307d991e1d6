"""Tall dense matrices, a slab wide, whose row blocks are written by different tasks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.kernels.arrays import SLAB, Array, aligned
from tallyvec.store.arrays import load, save
from tallyvec.store.blocks import Edges, overlaps
from tallyvec.store.cache import Scope
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class Panel:
    path: str
    edges: Edges
    dtype: str
    scope: Scope | None = None  # how long its blocks are worth caching

    def block_path(self, start: int) -> str:
        return f"{self.path}/rows-{start}"

    def write(self, store: Store, start: int, rows: Array) -> None:
        save(store, self.block_path(start), rows)
        if self.scope:
            store.cache.offer(self.scope, self.block_path(start), rows)

    def read(self, store: Store, start: int, stop: int) -> Array:
        """Any range of rows. The result may be shared with the cache: do not change it."""
        blocks = list(overlaps(self.edges, start, stop))
        if len(blocks) == 1:
            return self._read_block(store, *blocks[0])
        out = aligned((stop - start, SLAB), self.dtype)
        for low, high, first, last in blocks:
            out[first - start : last - start] = self._read_block(store, low, high, first, last)
        return out

    def _read_block(self, store: Store, low: int, high: int, first: int, last: int) -> Array:
        path = self.block_path(low)
        if self.scope and (cached := store.cache.get(self.scope, path)) is not None:
            return cached[first - low : last - low]
        rows = load(store, path, first - low, last - low)
        if self.scope and (first, last) == (low, high):
            store.cache.offer(self.scope, path, rows)
        return rows


def read_side_by_side(store: Store, panels: Sequence[Panel], start: int, stop: int, dtype: str) -> Array:
    out = np.empty((stop - start, len(panels) * SLAB), dtype)
    for index, panel in enumerate(panels):
        out[:, index * SLAB : (index + 1) * SLAB] = panel.read(store, start, stop)
    return out


def write_side_by_side(store: Store, panels: Sequence[Panel], start: int, rows: Array) -> None:
    """Columns that `rows` lacks are written as zeros."""
    for index, panel in enumerate(panels):
        columns, slab = rows[:, index * SLAB : (index + 1) * SLAB], np.zeros((len(rows), SLAB), panel.dtype)
        slab[:, : columns.shape[1]] = columns
        panel.write(store, start, slab)
