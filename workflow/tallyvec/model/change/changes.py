"""A word has changed if its use differs between two slices or groups by more than the variation within them explains.

A word's figures depend on the seed, but not on its batch or thread.
"""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.errors import ConfigError, TallyvecWarning
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import key_of
from tallyvec.model.arguments import check_whole, listed
from tallyvec.model.change.permutation_test import can_compare, centre_of, compare, q_values, with_more_shuffles
from tallyvec.model.change.reader import UsageReader
from tallyvec.model.change.sides import TooLittleTextError, check_separate, check_units, shuffling_order
from tallyvec.model.change.units import UnitSums
from tallyvec.model.groups.sides import SideArgument, side_of
from tallyvec.model.progress import showing_progress
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.results import WordChange

MIN_DOCUMENTS = 10
FEWEST_DOCUMENTS = 5  # with fewer on each side, a word has too few possible splits for a small p
FEW_DOCUMENTS = 20  # a word in this few documents may have them all in one unit
BATCH_USAGES = 200_000
BATCH_WORDS = 2000
_MOST_LISTED = 10  # words in a message
_FEWEST_WORDS = 3  # after centring, two words would be exact opposites, and so change equally


class Comparison(NamedTuple):
    """A comparison has a row for each tested word in each array, with the largest excess first."""

    words: Array
    figures: Array  # excess, distance, p and q
    documents: Array  # on the first side and on the second


def changes(
    run: StoredRun,
    a: SideArgument,
    b: SideArgument,
    topn: int | None,
    min_documents: int | None,
    shuffles: int,
    seed: int,
    progress: bool,
    unit: str | None = None,
    words: str | Sequence[str] | None = None,
) -> list[WordChange]:
    """Return the words that changed most. The last comparison is kept, so that another `topn` costs nothing."""
    check_whole(1, topn=topn, min_documents=min_documents, shuffles=shuffles)
    check_whole(0, seed=seed)
    sides = side_of(run, a), side_of(run, b)
    check_separate(*sides)
    named = None if words is None else sorted({run.vocabulary.index(word) for word in listed(words)})
    if named == []:
        raise ConfigError("words is empty. Name the words to test, or leave it out to test all.")
    asked = [side.members.key for side in sides], min_documents, shuffles, seed, unit, named
    last_asked, tested = run.cache.get(changes, (None, None))
    if asked != last_asked:
        with showing_progress(progress) as show:
            reader = UsageReader(run, dict(enumerate(sides)), unit)
            tested = compare_sides(reader, (0, 1), partial(show, "shuffling"), min_documents, shuffles, seed, named)
        run.cache[changes] = asked, tested
    if named and len(untested := np.setdiff1d(named, tested.words)):
        reason = _why_untested(sides, untested, min_documents or default_min_documents(*sides))
        warnings.warn(reason, TallyvecWarning, stacklevel=3)
    rows = zip(*(array[:topn].tolist() for array in tested), strict=True)
    return [WordChange(run.vocabulary[word], *figures, *documents) for word, figures, documents in rows]


