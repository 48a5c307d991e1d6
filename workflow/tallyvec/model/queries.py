"""Questions about given words: their vectors, their neighbours, and the working behind a pair."""

import numpy as np

from tallyvec.errors import ConfigError, UnknownWordError, warn
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.arguments import check_positive, choose
from tallyvec.model.cooccurrence import adjusted_working
from tallyvec.model.run_view import RunView
from tallyvec.model.search import best_rows, cosmul
from tallyvec.model.unseen import ngram_direction
from tallyvec.store.documents import Json

_SPACES = ("vectors", "ppmi")


def word_vector(view: RunView, word: str) -> Array:
    """The stored vector, or with `vectors.subwords`, one from an unknown word's n-grams."""
    vectors = view.vectors
    vocabulary = view.vocabulary
    settings = view.stored.settings("vectors")
    if settings["subwords"] and vocabulary.find(word) is None:
        scales = (view.stored.singular_values() ** settings["power"]).astype(np.float32)
        direction = ngram_direction(vocabulary.normalize(word), vocabulary, view.u, scales)
        if direction is not None:
            return settings["subwords"] * direction
    return vectors[vocabulary.index(word)]


def unit_vectors(view: RunView, words: list[str], space: str) -> Array:
    if not words:
        raise ConfigError("Give at least one word.")
    if choose("space", space, _SPACES) == "ppmi":
        rows = np.array([view.ppmi.row(word) for word in words])
    else:
        rows = np.array([word_vector(view, word) for word in words])
    for word, row in zip(words, rows, strict=True):
        if not row.any():
            raise _zero_vector(view, word)
    return unit_rows(rows)


def nearest(
    view: RunView, positive: list[str], negative: list[str], method: str, topn: int, stop: int | None, space: str
) -> list[tuple[str, float]]:
    """The best words among the first `stop`, other than those of the query."""
    check_positive(topn=topn, restrict_vocab=stop)
    words = positive + negative
    units = unit_vectors(view, words, space)
    known = [index for index in map(view.vocabulary.find, words) if index is not None]
    if len(known) < len(words):
        warn("A word outside the vocabulary was given a vector from its subwords.")
    first_negative = len(positive)
    if method == "3cosadd":
        target = units[:first_negative].sum(axis=0) - units[first_negative:].sum(axis=0)
        units = unit_rows(target)[None]

    def score(cosines: Array) -> Array:
        if method == "3cosadd":
            return cosines
        return cosmul(cosines[:first_negative], cosines[first_negative:])[None]

    blocks = view.ppmi.blocks() if choose("space", space, _SPACES) == "ppmi" else view.vectors.blocks(stop)
    [rows], [scores] = best_rows(blocks, units, score, np.array([known], np.int64), topn, stop)
    return [(view.vocabulary[row], float(value)) for row, value in zip(rows, scores, strict=True) if value > -np.inf]


def pair_working(view: RunView, word: str, context: str, topn: int) -> Json:
    check_positive(topn=topn)
    stored = view.stored
    ppmi_row = view.ppmi.row if stored.has_ppmi else view.contingency.plain_ppmi
    working = view.contingency.pair(word, context, (ppmi_row(word), ppmi_row(context)), topn)
    if stored.has_ppmi:
        row = view.vocabulary.index(word)
        column = view.vocabulary.index(context)
        settings = dict(stored.settings("ppmi"))
        working["adjusted"] = adjusted_working(stored.ppmi_marginals(), settings, working["count"], row, column)
    return working


def _zero_vector(view: RunView, word: str) -> UnknownWordError:
    if view.ppmi.row(word).any():
        cause = "no contexts that the kept dimensions describe (raise svd.dims)"
    else:
        cause = "no contexts with positive PMI"
    return UnknownWordError(f"{word!r} has {cause}, so it has a zero vector and no similarity to any word.")
