"""More records than fit in memory are sorted into a stored table, by a stable distribution sort.

The records are partitioned into buckets by key, from an estimate of the keys' distribution. A bucket that turns out too
large is partitioned again, unless it has only one key and so is sorted already.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast
from tallyvec.engine.task import Context, TaskRunner
from tallyvec.kernels.arrays import Array
from tallyvec.linalg.buckets import Bucket, BucketSizes, fill_buckets, split_bucket, write_buckets
from tallyvec.sizes import MB
from tallyvec.store.arrays.blobs import read_blobs
from tallyvec.store.arrays.blocks import Edges, block_count, spans
from tallyvec.store.arrays.tables import Records, Table, TableBand

PARTITION_MEMORY = 16 * MB  # what a task holds for all its buckets
MOST_BUCKETS = 64  # in one pass
LARGEST_BAND = 128 * MB
_FILL = 0.75  # the share of a band's capacity to aim at, since the estimate is rough
_FIXED_MEMORY = 30 * MB
_ORDER_BYTES = 24  # for each record: a copy of its key, its place in the order, and the sort's own
_RECORDS_WORTH_A_TASK = 500_000
MOST_PACKED = 2**63  # values of a key and its position together


class RecordSource(Protocol):
    def records(self, context: Context) -> Iterator[Records]:
        """Yield the records in batches of about a table's block."""


@dataclass(frozen=True)
class KeyHistogram:
    """A histogram estimates how keys of the form `row * columns + column` are distributed: evenly within each row."""

    sizes: Array  # the records in each row, above zero
    columns: int

    def edges(self, low: int, high: int, count: int) -> Edges:
        """Cut the keys `low:high` into about `count` ranges, and into at least two if `count` is above one."""
        rows = np.arange(len(self.sizes) + 1)
        before = np.append(0, np.cumsum(self.sizes, dtype=np.float64))
        first, last = np.interp([low / self.columns, high / self.columns], rows, before)
        cuts = np.interp(np.linspace(first, last, count + 1)[1:-1], before, rows) * self.columns
        return (low, *sorted({min(high - 1, max(low + 1, round(cut))) for cut in cuts.tolist()} - {low}), high)


