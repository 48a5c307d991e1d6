"""JSON files carry a checksum of their content and their key, and are validated against a dataclass when read."""

import contextlib
import functools
import hashlib
import json
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import google_crc32c
import msgspec

from tallyvec.errors import DamagedError
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.upgrade import checksummed_keys

T = TypeVar("T")
Json = dict[str, Any]

CHECKSUM = "crc32c"
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)  # from JSON of an unexpected shape
_FIELD = f'"{CHECKSUM}":"'.encode()
_BLANK = b"00000000"

to_json = msgspec.to_builtins


def from_json(key: str, value: Any, kind: type[T], upgrade: Callable[[Json], None] | None = None) -> T:
    """Validate parsed JSON from the file `key` as a `kind`, after applying any `upgrade` to it."""
    if upgrade:
        with contextlib.suppress(*MALFORMED):  # the validation gives a better message
            upgrade(value)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InvalidFileError(key, f"it is not as tallyvec writes it ({error})") from None


@functools.cache
def returned_type(function: Callable[..., Any]) -> Any:
    """Return a function's return annotation, against which its stored value is validated."""
    return typing.get_type_hints(function).get("return", Any)


def digest(*values: Any) -> str:
    """Return a short hash of JSON values that is the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def seal(key: str, document: Json) -> bytes:
    """Serialize a document, with the CRC-32C of its key and content as the last field."""
    field: Json = {CHECKSUM: _BLANK.decode()}
    if "zarr_format" in document:  # Zarr allows further fields only among the attributes
        document = dict(document)
        field = {"attributes": document.pop("attributes", {}) | field}
    return _with_checksum(key, json.dumps(document | field, separators=(",", ":")).encode())


def is_sealed(key: str, content: bytes) -> bool:
    return _FIELD in content and content == _with_checksum(key, content)


def unseal(key: str, content: bytes) -> Json:
    """Check and parse a document, and return it without its checksum."""
    if not any(is_sealed(covered, content) for covered in checksummed_keys(key)):
        raise wrong_checksum(key, content)
    try:
        document = json.loads(content)
        del (document["attributes"] if "zarr_format" in document else document)[CHECKSUM]
    except MALFORMED:
        raise DamagedError(key, "it is not valid JSON") from None
    return document


def wrong_checksum(key: str, content: bytes) -> DamagedError:
    return DamagedError(key, "its checksum is wrong" if content else "it is empty")


def _with_checksum(key: str, content: bytes) -> bytes:
    """Fill in the checksum field. The checksum is taken with that field's digits as zeros."""
    head, field, rest = content.rpartition(_FIELD)
    tail = rest[len(_BLANK) :]
    checksum = google_crc32c.value(key.encode() + head + field + _BLANK + tail)
    return head + field + b"%08x" % checksum + tail


def write_document(store: Store, key: str, value: Any) -> None:
    """Write a dict or a dataclass."""
    store.write(key, seal(key, to_json(value)))


def read_document(store: Store, key: str, kind: type[T] = Json) -> T:  # type: ignore[assignment]
    return from_json(key, unseal(key, store.read(key)), kind)


def find_document(store: Store, key: str, kind: type[T] = Json) -> T | None:  # type: ignore[assignment]
    """Read a document, or return None if it is missing or damaged."""
    try:
        return read_document(store, key, kind)
    except DamagedError:
        return None
