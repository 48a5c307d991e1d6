"""One word's difference between two slices, against the differences that random splits of its units give."""

import math
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import permutation_test
from tallyvec.model.units import UnitSums

_FEWEST_UNITS = 2  # on each side, for a variance


class Difference(NamedTuple):
    excess: float
    distance: float
    p: float


def compare(first: UnitSums, second: UnitSums, shuffles: int, key: np.uint64, word: int) -> Difference:
    """The figures are NaN where a side has too few units."""
    sides = [side.centred()[side.sizes > 0] for side in (first, second)]
    if min(map(len, sides)) < _FEWEST_UNITS:
        return Difference(math.nan, math.nan, math.nan)
    sums = np.concatenate(sides)
    sizes = np.concatenate([first.sizes, second.sizes])
    ratio, as_large = permutation_test(sums @ sums.T, sizes[sizes > 0], len(sides[0]), shuffles, key, word)
    distance = _cosine_distance(*(side.sum(axis=0) for side in sides))
    excess = distance * math.sqrt(1 - 1 / ratio) if ratio > 1 else 0.0
    return Difference(excess, distance, (1 + as_large) / (1 + shuffles))


def _cosine_distance(first: Array, second: Array) -> float:
    """A zero vector is 1 away from any other."""
    lengths = math.sqrt((first @ first) * (second @ second))
    return min(2.0, max(0.0, 1 - first @ second / lengths)) if lengths else 1.0


def adjusted(p: Array) -> Array:
    """Benjamini and Hochberg's q for each p."""
    order = np.argsort(p, kind="stable")
    scaled = p[order] * len(p) / np.arange(1, len(p) + 1)
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.maximum(q, p)  # rounding could leave it below
