"""Random splits and random weights of documents.

A draw is a hash of a key and a document's number, so it does not depend on how the documents are cut into pieces.
"""

import math

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.jit import helper, kernel

# SplitMix64 (Steele, Lea and Flood 2014)
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_FACTOR = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_FACTOR = np.uint64(0x94D049BB133111EB)

_DRAW_BITS = np.uint64(32)
_MOST_COPIES = 10  # more have a chance of one in 10⁸
_POISSON_STEPS = tuple(
    int(2**32 * sum(1 / math.e / math.factorial(k) for k in range(copies + 1))) for copies in range(_MOST_COPIES)
)


def key_of(seed: int, number: int = 0) -> np.uint64:
    """The key of one of a seed's independent streams."""
    return np.random.SeedSequence([seed, number]).generate_state(1, np.uint64)[0]


@helper
def _mixed(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> np.uint64(30))) * _FIRST_FACTOR
    state = (state ^ (state >> np.uint64(27))) * _SECOND_FACTOR
    return state ^ (state >> np.uint64(31))


@helper
def _draw(document_key: np.uint64, repeat: int) -> np.uint64:
    """Uniform below 2³²."""
    return _mixed(document_key + np.uint64(repeat + 1) * _STEP) >> _DRAW_BITS


@kernel
def deal(key: np.uint64, first: int, count: int, total: int, wanted: Array) -> Array:
    """A row for each of `count` documents from `first` on, of `total`: 1 in the column of each split that takes it.

    `wanted` holds how many each split has yet to take, and is brought up to date. Every choice of that many is as
    likely as any other (selection sampling: Knuth's Algorithm S).
    """
    taken = np.empty((count, len(wanted)), np.float32)
    for row in range(count):
        document_key = _mixed(key + np.uint64(first + row) * _STEP)
        left = np.uint64(total - first - row)
        for split in range(len(wanted)):
            takes = np.int64((_draw(document_key, split) * left) >> _DRAW_BITS) < wanted[split]
            wanted[split] -= takes
            taken[row, split] = takes
    return taken


@kernel
def copies(key: np.uint64, documents: Array, resamples: int) -> Array:
    """A row for each document: how often each resample holds it, which is Poisson with a mean of 1."""
    counts = np.empty((len(documents), resamples), np.float32)
    for row in range(len(documents)):
        document_key = _mixed(key + np.uint64(documents[row]) * _STEP)
        for resample in range(resamples):
            draw = np.int64(_draw(document_key, resample))
            count = np.int64(0)
            for step in _POISSON_STEPS:
                count += draw >= step
            counts[row, resample] = count
    return counts


@kernel
def distances_from_rest(parts: Array, whole: Array) -> Array:
    """The cosine distance between each row and what is left of the whole without it. A zero vector is 1 away."""
    distances = np.ones(len(parts))
    for row in range(len(parts)):
        product = own = other = 0.0
        for column in range(len(whole)):
            part = parts[row, column]
            rest = whole[column] - part
            product += part * rest
            own += part * part
            other += rest * rest
        if own > 0 and other > 0:
            distances[row] = min(2.0, max(0.0, 1 - product / math.sqrt(own * other)))
    return distances
