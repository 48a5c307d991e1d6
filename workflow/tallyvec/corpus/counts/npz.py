"""`scipy.sparse.save_npz` writes a zip of npy arrays, which are read here side by side, in batches.

`scipy.sparse.load_npz` would hold the whole matrix in memory.
"""

import functools
import math
import tokenize
import zipfile
from collections.abc import Iterator

import numpy as np

from tallyvec.corpus.counts import cells
from tallyvec.corpus.counts.cells import BATCH_CELLS, SAVE_AS_SPARSE, Cells
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

_DTYPE_KINDS = {"integers": "iu", "real numbers": "biuf", "text": "SU"}


class _NpyMember:
    """A member is one array of an npz. It is read in order, and never unpickled."""

    def __init__(self, name: str, archive: zipfile.ZipFile, key: str, holds: str = "integers") -> None:
        self.place = f"{name}, member {key}.npy"
        npy = np.lib.format
        try:
            self._file = archive.open(f"{key}.npy")
            is_version_1 = npy.read_magic(self._file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
            self.shape, self.is_fortran, self.dtype = read_header(self._file)
        except KeyError:
            raise InputError(f"{name} has no member {key}.npy, so it is no sparse matrix. {SAVE_AS_SPARSE}") from None
        except RuntimeError:
            raise InputError(f"{self.place}: it is encrypted or has a rare compression. {SAVE_AS_SPARSE}") from None
        except (SyntaxError, TypeError, tokenize.TokenError):
            raise self.damaged("its header cannot be read") from None
        self.size = math.prod(self.shape)
        if self.dtype.kind not in _DTYPE_KINDS[holds]:
            raise InputError(f"{self.place}: it holds {self.dtype}, not {holds}. Convert it, and save it again.")
        # zipfile tests the checksum only at the member's end, so the last item must end there.
        if self._file.tell() + self.size * self.dtype.itemsize != archive.getinfo(f"{key}.npy").file_size:
            raise self.damaged(f"its size does not fit its shape {self.shape}")

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}, so the file is truncated or damaged. {cells.WRITE_AGAIN}")

    def with_shape(self, *shape: int) -> "_NpyMember":
        if self.shape != shape:
            raise self.damaged(f"its shape is {self.shape} where the matrix needs {shape}")
        return self

    def batches(self, items: int, step: int = BATCH_CELLS) -> Iterator[Array]:
        for start in range(0, items, step):
            count = min(step, items - start)
            yield np.frombuffer(self._file.read(count * self.dtype.itemsize), self.dtype, count)

    def integers(self) -> Array:
        whole = np.empty(self.size, np.int64)
        for number, batch in enumerate(self.batches(self.size)):
            whole[number * BATCH_CELLS :][: len(batch)] = batch
        return whole

    def short_list(self) -> list:
        if self.size * self.dtype.itemsize > 256:
            raise self.damaged(f"its shape {self.shape} is too large")
        return [item for batch in self.batches(self.size) for item in batch.tolist()]


class NpzReader:
    """The reader checks a matrix's format and shape at once, and reads its cells on demand."""

    def __init__(self, name: str, archive: zipfile.ZipFile, words: int) -> None:
        self._name, self._words, self._names = name, words, archive.namelist()
        self._member = functools.partial(_NpyMember, name, archive)
        if not any(member.endswith(".npy") for member in self._names):
            raise InputError(f"{name} is a zip archive, but no npz. Unpack it, and name the file of counts.")
        if "format.npy" not in self._names:
            raise InputError(f"{name} is an npz of dense arrays, not a sparse matrix. {SAVE_AS_SPARSE}")
        stored = self._member("format", "text").short_list()
        self._format = " ".join(item.decode("latin-1") if isinstance(item, bytes) else item for item in stored)
        if self._format not in ("csr", "csc", "coo"):
            raise InputError(f"{name} has SciPy's {self._format} format, not csr, csc or coo. {SAVE_AS_SPARSE}")
        cells.check_shape(name, tuple(self._member("shape").short_list()), words)

    def word_counts(self) -> Array | None:
        if "word_counts.npy" not in self._names:
            return None
        member = self._member("word_counts")
        return cells.checked_word_counts(member.place, member.size, self._words, member.integers)

    def batches(self) -> Iterator[Cells]:
        def place(at: int) -> str:
            return f"{self._name}, cell {done + at + 1:,}"

        data = self._member("data", "real numbers")
        size, done = data.size, 0
        indices = self._coordinates(size) if self._format == "coo" else self._compressed_indices(size)
        for (rows, columns), values in zip(indices, data.with_shape(size).batches(size), strict=True):
            yield cells.checked_cells(rows, columns, values, self._words, 0, place)
            done += len(values)

    def _compressed_indices(self, size: int) -> Iterator[tuple[Array, Array]]:
        member = self._member("indptr").with_shape(self._words + 1)
        indptr = member.integers()
        if indptr[0] != 0 or indptr[-1] != size or np.any(indptr[1:] < indptr[:-1]):
            raise member.damaged(f"it does not rise from 0 to the {size:,} cells")
        for number, minor in enumerate(self._member("indices").with_shape(size).batches(size)):
            major = np.searchsorted(indptr, number * BATCH_CELLS + np.arange(len(minor)), side="right") - 1
            yield (major, minor) if self._format == "csr" else (minor, major)

    def _coordinates(self, size: int) -> Iterator[tuple[Array, Array]]:
        if "coords.npy" not in self._names:
            rows, columns = self._member("row").with_shape(size), self._member("col").with_shape(size)
        elif (rows := self._member("coords").with_shape(2, size)).is_fortran:
            return ((pairs[::2], pairs[1::2]) for pairs in rows.batches(2 * size, 2 * BATCH_CELLS))
        else:
            columns = self._member("coords")
            for _ in columns.batches(size):  # past the rows; a seek would turn the checksum off
                pass
        return zip(rows.batches(size), columns.batches(size), strict=True)
