"""Sparse matrices stored as bands of rows, each band three Zarr arrays in CSR form."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tallyvec.kernels.arrays import Array, Band, offsets
from tallyvec.store.arrays import DTYPES, Appender, Cursor, ZarrArray, declare_group, open_all, save
from tallyvec.store.blocks import Edges, balanced_edges, overlaps, spans
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.layout import metadata_key
from tallyvec.store.metadata import read_metadata
from tallyvec.store.read_ahead import BYTES_AHEAD, read_ahead

SCAN_CELLS = 1 << 20
_BAND_ARRAYS = ("indptr", "indices", "data")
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
    arrays: dict[str, ZarrArray] = field(default_factory=dict, repr=False, compare=False)  # already open, by path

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

    def for_rows(self, start: int, stop: int) -> Self:
        """The matrix for a task that reads only these rows. It carries no other band's metadata."""
        if not self.arrays:
            return self
        paths = _paths(_stretches([self], start, stop), _BAND_ARRAYS)
        return replace(self, arrays={path: self.arrays[path] for path in paths})

    def row_lengths(self, store: Store, start: int = 0, stop: int | None = None) -> Array:
        return summed_row_lengths(store, [self], start, self.rows if stop is None else stop)

    def read(self, store: Store, start: int, stop: int, out: tuple[Array, Array] | None = None) -> Band:
        """Any range of rows, whatever the bands. `out` gives the arrays for its columns and values."""
        indptrs, indices, data = read_stacked(store, [self], start, stop, out)
        return Band(indptrs[0], indices, data)

    def scan(self, store: Store, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Band]]:
        """Rows in order, as each batch's first row and about SCAN_CELLS cells."""
        stretches = _stretches([self], start, self.rows if stop is None else stop)
        for stretch, (pointers, indices, data) in zip(stretches, _open(store, stretches, _BAND_ARRAYS), strict=True):
            indptr = stretch.read_pointers(store, pointers)
            cells = int(indptr[0]), int(indptr[-1])
            with (
                read_ahead(store, indices.files(*cells), BYTES_AHEAD // 2) as for_indices,
                read_ahead(store, data.files(*cells), BYTES_AHEAD // 2) as for_data,
            ):
                columns = Cursor(for_indices, indices.expecting("int32"), cells[0])
                values = Cursor(for_data, data.expecting(self.dtype), cells[0])
                for low, high in spans(balanced_edges(np.diff(indptr) + 1, SCAN_CELLS)):
                    size = int(indptr[high] - indptr[low])
                    batch = Band(indptr[low : high + 1] - indptr[low], columns.take(size), values.take(size))
                    self.check(stretch.path, batch)
                    yield stretch.start + low, batch

    def check(self, path: str, band: Band) -> None:
        """A run folder may come from anyone, and the kernels check no bounds."""
        if not band.has_columns_within(self.columns):
            raise InvalidFileError(metadata_key(f"{path}/indices"), "its array holds columns out of range or of order")
        if self.dtype == "int64" and not 0 < band.data.min(initial=1) <= band.data.max(initial=1) < _LARGEST_COUNT:
            raise InvalidFileError(metadata_key(f"{path}/data"), "its array holds numbers that are no counts")


@dataclass(frozen=True)
class _Stretch:
    """The rows `start:stop` of the stored band `low:high`."""

    matrix: Matrix
    term: int  # which of several matrices that is
    low: int
    high: int
    start: int
    stop: int

    @property
    def path(self) -> str:
        return self.matrix.band_path(self.low, self.high)

    @property
    def pointer_rows(self) -> tuple[int, int]:
        return self.start - self.low, self.stop - self.low + 1

    def read_pointers(self, store: Store, array: ZarrArray) -> Array:
        indptr = array.expecting("int64", (self.high - self.low + 1,)).read(store, *self.pointer_rows)
        lengths = np.diff(indptr)
        if indptr.min() < 0 or lengths.min(initial=0) < 0 or lengths.max(initial=0) > self.matrix.columns:
            raise array.invalid("its array holds no row starts of a sparse matrix")
        return indptr


def _stretches(matrices: Sequence[Matrix], start: int, stop: int) -> list[_Stretch]:
    return [
        _Stretch(matrix, term, *rows)
        for term, matrix in enumerate(matrices)
        for rows in overlaps(matrix.edges, start, stop)
    ]


def _open(store: Store, stretches: Sequence[_Stretch], names: Sequence[str]) -> list[list[ZarrArray]]:
    """The arrays of these names, by stretch."""
    unopened = _paths([stretch for stretch in stretches if not stretch.matrix.arrays], names)
    opened = dict(zip(unopened, open_all(store, unopened), strict=True))
    return [[(stretch.matrix.arrays or opened)[path] for path in _paths([stretch], names)] for stretch in stretches]


def _paths(stretches: Sequence[_Stretch], names: Sequence[str]) -> list[str]:
    return [f"{stretch.path}/{name}" for stretch in stretches for name in names]


def with_metadata(store: Store, matrices: Sequence[Matrix]) -> list[Matrix]:
    """The matrices with their arrays open, so that not every task has to ask a remote store for the same metadata."""
    if store.is_local:
        return list(matrices)
    paths = [_paths(_stretches([matrix], 0, matrix.rows), _BAND_ARRAYS) for matrix in matrices]
    opened = iter(open_all(store, itertools.chain.from_iterable(paths)))
    return [
        replace(matrix, arrays={path: next(opened) for path in own})
        for matrix, own in zip(matrices, paths, strict=True)
    ]


def _pointers(store: Store, stretches: Sequence[_Stretch], opened: Sequence[Sequence[ZarrArray]]) -> Iterator[Array]:
    pairs = [(stretch, arrays[0]) for stretch, arrays in zip(stretches, opened, strict=True)]
    files = (file for stretch, array in pairs for file in array.files(*stretch.pointer_rows))
    with read_ahead(store, files) as source:
        for stretch, array in pairs:
            yield stretch.read_pointers(source, array)


def summed_row_lengths(store: Store, matrices: Sequence[Matrix], start: int, stop: int) -> Array:
    """The cells that each row has in all the matrices together."""
    stretches = _stretches(matrices, start, stop)
    lengths = np.zeros(stop - start, np.int64)
    for stretch, indptr in zip(
        stretches, _pointers(store, stretches, _open(store, stretches, ["indptr"])), strict=True
    ):
        lengths[stretch.start - start : stretch.stop - start] += np.diff(indptr)
    return lengths


def read_stacked(
    store: Store, matrices: Sequence[Matrix], start: int, stop: int, out: tuple[Array, Array] | None = None
) -> tuple[Array, Array, Array]:
    """The same rows of several matrices: a row of pointers for each, into one array of columns and one of values."""
    stretches = _stretches(matrices, start, stop)
    opened = _open(store, stretches, _BAND_ARRAYS)
    indptrs = np.zeros((len(matrices), stop - start + 1), np.int64)
    places = [indptrs[each.term, each.start - start : each.stop - start + 1] for each in stretches]
    stored_cells = []
    size = 0
    for place, stored in zip(places, _pointers(store, stretches, opened), strict=True):
        np.add(stored, size - stored[0], out=place)
        stored_cells.append((int(stored[0]), int(stored[-1])))
        size = int(place[-1])

    indices, data = out or (np.empty(size, np.int32), np.empty(size, matrices[0].dtype))
    ranges = [(array, cells) for arrays, cells in zip(opened, stored_cells, strict=True) for array in arrays[1:]]
    with read_ahead(store, (file for array, cells in ranges for file in array.files(*cells))) as source:
        for stretch, (_, columns, values), cells, place in zip(stretches, opened, stored_cells, places, strict=True):
            own = slice(place[0], place[-1])
            columns.read(source, *cells, indices[own])
            values.read(source, *cells, data[own])
            stretch.matrix.check(stretch.path, Band(place - place[0], indices[own], data[own]))
    return indptrs, indices, data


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
