"""These functions turn Arrow's record batches into batches of texts, for both Parquet and Arrow files."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tallyvec.corpus.decoding import BLOCK_BYTES, first_invalid
from tallyvec.corpus.formats.batches import STRING_OVERHEAD, Batch
from tallyvec.corpus.formats.columnar.schema import ColumnPath, holds_strings, is_categorical
from tallyvec.corpus.formats.context import BadRecordError, DamagedFileError, ReadContext, too_large
from tallyvec.corpus.formats.pretokenized import joined_list_text
from tallyvec.errors import InputError, import_extra

# The most that is turned into Python objects at once, unless it is a single text.
MOST_VALUES = 4096
_MOST_BYTES = 2 * BLOCK_BYTES
_MOST_TOKENS = 1 << 16

_Converted = tuple[list[Any], dict[int, BadRecordError]]


@contextlib.contextmanager
def using_pyarrow(name: str, format_name: str) -> Iterator[Any]:
    """Import pyarrow to read a file, name that file in any error, and free pyarrow's memory afterwards."""
    pa = import_extra("pyarrow", "parquet", name)
    try:
        yield pa
    except (pa.ArrowException, OSError, UnicodeDecodeError, DamagedFileError) as error:
        if isinstance(error, ConnectionError | MemoryError) or getattr(error, "errno", None):
            raise
        raise InputError(
            f"{name} is truncated, damaged or not {format_name} ({error}). Fetch it again, or check corpus.format."
        ) from None
    finally:
        pa.default_memory_pool().release_unused()


def text_batches(table: Any, paths: Sequence[ColumnPath], rows_before: int, context: ReadContext) -> Iterator[Batch]:
    """Yield the texts of a record batch, a few at a time. `paths` are those of `find_columns`."""
    if holds_strings(paths[0].kind):  # otherwise the column has only nulls
        for start in range(0, len(table), MOST_VALUES):
            yield from _Rows(table.slice(start, MOST_VALUES), paths, rows_before + start + 1, context).batches()


