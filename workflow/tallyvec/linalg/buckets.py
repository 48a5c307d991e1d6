"""Records are distributed into buckets on disk, for a transpose or a sort. Each bucket keeps its records in order."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context, Task, TaskRunner
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.sizes import MB
from tallyvec.store.arrays.blobs import read_blobs, write_blob
from tallyvec.store.arrays.blocks import Edges, balanced_edges, even_edges, spans
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.folder import Store

Bucket = dict[str, int]  # the number of records in each of its files, by path and in order
BucketSizes = list[list[int]]  # for each bucket, the number of records in each file that one task wrote

MAX_FAN_OUT = 16  # buckets of a matrix's cells that are filled in one pass
FILE_BYTES = 4 * MB  # a bucket is written once it holds this much
_CELLS_AT_ONCE = 1 << 16  # few enough to be sorted in the CPU's cache


def write_buckets(
    store: Store, path: str, count: int, buffer_bytes: int, batches: Iterable[tuple[Array, Array]]
) -> BucketSizes:
    """Write batches of records into `count` buckets. Each batch comes with the number of each record's bucket."""
    file_bytes = min(FILE_BYTES, buffer_bytes // count)
    held: list[list[Array]] = [[] for _ in range(count)]
    sizes = [0] * count
    written: BucketSizes = [[] for _ in range(count)]

    def flush(bucket: int) -> None:
        write_blob(store, _file(path, bucket, len(written[bucket])), *held[bucket])
        written[bucket].append(sizes[bucket])
        held[bucket].clear()
        sizes[bucket] = 0

    for records, buckets in batches:
        order = np.argsort(buckets, kind="stable")
        ends = np.cumsum(np.bincount(buckets, minlength=count))
        for bucket, own in enumerate(np.split(order, ends[:-1])):
            held[bucket].append(records.take(own))
            sizes[bucket] += len(own)
            if sizes[bucket] >= max(1, file_bytes // records.itemsize):
                flush(bucket)
    for bucket in np.flatnonzero(sizes).tolist():
        flush(bucket)
    return written


def fill_buckets(work: TaskRunner, groups: Sequence[Sequence[Task[BucketSizes]]]) -> Iterator[Bucket]:
    """Run tasks that call `write_buckets`, and yield each group's buckets. A group's tasks fill the same buckets."""
    outcomes = iter(work.run([task for tasks in groups for task in tasks]))
    for tasks in groups:
        for bucket, by_task in enumerate(zip(*itertools.islice(outcomes, len(tasks)), strict=True)):
            yield {
                _file(task.path, bucket, number): size
                for task, sizes in zip(tasks, by_task, strict=True)
                for number, size in enumerate(sizes)
            }


def split_bucket(bucket: Bucket, records: int) -> list[Bucket]:
    """Split a bucket's files into groups of about this many records. There is always at least one group."""
    files = list(bucket.items())
    edges = balanced_edges(np.array(list(bucket.values()), np.int64), max(1, records))
    return [dict(files[start:stop]) for start, stop in spans(edges)] or [{}]


def _file(path: str, bucket: int, number: int) -> str:
    return f"{path}/bucket-{bucket}-{number}"


def cell_type(dtype: str) -> np.dtype:
    return np.dtype([("row", np.int32), ("column", np.int32), ("value", dtype)], align=True)


def distribute(
    work: Work, matrix: Matrix, row_edges: Edges, column_edges: Edges, path: str, buffer_bytes: int
) -> list[Bucket]:
    """Distribute a matrix's cells into a bucket for each range of columns. Each task takes a range of rows.

    With many buckets, the cells first go to about the square root of that many, and each of those is distributed
    again. So no task writes to every bucket, and there are far fewer files than tasks times buckets.
    """
    count = len(column_edges) - 1
    groups = even_edges(count, 1 if count <= MAX_FAN_OUT else math.isqrt(count))
    coarse_edges = tuple(column_edges[at] for at in groups)
    first_pass = [
        DistributeCells(f"{path}/rows-{start}-{stop}", matrix, range(start, stop), coarse_edges, buffer_bytes)
        for start, stop in spans(row_edges)
    ]
    coarse = list(fill_buckets(work, [first_pass]))
    if len(coarse) == count:
        return coarse

    task_cells = math.ceil(sum(sum(bucket.values()) for bucket in coarse) / len(first_pass))
    second_pass = [
        [
            DistributeCells(f"{path}/group-{low}-{number}", matrix, files, column_edges[low : high + 1], buffer_bytes)
            for number, files in enumerate(split_bucket(bucket, task_cells))
        ]
        for bucket, (low, high) in zip(coarse, spans(groups), strict=True)
    ]
    return list(fill_buckets(work, second_pass))


@dataclass(frozen=True)
class DistributeCells:
    path: str
    matrix: Matrix
    source: range | Bucket  # some of the matrix's rows, or files of an earlier pass
    edges: Edges  # in columns
    buffer_bytes: int

    def run(self, context: Context) -> BucketSizes:
        count = len(self.edges) - 1
        bucket_of = np.repeat(np.arange(count, dtype=np.min_scalar_type(count)), np.diff(self.edges))
        batches = self._cells(context.store)
        placed = ((cells, bucket_of.take(cells["column"] - self.edges[0], mode="clip")) for cells in batches)
        return write_buckets(context.store, self.path, count, self.buffer_bytes, placed)

    def _cells(self, store: Store) -> Iterator[Array]:
        dtype = cell_type(self.matrix.dtype)
        if not isinstance(self.source, range):
            for cells in read_blobs(store, self.source, dtype):
                yield from (cells[low:high] for low, high in spans(even_edges(len(cells), _CELLS_AT_ONCE)))
            return
        for first, batch in self.matrix.scan(store, self.source.start, self.source.stop):
            rows = np.repeat(np.arange(first, first + batch.rows, dtype=np.int32), np.diff(batch.indptr))
            for low, high in spans(even_edges(len(rows), _CELLS_AT_ONCE)):
                cells = np.empty(high - low, dtype)
                cells["row"] = rows[low:high]
                cells["column"] = batch.indices[low:high]
                cells["value"] = batch.data[low:high]
                yield cells
