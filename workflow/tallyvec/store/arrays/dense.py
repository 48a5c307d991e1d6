"""Dense arrays are stored as Zarr v3, chunked by rows. A missing, damaged or misplaced chunk is an error.

zarr-python opens every array that is written here, but is not used to read them: it reads a missing chunk as zeros, and
its copies and event loop cost more than the codecs do. So chunks go through numcodecs directly.
"""

import contextlib
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import google_crc32c
import numpy as np

from tallyvec.errors import DamagedError
from tallyvec.kernels.arrays import Array, aligned
from tallyvec.store.arrays import metadata
from tallyvec.store.arrays.blobs import CHECKSUM_BYTES, Bundle
from tallyvec.store.documents import MALFORMED, Json, wrong_checksum
from tallyvec.store.folder import InvalidFileError, Store, fill
from tallyvec.store.layout import metadata_key
from tallyvec.store.read_ahead import Wanted, read_ahead

CHUNK_BYTES = 1 << 21
LABELS_IN_A_CHUNK = 100_000
DTYPES = ("uint8", "int32", "int64", "float32", "float64")
# Each request to a remote store is slow, so an appender's chunks there are this many times as large: 2**20 values.
_REMOTE_CHUNK_SCALES = {"int32": 2, "float32": 2, "int64": 4}
_LIKELY_COMPRESSION = {"int64": 8, "int32": 2}  # how many times smaller counts and ids are when compressed
_BLOSC_SIZES = struct.Struct("<4xI4xI")  # in a frame's header: the uncompressed and the compressed size


