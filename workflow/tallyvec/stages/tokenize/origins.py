"""Where a part's tokens came from: their file, their line or record, and the field that slices go by."""

import itertools
import json
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.stages.tokenize.part_facts import Part
from tallyvec.stages.tokenize.passages import COLUMNS, LABEL, LENGTH, NO_LABEL, SOURCE, STEP, PassageStore
from tallyvec.store.arrays import ZarrArray
from tallyvec.store.bundles import BundleWriter
from tallyvec.store.folder import Store

_MOST_LINES = 1 << 62
_WRITTEN_AT_ONCE = 1 << 16  # passages


@dataclass(frozen=True)
class Source:
    file: str  # the name of a file of the corpus. Its parts follow each other in order.
    name: str  # that, or the name of a member within it
    unit: str  # what the numbers count: "line", "record", "row"…


@dataclass(frozen=True)
class Origins:
    """A part's ids as passages, each from one line or record. The arrays have a value a passage.

    Every id is in one passage, and a passage may be empty. An edge's passage means nothing.
    """

    stops: Array  # passage n is ids[stops[n - 1] : stops[n]]
    source: Array  # its place in `sources`
    numbers: Array  # of its line or record in the whole file or member, from 1
    label: Array  # its place in `labels`, or -1 where the record has no value
    sources: list[Source]
    labels: list[str]  # values of the field that `slices.by` names, as text


@dataclass(frozen=True)
class _Names:
    sources: list[tuple[str, str, str]]
    labels: list[str]


def has_origins(part: Part) -> bool:
    """An earlier release's parts have none."""
    return part.passages > 0


def read_origins(store: Store, part: Part) -> Origins:
    rows, names = part.open(store, "origins", "names")
    sources, labels = _read_names(store, names)
    table = rows.expecting("int64", (part.passages * len(COLUMNS),)).read(store).reshape(-1, len(COLUMNS))
    stops = np.cumsum(table[:, LENGTH])
    numbers = np.cumsum(table[:, STEP])
    fits = (
        _lie_in(table[:, LENGTH], 0, part.length + 1)
        and stops[-1] == part.length
        and _lie_in(table[:, SOURCE], 0, len(sources))
        and _lie_in(table[:, LABEL], NO_LABEL, len(labels))
        and _lie_in(numbers, 1, _MOST_LINES)
        and 0 <= part.lines_before < _MOST_LINES
    )
    if not fits:
        raise rows.invalid("its array holds passages that do not fit their part")
    numbers += part.lines_before
    return Origins(stops, table[:, SOURCE].astype(np.int32), numbers, table[:, LABEL].astype(np.int32), sources, labels)


def write_origins(bundle: BundleWriter, part: Part, origins: Origins) -> Part:
    """The part, now with these origins."""
    stored = PassageStore(bundle)
    columns = (origins.stops, origins.source, origins.numbers, origins.label)
    for start in range(0, len(origins.stops), _WRITTEN_AT_ONCE):
        stored.append(*(column[start : start + _WRITTEN_AT_ONCE] for column in columns))
    stored.close([(source.file, source.name, source.unit) for source in origins.sources], origins.labels)
    return replace(part, passages=stored.passages, lines_before=0)


def _read_names(store: Store, stored: ZarrArray) -> tuple[list[Source], list[str]]:
    text = stored.expecting("uint8").read(store).tobytes()
    try:
        names = msgspec.convert(json.loads(text), _Names)  # a file's name may hold what msgspec would not parse
    except (ValueError, RecursionError, msgspec.ValidationError):
        raise stored.invalid("its array holds no list of sources and labels") from None
    return list(itertools.starmap(Source, names.sources)), names.labels


def _lie_in(values: Array, start: int, stop: int) -> bool:
    return bool(start <= values.min() and values.max() < stop)
