"""Questions about sets of words, answered as gensim answers them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError, warn
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.arguments import Key, is_key
from tallyvec.model.search.cosine import cosine, cosines_with, measured
from tallyvec.model.search.neighbors import added, all_scores, searched_rows
from tallyvec.model.search.terms import Term, items_of, keys_of, read_terms, term_vectors, weighted_sum
from tallyvec.model.search.word_space import WordSpace


class EmptySetError(ConfigError, ZeroDivisionError):
    """gensim raises the second."""


def mean_vector(
    space: WordSpace, items: Any, weights: Iterable[float] | None, pre_normalize: bool, ignore_missing: bool
) -> Array:
    """Zero where no word is known."""
    items = items_of(items)
    if not items:
        raise EmptySetError("Give at least one word.")
    weights = [1.0] * len(items) if weights is None else list(weights)
    if len(weights) != len(items):
        raise ConfigError(f"weights: give one for each of the {len(items)} keys (got {len(weights)}).")
    terms = read_terms(zip(items, weights, strict=True), 1)
    if ignore_missing:
        terms = [term for term in terms if not is_key(term.item) or space.find(term.item) is not None]
    keys = keys_of(terms)
    vectors = space.units(keys) if pre_normalize and keys else space.vectors(keys)
    total_weight = sum(abs(term.weight) for term in terms)
    if not total_weight:
        return np.zeros(space.dims, space.rows.dtype)
    total = weighted_sum(term_vectors(space, terms, dict(zip(keys, vectors, strict=True))), terms)
    return (total / total_weight).astype(space.rows.dtype)


def set_similarity(space: WordSpace, first: Any, second: Any) -> float:
    means = np.array([mean_vector(space, words, None, False, ignore_missing=True) for words in (first, second)])
    if not means.any(axis=1).all():
        warn("One of the two lists has no word with a vector, so their similarity is given as 0.")
    return cosine(*unit_rows(means))


def odd_one_out(space: WordSpace, words: Sequence[Key]) -> Key:
    known = [word for word in words if space.find(word) is not None]
    if not known:
        raise ConfigError("Give at least one word of the vocabulary.")
    if missing := [word for word in words if word not in known]:
        warn(f"These words are not in the vocabulary, and were left out: {', '.join(map(repr, missing))}.")
    units = space.units(known)
    return known[np.argmin(units @ units.mean(axis=0))]


def cosine_distances(space: WordSpace, origin: Any, others: Sequence[Key]) -> Array:
    """To `others`, or to every word. NaN for one with a zero vector."""
    question = added(space, [Term(origin, 1)])
    if not others:
        return 1 - all_scores(space, question, searched_rows(space, None))
    [block] = measured([(0, space.vectors(others))])
    return 1 - cosines_with(block, question.units)[0]
