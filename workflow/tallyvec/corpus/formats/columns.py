"""What Parquet and Arrow share: the way from a schema to the text, and from a column's arrays to documents."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallyvec.config import CorpusConfig
from tallyvec.corpus.decoding import BLOCK_BYTES, first_invalid
from tallyvec.corpus.formats.faults import Faults
from tallyvec.corpus.formats.fields import SHOWN_FIELDS, BadRecordError, find_step, too_large
from tallyvec.corpus.formats.text import documents
from tallyvec.errors import InputError

_SLICE_BYTES = 2 * BLOCK_BYTES  # the most that becomes Python strings at once, but for a single text
_SLICE_VALUES = 4096
_SLICE_TOKENS = 1 << 16
_STRING_OVERHEAD = 50  # bytes that Python takes for a string, beside its text
_LISTS = ("list<", "large_list<", "fixed_size_list<", "list_view<", "large_list_view<")
_VIEW_WORDS = 4  # of 32 bits in a string view; the first is its length

RowOf = Callable[[int], int]  # from a value's index to the number of its row


@dataclass(frozen=True)
class Route:
    fields: tuple[int, ...]  # the column's index, then that of a field in each struct on the way
    leaf: Any  # the type of the strings
    has_tokens: bool  # whether the innermost list is a document's tokens


def stored(kind: Any) -> Any:
    """The type under an extension's."""
    return getattr(kind, "storage_type", kind)


def _is_list(kind: Any) -> bool:
    return str(kind).startswith(_LISTS)


def _is_struct(kind: Any) -> bool:
    return str(kind).startswith("struct<")


def is_categorical(kind: Any) -> bool:
    return str(kind).startswith("dictionary<")


def find_route(schema: Any, settings: CorpusConfig, name: str) -> Route:
    fields = []
    path: str | None = settings.text_field
    kind = schema
    has_tokens = False
    while path is not None and (kind is schema or _is_struct(kind)):
        names = [field.name for field in kind]
        try:
            key, path = find_step(names, path)
        except BadRecordError as bad:
            cause, remedy = bad.args
            raise InputError(f"{name}: {cause}. {remedy}.") from None
        fields.append(names.index(key))
        kind = stored(kind.field(fields[-1]).type)
        has_tokens = _is_list(kind)
        while _is_list(kind):
            kind = stored(kind.value_type)
    if _is_struct(kind):
        inner = ", ".join(f"{settings.text_field}.{field.name}" for field in list(kind)[:SHOWN_FIELDS])
        raise InputError(f"{name}: the column {key!r} holds fields, not text. Set corpus.text_field to one ({inner}).")
    if path is not None and str(kind) != "null":
        raise InputError(f"{name}: the column {key!r} holds {kind}, with no field {path!r}. Check corpus.text_field.")
    values = kind.value_type if is_categorical(kind) else kind
    if str(values).removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        raise InputError(f"{name}: the column {key!r} holds {kind}, not text. Check corpus.text_field.")
    return Route(tuple(fields), kind, has_tokens)


def in_blocks(batches: Iterable[list[str]]) -> Iterator[bytes]:
    texts: list[str] = []
    size = 0
    for batch in batches:
        texts += batch
        size += sum(map(len, batch)) + _STRING_OVERHEAD * len(batch)
        if size > BLOCK_BYTES:
            yield documents(texts)
            texts = []
            size = 0
    yield documents(texts)


