"""A slice and a group are both a set of a run's documents."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from tallyvec.kernels.arrays import Array, offsets

BLOCK_DOCUMENTS = 1 << 16
_BITS = 64  # in a cell
_SHIFT = 6


class DocumentSet:
    """A set of documents' numbers is a bitmap, of which only the 64-bit cells that have a member are kept.

    So it takes at most 3 bits for each document of the run, and a thousand small sets take little more than one large.
    """

    def __init__(self, name: str, total: int, tokens: int, places: Array, cells: Array) -> None:
        self.name = name
        self.total = total  # the documents of the whole run
        self.tokens = tokens
        self.slice_number: int | None = None
        # An empty cell beyond every document ends the bitmap, so that any search finds a cell.
        self._places = np.append(places, (total >> _SHIFT) + 1)
        self._cells = np.append(cells, np.uint64(0))
        self._before = offsets(np.bitwise_count(cells).astype(np.int64))
        self.documents = int(self._before[-1])

    @staticmethod
    def of(name: str, total: int, blocks: Iterable[tuple[Array, Array | int]]) -> "DocumentSet":
        """Make a set from blocks of ascending numbers, each with those documents' tokens."""
        places, cells, tokens = [np.zeros(0, np.int64)], [np.zeros(0, np.uint64)], 0
        for numbers, lengths in blocks:
            own_places, own_cells = _merged(numbers >> _SHIFT, _bits(numbers))
            places.append(own_places)
            cells.append(own_cells)
            tokens += int(np.sum(lengths))
        return DocumentSet(name, total, tokens, *_merged(np.concatenate(places), np.concatenate(cells)))

    def __repr__(self) -> str:
        return f"<{self.documents:,} documents: {self.name}>"

    @cached_property
    def key(self) -> str:
        """Return a hash of the members."""
        return hashlib.sha256(self._places.tobytes() + self._cells.tobytes()).hexdigest()[:16]

    def contains(self, numbers: Array) -> Array:
        return self._look_up(numbers >> _SHIFT)[1] & _bits(numbers) != 0

    def ranks(self, numbers: Array) -> Array:
        """Count the members below each number."""
        found, cells = self._look_up(numbers >> _SHIFT)
        return self._before[found] + np.bitwise_count(cells & (_bits(numbers) - np.uint64(1)))

    def at(self, ranks: Array) -> Array:
        """Return the members that have these ranks. A rank of `documents` gives `total`."""
        found = self._before.searchsorted(ranks, "right") - 1
        passed = _unpacked(self._cells[found]).cumsum(axis=1, dtype=np.uint8) <= (ranks - self._before[found])[:, None]
        return np.minimum(self._places[found] * _BITS + passed.sum(axis=1), self.total)

    def blocks(self) -> Iterator[Array]:
        """Yield the members in ascending order, at most `BLOCK_DOCUMENTS` at a time."""
        step = BLOCK_DOCUMENTS // _BITS
        for start in range(0, len(self._cells) - 1, step):
            cells, bits = _unpacked(self._cells[start : start + step]).nonzero()
            yield self._places[start + cells] * _BITS + bits

    def overlap(self, other: "DocumentSet") -> int:
        """Count the documents that are in both sets."""
        return int(np.bitwise_count(self._cells & other._look_up(self._places)[1]).sum())

    def complement(self, name: str, all_tokens: int) -> "DocumentSet":
        cells = np.full((self.total >> _SHIFT) + 1, ~np.uint64(0))
        cells[-1] = (1 << self.total % _BITS) - 1
        cells[self._places[:-1]] ^= self._cells[:-1]
        places = np.flatnonzero(cells)
        return DocumentSet(name, self.total, all_tokens - self.tokens, places, cells[places])

    def _look_up(self, places: Array) -> tuple[Array, Array]:
        """Return the index of the first kept cell from each place on, and the cell at that place itself."""
        found = self._places.searchsorted(places)
        return found, self._cells[found] * (self._places[found] == places)


def _bits(numbers: Array) -> Array:
    return np.uint64(1) << (numbers & (_BITS - 1)).astype(np.uint64)


def _unpacked(cells: Array) -> Array:
    return np.unpackbits(cells.astype("<u8").view(np.uint8), bitorder="little").reshape(-1, _BITS)


def _merged(places: Array, cells: Array) -> tuple[Array, Array]:
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    return places[starts].astype(np.int64), np.bitwise_or.reduceat(cells, starts)
