"""Sparse matrices stored as bands of rows, each band three Zarr arrays in CSR form."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tallyvec.kernels.arrays import Array, Band, offsets
from tallyvec.store.arrays import DTYPES, Appender, ZarrArray, declare_group, load, save
from tallyvec.store.blocks import Edges, balanced_edges, overlaps, spans
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.layout import metadata_key
from tallyvec.store.metadata import read_metadata

SCAN_CELLS = 1 << 20
_LARGEST_COUNT = 1 << 59  # so that no sum of 16 comes round to zero


@dataclass(frozen=True)
class Matrix:
    path: str
    edges: Edges
    columns: int
    dtype: str
    denominator: int = 1  # a stored value over this is the cell's value
    symmetric: bool = False
    band_paths: tuple[str, ...] = ()  # for bands that were written before their rows were numbered

    @classmethod
    def open(cls, store: Store, path: str, words: int | None = None) -> Self:
        """A matrix with a row and a column for each word."""
        found = read_metadata(store, path)["attributes"]
        try:
            rows, columns = found["shape"]
            edges = tuple(found["band_edges"])
            matrix = cls(path, edges, columns, found["dtype"], found["denominator"], found["symmetric"])
            is_square = rows == columns == matrix.rows == (words or rows)
            has_bands = edges[0] == 0 and all(start < stop for start, stop in spans(edges))
            is_valid = is_square and has_bands and matrix.dtype in DTYPES and matrix.denominator > 0
        except (LookupError, TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise InvalidFileError(metadata_key(path), "it describes no matrix of this run's words")
        return matrix

    @property
    def rows(self) -> int:
        return self.edges[-1]

    def declare(self, store: Store) -> None:
        shape = {"shape": [self.rows, self.columns], "band_edges": self.edges, "symmetric": self.symmetric}
        declare_group(store, self.path, shape | {"dtype": self.dtype, "denominator": self.denominator})

    def band_path(self, start: int, stop: int) -> str:
        if self.band_paths:
            return self.band_paths[self.edges.index(start)]
        return f"{self.path}/rows-{start}-{stop}"

    def row_lengths(self, store: Store, start: int = 0, stop: int | None = None) -> Array:
        stop = self.rows if stop is None else stop
        lengths = np.empty(stop - start, np.int64)
        for _, first, indptr in self._pointers(store, start, stop):
            np.subtract(indptr[1:], indptr[:-1], out=lengths[first - start : first - start + len(indptr) - 1])
        return lengths

    def read(self, store: Store, start: int, stop: int, out: tuple[Array, Array] | None = None) -> Band:
        """Any range of rows, whatever the bands. `out` gives the arrays for its columns and values."""
        pointers = list(self._pointers(store, start, stop))
        indptr = offsets(np.concatenate([np.zeros(0, np.int64), *(np.diff(p) for _, _, p in pointers)]))
        indices, data = out or (np.empty(indptr[-1], np.int32), np.empty(indptr[-1], self.dtype))
        for path, first, stored in pointers:
            cells = slice(indptr[first - start], indptr[first - start + len(stored) - 1])
            load(store, f"{path}/indices", int(stored[0]), int(stored[-1]), indices[cells])
            load(store, f"{path}/data", int(stored[0]), int(stored[-1]), data[cells])
            self._check(path, Band(stored - stored[0], indices[cells], data[cells]))
        return Band(indptr, indices, data)

    def scan(self, store: Store, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Band]]:
        """Rows in order, as each batch's first row and about SCAN_CELLS cells."""
        for path, first, indptr in self._pointers(store, start, self.rows if stop is None else stop):
            indices = ZarrArray.open(store, f"{path}/indices").expecting("int32")
            data = ZarrArray.open(store, f"{path}/data").expecting(self.dtype)
            for low, high in spans(balanced_edges(np.diff(indptr) + 1, SCAN_CELLS)):
                cells = int(indptr[low]), int(indptr[high])
                batch = Band(indptr[low : high + 1] - cells[0], indices.read(store, *cells), data.read(store, *cells))
                self._check(path, batch)
                yield first + low, batch

    def _pointers(self, store: Store, start: int, stop: int) -> Iterator[tuple[str, int, Array]]:
        for low, high, first, last in overlaps(self.edges, start, stop):
            path = self.band_path(low, high)
            array = ZarrArray.open(store, f"{path}/indptr").expecting("int64", (high - low + 1,))
            indptr = array.read(store, first - low, last - low + 1)
            lengths = np.diff(indptr)
            if indptr.min() < 0 or lengths.min(initial=0) < 0 or lengths.max(initial=0) > self.columns:
                raise array.invalid("its array holds no row starts of a sparse matrix")
            yield path, first, indptr

    def _check(self, path: str, band: Band) -> None:
        """A run folder may come from anyone, and the kernels check no bounds."""
        if not band.has_columns_within(self.columns):
            raise InvalidFileError(metadata_key(f"{path}/indices"), "its array holds columns out of range or of order")
        if self.dtype == "int64" and not 0 < band.data.min(initial=1) <= band.data.max(initial=1) < _LARGEST_COUNT:
            raise InvalidFileError(metadata_key(f"{path}/data"), "its array holds numbers that are no counts")


def write_band(store: Store, path: str, batches: Iterable[Band], dtype: str) -> int:
    """Store batches of rows as one band, and return its number of cells."""
    indices = Appender(store, f"{path}/indices", "int32")
    data = Appender(store, f"{path}/data", dtype)
    lengths = []
    for batch in batches:
        lengths.append(np.diff(batch.indptr))
        indices.append(batch.indices)
        data.append(batch.data)
    indices.close()
    data.close()
    save(store, f"{path}/indptr", offsets(np.concatenate(lengths)))
    return data.size
