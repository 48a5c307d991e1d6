"""What scipy.sparse.save_npz writes: a zip of npy arrays, which are read side by side and never unpickled."""

import contextlib
import functools
import math
import tokenize
import zipfile
from collections.abc import Iterator

import numpy as np

from tallyvec.corpus.containers.members import Stream, reporting_damage
from tallyvec.corpus.counts.cells import (
    BATCH_CELLS,
    SAVE_AS_SPARSE,
    WRITE_AGAIN,
    Cells,
    check_shape,
    check_word_count_length,
    check_word_counts,
    checked_cells,
)
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

# Each is the letters of NumPy's dtype kinds, and their name in a message.
_INTEGERS = ("iu", "integers")
_REALS = ("biuf", "real numbers")
_TEXT = ("SU", "text")
_LARGEST_DESCRIPTION = 256  # bytes; the members `format` and `shape` are read whole
_LAYOUTS = ("csr", "csc", "coo")
_AXES = 2

_Indices = Iterator[tuple[Array, Array]]


class _Member:
    """One array of the archive, read in the order in which it is stored."""

    def __init__(self, name: str, archive: zipfile.ZipFile, key: str, kinds: tuple[str, str]) -> None:
        self.place = f"{name}, member {key}.npy"
        try:
            entry = archive.getinfo(f"{key}.npy")
            self._file = archive.open(entry)
        except KeyError:
            raise InputError(f"{name} has no member {key}.npy, so it is no sparse matrix. {SAVE_AS_SPARSE}") from None
        except (RuntimeError, NotImplementedError):
            raise InputError(f"{self.place}: it is encrypted or has a rare compression. {SAVE_AS_SPARSE}") from None
        self.shape, self.is_fortran, self.dtype = self._read_header()
        self.size = math.prod(self.shape)
        letters, meaning = kinds
        if self.dtype.kind not in letters:
            raise InputError(f"{self.place}: it holds {self.dtype}, not {meaning}. Convert it, and save it again.")
        # With this, reading the last item reaches the member's end, where zipfile tests the checksum.
        if self._file.tell() + self.size * self.dtype.itemsize != entry.file_size:
            raise self.damaged(f"its {entry.file_size:,} bytes do not fit its shape {self.shape}")

    def _read_header(self) -> tuple[tuple[int, ...], bool, np.dtype]:
        try:
            if np.lib.format.read_magic(self._file) == (1, 0):
                return np.lib.format.read_array_header_1_0(self._file)
            return np.lib.format.read_array_header_2_0(self._file)
        except (SyntaxError, TypeError, tokenize.TokenError):
            raise self.damaged("its header cannot be read") from None

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}, so the file is truncated or damaged. {WRITE_AGAIN}")

    def expect_shape(self, *shape: int) -> None:
        if self.shape != shape:
            raise self.damaged(f"its shape is {self.shape} where the matrix needs {shape}")

    def read(self, items: int) -> Array:
        return np.frombuffer(self._file.read(items * self.dtype.itemsize), self.dtype, count=items)

    def batches(self, items: int, step: int = BATCH_CELLS) -> Iterator[Array]:
        for start in range(0, items, step):
            yield self.read(min(step, items - start))

    def integers(self) -> Array:
        whole = np.empty(self.size, np.int64)
        for number, batch in enumerate(self.batches(self.size)):
            whole[number * BATCH_CELLS :][: len(batch)] = batch
        return whole

    def description(self) -> list:
        if self.size * self.dtype.itemsize > _LARGEST_DESCRIPTION:
            raise self.damaged(f"its shape {self.shape} is too large")
        return self.read(self.size).tolist()


class _Matrix:
    def __init__(self, name: str, archive: zipfile.ZipFile, words: int) -> None:
        self._name = name
        self._words = words
        self._names = archive.namelist()
        self._member = functools.partial(_Member, name, archive)
        self._layout = self._read_layout()
        check_shape(name, tuple(self._member("shape", _INTEGERS).description()), words)

    def _read_layout(self) -> str:
        if not any(name.endswith(".npy") for name in self._names):
            raise InputError(f"{self._name} is a zip archive, but no npz. Unpack it, and name the file of counts.")
        if "format.npy" not in self._names:
            raise InputError(f"{self._name} is an npz of dense arrays, not a sparse matrix. {SAVE_AS_SPARSE}")
        stored = self._member("format", _TEXT).description()
        layout = " ".join(item.decode("latin-1") if isinstance(item, bytes) else item for item in stored)
        if layout not in _LAYOUTS:
            raise InputError(f"{self._name} has SciPy's {layout} format, not csr, csc or coo. {SAVE_AS_SPARSE}")
        return layout

    def word_counts(self) -> Array | None:
        if "word_counts.npy" not in self._names:
            return None
        member = self._member("word_counts", _INTEGERS)
        check_word_count_length(member.place, member.size, self._words)
        counts = member.integers()
        check_word_counts(member.place, counts)
        return counts

    def cells(self) -> Iterator[Cells]:
        data = self._member("data", _REALS)
        data.expect_shape(data.size)
        indices = self._coordinates(data.size) if self._layout == "coo" else self._compressed(data.size)
        for number, ((rows, columns), values) in enumerate(zip(indices, data.batches(data.size), strict=True)):
            place = functools.partial(self._place, number * BATCH_CELLS)
            yield checked_cells(rows, columns, values, words=self._words, first_index=0, place=place)

    def _place(self, done: int, at: int) -> str:
        return f"{self._name}, cell {done + at + 1:,}"

    def _vector(self, key: str, length: int) -> _Member:
        member = self._member(key, _INTEGERS)
        member.expect_shape(length)
        return member

    def _compressed(self, cells: int) -> _Indices:
        member = self._vector("indptr", self._words + 1)
        indptr = member.integers()
        if indptr[0] != 0 or indptr[-1] != cells or np.any(indptr[1:] < indptr[:-1]):
            raise member.damaged(f"it does not rise from 0 to the {cells:,} cells")
        for number, minor in enumerate(self._vector("indices", cells).batches(cells)):
            positions = number * BATCH_CELLS + np.arange(len(minor))
            major = np.searchsorted(indptr, positions, side="right") - 1
            yield (major, minor) if self._layout == "csr" else (minor, major)

    def _coordinates(self, cells: int) -> _Indices:
        if "coords.npy" in self._names:
            return self._stacked_coordinates(cells)
        return zip(self._vector("row", cells).batches(cells), self._vector("col", cells).batches(cells), strict=True)

    def _stacked_coordinates(self, cells: int) -> _Indices:
        rows = self._member("coords", _INTEGERS)
        rows.expect_shape(_AXES, cells)
        if rows.is_fortran:
            pairs = rows.batches(_AXES * cells, _AXES * BATCH_CELLS)
            return ((batch[::_AXES], batch[1::_AXES]) for batch in pairs)
        columns = self._member("coords", _INTEGERS)
        for _ in columns.batches(cells):  # past the rows; a seek would turn the checksum off
            pass
        return zip(rows.batches(cells), columns.batches(cells), strict=True)


def read_cells(stream: Stream, words: int) -> Iterator[Cells]:
    with _open_matrix(stream, words) as matrix:
        yield from matrix.cells()


def read_word_counts(stream: Stream, words: int) -> Array | None:
    with _open_matrix(stream, words) as matrix:
        return matrix.word_counts()


@contextlib.contextmanager
def _open_matrix(stream: Stream, words: int) -> Iterator[_Matrix]:
    with reporting_damage(stream.name), stream.random_access() as whole, zipfile.ZipFile(whole) as archive:
        yield _Matrix(stream.name, archive, words)