# Users' pickles of `model.vectors` name the fields of `ZarrArray`, and its method `read`.
@dataclass(frozen=True)
class ZarrArray:
    """An instance describes one stored array. It holds no data and no store, so a task can carry it."""

    path: str
    shape: tuple[int, ...]
    dtype: str
    chunk_rows: int
    compressed: bool
    checksums: str = field(default="", repr=False)  # of the chunks, in order and in hexadecimal, if they are known
    bundle: Bundle | None = field(default=None, repr=False)  # holds its metadata and its small chunks

    @classmethod
    def plan(cls, path: str, shape: tuple[int, ...], dtype: str) -> Self:
        """Describe a new array, in equal chunks of about CHUNK_BYTES. Only integers are worth compressing."""
        chunks = max(1, math.ceil(math.prod(shape) * np.dtype(dtype).itemsize / CHUNK_BYTES))
        return cls(path, shape, dtype, max(1, math.ceil(shape[0] / chunks)), np.dtype(dtype).kind != "f")

    @classmethod
    def open(cls, store: Store, path: str) -> Self:
        return cls._described(path, metadata.read_metadata(store, path))

    @classmethod
    def open_in(cls, bundle: Bundle, path: str) -> Self:
        with bundle.opened(metadata_key(path)) as content:
            return replace(cls._described(path, metadata.parse_metadata(metadata_key(path), content)), bundle=bundle)

    @classmethod
    def _described(cls, path: str, found: Json) -> Self:
        try:
            array = cls(path, *metadata.array_layout(found), found["attributes"].get(metadata.CHUNK_CHECKSUMS, ""))
            is_valid = array.dtype in (*DTYPES, metadata.STRING) and array.chunk_rows > 0 and min(array.shape) >= 0
        except MALFORMED:
            is_valid = False
        if not is_valid:
            raise InvalidFileError(metadata_key(path), "it does not describe one of tallyvec's arrays")
        return array

    def expecting(self, dtype: str, shape: tuple[int, ...] | None = None) -> Self:
        """Return this array if it has this dtype and shape (by default, any one dimension), and raise otherwise."""
        if self.dtype != dtype or self.shape != (shape or self.shape[:1]):
            raise self._mismatch()
        return self

    def invalid(self, reason: str) -> InvalidFileError:
        return InvalidFileError(self.bundle.key if self.bundle else metadata_key(self.path), reason)

    def declare(self, store: Store, checksums: str, dimensions: Sequence[str] | None = None) -> None:
        """Write the metadata, with the checksums that `write` returned for all the chunks."""
        described = metadata.array_metadata(self.shape, self.dtype, self.chunk_rows, self.compressed, dimensions)
        described["attributes"] = {metadata.CHUNK_CHECKSUMS: checksums}
        metadata.write_metadata(store, self.path, described, keep_added=dimensions is not None)

    def write(self, store: Store, start: int, rows: Array) -> str:
        """Write whole chunks from row `start` on, and return their checksums. Only the array's last may be short."""
        if start % self.chunk_rows or (len(rows) % self.chunk_rows and start + len(rows) != self.shape[0]):
            raise ValueError(f"rows {start} to {start + len(rows)} of {self.path} are not whole chunks")
        checksums = []
        for at in range(0, len(rows), self.chunk_rows):
            content = self._encode(rows[at : at + self.chunk_rows])
            checksum = _checksum(content)
            store.write(self._key((start + at) // self.chunk_rows), content.data, checksum)
            checksums.append(checksum.hex())
        return "".join(checksums)

    def read(self, store: Store, start: int = 0, stop: int | None = None, out: Array | None = None) -> Array:
        stop = self.shape[0] if stop is None else stop
        if not 0 <= start <= stop <= self.shape[0]:
            raise self.invalid(f"it describes {self.shape[0]} rows, and rows {start} to {stop} are needed")
        if self.dtype not in DTYPES:
            raise self.invalid("it describes text, where numbers are needed")
        shape = (stop - start, *self.shape[1:])
        if out is None:
            out = aligned(shape, self.dtype)
        elif out.dtype != self.dtype or out.shape != shape:
            raise self._mismatch()
        row = start
        with read_ahead(store, self.files(start, stop)) as source:
            while row < stop:
                index, skip = divmod(row, self.chunk_rows)
                target = out[row - start : row - start + self.chunk_rows - skip]
                if len(target) == self.chunk_rows:
                    self._read_chunk(source, index, target)
                else:
                    chunk = self._read_chunk(source, index, np.empty(self._chunk_shape, self.dtype))
                    target[:] = chunk[skip : skip + len(target)]
                    del chunk
                row += len(target)
        return out

    def copy(self, store: Store, path: str) -> Self:
        """Copy the chunks to another path as they are, after checking them, and return the new array."""
        copied = replace(self, path=path)
        with read_ahead(store, self.files()) as source:
            for index in range(math.ceil(self.shape[0] / self.chunk_rows)):
                content = source.read(self._key(index))
                self.check_position(index, split_chunk(self._key(index), content)[1])
                store.write(copied._key(index), content)
        copied.declare(store, self.checksums)
        return copied

    def chunks(self, store: Store) -> Iterator[Array]:
        starts = range(0, self.shape[0], self.chunk_rows)
        return read_rows(store, [(self, start, min(start + self.chunk_rows, self.shape[0])) for start in starts])

    def files(self, start: int = 0, stop: int | None = None) -> Iterator[Wanted]:
        """Yield the key and likely size of each file that holds some of these rows, for `read_ahead`."""
        stop = self.shape[0] if stop is None else min(stop, self.shape[0])
        if not 0 <= start < stop or self.dtype not in DTYPES:
            return
        size = math.prod(self._chunk_shape) * np.dtype(self.dtype).itemsize // _LIKELY_COMPRESSION.get(self.dtype, 1)
        for index in range(start // self.chunk_rows, math.ceil(stop / self.chunk_rows)):
            if not (self.bundle and self._key(index) in self.bundle.files):
                yield self._key(index), size

    def check_position(self, index: int, checksum: bytes) -> None:
        """Refuse a chunk that is intact but was copied from another place."""
        if self.checksums and not self.checksums.startswith(checksum.hex(), index * 2 * CHECKSUM_BYTES):
            raise DamagedError(self._key(index), "it is not the chunk that was written here")

    def _mismatch(self) -> InvalidFileError:
        return self.invalid(f"it describes {self.dtype} of shape {self.shape}, which does not fit the run")

    def _encode(self, rows: Array) -> Array:
        from numcodecs import VLenUTF8, blosc

        if self.dtype == metadata.STRING:
            padded = np.append(rows, np.full(self.chunk_rows - len(rows), "", object))
            return np.frombuffer(VLenUTF8().encode(padded), np.uint8)
        chunk = np.ascontiguousarray(rows, self.dtype)
        if len(rows) < self.chunk_rows:
            chunk = np.zeros(self._chunk_shape, self.dtype)
            chunk[: len(rows)] = rows
        values = chunk.reshape(-1)
        if not self.compressed:
            return values.view(np.uint8)
        return np.frombuffer(blosc.compress(values, b"lz4", metadata.COMPRESSION_LEVEL, blosc.SHUFFLE), np.uint8)

    def _read_chunk(self, store: Store, index: int, out: Array) -> Array:
        key = self._key(index)
        target = np.frombuffer(out.data.cast("B"), np.uint8)
        if self.bundle and key in self.bundle.files:
            with self.bundle.opened(key) as content:
                self._decode(index, content, target)
        elif self.compressed:
            self._decode(index, store.read(key), target)
        else:
            self._check_raw(index, target, store.read_into(key, target.data))
        return out

    def _decode(self, index: int, content: bytes, target: Array) -> None:
        if self.compressed:
            frame, checksum = split_chunk(self._key(index), content)
            self.check_position(index, checksum)
            _decompress(self._key(index), frame, target)
        else:
            self._check_raw(index, target, fill(target.data, content))

    def _check_raw(self, index: int, values: Array, checksum: bytes) -> None:
        if checksum != _checksum(values):
            raise DamagedError(self._key(index), "its checksum is wrong")
        self.check_position(index, checksum)

    @property
    def _chunk_shape(self) -> tuple[int, ...]:
        return (self.chunk_rows, *self.shape[1:])

    def _key(self, index: int) -> str:
        return f"{self.path}/c.{index}" + ".0" * (len(self.shape) - 1)


class ArrayCursor:
    """A cursor reads a one-dimensional array from front to back, and fetches each chunk once."""

    def __init__(self, store: Store, array: ZarrArray, start: int) -> None:
        self._store = store
        self._array = array
        self._next = start
        self._held = np.empty(0, array.dtype)  # the rest of a chunk, from `_next` on

    def skip_to(self, start: int) -> None:
        self._held = self._held[start - self._next :]
        self._next = start

    def take(self, count: int) -> Array:
        values = np.empty(count, self._array.dtype)
        held = min(count, len(self._held))
        values[:held] = self._held[:held]
        self._held = self._held[held:]
        start = self._next + held
        self._next += count
        if held == count:
            return values

        chunk_rows = self._array.chunk_rows
        last_chunk = (self._next - 1) // chunk_rows * chunk_rows
        if start < last_chunk:
            self._array.read(self._store, start, last_chunk, values[held : held + last_chunk - start])
            start = last_chunk
        self._held = np.empty(0, values.dtype)  # frees the previous chunk
        end = max(self._next, min(last_chunk + chunk_rows, self._array.shape[0]))
        chunk = self._array.read(self._store, last_chunk, end)
        values[start - self._next :] = chunk[start - last_chunk : self._next - last_chunk]
        self._held = chunk[self._next - last_chunk :]
        return values


class Appender:
    """An appender writes a one-dimensional array of unknown length, and buffers one chunk at a time."""

    def __init__(self, store: Store, path: str, dtype: str) -> None:
        self.size = 0
        self._store = store
        scale = 1 if store.is_local else _REMOTE_CHUNK_SCALES.get(dtype, 1)
        chunk_rows = scale * CHUNK_BYTES // np.dtype(dtype).itemsize
        self._array = replace(ZarrArray.plan(path, (0,), dtype), chunk_rows=chunk_rows)
        self._chunk = np.empty(self._array.chunk_rows, dtype)
        self._checksums = ""

    def append(self, values: Array) -> None:
        while len(values):
            filled = self.size % len(self._chunk)
            taken = values[: len(self._chunk) - filled]
            if len(taken) < len(self._chunk):
                self._chunk[filled : filled + len(taken)] = taken
            if filled + len(taken) == len(self._chunk):
                self._checksums += self._array.write(self._store, self.size - filled, self._chunk if filled else taken)
            self.size += len(taken)
            values = values[len(taken) :]

    def close(self) -> None:
        array = replace(self._array, shape=(self.size,), chunk_rows=max(1, min(self.size, len(self._chunk))))
        filled = self.size % len(self._chunk)
        self._checksums += array.write(self._store, self.size - filled, self._chunk[:filled])
        array.declare(self._store, self._checksums)


def _checksum(content: Array) -> bytes:
    return google_crc32c.value(content).to_bytes(CHECKSUM_BYTES, "little")


def split_chunk(key: str, content: bytes) -> tuple[Array, bytes]:
    """Check a chunk file, and return its body and its checksum."""
    body = np.frombuffer(content, np.uint8)[:-CHECKSUM_BYTES]
    checksum = content[-CHECKSUM_BYTES:]
    if not len(body) or _checksum(body) != checksum:
        raise wrong_checksum(key, content)
    return body, checksum


def _decompress(key: str, frame: Array, out: Array) -> None:
    from numcodecs import blosc

    with contextlib.suppress(struct.error, RuntimeError):
        if _BLOSC_SIZES.unpack_from(frame.data) == (len(out), len(frame)):  # Blosc trusts these sizes
            blosc.decompress(frame, out)
            return
    raise InvalidFileError(key, "it does not decompress to a chunk of its array")


def save(store: Store, path: str, values: Array, dimensions: Sequence[str] | None = None) -> None:
    array = ZarrArray.plan(path, values.shape, values.dtype.name)
    array.declare(store, array.write(store, 0, values), dimensions)


def save_labels(store: Store, group: str, dimension: str, text: Array) -> None:
    """Save the lines of UTF-8 `text` as strings, which xarray takes for the labels of the dimension of that name."""
    starts = np.append(0, np.flatnonzero(text == ord("\n")) + 1)
    size = len(starts) - 1
    array = ZarrArray(f"{group}/{dimension}", (size,), metadata.STRING, min(size, LABELS_IN_A_CHUNK), compressed=False)
    checksums = ""
    for start in range(0, size, array.chunk_rows):
        stop = min(size, start + array.chunk_rows)
        labels = text[starts[start] : starts[stop] - 1].tobytes().decode().split("\n")
        checksums += array.write(store, start, np.array(labels, object))
    array.declare(store, checksums, [dimension])


def save_batches(store: Store, path: str, dtype: str, batches: Iterable[Array]) -> int:
    """Store the batches as one array, and return its length."""
    array = Appender(store, path, dtype)
    for batch in batches:
        array.append(batch)
    array.close()
    return array.size


def load(store: Store, path: str, start: int = 0, stop: int | None = None) -> Array:
    return ZarrArray.open(store, path).read(store, start, stop)


def open_all(store: Store, paths: Iterable[str]) -> list[ZarrArray]:
    return store.map(lambda path: ZarrArray.open(store, path), paths)


def read_rows(store: Store, ranges: Sequence[tuple[ZarrArray, int, int]]) -> Iterator[Array]:
    """Yield the rows from a start to a stop of each array. On a remote store, the next ones are fetched meanwhile."""
    with read_ahead(store, (file for array, start, stop in ranges for file in array.files(start, stop))) as source:
        for array, start, stop in ranges:
            yield array.read(source, start, stop)


def load_all(store: Store, paths: Iterable[str], dtype: str | None = None, length: int = 0) -> Iterator[Array]:
    """Yield whole arrays, one after another. Given a `dtype`, they must be vectors of that type and `length`."""
    arrays = [array.expecting(dtype, (length,)) if dtype else array for array in open_all(store, paths)]
    return read_rows(store, [(array, 0, array.shape[0]) for array in arrays])


def load_vector(store: Store, path: str, dtype: str, length: int) -> Array:
    """Load a one-dimensional array, which must have this type and length."""
    return ZarrArray.open(store, path).expecting(dtype, (length,)).read(store)


def declare_group(store: Store, path: str, attributes: Json | None = None, *, is_new: bool = False) -> None:
    """Write a group's metadata. `is_new` saves the request for attributes that a user may have added."""
    metadata.write_metadata(store, path, metadata.GROUP | {"attributes": attributes or {}}, keep_added=not is_new)
