"""What all the words of a slice share, such as a period's style, which is no change of any one word."""

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.usages import StoredUsages

MEANS_AT_ONCE = 2048  # words


def centre_of(usages: StoredUsages, number: int, words: Array) -> Array:
    """The mean, over these words, of their mean usages in a slice."""
    blocks = (words[start : start + MEANS_AT_ONCE] for start in range(0, len(words), MEANS_AT_ONCE))
    return np.sum([_means(usages, number, block).sum(axis=0) for block in blocks], axis=0) / len(words)


def _means(usages: StoredUsages, number: int, words: Array) -> Array:
    """They are stored, but for those of the words that are too rare there to have a vector."""
    vectors = usages.vectors(number)[words]
    means = vectors.astype(np.float64) + usages.centre(number)
    lacking = np.flatnonzero(~vectors.any(axis=1))
    if len(lacking):
        sums = np.zeros((len(lacking), means.shape[1]))
        sizes = np.zeros((len(lacking), 1))
        for piece in usages.scan([number], rare := words[lacking]):
            row = np.searchsorted(rare, piece.word)
            sums[row] += piece.vectors.sum(axis=0, dtype=np.float64)
            sizes[row] += len(piece.vectors)
        means[lacking] = sums / sizes
    return means
