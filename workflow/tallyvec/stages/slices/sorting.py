"""A stable sort of more records than fit in memory, into a stored table.

The records are dealt into buckets by key, on a guess at how the keys are spread. A bucket that comes out too large
is dealt again, unless it has only one key, and so is in order already.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tallyvec.engine.budget import Allowance
from tallyvec.engine.outlook import Forecast
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.linalg.buckets import FILE_BYTES, Bucket, Dealt, fill_buckets, joined, shares_of
from tallyvec.sizes import MB
from tallyvec.store.blobs import read_blobs
from tallyvec.store.blocks import Edges, block_count, spans
from tallyvec.store.tables import Records, Table, TableBand, block_records

DEALING_MEMORY = 16 * MB  # what a task holds for all its buckets
MOST_BUCKETS = 64  # in one deal
LARGEST_BAND = 128 * MB
_FILL = 0.75  # of a band, as aimed at: the guess is rough
_FIXED_MEMORY = 30 * MB
_ORDER_BYTES = 24  # for each record: a copy of its key, its place in the order, and the sort's own
_RECORDS_WORTH_A_TASK = 500_000


class RecordSource(Protocol):
    def records(self, context: Context) -> Iterator[Records]:
        """In batches of about a table's block."""


@dataclass(frozen=True)
class Spread:
    """A guess at the keys. Each is `row * columns + column`, and a row's records are spread evenly."""

    sizes: Array  # the records in each row, above zero
    columns: int

    def edges(self, low: int, high: int, count: int) -> Edges:
        """Cuts the keys `low:high` into about `count` ranges, and into two at the least if `count` is."""
        rows = np.arange(len(self.sizes) + 1)
        before = np.append(0, np.cumsum(self.sizes, dtype=np.float64))
        first, last = np.interp([low / self.columns, high / self.columns], rows, before)
        cuts = np.interp(np.linspace(first, last, count + 1)[1:-1], before, rows) * self.columns
        return (low, *sorted({min(high - 1, max(low + 1, round(cut))) for cut in cuts.tolist()} - {low}), high)


