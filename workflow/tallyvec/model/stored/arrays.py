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

INT32_CELLS = 2**31  # with fewer cells, a sparse matrix's row starts fit in int32
_BLOCKS_A_DASK_CHUNK = 16


class DenseView(NDArrayOperatorsMixin):
    """A matrix with a row a word. Index it for some rows; `np.asarray` and arithmetic load all of it.

    Examples
    --------
    >>> model = tallyvec.open("runs/toy")
    >>> model.vectors[:3].shape
    (3, 4)
    """

    ndim = 2
    dtype = np.dtype(np.float32)

    def __init__(self, shape: tuple[int, ...], block_rows: int, read: Callable[[int, int], Array]) -> None:
        self.shape = shape
        self.block_rows = block_rows
        self._read = read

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
        """Rows in any order, with one read for each block that holds some."""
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
        """The transpose, in memory.

        Returns
        -------
        ndarray of shape (dims, words)

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.vectors.T.shape
        (4, 12)
        """
        return np.asarray(self).T

    def blocks(self, stop: int | None = None) -> Iterator[tuple[int, Array]]:
        """Read the rows in order, a block at a time.

        Parameters
        ----------
        stop : int, optional
            Read only this many rows.

        Returns
        -------
        iterator of (int, ndarray)
            The number of each block's first row, and its rows.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [(first, rows.shape) for first, rows in model.vectors.blocks(stop=5)]
        [(0, (5, 4))]
        """
        stop = min(len(self), stop or len(self))
        for start in range(0, stop, self.block_rows):
            yield start, self._read(start, min(stop, start + self.block_rows))

    def to_dask(self) -> "dask.array.Array":
        """The matrix as a Dask array, which reads nothing until it is computed.

        Returns
        -------
        dask.array.Array
            Each chunk holds whole rows.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.vectors.to_dask().mean(axis=0).compute().shape
        (4,)
        """
        edges = even_edges(len(self), _BLOCKS_A_DASK_CHUNK * self.block_rows, self.block_rows)
        return _stacked(self._read, edges, self.shape[1], np.zeros((0, 0), self.dtype))


class SparseView:
    """A sparse matrix with a row a word and a column a context. It reads as float64.

    Examples
    --------
    >>> model = tallyvec.open("runs/toy")
    >>> model.counts
    <stored sparse matrix of shape (12, 12) with 42 cells>
    """

    dtype = np.dtype(np.float64)

    def __init__(self, store: Store, matrix: Matrix, cells: int, index_of: Callable[[str], int]) -> None:
        self._reader = _SparseReader(store, matrix)
        self._index_of = index_of
        self.shape = (matrix.rows, matrix.columns)
        self.nnz = cells

    def __repr__(self) -> str:
        return f"<stored sparse matrix of shape {self.shape} with {self.nnz:,} cells>"

    def row(self, word: str) -> Array:
        """A word's row, dense.

        Parameters
        ----------
        word : str
            A word of the vocabulary.

        Returns
        -------
        ndarray of shape (words,)
            In the order of `Model.words`.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> dict(zip(model.words[:3], model.counts.row("cat").tolist()))
        {'the': 4.0, 'cat': 0.0, 'chases': 2.0}
        """
        index = self._index_of(word)
        row = np.zeros(self.shape[1])
        band = self._reader.band(index, index + 1)
        row[band.indices] = band.data
        return row

    def blocks(self) -> Iterator[tuple[int, "csr_array"]]:
        """Read the rows in order, a block at a time.

        Returns
        -------
        iterator of (int, scipy.sparse.csr_array)
            The number of each block's first row, and its rows.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> sum(float(rows.sum()) for first, rows in model.counts.blocks())
        76.0
        """
        for first, band in self._reader.matrix.scan(self._reader.store):
            yield first, self._reader.as_scipy(self._reader.scaled(band))

    def to_scipy(self) -> "csr_array":
        """Load the whole matrix.

        Returns
        -------
        scipy.sparse.csr_array

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.counts.to_scipy()[:2, :3].toarray().tolist()
        [[0.0, 4.0, 4.0], [4.0, 0.0, 2.0]]
        """
        return self._reader(0, self.shape[0])

    def to_dask(self) -> "dask.array.Array":
        """The matrix as a Dask array, which reads nothing until it is computed.

        Returns
        -------
        dask.array.Array
            With a `scipy.sparse.csr_matrix` for each band: Dask does not handle `csr_array`.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> float(model.counts.to_dask().compute().sum())
        76.0
        """
        from scipy.sparse import csr_matrix

        reader = self._reader

        def read(start: int, stop: int) -> csr_matrix:
            return csr_matrix(reader(start, stop))

        return _stacked(read, reader.matrix.edges, self.shape[1], csr_matrix((0, 0)))


class _SparseReader:
    def __init__(self, store: Store, matrix: Matrix) -> None:
        self.store = store
        self.matrix = matrix

    def __call__(self, start: int, stop: int) -> "csr_array":
        return self.as_scipy(self.band(start, stop))

    def band(self, start: int, stop: int) -> Band:
        return self.scaled(self.matrix.read(self.store, start, stop))

    def scaled(self, band: Band) -> Band:
        return band._replace(data=np.divide(band.data, self.matrix.denominator, dtype=np.float64))

    def as_scipy(self, band: Band) -> "csr_array":
        from scipy.sparse import csr_array

        indptr = band.indptr
        if indptr[-1] < INT32_CELLS:
            indptr = indptr.astype(np.int32)  # or SciPy widens the indices to match
        return csr_array((band.data, band.indices, indptr), shape=(band.rows, self.matrix.columns))


def _stacked(read: Callable[[int, int], Any], edges: tuple[int, ...], columns: int, meta: Any) -> "dask.array.Array":
    import dask.array as da

    def read_block(block_info: Any) -> Any:
        return read(*block_info[None]["array-location"][0])

    chunks = (tuple(stop - start for start, stop in spans(edges)), (columns,))
    return da.map_blocks(read_block, chunks=chunks, dtype=meta.dtype, meta=meta)
