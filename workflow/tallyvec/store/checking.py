"""Stored files are checked against their checksums, and damaged ones are marked for a run to compute again."""

import contextlib
import functools

from tallyvec.errors import DamagedError
from tallyvec.store import layout
from tallyvec.store.arrays.blobs import Bundle, read_blob_bytes
from tallyvec.store.arrays.dense import ZarrArray, split_chunk
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.arrays.metadata import has_replaced_attributes, read_metadata
from tallyvec.store.documents import read_document
from tallyvec.store.folder import MISSING, InvalidFileError, Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.results import Receipt, Result

_ARRAYS_REMEMBERED = 64  # files are checked in order of name


class FileChecker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._array = functools.lru_cache(_ARRAYS_REMEMBERED)(self._find_array)

    def damage(self, key: str) -> DamagedError | None:
        """Return what is wrong with a file, if anything. For a matrix's metadata, its bands are checked too."""
        try:
            self._check(key)
        except DamagedError as damage:
            return damage
        return None

    def _check(self, key: str) -> None:
        folder = NodeFolder.containing(key)
        if layout.is_metadata(key):
            self._check_metadata(layout.parent_of(key))
        elif key == folder.result:
            Result.read(self._store, folder)
        elif layout.is_receipt(key):
            Receipt.read(self._store, key)
        elif key.endswith(".json"):
            read_document(self._store, key)
        elif key.endswith(layout.BLOB):
            read_blob_bytes(self._store, key)
        else:
            _, checksum = split_chunk(key, self._store.read(key))
            if array := self._array(layout.parent_of(key)):
                array.check_position(int(key.rpartition("/c.")[2].partition(".")[0]), checksum)

    def _check_metadata(self, path: str) -> None:
        found = read_metadata(self._store, path)
        if found.get("node_type") != "group":
            ZarrArray.open(self._store, path)
        elif "band_edges" in found["attributes"]:
            try:
                for _ in Matrix.open(self._store, path).scan(self._store):
                    pass
            except InvalidFileError:
                raise
            except DamagedError:
                pass  # the damaged file is reported by its own check

    def _find_array(self, path: str) -> ZarrArray | None:
        with contextlib.suppress(DamagedError):
            return ZarrArray.open(self._store, path)
        with contextlib.suppress(DamagedError):
            return ZarrArray.open_in(Bundle.read(self._store, layout.parent_of(path)), path)
        return None


def mark_damaged(store: Store, damage: DamagedError) -> None:
    """Empty a damaged file. A listing then shows the damage, and Zarr does not read it as zeros, as if missing."""
    if not isinstance(damage, InvalidFileError):
        again = FileChecker(store).damage(damage.key)  # a read may have gone wrong, and not the file
        if again is None or again.reason == MISSING:
            return
        if layout.is_metadata(damage.key) and has_replaced_attributes(content := store.read(damage.key)):
            store.write(damage.key, content + b"\n")  # this changes the size, and keeps the user's attributes
            return
    if layout.is_our_key(damage.key):
        store.write(damage.key, b"")
