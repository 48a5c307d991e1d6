"""These functions search a `WordSpace`. `Model`'s methods of the same names describe their arguments."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tallyvec.errors import ConfigError, warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import Key, check_whole, choose
from tallyvec.model.search import cosine
from tallyvec.model.search.cosine import RowBlock
from tallyvec.model.search.ranking import Ranking, ScoreFunction
from tallyvec.model.search.rows import DenseRows
from tallyvec.model.search.spaces import WordSpace
from tallyvec.model.search.terms import (
    Term,
    Terms,
    items_of,
    keys_of,
    read_terms,
    term_vectors,
    units_by_key,
    weighted_sum,
)
from tallyvec.results import Match, Neighbor

_GENSIM_EPSILON = 1e-6
_QUERY_BYTES_PER_PASS = 32 * 10**6
_MOST_QUERIES_PER_PASS = 25_000  # with short vectors, the candidates take more memory than the queries
_QUERIES_PER_PRODUCT = 256  # enough for BLAS's full speed, and few enough to multiply by many rows at once
_ZEROS_BY_CHANCE = 1e-3  # in a ranking of thousands of words, a smaller share than this scores 0 by chance


class SearchQuery(NamedTuple):
    units: Array  # the unit vectors that every word is compared with
    score: ScoreFunction
    excluded: list[int]  # the rows of the query's own words


class SearchedRows(NamedTuple):
    span: range
    is_candidate: Array | None = None  # for each word, whether it may be a neighbour; None for all


def similarity(space: WordSpace, first: Key, second: Key) -> float:
    return cosine.cosine(*space.units([first, second]))


def most_similar(
    space: WordSpace,
    positive: Terms,
    negative: Terms = None,
    topn: int | None = 10,
    clip_start: int = 0,
    clip_end: int | None = None,
    restrict_vocab: int | None = None,
    indexer: Any = None,
) -> Any:
    rows = _searched_rows(space, restrict_vocab, clip_start, clip_end)
    query = sum_query(space, read_terms(positive, 1) + read_terms(negative, -1))
    if indexer is not None and topn:
        return indexer.most_similar(query.units[0], topn)
    return _answer(space, query, topn, rows)


def most_similar_cosmul(
    space: WordSpace,
    positive: Terms,
    negative: Terms,
    topn: int | None,
    restrict_vocab: int | None,
    epsilon: float = _GENSIM_EPSILON,
) -> Any:
    terms = read_terms(positive, 1)
    if not (positives := len(terms)):
        raise ConfigError("Give at least one positive word.")
    terms += read_terms(negative, 1)
    if any(term.weight != 1 for term in terms):
        raise ConfigError("3CosMul takes no weights. Give plain words or vectors, or use most_similar.")
    vectors = term_vectors(space, terms, units_by_key(space, terms))
    units = np.empty(vectors.shape, space.dtype)
    lengths = np.ones((len(terms), 1), space.dtype)
    for at, term in enumerate(terms):
        if isinstance(term.item, np.ndarray):  # as in gensim, its length counts
            units[at], lengths[at] = space.direction(vectors[at]), np.linalg.norm(vectors[at])
        else:
            units[at] = vectors[at]

    def score(cosines: Array) -> Array:
        products = cosines * lengths
        return cosine.cosmul(products[:positives], products[positives:], epsilon)[None]

    query = SearchQuery(units, score, _own_rows(space, terms))
    return _answer(space, query, topn, _searched_rows(space, restrict_vocab))


def analogy(
    space: WordSpace, a: str, b: str, c: str, topn: int, method: str, restrict_vocab: int | None
) -> list[Neighbor]:
    check_whole(1, topn=topn)
    if choose("method", method, cosine.ANALOGY_METHODS) == "3cosadd":
        return most_similar(space, [b, c], [a], topn, restrict_vocab=restrict_vocab)
    return most_similar_cosmul(space, [b, c], [a], topn, restrict_vocab, cosine.COSMUL_EPSILON)


def most_similar_batch(space: WordSpace, queries: Any, topn: int, restrict_vocab: int | None) -> list[Match]:
    if topn is None:
        raise ConfigError("topn: a batch needs a number. For every word's score, call most_similar with topn=None.")
    check_whole(1, topn=topn)
    rows = _searched_rows(space, restrict_vocab)
    size = min(_MOST_QUERIES_PER_PASS, max(1, _QUERY_BYTES_PER_PASS // (space.dims * space.dtype.itemsize)))
    numbered = enumerate(items_of(queries))
    matches = []
    while batch := list(itertools.islice(numbered, size)):
        answers = _one_pass(space, [read_terms(query, 1) for _, query in batch], topn, rows)
        for (position, query), found in zip(batch, answers, strict=True):
            label = str(query) if isinstance(query, str) else position
            matches += [Match(label, rank, *neighbor) for rank, neighbor in enumerate(found, 1)]
    return matches


def _searched_rows(
    space: WordSpace, restrict_vocab: int | None, start: int = 0, end: int | None = None
) -> SearchedRows:
    check_whole(1, restrict_vocab=restrict_vocab)
    check_whole(0, clip_start=start, clip_end=end)
    every_row = range(len(space.vocabulary))
    if not restrict_vocab:
        return SearchedRows(every_row[start : end or None])
    is_frequent = space.vocabulary.most_frequent(restrict_vocab)
    return SearchedRows(every_row[:restrict_vocab] if is_frequent is None else every_row, is_frequent)


def sum_query(space: WordSpace, terms: Sequence[Term], by_key: dict[Key, Array] | None = None) -> SearchQuery:
    """Make the query for the terms' weighted sum (3CosAdd). `by_key` has the words' unit vectors, if they are known."""
    vectors = term_vectors(space, terms, units_by_key(space, terms) if by_key is None else by_key)
    return SearchQuery(space.direction(weighted_sum(vectors, terms))[None], _unchanged, _own_rows(space, terms))


def _answer(space: WordSpace, query: SearchQuery, topn: int | None, rows: SearchedRows) -> Any:
    """Return the `topn` best words, or with None an array of every row's score."""
    check_whole(0, topn=topn)
    if topn == 0:
        return []
    blocks = _blocks(space, rows)
    if topn is None:
        by_block = (cosine.without_noise(cosine.reproducible_cosines(block, query.units)) for block in blocks)
        return np.concatenate([np.zeros(0, space.dtype), *(query.score(cosines)[0] for cosines in by_block)])
    ranking = Ranking(np.array([query.excluded], np.int64), topn, space.dtype)
    for block in blocks:
        if query.score is _unchanged:
            ranking.add_cosines(block, query.units)
        else:
            ranking.add_scores(block.first, query.score(cosine.reproducible_cosines(block, query.units)))
    [unrelated] = query.score(np.zeros((len(query.units), 1), query.units.dtype))[0]
    return next(_as_neighbors(space, ranking, unrelated))


