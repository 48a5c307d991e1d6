"""What Parquet and Arrow share: the way from a schema to the text, and from a column's arrays to documents."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import BLOCK_BYTES, first_invalid
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.columnar.arrays import (
    child,
    holds_strings,
    is_categorical,
    is_list,
    is_struct,
    sizes_of,
    spelled_out,
    stored,
    unwrapped,
)
from tallyvec.corpus.formats.fields import SHOWN_FIELDS, BadRecordError, find_step, too_large
from tallyvec.corpus.formats.labels import Label
from tallyvec.corpus.formats.pretokenized import joined_list_text
from tallyvec.corpus.formats.text.plain import documents
from tallyvec.errors import InputError

SLICE_BYTES = 2 * BLOCK_BYTES  # the most that becomes Python strings at once, but for a single text
SLICE_VALUES = 4096
_SLICE_TOKENS = 1 << 16
_BATCH_OVERHEAD = 400  # bytes of a Texts and its arrays, beside their values
_STRING_OVERHEAD = 50  # bytes that Python takes for a string, beside its text

# From values' indices to their rows and their items, as `Texts` has them.
PlacesOf = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Texts(NamedTuple):
    texts: list[str]
    rows: np.ndarray  # the number of each one's row
    items: np.ndarray  # the index of its label, among those of the rows that one ColumnReader is given
    labels: Sequence[Label] = ()


@dataclass(frozen=True)
class Route:
    fields: tuple[int, ...]  # the column's index, then that of a field in each struct on the way
    leaf: Any  # the type of the strings
    has_tokens: bool  # whether the innermost list is a document's tokens


def find_route(schema: Any, settings: CorpusConfig, name: str) -> Route:
    fields = []
    path: str | None = settings.text_field
    kind = schema
    has_tokens = False
    while path is not None and (kind is schema or is_struct(kind)):
        names = [field.name for field in kind]
        try:
            key, path = find_step(names, path)
        except BadRecordError as bad:
            cause, remedy = bad.args
            raise InputError(f"{name}: {cause}. {remedy}.") from None
        fields.append(names.index(key))
        kind = stored(kind.field(fields[-1]).type)
        has_tokens = is_list(kind)
        while is_list(kind):
            kind = stored(kind.value_type)
    if is_struct(kind):
        inner = ", ".join(f"{settings.text_field}.{field.name}" for field in list(kind)[:SHOWN_FIELDS])
        raise InputError(f"{name}: the column {key!r} holds fields, not text. Set corpus.text_field to one ({inner}).")
    if path is not None and str(kind) != "null":
        raise InputError(f"{name}: the column {key!r} holds {kind}, with no field {path!r}. Check corpus.text_field.")
    values = kind.value_type if is_categorical(kind) else kind
    if not holds_strings(values) and str(values) != "null":
        raise InputError(f"{name}: the column {key!r} holds {kind}, not text. Check corpus.text_field.")
    return Route(tuple(fields), kind, has_tokens)


def in_blocks(batches: Iterable[Texts], faults: Faults) -> Iterator[bytes]:
    held: list[Texts] = []
    size = 0
    for batch in batches:
        if batch.texts:
            held.append(batch)
        size += sum(map(len, batch.texts)) + _STRING_OVERHEAD * len(batch.texts)
        size += sum(len(label) + _STRING_OVERHEAD for label in batch.labels if label)
        size += _BATCH_OVERHEAD
        if size > BLOCK_BYTES:
            yield _block(held, faults)
            held = []
            size = 0
    yield _block(held, faults)


def _block(batches: list[Texts], faults: Faults) -> bytes:
    texts: list[str] = []
    rows: list[int] = []
    labels: list[Label] = []
    for batch in batches:
        texts += batch.texts
        rows += batch.rows.tolist()
        labels += batch.labels
    faults.records(rows, None if faults.label_field is None else labels)
    return documents(texts)


@dataclass
class ColumnReader:
    route: Route
    settings: CorpusConfig
    faults: Faults
    rows_before: int  # those that are given to `texts` are added
    label_depth: int = 0  # of the lists whose items have a label each; 0 where rows have
    _items: int = 0

    def texts(self, column: Any) -> Iterator[Texts]:
        """A few at a time. Values that share their bytes, as a dictionary's do, are measured before they are copied."""
        first = self.rows_before + 1
        if str(self.route.leaf) != "null":
            yield from self._items_of(column, self.route.fields[1:], lambda at: (first + at, at), depth=0)
        self.rows_before += len(column)

    def _items_of(self, values: Any, fields: Sequence[int], places_of: PlacesOf, depth: int) -> Iterator[Texts]:
        """`values` are rows, or the items of lists at this depth."""
        if depth == self.label_depth:
            places_of = _as_items(places_of, self._items)
            self._items += len(values)
        return self._descend(values, fields, places_of, depth)

    def _descend(self, values: Any, fields: Sequence[int], places_of: PlacesOf, depth: int) -> Iterator[Texts]:
        values = unwrapped(values)
        for start in range(0, len(values), SLICE_VALUES):
            part = values[start : start + SLICE_VALUES]
            places = _shifted(places_of, start)
            if is_struct(part.type):
                yield from self._descend(child(part, fields[0]), fields[1:], places, depth)
            elif not is_list(part.type):
                yield from self._strings(part, places)
            elif self.route.has_tokens and not fields and not is_list(stored(part.type.value_type)):
                yield from self._token_lists(part, places)
            else:
                places = _by_parent(places, np.cumsum(_counts(part)))
                yield from self._items_of(part.flatten(), fields, places, depth + 1)

    def _strings(self, values: Any, places_of: PlacesOf) -> Iterator[Texts]:
        is_plain = str(values.type) in ("string", "large_string")
        if is_plain and values.nbytes <= min(SLICE_BYTES, self.settings.max_record_size):
            yield self._decoded(values, places_of)
            return
        for start, stop in self._fitting(sizes_of(values), SLICE_BYTES, places_of):
            yield self._decoded(spelled_out(values[start:stop]), _shifted(places_of, start))

    def _token_lists(self, lists: Any, places_of: PlacesOf) -> Iterator[Texts]:
        counts = _counts(lists)
        for first, last in self._fitting(counts - 1, _SLICE_TOKENS, places_of):  # by their spaces alone
            tokens = unwrapped(lists[first:last].flatten())
            edges = _edges(counts[first:last])
            ends = _edges(sizes_of(tokens) + 1)
            rows = _shifted(places_of, first)
            for start, stop in self._fitting(np.diff(ends[edges]) - 1, SLICE_BYTES, rows):
                found = self._decoded(_joined(tokens, edges[start : stop + 1]), _shifted(rows, start))
                yield found._replace(texts=list(map(joined_list_text, found.texts)))

    def _fitting(self, sizes: np.ndarray, most: int, places_of: PlacesOf) -> Iterator[tuple[int, int]]:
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
                self.faults.bad_record(_row(places_of, at), *too_large(self.settings).args)
                start = at + 1
                total = 0
        if start < len(sizes):
            yield start, len(sizes)

    def _decoded(self, values: Any, places_of: PlacesOf) -> Texts:
        texts = self._all_decoded(values, places_of)
        filled = list(filter(None, texts))
        indices = np.arange(len(texts)) if len(filled) == len(texts) else np.flatnonzero(list(map(bool, texts)))
        return Texts(filled, *places_of(indices))

    def _all_decoded(self, values: Any, places_of: PlacesOf) -> list[str | None]:
        with contextlib.suppress(UnicodeDecodeError):
            if "string" in str(values.type):
                return list(values.to_pylist())
            return [data.decode() if data else None for data in values.to_pylist()]
        texts = []
        for at, data in enumerate(values.cast("large_binary").to_pylist()):
            is_valid = first_invalid(data or b"") is None
            if not is_valid:
                self.faults.bad_record(_row(places_of, at), "the bytes are not valid UTF-8")
            texts.append(data.decode() if data and is_valid else None)
        return texts


def _row(places_of: PlacesOf, at: int) -> int:
    rows, _ = places_of(np.array([at]))
    return int(rows[0])


def _shifted(places_of: PlacesOf, start: int) -> PlacesOf:
    return lambda at: places_of(start + at)


def _by_parent(places_of: PlacesOf, list_ends: np.ndarray) -> PlacesOf:
    return lambda at: places_of(np.searchsorted(list_ends, at, side="right"))


def _as_items(places_of: PlacesOf, first: int) -> PlacesOf:
    return lambda at: (places_of(at)[0], first + at)


def _edges(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate(([0], np.cumsum(sizes)))


def _counts(lists: Any) -> np.ndarray:
    import pyarrow.compute as pc

    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def _joined(tokens: Any, edges: np.ndarray) -> Any:
    """The tokens between each two edges, with a NUL between them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    used = spelled_out(tokens[edges[0] : edges[-1]]).cast("large_binary").fill_null(b"")
    return pc.binary_join(pa.LargeListArray.from_arrays(edges - edges[0], used), pa.scalar(b"\0", used.type))
