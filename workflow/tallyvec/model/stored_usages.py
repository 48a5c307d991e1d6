"""A sliced run's usages and vectors, as its folder holds them."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored import StoredRun
from tallyvec.model.views import DenseView


class WordUsages(NamedTuple):
    """The arrays have a row for each document that holds the word, in the order of their numbers."""

    word: int
    documents: Array  # their numbers
    slices: Array  # each one's place in the slices' names
    occurrences: Array
    vectors: Array  # float32: the word's mean context vector in each


class StoredUsages:
    """The documents of the slices are numbered slice by slice, in an order that no shard or plan changes."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored

    def of(self, word: int) -> Iterator[WordUsages]:
        """In all the slices, in pieces of a bounded size that do not depend on any plan."""
        raise NotImplementedError

    def scan(self, slices: Collection[int], words: Array) -> Iterator[WordUsages]:
        """Those of some words, which rise, in some slices. A word with many documents comes in several pieces."""
        raise NotImplementedError

    def document_counts(self, number: int) -> Array:
        """For each word of the vocabulary, the documents of a slice that hold it."""
        raise NotImplementedError

    def document_lengths(self, number: int) -> tuple[int, Array]:
        """The number of a slice's first document, and the tokens of each, within the vocabulary or not."""
        raise NotImplementedError

    def centre(self, number: int) -> Array:
        """What a slice's vectors have had taken from them."""
        raise NotImplementedError

    def vectors(self, number: int) -> DenseView:
        """A row for each word of the vocabulary: zero for one that is too rare in the slice."""
        raise NotImplementedError