@dataclass(frozen=True)
class ColumnReader:
    route: Route
    settings: CorpusConfig
    faults: Faults

    def texts(self, column: Any, rows_before: int) -> Iterator[list[str]]:
        """A few at a time. Values that share their bytes, as a dictionary's do, are measured before they are copied."""
        if str(self.route.leaf) != "null":
            yield from self._descend(column, self.route.fields[1:], lambda at: rows_before + at + 1)

    def _descend(self, values: Any, fields: Sequence[int], row_of: RowOf) -> Iterator[list[str]]:
        values = _unwrapped(values)
        for start in range(0, len(values), _SLICE_VALUES):
            part = values[start : start + _SLICE_VALUES]
            rows = _shifted(row_of, start)
            if _is_struct(part.type):
                yield from self._descend(_child(part, fields[0]), fields[1:], rows)
            elif not _is_list(part.type):
                yield from self._strings(part, rows)
            elif self.route.has_tokens and not fields and not _is_list(stored(part.type.value_type)):
                yield from self._token_lists(part, rows)
            else:
                yield from self._descend(part.flatten(), fields, _by_parent(rows, np.cumsum(_counts(part))))

    def _strings(self, values: Any, row_of: RowOf) -> Iterator[list[str]]:
        is_plain = str(values.type) in ("string", "large_string")
        if is_plain and values.nbytes <= min(_SLICE_BYTES, self.settings.max_record_size):
            yield self._decoded(values, row_of)
            return
        for start, stop in self._fitting(_sizes(values), _SLICE_BYTES, row_of):
            yield self._decoded(_spelled_out(values[start:stop]), _shifted(row_of, start))

    def _token_lists(self, lists: Any, row_of: RowOf) -> Iterator[list[str]]:
        counts = _counts(lists)
        for first, last in self._fitting(counts - 1, _SLICE_TOKENS, row_of):  # by their spaces alone
            tokens = _unwrapped(lists[first:last].flatten())
            edges = _edges(counts[first:last])
            ends = _edges(_sizes(tokens) + 1)
            rows = _shifted(row_of, first)
            for start, stop in self._fitting(np.diff(ends[edges]) - 1, _SLICE_BYTES, rows):
                yield self._decoded(_joined(tokens, edges[start : stop + 1]), _shifted(rows, start))

    def _fitting(self, sizes: np.ndarray, most: int, row_of: RowOf) -> Iterator[tuple[int, int]]:
        """Spans of one value, or of several with up to `most` in all. A value over the record limit is in none."""
        limit = self.settings.max_record_size
        start = 0
        total = 0
        for at, size in enumerate(sizes.tolist()):
            total += size
            if at > start and (total > most or size > limit):
                yield start, at
                start = at
                total = size
            if size > limit:
                self.faults.bad_record(row_of(at), *too_large(self.settings).args)
                start = at + 1
                total = 0
        if start < len(sizes):
            yield start, len(sizes)

    def _decoded(self, values: Any, row_of: RowOf) -> list[str]:
        with contextlib.suppress(UnicodeDecodeError):
            if "string" in str(values.type):
                return [text for text in values.to_pylist() if text]
            return [data.decode() for data in values.to_pylist() if data]
        texts = []
        for at, data in enumerate(values.cast("large_binary").to_pylist()):
            if first_invalid(data or b"") is not None:
                self.faults.bad_record(row_of(at), "the bytes are not valid UTF-8")
            elif data:
                texts.append(data.decode())
        return texts


def _shifted(row_of: RowOf, start: int) -> RowOf:
    return lambda at: row_of(start + at)


def _by_parent(row_of: RowOf, list_ends: np.ndarray) -> RowOf:
    return lambda at: row_of(int(np.searchsorted(list_ends, at, side="right")))


def _edges(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate(([0], np.cumsum(sizes)))


def _unwrapped(values: Any) -> Any:
    return getattr(values, "storage", values)


def _child(structs: Any, index: int) -> Any:
    """Only `flatten` makes a null struct's fields null."""
    return structs.flatten()[index] if structs.null_count else structs.field(index)


def _counts(lists: Any) -> np.ndarray:
    import pyarrow.compute as pc

    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def _sizes(values: Any) -> np.ndarray:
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


def _spelled_out(values: Any) -> Any:
    if not is_categorical(values.type):
        return values
    entries = values.dictionary
    return (entries.cast("large_binary") if str(entries.type).endswith("_view") else entries).take(values.indices)


def _joined(tokens: Any, edges: np.ndarray) -> Any:
    """The tokens between each two edges, with spaces between them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    used = _spelled_out(tokens[edges[0] : edges[-1]]).cast("large_binary").fill_null(b"")
    return pc.binary_join(pa.LargeListArray.from_arrays(edges - edges[0], used), pa.scalar(b" ", used.type))
