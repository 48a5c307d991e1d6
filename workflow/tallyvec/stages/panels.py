"""Tall dense matrices, a slab wide, whose pieces are made by different tasks."""

import bisect
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.engine.cache import Scope
from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import CACHE_LINE, SLAB, Array, aligned
from tallyvec.stages.parcels import Holder, Parcel, receive, send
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
    scope: Scope | None = None  # how long they are worth keeping in memory
    holders: tuple[Holder, ...] = ()  # of each piece; empty where all are in the store

    def piece_path(self, start: int) -> str:
        return f"{self.path}/rows-{start}"

    def within(self, start: int, stop: int) -> "Panel":
        """Only the pieces that hold these rows, which is all that a task need be told of."""
        first = bisect.bisect_right(self.edges, start) - 1
        last = bisect.bisect_left(self.edges, stop)
        return replace(self, edges=self.edges[first : last + 1], holders=self.holders[first:last])

    def held_by(self, edges: Edges, holders: Sequence[Holder]) -> "Panel":
        """The panel once it is written, by one task for each block of `edges`."""
        return replace(self, holders=tuple(holders[bisect.bisect_right(edges, low) - 1] for low in self.edges[:-1]))

    def write(self, context: Context, start: int, rows: Array) -> Holder:
        """`rows` are those of whole pieces."""
        pieces = overlaps(self.edges, start, start + len(rows))
        arrays = {self.piece_path(low): rows[low - start : high - start] for low, high, _, _ in pieces}
        return send(context, arrays, self.scope)

    def read(self, context: Context, start: int, stop: int) -> Array:
        """Any range of rows. The result may be shared with the cache: do not change it."""
        return _fetched(context, self._parts(start, stop), lasting=True)

    def tiles(self, context: Context, group: int, groups: int, scope: Scope | None) -> Iterator[Tile]:
        """Every `groups`-th row from `group` on, a few pieces at a time. The tasks of a process share them."""
        is_in_memory = bool(self.holders) and all(self.holders)  # else whole pieces are read, whatever the group
        most_rows = TILE_ROWS if self.dtype == "float32" else TILE_ROWS // 2

        def load(rows: range) -> Array:
            parts = self._parts(rows.start, rows.stop, group, groups)
            fetch = functools.partial(_fetched, context, parts)
            tile = None
            if scope and not (groups == 1 and self._is_at_hand(context, parts)):
                size = len(rows) * SLAB * np.dtype(self.dtype).itemsize
                tile = context.cache.keep(scope, f"{self.path} {rows.start} {group}", size, fetch)
            return fetch() if tile is None else tile

        for start, stop in self._tile_spans(most_rows * groups if is_in_memory else most_rows):
            rows = range(start + (group - start) % groups, stop, groups)
            yield Tile(len(rows), functools.partial(load, rows))

    def _is_at_hand(self, context: Context, parts: list[tuple[Parcel, slice]]) -> bool:
        scope = self.scope
        return scope is not None and all(context.cache.get(scope, parcel.path) is not None for parcel, _ in parts)

    def _tile_spans(self, most_rows: int) -> Iterator[tuple[int, int]]:
        first = 0
        while first < len(self.edges) - 1:
            last = max(first + 1, bisect.bisect_right(self.edges, self.edges[first] + most_rows) - 1)
            yield self.edges[first], self.edges[last]
            first = last

    def _parts(self, start: int, stop: int, group: int = 0, groups: int = 1) -> list[tuple[Parcel, slice]]:
        parts = []
        for low, high, first, last in overlaps(self.edges, start, stop):
            holder = self.holders[bisect.bisect_left(self.edges, low)] if self.holders else None
            parcel = Parcel(self.piece_path(low), (high - low, SLAB), self.dtype, self.scope, holder)
            parts.append((parcel, slice(first - low + (group - first) % groups, last - low, groups)))
        return parts


def _fetched(context: Context, wanted: Sequence[tuple[Parcel, slice]], lasting: bool = False) -> Array:
    """One slab, laid out as the kernels need it."""
    parts = receive(context, wanted, lasting)
    first = parts[0]
    if len(parts) == 1 and first.flags.carray and first.ctypes.data % CACHE_LINE == 0:
        return first
    return np.concatenate(parts, out=aligned((sum(map(len, parts)), SLAB), first.dtype))


def within(panels: Sequence[Panel], start: int, stop: int) -> tuple[Panel, ...]:
    return tuple(panel.within(start, stop) for panel in panels)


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
