"""Real-valued counts are converted to integer multiples of one unit, so that their sums do not depend on order."""

import math
from dataclasses import dataclass

import numpy as np

from tallyvec.kernels.arrays import Array, Band, offsets
from tallyvec.kernels.counting import HARMONIC_UNITS

LARGEST_TOTAL = 2**58  # in units
_FINEST = 62  # the most bits in a denominator
_ROUNDING = 4 * np.finfo(np.float64).eps
_HASH_SEEDS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F)
_HASH_MIXER = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)


@dataclass(frozen=True)
class Scale:
    """A scale holds running statistics of some counts, from which their unit is chosen."""

    cells: int = 0
    total: float = 0.0
    smallest: float = float(LARGEST_TOTAL)
    common: int | None = HARMONIC_UNITS  # each is a multiple of common / HARMONIC_UNITS; None where one is not

    def including(self, values: Array) -> "Scale":
        common = self.common
        if common is not None:
            fractions = (values - np.floor(values)) * HARMONIC_UNITS
            whole = np.rint(fractions)
            is_whole = np.abs(fractions - whole) <= _ROUNDING * HARMONIC_UNITS * values
            common = math.gcd(common, int(np.gcd.reduce(whole.astype(np.int64)))) if is_whole.all() else None
        smallest = min(self.smallest, float(values.min()))
        return Scale(self.cells + len(values), self.total + float(values.sum()), smallest, common)

    @property
    def is_exact(self) -> bool:
        """Whether a unit represents all the counts exactly, as for tallyvec's own weightings with windows up to 16."""
        return self.common is not None and self.total * (HARMONIC_UNITS // self.common) < LARGEST_TOTAL

    @property
    def denominator(self) -> int:
        if self.common is not None and self.is_exact:
            return HARMONIC_UNITS // self.common
        return 2 ** min(_FINEST, int(math.log2(LARGEST_TOTAL) - math.log2(self.total)))


def sorted_band(rows: Array, columns: Array, values: Array, size: int) -> Band:
    """Sort cells into a band of `size` rows, summing repeated cells."""
    keys = _keys(rows, columns).view(np.int64)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    sums = np.add.reduceat(values[order], firsts)
    kept = order[firsts]
    return Band(offsets(np.bincount(rows[kept], minlength=size)), columns[kept], sums)


def asymmetry(rows: Array, columns: Array, values: Array) -> list[int]:
    """Hash the cells of C - Cᵀ. The sums over all cells, modulo 2**64, are zero if and almost only if C = Cᵀ."""
    weights = values.view(np.uint64)
    differences = (_hash(_keys(rows, columns), seed) - _hash(_keys(columns, rows), seed) for seed in _HASH_SEEDS)
    return [int(np.dot(weights, difference)) for difference in differences]


def _keys(rows: Array, columns: Array) -> Array:
    keys = rows.astype(np.uint64) << _HALF
    keys |= columns.view(np.uint32)
    return keys


def _hash(keys: Array, seed: int) -> Array:
    """Hash the keys in place."""
    for factor in (np.uint64(seed), _HASH_MIXER, _HASH_MIXER):
        keys *= factor
        keys ^= keys >> _HALF
    return keys
