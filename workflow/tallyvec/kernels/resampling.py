"""These kernels sum a word's usages by unit (a group of related documents), and test those sums by permutation.

Random numbers are hashes of a key and a counter, so they depend neither on the thread nor on other words' draws.
"""

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.jit import helper, kernel, uint64

# SplitMix64 (Steele, Lea and Flood 2014)
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_FACTOR = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_FACTOR = np.uint64(0x94D049BB133111EB)

_HALF_BITS = np.uint64(32)
_TIE = 1e-9  # the relative difference that rounding can cause between the F ratios of equivalent splits
_NO_VARIANCE = 1e-200

LEFT_OUT = -1


def key_of(seed: int, number: int = 0) -> np.uint64:
    """Return the key of one of a seed's independent random streams."""
    return np.random.SeedSequence([seed, number]).generate_state(1, np.uint64)[0]


@helper
def _mixed(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> np.uint64(30))) * _FIRST_FACTOR
    state = (state ^ (state >> np.uint64(27))) * _SECOND_FACTOR
    return state ^ (state >> np.uint64(31))


@kernel
def add_usages(
    vectors: Array, units: Array, one_in: int, seen: Array, seen_in: Array, sums: Array, sizes: Array
) -> Array:
    """Add each usage to its unit's row of `sums` and `sizes`. An exact repeat goes to the unit of the first copy.

    `seen` and `seen_in` are a hash table of earlier usages' hashes and units. Its size is a power of 2, and 0 marks a
    free slot. Only one hash in `one_in` is sampled; other usages are added to the last row of `sums`.
    Return the unit that each usage was added to, or LEFT_OUT.
    """
    dims = vectors.shape[1]
    factors = np.empty(dims, np.uint64)
    for column in range(dims):
        factors[column] = _mixed(uint64(column + 1) * _STEP) | uint64(1)
    bits = vectors.view(np.uint32)
    mask = uint64(len(seen) - 1)
    joined = np.full(len(vectors), LEFT_OUT, np.int64)
    for row in range(len(vectors)):
        digest = _STEP
        for column in range(dims):
            digest += factors[column] * uint64(bits[row, column])
        digest = max(_mixed(digest), uint64(1))
        unit = len(sums) - 1
        if (digest >> _HALF_BITS) % uint64(one_in) == 0:
            slot = digest & mask
            for _ in range(len(seen)):  # bounded, as the table's size comes from a stored count
                if seen[slot] == 0:
                    seen[slot], seen_in[slot] = digest, units[row]
                if seen[slot] == digest:
                    break
                slot = (slot + uint64(1)) & mask
            unit = joined[row] = seen_in[slot]
        sizes[unit] += 1
        for column in range(dims):
            sums[unit, column] += vectors[row, column]
    return joined


@kernel
def permutation_test(gram: Array, sizes: Array, first: int, shuffles: int, key: np.uint64, word: int) -> tuple:
    """Return the F ratio between the `first` units and the rest, and how many random splits have one as large.

    `gram` holds the dot products of the units' summed usages, and `sizes` their numbers of documents.
    """
    count = len(sizes)
    order = np.arange(count).astype(np.uint64)
    if 2 * first > count:  # the work grows with the side that is summed
        order, first = order[::-1].copy(), count - first
    totals = gram.sum(axis=0)
    with_first = np.empty(count)
    real = _f_ratio(gram, totals, sizes, order, first, with_first)
    state = _mixed(key + uint64(word) * _STEP)
    as_large = 0
    for _ in range(shuffles):
        for place in range(first):  # Fisher and Yates
            state += _STEP
            other = uint64(place) + (((_mixed(state) >> _HALF_BITS) * uint64(count - place)) >> _HALF_BITS)
            order[place], order[other] = order[other], order[place]
        as_large += _f_ratio(gram, totals, sizes, order, first, with_first) >= real * (1 - _TIE)
    return real, as_large


@helper
def _f_ratio(gram: Array, totals: Array, sizes: Array, order: Array, first: int, with_first: Array) -> float:
    """Return the squared distance between the two sides' means, over the sum of their clustered variances."""
    count = len(order)
    with_first[:] = 0  # the dot product of each unit's sum with the first side's
    for place in range(0, first - 1, 2):
        one, other = order[place], order[place + 1]
        for unit in range(count):
            with_first[unit] += gram[one, unit] + gram[other, unit]
    if first % 2:
        for unit in range(count):
            with_first[unit] += gram[order[first - 1], unit]

    gap = variance = across = 0.0
    pairs = 1.0
    for start, stop in ((0, first), (first, count)):
        documents = squared_sizes = squared_sums = length = weighted = 0.0
        for place in range(start, stop):
            member = order[place]
            with_side = with_first[member]
            if start:
                across += with_side
                with_side = totals[member] - with_side
            size = sizes[member]
            documents += size
            squared_sizes += size * size
            squared_sums += gram[member, member]
            length += with_side
            weighted += with_side * size
        length /= documents**2  # of the side's mean, squared
        scatter = squared_sums - 2 * weighted / documents + length * squared_sizes
        variance += scatter / documents**2 * (stop - start) / (stop - start - 1)
        gap += length
        pairs *= documents
    return (gap - 2 * across / pairs) / max(variance, _NO_VARIANCE)
