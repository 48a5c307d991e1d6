"""One word's distance between two slices, against the distances of random splits of its documents."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import deal, distances_from_rest

_MOST_FLAGS = 500_000  # of documents in splits, held at once
_TIE = 1e-6  # in the square root of a distance: as far as float32 can part two splits that are alike


class Verdict(NamedTuple):
    excess: float
    distance: float
    p: float


def shuffled(
    blocks: Iterable[tuple[int, Array]], sizes: tuple[int, int], dims: int, shuffles: int, key: np.uint64
) -> Verdict:
    """`blocks` has a side, 0 or 1, and some of its aligned usages. `sizes` has each side's documents."""
    smaller = int(sizes[1] < sizes[0])  # the larger side is got by subtraction, which would lose a small one
    wanted = np.full(shuffles, sizes[smaller], np.int64)
    sums = np.zeros((1 + shuffles, dims))  # of the smaller side: the real one, then each split's
    whole = np.zeros(dims)
    step = max(1, _MOST_FLAGS // shuffles)
    dealt = 0
    for side, usages in blocks:
        own = usages.sum(axis=0, dtype=np.float64)
        whole += own
        if side == smaller:
            sums[0] += own
        for start in range(0, len(usages), step):
            rows = usages[start : start + step]
            sums[1:] += deal(key, dealt, len(rows), sum(sizes), wanted).T @ rows
            dealt += len(rows)
    distances = distances_from_rest(sums, whole)
    real = float(distances[0])
    as_large = np.count_nonzero(np.sqrt(distances) >= np.sqrt(real) - _TIE)
    return Verdict(real - float(distances[1:].mean()), real, int(as_large) / len(distances))


def adjusted(p: Array) -> Array:
    """Benjamini and Hochberg's q for each p."""
    order = np.argsort(p, kind="stable")
    scaled = p[order] * len(p) / np.arange(1, len(p) + 1)
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.maximum(q, p)  # rounding could leave it below
