"""A trend follows a word through the slices: its rate and neighbours, or its similarity to other words."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.errors import UnknownWordError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import LEFT_OUT
from tallyvec.model.arguments import check_whole, listed
from tallyvec.model.change.intervals import cosine_interval, rate_interval
from tallyvec.model.change.units import Units, UnitSums, default_units
from tallyvec.model.search.neighbors import most_similar, similarity
from tallyvec.model.search.spaces import word_space
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.model.stored.usages import StoredUsages, WordUsages
from tallyvec.results import Likeness, Rate

_MILLION = 10**6


class WordTally(UnitSums):
    """A tally has a word's summed usages in each unit of a slice, and also its occurrences there."""

    def __init__(self, units: Units, documents: int, centre: Array) -> None:
        super().__init__(units, documents, len(centre))
        self.documents, self.centre = documents, centre
        self.occurrences, self._checked, self._reprinted = np.zeros((3, units.total))

    def count(self, documents: Array, occurrences: Array, vectors: Array) -> None:
        """Add the next usages, and the word's occurrences in each of their documents."""
        own, joined = self.units.of(documents), self.add(documents, vectors)
        is_checked = joined != LEFT_OUT
        self.occurrences += np.bincount(own, occurrences, self.units.total)
        self._checked += np.bincount(own, occurrences * is_checked, self.units.total)
        self._reprinted += np.bincount(own, occurrences * (is_checked & (joined != own)), self.units.total)

    def new_shares(self) -> Array:
        """Return the share of each unit's occurrences that repeat no usage of an earlier unit."""
        return 1 - self._reprinted / np.maximum(self._checked, 1)


def trend(run: StoredRun, word: str, others: Iterable[str | Sequence[str]], topn: int, seed: int) -> list[Any]:
    """Return a `Rate` for each slice or, with `others`, a `Likeness` for each slice and other word."""
    check_whole(0, topn=topn, seed=seed)
    compared = dict.fromkeys(run.vocabulary.index(other) for given in others for other in listed(given))
    row = run.vocabulary.index(word)
    usages = StoredUsages(run)
    units = [default_units(usages, number) for number in range(len(run.slices.names))]
    if not compared:
        return list(_rates(run, usages, units, row, topn, seed))
    with tuned():
        by_other = [list(_similarities(run, usages, units, (row, other))) for other in compared]
    return list(itertools.chain.from_iterable(zip(*by_other, strict=True)))


def _rates(run: StoredRun, usages: StoredUsages, units: list[Units], row: int, topn: int, seed: int) -> Iterator[Rate]:
    word = run.vocabulary[row]
    for number, tally in enumerate(_tallies(usages, row, units)):
        unit_tokens = np.zeros(tally.units.total)
        for documents, lengths in usages.document_lengths(number):
            unit_tokens += np.bincount(tally.units.of(documents), lengths, tally.units.total)
        interval = rate_interval(tally.occurrences, unit_tokens, tally.new_shares(), seed)
        low, high = (share * _MILLION for share in interval) if interval else (None, None)
        count, side, neighbors = int(tally.occurrences.sum()), StoredSlice(run, number), None
        if count and topn:
            with contextlib.suppress(UnknownWordError):  # the word is too rare for a vector there
                neighbors = [near for near, _ in most_similar(word_space(side), word, topn=topn)]
        rate = count / side.tokens * _MILLION if side.tokens else None
        yield Rate(side.name, word, count, tally.documents, rate, low, high, neighbors)


def _similarities(run: StoredRun, usages: StoredUsages, units: list[Units], rows: Sequence[int]) -> Iterator[Likeness]:
    word, other = (run.vocabulary[row] for row in rows)
    for number, both in enumerate(zip(*(_tallies(usages, row, units) for row in rows), strict=True)):
        cosine = interval = None
        if all(tally.documents for tally in both):
            with contextlib.suppress(UnknownWordError):
                cosine = float(similarity(word_space(StoredSlice(run, number)), word, other))
                interval = cosine_interval(cosine, *(tally.centred(tally.centre) for tally in both))
        low, high = interval or (None, None)
        yield Likeness(run.slices.names[number], word, other, cosine, low, high, *(tally.documents for tally in both))


def _tallies(usages: StoredUsages, row: int, units: list[Units]) -> Iterator[WordTally]:
    """Yield a word's tally for each slice, from a single pass over its usages."""
    pieces = itertools.chain.from_iterable(map(_split_by_slice, usages.of(row)))
    piece = next(pieces, None)
    for number, documents in enumerate(usages.documents_with(row).tolist()):
        tally = WordTally(units[number], documents, usages.centre(number))
        while piece is not None and piece.slices[0] == number:
            tally.count(piece.documents, piece.occurrences, piece.vectors)
            piece = next(pieces, None)
        yield tally


def _split_by_slice(usages: WordUsages) -> Iterator[WordUsages]:
    edges = np.flatnonzero(np.diff(usages.slices, prepend=-1, append=-1)).tolist()
    return itertools.starmap(usages.part, itertools.pairwise(edges))
