"""Conjugate gradients solve (BᵀB + diag(slack)) Z = T, where the sparse B is only ever read by rows.

Each column is solved by itself and summed in row order, so its bits do not depend on the columns beside it.
See Saad (2003), Iterative Methods for Sparse Linear Systems, algorithm 9.1.
"""

from collections.abc import Callable, Iterable

import numpy as np

from tallyvec.kernels.arrays import CACHE_LINE, Array, Band, aligned
from tallyvec.kernels.jit import kernel, prefetch, uint64

ARRAYS_HELD = 4  # arrays of T's shape that `solve` needs, counting T
_CELLS_AHEAD = 12
_FLOATS_PER_LINE = CACHE_LINE // 4


def solve(
    bands: Callable[[], Iterable[Band]], slack: Array, diagonal: Array, target: Array, steps: int
) -> tuple[Array, Array]:
    """Return Z and BᵀB Z in float32. `diagonal` is the preconditioner, and `target` (T) is overwritten."""
    residual = target
    solution, direction, product = (aligned(target.shape, np.float32) for _ in range(ARRAYS_HELD - 1))
    for array in (solution, direction, product):
        array.fill(0)
    inverse = 1 / diagonal
    beta = np.zeros(target.shape[1], np.float32)
    size = _advance(beta, direction, product, inverse, solution, residual)
    for _ in range(steps):
        _next_direction(beta, residual, inverse, slack, direction, product)
        _add_gram_product(bands(), direction, product)
        step = _ratio(size, _column_dots(direction, product))
        size_before = size
        size = _advance(step, direction, product, inverse, solution, residual)
        beta = _ratio(size, size_before)
    product.fill(0)
    _add_gram_product(bands(), solution, product)
    return solution, product


def _ratio(above: Array, below: Array) -> Array:
    """Divide, giving zero for a column that is already solved exactly."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0).astype(np.float32)


def _add_gram_product(bands: Iterable[Band], factor: Array, out: Array) -> None:
    for band in bands:
        _gather_and_scatter(*band, factor, out)


@kernel
def _gather_and_scatter(indptr: Array, indices: Array, data: Array, factor: Array, out: Array) -> None:
    """Compute `out += band.T @ (band @ factor)` a row at a time, without storing the inner product."""
    width = factor.shape[1]
    total = np.empty(width, np.float32)
    last = len(indices) - 1
    for row in range(len(indptr) - 1):
        for column in range(width):
            total[column] = 0
        for at in range(indptr[row], indptr[row + 1]):
            ahead = indices[uint64(min(at + _CELLS_AHEAD, last))] * width
            for array in (factor, out):
                prefetch(array, ahead)
                prefetch(array, ahead + _FLOATS_PER_LINE)
            word = uint64(indices[uint64(at)])
            weight = data[uint64(at)]
            for column in range(width):
                total[column] += weight * factor[word, column]
        for at in range(indptr[row], indptr[row + 1]):
            word = uint64(indices[uint64(at)])
            weight = data[uint64(at)]
            for column in range(width):
                out[word, column] += weight * total[column]


@kernel
def _next_direction(
    beta: Array, residual: Array, inverse: Array, slack: Array, direction: Array, product: Array
) -> None:
    """Update the search direction, and set `product` to `diag(slack) @ direction`."""
    for row in range(len(residual)):
        own_inverse = inverse[row]
        own_slack = slack[row]
        for column in range(len(beta)):
            value = own_inverse * residual[row, column] + beta[column] * direction[row, column]
            direction[row, column] = value
            product[row, column] = own_slack * value


@kernel
def _column_dots(first: Array, second: Array) -> Array:
    sums = np.zeros(first.shape[1])
    for row in range(len(first)):
        for column in range(len(sums)):
            sums[column] += first[row, column] * second[row, column]
    return sums


@kernel
def _advance(step: Array, direction: Array, product: Array, inverse: Array, solution: Array, residual: Array) -> Array:
    """Take the step, and return each column's squared residual, weighted by the preconditioner."""
    sizes = np.zeros(len(step))
    for row in range(len(residual)):
        own_inverse = inverse[row]
        for column in range(len(step)):
            solution[row, column] += step[column] * direction[row, column]
        for column in range(len(step)):
            left = residual[row, column] - step[column] * product[row, column]
            residual[row, column] = left
            sizes[column] += own_inverse * left * left
    return sizes
