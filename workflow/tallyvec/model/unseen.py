"""A vector for a word outside the vocabulary, from the n-grams that it shares with the words inside."""

import re

import numpy as np

from tallyvec.kernels.arrays import NGRAM_LENGTHS, Array, unit_rows
from tallyvec.model.views import DenseView
from tallyvec.model.vocabulary import Vocabulary


def ngram_direction(word: str, vocabulary: Vocabulary, u: DenseView, scales: Array) -> Array | None:
    """The unit sum of the word's n-gram vectors, or None where it has none. They are made here, not stored."""
    marked, size = f"<{word}>", len(vocabulary)
    text = vocabulary.text.replace(b"\n", b">\n<")  # word n now starts 2n + 2 bytes later
    starts = vocabulary.starts + 2 * np.arange(size + 1) + 2
    weights = np.zeros(size, np.float32)
    for gram in sorted({marked[at : at + n] for n in NGRAM_LENGTHS for at in range(len(marked) - n + 1)}):
        pattern = re.escape(gram.encode("utf-8", "surrogatepass"))
        places = np.fromiter((match.start() for match in re.finditer(pattern, text)), np.int64)
        holders = np.unique(np.searchsorted(starts, places, "right") - 1)
        if len(holders) > 1 and "\n" not in gram:
            weights[holders] += np.log(size / len(holders)) / len(holders)

    total, holders = np.zeros(u.shape[1], np.float32), np.flatnonzero(weights)
    for some in np.split(holders, range(10_000, len(holders), 10_000)):
        total += weights[some] @ unit_rows(u[some] * scales)
    return unit_rows(total) if total.any() else None
