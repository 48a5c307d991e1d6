"""Words with a vector each: all that a query needs of a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError, UnknownWordError
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.arguments import Key, is_row_number
from tallyvec.model.search.rows import Rows
from tallyvec.model.stored.vocabulary import Vocabulary

_UNIT_TOLERANCE = 1e-3  # far above rounding, so only overflow and underflow exceed it


def find_row(vocabulary: Vocabulary, key: Key) -> int | None:
    if is_row_number(key):
        return int(key) if 0 <= int(key) < len(vocabulary) else None
    if not isinstance(key, str):
        raise TypeError(f"a word is a string or the number of its row, not {type(key).__name__}")
    return vocabulary.find(key)


def row_of(vocabulary: Vocabulary, key: Key) -> int:
    if isinstance(key, str):
        return vocabulary.index(key)
    if (row := find_row(vocabulary, key)) is None:
        raise UnknownWordError(f"There is no word number {key}: they run from 0 to {len(vocabulary) - 1}.")
    return row


@dataclass(frozen=True)
class WordSpace:
    vocabulary: Vocabulary
    rows: Rows
    unseen: Callable[[str], Array]  # the vector of a word outside the vocabulary, or an UnknownWordError
    why_zero: Callable[[str], str]  # what a word with a zero vector has, as in "no contexts"

    @property
    def dims(self) -> int:
        return self.rows.shape[1]

    def find(self, key: Key) -> int | None:
        return find_row(self.vocabulary, key)

    def vectors(self, keys: Sequence[Key]) -> Array:
        """A row for each key, with one read of each block that holds some."""
        rows = [self.find(key) if isinstance(key, str) else row_of(self.vocabulary, key) for key in keys]
        for key, row in zip(keys, rows, strict=True):
            if isinstance(key, str) and row is not None:
                self.vocabulary.announce(key, self.vocabulary[row])
        known = self.rows.take([row for row in rows if row is not None])
        if len(known) == len(keys):
            return known
        stored = iter(known)
        return np.array(
            [self.unseen(str(k)) if row is None else next(stored) for k, row in zip(keys, rows, strict=True)]
        )

    def units(self, keys: Sequence[Key]) -> Array:
        if not keys:
            raise ConfigError("Give at least one word.")
        vectors = self.vectors(keys)
        for place in np.flatnonzero(~vectors.any(axis=1)).tolist():
            key = keys[place]
            word = key if isinstance(key, str) else self.vocabulary[int(key)]
            cause = self.why_zero(word)
            raise UnknownWordError(f"{word!r} has {cause}, so it has a zero vector and no similarity to any word.")
        return unit_rows(vectors)

    def checked(self, vector: Any) -> Array:
        """A user's vector, in float64, where the squares of any float32 values fit."""
        values = np.asarray(vector)
        if values.dtype.kind not in "fiu":
            raise ConfigError(f"A vector holds real numbers, and this one holds {values.dtype.name}.")
        if values.shape != (self.dims,):
            raise ConfigError(f"A vector must have the shape ({self.dims},), and this one has {values.shape}.")
        if not np.isfinite(values).all():
            raise ConfigError("A vector holds NaN or infinity. It may be the mean of no words: check how it was made.")
        return values.astype(np.float64)

    def direction(self, vector: Array) -> Array:
        """The unit vector, in the type of the rows: a wider one would have every block converted."""
        with np.errstate(over="ignore", invalid="ignore"):
            unit = unit_rows(vector)
        if not vector.any():
            raise ConfigError(
                "The query is a zero vector, which has no similarity to any word. "
                "Check that its vectors and weights are not zero, and that its terms do not cancel."
            )
        if not abs(unit @ unit - 1) < _UNIT_TOLERANCE:
            raise ConfigError("The query's numbers are too large or too small to be squared. Scale them towards 1.")
        return unit.astype(self.rows.dtype)
