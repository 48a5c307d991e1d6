"""The permutation test compares a word's difference between two slices with those of random splits of its units."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import permutation_test
from tallyvec.model.change.units import UnitSums
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.usages import StoredUsages

MEANS_AT_ONCE = 2048  # words
_NEAR_FLOOR = 5  # a word gets more shuffles if its p is at most this many times the least possible
_FURTHER_WORK = 5  # a further round of shuffles may cost this many times the first
_ENOUGH_SHUFFLES = 100_000


def centre_of(means_of: Callable[[Array], Array], words: Array) -> Array:
    """Return the mean of some words' mean usages in a slice. It holds what they all share, such as a period's style."""
    blocks = (words[start : start + MEANS_AT_ONCE] for start in range(0, len(words), MEANS_AT_ONCE))
    return np.sum([means_of(block).sum(axis=0) for block in blocks], axis=0) / len(words)


def mean_usages(side: StoredSide, words: Array) -> Array:
    """Return each of some sorted words' mean usage in a slice or group."""
    vectors = side.vectors[words]
    means = vectors.astype(np.float64) + side.centre
    if len(lacking := np.flatnonzero(~vectors.any(axis=1))):  # no mean is stored for a word that is rare in the slice
        sums = np.zeros((len(lacking), means.shape[1]))
        sizes = np.zeros((len(lacking), 1))
        for piece in StoredUsages(side).scan(rare := words[lacking], [side.members]):
            row = np.searchsorted(rare, piece.word)
            sums[row] += piece.vectors.sum(axis=0, dtype=np.float64)
            sizes[row] += len(piece.vectors)
        means[lacking] = sums / sizes
    return means


def can_compare(sides: Sequence[UnitSums]) -> bool:
    """Return whether both slices have the word in two units or more, which a variance needs."""
    return all(np.count_nonzero(side.sizes) >= 2 for side in sides)


def compare(
    centres: Sequence[Array], shuffles: int, key: np.uint64, word: int, sides: Sequence[UnitSums]
) -> tuple[float, float, float]:
    """Return a word's excess, distance and p. They are NaN where a side has too few units."""
    if not can_compare(sides):
        return math.nan, math.nan, math.nan
    first, second = (side.centred(centre)[side.sizes > 0] for side, centre in zip(sides, centres, strict=True))
    sums = np.concatenate([first, second])
    sizes = np.concatenate([side.sizes for side in sides])
    ratio, as_large = permutation_test(sums @ sums.T, sizes[sizes > 0], len(first), shuffles, key, word)
    a, b = first.sum(axis=0), second.sum(axis=0)
    lengths = math.sqrt((a @ a) * (b @ b))
    distance = min(2.0, max(0.0, 1 - a @ b / lengths)) if lengths else 1.0
    excess = distance * math.sqrt(1 - 1 / ratio) if ratio > 1 else 0.0
    return excess, distance, (1 + as_large) / (1 + shuffles)


def with_more_shuffles(p: Array, shuffles: int, words: int, p_of: Callable[[Array, int], Array]) -> Array:
    """Refine the smallest p-values with ten times the shuffles, again and again while that is cheap.

    A p cannot be below 1 / (shuffles + 1). If only a few words reach that floor, it would keep their q high.
    The work allowed is in proportion to the `words` of the full comparison, of which `p` may cover only some.
    """
    p, rows = p.copy(), np.arange(len(p))
    most_work = _FURTHER_WORK * (shuffles + 1) * words
    while shuffles < _ENOUGH_SHUFFLES:
        rows = rows[p[rows] <= _NEAR_FLOOR / (shuffles + 1)]
        shuffles = 10 * shuffles + 9
        if not 0 < len(rows) * shuffles <= most_work:
            break
        p[rows] = p_of(rows, shuffles)
    return p


# SciPy's false_discovery_control rounds differently, and importing scipy.stats would add most of a second to a query.
def q_values(p: Array) -> Array:
    """Return Benjamini and Hochberg's adjustment of each p."""
    order = np.argsort(p, kind="stable")
    scaled = p[order] * len(p) / np.arange(1, len(p) + 1)
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.maximum(q, p)  # rounding could leave it below
