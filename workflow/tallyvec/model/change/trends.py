"""A word in each slice in turn: its rate and neighbours, or its similarity to other words."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import LEFT_OUT
from tallyvec.model.change.intervals import cosine_interval, rate_interval
from tallyvec.model.change.units import Units, UnitSums, stretches
from tallyvec.model.run_view import RunView
from tallyvec.model.stored.usages import StoredUsages, WordUsages

_MILLION = 10**6
_NO_INTERVAL = (None, None)

Neighbors = Callable[[str, str], list[str] | None]  # a slice and a word; None where it has no vector there
Cosine = Callable[[str, str, str], float | None]  # a slice and two words; likewise


class Rate(NamedTuple):
    slice: str
    word: str
    count: int  # type: ignore[assignment]
    documents: int
    rate: float | None  # per million tokens
    low: float | None
    high: float | None
    neighbors: list[str] | None


class Likeness(NamedTuple):
    slice: str
    word: str
    other: str
    similarity: float | None
    low: float | None
    high: float | None
    documents: int
    other_documents: int


class Tally:
    """A word in one slice, by unit."""

    def __init__(self, units: Units, documents: int, centre: Array) -> None:
        self.documents = documents
        self._sums = UnitSums(units, documents, len(centre))
        self._centre = centre
        self._units = units
        self._counts = np.zeros((3, units.total))  # occurrences: all; those checked for reprints; the reprints

    def add(self, documents: Array, occurrences: Array, vectors: Array) -> None:
        own, joined = self._units.of(documents), self._sums.add(documents, vectors)
        is_checked = joined != LEFT_OUT
        for row, is_counted in enumerate((True, is_checked, is_checked & (joined != own))):
            self._counts[row] += np.bincount(own, occurrences * is_counted, self._units.total)

    @property
    def centred_sums(self) -> Array:
        return self._sums.centred(self._centre)

    @property
    def occurrences(self) -> Array:
        return self._counts[0]

    @property
    def new_shares(self) -> Array:
        """The share of each unit's occurrences that repeat no usage of an earlier unit."""
        return 1 - self._counts[2] / np.maximum(self._counts[1], 1)


def rates(view: RunView, word: int, neighbors: Neighbors, seed: int) -> list[Rate]:
    slices = view.stored.slices
    usages = StoredUsages(view.stored)
    units = [stretches(usages, number) for number in range(len(slices.names))]
    spelled = view.vocabulary[word]
    rows = []
    for number, tally in enumerate(_tallies(usages, word, units)):
        name, tokens = slices.names[number], slices.tokens[number]
        count = int(tally.occurrences.sum())
        interval = rate_interval(tally.occurrences, _tokens(usages, number, units[number]), tally.new_shares, seed)
        low, high = (share * _MILLION for share in interval) if interval else _NO_INTERVAL
        rate = count / tokens * _MILLION if tokens else None
        near = neighbors(name, spelled) if count else None
        rows.append(Rate(name, spelled, count, tally.documents, rate, low, high, near))
    return rows


def _tokens(usages: StoredUsages, number: int, units: Units) -> Array:
    """Those of each unit of a slice."""
    tokens = np.zeros(units.total)
    for documents, lengths in usages.document_lengths(number):
        tokens += np.bincount(units.of(documents), lengths, units.total)
    return tokens


def likenesses(view: RunView, word: int, others: Sequence[int], cosine: Cosine) -> list[Likeness]:
    """Slice by slice, and within a slice in the order of `others`."""
    usages = StoredUsages(view.stored)
    units = [stretches(usages, number) for number in range(len(view.stored.slices.names))]
    with tuned():
        columns = [list(_likeness(view, usages, (word, other), units, cosine)) for other in others]
    return list(itertools.chain.from_iterable(zip(*columns, strict=True)))


def _likeness(
    view: RunView, usages: StoredUsages, pair: tuple[int, int], units: Sequence[Units], cosine: Cosine
) -> Iterator[Likeness]:
    word, other = (view.vocabulary[each] for each in pair)
    tallies = (_tallies(usages, each, units) for each in pair)
    for name, first, second in zip(view.stored.slices.names, *tallies, strict=True):
        measured = cosine(name, word, other) if first.documents and second.documents else None
        interval = None if measured is None else cosine_interval(measured, first.centred_sums, second.centred_sums)
        low, high = interval or _NO_INTERVAL
        yield Likeness(name, word, other, measured, low, high, first.documents, second.documents)


def _tallies(usages: StoredUsages, word: int, units: Sequence[Units]) -> Iterator[Tally]:
    """One for each slice, from a single pass over the word's usages."""
    parts = _by_slice(usages.of(word))
    part = next(parts, None)
    for number, documents in enumerate(usages.documents_with(word).tolist()):
        tally = Tally(units[number], documents, usages.centre(number))
        while part is not None and part.slices[0] == number:
            tally.add(part.documents, part.occurrences, part.vectors)
            part = next(parts, None)
        yield tally


def _by_slice(pieces: Iterable[WordUsages]) -> Iterator[WordUsages]:
    """The pieces, cut where the slice changes."""
    for piece in pieces:
        edges = np.flatnonzero(np.diff(piece.slices, prepend=-1, append=-1)).tolist()
        for start, stop in itertools.pairwise(edges):
            yield WordUsages(piece.word, *(array[start:stop] for array in piece[1:]))
