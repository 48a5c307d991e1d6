"""A regression's terms are made from the documents' fields: one for a number or a date, and one for each category."""

import datetime
import functools
import math
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tallyvec.corpus.fields.dates import ORDERS, DateStyle, read_date
from tallyvec.corpus.fields.field_types import FieldColumn, FieldType, kinds_in
from tallyvec.corpus.fields.labels import as_label
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

MOST_TERMS = 250
_COLLINEAR = 1e-10  # of a term's variance: if the terms before it leave less unexplained, that is rounding
_INVOLVED = 1e-6  # a smaller standardized coefficient is rounding
_YEAR = datetime.timedelta(days=365.2425)
_DAY = datetime.timedelta(days=1)
_CACHED_DATES = 1 << 14
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class RegressionTerm(NamedTuple):
    field: str
    value: str | None = None  # None for a number or a date

    @property
    def name(self) -> str:
        return self.field if self.value is None else f"{self.field}={self.value}"


def is_numeric(field: str, kind: str, columns: Iterable[FieldColumn], date_format: str | None) -> bool:
    """Check whether a field is a single term. Text is, if the `columns` spell only numbers or only days."""
    if kind == "list":
        raise InputError(
            f"The field {field!r} holds lists, so it cannot be a term. Add a field with a single value for each "
            "document, such as whether its list has some item."
        )
    if kind != "text":
        return kind in ("number", "date")
    if date_format:
        return True
    spelled: set[str] = set()
    ambiguous = None
    for value in (value for column in columns for value in column.values):
        kinds = kinds_in([value], has_types=False)
        if kinds == {"text"} and (days := _days(value, None)):
            kinds, ambiguous = {"date"}, ambiguous or (value if len(days) > 1 else None)
        if not kinds <= spelled:
            spelled |= kinds
            if FieldType.holding(spelled).kind in ("text", "boolean"):
                return False
    if ambiguous:
        raise InputError(
            f"The field {field!r} holds dates, and {ambiguous!r} does not show which part is the day, the month or "
            f"the year. Write them as in 2020-03-24, or set slices.by to {field!r} and give slices.date_format."
        )
    return True


