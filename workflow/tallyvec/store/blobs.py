"""Scratch arrays as single raw files: one request to write, and one to read. Their reader knows their shape."""

from collections.abc import Iterator, Mapping, Sequence

import google_crc32c
import numpy as np

from tallyvec.errors import DamagedError
from tallyvec.kernels.arrays import Array, aligned
from tallyvec.store.documents import wrong_checksum
from tallyvec.store.folder import Store
from tallyvec.store.layout import blob_key
from tallyvec.store.read_ahead import read_ahead

CHECKSUM_BYTES = 4


def write_blob(store: Store, path: str, *arrays: Array) -> None:
    """The arrays' bytes one after another, and a checksum that is bound to the place."""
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
    """Arrays of one dimension, one after another. `lengths` is by path."""
    files = ((blob_key(path), length * dtype.itemsize) for path, length in lengths.items())
    with read_ahead(store, files) as source:
        for path, length in lengths.items():
            yield read_blob(source, path, (length,), dtype)


def read_blob_bytes(store: Store, key: str) -> bytes:
    """The checked content of a blob whose size is not known."""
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
