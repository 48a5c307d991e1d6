"""A query's terms come in the forms that gensim takes: words, row numbers and vectors, with optional weights."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import Key, is_key
from tallyvec.model.search.spaces import WordSpace

KeyOrVector = Key | Array
Terms = KeyOrVector | Iterable[KeyOrVector | tuple[KeyOrVector, float]] | None


class Term(NamedTuple):
    item: Any  # a key or a vector
    weight: float


def items_of(given: Any) -> list[Any]:
    """Make a list of one word, of one vector, or of any iterable. An array of integers is a list of row numbers."""
    if given is None:
        return []
    if isinstance(given, bytes):  # its items would pass for row numbers
        raise TypeError("a word is a string, not bytes")
    return [given] if _is_vector(given, "fc") or is_key(given) else list(given)


def _is_vector(given: Any, kinds: str) -> bool:
    return isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in kinds


def vectors_of(space: WordSpace, given: Any) -> Array:
    """Return the vector of one key, or the vectors of a list of keys, which may be nested."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return space.vectors([given])[0]
    keys = list(given) if isinstance(given, np.ndarray) else items_of(given)
    return space.vectors(keys) if all(map(is_key, keys)) else np.array([vectors_of(space, each) for each in keys])


def read_terms(given: Terms, weight: float) -> list[Term]:
    """Read `positive` or `negative`. As in gensim, a term's own weight replaces `weight`, including its sign."""
    entries = [given] if _is_vector(given, "iu") else items_of(given)  # here gensim takes integers as a vector too
    return [_term(entry, weight) for entry in entries]


def _term(entry: Any, weight: float) -> Term:
    if isinstance(entry, tuple | list) and len(entry) == len(Term._fields):
        entry, weight = entry
        if not isinstance(weight, Real) or not math.isfinite(weight):
            raise ConfigError(f"The weight in a (word, weight) pair must be a finite number (got {weight!r}).")
    if not is_key(entry) and not isinstance(entry, np.ndarray):
        raise TypeError(
            f"a query holds words, row numbers, NumPy vectors and (word, weight) pairs, not {type(entry).__name__}"
        )
    return Term(entry, float(weight))


def keys_of(terms: Iterable[Term]) -> list[Key]:
    return [term.item for term in terms if is_key(term.item)]


def units_by_key(space: WordSpace, terms: Iterable[Term]) -> dict[Key, Array]:
    keys = list(dict.fromkeys(keys_of(terms)))
    return dict(zip(keys, space.units(keys), strict=True)) if keys else {}


def term_vectors(space: WordSpace, terms: Sequence[Term], by_key: Mapping[Key, Array]) -> Array:
    """Return one unweighted row per term. As in gensim, a vector that the user gave keeps its length."""
    if not terms:
        raise ConfigError("Give at least one word.")
    return np.array([by_key[item] if is_key(item) else space.checked(item) for item, _ in terms])


def weighted_sum(vectors: Array, terms: Sequence[Term]) -> Array:
    weights = np.array([term.weight for term in terms], vectors.dtype)
    weighted = vectors * weights[:, None]
    return weighted[weights > 0].sum(axis=0) + weighted[weights < 0].sum(axis=0)
