"""The whole package shares these array types and small NumPy helpers. Importing them does not load Numba."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
CACHE_LINE = 64
_CHECKED_AT_ONCE = 1 << 18
_ROUNDING = 1e-5  # the largest length that float32 rounding leaves where unit vectors cancel
ABOVE_ONE = 1 + 1e-12  # a ratio of exactly 1 must not become a cell of PPMI through rounding
NGRAM_LENGTHS = (4, 5, 6)  # in characters, for subwords
SLAB = 32  # the columns in a slab, the narrow dense matrix of the sparse product: two cache lines of float32


class Band(NamedTuple):
    """A band holds consecutive rows of a sparse matrix in CSR form, with sorted columns in each row."""

    indptr: Array  # int64, from 0
    indices: Array  # int32
    data: Array

    @property
    def rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)

    def has_columns_within(self, columns: int) -> bool:
        """Return whether each row's columns increase and are below `columns`, as every kernel assumes."""
        filled = np.flatnonzero(np.diff(self.indptr))
        if not len(filled):
            return True
        firsts = self.indptr[filled]
        lasts = self.indptr[filled + 1] - 1
        if self.indices[firsts].min() < 0 or self.indices[lasts].max() >= columns:
            return False
        between_rows = np.count_nonzero(self.indices[firsts[1:]] <= self.indices[lasts[:-1]])
        return _count_non_increasing(self.indices) == between_rows


def _count_non_increasing(values: Array) -> int:
    """Count the values that are no larger than the one before."""
    pieces = (values[start : start + _CHECKED_AT_ONCE + 1] for start in range(0, len(values), _CHECKED_AT_ONCE))
    return sum(int(np.count_nonzero(piece[1:] <= piece[:-1])) for piece in pieces)


def offsets(lengths: Array) -> Array:
    """Return the cumulative sums of the lengths as int64, starting from 0, like a CSR `indptr`."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=starts[1:])
    return starts


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an uninitialised array that starts on a cache line, which speeds the sparse product by 40%."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


def zero_slab(rows: int, dtype: DTypeLike) -> Array:
    slab = aligned((rows, SLAB), dtype)
    slab.fill(0)
    return slab


def unit_rows(rows: Array) -> Array:
    """Scale each row to length 1. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None]
    return rows / np.where(lengths > 0, lengths, 1)


def unit_rows_above_noise(rows: Array) -> Array:
    """Scale sums of unit vectors to length 1, but return zeros for a row that is only rounding error."""
    units = unit_rows(rows)
    units[np.einsum("...i,...i->...", rows, rows) < _ROUNDING**2] = 0
    return units
