"""A field has one type over the whole corpus, which follows from the kinds of value that the readers found in it."""

import contextlib
import datetime
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import numpy as np

from tallyvec.corpus.fields.labels import ITEM_MARK, CommaList, as_label
from tallyvec.kernels.arrays import Array

MISSING = -1  # the code of a record that has no value

Kind = Literal["text", "integer", "number", "boolean", "date", "datetime"]
Scalar = str | int | float | bool | datetime.date
Value = Scalar | tuple[Scalar, ...]

_MOST_DIGITS = 100
# A leading zero or plus sign marks a code, such as 007 or a telephone number.
NUMERAL = re.compile(r"-?(?=\.?[0-9])(0|[1-9][0-9]{0,99})?(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?", re.ASCII)
_GAPS = frozenset(("", "NA", "N/A", "n/a", "#N/A", "nan", "NULL", "null", "None"))  # missing, except among text
_KINDS: dict[type, str] = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    datetime.date: "date",
    datetime.datetime: "datetime",
}
_PARSERS: dict[Kind, Callable[[str], Scalar]] = {
    "integer": int,
    "number": float,
    "boolean": lambda label: label == "true",
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
}
_HOLDS: dict[Kind, set[str]] = {  # the narrowest comes first
    "integer": {"integer"},
    "number": {"integer", "number"},
    "boolean": {"boolean"},
    "date": {"date"},
    "datetime": {"date", "datetime"},
}


class FieldColumn(NamedTuple):
    """A column holds one field of many records, with each distinct value once."""

    codes: Array  # for each record, an int32 index into `values`, or MISSING
    values: Sequence[Any]


@dataclass(frozen=True)
class FieldType:
    """A field's type turns its labels back into values."""

    kind: Kind = "text"  # of the values, or of a list's items
    is_list: bool = False
    has_commas: bool = False  # they separate a list's items

    @classmethod
    def holding(cls, kinds: Collection[str]) -> "FieldType":
        """Return the narrowest type for values of these kinds, as `kinds_in` names them. Any mixture is text."""
        scalars = set(kinds) - {"list", "commas"}
        kind = next((kind for kind, held in _HOLDS.items() if scalars and scalars <= held), None)
        return cls(kind or "text", "list" in kinds or "commas" in kinds, "commas" in kinds)

    def __str__(self) -> str:
        return f"list of {self.kind}" if self.is_list else self.kind

    def parse(self, label: str) -> Value | None:
        """Return the value that a label stands for, or None if it marks a missing one."""
        if not self.is_list:
            return self._scalar(label)
        items = label.split("," if self.has_commas and ITEM_MARK not in label else ITEM_MARK)
        return tuple(value for item in items if item and (value := self._scalar(item.strip())) is not None) or None

    def column(self, labels: FieldColumn) -> FieldColumn:
        """Turn a column of labels into one of values. Labels such as 1.5 and 1.50 become one value."""
        if self.kind == "text" and not self.is_list:
            return labels
        parsed = list(map(self.parse, labels.values))
        spelled = list(map(as_label, parsed))  # the same moment in two time zones is equal, but must stay apart
        values = {label: value for label, value in zip(spelled, parsed, strict=True) if label is not None}
        codes: dict[str | None, int] = {label: code for code, label in enumerate(values)}
        new_codes = np.array([*(codes.get(label, MISSING) for label in spelled), MISSING], np.int32)
        return FieldColumn(new_codes[labels.codes], list(values.values()))

    def _scalar(self, label: str) -> Scalar | None:
        if self.kind == "text":
            return label
        return None if label.strip() in _GAPS else _PARSERS[self.kind](label.strip())


def kinds_in(values: Iterable[object], has_types: bool) -> set[str]:
    """Return the kinds of a reader's values. In a format without types, a string has the kind that it spells."""
    kinds = set()
    for value in values:
        if isinstance(value, list | tuple):
            kinds |= {"list", *kinds_in(value, has_types)}
        elif isinstance(value, CommaList):
            kinds |= {"commas", "text"}
        elif isinstance(value, str) and not has_types:
            kinds.add(_spelled_kind(value.strip()))
        elif isinstance(value, Decimal):  # JSON's whole numbers are parsed as these too
            is_whole = value.as_tuple().exponent == 0
            kinds.add("text" if value.adjusted() >= _MOST_DIGITS else "integer" if is_whole else "number")
        elif as_label(value) is not None:
            kinds.add(_KINDS.get(type(value), "datetime" if isinstance(value, datetime.datetime) else "text"))
    return kinds - {""}


def _spelled_kind(text: str) -> str:
    if text in _GAPS:
        return ""
    if numeral := NUMERAL.fullmatch(text):
        return "number" if numeral[2] or numeral[3] else "integer"
    if date := _ISO_DATE.fullmatch(text):
        with contextlib.suppress(ValueError):
            datetime.datetime.fromisoformat(text)
            return "datetime" if date[1] else "date"
    return "boolean" if text in ("true", "false") else "text"
