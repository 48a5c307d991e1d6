"""A part's origins say where its tokens came from: their file, their line or record, and its value of slices.by.

The array `origins` has four values for each passage: its length, its source, the step from the last passage's number
to its own, and its label. The array `names` is JSON, and lists the sources and the labels.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.schema.parts import Part
from tallyvec.store.arrays.blobs import BundleWriter
from tallyvec.store.arrays.dense import Appender, save
from tallyvec.store.folder import Store

NO_LABEL = -1
_COLUMNS = 4
_MOST_LINES = 1 << 62
_WRITTEN_AT_ONCE = 1 << 16  # passages


class PassageSource(NamedTuple):
    file: str  # the name of a file of the corpus, whose parts follow each other in order
    name: str  # that, or the name of a member within it
    unit: str  # what the numbers count: "line", "record" or "row"


@dataclass(frozen=True)
class Origins:
    """The origins list a part's passages. A passage is a run of ids from one line or record.

    Each array has one value for each passage. Every id is in one passage, and a passage may be empty. The passage of a
    document boundary means nothing.
    """

    stops: Array  # passage n is ids[stops[n - 1] : stops[n]]
    source: Array  # an index into `sources`
    numbers: Array  # of its line or record in the whole file or member, from 1
    label: Array  # an index into `labels`, or NO_LABEL if the record has no value
    sources: list[PassageSource]
    labels: list[str]  # values of the field that `slices.by` names, as text


@dataclass(frozen=True)
class _OriginNames:
    sources: list[PassageSource]
    labels: list[str]


class OriginsWriter:
    """A writer stores the origins of one part, a few passages at a time."""

    def __init__(self, bundle: BundleWriter) -> None:
        self.passages = 0
        self._bundle = bundle
        self._rows = Appender(bundle, f"{bundle.path}/origins", "int64")
        self._stop = 0
        self._number = 0

    def append(self, stops: Array, source: Array, numbers: Array, label: Array) -> None:
        if len(stops):
            lengths = np.diff(stops, prepend=self._stop)
            steps = np.diff(numbers, prepend=self._number)
            self._rows.append(np.column_stack([lengths, source, steps, label]).reshape(-1))
            self._stop = int(stops[-1])
            self._number = int(numbers[-1])
            self.passages += len(stops)

    def close(self, sources: Sequence[PassageSource], labels: Sequence[str]) -> None:
        self._rows.close()
        names = json.dumps({"sources": sources, "labels": labels}, separators=(",", ":"))
        save(self._bundle, f"{self._bundle.path}/names", np.frombuffer(names.encode(), np.uint8))


def write_origins(bundle: BundleWriter, part: Part, origins: Origins) -> Part:
    """Store a part's origins, and return the part that describes them."""
    writer = OriginsWriter(bundle)
    columns = (origins.stops, origins.source, origins.numbers, origins.label)
    for start in range(0, len(origins.stops), _WRITTEN_AT_ONCE):
        writer.append(*(column[start : start + _WRITTEN_AT_ONCE] for column in columns))
    writer.close(origins.sources, origins.labels)
    first_file = min(source.file for source in origins.sources)
    return replace(part, passages=writer.passages, lines_before=0, first_file=first_file)


def read_origins(store: Store, part: Part) -> Origins:
    """Read a part's origins, and check that they fit it."""
    rows, stored_names = part.open(store, "origins", "names")
    text = stored_names.expecting("uint8").read(store).tobytes()
    try:
        names = msgspec.convert(json.loads(text), _OriginNames)  # msgspec would not parse a name's lone surrogates
    except (ValueError, RecursionError, msgspec.ValidationError):
        raise stored_names.invalid("its array holds no list of sources and labels") from None
    table = rows.expecting("int64", (part.passages * _COLUMNS,)).read(store)
    lengths, source, steps, label = table.reshape(-1, _COLUMNS).T
    stops = np.cumsum(lengths)
    numbers = np.cumsum(steps)
    fits = (
        _all_in_range(lengths, 0, part.length + 1)
        and stops[-1] == part.length
        and _all_in_range(source, 0, len(names.sources))
        and _all_in_range(label, NO_LABEL, len(names.labels))
        and _all_in_range(numbers, 1, _MOST_LINES)
        and 0 <= part.lines_before < _MOST_LINES
    )
    if not fits:
        raise rows.invalid("its array holds passages that do not fit their part")
    numbers += part.lines_before
    return Origins(stops, source.astype(np.int32), numbers, label.astype(np.int32), names.sources, names.labels)


def _all_in_range(values: Array, start: int, stop: int) -> bool:
    return bool(len(values) and start <= values.min() and values.max() < stop)
