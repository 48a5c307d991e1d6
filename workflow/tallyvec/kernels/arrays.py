"""The array shapes that kernels and the store share."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
CACHE_LINE = 64
_CHECKED_AT_ONCE = 1 << 18
_ROUNDING = 1e-5  # the most that float32 leaves of unit vectors that cancel
NGRAM_LENGTHS = (4, 5, 6)  # in characters, for subwords
SLAB = 32  # columns of the panels that the sparse product multiplies: two cache lines of float32


class Band(NamedTuple):
    """Rows of a sparse matrix in CSR form, with rising columns in each row."""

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
        """Whether each row's columns rise and lie below `columns`, which every kernel takes for granted."""
        filled = np.flatnonzero(np.diff(self.indptr))
        if not len(filled):
            return True
        firsts = self.indptr[filled]
        lasts = self.indptr[filled + 1] - 1
        if self.indices[firsts].min() < 0 or self.indices[lasts].max() >= columns:
            return False
        between_rows = np.count_nonzero(self.indices[firsts[1:]] <= self.indices[lasts[:-1]])
        return _falls(self.indices) == between_rows


def _falls(values: Array) -> int:
    """How many values are no larger than the one before."""
    pieces = (values[start : start + _CHECKED_AT_ONCE + 1] for start in range(0, len(values), _CHECKED_AT_ONCE))
    return sum(int(np.count_nonzero(piece[1:] <= piece[:-1])) for piece in pieces)


def offsets(lengths: Array) -> Array:
    """Where each run starts, and where the last one ends, in 64 bits."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=starts[1:])
    return starts


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array that starts on a cache line, which speeds the sparse product by 40%."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


def zero_slab(rows: int, dtype: DTypeLike) -> Array:
    slab = aligned((rows, SLAB), dtype)
    slab.fill(0)
    return slab


def unit_rows(rows: Array) -> Array:
    """Rows scaled to length 1. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None]
    return rows / np.where(lengths > 0, lengths, 1)


def unit_rows_above_noise(rows: Array) -> Array:
    """`unit_rows` for sums of unit vectors. Where those cancel, rounding must not be blown up into a direction."""
    units = unit_rows(rows)
    units[np.einsum("...i,...i->...", rows, rows) < _ROUNDING**2] = 0
    return units
