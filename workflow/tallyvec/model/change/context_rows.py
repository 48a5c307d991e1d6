"""The vectors that usages are sums of, within the memory that a run may take."""

import math
import os
from collections.abc import Iterator

import numpy as np

from tallyvec.errors import StorageError
from tallyvec.kernels.arrays import Array, aligned
from tallyvec.model.search.rows import HELD_SHARE
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.temporary import TemporaryFolder
from tallyvec.sizes import MB

SPARE_BYTES = 16 * MB  # for the rows of one batch that are not held
_MAPPED_BYTES = 16 * MB
_BATCHES_BEFORE_LOADING = 2  # each may read all the vectors


def room_for_rows(memory: int | None) -> float:
    from tallyvec.engine.budget import PROCESS_MEMORY
    from tallyvec.engine.machine import available_memory

    return HELD_SHARE * min(available_memory(), (memory or math.inf) - PROCESS_MEMORY)


class ContextRows:
    """At first each batch reads the rows that it needs, so a rare word loads little.

    Later the first rows, which are the frequent words', are held. Any that do not fit go to a temporary file.
    """

    def __init__(self, view: DenseView, memory: int | None) -> None:
        self._view = view
        self._memory = memory
        self._row_bytes = view.shape[1] * view.dtype.itemsize
        self._batches = 0
        self._held = 0
        self._rows = np.empty((0, view.shape[1]), view.dtype)  # the held ones, and then the spare
        self._folder: TemporaryFolder | None = None

    def for_windows(self, keys: Array, ids: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Batches for `mean_vectors`. The rows of one are valid until the next is asked for."""
        spare = max(ids.shape[1], SPARE_BYTES // self._row_bytes)
        if self._batches == _BATCHES_BEFORE_LOADING:
            self._load(spare)
        self._batches += 1
        if self._held == len(self._view):
            yield keys, ids, self._rows
            return

        is_lacking = ids >= self._held
        lacking, places = np.unique(ids[is_lacking], return_inverse=True)
        if len(lacking) > spare:
            half = len(keys) // 2
            yield from self.for_windows(keys[:half], ids[:half])
            yield from self.for_windows(keys[half:], ids[half:])
            return
        renumbered = ids.copy()
        renumbered[is_lacking] = self._held + places
        yield keys, renumbered, self._with(lacking)

    def _with(self, lacking: Array) -> Array:
        """The held rows, and then these. The file is mapped a little at a time, as what is mapped counts as memory."""
        if self._folder is None:
            return self._view[lacking]
        words, dims = self._view.shape
        size = max(1, _MAPPED_BYTES // self._row_bytes)
        for first in (np.unique(lacking // size) * size).tolist():
            low, high = np.searchsorted(lacking, [first, first + size])
            shape = (min(size, words - first), dims)
            mapped = np.memmap(_file_in(self._folder), self._view.dtype, "r", first * self._row_bytes, shape)
            self._rows[self._held + low : self._held + high] = mapped[lacking[low:high] - first]
        return self._rows

    def _load(self, spare: int) -> None:
        words, dims = self._view.shape
        fitting = int(room_for_rows(self._memory) // self._row_bytes)
        held = words if words <= max(fitting, spare) else max(0, fitting - spare)
        rows = aligned((min(words, held + spare), dims), self._view.dtype)
        for first, block in self._view.blocks(held) if held else ():
            rows[first : first + len(block)] = block
        self._folder = self._copied() if held < words else None
        self._rows = rows
        self._held = held

    def _copied(self) -> TemporaryFolder:
        folder = TemporaryFolder()
        try:
            with open(_file_in(folder), "wb") as file:
                for _, block in self._view.blocks():
                    file.write(block.data)
        except OSError as error:
            raise StorageError(
                f"The vectors do not fit in compute.memory, and cannot be copied to {folder.path}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None
        return folder


def _file_in(folder: TemporaryFolder) -> str:
    return os.path.join(folder.path, "rows")
