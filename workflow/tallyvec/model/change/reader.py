"""A comparison reads words' usages in slices or groups here, as means and as sums by unit."""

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
from tallyvec.model.change.units import UnitSums, unit_field, units_of
from tallyvec.model.stored.run import StoredRun, cache_budget
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.sizes import MB

MOST_CACHED_BYTES = 200 * MB
_BYTES_PER_USAGE = 48  # at most, in the table that finds reprints
_THREAD_BYTES = 100 * MB
_MOST_THREADS = 8  # more only wait for the GIL

WordSums = tuple[int, list[UnitSums]]  # a word, and its sums in each of some sides


class UsageReader:
    """A reader serves any comparisons between some sides, which it knows by numbers. Threads may share it."""

    def __init__(self, run: StoredRun, sides: Mapping[int, StoredSide], unit: str | None = None) -> None:
        self.run, self.sides = run, sides
        self.threads = _threads(run)
        self.documents = {number: side.document_counts for number, side in sides.items()}  # that contain each word
        self.unit = unit_field(run, unit)
        self.units = {number: units_of(run, side.members, self.unit) for number, side in sides.items()}
        self._per_thread = local()
        self._cached_words: Mapping[int, Array] = {}
        self._means: dict[int, Array] = {}
        self._sums: dict[tuple[int, int], UnitSums] = {}  # by side and word

    def cache(self, wanted: Mapping[int, Array]) -> None:
        """Load some sorted words of each side in one pass, if they fit. No other words may be asked for afterwards.

        The store keeps a word's usages in all documents together, so reading two sides costs nearly as much as all.
        """
        numbers = sorted(wanted)
        size = 0
        for number, words in wanted.items():
            word_bytes = 8 * (self.units[number].total + 2) * self.run.vectors.shape[1]  # of its sums and its mean
            size += (word_bytes + _BYTES_PER_USAGE * self.documents[number][words]).sum()
        if size > min(MOST_CACHED_BYTES, cache_budget(self.run.memory_limit) / 2):
            return
        self._means = {number: mean_usages(self.sides[number], wanted[number]) for number in numbers}
        keys = {(number, word) for number in numbers for word in wanted[number].tolist()}
        words = np.unique([word for _, word in keys])
        for word, sums in self._read_sums(StoredUsages(self.run), numbers, words, Event()):
            self._sums |= {(each, word): own for each, own in zip(numbers, sums, strict=True) if (each, word) in keys}
        self._cached_words = wanted

    def means(self, number: int, words: Array) -> Array:
        """Return some sorted words' mean usages in a side."""
        if self._cached_words:
            return self._means[number][self._cached_words[number].searchsorted(words)]
        return mean_usages(self.sides[number], words)

    def largest_unit(self, number: int) -> int:
        """Return the most documents that one unit of a side has. For the default units, their mean serves."""
        side, units = self.sides[number], self.units[number]
        if self.unit is None:
            return side.documents // units.total
        return int(np.max(sum(np.bincount(units.of(block), minlength=units.total) for block in side.members.blocks())))

    def sums(self, numbers: list[int], words: Array, stopped: Event) -> Iterator[WordSums]:
        """Yield the sums of some sorted words in some sides, until `stopped` is set."""
        if self._cached_words:
            yield from ((word, [self._sums[number, word] for number in numbers]) for word in words.tolist())
            return
        if not hasattr(self._per_thread, "usages"):
            self._per_thread.usages = StoredUsages(self.run)
        yield from self._read_sums(self._per_thread.usages, numbers, words, stopped)

    def _read_sums(self, usages: StoredUsages, numbers: list[int], words: Array, stopped: Event) -> Iterator[WordSums]:
        dims, sets = usages.dims, [self.sides[number].members for number in numbers]
        is_split = len(sets) == 2 and not sets[0].overlap(sets[1])  # then one look-up finds a usage's side
        for word, pieces in itertools.groupby(usages.scan(words, sets), attrgetter("word")):
            found = [UnitSums(self.units[number], int(self.documents[number][word]), dims) for number in numbers]
            for piece in pieces:
                if stopped.is_set():
                    raise CancelledError
                masks = [members.contains(piece.documents) for members in (sets[:1] if is_split else sets)]
                for sums, mask in zip(found, [*masks, ~masks[0]] if is_split else masks, strict=True):
                    sums.add(piece.documents[mask], piece.vectors.compress(mask, axis=0))
            yield word, found


def _threads(run: StoredRun) -> int:
    """Return how many threads the run's `compute` settings allow on this machine. Each loads its own vectors."""
    workers = run.settings("compute").get("workers")
    memory = min(available_memory(), run.memory_limit - PROCESS_MEMORY)
    fitting = int(USABLE * memory / (_THREAD_BYTES + math.prod(run.vectors.shape) * run.vectors.dtype.itemsize))
    return max(1, min(fitting, auto_workers(), workers if isinstance(workers, int) else _MOST_THREADS, _MOST_THREADS))
