"""Stored matrices as array-like objects that load only what is asked for."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tallyvec.kernels.arrays import Array, Band
from tallyvec.store.blocks import even_edges, spans
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix

if TYPE_CHECKING:
    import dask.array
    from scipy.sparse import csr_array


class DenseView(NDArrayOperatorsMixin):
    """A matrix with a row a word. Index it for some rows; `np.asarray` and arithmetic load all of it."""

    ndim, dtype = 2, np.dtype(np.float32)

    def __init__(self, shape: tuple[int, ...], block_rows: int, read: Callable[[int, int], Array]) -> None:
        self.shape, self._block_rows, self._read = shape, block_rows, read

    def __repr__(self) -> str:
        return f"<stored array of shape {self.shape}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        for _, rows in self.blocks():
            yield from rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._read(0, len(self)), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, DenseView) for out in options.get("out", ())):
            raise TypeError("a stored array is read-only; change a copy from np.asarray()")
        return getattr(ufunc, method)(*(np.asarray(x) if isinstance(x, DenseView) else x for x in inputs), **options)

    def __getitem__(self, key: Any) -> Any:
        rows, *rest = key if isinstance(key, tuple) and key else (key,)
        if rows is Ellipsis or rows is None or np.ndim(rows) > 1:
            return np.asarray(self)[key]
        if isinstance(rows, int | np.integer):
            row = range(len(self))[rows]
            return self._read(row, row + 1)[(0, *rest)]
        if isinstance(rows, slice) and rows.step in (None, 1):
            start, stop, _ = rows.indices(len(self))
            return self._read(start, max(start, stop))[(slice(None), *rest)]
        wanted = np.arange(len(self))[rows]
        taken = np.empty((len(wanted), self.shape[1]), self.dtype)
        for block in np.unique(wanted // self._block_rows):
            here = np.flatnonzero(wanted // self._block_rows == block)
            first = int(wanted[here].min())
            taken[here] = self._read(first, int(wanted[here].max()) + 1)[wanted[here] - first]
        return taken[(slice(None) if isinstance(rows, slice) else np.arange(len(taken)), *rest)] if rest else taken

    @property
    def T(self) -> Array:
        return np.asarray(self).T

    def blocks(self, stop: int | None = None) -> Iterator[tuple[int, Array]]:
        """Each block of rows, with the number of its first."""
        stop = min(len(self), stop or len(self))
        for start in range(0, stop, self._block_rows):
            yield start, self._read(start, min(stop, start + self._block_rows))

    def to_dask(self) -> "dask.array.Array":
        edges = even_edges(len(self), 16 * self._block_rows, self._block_rows)
        return _stacked(self._read, edges, self.shape[1], np.zeros((0, 0), self.dtype))


class SparseView:
    """A sparse matrix with a row a word and a column a context. It reads as float64."""

    dtype = np.dtype(np.float64)

    def __init__(self, store: Store, matrix: Matrix, cells: int, index_of: Callable[[str], int]) -> None:
        self._reader, self._index_of = _SparseReader(store, matrix), index_of
        self.shape, self.nnz = (matrix.rows, matrix.columns), cells

    def __repr__(self) -> str:
        return f"<stored sparse matrix of shape {self.shape} with {self.nnz:,} cells>"

    def row(self, word: str) -> Array:
        """A word's row, dense, in vocabulary order."""
        index, row = self._index_of(word), np.zeros(self.shape[1])
        band = self._reader.band(index, index + 1)
        row[band.indices] = band.data
        return row

    def blocks(self) -> Iterator[tuple[int, "csr_array"]]:
        """Each block of rows, with the number of its first."""
        for first, band in self._reader.matrix.scan(self._reader.store):
            yield first, self._reader.as_scipy(self._reader.scaled(band))

    def to_scipy(self) -> "csr_array":
        """The whole matrix, in memory."""
        return self._reader(0, self.shape[0])

    def to_dask(self) -> "dask.array.Array":
        """A Dask array with a `scipy.sparse.csr_matrix` for each stored band: Dask does not handle `csr_array`."""
        from scipy.sparse import csr_matrix

        reader = self._reader
        return _stacked(lambda *rows: csr_matrix(reader(*rows)), reader.matrix.edges, self.shape[1], csr_matrix((0, 0)))


class _SparseReader:
    def __init__(self, store: Store, matrix: Matrix) -> None:
        self.store, self.matrix = store, matrix

    def __call__(self, start: int, stop: int) -> "csr_array":
        return self.as_scipy(self.band(start, stop))

    def band(self, start: int, stop: int) -> Band:
        return self.scaled(self.matrix.read(self.store, start, stop))

    def scaled(self, band: Band) -> Band:
        return band._replace(data=np.divide(band.data, self.matrix.denominator, dtype=np.float64))

    def as_scipy(self, band: Band) -> "csr_array":
        from scipy.sparse import csr_array

        indptr = band.indptr.astype(np.int32) if band.indptr[-1] < 2**31 else band.indptr  # else SciPy widens indices
        return csr_array((band.data, band.indices, indptr), shape=(band.rows, self.matrix.columns))


def _stacked(read: Callable[[int, int], Any], edges: tuple[int, ...], columns: int, meta: Any) -> "dask.array.Array":
    import dask.array as da

    def read_block(block_info: Any) -> Any:
        return read(*block_info[None]["array-location"][0])

    chunks = (tuple(stop - start for start, stop in spans(edges)), (columns,))
    return da.map_blocks(read_block, chunks=chunks, dtype=meta.dtype, meta=meta)
