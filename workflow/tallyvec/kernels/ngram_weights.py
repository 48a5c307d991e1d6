"""Character n-grams are weighted here and not in `ngrams`, so that queries need not load Numba."""

import numpy as np

from tallyvec.kernels.arrays import Array


def ngram_weights(words: int, holders: Array, method: str) -> Array:
    """Return each n-gram's idf, given how many words hold it. For the method `mean`, divide it by that number."""
    idf = np.log(words / holders)
    return idf / holders if method == "mean" else idf