def merged(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Join small batches into ones of about a block, which are faster to tokenize."""
    held: list[list[Any]] = []
    size = 0
    for texts, numbers, fields in batches:
        held = held or [[] for _ in (texts, numbers, *fields)]
        for column, values in zip(held, (texts, numbers, *fields), strict=True):
            column += values
        labels = [str(value) for column in fields for value in column if value is not None]
        size += sum(map(len, texts)) + sum(map(len, labels)) + STRING_OVERHEAD * (len(texts) + len(labels))
        if size > BLOCK_BYTES:
            yield Batch(held[0], held[1], held[2:])
            held, size = [], 0
    if held:
        yield Batch(held[0], held[1], held[2:])


def follow(table: Any, steps: Sequence[str | None]) -> tuple[Any, list[np.ndarray]]:
    """Follow a path's steps. Return the values as one flat array, and where the lists end at each level on the way."""
    values = _storage(table.column(steps[0]))
    list_ends = []
    for step in steps[1:]:
        if step is None:
            list_ends.append(np.cumsum(_list_lengths(values)))
        # Unlike `values` and `field`, `flatten` leaves out what lies under a null list or struct.
        values = _storage(values.flatten() if step is None else values.flatten()[values.type.get_field_index(step)])
    return values, list_ends


class _Rows:
    """This class converts rows of a record batch. It measures texts first, as a dictionary may repeat a long one."""

    def __init__(self, table: Any, paths: Sequence[ColumnPath], first_row: int, context: ReadContext) -> None:
        self._texts, self._list_ends = follow(table, paths[0].steps)
        self._has_tokens = paths[0].is_list
        self._fields = [(follow(table, path.steps)[0], path) for path in paths[1:]]
        self._first_row = first_row
        self._context = context

    def batches(self) -> Iterator[Batch]:
        read = self._token_lists if self._has_tokens else self._strings
        for start in range(0, len(self._texts), MOST_VALUES):
            yield from read(self._texts[start : start + MOST_VALUES], start)

    def _strings(self, values: Any, first: int) -> Iterator[Batch]:
        is_plain = str(values.type) in ("string", "large_string")
        if is_plain and values.nbytes <= min(_MOST_BYTES, self._context.settings.max_record_size):
            yield self._batch(values, first)
            return
        for start, stop in self._spans(_sizes(values), _MOST_BYTES, first):
            yield self._batch(_decoded(values[start:stop]), first + start)

    def _token_lists(self, lists: Any, first: int) -> Iterator[Batch]:
        lengths = _list_lengths(lists)
        for low, high in self._spans(lengths - 1, _MOST_TOKENS, first):  # measured by their spaces alone
            tokens = _storage(lists[low:high].flatten())
            offsets = _offsets(lengths[low:high])
            sizes = np.diff(_offsets(_sizes(tokens) + 1)[offsets]) - 1
            for start, stop in self._spans(sizes, _MOST_BYTES, first + low):
                yield self._batch(_joined(tokens, offsets[start : stop + 1]), first + low + start)

    def _spans(self, sizes: np.ndarray, most: int, first: int) -> Iterator[tuple[int, int]]:
        """Split texts into spans of at most `most` in size, or of one text. Reject those over the record limit."""
        limit = self._context.settings.max_record_size
        start = total = 0
        for at, size in enumerate(sizes.tolist()):
            total += size
            if at > start and (total > most or size > limit):
                yield start, at
                start, total = at, size
            if size > limit:
                self._reject(first + at, too_large(self._context.settings))
                start, total = at + 1, 0
        if start < len(sizes):
            yield start, len(sizes)

    def _batch(self, strings: Any, first: int) -> Batch:
        """Make a batch of the strings that are neither empty nor bad. `first` is their offset among all the texts."""
        values = _as_binary(strings).to_pylist()
        texts = list(filter(None, values))
        indices = first + (np.arange(len(texts)) if len(texts) == len(values) else np.flatnonzero([*map(bool, values)]))
        problems = {}
        if first_invalid(b"\n".join(texts)) is not None:
            error = BadRecordError("the bytes are not valid UTF-8", "Fix it")
            problems = {at: error for at, text in enumerate(texts) if first_invalid(text) is not None}
        columns = [texts, (self._first_row + self._owners(indices, depth=0)).tolist()]
        for name, (field, path) in zip(self._context.fields, self._fields, strict=True):
            convert = _field_lists if path.is_list else _field_values
            column, errors = convert(field, self._owners(indices, path.steps.count(None)), name, self._context)
            columns.append(column)
            problems = errors | problems
        if problems:
            for at in sorted(problems):
                self._reject(indices[at], problems[at])
            columns = [[value for at, value in enumerate(column) if at not in problems] for column in columns]
        if self._has_tokens:
            columns[0] = [joined_list_text(text.decode()) for text in columns[0]]
        return Batch(columns[0], columns[1], columns[2:])

    def _owners(self, indices: Any, depth: int) -> Any:
        """Return the index of the row (at depth 0), or of the list item at this depth, that holds each text."""
        for ends in reversed(self._list_ends[depth:]):
            indices = np.searchsorted(ends, indices, side="right")
        return indices

    def _reject(self, index: int, error: BadRecordError) -> None:
        self._context.bad_record(self._first_row + int(self._owners(index, depth=0)), *error.args)


def _field_lists(lists: Any, indices: np.ndarray, name: str, context: ReadContext) -> _Converted:
    """Do as `_field_values` does, for a field that holds lists."""
    if not len(indices):
        return [], {}
    lists = lists[indices[0] : indices[-1] + 1]
    offsets = _offsets(_list_lengths(lists)).tolist()
    items, errors = _field_values(_storage(lists.flatten()), np.arange(offsets[-1]), name, context)
    spans = [range(offsets[row], offsets[row + 1]) for row in (indices - indices[0]).tolist()]
    bad = {at: errors[item] for at, span in enumerate(spans) for item in span if item in errors}
    return [items[span.start : span.stop] for span in spans], bad


def _field_values(values: Any, indices: np.ndarray, name: str, context: ReadContext) -> _Converted:
    """Return a field's values at these ascending indices, and the errors by position. Each is converted once."""
    if not len(indices) or values.null_count == len(values):
        return [None] * len(indices), {}
    encoded = _dictionary_encoded(values[indices[0] : indices[-1] + 1])
    all_codes = encoded.indices.to_pylist()
    codes = [all_codes[at] for at in (indices - indices[0]).tolist()]
    entries = _as_binary(encoded.dictionary)
    converted, errors = {}, {}
    for code in set(codes) - {None}:
        try:
            value = entries[code].as_py()
            if isinstance(value, bytes) and len(value) > context.settings.max_record_size:
                errors[code] = too_large(context.settings)
            else:
                converted[code] = value.decode() if isinstance(value, bytes) else value
        except UnicodeDecodeError:
            errors[code] = BadRecordError(f"the bytes of {name!r} are not valid UTF-8", "Fix it")
        except (OverflowError, ValueError, LookupError) as error:
            errors[code] = BadRecordError(f"{name!r} has an unreadable {entries.type} ({error})", "Write it as text")
    return list(map(converted.get, codes)), {at: errors[code] for at, code in enumerate(codes) if code in errors}


def _dictionary_encoded(values: Any) -> Any:
    """Return a dictionary array whose entries Python can hold."""
    import pyarrow as pa

    if holds_strings(values.type):
        return values if is_categorical(values.type) else _without_views(values).dictionary_encode()
    values = _decoded(values)
    kind = values.type
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        values = values.cast(pa.timestamp("us", kind.tz), safe=False)
    elif pa.types.is_time64(kind):
        values = values.cast(pa.time64("us"), safe=False)
    elif pa.types.is_float16(kind) or pa.types.is_float32(kind):  # by their digits, or 0.1 would be 0.10000000149
        values = pa.array(values.to_numpy(zero_copy_only=False).astype(str).astype(np.float64))
    elif pa.types.is_decimal(kind) and kind.bit_width < pa.decimal128(1).bit_width:  # Arrow cannot encode these
        values = values.cast(pa.decimal128(kind.precision, kind.scale))
    return values.dictionary_encode()


def _sizes(strings: Any) -> np.ndarray:
    """Return each string's length in bytes, from the array's buffers: Arrow's kernel lacks views and dictionaries."""
    if strings.null_count == len(strings):
        return np.zeros(len(strings), np.int64)
    stored, indices = strings, np.arange(len(strings))
    if is_categorical(strings.type):
        stored, indices = strings.dictionary, np.asarray(strings.indices.fill_null(0), np.int64)
    indices = indices + stored.offset
    kind = str(stored.type)
    word = np.dtype(np.int64 if kind.startswith("large_") else np.int32)
    buffer = stored.buffers()[1]
    words = np.frombuffer(buffer, word, buffer.size // word.itemsize)
    # A view is four words, of which the first is its length. Other strings have offsets.
    sizes = (words[4 * indices] if kind.endswith("_view") else words[indices + 1] - words[indices]).astype(np.int64)
    return sizes * np.asarray(strings.is_valid()) if strings.null_count else sizes


def _joined(tokens: Any, offsets: np.ndarray) -> Any:
    """Join the tokens between each two offsets, with a NUL between them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    used = _decoded(tokens[offsets[0] : offsets[-1]]).cast("large_binary").fill_null(b"")
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets - offsets[0], used), pa.scalar(b"\0", used.type))


def _list_lengths(lists: Any) -> np.ndarray:
    import pyarrow.compute as pc

    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def _offsets(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate(([0], np.cumsum(sizes)))


def _decoded(values: Any) -> Any:
    return _without_views(values.dictionary).take(values.indices) if is_categorical(values.type) else values


def _without_views(values: Any) -> Any:
    return values.cast("large_binary") if str(values.type).endswith("_view") else values


def _as_binary(values: Any) -> Any:
    kind = str(values.type)
    return values.view(kind.replace("string", "binary")) if kind.endswith("string") else _without_views(values)


def _storage(values: Any) -> Any:
    """Return the array under an extension array, or else the array itself."""
    return getattr(values, "storage", values)