def default_min_documents(a: StoredSide, b: StoredSide) -> int:
    """Return 10, or less for small sides, in which only function words would be in 10 documents."""
    return max(FEWEST_DOCUMENTS, min(MIN_DOCUMENTS, min(a.documents, b.documents) // 2))


def compare_sides(
    reader: UsageReader,
    pair: tuple[int, int],
    progress: Callable[[float], None],
    min_documents: int | None = None,
    shuffles: int = 199,
    seed: int = 0,
    named: Sequence[int] | None = None,
) -> Comparison:
    """Test every word that is in enough documents of two of a reader's sides, or only those of them that are `named`.

    The sides are centred on all those words either way. `progress` is told the share that is done.
    """
    sides = [reader.sides[number] for number in pair]
    min_documents = min_documents or default_min_documents(*sides)
    for number, side in zip(pair, sides, strict=True):
        _check_documents(side, min_documents)
        check_units(side, reader.units[number], reader.unit)
    numbers = sorted(pair, key=lambda number: shuffling_order(reader.sides[number]))
    documents = np.column_stack([reader.documents[number] for number in pair])
    eligible = np.flatnonzero(documents.min(axis=1) >= min_documents)
    with tuned(), _UsageScanner(reader, numbers, progress) as scanner:

        def test(words: Array, shuffles: int) -> Array:
            return scanner.each(partial(compare, centres, shuffles, key_of(seed, shuffles)), words, share=0.8)

        # A word that lies in a single unit must not count toward the centres, so finding one late costs another pass.
        few = [max(FEW_DOCUMENTS, reader.largest_unit(number)) for number in pair]
        rare = eligible[(documents[eligible] <= few).any(axis=1)]
        eligible = np.setdiff1d(eligible, rare[scanner.each(lambda _, sums: can_compare(sums), rare, share=0) == 0])
        while True:
            _check_words(sides, len(eligible), min_documents, reader.unit)
            words = eligible if named is None else np.intersect1d(eligible, named)
            if not len(words):
                raise TooLittleTextError(_why_untested(sides, np.array(named), min_documents))
            centres = [centre_of(partial(reader.means, number), eligible) for number in numbers]
            excess, distance, p = test(words, shuffles).T
            if not np.isnan(excess).any():
                break
            eligible = np.setdiff1d(eligible, words[np.isnan(excess)])
        p = with_more_shuffles(p, shuffles, len(eligible), lambda rows, more: test(words[rows], more)[:, 2])
    progress(1)
    ranked = np.argsort(-excess, kind="stable")
    figures = np.column_stack([excess, distance, p, q_values(p)])
    return Comparison(words[ranked], figures[ranked], documents[words[ranked]])


def _check_documents(side: StoredSide, min_documents: int) -> None:
    if (count := side.documents) >= min_documents:
        return
    remedy = "Make the slices larger, as with slices.every or slices.edges, or lower min_documents"
    if side.kind == "group":
        remedy = "Widen the group, or lower min_documents"
    elif side.settings("corpus")["document"] == "file":
        remedy = "With corpus.document: file, a file is one document. Use line or paragraph, or more files a slice"
    raise TooLittleTextError(
        f"The {side.kind} {side.name!r} has {count:,} document{'s' * (count != 1)}, and a word is tested only if it is "
        f"in {min_documents} of each {side.kind}, as fewer do not show how its use varies by chance. {remedy}."
    )


def _check_words(sides: Sequence[StoredSide], words: int, min_documents: int, unit: str | None) -> None:
    if words < _FEWEST_WORDS:
        first, second = sides
        together = "all lie together" if unit is None else f"all have the same {unit!r}"
        raise TooLittleTextError(
            f"A comparison needs at least {_FEWEST_WORDS} words that are in {min_documents} documents of both "
            f"{first.name!r} and {second.name!r}, and there are {words}. Lower min_documents, or use larger "
            f"{first.kind}s. A word does not count if its documents on one side {together}, or are copies of "
            "each other."
        )


def _why_untested(sides: Sequence[StoredSide], words: Array, min_documents: int) -> str:
    a, b = sides
    shown = [
        f"{a.vocabulary[word]!r} (in {a.document_counts[word]:,} and {b.document_counts[word]:,} documents)"
        for word in words[:_MOST_LISTED].tolist()
    ]
    more = f" and {len(words) - len(shown):,} more" * (len(words) > len(shown))
    return (
        f"Cannot test {', '.join(shown)}{more}. A word must be in {min_documents} documents (min_documents) and "
        f"2 units of both {a.name!r} and {b.name!r}."
    )


class _UsageScanner(ThreadPoolExecutor):
    """A scanner's threads read words' usages on two sides."""

    def __init__(self, reader: UsageReader, numbers: list[int], progress: Callable[[float], None]) -> None:
        super().__init__(reader.threads)
        self._reader, self._numbers, self._progress = reader, numbers, progress
        self._done = 0.0
        self._stopped = Event()

    def __exit__(self, *_: object) -> None:
        self._stopped.set()  # or Ctrl-C would wait for a word that is in millions of documents
        self.shutdown(cancel_futures=True)

    def each(self, function: Callable[[int, Sequence[UnitSums]], Any], words: Array, share: float) -> Array:
        """Call a function with each word and its sums on the two sides, and return the results as an array.

        The number of passes is not known beforehand, so a pass counts as a `share` of the progress that is left.
        """
        ends = np.cumsum(sum(self._reader.documents[number][words] for number in self._numbers))
        batches = list(_batches(ends))
        start = self._done
        sums = (self._reader.sums(self._numbers, words[batch], self._stopped) for batch in batches)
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
