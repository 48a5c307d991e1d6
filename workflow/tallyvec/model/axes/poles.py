"""An axis is the mean of one word set's unit vectors less the other's, in the whole corpus or in a part of it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.model.search.spaces import WordSpace, word_space
from tallyvec.model.stored.run import StoredRun

WordSet = str | Iterable[str]
_SHORTEST_AXIS = 1e-6  # less is the rounding of float32


class Poles(NamedTuple):
    """The poles are the words at the two ends of an axis, as the vocabulary spells them."""

    positive: list[str]
    negative: list[str]

    def difference(self, space: WordSpace) -> Array:
        """Return the axis in a space. A word that has no vector there raises `UnknownWordError`."""
        positive, negative = (space.units(words).mean(axis=0, dtype=np.float64) for words in self)
        if np.linalg.norm(positive - negative) < _SHORTEST_AXIS:
            raise ConfigError("The two sets of words have the same mean vector, so no axis runs between them.")
        return np.asarray(positive - negative)


def spelled(run: StoredRun, words: WordSet) -> list[str]:
    """Return words as the vocabulary spells them. One outside it must have a vector from its subwords."""
    given = [words] if isinstance(words, str) else list(words)
    if not given:
        raise ConfigError("Give at least one word in each list.")
    if odd := [word for word in given if not isinstance(word, str)]:
        raise ConfigError(f"A list of words holds only strings (got {odd[0]!r}).")
    word_space(run).vectors(given)  # raises for an unknown word, with suggestions
    rows = map(run.vocabulary.find, given)
    return [word if row is None else run.vocabulary[row] for word, row in zip(given, rows, strict=True)]


def opposed(run: StoredRun, first: WordSet, second: WordSet) -> tuple[list[str], list[str]]:
    """Return two sets of words that share none. A word that is repeated within a set counts once."""
    one, other = (list(dict.fromkeys(spelled(run, words))) for words in (first, second))
    if shared := [word for word in one if word in other]:
        raise ConfigError(f"{shared[0]!r} is in both of the sets that are contrasted. Remove it from one.")
    return one, other
