"""The record and the label of each text in JSON that is walked, where a label may come after its texts."""

from dataclasses import dataclass, replace
from typing import Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.fields import BadRecordError
from tallyvec.corpus.formats.json.frames import is_row_number
from tallyvec.corpus.formats.json.nested import BY_RECORDS, Gatherer, Path, Trail, is_a_column
from tallyvec.corpus.formats.json.nested_labels import Labeller
from tallyvec.corpus.formats.labels import Label
from tallyvec.corpus.formats.text.plain import documents, undecodable
from tallyvec.sizes import MB, format_size

_TEXT_OVERHEAD = 200  # bytes that a waiting text takes, with its trail
_LEAST_WAITING = 4 * MB  # may always wait for a label
_ROW_DIGITS = 9  # a longer key is an id, and no row's number


@dataclass
class Scope:
    """A value that holds the label of the texts within it. Of a large one, only the way to the label is kept."""

    value: Any
    path: Path  # what is left of slices.by
    depth: int  # the length of the trail to it
    line: int
    is_ready: bool = True  # False until the label has been read, or the value has ended without it
    bad_sample: bytes = b""  # empty unless it has undecodable bytes


class Ledger:
    """A record is an item of the outermost list on the way to a text, or else an object at the top."""

    def __init__(self, found: Gatherer, settings: CorpusConfig, faults: Faults) -> None:
        self.labeller = None if faults.label_field is None else Labeller(faults.label_field, faults)
        self._found = found
        self._settings = settings
        self._faults = faults
        self._by_records = replace(faults, unit="record")  # a file may be one line
        self._numbers: list[int] = []
        self._labels: list[Label] = []
        self._before = 0  # records in the earlier values at the top
        self._highest = 0  # in this one
        self._waiting = 0  # texts
        self._waiting_bytes = 0

    @property
    def is_waiting(self) -> bool:
        return self._waiting > 0

    def end_top_value(self, records: int) -> None:
        """It had at least so many."""
        self._number()
        self._before += max(records, self._highest)
        self._highest = 0

    def label(self, scope: Scope) -> None:
        """Label the texts that have come since the last call. One with a bad label is dropped."""
        if not scope.is_ready:
            self._wait(scope)
            return
        self._waiting = self._waiting_bytes = 0
        texts, trails = self._found.texts, self._found.trails
        first = len(self._labels)
        first_trail = first - len(self._numbers)
        new = list(zip(texts[first:], trails[first_trail:], strict=True))
        del texts[first:], trails[first_trail:]
        for text, trail in new:
            try:
                self._labels.append(self._label_of(scope, trail))
            except BadRecordError as bad:
                self._faults.bad_record(scope.line, *bad.args)
            else:
                texts.append(text)
                trails.append(trail)

    def documents(self) -> bytes:
        """The texts so far, which are then forgotten."""
        self._number()
        self._by_records.records(self._numbers, self._labels if self.labeller else None)
        self._numbers = []
        self._labels = []
        block = documents(self._found.texts)
        self._found.texts.clear()
        return block

    def _label_of(self, scope: Scope, trail: Trail) -> Label:
        assert self.labeller
        row = trail[-1] if isinstance(trail[-1], int) and is_a_column(trail[:-1]) else None
        label = self.labeller.label_within(scope.value, scope.path, trail[scope.depth :], row)
        if scope.bad_sample and label and "\ufffd" in label:
            raise BadRecordError(*undecodable(scope.bad_sample, self._settings))
        return label

    def _wait(self, scope: Scope) -> None:
        new = self._found.texts[len(self._labels) + self._waiting :]
        self._waiting += len(new)
        self._waiting_bytes += sum(map(len, new)) + _TEXT_OVERHEAD * len(new)
        limit = max(self._settings.max_record_size, _LEAST_WAITING)
        if self._waiting > 1 and self._waiting_bytes > limit:
            field = self._faults.label_field
            cause = f"this object has over {format_size(limit)} of texts before any {field!r}, which slices.by names"
            remedy = (
                "If each text has its own, give its whole path, as in corpus.text_field. "
                f"Otherwise put it before the texts or, {BY_RECORDS}"
            )
            raise self._faults.error(scope.line, cause, remedy)

    def _number(self) -> None:
        places = [trail[0] if type(trail[0]) is int else _place(trail) for trail in self._found.trails]
        self._found.trails.clear()
        self._highest = max(self._highest, max(places, default=-1) + 1)
        self._numbers += [self._before + place + 1 for place in places]


def _place(trail: Trail) -> int:
    """From 0. In pandas' default layout, the last key is a row's number."""
    for step in trail:
        if isinstance(step, int):
            return step
    row = str(trail[-1])
    return int(row) if len(trail) > 1 and is_row_number(row) and len(row) <= _ROW_DIGITS else 0
