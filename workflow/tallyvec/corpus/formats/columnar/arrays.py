"""Arrow's types and arrays, looked into without copying them."""

from typing import Any

import numpy as np

_LISTS = ("list<", "large_list<", "fixed_size_list<", "list_view<", "large_list_view<")
_VIEW_WORDS = 4  # of 32 bits in a string view; the first is its length


def stored(kind: Any) -> Any:
    """The type under an extension's."""
    return getattr(kind, "storage_type", kind)


def is_list(kind: Any) -> bool:
    return str(kind).startswith(_LISTS)


def is_struct(kind: Any) -> bool:
    return str(kind).startswith("struct<")


def is_categorical(kind: Any) -> bool:
    return str(kind).startswith("dictionary<")


def holds_strings(kind: Any) -> bool:
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def unwrapped(values: Any) -> Any:
    return getattr(values, "storage", values)


def child(structs: Any, index: int) -> Any:
    """Only `flatten` makes a null struct's fields null."""
    return structs.flatten()[index] if structs.null_count else structs.field(index)


def sizes_of(values: Any) -> np.ndarray:
    """In bytes, read from the array's offsets or views, since Arrow's kernels lack views and dictionaries."""
    if values.null_count == len(values):
        return np.zeros(len(values), np.int64)
    if is_categorical(values.type):
        sizes = _stored_sizes(values.dictionary, np.asarray(values.indices.fill_null(0), np.int64))
    else:
        sizes = _stored_sizes(values, np.arange(len(values)))
    return sizes * np.asarray(values.is_valid()) if values.null_count else sizes


def _stored_sizes(values: Any, indices: np.ndarray) -> np.ndarray:
    kind = str(values.type)
    word = np.dtype(np.int64 if kind.startswith("large_") else np.int32)
    buffer = values.buffers()[1]
    words = np.frombuffer(buffer, word, buffer.size // word.itemsize)
    if kind.endswith("_view"):
        return np.asarray(words[_VIEW_WORDS * values.offset :: _VIEW_WORDS][indices], np.int64)
    offsets = words[values.offset :]
    return np.asarray(offsets[1:][indices] - offsets[indices], np.int64)


def spelled_out(values: Any) -> Any:
    if not is_categorical(values.type):
        return values
    entries = values.dictionary
    return (entries.cast("large_binary") if str(entries.type).endswith("_view") else entries).take(values.indices)
