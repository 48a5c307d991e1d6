"""A cell's PPMI follows from its count and the marginals, both in the ppmi stage and where a slice's is read.

Opening a model imports this module, so it must stay light.
"""

from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array


class PpmiMarginals(NamedTuple):
    kept_share: Array  # of each word's tokens, after downsampling
    rows: Array
    columns: Array  # before smoothing


class RatioFactors(NamedTuple):
    """A cell's ratio is its stored count times `by_row[i] * by_column[j] * scale`. Its logarithm or root is taken."""

    by_row: Array
    by_column: Array
    scale: float


def ratio_factors(
    marginals: PpmiMarginals, denominator: int, transform: str, smoothing: float, shift: float
) -> RatioFactors:
    """Return the factors for counts with this denominator. They overwrite the marginals of the rows and columns."""
    k, r, c = marginals
    c **= smoothing
    if transform == "root":
        np.sqrt(r, out=r)
        np.sqrt(c, out=c)
        scale = 1 / denominator
    else:
        scale = float(c.sum()) / (shift * denominator)
    by_row, by_column = (np.divide(k, sums, out=sums, where=sums > 0) for sums in (r, c))
    return RatioFactors(by_row, by_column, scale)
