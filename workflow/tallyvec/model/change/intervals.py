"""The 95% intervals for a rate and for a cosine come from resampling a slice's units."""

import numpy as np
from scipy.special import stdtrit

from tallyvec.kernels.arrays import Array, unit_rows

FEWEST_UNITS = 5  # that contain the word; fewer say too little about how units vary
RESAMPLES = 999
_TAILS = (0.025, 0.975)
_NO_SPREAD = 1e-9  # of a rate: less is rounding
_HIGHEST_COSINE = 1 - 1e-12  # keeps Fisher's z finite

Interval = tuple[float, float]


def rate_interval(occurrences: Array, tokens: Array, weights: Array, seed: int) -> Interval | None:
    """Return an interval for a word's share of the tokens, or None where too few units contain the word.

    Each array has a value for each unit. Its weight, the share that is not a reprint, affects only the error.
    The interval is a bootstrap-t, which SciPy lacks: a word's counts are too skewed for plain percentiles.
    """
    if np.count_nonzero(occurrences * weights) < FEWEST_UNITS:
        return None
    share = float(occurrences.sum() / tokens.sum())
    occurrences, tokens = ((values * weights)[tokens * weights > 0] for values in (occurrences, tokens))
    count = len(tokens)
    [rate], [error] = _rates(np.ones((1, count)), occurrences, tokens)
    if error <= _NO_SPREAD * rate:
        return share, share
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    rates, errors = _rates(drawn, occurrences, tokens)
    scores = (rates - rate) / np.where(errors > _NO_SPREAD * rate, errors, error)
    high, low = share * (1 - error / rate * np.quantile(scores, _TAILS))
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def _rates(copies: Array, occurrences: Array, tokens: Array) -> tuple[Array, Array]:
    """Return each resample's rate and its standard error. A row of `copies` says how often each unit was drawn."""
    totals = copies @ tokens
    rates = copies @ occurrences / totals
    residuals = occurrences - rates[:, None] * tokens
    return rates, np.sqrt((copies * residuals**2).sum(axis=1)) / totals


def cosine_interval(cosine: float, first: Array, second: Array) -> Interval | None:
    """Return an interval for two words' cosine from their summed usages in each unit, or None for too few units.

    It is a jackknife interval on Fisher's z, so it lies around the cosine and stays between -1 and 1.
    """
    holds = np.array([first.any(axis=1), second.any(axis=1)])
    fewest = holds.sum(axis=1).min()
    if fewest < FEWEST_UNITS:
        return None
    without_each = [unit_rows(sums.sum(axis=0) - sums[holds.any(axis=0)]) for sums in (first, second)]
    return jackknife_interval(cosine, np.einsum("ij,ij->i", *without_each), fewest)


def jackknife_interval(cosine: float, without_each: Array, fewest: int, added_variance: float = 0.0) -> Interval:
    """Return an interval from a cosine's values without each unit, where its rarest word is in `fewest` units.

    `added_variance` is that of Fisher's z from other causes.
    """
    scores = _fisher_z(without_each)
    margin = stdtrit(fewest - 1, _TAILS[1]) * np.sqrt((len(scores) - 1) * scores.var() + added_variance)
    low, high = np.tanh(_fisher_z(cosine) + np.array([-margin, margin])).tolist()
    return min(low, cosine), max(high, cosine)  # rounding could leave it outside


def _fisher_z(cosines: Array | float) -> Array:
    return np.asarray(np.arctanh(np.clip(cosines, -_HIGHEST_COSINE, _HIGHEST_COSINE)))