@dataclass(frozen=True)
class SortPlan:
    band_bytes: int  # the memory in which a task sorts one band of the table
    ways: int  # tasks that can run at once

    @classmethod
    def within(cls, allowance: Allowance) -> "SortPlan":
        return cls(min(LARGEST_BAND, allowance.memory - _FIXED_MEMORY), allowance.slots)

    @property
    def task_memory(self) -> int:
        return _FIXED_MEMORY + max(self.band_bytes, PARTITION_MEMORY)

    def capacity(self, table: Table) -> int:
        """Return the number of records that a task can sort in memory."""
        return max(1, self.band_bytes // (_record_type(table).itemsize + _ORDER_BYTES))

    def bands(self, records: float, table: Table) -> int:
        ways = max(1, min(self.ways, int(records // _RECORDS_WORTH_A_TASK)))
        return block_count(records / _FILL, self.capacity(table), ways)

    def forecast(self, sources: int, records: int, table: Table) -> Forecast:
        """Estimate a sort's tasks and scratch space, which does not include the table itself."""
        bands = self.bands(records, table)
        passes = max(1, math.ceil(math.log(bands, MOST_BUCKETS)))
        return Forecast(sources + passes * bands, scratch=passes * records * _record_type(table).itemsize)


def sort_records(
    work: TaskRunner,
    plan: SortPlan,
    table: Table,
    sources: Sequence[RecordSource],
    histogram: KeyHistogram,
    summed: bool = False,
) -> Table:
    """Sort the sources' records into a table. Equal keys keep their order, or with `summed` become one record."""
    capacity = plan.capacity(table)
    due = [(0, len(histogram.sizes) * histogram.columns, float(histogram.sizes.sum()), sources)] if sources else []
    ready: dict[TableBand, Bucket] = {}
    depth = 0
    while due:
        groups = []
        for low, high, records, inputs in due:
            edges = histogram.edges(low, high, min(MOST_BUCKETS, plan.bands(records, table)))
            path = f"{work.scratch}/{table.name}/deal-{depth}-{low}"
            groups.append([PartitionRecords(f"{path}-{at}", table, source, edges) for at, source in enumerate(inputs)])
        due = []
        key_ranges = [span for tasks in groups for span in spans(tasks[0].edges)]
        for (low, high), bucket in zip(key_ranges, fill_buckets(work, groups), strict=True):
            size = sum(bucket.values())
            if size > capacity and high - low > 1:
                due.append((low, high, size, [_BucketFiles(table, files) for files in split_bucket(bucket, capacity)]))
            elif size:
                ready[TableBand(low, high, size)] = bucket
        depth += 1

    bands = sorted(ready, key=lambda band: band.low)
    tasks = [
        SortBucket(table.band_path(work.data, band), _BucketFiles(table, ready[band]), band, summed) for band in bands
    ]
    sizes = work.run(tasks)
    return replace(table, bands=tuple(replace(band, records=size) for band, size in zip(bands, sizes, strict=True)))


def _record_type(table: Table) -> np.dtype:
    return np.dtype([("key", np.int64), ("values", table.dtype, (table.width,))])


@dataclass(frozen=True)
class _BucketFiles:
    table: Table
    bucket: Bucket

    def records(self, context: Context) -> Iterator[Records]:
        for stored in read_blobs(context.store, self.bucket, _record_type(self.table)):
            for start in range(0, len(stored), self.table.block):
                block = stored[start : start + self.table.block]
                yield block["key"], block["values"]


@dataclass(frozen=True)
class PartitionRecords:
    """This task distributes one source's records into a bucket for each range of keys."""

    path: str
    table: Table
    source: RecordSource
    edges: Edges  # in keys

    def run(self, context: Context) -> BucketSizes:
        return write_buckets(context.store, self.path, len(self.edges) - 1, PARTITION_MEMORY, self._placed(context))

    def _placed(self, context: Context) -> Iterator[tuple[Array, Array]]:
        cuts = np.array(self.edges[1:-1], np.int64)
        for keys, values in self.source.records(context):
            records = np.empty(len(keys), _record_type(self.table))
            records["key"] = keys
            _as_items(records["values"])[:] = _as_items(np.ascontiguousarray(values, self.table.dtype))
            yield records, np.searchsorted(cuts, keys, "right").astype(np.min_scalar_type(len(cuts)))


@dataclass(frozen=True)
class SortBucket:
    path: str
    files: _BucketFiles
    band: TableBand
    summed: bool

    def run(self, context: Context) -> int:
        """Write the bucket as a band of the table, and return its number of records."""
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
            _as_items(values)[start:end] = _as_items(some_values)
        order = _sort(keys, self.band)
        start = 0
        while start < end:
            stop = min(end, start + table.block)
            if self.summed:
                stop = int(np.searchsorted(keys, keys[stop - 1], "right"))
            block = keys[start:stop], values.take(order[start:stop], axis=0)
            yield summed_by_key(*block) if self.summed else block
            start = stop


def _as_items(rows: Array) -> Array:
    """View each row as one item, which NumPy copies several times as fast as a short row."""
    return rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]


def _sort(keys: Array, band: TableBand) -> Array:
    """Sort a band's keys in place, and return their stable order."""
    bits = len(keys).bit_length()
    if (band.high - band.low) << bits > MOST_PACKED:
        order = np.argsort(keys, kind="stable")
        keys[:] = keys[order]
        return order
    # With its position in the low bits, each key is unique, and NumPy's far faster unstable sort will do.
    keys -= band.low
    keys <<= bits
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & ((1 << bits) - 1)
    keys >>= bits
    keys += band.low
    return order


def summed_by_key(keys: Array, values: Array) -> Records:
    """Sum the values of each run of equal keys."""
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[firsts], np.add.reduceat(values, firsts)
