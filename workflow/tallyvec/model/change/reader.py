"""A comparison reads words' usages in slices here, as means and as sums by unit."""

import itertools
import math
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from operator import attrgetter
from threading import Event, local

import numpy as np

from tallyvec.engine.budget import PROCESS_MEMORY, USABLE
from tallyvec.engine.machine import auto_workers, available_memory
from tallyvec.kernels.arrays import Array
from tallyvec.model.change.permutation_test import mean_usages
from tallyvec.model.change.units import UNITS, UnitSums, default_units
from tallyvec.model.stored.run import StoredRun, cache_budget
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.sizes import MB

MOST_CACHED_BYTES = 200 * MB
_BYTES_PER_USAGE = 48  # at most, in the table that finds reprints
_THREAD_BYTES = 100 * MB
_MOST_THREADS = 8  # more only wait for the GIL

WordSums = tuple[int, list[UnitSums]]  # a word, and its sums in each of some slices


class UsageReader:
    """A reader serves any comparisons between some slices. Threads may share it."""

    def __init__(self, run: StoredRun, slices: list[int]) -> None:
        usages = StoredUsages(run)
        self.threads = _threads(run)
        self.documents = {number: usages.document_counts(number) for number in slices}  # that contain each word
        self.sizes = {number: len(usages.documents(number)) for number in slices}
        self._run = run
        self._units = {number: default_units(usages, number) for number in slices}
        self._per_thread = local()
        self._cached_words: Mapping[int, Array] = {}
        self._means: dict[int, Array] = {}
        self._sums: dict[tuple[int, int], UnitSums] = {}  # by slice and word

    def cache(self, wanted: Mapping[int, Array]) -> None:
        """Load some sorted words of each slice in one pass, if they fit. No other words may be asked for afterwards.

        The store keeps a word's usages in all slices together, so reading two slices costs nearly as much as all.
        """
        slices = sorted(wanted)
        word_bytes = 8 * (UNITS + 2) * self._run.vectors.shape[1]  # of its sums and its mean
        size = sum((word_bytes + _BYTES_PER_USAGE * self.documents[each][wanted[each]]).sum() for each in slices)
        if size > min(MOST_CACHED_BYTES, cache_budget(self._run.memory_limit) / 2):
            return
        usages = StoredUsages(self._run)
        self._means = {number: mean_usages(usages, number, wanted[number]) for number in slices}
        keys = {(number, word) for number in slices for word in wanted[number].tolist()}
        for word, sides in self._read_sums(usages, slices, np.unique([word for _, word in keys]), Event()):
            self._sums |= {(each, word): side for each, side in zip(slices, sides, strict=True) if (each, word) in keys}
        self._cached_words = wanted

    def means(self, number: int, words: Array) -> Array:
        """Return some sorted words' mean usages in a slice."""
        if self._cached_words:
            return self._means[number][self._cached_words[number].searchsorted(words)]
        return mean_usages(StoredUsages(self._run), number, words)

    def sums(self, slices: list[int], words: Array, stopped: Event) -> Iterator[WordSums]:
        """Yield the sums of some words in some slices, both of which must be sorted, until `stopped` is set."""
        if self._cached_words:
            yield from ((word, [self._sums[number, word] for number in slices]) for word in words.tolist())
            return
        if not hasattr(self._per_thread, "usages"):
            self._per_thread.usages = StoredUsages(self._run)
        yield from self._read_sums(self._per_thread.usages, slices, words, stopped)

    def _read_sums(self, usages: StoredUsages, slices: list[int], words: Array, stopped: Event) -> Iterator[WordSums]:
        dims = self._run.vectors.shape[1]
        for word, pieces in itertools.groupby(usages.scan(slices, words), attrgetter("word")):
            sides = [UnitSums(self._units[number], int(self.documents[number][word]), dims) for number in slices]
            for piece in pieces:
                if stopped.is_set():
                    raise CancelledError
                starts = piece.slices.searchsorted(slices).tolist()
                for side, own in zip(sides, map(slice, starts, [*starts[1:], None]), strict=True):
                    side.add(piece.documents[own], piece.vectors[own])
            yield word, sides


def _threads(run: StoredRun) -> int:
    """Return how many threads the run's `compute` settings allow on this machine. Each loads its own vectors."""
    workers = run.settings("compute").get("workers")
    memory = min(available_memory(), run.memory_limit - PROCESS_MEMORY)
    fitting = int(USABLE * memory / (_THREAD_BYTES + math.prod(run.vectors.shape) * run.vectors.dtype.itemsize))
    return max(1, min(fitting, auto_workers(), workers if isinstance(workers, int) else _MOST_THREADS, _MOST_THREADS))
