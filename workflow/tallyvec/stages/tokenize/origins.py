"""A part's origins say where its tokens came from: their file, their line or record, and its fields.

The array `origins` has a row for each passage: its length, its source, the step from the last passage's number to its
own, and the code of its label in each field. The array `names` is JSON, and lists the sources and each field's labels.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from tallyvec.corpus.fields.field_types import MISSING, FieldColumn, FieldType
from tallyvec.kernels.arrays import Array
from tallyvec.schema.parts import Part
from tallyvec.store.arrays.blobs import BundleWriter
from tallyvec.store.arrays.dense import Appender, save
from tallyvec.store.folder import Store
from tallyvec.store.upgrade import UNNAMED_FIELD, upgrade_origin_names

PLACE_COLUMNS = 3  # those before the fields'
_MOST_LINES = 1 << 62
_WRITTEN_AT_ONCE = 1 << 16  # passages


class PassageSource(NamedTuple):
    file: str  # the name of a file of the corpus, whose parts follow each other in order
    name: str  # that, or the name of a member within it
    unit: str  # what the numbers count: "line", "record" or "row"

    def renamed(self, new_names: Mapping[str, str]) -> "PassageSource":
        if (file := new_names.get(self.file)) is None:
            return self
        return PassageSource(file, file + self.name.removeprefix(self.file), self.unit)


@dataclass(frozen=True)
class Origins:
    """The origins list a part's passages. A passage is a run of ids from one line or record.

    Each array has one value for each passage. Every id is in one passage, and a passage may be empty. The passage of a
    document boundary means nothing.
    """

    stops: Array  # passage n is ids[stops[n - 1] : stops[n]]
    source: Array  # an index into `sources`
    numbers: Array  # of its line or record in the whole file or member, from 1
    sources: list[PassageSource]
    labels: dict[str, FieldColumn]  # the kept fields as text, which names slices
    types: dict[str, FieldType]

    @cached_property
    def fields(self) -> dict[str, FieldColumn]:
        """The kept fields, with the types that they have over the whole corpus."""
        return {name: kind.column(self.labels[name]) for name, kind in self.types.items()}

    def labels_of(self, field: str) -> FieldColumn:
        """Return the labels of the field that slices.by names, which older token ids hold without its name."""
        return self.labels[field if field in self.labels else UNNAMED_FIELD]


@dataclass(frozen=True)
class _OriginNames:
    sources: list[PassageSource]
    fields: dict[str, list[str]]


class OriginsWriter:
    """A writer stores the origins of one part, a few passages at a time."""

    def __init__(self, bundle: BundleWriter) -> None:
        self.passages = 0
        self._bundle = bundle
        self._rows = Appender(bundle, f"{bundle.path}/origins", "int64")
        self._stop = 0
        self._number = 0

    def append(self, stops: Array, source: Array, numbers: Array, *codes: Array) -> None:
        if len(stops):
            lengths = np.diff(stops, prepend=self._stop)
            steps = np.diff(numbers, prepend=self._number)
            self._rows.append(np.column_stack([lengths, source, steps, *codes]).reshape(-1))
            self._stop = int(stops[-1])
            self._number = int(numbers[-1])
            self.passages += len(stops)

    def describe(self, part: Part, sources: Sequence[PassageSource]) -> Part:
        """Return the part with the number of its passages and the range of its files' names."""
        files = [source.file for source in sources]
        return replace(part, passages=self.passages, first_file=min(files), last_file=max(files))

    def close(self, sources: Sequence[PassageSource], labels: Mapping[str, Sequence[str]]) -> None:
        self._rows.close()
        names = json.dumps({"sources": sources, "fields": labels}, separators=(",", ":"))
        save(self._bundle, f"{self._bundle.path}/names", np.frombuffer(names.encode(), np.uint8))


def write_origins(bundle: BundleWriter, part: Part, origins: Origins) -> Part:
    """Store a part's origins, and return the part that describes them."""
    writer = OriginsWriter(bundle)
    columns = (origins.stops, origins.source, origins.numbers, *(column.codes for column in origins.labels.values()))
    for start in range(0, len(origins.stops), _WRITTEN_AT_ONCE):
        writer.append(*(column[start : start + _WRITTEN_AT_ONCE] for column in columns))
    writer.close(origins.sources, {field: column.values for field, column in origins.labels.items()})
    return replace(writer.describe(part, origins.sources), lines_before=0, field_types=origins.types)


def read_origins(store: Store, part: Part) -> Origins:
    """Read a part's origins, and check that they fit it."""
    rows, stored_names = part.open(store, "origins", "names")
    text = stored_names.expecting("uint8").read(store).tobytes()
    try:
        parsed = json.loads(text)  # msgspec would not parse a name's lone surrogates
        upgrade_origin_names(parsed)
        names = msgspec.convert(parsed, _OriginNames)
    except (ValueError, TypeError, AttributeError, RecursionError, msgspec.ValidationError):
        raise stored_names.invalid("its array holds no list of sources and labels") from None
    width = PLACE_COLUMNS + len(names.fields)
    table = rows.expecting("int64", (part.passages * width,)).read(store)
    lengths, source, steps, *codes = table.reshape(-1, width).T
    columns = dict(zip(names.fields, codes, strict=True))
    stops = np.cumsum(lengths)
    numbers = np.cumsum(steps)
    fits = (
        _all_in_range(lengths, 0, part.length + 1)
        and stops[-1] == part.length
        and _all_in_range(source, 0, len(names.sources))
        and all(_all_in_range(columns[field], MISSING, len(labels)) for field, labels in names.fields.items())
        and part.field_types.keys() <= names.fields.keys()
        and _all_in_range(numbers, 1, _MOST_LINES)
        and 0 <= part.lines_before < _MOST_LINES
    )
    if not fits:
        raise rows.invalid("its array holds passages that do not fit their part")
    numbers += part.lines_before
    labels = {field: FieldColumn(codes.astype(np.int32), names.fields[field]) for field, codes in columns.items()}
    sources = [each.renamed(part.new_names) for each in names.sources] if part.new_names else names.sources
    return Origins(stops, source.astype(np.int32), numbers, sources, labels, part.field_types)


def _all_in_range(values: Array, start: int, stop: int) -> bool:
    return bool(len(values) and start <= values.min() and values.max() < stop)
