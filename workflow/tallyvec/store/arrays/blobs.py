"""A blob is a single checksummed file of raw bytes, and a bundle is a blob that holds several arrays' small files.

On an object store each file costs a request and a line in every listing, and most of a Zarr array's files are tiny.
Zarr can open neither blobs nor bundles, so only intermediate results are stored in them.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import google_crc32c
import msgspec
import numpy as np

from tallyvec.errors import DamagedError
from tallyvec.kernels.arrays import Array, aligned
from tallyvec.sizes import KB
from tallyvec.store.documents import wrong_checksum
from tallyvec.store.folder import Bytes, InvalidFileError, Store, StoreWrapper
from tallyvec.store.layout import blob_key, is_metadata
from tallyvec.store.read_ahead import read_ahead

CHECKSUM_BYTES = 4
CHUNK_BYTES_IN_A_BUNDLE = 64 * KB  # in all, since a task may hold hundreds of bundles


def write_blob(store: Store, path: str, *arrays: Array) -> None:
    """Write the arrays' bytes one after another, and a checksum that also covers the key."""
    key = blob_key(path)
    contents = [_bytes_of(np.ascontiguousarray(array)) for array in arrays]
    store.write(key, *(content.data for content in contents), _checksum(key, contents))


def read_blob(store: Store, path: str, shape: tuple[int, ...], dtype: str | np.dtype) -> Array:
    key = blob_key(path)
    array = aligned(shape, dtype)
    if store.read_into(key, _bytes_of(array).data) != _checksum(key, [_bytes_of(array)]):
        raise DamagedError(key, "its checksum is wrong")
    return array


def read_blobs(store: Store, lengths: Mapping[str, int], dtype: np.dtype) -> Iterator[Array]:
    """Yield the one-dimensional arrays in several blobs, given the length of each by its path."""
    files = ((blob_key(path), length * dtype.itemsize) for path, length in lengths.items())
    with read_ahead(store, files) as source:
        for path, length in lengths.items():
            yield read_blob(source, path, (length,), dtype)


def read_blob_bytes(store: Store, key: str) -> bytes:
    """Read and check a blob whose size is not known."""
    content = store.read(key)
    if content[-CHECKSUM_BYTES:] != _checksum(key, [np.frombuffer(content, np.uint8)[:-CHECKSUM_BYTES]]):
        raise wrong_checksum(key, content)
    return content[:-CHECKSUM_BYTES]


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _checksum(key: str, contents: Sequence[Array]) -> bytes:
    checksum = google_crc32c.value(key.encode())
    for content in contents:
        checksum = google_crc32c.extend(checksum, content)
    return checksum.to_bytes(CHECKSUM_BYTES, "little")


@dataclass(frozen=True)
class Bundle:
    key: str
    files: dict[str, bytes]  # by key

    @staticmethod
    def read(store: Store, path: str) -> "Bundle":
        try:
            files = msgspec.msgpack.decode(read_blob_bytes(store, blob_key(path)), type=dict[str, bytes])
        except msgspec.DecodeError:
            raise InvalidFileError(blob_key(path), "it holds no bundle of files") from None
        return Bundle(blob_key(path), {f"{path}/{name}": content for name, content in files.items()})

    @contextlib.contextmanager
    def opened(self, key: str) -> Iterator[bytes]:
        """Yield one file's content. Damage is reported under the bundle's key, since only that can be repaired."""
        try:
            yield self.files.get(key, b"")
        except DamagedError as damage:
            raise InvalidFileError(self.key, damage.reason) from None


class BundleWriter(StoreWrapper):
    """This store collects the metadata and small chunks of the arrays below `path`, which `close` then writes."""

    def __init__(self, store: Store, path: str) -> None:
        super().__init__(store)
        self.path = path
        self._files: dict[str, bytes] = {}
        self._free = CHUNK_BYTES_IN_A_BUNDLE

    def write(self, key: str, *contents: Bytes) -> None:
        size = 0 if is_metadata(key) else sum(map(len, contents))
        if size > self._free:
            self._wrapped.write(key, *contents)
        else:
            self._free -= size
            self._files[key.removeprefix(f"{self.path}/")] = b"".join(contents)

    def close(self) -> None:
        write_blob(self._wrapped, self.path, np.frombuffer(bytearray(msgspec.msgpack.encode(self._files)), np.uint8))
