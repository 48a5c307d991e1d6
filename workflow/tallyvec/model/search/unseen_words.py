"""A vector for a word outside the vocabulary, from the n-grams that it shares with the words inside."""

import re
from collections.abc import Callable

import numpy as np

from tallyvec.kernels.arrays import NGRAM_LENGTHS, Array, unit_rows, unit_rows_above_noise
from tallyvec.kernels.ngram_weights import ngram_weights
from tallyvec.model.run_view import RunView
from tallyvec.model.stored.vocabulary import Vocabulary

_ROWS_AT_ONCE = 10_000


def ngram_direction(view: RunView, word: str) -> Array | None:
    """The unit sum of the word's n-gram vectors, or None where it has none. They are made here, not stored."""
    weights = _word_weights(word, view.vocabulary, view.stored.subword_method)
    holders = np.flatnonzero(weights)
    rows_of = _summed_rows(view)
    total = np.zeros(view.vectors.shape[1], np.float32)
    for start in range(0, len(holders), _ROWS_AT_ONCE):
        some = holders[start : start + _ROWS_AT_ONCE]
        total += weights[some] @ rows_of(some)
    direction = unit_rows_above_noise(total)
    return direction if direction.any() else None


def _summed_rows(view: RunView) -> Callable[[Array], Array]:
    """Reads the rows, by word, of which an n-gram's vector is a sum."""
    stored = view.stored
    if stored.subword_method == "ridge":
        return stored.ngram_coefficients().__getitem__
    scales = (stored.singular_values() ** stored.settings("vectors")["power"]).astype(np.float32)
    return lambda words: unit_rows(view.u[words] * scales)


def _word_weights(word: str, vocabulary: Vocabulary, method: str) -> Array:
    """Each known word's share in the sum."""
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
            weights[holders] += ngram_weights(size, np.array(len(holders)), method)
    return weights
