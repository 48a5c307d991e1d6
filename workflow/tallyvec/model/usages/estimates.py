"""A term's coefficient is a weighted sum of the usages, so each unit has a share of it, which is what gets tested."""

from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import LEFT_OUT

_TIE = 1e-9  # the relative difference that rounding can cause between equal lengths
_FLIPS_AT_ONCE = 100


class Effect(NamedTuple):
    coefficient: Array
    variance: float  # clustered by unit, and summed over the dimensions
    shares: Array  # each unit's share of the coefficient, from the residuals of the regression without this term

    @property
    def size(self) -> float:
        """Return the coefficient's squared length, less the part that noise adds to it."""
        return float(self.coefficient @ self.coefficient) - self.variance

    @property
    def is_saturated(self) -> bool:
        """Check whether the terms fit every unit exactly, which leaves nothing to estimate the noise from."""
        return self.variance <= _TIE * float(self.coefficient @ self.coefficient)


class LeastSquares:
    """This regression reads the usages once, in pieces, and keeps sums by unit for some of its columns.

    `inverse` is that of XᵀX. The residuals are not known before the end, but they are linear in the usages and in X,
    so the sums of those two give the sums of the residuals.
    """

    def __init__(self, inverse: Array, columns: range, units: int, dims: int) -> None:
        self._inverse, self._columns, self._dims = inverse, columns, dims
        self._moments = np.zeros((len(inverse), dims))  # XᵀY
        self._sums = np.zeros((len(columns), units, dims + len(inverse)))
        self._documents = 0
        self.sizes = np.zeros(units, np.int64)  # each unit's documents

    def add(self, design: Array, vectors: Array, units: Array) -> None:
        """Add some rows of X and their usages. A usage whose unit is LEFT_OUT counts toward the coefficients alone."""
        from scipy.sparse import csr_array

        both = np.hstack([vectors, design], dtype=np.float64)
        self._moments += design.T @ both[:, : self._dims]
        self._documents += len(units)
        rows = np.flatnonzero(units != LEFT_OUT)
        present, places, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
        self.sizes[present] += sizes
        for sums, column in zip(self._sums, self._columns, strict=True):
            weights = design[rows] @ self._inverse[column]
            sums[present] += csr_array((weights, (places, rows)), shape=(len(present), len(both))) @ both

    def effect(self, column: int) -> Effect:
        coefficients = self._inverse @ self._moments
        sums = self._sums[self._columns.index(column)][self.sizes > 0]
        sums *= self._documents / self.sizes.sum()  # where the units hold only a sample
        of_usages, of_design = np.hsplit(sums, [self._dims])
        residuals = of_usages - of_design @ coefficients
        variance = np.vdot(residuals, residuals) * len(sums) / (len(sums) - 1)
        # Without the term, the residuals also hold its effect, in proportion to each usage's squared weight.
        squared_weights = of_design @ self._inverse[column] / self._inverse[column, column]
        residuals += np.outer(squared_weights, coefficients[column])
        return Effect(coefficients[column], float(variance), residuals)


def sign_flip_p(shares: Array, flips: int, seed: int) -> float:
    """Return the probability that the shares' sum is at least as long if each has a random sign."""
    draw = np.random.default_rng(seed)
    least = np.sum(shares.sum(axis=0) ** 2) * (1 - _TIE)
    as_long = 0
    for done in range(0, flips, _FLIPS_AT_ONCE):
        signs = draw.choice([-1.0, 1.0], (min(_FLIPS_AT_ONCE, flips - done), len(shares)))
        as_long += int(np.count_nonzero(np.sum((signs @ shares) ** 2, axis=1) >= least))
    return (1 + as_long) / (1 + flips)
