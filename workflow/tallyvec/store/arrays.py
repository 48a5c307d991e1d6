"""Zarr v3 arrays, chunked by rows, in which a missing or damaged chunk is an error.

Chunks go through Zarr's codec library directly. zarr-python reads a missing chunk as zeros, and its copies and
event loop cost more than the codecs do (docs/architecture.md). It opens every array written here.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import google_crc32c
import numpy as np
from numcodecs import blosc

from tallyvec.errors import DamagedError
from tallyvec.kernels.arrays import Array, aligned
from tallyvec.store.documents import Json, read_document, write_document
from tallyvec.store.folder import Store

CHUNK_BYTES = 1 << 21
_LEVEL = 5


@dataclass(frozen=True)
class ZarrArray:
    path: str
    shape: tuple[int, ...]
    dtype: str
    chunk_rows: int
    compressed: bool

    @classmethod
    def plan(cls, path: str, shape: tuple[int, ...], dtype: str) -> Self:
        """Even chunks of about CHUNK_BYTES. Floats do not compress, so only integers are compressed."""
        chunks = max(1, math.ceil(math.prod(shape) * np.dtype(dtype).itemsize / CHUNK_BYTES))
        return cls(path, shape, dtype, max(1, math.ceil(shape[0] / chunks)), np.dtype(dtype).kind != "f")

    @classmethod
    def open(cls, store: Store, path: str) -> Self:
        found = read_document(store, f"{path}/zarr.json")
        chunk_rows = found["chunk_grid"]["configuration"]["chunk_shape"][0]
        compressed = any(codec["name"] == "blosc" for codec in found["codecs"])
        return cls(path, tuple(found["shape"]), found["data_type"], chunk_rows, compressed)

    def declare(self, store: Store, dimensions: Sequence[str] | None = None) -> None:
        itemsize = np.dtype(self.dtype).itemsize
        lz4 = {"cname": "lz4", "clevel": _LEVEL, "shuffle": "shuffle", "typesize": itemsize, "blocksize": 0}
        metadata = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self._chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": 0,
            "codecs": [
                {"name": "bytes", "configuration": {"endian": "little"}},
                *([{"name": "blosc", "configuration": lz4}] if self.compressed else []),
                {"name": "crc32c"},
            ],
            "dimension_names": dimensions,
        }
        write_document(store, f"{self.path}/zarr.json", {k: v for k, v in metadata.items() if v is not None})

    def write(self, store: Store, start: int, rows: Array) -> None:
        """Write whole chunks from row `start` on. Only the array's last chunk may be short."""
        if start % self.chunk_rows or (len(rows) % self.chunk_rows and start + len(rows) != self.shape[0]):
            raise ValueError(f"rows {start} to {start + len(rows)} of {self.path} are not whole chunks")
        for at in range(0, len(rows), self.chunk_rows):
            chunk = np.ascontiguousarray(rows[at : at + self.chunk_rows], self.dtype)
            if len(chunk) < self.chunk_rows:
                chunk, filled = np.zeros(self._chunk_shape, self.dtype), chunk
                chunk[: len(filled)] = filled
            content = chunk.reshape(-1)
            if self.compressed:
                content = np.frombuffer(blosc.compress(content, b"lz4", _LEVEL, blosc.SHUFFLE), np.uint8)
            content = content.view(np.uint8)
            key = self._key((start + at) // self.chunk_rows)
            store.write(key, content.data, _checksum(content))

    def read(self, store: Store, start: int = 0, stop: int | None = None, out: Array | None = None) -> Array:
        stop = self.shape[0] if stop is None else stop
        if not 0 <= start <= stop <= self.shape[0]:
            raise IndexError(f"rows {start} to {stop} are outside {self.path}")
        out = aligned((stop - start, *self.shape[1:]), self.dtype) if out is None else out
        if out.dtype != self.dtype:
            raise TypeError(f"{self.path} holds {self.dtype}, not {out.dtype}")
        row = start
        while row < stop:
            index, skip = divmod(row, self.chunk_rows)
            target = out[row - start : row - start + self.chunk_rows - skip]
            if len(target) == self.chunk_rows:
                self._read_chunk(store, index, target)
            else:
                target[:] = self._read_chunk(store, index, np.empty(self._chunk_shape, self.dtype))[skip:][
                    : len(target)
                ]
            row += len(target)
        return out

    def chunks(self, store: Store) -> Iterator[Array]:
        for start in range(0, self.shape[0], self.chunk_rows):
            yield self.read(store, start, min(start + self.chunk_rows, self.shape[0]))

    def _read_chunk(self, store: Store, index: int, out: Array) -> Array:
        key, content = self._key(index), np.frombuffer(out.data.cast("B"), np.uint8)
        if self.compressed:
            blosc.decompress(checked_chunk(key, store.read(key)), content)
        elif store.read_into(key, content.data) != _checksum(content):
            raise DamagedError(key, "its checksum is wrong")
        return out

    @property
    def _chunk_shape(self) -> tuple[int, ...]:
        return (self.chunk_rows, *self.shape[1:])

    def _key(self, index: int) -> str:
        return f"{self.path}/c.{index}" + ".0" * (len(self.shape) - 1)


class Appender:
    """Writes a one-dimensional array of unknown length, holding one chunk at a time."""

    def __init__(self, store: Store, path: str, dtype: str) -> None:
        self._store, self.size = store, 0
        self._array = replace(ZarrArray.plan(path, (0,), dtype), chunk_rows=CHUNK_BYTES // np.dtype(dtype).itemsize)
        self._chunk = np.empty(self._array.chunk_rows, dtype)

    def append(self, values: Array) -> None:
        while len(values):
            filled = self.size % len(self._chunk)
            taken, values = values[: len(self._chunk) - filled], values[len(self._chunk) - filled :]
            if len(taken) < len(self._chunk):
                self._chunk[filled : filled + len(taken)] = taken
            if filled + len(taken) == len(self._chunk):
                self._array.write(self._store, self.size - filled, self._chunk if filled else taken)
            self.size += len(taken)

    def close(self) -> None:
        array = replace(self._array, shape=(self.size,), chunk_rows=max(1, min(self.size, len(self._chunk))))
        filled = self.size % len(self._chunk)
        array.write(self._store, self.size - filled, self._chunk[:filled])
        array.declare(self._store)


def _checksum(content: Array) -> bytes:
    return google_crc32c.value(content).to_bytes(4, "little")


def checked_chunk(key: str, content: bytes) -> Array:
    """A chunk file's bytes without its checksum."""
    body = np.frombuffer(content, np.uint8)[:-4]
    if not len(body) or _checksum(body) != content[-4:]:
        raise DamagedError(key, "its checksum is wrong" if content else "it is empty")
    return body


def save(store: Store, path: str, values: Array, dimensions: Sequence[str] | None = None) -> None:
    array = ZarrArray.plan(path, values.shape, values.dtype.name)
    array.write(store, 0, values)
    array.declare(store, dimensions)


def load(store: Store, path: str, start: int = 0, stop: int | None = None, out: Array | None = None) -> Array:
    return ZarrArray.open(store, path).read(store, start, stop, out)


def declare_group(store: Store, path: str, attributes: Json | None = None) -> None:
    write_document(store, f"{path}/zarr.json", {"zarr_format": 3, "node_type": "group", "attributes": attributes or {}})
