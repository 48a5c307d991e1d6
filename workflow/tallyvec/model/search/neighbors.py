"""The words nearest to a query, or to each of many, in any `WordSpace`."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tallyvec.errors import ConfigError, warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole
from tallyvec.model.search.cosine import (
    Block,
    Ranking,
    Scorer,
    between,
    cosines_by_block,
    cosmul,
    is_noise,
    without_noise,
)
from tallyvec.model.search.rows import DenseRows
from tallyvec.model.search.terms import Term, keys_of, read_terms, term_vectors, units_by_key, weighted_sum
from tallyvec.model.search.word_space import WordSpace

_QUERY_BYTES_A_PASS = 32 * 10**6
_MOST_QUERIES_A_PASS = 25_000  # of short vectors, where the candidates take more than the queries
_QUERIES_A_PRODUCT = 256  # enough for BLAS's full speed, and few enough to meet many rows at once
_NO_ROW = -1
_ZEROS_BY_CHANCE = 1e-3  # in a ranking of thousands of words, a smaller share than this scores 0 by chance

ORTHOGONAL_VECTORS = (
    "That happens in a very small corpus, where the SVD keeps nearly every dimension. "
    'Compare the rows of counts with space="counts" (--space counts), or lower svd.dims.'
)


class Neighbor(NamedTuple):
    """Prints as a plain tuple, and gives a DataFrame its columns' names."""

    word: str
    score: float

    def __repr__(self) -> str:
        return repr(tuple(self))


class Match(NamedTuple):
    query: str | int  # the word, or the place in the batch of any other query
    rank: int  # from 1
    word: str
    score: float


class Question(NamedTuple):
    units: Array
    score: Scorer
    own_rows: list[int]  # which are no answers


def searched_rows(space: WordSpace, restrict_vocab: int | None, start: int = 0, end: int | None = None) -> range:
    """`restrict_vocab` overrides the other two, as in gensim."""
    check_whole(1, restrict_vocab=restrict_vocab)
    check_whole(0, clip_start=start, clip_end=end)
    every_row = range(len(space.vocabulary))
    return every_row[:restrict_vocab] if restrict_vocab else every_row[start : end or None]


def added(space: WordSpace, terms: Sequence[Term]) -> Question:
    """3CosAdd: the cosine with the weighted sum."""
    vectors = term_vectors(space, terms, units_by_key(space, terms))
    unit = space.direction(weighted_sum(vectors, terms))
    return Question(unit[None], _unchanged, _own_rows(space, terms))


def multiplied(space: WordSpace, positive: Sequence[Term], negative: Sequence[Term], epsilon: float) -> Question:
    """3CosMul."""
    if not positive:
        raise ConfigError("Give at least one positive word.")
    if any(term.weight != 1 for term in (*positive, *negative)):
        raise ConfigError("3CosMul takes no weights. Give plain words or vectors, or use most_similar.")
    terms = [*positive, *negative]
    by_key = units_by_key(space, terms)
    vectors = term_vectors(space, terms, by_key)
    units = np.empty(vectors.shape, space.rows.dtype)
    lengths = np.ones((len(terms), 1), units.dtype)
    for place, term in enumerate(terms):
        if isinstance(term.item, np.ndarray):
            units[place] = space.direction(vectors[place])
            lengths[place] = np.linalg.norm(vectors[place])
        else:
            units[place] = vectors[place]

    def score(cosines: Array) -> Array:
        products = cosines * lengths
        return cosmul(products[: len(positive)], products[len(positive) :], epsilon)[None]

    return Question(units, score, _own_rows(space, terms))


def answer(space: WordSpace, question: Question, topn: int | None, rows: range) -> Any:
    """The best words, or with no `topn`, every row's score."""
    return all_scores(space, question, rows) if topn is None else nearest(space, question, topn, rows)


def nearest(space: WordSpace, question: Question, topn: int, rows: range) -> list[Neighbor]:
    check_whole(0, topn=topn)
    if not topn:
        return []
    ranking = Ranking(question.units, question.score, np.array([question.own_rows], np.int64), topn)
    first = rows.start
    for cosines in cosines_by_block(_blocks(space, rows), question.units):
        ranking.add_cosines(first, cosines)
        first += cosines.shape[1]
    [unrelated] = question.score(np.zeros((len(question.units), 1), question.units.dtype))[0]
    [found] = _named(space, ranking, unrelated)
    return found


