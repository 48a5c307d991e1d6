"""A sparse matrix is stored in bands of rows, and each band as the three Zarr arrays of the CSR format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tallyvec.kernels.arrays import Array, Band, offsets
from tallyvec.store.arrays.blocks import Edges, balanced_edges, overlaps, spans
from tallyvec.store.arrays.dense import (
    DTYPES,
    Appender,
    ArrayCursor,
    ZarrArray,
    declare_group,
    open_all,
    read_rows,
    save,
)
from tallyvec.store.arrays.metadata import read_metadata
from tallyvec.store.documents import MALFORMED
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.layout import metadata_key
from tallyvec.store.read_ahead import BYTES_AHEAD, read_ahead

SCAN_CELLS = 1 << 20
_BAND_ARRAYS = ("indptr", "indices", "data")
_LARGEST_COUNT = 1 << 59  # so that no sum of 16 overflows


@dataclass(frozen=True)
class Matrix:
    """An instance describes one stored matrix, whose bands lie between `edges`. It holds none of the cells."""

    path: str
    edges: Edges
    columns: int
    dtype: str
    denominator: int = 1  # a cell's value is the stored one divided by this
    symmetric: bool = False
    band_paths: tuple[str, ...] = ()  # the bands' paths, if they are not the usual `rows-START-STOP`
    arrays: dict[str, ZarrArray] = field(default_factory=dict, repr=False, compare=False)  # already open, by path

    @classmethod
    def open(cls, store: Store, path: str, words: int | None = None) -> Self:
        """Open a square matrix, which must have a row for each of `words` if that is given."""
        found = read_metadata(store, path)["attributes"]
        try:
            rows, columns = found["shape"]
            edges = tuple(found["band_edges"])
            matrix = cls(path, edges, columns, found["dtype"], found["denominator"], found["symmetric"])
            is_square = rows == columns == matrix.rows == (words or rows)
            has_bands = edges[0] == 0 and all(start < stop for start, stop in spans(edges))
            is_valid = is_square and has_bands and matrix.dtype in DTYPES and matrix.denominator > 0
        except MALFORMED:
            is_valid = False
        if not is_valid:
            raise InvalidFileError(metadata_key(path), "it does not describe a matrix of this run's words")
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
        return band_path(self.path, start, stop)

    def for_rows(self, start: int, stop: int) -> Self:
        """Return the matrix with the metadata of only these rows' bands, to keep a task small."""
        if not self.arrays:
            return self
        paths = _paths(_bands([self], start, stop))
        return replace(self, arrays={path: self.arrays[path] for path in paths})

    def row_lengths(self, store: Store, start: int = 0, stop: int | None = None) -> Array:
        return summed_row_lengths(store, [self], start, self.rows if stop is None else stop)

    def read(self, store: Store, start: int, stop: int, out: tuple[Array, Array] | None = None) -> Band:
        """Read any range of rows, into the arrays `out` for its columns and values if they are given."""
        indptrs, indices, data = read_stacked(store, [self], start, stop, out)
        return Band(indptrs[0], indices, data)

    def scan(self, store: Store, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Band]]:
        """Yield the rows in batches of about SCAN_CELLS cells, each with the number of its first row."""
        bands = _bands([self], start, self.rows if stop is None else stop)
        for band, (pointers, indices, data) in zip(bands, _open(store, bands), strict=True):
            [indptr] = _pointers(store, [band], [[pointers]])
            cells = int(indptr[0]), int(indptr[-1])
            with (
                read_ahead(store, indices.files(*cells), BYTES_AHEAD // 2) as for_indices,
                read_ahead(store, data.files(*cells), BYTES_AHEAD // 2) as for_data,
            ):
                columns = ArrayCursor(for_indices, indices.expecting("int32"), cells[0])
                values = ArrayCursor(for_data, data.expecting(self.dtype), cells[0])
                for low, high in spans(balanced_edges(np.diff(indptr) + 1, SCAN_CELLS)):
                    size = int(indptr[high] - indptr[low])
                    batch = Band(indptr[low : high + 1] - indptr[low], columns.take(size), values.take(size))
                    self.check(band.path, batch)
                    yield band.start + low, batch

    def check(self, path: str, band: Band) -> None:
        """Refuse impossible cells. A run folder may come from anyone, and the kernels check no bounds."""
        if not band.has_columns_within(self.columns):
            raise InvalidFileError(metadata_key(f"{path}/indices"), "its array holds columns out of range or of order")
        if self.dtype == "int64" and not 0 < band.data.min(initial=1) <= band.data.max(initial=1) < _LARGEST_COUNT:
            raise InvalidFileError(metadata_key(f"{path}/data"), "its array holds numbers that cannot be counts")


def band_path(matrix: str, start: int, stop: int) -> str:
    return f"{matrix}/rows-{start}-{stop}"


@dataclass(frozen=True)
class _BandRows:
    """The rows `start:stop` are to be read from the stored band that has the rows `low:high`."""

    matrix: Matrix
    term: int  # the matrix's place among those that are read together
    low: int
    high: int
    start: int
    stop: int

    @property
    def path(self) -> str:
        return self.matrix.band_path(self.low, self.high)


def _bands(matrices: Sequence[Matrix], start: int, stop: int) -> list[_BandRows]:
    return [
        _BandRows(matrix, term, *rows)
        for term, matrix in enumerate(matrices)
        for rows in overlaps(matrix.edges, start, stop)
    ]


def _paths(bands: Sequence[_BandRows], names: Sequence[str] = _BAND_ARRAYS) -> list[str]:
    return [f"{band.path}/{name}" for band in bands for name in names]


def _open(store: Store, bands: Sequence[_BandRows], names: Sequence[str] = _BAND_ARRAYS) -> list[list[ZarrArray]]:
    """Return the arrays of these names for each band, and open those that are not open yet."""
    unopened = _paths([band for band in bands if not band.matrix.arrays], names)
    opened = dict(zip(unopened, open_all(store, unopened), strict=True))
    return [[(band.matrix.arrays or opened)[path] for path in _paths([band], names)] for band in bands]


def with_metadata(store: Store, matrices: Sequence[Matrix]) -> list[Matrix]:
    """Open the arrays of matrices of one size, so that not every task has to fetch the same remote metadata."""
    if store.is_local or not matrices:
        return list(matrices)
    opened = [replace(matrix, arrays={}) for matrix in matrices]
    bands = _bands(opened, 0, opened[0].rows)
    for band, arrays in zip(bands, _open(store, bands), strict=True):
        band.matrix.arrays.update((array.path, array) for array in arrays)
    return opened


def _pointers(store: Store, bands: Sequence[_BandRows], opened: Sequence[Sequence[ZarrArray]]) -> Iterator[Array]:
    """Yield the checked `indptr` of each band's rows, given the band's open arrays."""
    ranges = [
        (array.expecting("int64", (band.high - band.low + 1,)), band.start - band.low, band.stop - band.low + 1)
        for band, (array, *_) in zip(bands, opened, strict=True)
    ]
    for band, (array, *_), indptr in zip(bands, opened, read_rows(store, ranges), strict=True):
        lengths = np.diff(indptr)
        if indptr.min() < 0 or lengths.min(initial=0) < 0 or lengths.max(initial=0) > band.matrix.columns:
            raise array.invalid("its array does not hold the row pointers of a sparse matrix")
        del lengths
        yield indptr


def summed_row_lengths(store: Store, matrices: Sequence[Matrix], start: int, stop: int) -> Array:
    """Return the number of cells that each row has in all the matrices together."""
    bands = _bands(matrices, start, stop)
    lengths = np.zeros(stop - start, np.int64)
    pointers = _pointers(store, bands, _open(store, bands, ["indptr"]))
    for band, indptr in zip(bands, pointers, strict=True):
        lengths[band.start - start : band.stop - start] += np.diff(indptr)
    return lengths


def read_stacked(
    store: Store, matrices: Sequence[Matrix], start: int, stop: int, out: tuple[Array, Array] | None = None
) -> tuple[Array, Array, Array]:
    """Read the same rows of several matrices, as an `indptr` for each into shared `indices` and `data`."""
    bands = _bands(matrices, start, stop)
    opened = _open(store, bands)
    indptrs = np.zeros((len(matrices), stop - start + 1), np.int64)
    places = [indptrs[each.term, each.start - start : each.stop - start + 1] for each in bands]
    stored_cells = []
    size = 0
    for place, stored in zip(places, _pointers(store, bands, opened), strict=True):
        np.add(stored, size - stored[0], out=place)
        stored_cells.append((int(stored[0]), int(stored[-1])))
        size = int(place[-1])

    indices, data = out or (np.empty(size, np.int32), np.empty(size, matrices[0].dtype))
    ranges = [(array, cells) for arrays, cells in zip(opened, stored_cells, strict=True) for array in arrays[1:]]
    with read_ahead(store, (file for array, cells in ranges for file in array.files(*cells))) as source:
        for band, (_, columns, values), cells, place in zip(bands, opened, stored_cells, places, strict=True):
            own = slice(place[0], place[-1])
            columns.read(source, *cells, indices[own])
            values.read(source, *cells, data[own])
            band.matrix.check(band.path, Band(place - place[0], indices[own], data[own]))
    return indptrs, indices, data


def copy_band(store: Store, source: str, target: str) -> int:
    """Copy a stored band without decoding it, and return its number of cells."""
    *_, data = [ZarrArray.open(store, f"{source}/{name}").copy(store, f"{target}/{name}") for name in _BAND_ARRAYS]
    return data.shape[0]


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