class Design:
    """A design turns documents' fields into rows of a matrix, whose first column is the intercept.

    Show it all the documents with `add`, and then call `finish`. It leaves out a document that lacks any of the fields.
    """

    def __init__(self, is_numeric: Mapping[str, bool], date_formats: Mapping[str, str | None], place: str) -> None:
        self._is_numeric, self._date_formats = is_numeric, date_formats  # by field
        self._place = place  # the documents, as messages name them
        self._origins: dict[str, float] = {}  # subtracted from numbers, so that their squares lose no digits
        self._columns: dict[RegressionTerm, int] = {}  # of the indicators and numbers, in the order first met
        self._spellings: dict[int, str] = {}  # by column; values that differ only in case or spacing are one
        self._products = np.zeros((1, 1))
        self._kept: list[int] = []  # the terms' columns
        self.documents = 0
        self.terms: list[RegressionTerm] = []
        self.baselines: dict[str, str] = {}  # the value of each categorical field that has no term

    def add(self, fields: Mapping[str, FieldColumn]) -> Array:
        """Add some documents, and return which of them have every field."""
        is_complete, rows = self._encode(fields)
        self._products = np.pad(self._products, (0, rows.shape[1] - len(self._products))) + rows.T @ rows
        self.documents += len(rows)
        return is_complete

    def finish(self) -> Array:
        """Choose the terms, check that they can be told apart, and return the inverse of XᵀX."""
        for field, is_single in self._is_numeric.items():
            own = [self._columns[term] for term in sorted(each for each in self._columns if each.field == field)]
            if not is_single:
                self.baselines[field] = self._spellings[own.pop(0)]
            if not self._products[own].any():
                raise InputError(
                    f"The field {field!r} has the same value in all {self._place}, so it is collinear with the "
                    "intercept. Leave it out."
                )
            self._kept += own
            self.terms += [RegressionTerm(field, self._spellings.get(column)) for column in own]
        self._means = self._products[0, self._kept] / self.documents
        scatter = self._products[np.ix_(self._kept, self._kept)] - self.documents * np.outer(self._means, self._means)
        spreads = np.sqrt(scatter.diagonal())
        scales = np.outer(spreads, spreads)
        self._check_independent(scatter / scales)
        inverse = np.pad(np.linalg.inv(scatter / scales) / scales, (1, 0))
        inverse[0, 0] = 1 / self.documents  # the terms are centred
        return inverse

    def rows(self, fields: Mapping[str, FieldColumn]) -> tuple[Array, Array]:
        """Return which documents have every field, and the rows of X for those."""
        is_complete, rows = self._encode(fields)
        return is_complete, np.column_stack([rows[:, 0], rows[:, self._kept] - self._means])

    def _encode(self, fields: Mapping[str, FieldColumn]) -> tuple[Array, Array]:
        """Return which documents have every field, and a column of 1, of each number and of each value for those."""
        numbers = {
            field: _numbers(fields[field], self._date_formats[field])
            for field, is_single in self._is_numeric.items()
            if is_single
        }
        is_complete = np.all(
            [np.isfinite(numbers[each]) if each in numbers else fields[each].codes >= 0 for each in self._is_numeric],
            axis=0,
        )
        cells: list[tuple[Any, Any]] = [(0, 1)]  # each row's column, and what it has there
        for field in self._is_numeric if is_complete.any() else ():
            if field in numbers:
                values = numbers[field][is_complete]
                cells.append((self._column(RegressionTerm(field)), values - self._origins.setdefault(field, values[0])))
            else:
                codes, places = np.unique(fields[field].codes[is_complete], return_inverse=True)
                columns = [self._category(field, fields[field].values[code]) for code in codes.tolist()]
                cells.append((np.array(columns)[places], 1))
        rows = np.zeros((np.count_nonzero(is_complete), 1 + len(self._columns)))
        for column, value in cells:
            rows[np.arange(len(rows)), column] = value
        return is_complete, rows

    def _category(self, field: str, value: Any) -> int:
        spelling = " ".join(unicodedata.normalize("NFC", as_label(value) or "").split())
        column = self._column(RegressionTerm(field, spelling.casefold()))
        self._spellings[column] = min(spelling, self._spellings.get(column, spelling))
        return column

    def _column(self, term: RegressionTerm) -> int:
        column = self._columns.setdefault(term, 1 + len(self._columns))
        if column > MOST_TERMS:
            fields = [each.field for each in self._columns]
            raise InputError(
                f"The field {max(self._is_numeric, key=fields.count)!r} has too many values in the {self._place}: each "
                f"is a term, and a regression takes {MOST_TERMS} in all. If it names authors or sources, make it the "
                "unit. If it holds numbers or dates, write them all as plain numbers, or as in 2015-08-26."
            )
        return column

    def _check_independent(self, correlations: Array) -> None:
        """Eliminate one term after another, to find the first that those before it determine."""
        left = correlations.copy()
        for at, term in enumerate(self.terms):
            if left[at, at] < _COLLINEAR:
                weights = np.linalg.solve(correlations[:at, :at], correlations[:at, at])
                others = dict.fromkeys(self.terms[each].field for each in np.flatnonzero(np.abs(weights) > _INVOLVED))
                names = " and ".join(repr(field) for field in others if field != term.field)
                raise InputError(
                    f"The terms are collinear: in the {self._place}, {term.name!r} follows from {names}, so their "
                    "effects cannot be told apart. Leave out one of these fields."
                )
            left -= np.outer(left[at], left[at]) / left[at, at]


def _numbers(column: FieldColumn, date_format: str | None) -> Array:
    """Return each document's number, with NaN where it has none."""
    return np.array([*(_number(value, date_format) for value in column.values), math.nan])[column.codes]


def _number(value: Any, date_format: str | None) -> float:
    """Convert a number, a date or the text of either. A date counts years, so that its effect is that of a year."""
    if isinstance(value, str):
        kinds = kinds_in([value], has_types=False)
        if date_format or kinds == {"text"}:
            value = min(_days(value, date_format), default=math.nan)
        else:
            value = FieldType.holding(kinds).parse(value) if kinds else math.nan  # such as NA
    if not isinstance(value, datetime.date):
        return float(value)
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    return (value.replace(tzinfo=value.tzinfo or datetime.UTC) - _EPOCH) / _YEAR


@functools.lru_cache(_CACHED_DATES)
def _days(text: str, date_format: str | None) -> set[datetime.datetime]:
    """Return the start of each date that a text may be. Without a format, a longer period than a day is a category."""
    text = text.strip()
    styles = (DateStyle(datetime.date.today().year, order) for order in ORDERS)
    periods = filter(None, (read_date(text, style, date_format) for style in styles))
    return {first for first, last in periods if date_format or last - first < _DAY}
