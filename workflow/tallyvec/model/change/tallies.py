"""A tally has a word's usages and occurrences in one slice or group, summed by unit."""

import itertools
from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import LEFT_OUT
from tallyvec.model.change.units import Units, UnitSums
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.usages import StoredUsages


class WordTally(UnitSums):
    """A tally has a word's summed usages in each unit, and also its occurrences there."""

    def __init__(self, units: Units, documents: int, dims: int) -> None:
        super().__init__(units, documents, dims)
        self.documents = documents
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


def tallies(
    usages: StoredUsages, words: Array, sets: Sequence[DocumentSet], units: Sequence[Units], documents: Array
) -> Iterator[list[WordTally]]:
    """Yield each of some sorted words' tallies in some sets, from a single pass over its usages.

    `documents` has a row for each word, with the number of each set's documents that contain it.
    """
    by_word = itertools.groupby(usages.scan(words, sets), attrgetter("word"))
    for counts in documents.tolist():
        found = [WordTally(own, count, usages.dims) for own, count in zip(units, counts, strict=True)]
        for piece in next(by_word)[1] if any(counts) else ():
            for tally, members in zip(found, sets, strict=True):
                if tally.documents:
                    own = piece.within(members)
                    tally.count(own.documents, own.occurrences, own.vectors)
        yield found
