"""JSON files that carry a checksum of their contents and of their place."""

import hashlib
import json
from typing import Any

import google_crc32c

from tallyvec.errors import DamagedError
from tallyvec.store.folder import Store

Json = dict[str, Any]

CHECKSUM = "crc32c"
UNBOUND = ""  # in place of a key: format 1 binds no checksum to its place
_FIELD = f'"{CHECKSUM}":"'.encode()
_BLANK = b"00000000"


def digest(*values: Any) -> str:
    """A short name for these values that is the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def seal(key: str, document: Json) -> bytes:
    """The document with a last field: the CRC-32C of the key and of the file with that field's digits as zeros."""
    field: Json = {CHECKSUM: _BLANK.decode()}
    if "zarr_format" in document:  # Zarr allows no fields of ours but attributes
        document = dict(document)
        field = {"attributes": document.pop("attributes", {}) | field}
    return _stamped(key, json.dumps(document | field, separators=(",", ":")).encode())


def is_sealed(key: str, content: bytes) -> bool:
    return _FIELD in content and content == _stamped(key, content)


def unseal(key: str, content: bytes) -> Json:
    if not (is_sealed(key, content) or is_sealed(UNBOUND, content)):
        raise wrong_checksum(key, content)
    try:
        document = json.loads(content)
        del (document["attributes"] if "zarr_format" in document else document)[CHECKSUM]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise DamagedError(key, "it is not valid JSON") from None
    return document


def wrong_checksum(key: str, content: bytes) -> DamagedError:
    return DamagedError(key, "its checksum is wrong" if content else "it is empty")


def _stamped(key: str, content: bytes) -> bytes:
    head, field, rest = content.rpartition(_FIELD)
    tail = rest[len(_BLANK) :]
    checksum = google_crc32c.value(key.encode() + head + field + _BLANK + tail)
    return head + field + b"%08x" % checksum + tail


def write_document(store: Store, key: str, document: Json) -> None:
    store.write(key, seal(key, document))


def read_document(store: Store, key: str) -> Json:
    return unseal(key, store.read(key))


def find_document(store: Store, key: str) -> Json | None:
    """The document, or None where it is missing or damaged."""
    try:
        return read_document(store, key)
    except DamagedError:
        return None
