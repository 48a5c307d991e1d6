"""This kernel is t-SNE's exact gradient (van der Maaten and Hinton 2008), fast enough for a few thousand points."""

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.jit import kernel

_ONE = np.float32(1)


@kernel
def gradient(points: Array, near: Array, affinities: Array) -> Array:
    """Return a quarter of the gradient. `points` is float32, with a row for each of the two axes.

    A row of `near` lists a point's neighbours, and of `affinities` their attraction, which acts on both points.
    """
    x, y = points[0], points[1]
    count = len(x)
    push_x, push_y, closeness = np.zeros(count, np.float32), np.zeros(count, np.float32), np.zeros(count, np.float32)
    for j in range(count):
        from_x, from_y = x[j], y[j]
        for i in range(count):  # each turn has its own sums, so the loop is vectorized with no reordering
            dx, dy = x[i] - from_x, y[i] - from_y
            close = _ONE / (_ONE + dx * dx + dy * dy)
            closeness[i] += close
            push_x[i] += close * close * dx
            push_y[i] += close * close * dy

    total = -float(count)  # without each point's closeness to itself
    for i in range(count):
        total += closeness[i]

    slopes = np.zeros((2, count), np.float32)
    for i in range(count):
        slopes[0, i] -= push_x[i] / total
        slopes[1, i] -= push_y[i] / total
        for place in range(near.shape[1]):
            j = near[i, place]
            dx, dy = x[i] - x[j], y[i] - y[j]
            pull = affinities[i, place] / (_ONE + dx * dx + dy * dy)
            slopes[0, i] += pull * dx
            slopes[1, i] += pull * dy
            slopes[0, j] -= pull * dx
            slopes[1, j] -= pull * dy
    return slopes
