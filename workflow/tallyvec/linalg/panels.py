"""Tall dense matrices, usually a slab wide, whose pieces are made by different tasks."""

import bisect
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.engine.task import Context, Part
from tallyvec.kernels.arrays import CACHE_LINE, SLAB, Array, aligned
from tallyvec.store.blobs import read_blob, write_blob
from tallyvec.store.blocks import Edges, overlaps

TILE_ROWS = 65_536  # 8 MB of a float32 slab, which stays in the CPU's last cache


@dataclass(frozen=True)
class Tile:
    rows: int
    load: Callable[[], Array]

    def held(self) -> "Tile":
        """One that is loaded once at most."""
        return Tile(self.rows, functools.cache(self.load))


@dataclass(frozen=True)
class Panel:
    path: str
    edges: Edges  # of its pieces
    dtype: str
    is_held: bool = False  # in the workers' memory; otherwise it is in the store
    columns: int = SLAB

    @property
    def nbytes(self) -> int:
        return (self.edges[-1] - self.edges[0]) * self.columns * np.dtype(self.dtype).itemsize

    def piece_path(self, start: int) -> str:
        return f"{self.path}/rows-{start}"

    def within(self, start: int, stop: int) -> "Panel":
        """Only the pieces that hold these rows, which is all that a task need be told of."""
        first = bisect.bisect_right(self.edges, start) - 1
        last = bisect.bisect_left(self.edges, stop)
        return replace(self, edges=self.edges[first : last + 1])

    def held_parts(self, start: int, stop: int, group: int = 0, groups: int = 1) -> list[Part]:
        """What a task that reads or writes these rows lists as its inputs or outputs."""
        return [part for part, _ in self._parts(start, stop, group, groups)] if self.is_held else []

    def write(self, context: Context, start: int, rows: Array) -> None:
        """`rows` are those of whole pieces."""
        for low, high, _, _ in overlaps(self.edges, start, start + len(rows)):
            if self.is_held:
                context.outputs[Part(self.path, low)] = rows[low - start : high - start]
            else:
                write_blob(context.store, self.piece_path(low), rows[low - start : high - start])

    def read(self, context: Context, start: int, stop: int, group: int = 0, groups: int = 1) -> Array:
        """Every `groups`-th row of a range, laid out as the kernels need it. It may be shared: do not change it."""

        def stored(wanted: tuple[Part, int]) -> Array:
            part, rows = wanted
            piece = read_blob(context.store, self.piece_path(part.block), (rows, self.columns), self.dtype)
            return piece[slice(*part.rows)].copy() if part.rows else piece

        parts = self._parts(start, stop, group, groups)
        if self.is_held:
            pieces = [part.taken_from(context.inputs) for part, _ in parts]
        else:
            pieces = list(context.store.map(stored, parts))
        if len(pieces) == 1 and pieces[0].flags.carray and pieces[0].ctypes.data % CACHE_LINE == 0:
            return pieces[0]
        return np.concatenate(pieces, out=aligned((sum(map(len, pieces)), self.columns), self.dtype))

    def tiles(self, context: Context, group: int, groups: int) -> Iterator[Tile]:
        """Every `groups`-th row from `group` on, a few pieces at a time."""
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

    def _parts(self, start: int, stop: int, group: int, groups: int) -> list[tuple[Part, int]]:
        """Each with the number of rows in its piece."""
        parts = []
        for low, high, first, last in overlaps(self.edges, start, stop):
            rows = (first - low + (group - first) % groups, last - low, groups)
            parts.append((Part(self.path, low, None if rows == (0, high - low, 1) else rows), high - low))
        return parts


def within(panels: Sequence[Panel], start: int, stop: int) -> tuple[Panel, ...]:
    return tuple(panel.within(start, stop) for panel in panels)


def held_parts(panels: Sequence[Panel], start: int, stop: int) -> list[Part]:
    return [part for panel in panels for part in panel.held_parts(start, stop)]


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


@dataclass(frozen=True)
class RowTask:
    """A task that writes a range of rows of some panels."""

    start: int
    stop: int
    targets: tuple[Panel, ...]

    @property
    def path(self) -> str:
        return self.targets[0].piece_path(self.start)

    @property
    def outputs(self) -> list[Part]:
        return held_parts(self.targets, self.start, self.stop)

    def write(self, context: Context, slabs: Sequence[Array]) -> None:
        for target, slab in zip(self.targets, slabs, strict=True):
            target.write(context, self.start, slab)
