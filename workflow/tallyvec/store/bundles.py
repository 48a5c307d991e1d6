"""The small files of a group of arrays, stored as one file.

On an object store each file costs a request and a line in every listing, and most of an array's files are tiny.
Zarr cannot open bundled arrays, so only intermediate results are stored like this.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from tallyvec.errors import DamagedError
from tallyvec.sizes import KB
from tallyvec.store.backends import Bytes
from tallyvec.store.blobs import read_blob_bytes, write_blob
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.layout import blob_key, is_metadata

CHUNK_BYTES_IN_A_BUNDLE = 64 * KB  # in all, since a task may hold hundreds of bundles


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
        """Gives one file's content. Damage that is found in it is reported as the bundle's, which can be repaired."""
        try:
            yield self.files.get(key, b"")
        except DamagedError as damage:
            raise InvalidFileError(self.key, damage.reason) from None


class BundleWriter(Store):
    """A store for writing the arrays below `path`. It holds back their metadata and small chunks until `close`."""

    def __init__(self, store: Store, path: str) -> None:
        self.is_local = store.is_local
        self.path = path
        self._store = store
        self._files: dict[str, bytes] = {}
        self._room = CHUNK_BYTES_IN_A_BUNDLE

    def write(self, key: str, *contents: Bytes) -> None:
        size = 0 if is_metadata(key) else sum(map(len, contents))
        if size > self._room:
            self._store.write(key, *contents)
        else:
            self._room -= size
            self._files[key.removeprefix(f"{self.path}/")] = b"".join(contents)

    def close(self) -> None:
        write_blob(self._store, self.path, np.frombuffer(bytearray(msgspec.msgpack.encode(self._files)), np.uint8))
