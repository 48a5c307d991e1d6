"""How n-grams are weighted. Queries need this too, and do not load Numba."""

import numpy as np

from tallyvec.kernels.arrays import Array


def ngram_weights(words: int, holders: Array, method: str) -> Array:
    """What each holder's row counts for in a sum over n-grams: their idf, which `mean` shares among the holders."""
    idf = np.log(words / holders)
    return idf / holders if method == "mean" else idf
