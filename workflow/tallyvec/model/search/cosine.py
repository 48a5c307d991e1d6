"""These functions compute the cosines of some unit vectors with blocks of a dense or sparse matrix's rows."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array

NumberedBlocks = Iterable[tuple[int, Any]]  # each block with the number of its first row

ANALOGY_METHODS = ("3cosadd", "3cosmul")
COSMUL_EPSILON = 0.001  # keeps the quotient finite
_NUMBERS_PER_THREAD = 4_000_000  # fewer are not worth starting a thread for
_STREAMS = 4  # distant rows that are multiplied together; a core then reads memory twice as fast
_MOST_GATHERED = 100_000  # numbers that are copied at once, so that they stay in the CPU's cache
_MOST_THREADS = 8  # this many saturate the memory's bandwidth
_ROUNDING_STEPS = 8  # rounding leaves orthogonal unit vectors a cosine of less than this many epsilons


class RowBlock(NamedTuple):
    """A block has consecutive rows of a matrix, and their lengths."""

    first: int
    rows: Any  # dense or sparse
    lengths: Array  # NaN for a zero row, which has no cosine

    @property
    def stop(self) -> int:
        return self.first + len(self.lengths)

    def part(self, start: int, stop: int) -> "RowBlock":
        """Return those of its rows whose numbers in the matrix are from `start` up to `stop`."""
        if start <= self.first and self.stop <= stop:
            return self  # slicing would copy a sparse block
        start = max(start, self.first)
        inside = slice(start - self.first, min(stop, self.stop) - self.first)
        return RowBlock(start, self.rows[inside], self.lengths[inside])

    def parts(self, size: int) -> list["RowBlock"]:
        """Cut it into blocks of at most `size` rows, and at least one."""
        size = max(1, size)
        return [self.part(start, start + size) for start in range(self.first, self.stop, size)]


def with_lengths(blocks: NumberedBlocks) -> Iterator[RowBlock]:
    """Add the rows' lengths to each block."""
    for first, rows in blocks:
        norms = _row_norms(rows)
        yield RowBlock(first, rows, np.where(norms > 0, norms, np.nan))


def between(blocks: Iterable[RowBlock], start: int, stop: int) -> Iterator[RowBlock]:
    """Yield the parts of the blocks that lie from row `start` up to row `stop`."""
    for block in blocks:
        if block.stop > start:
            yield block.part(start, stop)
        if block.stop >= stop:
            return


def is_noise(cosines: Array) -> Array:
    """Check for each cosine whether it differs from 0 only by rounding."""
    return np.abs(cosines) < _ROUNDING_STEPS * np.finfo(cosines.dtype).eps


def without_noise(cosines: Array) -> Array:
    return np.where(is_noise(cosines), 0, cosines)


def cosine(one: Array, other: Array) -> float:
    """Return the cosine of two unit vectors."""
    return float(without_noise(one @ other).clip(-1, 1))


def cosines_with(block: RowBlock, units: Array) -> Array:
    """Return the cosines of a block's rows with some unit vectors, as one row per unit vector.

    This is the quickest way, but for dense rows the last bits depend on the shapes of both arguments.
    """
    if not isinstance(block.rows, np.ndarray):
        return _as_cosines((block.rows @ units.T).T, block.lengths)
    if len(units) == 1:
        return _in_threads(block, lambda rows: _times_vector(rows, units[0])[None])
    return _as_cosines(units @ block.rows.T, block.lengths)


def reproducible_cosines(block: RowBlock, units: Array) -> Array:
    """Return the cosines of `cosines_with`, each with bits that depend on its own two vectors alone."""
    if not isinstance(block.rows, np.ndarray):
        return cosines_with(block, units)
    return _in_threads(block, lambda rows: np.vecdot(rows[:, None], units).T)


def paired_cosines(block: RowBlock, places: Array, units: Array, partners: Array) -> Array:
    """Return the reproducible cosine of the dense row at each of a block's `places` with its partner among `units`."""
    products = np.empty(len(places), units.dtype)
    step = max(1, _MOST_GATHERED // units.shape[1])
    for start in range(0, len(places), step):
        some = slice(start, start + step)
        products[some] = np.vecdot(block.rows[places[some]], units[partners[some]])
    return _as_cosines(products, block.lengths[places])


def _times_vector(rows: Array, vector: Array) -> Array:
    """Multiply rows by a vector, with one row from each of `_STREAMS` equal ranges in each call of BLAS."""
    even = len(rows) - len(rows) % _STREAMS
    products = np.empty(len(rows), vector.dtype)
    groups = rows[:even].reshape(_STREAMS, -1, len(vector)).swapaxes(0, 1)
    np.matmul(groups, vector, out=products[:even].reshape(_STREAMS, -1).T)
    products[even:] = rows[even:] @ vector
    return products


def _in_threads(block: RowBlock, multiply: Callable[[Array], Array]) -> Array:
    """Return a block's cosines, given a function from rows to their products. Threads share a large block."""

    def cosines(part: RowBlock) -> Array:
        return _as_cosines(multiply(part.rows), part.lengths)

    threads = min(block.rows.size // _NUMBERS_PER_THREAD, _MOST_THREADS, os.cpu_count() or 1)
    if threads <= 1:
        return cosines(block)
    own, *others = block.parts(math.ceil(len(block.lengths) / threads))
    with ThreadPoolExecutor(len(others)) as pool:
        found = pool.map(cosines, others)
        return np.hstack([cosines(own), *found])


def _as_cosines(products: Array, lengths: Array) -> Array:
    cosines = np.divide(products, lengths, order="C")
    return cosines.clip(-1, 1, out=cosines)


def _row_norms(rows: Any) -> Array:
    if isinstance(rows, np.ndarray):
        return np.sqrt(np.einsum("ij,ij->i", rows, rows))
    norms = np.zeros(rows.shape[0])
    filled = np.diff(rows.indptr) > 0
    if filled.any():
        norms[filled] = np.sqrt(np.add.reduceat(rows.data**2, rows.indptr[:-1][filled]))
    return norms


def cosmul(positive: Iterable[Array], negative: Iterable[Array], epsilon: float = COSMUL_EPSILON) -> Array:
    """Compute 3CosMul (Levy and Goldberg 2014) from cosines, which it first maps to the range from 0 to 1."""
    above, below = (math.prod(0.5 + 0.5 * cosines for cosines in side) for side in (positive, negative))
    return np.divide(above, below + epsilon)
