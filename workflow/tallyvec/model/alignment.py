"""Taking from two slices what all their words share, such as a period's style, which is no change of any one word."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.stored_usages import StoredUsages

MEANS_AT_ONCE = 2048  # words


class Alignment(NamedTuple):
    centres: Array  # a row a side
    rotation: Array  # of the first side onto the second

    def apply(self, side: int, usages: Array) -> Array:
        centred = usages - self.centres[side]
        return centred if side else centred @ self.rotation


def align(usages: StoredUsages, slices: Sequence[int], words: Array) -> Alignment:
    """Orthogonal Procrustes (Schönemann 1966) on the unit vectors of these words' centred means."""
    centres = np.sum([means.sum(axis=1) for means in _means(usages, slices, words)], axis=0) / len(words)
    dims = centres.shape[1]
    products = np.zeros((dims, dims))
    for means in _means(usages, slices, words):
        first, second = unit_rows(means - centres[:, None])
        products += first.T @ second
    left, _, right = np.linalg.svd(products)
    return Alignment(centres.astype(np.float32), (left @ right).astype(np.float32))


def _means(usages: StoredUsages, slices: Sequence[int], words: Array) -> Iterator[Array]:
    """For some of the words at a time, their mean usages in each slice."""
    for start in range(0, len(words), MEANS_AT_ONCE):
        yield np.array([_means_in(usages, number, words[start : start + MEANS_AT_ONCE]) for number in slices])


def _means_in(usages: StoredUsages, number: int, words: Array) -> Array:
    """They are stored, but for those of the words that are too rare there to have a vector."""
    vectors = usages.vectors(number)[words]
    means = vectors.astype(np.float64) + usages.centre(number)
    lacking = np.flatnonzero(~vectors.any(axis=1))
    if len(lacking):
        sums = np.zeros((len(lacking), means.shape[1]))
        sizes = np.zeros((len(lacking), 1))
        for piece in usages.scan([number], rare := words[lacking]):
            row = np.searchsorted(rare, piece.word)
            sums[row] += piece.vectors.sum(axis=0, dtype=np.float64)
            sizes[row] += len(piece.vectors)
        means[lacking] = sums / sizes
    return means
