"""Distributing a matrix's cells into buckets by column. Each bucket keeps its cells in the order of their rows.

With many buckets, the cells first go to about the square root of that many, and each of those is distributed again. So
no task writes to every bucket, and there are far fewer files than tasks times buckets.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.sizes import MB
from tallyvec.store.arrays.blobs import read_blobs, write_blob
from tallyvec.store.arrays.blocks import Edges, balanced_edges, even_edges, spans
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.folder import Store

Bucket = dict[str, int]  # the number of cells in each of its files, by path and in order
BucketSizes = list[list[int]]  # the number of cells in each file that one task wrote for each bucket

MAX_FAN_OUT = 16  # buckets that are filled in one pass
FILE_BYTES = 4 * MB  # a bucket is written once it holds this much
_CELLS_AT_ONCE = 1 << 16  # few enough to be sorted in the CPU's cache


def cell_type(dtype: str) -> np.dtype:
    return np.dtype([("row", np.int32), ("column", np.int32), ("value", dtype)], align=True)


def distribute(
    work: Work, matrix: Matrix, row_edges: Edges, column_edges: Edges, path: str, buffer_bytes: int
) -> list[Bucket]:
    """Fill a bucket for each range of columns. Each task takes a range of rows."""
    buckets = len(column_edges) - 1
    groups = even_edges(buckets, 1 if buckets <= MAX_FAN_OUT else math.isqrt(buckets))
    coarse = BucketWriter(tuple(column_edges[at] for at in groups), matrix.dtype, buffer_bytes)
    first = [
        DistributeRows(f"{path}/rows-{start}-{stop}", matrix, start, stop, coarse) for start, stop in spans(row_edges)
    ]
    filled = _join(first, work.run(first))
    if len(filled) == buckets:
        return filled

    cells_in_a_task = math.ceil(sum(sum(bucket.values()) for bucket in filled) / len(first))
    by_group = []
    for bucket, (low, high) in zip(filled, spans(groups), strict=True):
        fine = BucketWriter(column_edges[low : high + 1], matrix.dtype, buffer_bytes)
        shares = enumerate(shares_of(bucket, cells_in_a_task))
        by_group.append([Redistribute(f"{path}/group-{low}-{number}", share, fine) for number, share in shares])
    outcomes = iter(work.run([task for tasks in by_group for task in tasks]))
    return [bucket for tasks in by_group for bucket in _join(tasks, [next(outcomes) for _ in tasks])]


def shares_of(bucket: Bucket, cells: int) -> list[Bucket]:
    """Split a bucket's files into groups of about `cells` cells. There is always at least one group."""
    files = list(bucket.items())
    edges = balanced_edges(np.array(list(bucket.values()), np.int64), max(1, cells))
    return [dict(files[start:stop]) for start, stop in spans(edges)] or [{}]


def _join(tasks: Sequence["DistributeRows | Redistribute"], outcomes: Sequence[BucketSizes]) -> list[Bucket]:
    return joined([task.path for task in tasks], outcomes)


def joined(paths: Sequence[str], outcomes: Sequence[BucketSizes]) -> list[Bucket]:
    """Return the buckets that the tasks with these paths filled, given their outcomes."""
    buckets: list[Bucket] = [{} for _ in outcomes[0]]
    for path, outcome in zip(paths, outcomes, strict=True):
        for bucket, lengths in enumerate(outcome):
            buckets[bucket] |= {_file(path, bucket, number): cells for number, cells in enumerate(lengths)}
    return buckets


def _file(path: str, bucket: int, number: int) -> str:
    return f"{path}/bucket-{bucket}-{number}"


@dataclass(frozen=True)
class BucketWriter:
    edges: Edges  # in columns
    dtype: str
    buffer_bytes: int

    def write(self, store: Store, path: str, batches: Iterable[Array]) -> BucketSizes:
        count = len(self.edges) - 1
        bucket_of = np.repeat(np.arange(count, dtype=np.min_scalar_type(count)), np.diff(self.edges))
        full = max(1, min(FILE_BYTES, self.buffer_bytes // count) // cell_type(self.dtype).itemsize)
        placed = ((cells, bucket_of.take(cells["column"] - self.edges[0], mode="clip")) for cells in batches)
        return fill_buckets(store, path, count, full, placed)


def fill_buckets(store: Store, path: str, count: int, full: int, batches: Iterable[tuple[Array, Array]]) -> BucketSizes:
    """Write batches of cells, each with its cells' bucket numbers. A bucket gets a file for every `full` cells."""
    held: list[list[Array]] = [[] for _ in range(count)]
    sizes = [0] * count
    lengths: BucketSizes = [[] for _ in range(count)]

    def empty(bucket: int) -> None:
        write_blob(store, _file(path, bucket, len(lengths[bucket])), *held[bucket])
        lengths[bucket].append(sizes[bucket])
        held[bucket].clear()
        sizes[bucket] = 0

    for cells, buckets in batches:
        order = np.argsort(buckets, kind="stable")
        ends = np.cumsum(np.bincount(buckets, minlength=count))
        for bucket, own in enumerate(np.split(order, ends[:-1])):
            held[bucket].append(cells.take(own))
            sizes[bucket] += len(own)
            if sizes[bucket] >= full:
                empty(bucket)
    for bucket in np.flatnonzero(sizes).tolist():
        empty(bucket)
    return lengths


@dataclass(frozen=True)
class DistributeRows:
    path: str
    matrix: Matrix
    start: int
    stop: int
    writer: BucketWriter

    def run(self, context: Context) -> BucketSizes:
        return self.writer.write(context.store, self.path, self._cells(context.store))

    def _cells(self, store: Store) -> Iterator[Array]:
        for first, batch in self.matrix.scan(store, self.start, self.stop):
            rows = np.repeat(np.arange(first, first + batch.rows, dtype=np.int32), np.diff(batch.indptr))
            for low, high in spans(even_edges(len(rows), _CELLS_AT_ONCE)):
                cells = np.empty(high - low, cell_type(self.matrix.dtype))
                cells["row"] = rows[low:high]
                cells["column"] = batch.indices[low:high]
                cells["value"] = batch.data[low:high]
                yield cells


@dataclass(frozen=True)
class Redistribute:
    path: str
    files: Bucket
    writer: BucketWriter

    def run(self, context: Context) -> BucketSizes:
        return self.writer.write(context.store, self.path, self._cells(context.store))

    def _cells(self, store: Store) -> Iterator[Array]:
        for cells in read_blobs(store, self.files, cell_type(self.writer.dtype)):
            for low, high in spans(even_edges(len(cells), _CELLS_AT_ONCE)):
                yield cells[low:high]
