"""One word's difference between two slices, against the differences that random splits of its units give."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import permutation_test
from tallyvec.model.change.units import UnitSums

_FEWEST_UNITS = 2  # on each side, for a variance


class Difference(NamedTuple):
    excess: float
    distance: float
    p: float


def can_compare(sides: Sequence[UnitSums]) -> bool:
    return all(np.count_nonzero(side.sizes) >= _FEWEST_UNITS for side in sides)


def compare(
    sides: Sequence[UnitSums], centres: Sequence[Array], shuffles: int, key: np.uint64, word: int
) -> Difference:
    """The figures are NaN where a side has too few units."""
    if not can_compare(sides):
        return Difference(math.nan, math.nan, math.nan)
    first, second = (side.centred(centre)[side.sizes > 0] for side, centre in zip(sides, centres, strict=True))
    sums = np.concatenate([first, second])
    sizes = np.concatenate([side.sizes for side in sides])
    ratio, as_large = permutation_test(sums @ sums.T, sizes[sizes > 0], len(first), shuffles, key, word)
    distance = _cosine_distance(first.sum(axis=0), second.sum(axis=0))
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
