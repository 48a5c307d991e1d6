"""A usage is an average of context vectors. This module reads them within a run's memory limit."""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np

from tallyvec.errors import StorageError
from tallyvec.kernels.arrays import Array, aligned
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.run import StoredRun, cache_budget, once_per_run
from tallyvec.model.temporary import TemporaryFolder
from tallyvec.schema.facts import ContextVectorFacts
from tallyvec.sizes import MB
from tallyvec.store.arrays.dense import ZarrArray
from tallyvec.store.folder import InvalidFileError

SPARE_BYTES = 16 * MB  # for the rows of one batch that are not cached
_MAPPED_BYTES = 16 * MB
_BATCHES_BEFORE_LOADING = 2  # each may read all the vectors


@once_per_run
def context_vectors_of(run: StoredRun) -> tuple[DenseView, tuple[float, ...]]:
    """Return the context vectors, and the weights of a window's places. If none are stored, they are computed."""
    stage = "usages" if run.is_numbered_by_slice else "contextvectors"
    if stage not in run.stages and not run.is_numbered_by_slice:
        return _from_word_vectors(run)
    weights = run.result(stage).facts_as(ContextVectorFacts).weights
    if len(weights) != len(run.window.steps):
        raise InvalidFileError(run.record.folder(stage).result, "its weights do not fit the stored windows")
    stored = ZarrArray.open(run.store, run.path(stage, "context_vectors")).expecting("float32", run.vectors.shape)
    return DenseView.of(run.store, stored), weights


def _from_word_vectors(run: StoredRun) -> tuple[DenseView, tuple[float, ...]]:
    from tallyvec.model.stored.temporary_work import TemporaryWork
    from tallyvec.stages.context_vectors import context_rows, window_weights

    work = TemporaryWork(run)
    paths = run.path("vectors", "vectors"), run.path("vocab", "counts")
    source = context_rows(work, *paths, run.settings("ppmi")["downsample"])
    view = DenseView(run.vectors.shape, run.vectors.block_rows, partial(source.rows, work.context))
    return view, window_weights(run.settings("count")["window"])


class ContextVectorCache:
    """This cache reads only the rows that the first batches need, so that a query of a rare word loads little.

    After those, the frequent words' rows are kept in memory. If not all rows fit, all are copied to a temporary file.
    """

    def __init__(self, view: DenseView, memory_limit: float) -> None:
        self._view = view
        self._memory_limit = memory_limit
        self._row_bytes = view.shape[1] * view.dtype.itemsize
        self._batches = 0
        self._cached = 0
        self._rows = np.empty((0, view.shape[1]), view.dtype)  # the cached rows, and then the spare ones
        self._folder: TemporaryFolder | None = None

    def for_windows(self, keys: Array, ids: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Yield batches of keys, ids and the rows that the ids index. Each batch overwrites the last one's rows."""
        spare = max(ids.shape[1], SPARE_BYTES // self._row_bytes)
        if self._batches == _BATCHES_BEFORE_LOADING:
            self._load(spare)
        self._batches += 1
        if self._cached == len(self._view):
            yield keys, ids, self._rows
            return

        is_missing = ids >= self._cached
        missing, positions = np.unique(ids[is_missing], return_inverse=True)
        if len(missing) > spare:
            half = len(keys) // 2
            yield from self.for_windows(keys[:half], ids[:half])
            yield from self.for_windows(keys[half:], ids[half:])
            return
        renumbered = ids.copy()
        renumbered[is_missing] = self._cached + positions
        yield keys, renumbered, self._cached_and(missing)

    def _cached_and(self, missing: Array) -> Array:
        """Return the cached rows, followed by the missing ones."""
        if self._folder is None:
            return self._view[missing]
        words, dims = self._view.shape
        size = max(1, _MAPPED_BYTES // self._row_bytes)  # mapped pages count as memory, so few are mapped at a time
        for first in (np.unique(missing // size) * size).tolist():
            low, high = np.searchsorted(missing, [first, first + size])
            shape = (min(size, words - first), dims)
            path = os.path.join(self._folder.path, "rows")
            mapped = np.memmap(path, self._view.dtype, "r", first * self._row_bytes, shape)
            self._rows[self._cached + low : self._cached + high] = mapped[missing[low:high] - first]
        return self._rows

    def _load(self, spare: int) -> None:
        words, dims = self._view.shape
        fitting = int(cache_budget(self._memory_limit) // self._row_bytes)
        cached = words if words <= max(fitting, spare) else max(0, fitting - spare)
        rows = aligned((min(words, cached + spare), dims), self._view.dtype)
        for first, block in self._view.blocks(cached) if cached else ():
            rows[first : first + len(block)] = block
        self._folder = self._copy_to_disk() if cached < words else None
        self._rows, self._cached = rows, cached

    def _copy_to_disk(self) -> TemporaryFolder:
        folder = TemporaryFolder()
        try:
            with open(os.path.join(folder.path, "rows"), "wb") as file:
                file.writelines(block.data for _, block in self._view.blocks())
        except OSError as error:
            raise StorageError(
                f"The vectors do not fit in compute.memory, and cannot be copied to {folder.path}: {error.strerror}. "
                "Set TMPDIR to a folder with more space."
            ) from None
        return folder
