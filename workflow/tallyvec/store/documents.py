"""JSON files that carry their own checksum."""

import hashlib
import json
from typing import Any

import google_crc32c

from tallyvec.errors import DamagedError
from tallyvec.store.folder import Store

Json = dict[str, Any]

_FIELD, _BLANK = b'"crc32c":"', b"00000000"


def digest(*values: Any) -> str:
    """A short name for these values that is the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def seal(document: Json) -> bytes:
    """The document with a last field: the CRC-32C of the file with that field's digits as zeros."""
    field = {"crc32c": _BLANK.decode()}
    if "zarr_format" in document:  # Zarr allows no fields of ours but attributes
        document = dict(document)
        field = {"attributes": document.pop("attributes", {}) | field}
    blank = json.dumps(document | field, separators=(",", ":")).encode()
    return _stamp(blank, b"%08x" % google_crc32c.value(blank))


def unseal(key: str, content: bytes) -> Json:
    blank = _stamp(content, _BLANK)
    if _FIELD not in content or content != _stamp(blank, b"%08x" % google_crc32c.value(blank)):
        raise DamagedError(key, "its checksum is wrong" if content else "it is empty")
    document = json.loads(content)
    del (document["attributes"] if "zarr_format" in document else document)["crc32c"]
    return document


def _stamp(content: bytes, digits: bytes) -> bytes:
    head, field, tail = content.rpartition(_FIELD)
    return head + field + digits + tail[len(digits) :]


def write_document(store: Store, key: str, document: Json) -> None:
    store.write(key, seal(document))


def read_document(store: Store, key: str) -> Json:
    return unseal(key, store.read(key))


def find_document(store: Store, key: str) -> Json | None:
    """The document, or None where it is missing or damaged."""
    try:
        return read_document(store, key)
    except DamagedError:
        return None
