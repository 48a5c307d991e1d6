"""The words that are typical of one slice against another (Rayson and Garside 2000)."""

from typing import NamedTuple

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole
from tallyvec.model.slice_view import SliceView

_FOR_NO_OCCURRENCE = 0.5  # stands in for a count of 0 in the log ratio, which would else be infinite


class Keyword(NamedTuple):
    word: str
    score: float  # the log-likelihood
    count_a: int
    count_b: int
    log_ratio: float  # of the two rates, in bits


def keywords(a: SliceView, b: SliceView, topn: int | None) -> list[Keyword]:
    check_whole(1, topn=topn)
    if a.stored.number == b.stored.number:
        raise ConfigError(f"Both slices are {a.stored.name!r}. Name two different ones.")
    for side in (a.stored, b.stored):
        if not side.tokens:
            raise ConfigError(f"The slice {side.name!r} holds no text, so no word has a rate there. Name another.")
    tokens_a = a.stored.tokens
    tokens_b = b.stored.tokens
    rows = np.flatnonzero(a.vocabulary.counts / tokens_a > b.vocabulary.counts / tokens_b)
    counts_a = a.vocabulary.counts[rows]
    counts_b = b.vocabulary.counts[rows]

    shared_rate = (counts_a + counts_b) / (tokens_a + tokens_b)
    scores = 2 * (_surprise(counts_a, shared_rate * tokens_a) + _surprise(counts_b, shared_rate * tokens_b))
    scores = scores.clip(min=0)  # nearly equal rates may round below it
    ratios = np.log2((counts_a / tokens_a) / (np.maximum(counts_b, _FOR_NO_OCCURRENCE) / tokens_b))
    return [
        Keyword(a.vocabulary[rows[at]], float(scores[at]), int(counts_a[at]), int(counts_b[at]), float(ratios[at]))
        for at in np.argsort(-scores, kind="stable")[:topn]
    ]


def _surprise(observed: Array, expected: Array) -> Array:
    """`observed * ln(observed / expected)`, which is 0 for a count of 0."""
    return observed * np.log(np.maximum(observed, 1) / expected)
