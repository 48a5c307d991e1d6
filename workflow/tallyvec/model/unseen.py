"""A vector for a word outside the vocabulary, from the n-grams that it shares with the words inside."""

import re

import numpy as np

from tallyvec.kernels.arrays import NGRAM_LENGTHS, Array, unit_rows
from tallyvec.model.views import DenseView
from tallyvec.model.vocabulary import Vocabulary

_ROWS_AT_ONCE = 10_000


def ngram_direction(word: str, vocabulary: Vocabulary, u: DenseView, scales: Array) -> Array | None:
    """The unit sum of the word's n-gram vectors, or None where it has none. They are made here, not stored."""
    weights = _word_weights(word, vocabulary)
    holders = np.flatnonzero(weights)
    total = np.zeros(u.shape[1], np.float32)
    for start in range(0, len(holders), _ROWS_AT_ONCE):
        some = holders[start : start + _ROWS_AT_ONCE]
        total += weights[some] @ unit_rows(u[some] * scales)
    return unit_rows(total) if total.any() else None


def _word_weights(word: str, vocabulary: Vocabulary) -> Array:
    """Each known word's share in the sum: an n-gram's vector is the mean of its holders', times its idf."""
    marked = f"<{word}>"
    grams = {marked[at : at + n] for n in NGRAM_LENGTHS for at in range(len(marked) - n + 1)}
    size = len(vocabulary)
    text = vocabulary.text.replace(b"\n", b">\n<")  # word n now starts 2n + 2 bytes later
    starts = vocabulary.starts + 2 * np.arange(size + 1) + 2
    weights = np.zeros(size, np.float32)
    for gram in sorted(grams):
        pattern = re.escape(gram.encode("utf-8", "surrogatepass"))
        places = np.fromiter((match.start() for match in re.finditer(pattern, text)), np.int64)
        holders = np.unique(np.searchsorted(starts, places, "right") - 1)
        if len(holders) > 1 and "\n" not in gram:
            weights[holders] += np.log(size / len(holders)) / len(holders)
    return weights
