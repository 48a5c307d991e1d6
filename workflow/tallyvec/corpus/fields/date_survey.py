"""The order of day and month, and the unit of bare numbers, are inferred from all of a field's values together."""

import itertools
import re
from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date

from tallyvec.config.slice_edges import as_number
from tallyvec.corpus.fields.dates import ORDERS, DateStyle, Period, is_compact_date, read_date
from tallyvec.errors import ConfigError

_ANY_ORDER = re.compile(r"(?<!\d)\d\d?([-/.,_]\s?|\s)\d\d?[-/.,_\s]+(\d\d|\d{4})(?!\d)")
_YEAR_FIRST = re.compile(r"\d{4}[-/.,_]")
_UNITS = {range(5, 6): "days", range(9, 12): "seconds", range(12, 15): "milliseconds"}  # by the number of digits
_UNITS |= {range(15, 18): "microseconds", range(18, 21): "nanoseconds"}


class AmbiguousDatesError(ConfigError):
    """The dates seen so far fit several orders of day, month and year."""


@dataclass
class DateSurvey:
    """A survey collects evidence on how a field's dates are written, with one example value for each finding."""

    digits: dict[int, str] = field(default_factory=dict)  # a bare number of each length, not counting decimals
    ruled_out: dict[str, str] = field(default_factory=dict)  # for each order, a value that contradicts it
    conflicts: dict[str, str] = field(default_factory=dict)  # for two orders, a value that they slice differently

    def add(self, text: str, slice_of: Callable[[Period], str | None]) -> None:
        if (number := as_number(text)) is not None:
            if not is_compact_date(text):
                self.digits.setdefault(max(1, number.adjusted() + 1), text)
        elif not _YEAR_FIRST.match(text) and _ANY_ORDER.search(text):
            periods = {order: read_date(text, DateStyle(date.today().year, order)) for order in ORDERS}
            names = {order: slice_of(period) for order, period in periods.items() if period}
            for order in ORDERS:
                if names and order not in names:
                    self.ruled_out.setdefault(order, text)
            for one, other in itertools.combinations(names, 2):
                if names[one] != names[other]:
                    self.conflicts.setdefault(f"{one},{other}", text)

    @classmethod
    def merged(cls, surveys: Iterable["DateSurvey"]) -> "DateSurvey":
        """Combine surveys, keeping the earliest example of each finding."""
        findings = zip(*((each.digits, each.ruled_out, each.conflicts) for each in surveys), strict=True)
        return cls(*(dict(ChainMap(*dicts)) for dicts in findings))

    def order(self, field_name: str) -> str:
        """Return an order that fits every value. Where several do, they must give the same slices."""
        possible = [order for order in ORDERS if order not in self.ruled_out]
        if not possible:
            values = " and ".join(map(repr, dict.fromkeys(self.ruled_out[order] for order in ORDERS[:2])))
            raise ConfigError(
                f"slices.by: {field_name} has its day, month and year in more than one order, as in {values}. "
                "Write its dates in one way, or cut the year out of them with slices.pattern."
            )
        for one, other in itertools.combinations(possible, 2):
            if value := self.conflicts.get(f"{one},{other}"):
                choices = " or ".join(_format_suggestion(value, order) for order in possible)
                raise AmbiguousDatesError(
                    f"slices.by: {field_name} has dates such as {value!r}, and none shows which number is the day. "
                    f"Set slices.date_format to {choices}."
                )
        return possible[0]

    def unit(self, field_name: str) -> str | None:
        """Return the unit of the bare numbers. The longest decides, since times near 1970 are short in any unit."""
        longest = max(self.digits, default=0)
        unit = next((unit for lengths, unit in _UNITS.items() if longest in lengths), None)
        other = 4 if unit == "days" else longest - 3  # years among days, or seconds among milliseconds
        has_gap = not any(length in self.digits for length in range(other + 1, longest))
        if unit not in (None, "seconds") and other in self.digits and has_gap:
            raise ConfigError(
                f"slices.by: {field_name} has numbers that cannot be dates of one kind, as in "
                f"{self.digits[other]!r} and {self.digits[longest]!r}. Write its dates in one way."
            )
        return unit


def _format_suggestion(value: str, order: str) -> str:
    """Return the `date_format` that reads a value in this order, and the date that it gives."""
    found, period = _ANY_ORDER.search(value), read_date(value, DateStyle(date.today().year, order))
    assert found and period
    directives = iter((order if len(found[2]) == 4 else order.replace("%Y", "%y")).split())
    date_format = re.sub(r"\d+", lambda _: next(directives), found[0])
    return f"'{date_format}' (for {period.first.date()})"
