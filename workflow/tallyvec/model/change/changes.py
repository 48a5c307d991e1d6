"""Which words' use differs between two slices, beyond what the variety among their units explains.

A word's figures depend on the seed, but not on its batch or thread.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from operator import attrgetter
from threading import Event, local
from typing import NamedTuple, TypeVar

import numpy as np

from tallyvec.engine.budget import PROCESS_MEMORY, USABLE
from tallyvec.engine.jobs.tuning import tuned
from tallyvec.engine.machine import auto_workers, available_memory
from tallyvec.errors import ConfigError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import key_of
from tallyvec.model.arguments import check_whole
from tallyvec.model.change.centring import centre_of
from tallyvec.model.change.permutation_test import adjusted, can_compare, compare
from tallyvec.model.change.units import STRETCHES, Units, UnitSums, stretches
from tallyvec.model.run_view import RunView
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.sizes import MB

MIN_DOCUMENTS = 10
FEWEST_DOCUMENTS = 5  # with fewer on each side, a word has too few possible splits for a small p
BATCH_USAGES = 200_000
BATCH_WORDS = 2000
_FEWEST_WORDS = 3  # two centred words are opposites, so they would change alike
_FEW_DOCUMENTS = 20  # so few may well be copies of each other
_HARDLY_BEATEN = 5  # a word gets more shuffles if its p is at most this many times the least possible
_FURTHER_WORK = 5  # a further round of shuffles may cost this many times the first
_ENOUGH_SHUFFLES = 100_000
_PASS_SHARE = 0.8  # of the progress that is left, as the number of passes is not known beforehand
_THREAD_BYTES = 100 * MB
_MOST_THREADS = 8  # more only wait for the GIL

T = TypeVar("T")
OnProgress = Callable[[float], None]  # the share of the work that is done


class TooLittleTextError(InputError):
    """Two slices share too few documents or words to be compared."""


class WordChange(NamedTuple):
    word: str
    excess: float
    distance: float
    p: float
    q: float
    documents_a: int
    documents_b: int


@dataclass(frozen=True)
class Changes:
    """Every tested word, with the largest excess first."""

    words: Array
    figures: Array  # a row a word: excess, distance, p and q
    documents: Array  # a row a word: in a and in b

    def rows(self, view: RunView, topn: int | None) -> list[WordChange]:
        columns = (array[:topn].tolist() for array in (self.words, self.figures, self.documents))
        return [
            WordChange(view.vocabulary[word], *figures, *documents)
            for word, figures, documents in zip(*columns, strict=True)
        ]


def default_min_documents(stored: StoredRun, numbers: tuple[int, int]) -> int:
    """At most half of the smaller slice's documents, since hardly any but function words are in all of them."""
    smaller = min(stored.slices.documents[number] for number in numbers)
    return max(FEWEST_DOCUMENTS, min(MIN_DOCUMENTS, smaller // 2))


def find_changes(
    view: RunView,
    a: str | float,
    b: str | float,
    *,
    min_documents: int | None = None,
    shuffles: int = 199,
    seed: int = 0,
    progress: OnProgress | None = None,
) -> Changes:
    check_whole(1, min_documents=min_documents, shuffles=shuffles)
    check_whole(0, seed=seed)
    stored = view.stored
    numbers = stored.slice_number(a), stored.slice_number(b)
    min_documents = min_documents or default_min_documents(stored, numbers)
    _check_slices(stored, numbers, min_documents)
    usages = StoredUsages(stored)
    documents = np.column_stack([usages.document_counts(number) for number in numbers])
    words = np.flatnonzero(documents.min(axis=1) >= min_documents)
    order = np.argsort(numbers)  # so that b against a gives the same figures
    slices = sorted(numbers)
    units = [stretches(usages, number) for number in slices]
    threads = _threads(stored, math.prod(view.vectors.shape) * view.vectors.dtype.itemsize)
    with tuned(), _Tester(stored, slices, units, documents[:, order], seed, threads, progress) as tester:
        # A word that lies in a single unit must not count toward the centres, so one that is found late costs a pass.
        few = [max(_FEW_DOCUMENTS, len(usages.documents(number)) // STRETCHES) for number in numbers]
        rare = words[(documents[words] <= few).any(axis=1)]
        words = np.setdiff1d(words, rare[~tester.can_test(rare)])
        while True:
            _check_words(stored, numbers, len(words), min_documents)
            centres = [centre_of(StoredUsages(stored), number, words) for number in slices]
            figures = tester.test(words, centres, shuffles)
            if (is_tested := ~np.isnan(figures[:, 0])).all():
                break
            words = words[is_tested]
        excess, distance, p = figures.T
        p = _refined(p, shuffles, lambda rows, more: tester.test(words[rows], centres, more)[:, 2])
    if progress:
        progress(1)
    ranked = np.argsort(-excess, kind="stable")
    figures = np.column_stack([excess, distance, p, adjusted(p)])
    return Changes(words[ranked], figures[ranked], documents[words[ranked]])


def _refined(p: Array, shuffles: int, p_of: Callable[[Array, int], Array]) -> Array:
    """Words that hardly a shuffle beats get ten times as many, while they are so few that p's floor would raise q."""
    p, rows = p.copy(), np.arange(len(p))
    most_work = _FURTHER_WORK * (shuffles + 1) * len(p)
    while shuffles < _ENOUGH_SHUFFLES:
        rows = rows[p[rows] <= _HARDLY_BEATEN / (shuffles + 1)]
        shuffles = 10 * shuffles + 9
        if not 0 < len(rows) * shuffles <= most_work:
            break
        p[rows] = p_of(rows, shuffles)
    return p


def _check_slices(stored: StoredRun, numbers: tuple[int, int], min_documents: int) -> None:
    slices = stored.slices
    if numbers[0] == numbers[1]:
        raise ConfigError(f"Both slices are {slices.names[numbers[0]]!r}. Name two different ones.")
    for number in numbers:
        if (count := slices.documents[number]) >= min_documents:
            continue
        remedy = "Make the slices larger, as with slices.every or slices.edges, or lower min_documents"
        if stored.settings("corpus").get("document") == "file":
            remedy = "With corpus.document: file, a file is one document. Use line or paragraph, or more files a slice"
        raise TooLittleTextError(
            f"The slice {slices.names[number]!r} has {count:,} document{'s' * (count != 1)}, and a word is tested only "
            f"where it is in {min_documents} of each slice: change is told from noise by their variety. {remedy}."
        )


def _check_words(stored: StoredRun, numbers: tuple[int, int], words: int, min_documents: int) -> None:
    if words < _FEWEST_WORDS:
        first, second = (stored.slices.names[number] for number in numbers)
        raise TooLittleTextError(
            f"A comparison needs at least {_FEWEST_WORDS} words that are in {min_documents} documents of both "
            f"{first!r} and {second!r}, and there are {words}. Lower min_documents, or use larger slices. "
            "A word does not count if its documents in a slice all lie together, or are copies of each other."
        )


def _threads(stored: StoredRun, vector_bytes: int) -> int:
    """As many as the run's `compute` allows on this machine. Each holds the vectors, or a single one as many as fit."""
    compute = stored.settings("compute")
    memory, workers = (compute.get(key) for key in ("memory", "workers"))
    room = min(available_memory(), memory - PROCESS_MEMORY if isinstance(memory, int) else math.inf)
    fitting = int(USABLE * room / (_THREAD_BYTES + vector_bytes))
    return max(1, min(fitting, auto_workers(), workers if isinstance(workers, int) else _MOST_THREADS, _MOST_THREADS))


class _Tester:
    """Passes over the usages of some words in two slices, in threads."""

    def __init__(
        self,
        stored: StoredRun,
        slices: Sequence[int],  # rising
        units: Sequence[Units],  # of each slice
        documents: Array,  # a row for each word of the vocabulary: its documents in each slice
        seed: int,
        threads: int,
        progress: OnProgress | None,
    ) -> None:
        self._stored = stored
        self._slices = slices
        self._units = units
        self._documents = documents
        self._dims = stored.vectors().shape[1]
        self._seed = seed
        self._progress = progress
        self._done = 0.0
        self._pool = ThreadPoolExecutor(threads)
        self._stopped = Event()
        self._own = local()

    def __enter__(self) -> "_Tester":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()  # else Ctrl-C would wait for a word in millions of documents
        self._pool.shutdown(cancel_futures=True)

    def can_test(self, words: Array) -> Array:
        """For each word, whether both slices have it in several units."""
        return np.array(self._map(lambda _, sides: can_compare(sides), words, 0), np.bool_)

    def test(self, words: Array, centres: Sequence[Array], shuffles: int) -> Array:
        """A row a word: its excess, distance and p. They are NaN where it cannot be tested."""
        key = key_of(self._seed, shuffles)
        share = _PASS_SHARE * (1 - self._done)
        return np.array(self._map(lambda word, sides: compare(sides, centres, shuffles, key, word), words, share))

    def _map(self, function: Callable[[int, list[UnitSums]], T], words: Array, share: float) -> list[T]:
        """Call a function with each word and its sums in the two slices. That is `share` of the progress."""
        ends = np.cumsum(self._documents[words].sum(axis=1))
        batches = list(_batches(ends))
        start = self._done
        results = self._pool.map(lambda batch: list(itertools.starmap(function, self._sums(words[batch]))), batches)
        found = []
        for batch, some in zip(batches, results, strict=True):
            found += some
            self._done = start + share * float(ends[batch.stop - 1] / ends[-1])
            if self._progress:
                self._progress(self._done)
        return found

    def _sums(self, words: Array) -> Iterator[tuple[int, list[UnitSums]]]:
        if not hasattr(self._own, "usages"):
            self._own.usages = StoredUsages(self._stored)  # one serves one thread
        for word, pieces in itertools.groupby(self._own.usages.scan(self._slices, words), attrgetter("word")):
            counts = self._documents[word].tolist()
            sides = [UnitSums(units, count, self._dims) for units, count in zip(self._units, counts, strict=True)]
            for piece in pieces:
                if self._stopped.is_set():
                    raise CancelledError
                edge = piece.slices.searchsorted(self._slices[1])
                sides[0].add(piece.documents[:edge], piece.vectors[:edge])
                sides[1].add(piece.documents[edge:], piece.vectors[edge:])
            yield word, sides


def _batches(ends: Array) -> Iterator[slice]:
    """Runs of words that take about the same time. `ends` has the usages up to and with each word."""
    start = 0
    while start < len(ends):
        within = int(np.searchsorted(ends, ends[start] + BATCH_USAGES, side="right"))
        stop = min(within, start + BATCH_WORDS)
        yield slice(start, stop)
        start = stop
