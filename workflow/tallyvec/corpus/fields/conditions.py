"""A condition tests a field's value, both for `corpus.where` and for a model's groups.

Values are compared by their labels, so 1946, 1946.0 and "1946" are equal, whatever format or config they come from.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import MAXYEAR, date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from tallyvec.config.slice_edges import Point, as_date, as_number, as_points
from tallyvec.config.values import condition_settings
from tallyvec.corpus.fields.date_survey import DateSurvey
from tallyvec.corpus.fields.dates import ORDERS, DateStyle, is_missing, read_date
from tallyvec.corpus.fields.field_types import NUMERAL
from tallyvec.corpus.fields.labels import CommaList, as_label
from tallyvec.errors import ConfigError

_SHOWN_CHARACTERS = 40
_DAY_CHARACTERS = len("2020-03-24")


@dataclass(frozen=True)
class Condition:
    """A condition asks for one of some values, or for a range that holds its lower edge and not its upper."""

    field: str
    values: tuple[str, ...] = ()  # empty for a range. The empty string stands for a missing value.
    low: str | None = None
    high: str | None = None
    date_format: str | None = None  # of the field's dates, where they alone are ambiguous

    @classmethod
    def of(cls, field: str, given: object, date_format: str | None = None) -> "Condition":
        """Make a condition from a value, a list, a pair or `{"from": …, "to": …}`, or else raise `ValueError`."""
        settings = condition_settings(field, given)
        if isinstance(settings, dict):
            return cls(field, (), settings.get("from"), settings.get("to"), date_format)
        return cls(field, (settings,) if isinstance(settings, str) else tuple(settings))

    def __str__(self) -> str:
        wanted = "|".join(self.values) if self.values else f"{self.low or ''}..{self.high or ''}"
        return f"{self.field}={wanted}"

    def matches(self, value: object) -> bool:
        """Tell whether a value, or any item of a list, meets the condition."""
        if self.values:
            return any(key in self._wanted for label in _labels(value) for key in _keys_matching(label))
        return any(map(self._is_in_range, _labels(value)))

    def values_in(self, values: Iterable[object]) -> set[str]:
        """Return those of the condition's own values that match any of these."""
        keys = {key for value in values for label in _labels(value) for key in _keys_matching(label)}
        return {own for key in keys for own in self._wanted.get(key, ())}

    @cached_property
    def _wanted(self) -> dict[object, list[str]]:
        wanted: dict[object, list[str]] = {}
        for value in self.values:
            wanted.setdefault(_key(value), []).append(value)
        return wanted

    @cached_property
    def _edges(self) -> list[Any]:
        return as_points([edge for edge in (self.low, self.high) if edge is not None]) or []

    def _is_in_range(self, label: str) -> bool:
        edges = self._edges
        answers = {
            (self.low is None or edges[0] <= point) and (self.high is None or point < edges[-1])
            for point in self._points(label)
        }
        if len(answers) == 1 or (not answers and is_missing(label)):
            return True in answers
        if answers:
            cause = "may be inside or outside it. Write the field's dates in full and year first, as in 2020-03-24"
        else:
            cause = "cannot be compared with its edges. Give numbers for numbers, and years or dates for dates"
        raise ConfigError(
            f"{self} is a range, and the value {label[:_SHOWN_CHARACTERS]!r} {cause}, or list the values."
        )

    def _points(self, label: str) -> Iterator[Point]:
        """Yield a value as the edges' type. A date gives its first and last moment, in each way that it can be read."""
        are_numbers = isinstance(self._edges[0], Decimal)
        if are_numbers and not self.date_format and (number := as_number(label)) is not None:
            yield number
        elif not are_numbers or self._edges[-1] <= MAXYEAR:
            survey = DateSurvey()
            survey.add(label, lambda _: None)
            for order in ORDERS[:1] if label[:4].isdecimal() else ORDERS:
                style = DateStyle(date.today().year, order, survey.unit(self.field))
                for moment in read_date(label, style, self.date_format) or ():
                    yield Decimal(moment.year) if are_numbers else moment


def _labels(value: object) -> list[str]:
    """Return the label of a value, or of each item of a list. That of a missing value is empty."""
    if isinstance(value, CommaList):
        value = value.split(",")
    items = value if isinstance(value, list | tuple) else [value]
    return [label.strip() for label in map(as_label, items) if label] or [""]


def _key(label: str) -> object:
    """Return what equal values share. Text is compared without case and spacing, as the names of slices are."""
    if NUMERAL.fullmatch(label):
        return Decimal(label)
    if moment := _full_date(label):
        return moment if len(label) > _DAY_CHARACTERS else moment.date()
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def _keys_matching(label: str) -> tuple[object, ...]:
    """Return the keys that a label answers to: its own, or for a date also those of its day, month and year."""
    if moment := _full_date(label):
        return moment, moment.date(), f"{moment.year:04}-{moment.month:02}", Decimal(moment.year)
    return (_key(label),)


def _full_date(label: str) -> datetime | None:
    return as_date(label) if label[4:5] == label[7:8] == "-" else None
