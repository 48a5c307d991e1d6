"""Dealing a matrix's cells into buckets by column. Each bucket keeps its cells in the order of their rows.

With many buckets, the cells go first to about the square root of that many, and each of those is dealt again.
So no task writes to them all, and the files do not number tasks times buckets.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.sizes import MB
from tallyvec.store.blobs import read_blobs, write_blob
from tallyvec.store.blocks import Edges, balanced_edges, even_edges, spans
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix

Bucket = dict[str, int]  # the cells in each of its files, by path and in order
Dealt = list[list[int]]  # by one task: the cells in each file of each bucket

MOST_IN_ONE_DEAL = 16  # buckets
FILE_BYTES = 4 * MB  # a bucket is written once it holds this much
_CELLS_AT_ONCE = 1 << 16  # few enough to be sorted in the CPU's cache


def cell_type(dtype: str) -> np.dtype:
    return np.dtype([("row", np.int32), ("column", np.int32), ("value", dtype)], align=True)


def deal(work: Work, matrix: Matrix, row_edges: Edges, column_edges: Edges, path: str, room: int) -> list[Bucket]:
    """A bucket for each range of columns. A task takes a range of rows, and holds `room` bytes of cells."""
    buckets = len(column_edges) - 1
    groups = even_edges(buckets, 1 if buckets <= MOST_IN_ONE_DEAL else math.isqrt(buckets))
    coarse = Dealer(tuple(column_edges[at] for at in groups), matrix.dtype, room)
    first = [DealRows(f"{path}/rows-{start}-{stop}", matrix, start, stop, coarse) for start, stop in spans(row_edges)]
    dealt = _join(first, work.run(first))
    if len(dealt) == buckets:
        return dealt

    cells_in_a_task = math.ceil(sum(sum(bucket.values()) for bucket in dealt) / len(first))
    by_group = []
    for bucket, (low, high) in zip(dealt, spans(groups), strict=True):
        fine = Dealer(column_edges[low : high + 1], matrix.dtype, room)
        shares = enumerate(shares_of(bucket, cells_in_a_task))
        by_group.append([DealAgain(f"{path}/group-{low}-{number}", share, fine) for number, share in shares])
    outcomes = iter(work.run([task for tasks in by_group for task in tasks]))
    return [bucket for tasks in by_group for bucket in _join(tasks, [next(outcomes) for _ in tasks])]


def shares_of(bucket: Bucket, cells: int) -> list[Bucket]:
    """At least one, though it be empty."""
    files = list(bucket.items())
    edges = balanced_edges(np.array(list(bucket.values()), np.int64), max(1, cells))
    return [dict(files[start:stop]) for start, stop in spans(edges)] or [{}]


def _join(tasks: Sequence["DealRows | DealAgain"], outcomes: Sequence[Dealt]) -> list[Bucket]:
    return joined([task.path for task in tasks], outcomes)


def joined(paths: Sequence[str], outcomes: Sequence[Dealt]) -> list[Bucket]:
    """The buckets that the tasks of these paths have filled."""
    buckets: list[Bucket] = [{} for _ in outcomes[0]]
    for path, outcome in zip(paths, outcomes, strict=True):
        for bucket, lengths in enumerate(outcome):
            buckets[bucket] |= {_file(path, bucket, number): cells for number, cells in enumerate(lengths)}
    return buckets


def _file(path: str, bucket: int, number: int) -> str:
    return f"{path}/bucket-{bucket}-{number}"


@dataclass(frozen=True)
class Dealer:
    edges: Edges  # in columns
    dtype: str
    room: int

    def write(self, store: Store, path: str, batches: Iterable[Array]) -> Dealt:
        count = len(self.edges) - 1
        bucket_of = np.repeat(np.arange(count, dtype=np.min_scalar_type(count)), np.diff(self.edges))
        full = max(1, min(FILE_BYTES, self.room // count) // cell_type(self.dtype).itemsize)
        placed = ((cells, bucket_of.take(cells["column"] - self.edges[0], mode="clip")) for cells in batches)
        return fill_buckets(store, path, count, full, placed)


def fill_buckets(store: Store, path: str, count: int, full: int, batches: Iterable[tuple[Array, Array]]) -> Dealt:
    """A batch has some cells, and each one's bucket. A bucket is written once it holds `full` of them."""
    held: list[list[Array]] = [[] for _ in range(count)]
    sizes = [0] * count
    lengths: Dealt = [[] for _ in range(count)]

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
class DealRows:
    path: str
    matrix: Matrix
    start: int
    stop: int
    dealer: Dealer

    def run(self, context: Context) -> Dealt:
        return self.dealer.write(context.store, self.path, self._cells(context.store))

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
class DealAgain:
    path: str
    files: Bucket
    dealer: Dealer

    def run(self, context: Context) -> Dealt:
        return self.dealer.write(context.store, self.path, self._cells(context.store))

    def _cells(self, store: Store) -> Iterator[Array]:
        for cells in read_blobs(store, self.files, cell_type(self.dealer.dtype)):
            for low, high in spans(even_edges(len(cells), _CELLS_AT_ONCE)):
                yield cells[low:high]
