"""Dataclasses to and from stored JSON. What is read is validated, since a run folder may come from anyone."""

import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from tallyvec.errors import DamagedError
from tallyvec.store.documents import read_document, write_document
from tallyvec.store.folder import InvalidFileError, Store

T = TypeVar("T")


def to_json(value: Any) -> Any:
    return msgspec.to_builtins(value)


def from_json(key: str, value: Any, kind: type[T]) -> T:
    """`key` is the file that the value is from."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InvalidFileError(key, f"it is not as tallyvec writes it ({error})") from None


def write_typed(store: Store, key: str, value: Any) -> None:
    write_document(store, key, to_json(value))


def read_typed(store: Store, key: str, kind: type[T]) -> T:
    return from_json(key, read_document(store, key), kind)


def find_typed(store: Store, key: str, kind: type[T]) -> T | None:
    """None where the file is missing or damaged."""
    try:
        return read_typed(store, key, kind)
    except DamagedError:
        return None


@functools.cache
def returned_type(function: Callable[..., Any]) -> Any:
    """A function's annotation is all that says how its stored value is read back."""
    return typing.get_type_hints(function).get("return", Any)
