"""A word outside the vocabulary gets a vector from the character n-grams that it shares with known words."""

import re

import numpy as np

from tallyvec.kernels.arrays import NGRAM_LENGTHS, Array, unit_rows, unit_rows_above_noise
from tallyvec.kernels.ngram_weights import ngram_weights
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.vocabulary import Vocabulary

_ROWS_AT_ONCE = 10_000


def subword_vector(run: StoredRun, word: str) -> Array | None:
    """Sum a word's n-gram vectors. Return None if the run has no subwords, or none of the n-grams has a vector.

    An n-gram's vector is not stored. It is a weighted sum of one row for each known word that contains the n-gram.
    """
    settings = run.settings("vectors")
    if not settings["subwords"]:
        return None
    weights = _word_weights(run.vocabulary.tokenizer.normalize(word), run.vocabulary, settings["subword_method"])
    related = np.flatnonzero(weights)
    is_ridge = settings["subword_method"] == "ridge"
    rows = run.dense("vectors", "ngram_coefficients") if is_ridge else run.u
    scales = (run.singular_values() ** settings["power"]).astype(np.float32)
    total = np.zeros(run.vectors.shape[1], np.float32)
    for start in range(0, len(related), _ROWS_AT_ONCE):
        some = related[start : start + _ROWS_AT_ONCE]
        total += weights[some] @ (rows[some] if is_ridge else unit_rows(rows[some] * scales))
    if settings["align_to"] and not is_ridge:  # U is stored as the SVD gave it
        total = total @ run.dense("vectors", "rotation")[:]
    direction = unit_rows_above_noise(total)
    return settings["subwords"] * direction if direction.any() else None


def _word_weights(word: str, vocabulary: Vocabulary, method: str) -> Array:
    """Return each known word's weight in the sum of a word's n-gram vectors."""
    marked = f"<{word}>"
    grams = {marked[at : at + n] for n in NGRAM_LENGTHS for at in range(len(marked) - n + 1)}
    size = len(vocabulary)
    text = b"<" + vocabulary.lines().replace(b"\n", b">\n<")
    starts = vocabulary.starts + 2 * np.arange(size + 1)  # each word has gained two marks
    weights = np.zeros(size, np.float32)
    for gram in sorted(grams):
        pattern = re.escape(gram.encode("utf-8", "surrogatepass"))
        offsets = np.fromiter((match.start() for match in re.finditer(pattern, text)), np.int64)
        containing = np.unique(np.searchsorted(starts, offsets, "right") - 1)
        if len(containing) > 1 and "\n" not in gram:
            weights[containing] += ngram_weights(size, np.array(len(containing)), method)
    return weights
