"""These queries about sets of words give the same results as gensim's."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError, warn
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.arguments import Key, is_key
from tallyvec.model.search.cosine import cosine, reproducible_cosines, with_lengths
from tallyvec.model.search.neighbors import most_similar, sum_query
from tallyvec.model.search.spaces import WordSpace
from tallyvec.model.search.terms import Term, items_of, keys_of, read_terms, term_vectors, weighted_sum


class EmptySetError(ConfigError, ZeroDivisionError):
    """A list of words is empty. gensim raises `ZeroDivisionError` for that."""


def mean_vector(
    space: WordSpace, items: Any, weights: Iterable[float] | None, pre_normalize: bool, ignore_missing: bool
) -> Array:
    """Return the weighted mean of some words and vectors, which is zero if no word is known."""
    items = items_of(items)
    if not items:
        raise EmptySetError("Give at least one word.")
    weights = [1.0] * len(items) if weights is None else list(weights)
    if len(weights) != len(items):
        raise ConfigError(f"weights: give one for each of the {len(items)} keys (got {len(weights)}).")
    terms = read_terms(zip(items, weights, strict=True), 1)
    if ignore_missing:
        terms = [term for term in terms if not is_key(term.item) or space.has(term.item)]
    keys = keys_of(terms)
    vectors = space.units(keys) if pre_normalize and keys else space.vectors(keys)
    total_weight = sum(abs(term.weight) for term in terms)
    if not total_weight:
        return np.zeros(space.dims, space.dtype)
    total = weighted_sum(term_vectors(space, terms, dict(zip(keys, vectors, strict=True))), terms)
    return (total / total_weight).astype(space.dtype)


def set_similarity(space: WordSpace, first: Any, second: Any) -> float:
    means = np.array([mean_vector(space, words, None, False, ignore_missing=True) for words in (first, second)])
    if not means.any(axis=1).all():
        warn("One of the two lists has no word with a vector, so their similarity is given as 0.")
    return cosine(*unit_rows(means))


def odd_one_out(space: WordSpace, given: Any) -> Key:
    words = items_of(given)
    known = [word for word in words if space.has(word)]
    if not known:
        raise ConfigError("Give at least one word of the vocabulary.")
    if missing := [word for word in words if word not in known]:
        warn(f"These words are not in the vocabulary, and were left out: {', '.join(map(repr, missing))}.")
    units = space.units(known)
    return known[np.argmin(units @ units.mean(axis=0))]


def cosine_distances(space: WordSpace, origin: Any, others: Any) -> Array:
    """Return the cosine distance from a word or a vector to `others`, or to every word. A zero vector's is NaN."""
    origin = origin if is_key(origin) else np.asarray(origin)
    if not (others := items_of(others)):
        return 1 - most_similar(space, [origin], topn=None)
    [block] = with_lengths([(0, space.vectors(others))])
    return 1 - reproducible_cosines(block, sum_query(space, [Term(origin, 1)]).units)[0]