def all_scores(space: WordSpace, question: Question, rows: range) -> Array:
    """NaN for a word with a zero vector."""
    by_block = cosines_by_block(_blocks(space, rows), question.units)
    scores = [question.score(without_noise(cosines))[0] for cosines in by_block]
    return np.concatenate(scores) if scores else np.zeros(0, space.rows.dtype)


def nearest_to_each(space: WordSpace, queries: Iterable[Any], topn: int, rows: range) -> list[Match]:
    if topn is None:
        raise ConfigError("topn: a batch needs a number. For every word's score, call most_similar with topn=None.")
    check_whole(1, topn=topn)
    query_bytes = space.dims * space.rows.dtype.itemsize
    size = min(_MOST_QUERIES_A_PASS, max(1, _QUERY_BYTES_A_PASS // query_bytes))
    numbered = enumerate(queries)
    matches = []
    while batch := list(itertools.islice(numbered, size)):
        answers = _one_pass(space, [read_terms(query, 1) for _, query in batch], topn, rows)
        for (place, query), found in zip(batch, answers, strict=True):
            label = str(query) if isinstance(query, str) else place
            matches += [Match(label, rank, *neighbor) for rank, neighbor in enumerate(found, 1)]
    return matches


def _one_pass(space: WordSpace, queries: list[list[Term]], topn: int, rows: range) -> Iterator[list[Neighbor]]:
    by_key = units_by_key(space, itertools.chain.from_iterable(queries))
    rankings = []
    for start in range(0, len(queries), _QUERIES_A_PRODUCT):
        group = queries[start : start + _QUERIES_A_PRODUCT]
        sums = (weighted_sum(term_vectors(space, terms, by_key), terms) for terms in group)
        units = np.array([space.direction(total) for total in sums])
        rankings.append(Ranking(units, _unchanged, _padded([_own_rows(space, terms) for terms in group]), topn))
    for block in _blocks(space, rows):
        for ranking in rankings:
            ranking.add(block)
    for ranking in rankings:
        yield from _named(space, ranking)


def _blocks(space: WordSpace, rows: range) -> Iterable[Block]:
    """A list where they are in memory."""
    if not rows:
        return []
    blocks = space.rows.blocks(rows.stop)
    wanted = between(blocks, rows.start, rows.stop)
    return list(wanted) if isinstance(blocks, list) else wanted


def _unchanged(cosines: Array) -> Array:
    return cosines


def _own_rows(space: WordSpace, terms: Sequence[Term]) -> list[int]:
    keys = keys_of(terms)
    rows = [space.find(key) for key in keys]
    for key, row in zip(keys, rows, strict=True):
        if row is None:
            warn(f"{key!r} is outside the vocabulary, and was given a vector from its subwords.")
    return [row for row in rows if row is not None]


def _padded(lists: list[list[int]]) -> Array:
    padded = np.full((len(lists), max(map(len, lists))), _NO_ROW, np.int64)
    for line, rows in zip(padded, lists, strict=True):
        line[: len(rows)] = rows
    return padded


def _named(space: WordSpace, ranking: Ranking, unrelated: float = 0) -> Iterator[list[Neighbor]]:
    """Each ranking's words. `unrelated` is the score of a word whose cosines with the query are all 0.

    Only rounding would order such words' dense vectors, so a ranking ends before them. In sparse rows a 0 is exact.
    """
    best_rows, best_scores = ranking.result()
    are_unrelated = is_noise((best_scores - unrelated) / (unrelated or 1))
    best_scores[are_unrelated] = unrelated
    are_listed = best_scores > -np.inf
    if isinstance(space.rows, DenseRows):
        ends_early = are_unrelated.sum(axis=1) > _ZEROS_BY_CHANCE * are_listed.sum(axis=1)
        are_listed[ends_early] &= best_scores[ends_early] > unrelated
        if not are_listed[ends_early].any(axis=1).all():
            warn(f"No word is near the query: the best cosines are 0, but for rounding. {ORTHOGONAL_VECTORS}")
    for rows, scores, is_listed in zip(best_rows.tolist(), best_scores.tolist(), are_listed.tolist(), strict=True):
        pairs = itertools.compress(zip(rows, scores, strict=True), is_listed)
        yield [Neighbor(space.vocabulary[row], score) for row, score in pairs]
