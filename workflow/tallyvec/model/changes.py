"""Which words' use differs between two slices, beyond what the documents' own variety explains.

It passes once over the two slices' usages. A word's figures depend on the seed, but not on its batch or thread.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field
from operator import attrgetter
from threading import Event, local
from typing import NamedTuple

import numpy as np

from tallyvec.engine.budget import PROCESS_MEMORY, USABLE
from tallyvec.engine.machine import auto_workers, available_memory
from tallyvec.engine.tuning import tuned
from tallyvec.errors import ConfigError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import key_of
from tallyvec.model.alignment import Alignment, align
from tallyvec.model.arguments import check_whole
from tallyvec.model.run_view import RunView
from tallyvec.model.shuffling import adjusted, shuffled
from tallyvec.model.stored import StoredRun
from tallyvec.model.stored_usages import StoredUsages, WordUsages
from tallyvec.sizes import MB

MIN_DOCUMENTS = 10
BATCH_USAGES = 200_000
BATCH_WORDS = 2000
WORDS_A_DIMENSION = 2  # with fewer, the rotation takes up much of the words' own change
_FEWEST_WORDS = 3  # two centred words are opposites, which a rotation always matches
_THREAD_BYTES = 100 * MB
_MOST_THREADS = 8  # more only wait for the GIL

OnProgress = Callable[[float], None]  # the share of the usages that is done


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
    caveat: str | None  # why the figures are not to be trusted, which whoever shows them must pass on

    def rows(self, view: RunView, topn: int | None) -> list[WordChange]:
        columns = (array[:topn].tolist() for array in (self.words, self.figures, self.documents))
        return [
            WordChange(view.vocabulary[word], *figures, *documents)
            for word, figures, documents in zip(*columns, strict=True)
        ]


def find_changes(
    view: RunView,
    a: str | float,
    b: str | float,
    *,
    min_documents: int = MIN_DOCUMENTS,
    shuffles: int = 199,
    seed: int = 0,
    progress: OnProgress | None = None,
) -> Changes:
    check_whole(1, min_documents=min_documents, shuffles=shuffles)
    check_whole(0, seed=seed)
    stored = view.stored
    numbers = stored.slice_number(a), stored.slice_number(b)
    _check_slices(stored, numbers, min_documents)
    usages = StoredUsages(stored)
    documents = np.column_stack([usages.document_counts(number) for number in numbers])
    words = np.flatnonzero(documents.min(axis=1) >= min_documents)
    if len(words) < _FEWEST_WORDS:
        first, second = (stored.slices.names[number] for number in numbers)
        raise TooLittleTextError(
            f"A comparison needs at least {_FEWEST_WORDS} words that are in {min_documents} documents of both "
            f"{first!r} and {second!r}, and there are {len(words)}. Lower min_documents, or use larger slices."
        )
    documents = documents[words]
    order = np.argsort(numbers)  # so that b against a gives the same figures
    threads = _threads(stored, math.prod(view.vectors.shape) * view.vectors.dtype.itemsize)
    with tuned():
        alignment = align(usages, sorted(numbers), words)
        del usages  # with any vectors that it has loaded
        trial = _Trial(stored, sorted(numbers), words, documents[:, order], alignment, shuffles, seed)
        verdicts = trial.verdicts(threads, progress)
    excess, _, p = verdicts.T
    ranked = np.argsort(-excess, kind="stable")
    figures = np.column_stack([verdicts, adjusted(p)])
    return Changes(words[ranked], figures[ranked], documents[ranked], _caveat(len(words), len(alignment.rotation)))


def _check_slices(stored: StoredRun, numbers: tuple[int, int], min_documents: int) -> None:
    slices = stored.slices
    if numbers[0] == numbers[1]:
        raise ConfigError(f"Both slices are {slices.names[numbers[0]]!r}. Name two different ones.")
    for number in numbers:
        if (count := slices.documents[number]) >= min_documents:
            continue
        remedy = "Make the slices larger, as with slices.edges, or lower min_documents"
        if stored.settings("corpus").get("document") == "file":
            remedy = "With corpus.document: file, a file is one document. Use line or paragraph, or more files a slice"
        raise TooLittleTextError(
            f"The slice {slices.names[number]!r} has {count:,} document{'s' * (count != 1)}, and a word is tested only "
            f"where it is in {min_documents} of each slice: change is told from noise by shuffling documents. {remedy}."
        )


def _caveat(words: int, dims: int) -> str | None:
    if words >= WORDS_A_DIMENSION * dims:
        return None
    return (
        f"Only {words:,} words could be tested, and a rotation of {dims} dimensions needs at least "
        f"{WORDS_A_DIMENSION * dims:,}. With fewer it takes up the words' own change, so that distances are too small "
        "and p is too large. Lower svd.dims or min_documents, or use larger slices."
    )


def _threads(stored: StoredRun, vector_bytes: int) -> int:
    """As many as the run's `compute` allows on this machine. Each holds the vectors, or a single one as many as fit."""
    compute = stored.settings("compute")
    memory, workers = (compute.get(key) for key in ("memory", "workers"))
    room = min(available_memory(), memory - PROCESS_MEMORY if isinstance(memory, int) else math.inf)
    fitting = int(USABLE * room / (_THREAD_BYTES + vector_bytes))
    return max(1, min(fitting, auto_workers(), workers if isinstance(workers, int) else _MOST_THREADS, _MOST_THREADS))


