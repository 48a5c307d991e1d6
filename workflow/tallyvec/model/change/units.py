"""A unit is a group of documents that may depend on each other. Tests and intervals resample units as a whole."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import add_usages
from tallyvec.model.stored.usages import StoredUsages

UNITS = 25  # in a slice
MOST_USAGES = 2_000_000  # of one word in one slice that are remembered, in order to find reprints


class Units(NamedTuple):
    """The units of a slice are given by their number, and by a function that assigns each document to one."""

    total: int
    of: Callable[[Array], Array]  # from documents' numbers to their units' numbers, which are below `total`


def default_units(usages: StoredUsages, number: int) -> Units:
    """Cut a slice into ranges with about equal numbers of documents. If it has enough files, none of them is cut."""
    documents, files = usages.documents(number), usages.file_starts(number)
    if UNITS <= len(files) < len(documents):
        cuts = _cuts_between(files, documents.stop)
    else:
        cuts = documents.start - (-np.arange(1, UNITS) * len(documents) // UNITS)  # rounded up
    return Units(UNITS, lambda numbers: cuts.searchsorted(numbers, "right"))


def _cuts_between(files: Array, stop: int) -> Array:
    """Return where each unit but the first starts. Each takes the whole files nearest to its share of what is left."""
    chosen = [0]
    for left in range(UNITS, 1, -1):
        start = files[chosen[-1]]
        possible = files[chosen[-1] + 1 : len(files) - left + 2]  # each later unit needs a file
        chosen.append(chosen[-1] + 1 + int(np.abs(possible - start - (stop - start) / left).argmin()))
    return files[chosen[1:]]


class UnitSums:
    """These sums add up a word's usages in one slice by unit. An exact copy of a usage joins the original's unit.

    To bound the memory, a word in over `MOST_USAGES` documents has its units filled from a sample. The sample is chosen
    by hash, so that a usage's copies are in it together. The word's mean is still that of all its usages.
    """

    def __init__(self, units: Units, documents: int, dims: int) -> None:
        self.units = units
        self._one_in = max(1, math.ceil(documents / MOST_USAGES))
        slots = 1 << (2 * min(documents, MOST_USAGES)).bit_length()
        self._seen = np.zeros(slots, np.uint64), np.zeros(slots, np.int32)
        # The last row is for the usages outside the sample.
        self._sums = np.zeros((units.total + 1, dims))
        self._sizes = np.zeros(units.total + 1)
        self.sizes = self._sizes[:-1]  # each unit's documents

    def add(self, documents: Array, vectors: Array) -> Array:
        """Add the next usages, in the corpus's order. Return the unit that each has joined, or LEFT_OUT."""
        return add_usages(vectors, self.units.of(documents), self._one_in, *self._seen, self._sums, self._sizes)

    def centred(self, centre: Array) -> Array:
        """Return each unit's sum of usages, with the centre subtracted from every usage."""
        sums, shift = self._sums[:-1], centre
        if self._sizes[-1] and self.sizes.any():
            shift = shift + sums.sum(axis=0) / self.sizes.sum() - self._sums.sum(axis=0) / self._sizes.sum()
        return sums - self.sizes[:, None] * shift
