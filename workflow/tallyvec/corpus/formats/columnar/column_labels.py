"""In Parquet and Arrow: the way from a schema to the labels, and from their column's arrays to each text's label."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallyvec.config.keys import CorpusConfig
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
from tallyvec.corpus.formats.columnar.columns import SLICE_BYTES, SLICE_VALUES, Route, Texts
from tallyvec.corpus.formats.fields import BadRecordError, too_large
from tallyvec.corpus.formats.labels import Label, as_label, label_step, no_such_label, not_one_value
from tallyvec.errors import InputError

_SCALARS = ("null", "bool", "int", "uint", "halffloat", "float", "double", "decimal", "date", "time")
_PERIOD = "pandas.period"  # stored as a count from 1970, which would pass for a number

Value = Label | BadRecordError


@dataclass(frozen=True)
class LabelRoute:
    fields: tuple[int, ...]  # as in a Route
    leaf: Any
    depth: int  # the lists on the way, all of which the text is in too


def find_label_route(schema: Any, text: Route, faults: Faults) -> LabelRoute | None:
    """None where no label is asked for."""
    if faults.label_field is None:
        return None
    try:
        return _route(schema, faults.label_field, text, faults)
    except BadRecordError as bad:
        cause, remedy = bad.args
        raise InputError(f"{faults.name}: {cause}. {remedy}.") from None


def _route(schema: Any, wanted: str, text: Route, faults: Faults) -> LabelRoute:
    fields: tuple[int, ...] = ()
    path: str | None = wanted
    kind = schema
    depth = 0
    above = ""
    while path is not None and (kind is schema or is_struct(kind)):
        names = [field.name for field in kind]
        if (step := label_step(names, path)) is None:
            raise no_such_label([above + name for name in names], faults)
        key, path = step
        above += f"{key}."
        fields += (names.index(key),)
        field = kind.field(fields[-1])
        kind = stored(field.type)
        while is_list(kind):
            if path is None or fields != text.fields[: len(fields)]:
                raise not_one_value(wanted)
            kind = stored(kind.value_type)
            depth += 1
    if is_struct(kind):
        raise not_one_value(wanted, [inner.name for inner in kind])
    if path is not None and str(kind) != "null":
        raise no_such_label([each.name for each in schema], faults)
    _check_kind(field, kind.value_type if is_categorical(kind) else kind, wanted)
    return LabelRoute(fields, kind, depth)


def _check_kind(field: Any, kind: Any, wanted: str) -> None:
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    is_period = _PERIOD in (extension, getattr(field.type, "extension_name", ""))
    if is_period or not (holds_strings(kind) or str(kind).startswith(_SCALARS)):
        cause = f"slices.by: {wanted} gives {_PERIOD if is_period else kind}, not text, a number or a date"
        raise BadRecordError(cause, "Name another field, or write this one as text (in pandas, with astype(str))")


class LabelReader:
    """Follows a ColumnReader through the same rows, and holds a few of their labels at a time."""

    def __init__(self, arrays: Iterable[Any], fields: Sequence[int], settings: CorpusConfig, faults: Faults) -> None:
        """`fields` lead from the column's arrays to the labels."""
        self._settings = settings
        self._faults = faults
        self._runs = (run for array in arrays for leaves in _leaves(array, fields) for run in self._read(leaves))
        self._run: list[Value] = []
        self._start = 0  # the item that the run starts with

    def labelled(self, batches: Iterable[Texts]) -> Iterator[Texts]:
        """Without the texts whose label is bad."""
        for batch in batches:
            first = 0
            while first < len(batch.texts):
                self._advance(int(batch.items[first]))
                stop = int(np.searchsorted(batch.items, self._start + len(self._run)))
                yield self._labelled(batch, first, stop)
                first = stop

    def _advance(self, item: int) -> None:
        while item >= self._start + len(self._run):
            self._start += len(self._run)
            self._run = next(self._runs, [])
            if not self._run:
                raise InputError(f"{self._faults.name} is damaged: it has more texts than labels. Fetch it again.")

    def _labelled(self, batch: Texts, first: int, stop: int) -> Texts:
        kept = []
        labels = []
        for at, place in enumerate((batch.items[first:stop] - self._start).tolist(), first):
            value = self._run[place]
            if isinstance(value, BadRecordError):
                self._faults.bad_record(int(batch.rows[at]), *value.args)
            else:
                kept.append(at)
                labels.append(value)
        return Texts([batch.texts[at] for at in kept], batch.rows[kept], batch.items[kept], labels)

    def _read(self, values: Any) -> Iterator[list[Value]]:
        if values.null_count == len(values):
            yield [None] * len(values)
        elif holds_strings(values.type.value_type if is_categorical(values.type) else values.type):
            yield from self._strings(values)
        else:
            yield _scalars(spelled_out(values))

    def _strings(self, values: Any) -> Iterator[list[Value]]:
        """Measured before they are copied, since a dictionary's may repeat a long one."""
        sizes = sizes_of(values)
        ends = np.cumsum(sizes)
        limit = self._settings.max_record_size
        start = 0
        while start < len(values):
            if sizes[start] > limit:
                stop = start + 1
                yield [too_large(self._settings)]
            else:
                fitting = np.searchsorted(ends, ends[start] - sizes[start] + SLICE_BYTES, side="right")
                stop = max(start + 1, int(fitting))
                strings = spelled_out(values[start:stop]).cast("large_binary").to_pylist()
                labels = {data: self._string(data) for data in set(strings)}
                yield [labels[data] for data in strings]
            start = stop

    def _string(self, data: bytes | None) -> Value:
        if data and len(data) > self._settings.max_record_size:
            return too_large(self._settings)
        try:
            return data.decode() if data else None
        except UnicodeDecodeError:
            return BadRecordError(f"the bytes of {self._faults.label_field!r} are not valid UTF-8", "Mend it")


def _leaves(values: Any, fields: Sequence[int]) -> Iterator[Any]:
    values = unwrapped(values)
    for start in range(0, len(values), SLICE_VALUES):
        part = values[start : start + SLICE_VALUES]
        if is_struct(part.type):
            yield from _leaves(child(part, fields[0]), fields[1:])
        elif is_list(part.type):
            yield from _leaves(part.flatten(), fields)
        else:
            yield part


def _scalars(values: Any) -> list[Value]:
    """Each different value is spelled once."""
    encoded = _as_python_has_them(values).dictionary_encode(null_encoding="encode")
    labels = [_scalar(value) for value in encoded.dictionary]
    return [labels[index] for index in encoded.indices.to_pylist()]


def _as_python_has_them(values: Any) -> Any:
    import pyarrow as pa

    kind = values.type
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return values.cast(pa.timestamp("us", kind.tz), safe=False)
    if pa.types.is_time64(kind):
        return values.cast(pa.time64("us"), safe=False)
    if pa.types.is_float16(kind) or pa.types.is_float32(kind):  # by their digits, or 0.1 would be 0.10000000149
        return pa.array(values.to_numpy(zero_copy_only=False).astype(str).astype(np.float64))
    if pa.types.is_decimal(kind) and kind.bit_width < pa.decimal128(1).bit_width:  # which Arrow cannot encode
        return values.cast(pa.decimal128(kind.precision, kind.scale))
    return values


def _scalar(value: Any) -> Value:
    try:
        return as_label(value.as_py())
    except (OverflowError, ValueError, LookupError) as error:
        return BadRecordError(f"the {value.type} that slices.by names cannot be read ({error})", "Write it as text")
