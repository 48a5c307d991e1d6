"""These measures score two words' association from their contingency table. The manual has the formulas."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array

DEFAULT_MEASURE = "logdice"
_HIGHEST_LOGDICE = 14  # the score of two words that occur only together


def pmi(pair_count: Any, x_count: Any, y_count: Any, total: Any) -> Any:
    """Return the pointwise mutual information in bits, log2(pair_count * total / (x_count * y_count)).

    The result is an array if any argument is one. A pair that never occurs has -inf.

    Parameters
    ----------
    pair_count : float or array-like
        How often the two occur together: 0 or more.
    x_count, y_count : float or array-like
        How often each occurs: above 0.
    total : float or array-like
        The number of observations: above 0.

    Examples
    --------
    >>> round(tallyvec.pmi(10, 1000, 20, 10_000), 2)
    2.32
    >>> tallyvec.pmi([0, 2, 8], 1000, 20, 10_000).tolist()
    [-inf, 0.0, 2.0]
    """
    pair, x, y, n = (np.asarray(value, np.float64) for value in (pair_count, x_count, y_count, total))
    if not ((pair >= 0).all() and (x > 0).all() and (y > 0).all() and (n > 0).all()):
        raise ConfigError("pmi needs a pair count of 0 or more, and counts and a total above 0.")
    with np.errstate(divide="ignore"):
        bits = np.log2(pair * n / (x * y))
    return bits if bits.ndim else float(bits)


def _npmi(pair: Array, x: Array, y: Array, total: float) -> Array:
    return np.divide(pmi(pair, x, y, total), -np.log2(pair / total), out=np.ones(len(pair)), where=pair < total)


def _log_likelihood(pair: Array, x: Array, y: Array, total: float) -> Array:
    observed = np.array([pair, x - pair, y - pair, total - x - y + pair])
    expected = np.array([x * y, x * (total - y), (total - x) * y, (total - x) * (total - y)]) / total
    ratios = np.divide(observed, expected, out=np.ones_like(observed), where=(observed > 0) & (expected > 0))
    return 2 * (observed * np.log(ratios)).sum(axis=0)


# Each takes the pairs' counts, the two words' marginals and the total.
MEASURES: dict[str, Callable[[Array, Array, Array, float], Array]] = {
    "pmi": pmi,
    "npmi": _npmi,
    "log-likelihood": _log_likelihood,
    "logdice": lambda pair, x, y, _: _HIGHEST_LOGDICE + np.log2(2 * pair / (x + y)),
    "t-score": lambda pair, x, y, total: (pair - x * y / total) / np.sqrt(pair),
    "count": lambda pair, *_: pair,
}