def _one_pass(space: WordSpace, queries: list[list[Term]], topn: int, rows: SearchedRows) -> Iterator[list[Neighbor]]:
    by_key = units_by_key(space, itertools.chain.from_iterable(queries))
    rankings = []
    for start in range(0, len(queries), _QUERIES_PER_PRODUCT):
        group = [sum_query(space, terms, by_key) for terms in queries[start : start + _QUERIES_PER_PRODUCT]]
        units = np.concatenate([query.units for query in group])
        width = max(len(query.excluded) for query in group)
        padded = np.array([query.excluded + [-1] * (width - len(query.excluded)) for query in group], np.int64)
        rankings.append((Ranking(padded, topn, space.dtype), units))
    for block in _blocks(space, rows):
        for ranking, units in rankings:
            ranking.add_cosines(block, units)
    for ranking, _ in rankings:
        yield from _as_neighbors(space, ranking)


def _blocks(space: WordSpace, rows: SearchedRows) -> Iterator[RowBlock]:
    span, is_candidate = rows
    for block in cosine.between(space.rows.blocks(span.stop), span.start, span.stop) if span else []:
        if is_candidate is None:
            yield block
        else:
            yield block._replace(lengths=np.where(is_candidate[block.first : block.stop], block.lengths, np.nan))


def _unchanged(cosines: Array) -> Array:
    return cosines


def _own_rows(space: WordSpace, terms: Sequence[Term]) -> list[int]:
    """Return the rows of a query's own words, and warn about those that have no row."""
    rows = []
    for key in keys_of(terms):
        if (row := space.find(key)) is None:
            warn(f"{key!r} is outside the vocabulary, and was given a vector from its subwords.")
        else:
            rows.append(row)
    return rows


def _as_neighbors(space: WordSpace, ranking: Ranking, unrelated: float = 0) -> Iterator[list[Neighbor]]:
    """Yield each query's neighbours. `unrelated` is the score of a word whose cosines with the query are all 0.

    Only rounding would order such words' dense vectors, so the list ends before them. In sparse rows a 0 is exact.
    """
    best_rows, best_scores = ranking.result()
    are_unrelated = cosine.is_noise((best_scores - unrelated) / (unrelated or 1))
    best_scores[are_unrelated] = unrelated
    are_listed = best_scores > -np.inf
    if isinstance(space.rows, DenseRows):
        ends_early = are_unrelated.sum(axis=1) > _ZEROS_BY_CHANCE * are_listed.sum(axis=1)
        are_listed[ends_early] &= best_scores[ends_early] > unrelated
        if not are_listed[ends_early].any(axis=1).all():
            warn(
                "No word is near the query: the best cosines are 0, but for rounding. That happens in a very small "
                'corpus, where the SVD keeps nearly every dimension. Compare the rows of counts with space="counts" '
                "(--space counts), or lower svd.dims."
            )
    for rows, scores, is_listed in zip(best_rows.tolist(), best_scores.tolist(), are_listed.tolist(), strict=True):
        pairs = itertools.compress(zip(rows, scores, strict=True), is_listed)
        yield [Neighbor(space.vocabulary[row], score) for row, score in pairs]
