"""How strongly two words go together, from the 2 x 2 table of their counts. docs/collocations.md has the formulas."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array

Measure = Callable[[Array, Array, Array, float], Array]

DEFAULT_MEASURE = "logdice"
MARGINALS = ("matrix", "tokens")
_HIGHEST_LOGDICE = 14  # the score of two words that occur only together


class Collocate(NamedTuple):
    word: str
    score: float
    count: float  # type: ignore[assignment]
    expected: float  # the count if the two words were independent


class Collocation(NamedTuple):
    first: str
    second: str
    score: float
    count: float  # type: ignore[assignment]
    expected: float


def pmi(pair_count: Any, x_count: Any, y_count: Any, total: Any) -> Any:
    """Pointwise mutual information in bits, log2(pair_count * total / (x_count * y_count)).

    Parameters
    ----------
    pair_count : float or array-like
        How often the two occur together: 0 or more.
    x_count, y_count : float or array-like
        How often each occurs: above 0.
    total : float or array-like
        The number of observations: above 0.

    Returns
    -------
    float or ndarray
        An array if any argument is one. A pair that never occurs has -inf.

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


def _logdice(pair: Array, x: Array, y: Array, _total: float) -> Array:
    return _HIGHEST_LOGDICE + np.log2(2 * pair / (x + y))


def _t_score(pair: Array, x: Array, y: Array, total: float) -> Array:
    expected = x * y / total
    return (pair - expected) / np.sqrt(pair)


MEASURES: dict[str, Measure] = {
    "pmi": pmi,
    "npmi": _npmi,
    "log-likelihood": _log_likelihood,
    "logdice": _logdice,
    "t-score": _t_score,
    "count": lambda pair, *_: pair,
}


def needs_whole_counts(measure: str, marginals: str) -> bool:
    """The two tests take a count for a number of events, and Rychlý's logDice sets it against numbers of tokens.

    The other measures are ratios within one table, which hold for weighted counts too.
    """
    return measure in ("log-likelihood", "t-score") or (measure, marginals) == ("logdice", "tokens")


@dataclass(frozen=True)
class Scorer:
    """A measure, and the marginals that make a 2 x 2 table of each cell."""

    measure: str
    rows: Array
    columns: Array
    total: float
    word_counts: Array | None = None  # where the marginals are made of them

    def expected(self, rows: Array, columns: Array) -> Array:
        return self.rows[rows] * self.columns[columns] / self.total

    def scores(self, counts: Array, rows: Array, columns: Array) -> Array:
        if self.measure == "logdice" and self.word_counts is not None:  # as Rychlý has it, whatever the window
            return _logdice(counts, self.word_counts[rows], self.word_counts[columns], self.total)
        return MEASURES[self.measure](counts, self.rows[rows], self.columns[columns], self.total)
