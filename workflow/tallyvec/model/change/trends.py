"""A trend follows a word through the slices: its rate and neighbours, or its similarity to other words."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.errors import UnknownWordError
from tallyvec.model.arguments import check_whole, listed
from tallyvec.model.change.intervals import FEWEST_UNITS, cosine_interval, rate_interval
from tallyvec.model.change.sides import FEWEST_COMPARED_UNITS, TooLittleTextError
from tallyvec.model.change.tallies import WordTally, tallies
from tallyvec.model.change.units import MOST_UNITS, UNITS, Units, unit_field, unit_tokens, units_of
from tallyvec.model.search.neighbors import most_similar, similarity
from tallyvec.model.search.spaces import word_space
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.results import Likeness, Rate
from tallyvec.sizes import MB

BATCH_BYTES = 50 * MB  # for the members and unit sums of the slices that one pass serves
_MILLION = 10**6


def trend(
    run: StoredRun, word: str, others: Iterable[str | Sequence[str]], topn: int, seed: int, unit: str | None = None
) -> list[Any]:
    """Return a `Rate` for each slice or, with `others`, a `Likeness` for each slice and other word."""
    check_whole(0, topn=topn, seed=seed)
    compared = dict.fromkeys(run.vocabulary.index(other) for given in others for other in listed(given))
    row = run.vocabulary.index(word)
    field, usages = unit_field(run, unit), StoredUsages(run)
    found: list[Any] = []
    most_units = 0
    for numbers in slice_batches(run, usages, MOST_UNITS if field else UNITS):
        sets = [StoredSlice(run, number).members for number in numbers]
        units = [units_of(run, members, field) for members in sets]
        most_units = max(most_units, *(own.total for own in units))
        first = _tallies_of(usages, row, sets, units)
        if not compared:
            found += [_rate(StoredSlice(run, n), row, own, topn, seed) for n, own in zip(numbers, first, strict=True)]
        by_other = []
        for other in compared:
            pairs = zip(numbers, first, _tallies_of(usages, other, sets, units), strict=True)
            with tuned():
                by_other.append([_likeness(StoredSlice(run, n), row, other, both) for n, *both in pairs])
        found += itertools.chain.from_iterable(zip(*by_other, strict=True))
    if most_units < FEWEST_COMPARED_UNITS:
        raise TooLittleTextError(
            f"There are too few units: no slice's documents differ in {field!r}, and an interval needs {FEWEST_UNITS} "
            "units. As the unit, name a field that varies within the slices, such as the author."
        )
    return found


def slice_batches(run: StoredRun, usages: StoredUsages, units: int) -> Iterator[range]:
    """Split the slices' numbers into batches whose members and sums over so many units fit in memory together."""
    count = len(run.slices.names)
    slice_bytes = StoredDocuments(run).size // 4 + 2 * 8 * units * usages.dims
    size = max(1, BATCH_BYTES // slice_bytes)
    return (range(start, min(start + size, count)) for start in range(0, count, size))


def _tallies_of(usages: StoredUsages, row: int, sets: list[DocumentSet], units: list[Units]) -> list[WordTally]:
    [found] = tallies(usages, np.array([row]), sets, units, np.array([usages.documents_with(row, sets)]))
    return found


def _rate(side: StoredSlice, row: int, tally: WordTally, topn: int, seed: int) -> Rate:
    word = side.whole.vocabulary[row]
    tokens = unit_tokens(side, side.members, tally.units)
    interval = rate_interval(tally.occurrences, tokens, tally.new_shares(), seed)
    low, high = (share * _MILLION for share in interval) if interval else (None, None)
    count, neighbors = int(tally.occurrences.sum()), None
    if count and topn:
        with contextlib.suppress(UnknownWordError):  # the word is too rare for a vector there
            neighbors = [near for near, _ in most_similar(word_space(side), word, topn=topn)]
    rate = count / side.tokens * _MILLION if side.tokens else None
    return Rate(side.name, word, count, tally.documents, rate, low, high, neighbors)


def _likeness(side: StoredSlice, row: int, other_row: int, both: Sequence[WordTally]) -> Likeness:
    word, other = side.whole.vocabulary[row], side.whole.vocabulary[other_row]
    cosine = interval = None
    if all(tally.documents for tally in both):
        with contextlib.suppress(UnknownWordError):
            cosine = float(similarity(word_space(side), word, other))
            interval = cosine_interval(cosine, *(tally.centred(side.centre) for tally in both))
    low, high = interval or (None, None)
    return Likeness(side.name, word, other, cosine, low, high, *(tally.documents for tally in both))