@dataclass(frozen=True)
class SortPlan:
    band_bytes: int
    ways: int

    @classmethod
    def within(cls, allowance: Allowance) -> "SortPlan":
        return cls(min(LARGEST_BAND, allowance.room - _FIXED_MEMORY), allowance.slots)

    @property
    def task_memory(self) -> int:
        return _FIXED_MEMORY + max(self.band_bytes, DEALING_MEMORY)

    def capacity(self, table: Table) -> int:
        """The records that a task can sort."""
        return max(1, self.band_bytes // (_record_bytes(table) + _ORDER_BYTES))

    def bands(self, records: float, table: Table) -> int:
        ways = max(1, min(self.ways, int(records // _RECORDS_WORTH_A_TASK)))
        return block_count(records / _FILL, self.capacity(table), ways)

    def forecast(self, sources: int, records: int, table: Table) -> Forecast:
        """Without the table's own size."""
        bands = self.bands(records, table)
        deals = max(1, math.ceil(math.log(bands, MOST_BUCKETS)))
        return Forecast(sources + deals * bands, scratch=deals * records * _record_bytes(table))


def _record_bytes(table: Table) -> int:
    return _record_type(table).itemsize


def new_table(name: str, dtype: str, width: int) -> Table:
    return Table(name, dtype, width, block_records(width))


def sort_records(
    work: Work, plan: SortPlan, table: Table, sources: Sequence[RecordSource], spread: Spread, summed: bool = False
) -> Table:
    """Equal keys keep the order of the sources. With `summed` they become one record."""
    capacity = plan.capacity(table)
    due = [(0, len(spread.sizes) * spread.columns, float(spread.sizes.sum()), sources)] if sources else []
    ready: dict[TableBand, Bucket] = {}
    deal = 0
    while due:
        groups = []
        for low, high, records, shares in due:
            edges = spread.edges(low, high, min(MOST_BUCKETS, plan.bands(records, table)))
            path = f"{work.scratch}/{table.name}/deal-{deal}-{low}"
            groups.append([Deal(f"{path}-{number}", table, share, edges) for number, share in enumerate(shares)])
        due = []
        for band, bucket in _dealt(work, groups):
            if band.records <= capacity or band.high - band.low == 1:
                ready[band] = bucket
            else:
                files = [_Files(table, share) for share in shares_of(bucket, capacity)]
                due.append((band.low, band.high, band.records, files))
        deal += 1

    bands = sorted(ready, key=lambda band: band.low)
    tasks = [Sort(table.band_path(work.data, band), _Files(table, ready[band]), band, summed) for band in bands]
    sizes = work.run(tasks)
    return replace(table, bands=tuple(replace(band, records=size) for band, size in zip(bands, sizes, strict=True)))


def _dealt(work: Work, groups: list[list["Deal"]]) -> Iterator[tuple[TableBand, Bucket]]:
    """A group's tasks fill the same buckets. Empty ones are left out."""
    outcomes = iter(work.run([task for tasks in groups for task in tasks]))
    for tasks in groups:
        buckets = joined([task.path for task in tasks], [next(outcomes) for _ in tasks])
        for (low, high), bucket in zip(spans(tasks[0].edges), buckets, strict=True):
            if bucket:
                yield TableBand(low, high, sum(bucket.values())), bucket


def _record_type(table: Table) -> np.dtype:
    return np.dtype([("key", np.int64), ("values", table.dtype, (table.width,))])


@dataclass(frozen=True)
class _Files:
    table: Table
    bucket: Bucket

    def records(self, context: Context) -> Iterator[Records]:
        for stored in read_blobs(context.store, self.bucket, _record_type(self.table)):
            for start in range(0, len(stored), self.table.block):
                block = stored[start : start + self.table.block]
                yield block["key"], block["values"]


@dataclass(frozen=True)
class Deal:
    path: str
    table: Table
    source: RecordSource
    edges: Edges  # in keys

    def run(self, context: Context) -> Dealt:
        count = len(self.edges) - 1
        full = max(1, min(FILE_BYTES, DEALING_MEMORY // count) // _record_bytes(self.table))
        return fill_buckets(context.store, self.path, count, full, self._placed(context))

    def _placed(self, context: Context) -> Iterator[tuple[Array, Array]]:
        cuts = np.array(self.edges[1:-1], np.int64)
        for keys, values in self.source.records(context):
            records = np.empty(len(keys), _record_type(self.table))
            records["key"] = keys
            records["values"] = values
            yield records, np.searchsorted(cuts, keys, "right").astype(np.min_scalar_type(len(cuts)))


@dataclass(frozen=True)
class Sort:
    path: str
    files: _Files
    band: TableBand
    summed: bool

    def run(self, context: Context) -> int:
        """Returns the number of records."""
        is_in_order = self.band.high - self.band.low == 1 and not self.summed
        batches = self.files.records(context) if is_in_order else self._sorted(context)
        return self.files.table.write_band(context.store, self.path, batches)

    def _sorted(self, context: Context) -> Iterator[Records]:
        table = self.files.table
        keys = np.empty(self.band.records, np.int64)
        values = np.empty((len(keys), table.width), table.dtype)
        end = 0
        for some_keys, some_values in self.files.records(context):
            start, end = end, end + len(some_keys)
            keys[start:end] = some_keys
            values[start:end] = some_values
        order = np.argsort(keys, kind="stable")
        start = 0
        keys = keys[order]
        while start < end:
            stop = min(end, start + table.block)
            if self.summed:
                stop = int(np.searchsorted(keys, keys[stop - 1], "right"))
            block = keys[start:stop], values.take(order[start:stop], axis=0)
            yield summed_by_key(*block) if self.summed else block
            start = stop


def summed_by_key(keys: Array, values: Array) -> Records:
    """Of records in which equal keys follow each other."""
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[firsts], np.add.reduceat(values, firsts)
