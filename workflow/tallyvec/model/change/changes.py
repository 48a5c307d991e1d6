"""A word has changed if its use differs between two slices by more than the variation within them explains.

A word's figures depend on the seed, but not on its batch or thread.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.errors import ConfigError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import key_of
from tallyvec.model.arguments import check_whole
from tallyvec.model.change.permutation_test import can_compare, centre_of, compare, q_values, with_more_shuffles
from tallyvec.model.change.reader import UsageReader
from tallyvec.model.change.units import UNITS, UnitSums
from tallyvec.model.progress import showing_progress
from tallyvec.model.stored.run import StoredRun
from tallyvec.results import WordChange

MIN_DOCUMENTS = 10
FEWEST_DOCUMENTS = 5  # with fewer on each side, a word has too few possible splits for a small p
FEW_DOCUMENTS = 20  # a word in this few documents may have them all in one unit
BATCH_USAGES = 200_000
BATCH_WORDS = 2000
_FEWEST_WORDS = 3  # after centring, two words would be exact opposites, and so change equally


class TooLittleTextError(InputError):
    """Two slices share too few documents or words to be compared."""


class SliceComparison(NamedTuple):
    """A comparison has a row for each tested word in each array, with the largest excess first."""

    words: Array
    figures: Array  # excess, distance, p and q
    documents: Array  # in the first slice and in the second


def changes(
    run: StoredRun,
    a: str | float,
    b: str | float,
    topn: int | None,
    min_documents: int | None,
    shuffles: int,
    seed: int,
    progress: bool,
) -> list[WordChange]:
    """Return the words that changed most. The last comparison is kept, so that another `topn` costs nothing."""
    check_whole(1, topn=topn, min_documents=min_documents, shuffles=shuffles)
    check_whole(0, seed=seed)
    asked = (run.slice_number(a), run.slice_number(b)), min_documents, shuffles, seed
    last_asked, tested = run.cache.get(changes, (None, None))
    if asked != last_asked:
        with showing_progress(progress) as show:
            tested = compare_slices(run, partial(show, "shuffling"), *asked)
        run.cache[changes] = asked, tested
    rows = zip(*(array[:topn].tolist() for array in tested), strict=True)
    return [WordChange(run.vocabulary[word], *figures, *documents) for word, figures, documents in rows]


def default_min_documents(run: StoredRun, numbers: tuple[int, int]) -> int:
    """Return 10, or less for small slices, in which only function words would be in 10 documents."""
    smaller = min(run.slices.documents[number] for number in numbers)
    return max(FEWEST_DOCUMENTS, min(MIN_DOCUMENTS, smaller // 2))


def compare_slices(
    run: StoredRun,
    progress: Callable[[float], None],
    numbers: tuple[int, int],
    min_documents: int | None = None,
    shuffles: int = 199,
    seed: int = 0,
    reader: UsageReader | None = None,
) -> SliceComparison:
    """Test every word that is in enough documents of both slices. `progress` is told the share that is done."""
    min_documents = min_documents or default_min_documents(run, numbers)
    _check_slices(run, numbers, min_documents)
    slices = sorted(numbers)  # so that b against a gives the same figures
    reader = reader or UsageReader(run, slices)
    documents = np.column_stack([reader.documents[number] for number in numbers])
    words = np.flatnonzero(documents.min(axis=1) >= min_documents)
    with tuned(), _UsageScanner(reader, slices, progress) as scanner:

        def test(words: Array, shuffles: int) -> Array:
            return scanner.each(partial(compare, centres, shuffles, key_of(seed, shuffles)), words, share=0.8)

        # A word that lies in a single unit must not count toward the centres, so finding one late costs another pass.
        few = [max(FEW_DOCUMENTS, reader.sizes[number] // UNITS) for number in numbers]
        rare = words[(documents[words] <= few).any(axis=1)]
        words = np.setdiff1d(words, rare[scanner.each(lambda _, sides: can_compare(sides), rare, share=0) == 0])
        while True:
            _check_words(run, numbers, len(words), min_documents)
            centres = [centre_of(partial(reader.means, number), words) for number in slices]
            excess, distance, p = test(words, shuffles).T
            if not np.isnan(excess).any():
                break
            words = words[~np.isnan(excess)]
        p = with_more_shuffles(p, shuffles, lambda rows, more: test(words[rows], more)[:, 2])
    progress(1)
    ranked = np.argsort(-excess, kind="stable")
    figures = np.column_stack([excess, distance, p, q_values(p)])
    return SliceComparison(words[ranked], figures[ranked], documents[words[ranked]])


def _check_slices(run: StoredRun, numbers: tuple[int, int], min_documents: int) -> None:
    if numbers[0] == numbers[1]:
        raise ConfigError(f"Both slices are {run.slices.names[numbers[0]]!r}. Name two different ones.")
    remedy = "Make the slices larger, as with slices.every or slices.edges, or lower min_documents"
    if run.settings("corpus")["document"] == "file":
        remedy = "With corpus.document: file, a file is one document. Use line or paragraph, or more files a slice"
    for number in numbers:
        if (count := run.slices.documents[number]) < min_documents:
            raise TooLittleTextError(
                f"The slice {run.slices.names[number]!r} has {count:,} document{'s' * (count != 1)}, and a word is "
                f"tested only if it is in {min_documents} of each slice, as fewer do not show how its use varies by "
                f"chance. {remedy}."
            )


def _check_words(run: StoredRun, numbers: tuple[int, int], words: int, min_documents: int) -> None:
    if words < _FEWEST_WORDS:
        first, second = (run.slices.names[number] for number in numbers)
        raise TooLittleTextError(
            f"A comparison needs at least {_FEWEST_WORDS} words that are in {min_documents} documents of both "
            f"{first!r} and {second!r}, and there are {words}. Lower min_documents, or use larger slices. "
            "A word does not count if its documents in a slice all lie together, or are copies of each other."
        )


class _UsageScanner(ThreadPoolExecutor):
    """A scanner's threads read words' usages in two slices."""

    def __init__(self, reader: UsageReader, slices: list[int], progress: Callable[[float], None]) -> None:
        super().__init__(reader.threads)
        self._reader, self._slices, self._progress = reader, slices, progress
        self._done = 0.0
        self._stopped = Event()

    def __exit__(self, *_: object) -> None:
        self._stopped.set()  # or Ctrl-C would wait for a word that is in millions of documents
        self.shutdown(cancel_futures=True)

    def each(self, function: Callable[[int, Sequence[UnitSums]], Any], words: Array, share: float) -> Array:
        """Call a function with each word and its sums in the two slices, and return the results as an array.

        The number of passes is not known beforehand, so a pass counts as a `share` of the progress that is left.
        """
        ends = np.cumsum(sum(self._reader.documents[number][words] for number in self._slices))
        batches = list(_batches(ends))
        start = self._done
        sums = (self._reader.sums(self._slices, words[batch], self._stopped) for batch in batches)
        results = self.map(lambda some: list(itertools.starmap(function, some)), sums)
        found = []
        for batch, some in zip(batches, results, strict=True):
            found += some
            self._done = start + share * (1 - start) * float(ends[batch.stop - 1] / ends[-1])
            self._progress(self._done)
        return np.array(found)


def _batches(ends: Array) -> Iterator[slice]:
    """Split the words into batches that take about the same time. `ends` is the running total of their usages."""
    start = 0
    while start < len(ends):
        stop = min(int(np.searchsorted(ends, ends[start] + BATCH_USAGES, side="right")), start + BATCH_WORDS)
        yield slice(start, stop)
        start = stop
