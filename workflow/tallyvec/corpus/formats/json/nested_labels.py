"""From parsed JSON to the label of each of its texts."""

from typing import Any

from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.json.frames import is_row_number
from tallyvec.corpus.formats.json.nested import Path, Trail
from tallyvec.corpus.formats.labels import Absence, Label, as_label, label_step, not_one_value

_MOST_SHAPES = 256  # sets of keys that are remembered
_MOST_KEYS = 64  # in such a set


class Labeller:
    """Where the way to the label goes through the same list as that to the text, it takes the text's own item."""

    def __init__(self, field: str, faults: Faults) -> None:
        self.field = field
        self.absence = Absence(faults)
        self._steps: dict[tuple[str, ...], tuple[str, Path] | None] = {}

    def label(self, record: Any, trail: Trail = ()) -> Label:
        """Of the text that this trail leads to."""
        if type(value := record.get(self.field)) in (str, int):  # the usual case
            self.absence.hit()
            return as_label(value)
        return self.label_within(record, self.field, trail)

    def label_within(self, value: Any, path: Path, trail: Trail, row: int | None = None) -> Label:
        """The same, from a value on the way to both. The path and the trail are what is left from there.

        `row` is the text's place in its list, where each column of a table is a list.
        """
        shared = trail  # what is left of it, while both go the same way
        keys = [] if path in (None, self.field) else [self.field.removesuffix(f".{path}")]
        while value is not None:
            step: str | int
            if type(value) is list:
                if shared and type(shared[0]) is int:
                    step = shared[0]
                elif row is not None and row < len(value):
                    step, row = row, None
                else:
                    raise not_one_value(self.field)
            elif path is None:
                break
            elif type(value) is dict and (found := self._step(value, path)):
                step, path = found
                keys.append(step)
            else:
                self._miss(value, keys)
                return None
            value = value[step]
            shared = shared[1:] if shared and shared[0] == step else ()
        self.absence.hit()
        return self._cell(value, trail) if type(value) is dict else as_label(value)

    def _step(self, record: dict[str, Any], path: str) -> tuple[str, Path] | None:
        if path in record:
            return path, None
        if len(record) > _MOST_KEYS:
            return label_step(list(record), path)
        shape = (path, *record)
        if shape not in self._steps:
            if len(self._steps) >= _MOST_SHAPES:
                self._steps.clear()
            self._steps[shape] = label_step(list(record), path)
        return self._steps[shape]

    def _miss(self, value: Any, keys: list[str]) -> None:
        if not self.absence.is_settled:
            names = [".".join([*keys, key]) for key in value] if type(value) is dict else [".".join(keys)]
            self.absence.miss([name for name in names if name])

    def _cell(self, column: dict[str, Any], trail: Trail) -> Label:
        """By default pandas writes each column as an object, whose keys are the rows' numbers."""
        row = trail[-1] if trail else None
        if not isinstance(row, str) or not is_row_number(row) or not is_row_number(next(iter(column), "")):
            raise not_one_value(self.field, list(column))
        cell = column.get(row)
        if type(cell) in (list, dict):
            raise not_one_value(self.field)
        return as_label(cell)
