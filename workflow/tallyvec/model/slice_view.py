"""A slice's words and matrices, and its spaces, in which a word that is too rare there has no place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallyvec.errors import UnknownWordError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import Key
from tallyvec.model.run_view import RunView
from tallyvec.model.search.cosine import Block
from tallyvec.model.search.rows import Rows
from tallyvec.model.search.word_space import WordSpace, row_of
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.model.stored.vocabulary import Vocabulary


class SliceView(RunView):
    stored: StoredSlice

    def __init__(self, whole: RunView, number: int) -> None:
        super().__init__(StoredSlice(whole.stored, number))
        self._whole = whole

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return _Recounted(self._whole.vocabulary, self.stored.word_counts())

    @cached_property
    def is_frequent(self) -> Array:
        """For each word, whether the slice has it often enough to say what it is near."""
        return self.vocabulary.counts >= self.stored.settings("vocab")["min_count"]

    def usable_vectors(self) -> tuple[Vocabulary, DenseView]:
        """Without the zero rows, which another tool would take for vectors."""
        vectors = self.vectors
        rows = np.concatenate([first + np.flatnonzero(block.any(axis=1)) for first, block in vectors.blocks()])
        if not len(rows):
            raise UnknownWordError(f"No word has a vector in the slice {self.stored.name!r}: it has too little text.")
        return only_rows(self.vocabulary, vectors, rows)

    def lack(self, row: int) -> UnknownWordError:
        """Why a word has no vector here."""
        word = self.vocabulary[row]
        count = int(self.vocabulary.counts[row])
        place = f"the slice {self.stored.name!r}"
        if not count:
            return UnknownWordError(f"{word!r} is absent from {place}: it occurs 0 times there.")
        times = "once" if count == 1 else f"{count:,} times"
        if self.is_frequent[row]:
            return UnknownWordError(f"{word!r} occurs {times} in {place}, but its contexts there give it no vector.")
        least = self.stored.settings("vocab")["min_count"]
        return UnknownWordError(
            f"{word!r} is too rare in {place}: it occurs {times} there, below vocab.min_count: {least}."
        )


def only_rows(vocabulary: Vocabulary, vectors: DenseView, rows: Array) -> tuple[Vocabulary, DenseView]:
    """Some words and their vectors, numbered anew. The rows rise."""
    chosen = DenseView((len(rows), vectors.shape[1]), vectors.block_rows, lambda a, b: vectors[rows[a:b]])
    return _Chosen(vocabulary, rows), chosen


@dataclass(frozen=True)
class SliceSpace(WordSpace):
    view: SliceView

    def vectors(self, keys: Sequence[Key]) -> Array:
        rows = [row_of(self.vocabulary, key) for key in keys]
        vectors = self.rows.take(rows)
        for row, vector in zip(rows, vectors, strict=True):
            if not (self.view.is_frequent[row] and vector.any()):
                raise self.view.lack(row)
        return vectors


class FrequentRows:
    """A slice's sparse rows, in which a rare word has a row but is no neighbour."""

    def __init__(self, rows: Rows, is_frequent: Array) -> None:
        self.shape = rows.shape
        self.dtype = rows.dtype
        self._rows = rows
        self._is_frequent = is_frequent

    def take(self, rows: Sequence[int]) -> Array:
        return self._rows.take(rows)

    def blocks(self, stop: int) -> Iterable[Block]:
        for block in self._rows.blocks(stop):
            yield block._replace(lengths=np.where(self._is_frequent[block.first : block.stop], block.lengths, np.nan))


class _Recounted(Vocabulary):
    """The run's words with other counts. They are looked up in the run's index, which all its slices share."""

    def __init__(self, whole: Vocabulary, counts: Array) -> None:
        vars(self).update(vars(whole))
        self._whole = whole
        self.counts = counts

    def find(self, word: str) -> int | None:
        return self._whole.find(word)

    def index(self, word: str) -> int:
        return self._whole.index(word)


class _Chosen(Vocabulary):
    """Some of a vocabulary's words, numbered anew."""

    def __init__(self, whole: Vocabulary, rows: Array) -> None:
        vars(self).update(vars(whole))
        self._source = whole
        self._rows = rows
        is_chosen = np.zeros(len(whole), np.bool_)
        is_chosen[rows] = True
        lengths = np.diff(whole.starts)  # each with its line feed
        lines = np.frombuffer(whole.lines(), np.uint8)[np.repeat(is_chosen, lengths)]
        self.text = b"\n" + lines.tobytes()
        self.starts = np.insert(np.cumsum(lengths[rows]), 0, 0)
        self.counts = whole.counts[rows]

    def find(self, word: str) -> int | None:
        if (row := self._source.find(word)) is None:
            return None
        place = int(np.searchsorted(self._rows, row))
        return place if place < len(self._rows) and self._rows[place] == row else None
