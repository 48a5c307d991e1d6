"""A panel is a tall dense matrix, cut into blocks of rows that different tasks make.

Most panels are slabs, which have 32 columns. A panel is either held in the workers' memory or written to the store.
"""

import bisect
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.engine.task import BlockKey, Context
from tallyvec.kernels.arrays import CACHE_LINE, SLAB, Array, aligned
from tallyvec.store.arrays.blobs import read_blob, write_blob
from tallyvec.store.arrays.blocks import Edges, overlaps

TILE_ROWS = 65_536  # 8 MB of a float32 slab, which stays in the CPU's last cache


@dataclass(frozen=True)
class Tile:
    """A tile is a range of a panel's rows that fits the CPU's cache. It is loaded only if a product needs it."""

    rows: int
    load: Callable[[], Array]


@dataclass(frozen=True)
class Panel:
    path: str
    edges: Edges  # the rows at which its blocks start, and the end of the last
    dtype: str
    is_held: bool = False  # in the workers' memory; otherwise it is in the store
    columns: int = SLAB

    @property
    def nbytes(self) -> int:
        return (self.edges[-1] - self.edges[0]) * self.columns * np.dtype(self.dtype).itemsize

    def piece_path(self, start: int) -> str:
        return f"{self.path}/rows-{start}"

    def within(self, start: int, stop: int) -> "Panel":
        """Return the panel with only the blocks that hold these rows, so that a task's description stays small."""
        first = bisect.bisect_right(self.edges, start) - 1
        last = bisect.bisect_left(self.edges, stop)
        return replace(self, edges=self.edges[first : last + 1])

    def held_keys(self, start: int, stop: int, group: int = 0, groups: int = 1) -> list[BlockKey]:
        """List the keys of these rows in memory, for a task's `inputs` or `outputs`."""
        return [key for key, _ in self._keys(start, stop, group, groups)] if self.is_held else []

    def write(self, context: Context, start: int, rows: Array) -> None:
        """Write one or more whole blocks, beginning at the row `start`."""
        for low, high, _, _ in overlaps(self.edges, start, start + len(rows)):
            if self.is_held:
                context.outputs[BlockKey(self.path, low)] = rows[low - start : high - start]
            else:
                write_blob(context.store, self.piece_path(low), rows[low - start : high - start])

    def read(self, context: Context, start: int, stop: int, group: int = 0, groups: int = 1) -> Array:
        """Return every `groups`-th row of a range, aligned for the kernels. It may be shared: do not change it."""

        def stored(wanted: tuple[BlockKey, int]) -> Array:
            key, rows = wanted
            piece = read_blob(context.store, self.piece_path(key.block), (rows, self.columns), self.dtype)
            return piece[slice(*key.rows)].copy() if key.rows else piece

        keys = self._keys(start, stop, group, groups)
        if self.is_held:
            pieces = [key.taken_from(context.inputs) for key, _ in keys]
        else:
            pieces = list(context.store.map(stored, keys))
        if len(pieces) == 1 and pieces[0].flags.carray and pieces[0].ctypes.data % CACHE_LINE == 0:
            return pieces[0]
        return np.concatenate(pieces, out=aligned((sum(map(len, pieces)), self.columns), self.dtype))

    def tiles(self, context: Context, group: int, groups: int) -> Iterator[Tile]:
        """Yield every `groups`-th row from the row `group` on, in tiles that fit the CPU's cache."""
        most_rows = TILE_ROWS if self.dtype == "float32" else TILE_ROWS // 2
        if self.is_held:  # from the store, whole pieces are read whatever the group
            most_rows *= groups
        first = 0
        while first < len(self.edges) - 1:
            last = max(first + 1, bisect.bisect_right(self.edges, self.edges[first] + most_rows) - 1)
            start, stop = self.edges[first], self.edges[last]
            rows = range(start + (group - start) % groups, stop, groups)
            yield Tile(len(rows), functools.partial(self.read, context, start, stop, group, groups))
            first = last

    def _keys(self, start: int, stop: int, group: int, groups: int) -> list[tuple[BlockKey, int]]:
        """List the keys of these rows, each with the number of rows in its block."""
        keys = []
        for low, high, first, last in overlaps(self.edges, start, stop):
            rows = (first - low + (group - first) % groups, last - low, groups)
            keys.append((BlockKey(self.path, low, None if rows == (0, high - low, 1) else rows), high - low))
        return keys


def within(panels: Sequence[Panel], start: int, stop: int) -> tuple[Panel, ...]:
    return tuple(panel.within(start, stop) for panel in panels)


def held_keys(panels: Sequence[Panel], start: int, stop: int) -> list[BlockKey]:
    return [key for panel in panels for key in panel.held_keys(start, stop)]


def read_side_by_side(context: Context, panels: Sequence[Panel], start: int, stop: int, dtype: str) -> Array:
    """Return some rows of several slabs as one array."""
    out = np.empty((stop - start, len(panels) * SLAB), dtype)
    for index, panel in enumerate(panels):
        out[:, index * SLAB : (index + 1) * SLAB] = panel.read(context, start, stop)
    return out


@dataclass(frozen=True)
class RowTask:
    """A row task writes one range of rows in each of its target panels."""

    start: int
    stop: int
    targets: tuple[Panel, ...]

    @property
    def path(self) -> str:
        return self.targets[0].piece_path(self.start)

    @property
    def outputs(self) -> list[BlockKey]:
        return held_keys(self.targets, self.start, self.stop)

    def write(self, context: Context, slabs: Sequence[Array]) -> None:
        for target, slab in zip(self.targets, slabs, strict=True):
            target.write(context, self.start, slab)
