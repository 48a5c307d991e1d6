"""A program passes texts to `fit` or `embed`. Each must be a string, a list of tokens, or missing."""

import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tallyvec.errors import InputError

GivenDocument = str | list[str] | None
Documents = Iterable[Any]  # as a user gives them

_WANTED = "Give an iterable with a string, or a list of tokens, for each document"
_ONE_COLUMN = 'Give the column that holds the texts, as in table["text"]'


def documents_in(texts: Documents, name: str = "texts") -> Iterator[GivenDocument]:
    """Return a document for each item. The container is checked at once, and an item only when it is reached."""
    if problem := _what_is_wrong_with(texts):
        raise InputError(f"{name} is {problem}.")
    return _documents(texts, name)


def as_text(document: GivenDocument) -> str | None:
    return " ".join(document) if isinstance(document, list) else document


def _what_is_wrong_with(texts: Any) -> str | None:
    kind = type(texts)
    if isinstance(texts, str):
        return "a single string. For one document write [text]; for a file, use tallyvec.run with corpus.paths"
    if isinstance(texts, bytes | bytearray | memoryview):
        return f"bytes. Decode them. {_WANTED}"
    if isinstance(texts, os.PathLike):
        return "a path. Give its lines, or use tallyvec.run with corpus.paths"
    if isinstance(texts, Mapping):
        return f"a {kind.__name__}, whose keys would be read. Give its values(), or the entry that holds the texts"
    if hasattr(kind, "columns") or hasattr(kind, "column_names"):
        return f'a whole {kind.__name__}. {_ONE_COLUMN}; in a ColumnTransformer, as "text" and not ["text"]'
    if isinstance(texts, np.ndarray) and texts.ndim != 1:
        return f"an array of shape {texts.shape}. Give one of a single dimension, such as a column"
    if isinstance(texts, np.generic) or not (isinstance(texts, Iterable) or hasattr(kind, "__getitem__")):
        return f"of type {kind.__name__}. {_WANTED}"
    return None


def _documents(texts: Documents, name: str) -> Iterator[GivenDocument]:
    has_strings = None
    for position, item in enumerate(texts):
        document = item if type(item) is str else _document(item, f"{name}: item {position}")
        if document is not None:
            is_string = isinstance(document, str)
            if has_strings is None:
                has_strings = is_string
            elif is_string != has_strings:
                this, others = ("a string", "lists of tokens") if is_string else ("a list of tokens", "strings")
                raise InputError(f"{name}: item {position} is {this}, and those before it are {others}. Give one kind.")
        yield document


def _document(item: Any, place: str) -> GivenDocument:
    if hasattr(item, "as_py"):  # of a pyarrow array
        item = item.as_py()
    if isinstance(item, np.ndarray) and item is not np.ma.masked:
        item = item.tolist()
    if isinstance(item, str):
        return item
    if isinstance(item, list | tuple):
        return _tokens(item, place)
    if _is_missing(item):
        return None
    if isinstance(item, bytes):
        remedy = "Decode it, or open its file as text"
    elif isinstance(item, Mapping):
        remedy = _ONE_COLUMN
    elif isinstance(item, os.PathLike):
        remedy = "Give the file's text, or use tallyvec.run with corpus.paths"
    else:
        remedy = "Convert it, or put None in its place"
    raise InputError(f"{place} is of type {type(item).__name__}, not a string or a list of tokens. {remedy}.")


def _is_missing(item: Any) -> bool:
    if isinstance(item, float | np.floating):
        return math.isnan(item)
    pandas = sys.modules.get("pandas")
    return item is None or item is np.ma.masked or (pandas is not None and item is pandas.NA)


def _tokens(tokens: list[Any] | tuple[Any, ...], place: str) -> list[str]:
    """Return the tokens without empty ones, and with _ for any white space within one."""
    try:
        joined = "".join(tokens)
    except TypeError:
        odd = next(token for token in tokens if not isinstance(token, str))
        raise InputError(
            f"{place} holds a token of type {type(odd).__name__}. A document is a string, or a flat list of strings."
        ) from None
    if all(tokens) and joined.split(maxsplit=1) == [joined]:  # the usual case, which needs no new string for a token
        return list(tokens)
    return ["_".join(pieces) for token in tokens if (pieces := token.split())]
