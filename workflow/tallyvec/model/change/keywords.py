"""Keywords are the words that are typical of one slice against another (Rayson and Garside 2000)."""

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.model.arguments import check_whole
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.results import Keyword

_FOR_NO_OCCURRENCE = 0.5  # stands in for a count of 0 in the log ratio, which would otherwise be infinite


def keywords(a: StoredSlice, b: StoredSlice, topn: int | None) -> list[Keyword]:
    """Return the words with a higher rate in `a` than in `b`, ranked by log-likelihood."""
    check_whole(1, topn=topn)
    if a.number == b.number:
        raise ConfigError(f"Both slices are {a.name!r}. Name two different ones.")
    for side in (a, b):
        if not side.tokens:
            raise ConfigError(f"The slice {side.name!r} holds no text, so no word has a rate there. Name another.")
    rows = np.flatnonzero(a.vocabulary.counts / a.tokens > b.vocabulary.counts / b.tokens)
    in_a, in_b = a.vocabulary.counts[rows], b.vocabulary.counts[rows]
    rate = (in_a + in_b) / (a.tokens + b.tokens)
    terms = in_a * np.log(in_a / (rate * a.tokens)) + in_b * np.log(np.maximum(in_b, 1) / (rate * b.tokens))
    scores = (2 * terms).clip(min=0)  # nearly equal rates may round below 0
    ratios = np.log2((in_a / a.tokens) / (np.maximum(in_b, _FOR_NO_OCCURRENCE) / b.tokens))
    return [
        Keyword(a.vocabulary[rows[at]], float(scores[at]), int(in_a[at]), int(in_b[at]), float(ratios[at]))
        for at in np.argsort(-scores, kind="stable")[:topn]
    ]
