"""These views make stored matrices act like arrays, and read only the rows that are asked for."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tallyvec.kernels.arrays import Array, Band
from tallyvec.store.arrays.blocks import balanced_edges, even_edges, spans
from tallyvec.store.arrays.dense import ZarrArray
from tallyvec.store.arrays.matrices import Matrix, summed_row_lengths
from tallyvec.store.folder import Store

if TYPE_CHECKING:
    import dask.array
    from scipy.sparse import csr_array

_DASK_CHUNK_CELLS = 8_000_000  # about 100 MB
INT32_CELLS = 2**31  # with fewer cells, a sparse matrix's row starts fit in int32
_BLOCKS_PER_DASK_CHUNK = 16


class DenseView(NDArrayOperatorsMixin):
    """A dense view is a stored matrix with a row per word. Indexing reads some rows, and `np.asarray` reads all.

    Examples
    --------
    >>> model.vectors[:3].shape
    (3, 4)
    """

    ndim = 2
    dtype = np.dtype(np.float32)

    def __init__(self, shape: tuple[int, ...], block_rows: int, read: Callable[[int, int], Array]) -> None:
        self.shape = shape
        self.block_rows = block_rows
        self._read = read

    @classmethod
    def of(cls, store: Store, array: ZarrArray) -> "DenseView":
        return cls(array.shape, array.chunk_rows, partial(array.read, store))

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
        loaded = (np.asarray(x) if isinstance(x, DenseView) else x for x in inputs)
        return getattr(ufunc, method)(*loaded, **options)

    def __getitem__(self, key: Any) -> Any:
        has_axes = isinstance(key, tuple) and len(key) > 0
        rows, *rest = key if has_axes else (key,)
        if rows is Ellipsis or rows is None or np.ndim(rows) > 1:
            return np.asarray(self)[key]
        if isinstance(rows, int | np.integer):
            row = range(len(self))[rows]
            return self._read(row, row + 1)[(0, *rest)]
        if isinstance(rows, slice) and rows.step in (None, 1):
            start, stop, _ = rows.indices(len(self))
            return self._read(start, max(start, stop))[(slice(None), *rest)]
        taken = self._take(np.arange(len(self))[rows])
        if not rest:
            return taken
        # NumPy pairs a list of rows with a list of columns, but crosses a slice with it.
        every_row = slice(None) if isinstance(rows, slice) else np.arange(len(taken))
        return taken[(every_row, *rest)]

    def _take(self, wanted: Array) -> Array:
        """Read rows in any order, with one read for each block that has any of them."""
        taken = np.empty((len(wanted), self.shape[1]), self.dtype)
        blocks = wanted // self.block_rows
        for block in np.unique(blocks):
            here = np.flatnonzero(blocks == block)
            rows = wanted[here]
            first = int(rows.min())
            taken[here] = self._read(first, int(rows.max()) + 1)[rows - first]
        return taken

    @property
    def T(self) -> Array:
        """Load the whole matrix, and return its transpose.

        Examples
        --------
        >>> model.vectors.T.shape
        (4, 12)
        """
        return np.asarray(self).T

    def subset(self, rows: Array) -> "DenseView":
        """Return a view of the given `rows`, which reads nothing yet.

        Examples
        --------
        >>> model.vectors.subset([0, 5]).shape
        (2, 4)
        """
        return DenseView((len(rows), self.shape[1]), self.block_rows, lambda start, stop: self[rows[start:stop]])

    def blocks(self, stop: int | None = None) -> Iterator[tuple[int, Array]]:
        """Yield the rows in blocks, each with the number of its first row. With `stop`, end before that row.

        Examples
        --------
        >>> [(first, rows.shape) for first, rows in model.vectors.blocks(stop=5)]
        [(0, (5, 4))]
        """
        stop = min(len(self), stop or len(self))
        for start in range(0, stop, self.block_rows):
            yield start, self._read(start, min(stop, start + self.block_rows))

    def to_dask(self) -> "dask.array.Array":
        """Return the matrix as a lazy Dask array, whose chunks hold whole rows.

        Examples
        --------
        >>> model.vectors.to_dask().mean(axis=0).compute().shape
        (4,)
        """
        edges = even_edges(len(self), _BLOCKS_PER_DASK_CHUNK * self.block_rows, self.block_rows)
        return _stacked(self._read, edges, self.shape[1], np.zeros((0, 0), self.dtype))


class SparseView:
    """A sparse view is a stored matrix with a row per word and a column per context. Its cells are read as float64.

    Examples
    --------
    >>> model.counts
    <stored sparse matrix of shape (12, 12) with 42 cells>
    """

    dtype = np.dtype(np.float64)

    def __init__(self, store: Store, matrix: Matrix, cells: int, index_of: Callable[[str], int]) -> None:
        self._store = store
        self._index_of = index_of
        self.matrix = matrix
        self.shape = (matrix.rows, matrix.columns)
        self.nnz = cells

    def __repr__(self) -> str:
        return f"<stored sparse matrix of shape {self.shape} with {self.nnz:,} cells>"

    def row(self, word: str) -> Array:
        """Return the row of a `word` as a dense array, in the order of `Model.words`.

        Examples
        --------
        >>> dict(zip(model.words[:3], model.counts.row("cat").tolist()))
        {'the': 4.0, 'cat': 0.0, 'chases': 2.0}
        """
        index = self._index_of(word)
        band = self.matrix.read(self._store, index, index + 1)
        row = np.zeros(self.shape[1])
        row[band.indices] = _values(self.matrix, band)
        return row

    def blocks(self) -> Iterator[tuple[int, "csr_array"]]:
        """Yield the rows in blocks of type `scipy.sparse.csr_array`, each with the number of its first row.

        Examples
        --------
        >>> sum(float(rows.sum()) for first, rows in model.counts.blocks())
        76.0
        """
        for first, band in self.matrix.scan(self._store):
            yield first, _as_scipy(self.matrix, band)

    def to_scipy(self) -> "csr_array":
        """Load the whole matrix as a `scipy.sparse.csr_array`.

        Examples
        --------
        >>> model.counts.to_scipy()[:2, :3].toarray().tolist()
        [[0.0, 4.0, 4.0], [4.0, 0.0, 2.0]]
        """
        return _as_scipy(self.matrix, self.matrix.read(self._store, 0, self.shape[0]))

    def to_dask(self) -> "dask.array.Array":
        """Return the matrix as a lazy Dask array. Its chunks are of type `csr_matrix`: Dask cannot use `csr_array`.

        Examples
        --------
        >>> float(model.counts.to_dask().compute().sum())
        76.0
        """
        from scipy.sparse import csr_matrix

        store, matrix = self._store, self.matrix  # so that the tasks do not carry the vocabulary

        def read(start: int, stop: int) -> csr_matrix:
            return csr_matrix(_as_scipy(matrix, matrix.read(store, start, stop)))

        edges = balanced_edges(summed_row_lengths(store, [matrix], 0, matrix.rows) + 1, _DASK_CHUNK_CELLS)
        return _stacked(read, tuple(sorted({*edges, *matrix.edges})), self.shape[1], csr_matrix((0, 0)))


def _values(matrix: Matrix, band: Band) -> Array:
    return np.divide(band.data, matrix.denominator, dtype=np.float64)


def _as_scipy(matrix: Matrix, band: Band) -> "csr_array":
    from scipy.sparse import csr_array

    indptr = band.indptr
    if indptr[-1] < INT32_CELLS:
        indptr = indptr.astype(np.int32)  # or SciPy widens the indices to match
    return csr_array((_values(matrix, band), band.indices, indptr), shape=(band.rows, matrix.columns))


def _stacked(read: Callable[[int, int], Any], edges: tuple[int, ...], columns: int, meta: Any) -> "dask.array.Array":
    """Build a Dask array whose chunks are `read(start, stop)` for each pair of neighbouring edges."""
    import dask.array as da

    def read_block(block_info: Any) -> Any:
        return read(*block_info[None]["array-location"][0])

    chunks = (tuple(stop - start for start, stop in spans(edges)), (columns,))
    return da.map_blocks(read_block, chunks=chunks, dtype=meta.dtype, meta=meta)