@dataclass(frozen=True)
class _Trial:
    """The random splits of every tested word."""

    stored: StoredRun
    slices: list[int]  # rising
    words: Array
    sizes: Array  # a row a word: its documents in each of the slices
    alignment: Alignment
    shuffles: int
    seed: int
    _stopped: Event = field(default_factory=Event)
    _own: local = field(default_factory=local)

    def verdicts(self, threads: int, progress: OnProgress | None) -> Array:
        ends = np.cumsum(self.sizes.sum(axis=1))
        batches = list(_batches(ends))
        found = []
        with ThreadPoolExecutor(threads) as pool:
            try:
                for batch, verdicts in zip(batches, pool.map(self._test, batches), strict=True):
                    found.append(verdicts)
                    if progress:
                        progress(float(ends[batch.stop - 1] / ends[-1]))
            finally:
                self._stopped.set()  # else Ctrl-C would wait for a word in millions of documents
                pool.shutdown(cancel_futures=True)
        return np.vstack(found)

    def _test(self, batch: slice) -> Array:
        if not hasattr(self._own, "usages"):
            self._own.usages = StoredUsages(self.stored)  # one serves one thread
        by_word = itertools.groupby(self._own.usages.scan(self.slices, self.words[batch]), attrgetter("word"))
        dims = len(self.alignment.rotation)
        found = []
        for (word, pieces), sizes in zip(by_word, self.sizes[batch].tolist(), strict=True):
            found.append(shuffled(self._aligned(pieces), sizes, dims, self.shuffles, key_of(self.seed, word)))
        return np.array(found)

    def _aligned(self, pieces: Iterable[WordUsages]) -> Iterator[tuple[int, Array]]:
        for piece in pieces:
            if self._stopped.is_set():
                raise CancelledError
            edge = np.searchsorted(piece.slices, self.slices[1])
            for side, usages in enumerate((piece.vectors[:edge], piece.vectors[edge:])):
                if len(usages):
                    yield side, self.alignment.apply(side, usages)


def _batches(ends: Array) -> Iterator[slice]:
    """Runs of words that take about the same time. `ends` has the usages up to and with each word."""
    start = 0
    while start < len(ends):
        within = int(np.searchsorted(ends, ends[start] + BATCH_USAGES, side="right"))
        stop = min(within, start + BATCH_WORDS)
        yield slice(start, stop)
        start = stop
