"""These functions write and read the columns of the table of documents.

A file or a field's value is stored as a code: the number of a part of the tokens in the upper 32 bits, and an index in
that part's list of values in the lower. So no list has to hold all of a field's values, which may be millions.
"""

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np

from tallyvec.corpus.fields.field_types import MISSING, FieldColumn
from tallyvec.kernels.arrays import Array
from tallyvec.stages.tokenize.origins import PassageSource
from tallyvec.store.arrays.dense import ZarrArray, save
from tallyvec.store.documents import MALFORMED
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.layout import metadata_key

TOKENS, FILE_HASH, SOURCE, LINE, FIRST_FIELD = range(5)  # the table's columns
SLICE_NUMBERS = "slice_numbers"
SLICE_BYTES = 2  # for each document, in memory
_INDEX_BITS = 32
_LISTS_CACHED = 3  # for each column; the files of several parts may alternate


def global_codes(part: int, codes: Array) -> Array:
    """Turn indices in a part's list of values into the table's codes."""
    return np.where(codes < 0, MISSING, codes.astype(np.int64) + (part << _INDEX_BITS))


def write_values(store: Store, data: str, part: int, column: int, values: Iterable[Any]) -> None:
    """Store a part's values of a column, as a line of JSON each."""
    text = "".join(f"{_ENCODER.encode(value)}\n" for value in values)
    save(store, _path(data, part, column), np.frombuffer(text.encode(), np.uint8))


def write_sources(store: Store, data: str, part: int, sources: Iterable[PassageSource]) -> None:
    write_values(store, data, part, SOURCE, sources)


def read_sources(store: Store, data: str, part: int) -> list[PassageSource]:
    path = _path(data, part, SOURCE)
    return _decoded(path, _ValueList.read(store, path).text.splitlines(), PassageSource._make)


class ColumnReader:
    """This reader turns the table's codes into values. It decodes only those that are asked for."""

    def __init__(self, store: Store, data: str, fields: Sequence[str]) -> None:
        self._data = data
        self._columns = {name: column for column, name in enumerate(fields, FIRST_FIELD)}
        read = functools.partial(_ValueList.read, store)
        self._lists = {each: functools.lru_cache(_LISTS_CACHED)(read) for each in (SOURCE, *self._columns.values())}

    def sources(self, rows: Array, new_names: Mapping[str, str]) -> FieldColumn:
        return self._column(rows, SOURCE, lambda stored: PassageSource._make(stored).renamed(new_names))

    def field(self, name: str, rows: Array) -> FieldColumn:
        return self._column(rows, self._columns[name], tuple)

    def _column(self, rows: Array, column: int, from_list: Callable[[Any], Any]) -> FieldColumn:
        distinct, inverse = np.unique(rows[:, column], return_inverse=True)
        parts, indices = np.divmod(distinct, 1 << _INDEX_BITS)
        codes = np.full(len(distinct), MISSING, np.int32)
        code_of: dict[bytes, int] = {}  # several parts may list one value
        for part in np.unique(parts[distinct != MISSING]).tolist():
            own = parts == part
            lines = self._lists[column](_path(self._data, part, column)).lines(indices[own])
            codes[own] = [code_of.setdefault(line, len(code_of)) for line in lines]
        return FieldColumn(codes[inverse], _decoded(f"{self._data}/values", code_of, from_list))


class _ValueList(NamedTuple):
    path: str
    text: bytes
    starts: Array  # of each line, and then the text's length

    @staticmethod
    def read(store: Store, path: str) -> "_ValueList":
        text = ZarrArray.open(store, path).expecting("uint8").read(store)
        return _ValueList(path, text.tobytes(), np.append(0, np.flatnonzero(text == ord("\n")) + 1))

    def lines(self, indices: Array) -> list[bytes]:
        if indices.max() + 1 >= len(self.starts):
            raise InvalidFileError(metadata_key(self.path), "it lacks some of the documents' values")
        spans = zip(self.starts[indices].tolist(), self.starts[indices + 1].tolist(), strict=True)
        return [self.text[start:stop] for start, stop in spans]


def _path(data: str, part: int, column: int) -> str:
    return f"{data}/values/part-{part}/column-{column}"


def _tagged(moment: date) -> dict[str, str]:
    return {"datetime" if isinstance(moment, datetime) else "date": moment.isoformat()}


def _untagged(tagged: dict[str, str]) -> date:
    return date.fromisoformat(tagged["date"]) if "date" in tagged else datetime.fromisoformat(tagged["datetime"])


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_tagged)


def _decoded(path: str, lines: Iterable[bytes], from_list: Callable[[Any], Any]) -> list[Any]:
    try:
        values = json.loads(b"[%b]" % b",".join(lines), object_hook=_untagged)
        return [from_list(value) if type(value) is list else value for value in values]
    except MALFORMED:
        raise InvalidFileError(metadata_key(path), "it holds values that cannot be read") from None


def read_slice_numbers(store: Store, data: str, documents: int, slices: int) -> Array:
    """Return the number of each document's slice, or -1."""
    stored = ZarrArray.open(store, f"{data}/{SLICE_NUMBERS}").expecting("int32", (documents,))
    numbers = np.empty(documents, np.int16)
    for start, chunk in zip(range(0, documents, stored.chunk_rows), stored.chunks(store), strict=True):
        if chunk.min() < -1 or chunk.max() >= slices:
            raise stored.invalid("its array holds slices that the run lacks")
        numbers[start : start + len(chunk)] = chunk
    return numbers
