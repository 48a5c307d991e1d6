"""A record's label: the value of the field that `slices.by` names, as the same text whatever the format."""

import datetime
import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.fields import (
    SHOWN_CHARACTERS,
    SHOWN_FIELDS,
    BadRecordError,
    find_step,
    match_name,
    plain_name,
)
from tallyvec.errors import InputError

Label = str | None

MISSES_TO_DOUBT = 2000  # records at the start of a stretch, all without the field
_SURROGATES = re.compile("[\ud800-\udfff]")
_WHOLE_FLOAT = re.compile(r"(-?[1-9][0-9]*|0)\.0+|-(0)\.0+")
_LARGE_FLOAT = re.compile(r"-?[1-9](?:\.[0-9]+)?e\+[0-9]{2}")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?", re.ASCII)
# Not NA or nan, which are also the codes of a country and of a language.
_SPELLINGS: dict[str, Label] = {
    "": None,
    "NaN": None,
    "True": "true",
    "TRUE": "true",
    "False": "false",
    "FALSE": "false",
}


def as_label(value: object) -> Label:
    """Of one value that has a type."""
    if isinstance(value, str):
        return (value if value.isascii() else _SURROGATES.sub("\ufffd", value)) or None
    if value is None:
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return _float_label(value)
    if isinstance(value, Decimal):
        digits = format(value, "f") if value else "0"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)


def _float_label(value: float) -> Label:
    if math.isnan(value):
        return None
    return str(int(value)) if value.is_integer() else repr(value)


def cell_label(cell: str) -> Label:
    """A table's cells have no types, so values are known by how pandas, R and spreadsheets write them."""
    if cell in _SPELLINGS:
        return _SPELLINGS[cell]
    if whole := _WHOLE_FLOAT.fullmatch(cell):
        return whole[1] or whole[2]
    if _LARGE_FLOAT.fullmatch(cell):
        return _float_label(float(cell))
    if _TIMESTAMP.fullmatch(cell):
        try:
            return datetime.datetime.fromisoformat(cell).isoformat()
        except ValueError:
            return cell
    return cell


def named_label(fields: Mapping[str, str], wanted: str, absence: "Absence") -> Label:
    """Among a record's fields of text, which are not nested."""
    if wanted not in fields:
        wanted = next((name for name in fields if plain_name(name) == plain_name(wanted)), wanted)
    if wanted not in fields:
        absence.miss(list(fields))
        return None
    absence.hit()
    return fields[wanted] or None


def label_step(names: Sequence[str], path: str) -> tuple[str, str | None] | None:
    """As `find_step`, but None where no name matches."""
    if not any(match_name(name, path) for name in names):
        return None
    try:
        return find_step(names, path)
    except BadRecordError as bad:
        raise BadRecordError(bad.args[0], "Rename one, or change slices.by") from None


def not_one_value(field: str, inner_names: Sequence[str] | None = None) -> BadRecordError:
    """For a list, or else for an object with these names."""
    if inner_names is None:
        return BadRecordError(f"slices.by: {field} gives a list, not one value", "Name a field with one value")
    example = f", as with slices.by: {field}.{inner_names[0][:SHOWN_CHARACTERS]}" if inner_names else ""
    return BadRecordError(f"slices.by: {field} gives an object, not one value", f"Reach into it{example}")


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:SHOWN_CHARACTERS]) for name in names[:SHOWN_FIELDS]) or "none"
    return f"{shown} and {len(names) - SHOWN_FIELDS:,} more" if len(names) > SHOWN_FIELDS else shown


def no_such_label(names: Sequence[str], faults: Faults) -> InputError:
    """For a file whose fields are known before its records."""
    field = faults.label_field or ""
    remedy = f"Set slices.by to one of its fields ({listed(names)})"
    if folder := re.search(rf"(?:^|/)({re.escape(field)})=[^/]*/", faults.name, re.IGNORECASE):
        remedy = (
            f"A partition's value is in its folder's name, not in the file: "
            f"set slices: {{by: path, pattern: '{folder[1]}=([^/]+)'}}. The file's fields are {listed(names)}"
        )
    return InputError(f"{faults.name}: slices.by is {field!r}, but no field is named so. {remedy}.")


def doubt_labels(kind: str, faults: Faults) -> None:
    """For a format without fields."""
    if faults.label_field is not None:
        faults.doubt(
            f"is {kind}, which has no field {faults.label_field!r} for slices.by, so its text is in no slice. "
            "To slice by the names of files, set slices.by: path."
        )


class Absence:
    """Doubts the field's name where records have no schema, and the first of them all lack it."""

    def __init__(self, faults: Faults) -> None:
        self.is_settled = False
        self._faults = faults
        self._misses = 0
        self._names: dict[str, None] = {}

    def hit(self) -> None:
        self.is_settled = True

    def miss(self, names: Sequence[str]) -> None:
        if self.is_settled:
            return
        self._misses += 1
        if len(self._names) < SHOWN_FIELDS:
            self._names |= dict.fromkeys(names)
        if self._misses >= MISSES_TO_DOUBT:
            self._doubt()

    def finish(self) -> None:
        """A few records show little, unless the file starts with them."""
        if self._misses and not self.is_settled and self._faults.lines_before == 0:
            self._doubt()

    def _doubt(self) -> None:
        self.is_settled = True
        start = f"has no field {self._faults.label_field!r} in the first records that were read"
        words = f"{start}, so they are in no slice. Check slices.by against their fields ({listed(list(self._names))})."
        # One warning will do for files whose other fields differ.
        self._faults.doubt(next((said for said in self._faults.doubts if said.startswith(start)), words))
