"""Words are compared in one of three spaces: their vectors, their rows of PPMI, or their rows of counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError, UnknownWordError
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.arguments import Key, is_row_number
from tallyvec.model.search.rows import DenseRows, SparseRows
from tallyvec.model.search.unseen_words import subword_vector
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.vocabulary import Vocabulary

SPACES = ("vectors", "ppmi", "counts")
_UNIT_TOLERANCE = 1e-3  # far above rounding, so only overflow and underflow exceed it


def word_space(run: StoredRun, name: str = "vectors") -> "WordSpace":
    """Open one of the `SPACES` of a run, a slice or a group."""
    return SideSpace(run, name) if isinstance(run, StoredSide) else WordSpace(run, name)


def find_row(vocabulary: Vocabulary, key: Key) -> int | None:
    if is_row_number(key):
        return int(key) if 0 <= int(key) < len(vocabulary) else None
    if not isinstance(key, str):
        raise TypeError(f"a word is a string or the number of its row, not {type(key).__name__}")
    return vocabulary.find(key)


def row_of(vocabulary: Vocabulary, key: Key) -> int:
    """Return the row of a word or a row number, or raise `UnknownWordError`."""
    if isinstance(key, str):
        return vocabulary.index(key)
    if (row := find_row(vocabulary, key)) is None:
        raise UnknownWordError(f"There is no word number {key}: they run from 0 to {len(vocabulary) - 1}.")
    return row


class WordSpace:
    """A word space gives each of a run's words a dense or sparse vector."""

    def __init__(self, run: StoredRun, name: str, is_candidate: Array | None = None) -> None:
        self._run = run
        self._name = name
        self.vocabulary = run.vocabulary
        self.rows: DenseRows | SparseRows
        if name == "vectors":
            self.rows = DenseRows(run.vectors, run.memory_limit)
        else:
            self.rows = SparseRows(run.ppmi if name == "ppmi" else run.counts, run.vocabulary, is_candidate)
        self.dims = self.rows.view.shape[1]
        self.dtype = self.rows.view.dtype

    def find(self, key: Key) -> int | None:
        return find_row(self.vocabulary, key)

    def has(self, key: Key) -> bool:
        return self.find(key) is not None

    def vectors(self, keys: Sequence[Key]) -> Array:
        """Return one row per key. Each block of the matrix is read at most once."""
        rows = [self.find(key) if isinstance(key, str) else row_of(self.vocabulary, key) for key in keys]
        for key, row in zip(keys, rows, strict=True):
            if isinstance(key, str) and row is not None:
                self.vocabulary.warn_if_different(key, self.vocabulary[row])
        known = self.rows.take([row for row in rows if row is not None])
        if len(known) == len(keys):
            return known
        stored = iter(known)
        pairs = zip(keys, rows, strict=True)
        return np.array([self._unseen_vector(str(key)) if row is None else next(stored) for key, row in pairs])

    def units(self, keys: Sequence[Key]) -> Array:
        """Return one unit vector per key. A word with a zero vector raises `UnknownWordError`."""
        if not keys:
            raise ConfigError("Give at least one word.")
        vectors = self.vectors(keys)
        for position in np.flatnonzero(~vectors.any(axis=1)).tolist():
            key = keys[position]
            word = key if isinstance(key, str) else self.vocabulary[int(key)]
            cause = self._why_zero(word)
            raise UnknownWordError(f"{word!r} has {cause}, so it has a zero vector and no similarity to any word.")
        return unit_rows(vectors)

    def checked(self, vector: Any) -> Array:
        """Check a user's vector, and convert it to float64, in which the square of any float32 fits."""
        values = np.asarray(vector)
        if values.dtype.kind not in "fiu":
            raise ConfigError(f"A vector holds real numbers, and this one holds {values.dtype.name}.")
        if values.shape != (self.dims,):
            raise ConfigError(f"A vector must have the shape ({self.dims},), and this one has {values.shape}.")
        if not np.isfinite(values).all():
            raise ConfigError("A vector holds NaN or infinity. It may be the mean of no words: check how it was made.")
        return values.astype(np.float64)

    def direction(self, vector: Array) -> Array:
        """Scale a query to length 1, in the rows' dtype. With a wider dtype, NumPy would convert every block."""
        with np.errstate(over="ignore", invalid="ignore"):
            unit = unit_rows(vector)
        if not vector.any():
            raise ConfigError(
                "The query is a zero vector, which has no similarity to any word. "
                "Check that its vectors and weights are not zero, and that its terms do not cancel."
            )
        if not abs(unit @ unit - 1) < _UNIT_TOLERANCE:
            raise ConfigError("The query's numbers are too large or too small to be squared. Scale them towards 1.")
        return unit.astype(self.dtype)

    def _unseen_vector(self, word: str) -> Array:
        vector = subword_vector(self._run, word) if self._name == "vectors" else None
        if vector is None:
            raise self.vocabulary.unknown_word_error(word)
        return vector

    def _why_zero(self, word: str) -> str:
        if not self.vocabulary.counts[self.vocabulary.index(word)]:
            return "a row from vocab.words but does not occur"
        if self._name != "counts" and self._run.ppmi.row(word).any():
            return "no contexts that the kept dimensions describe (raise svd.dims)"
        is_by_pmi = self._name != "counts" and self._run.transform == "ppmi"
        return "no contexts with positive PMI" if is_by_pmi else "no contexts"


class SideSpace(WordSpace):
    """In the space of a slice or a group, a word below `vocab.min_count` is neither a query nor a neighbour."""

    _run: StoredSide

    def __init__(self, run: StoredSide, name: str) -> None:
        super().__init__(run, name, run.is_frequent)

    def has(self, key: Key) -> bool:
        return (row := self.find(key)) is not None and bool(self._run.is_frequent[row])

    def vectors(self, keys: Sequence[Key]) -> Array:
        rows = [row_of(self.vocabulary, key) for key in keys]
        vectors = self.rows.take(rows)
        for row, vector in zip(rows, vectors, strict=True):
            if not (self._run.is_frequent[row] and vector.any()):
                raise self._run.no_vector_error(row)
        return vectors
