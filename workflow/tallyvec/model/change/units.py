"""A unit is a group of documents that may depend on each other. Tests and intervals resample units as a whole."""

import math
import unicodedata
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import add_usages
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.documents import DocumentBlock, StoredDocuments
from tallyvec.model.stored.run import StoredRun

BY_FILE = "path"  # stands for a field whose value is the document's file, as in slices.by
UNITS = 25  # in a set of documents, where no field names them
MOST_UNITS = 250  # from a field: a test's cost grows with their square, and a unit's number must fit in a byte
MOST_USAGES = 2_000_000  # of one word in one slice that are remembered, in order to find reprints


class Units(NamedTuple):
    """The units of some documents are given by their number, and by a function that assigns each document to one."""

    total: int
    of: Callable[[Array], Array]  # from ascending documents' numbers to their units' numbers, which are below `total`


def unit_field(run: StoredRun, unit: str | None) -> str | None:
    """Return the field whose values are the units: `unit`, or else `slices.unit`. None stands for the default units."""
    if unit is None:
        unit = (run.record.config.get("slices") or {}).get("unit")
    if unit is None or unit == BY_FILE:
        return unit
    if not isinstance(unit, str):
        raise ConfigError(f"unit must be the name of one field, such as 'author' (got {unit!r}).")
    documents = StoredDocuments(run)
    documents.check_fields([unit])
    if documents.fields[unit] == "list":
        raise ConfigError(f"The field {unit!r} holds lists, and a document can be in only one unit. Name another unit.")
    return unit


def units_of(run: StoredRun, members: DocumentSet, unit: str | None = None) -> Units:
    """Return the units of a set of documents. Threads may share them. A field's take a pass over that field."""
    documents = StoredDocuments(run)
    if (field := unit_field(run, unit)) is None:
        return _stretches(members, documents.file_starts(members))
    numbering = _Numbering(field, MOST_UNITS)
    by_rank = np.zeros(members.documents, np.uint8)
    for block in documents.blocks(numbering.fields, members, places=field == BY_FILE):
        by_rank[members.ranks(block.numbers)] = numbering.of(block)
    return Units(len(numbering.units), lambda numbers: by_rank[members.ranks(numbers)].astype(np.int64))


def units_on_demand(run: StoredRun, members: DocumentSet, unit: str | None = None, most: int = MOST_UNITS) -> Units:
    """Return units that read a field only for the documents asked about, for a question about one word in one thread.

    A field gives at most `most` units, and some of the `total` may stay empty.
    """
    if (field := unit_field(run, unit)) is None:
        return units_of(run, members)
    documents, numbering = StoredDocuments(run), _Numbering(field, most)
    return Units(most, lambda numbers: numbering.of(documents.take(numbers, numbering.fields, field == BY_FILE)))


def unit_tokens(run: StoredRun, members: DocumentSet, units: Units) -> Array:
    """Count each unit's tokens, with those outside the vocabulary."""
    tokens = np.zeros(units.total)
    for numbers, lengths in StoredDocuments(run).lengths(members):
        tokens += np.bincount(units.of(numbers), lengths, units.total)
    return tokens


class _Numbering:
    """A numbering gives a field's first `most` values a unit each. A later value joins one of those, by its hash.

    Merged units are still independent of each other, so tests stay valid, and millions of values take no memory.
    Documents without a value may depend on each other, so they are one unit.
    """

    def __init__(self, field: str, most: int) -> None:
        self._field, self._most = field, most
        self.fields = [] if field == BY_FILE else [field]  # that a block must have
        self.units: dict[Any, int] = {}  # by value

    def of(self, block: DocumentBlock) -> Array:
        column = block.fields[self._field] if block.files is None else block.files
        codes, firsts, places = np.unique(column.codes, return_index=True, return_inverse=True)
        in_order = np.argsort(firsts)  # of the documents, so that the numbers do not depend on the blocks
        units = np.empty(len(codes), np.int64)
        units[in_order] = [self._unit(None if code < 0 else column.values[code]) for code in codes[in_order].tolist()]
        return units[places]

    def _unit(self, value: Any) -> int:
        if isinstance(value, str):  # values that a group or a slice takes for one are one unit too
            value = " ".join(unicodedata.normalize("NFC", value).casefold().split())
        if value in self.units or len(self.units) < self._most:
            return self.units.setdefault(value, len(self.units))
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        elif self._field == BY_FILE:
            value = value.name
        return zlib.crc32(ascii(value).encode()) % self._most


def _stretches(members: DocumentSet, file_starts: Array) -> Units:
    """Cut a set into ranges with about equal numbers of documents. If it has enough files, none of them is cut."""
    if UNITS <= len(file_starts) < members.documents:
        ranks = _cuts_between(members.ranks(file_starts), members.documents)
    else:
        ranks = -(-np.arange(1, UNITS) * members.documents // UNITS)  # rounded up
    cuts = members.at(ranks[ranks < members.documents])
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
