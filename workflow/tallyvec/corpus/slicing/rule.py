"""A slice rule maps the value of a record's field, or a file's name, to the name of a slice."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property

from tallyvec.config.keys import SlicesConfig
from tallyvec.config.slice_edges import Point, as_date, as_number, as_points
from tallyvec.config.values import MAX_SLICES
from tallyvec.corpus.fields.date_survey import DateSurvey
from tallyvec.corpus.fields.dates import ORDERS, DateStyle, Period, is_compact_date, is_missing, period_name, read_date
from tallyvec.corpus.fields.labels import ITEM_MARK, readable
from tallyvec.errors import ConfigError, InputError

_LONGEST_NAME = 1000  # characters
_GARBLED = re.compile("[\u2500-\u259f]")  # what cp437, a zip's default, makes of most names in other code pages


@dataclass(frozen=True)
class SliceRule:
    """A rule applies the `slices` settings to values. To read dates in any style, call `survey` and then `settled`."""

    settings: SlicesConfig
    dates: DateStyle | None = None  # while this is None, only dates like 2020-03-04 are read

    def name_of(self, value: str) -> str | None:
        """Return the name of a value's slice, or None if it is in none."""
        text = self._extract(value)
        if not self.reads_dates:
            if len(text) > _LONGEST_NAME:
                raise ConfigError(
                    f"slices.by: {self.settings.by} gives a name of over {_LONGEST_NAME:,} characters, "
                    f"{examples([text])}. Name another field, or cut the name out with slices.pattern."
                )
            return text or None
        if (number := self._plain_number(text)) is not None:
            return self._bin_of(number)
        period = self._period(text)
        return period and self._slice_of(period)

    def checked_name_of(self, value: str) -> str | None:
        """Return the name of a value's slice, but refuse a value that would be left out or misplaced by mistake."""
        text = self._extract(value)
        by = f"slices.by: {self.settings.by}"
        if self.settings.field is None and _GARBLED.search(text or value):
            raise ConfigError(
                f"{by} has the value {value}, a name that is not stored in UTF-8 or corpus.encoding. Unpack the "
                "archive in its own encoding, as with `python -m zipfile --metadata-encoding cp949 -e ARCHIVE FOLDER`, "
                "and give corpus.paths the folder."
            )
        if self._pattern and self._misses_the_year(text, value.strip()):
            raise ConfigError(
                f"{by} has the date {examples([value])}, of which slices.pattern takes {text}, and that is not its "
                "year. Remove the pattern, and set slices.every: year or slices.edges. If it is a number and no date, "
                r"let the pattern match all of it, as in '^(\d{4})\d*$'."
            )
        if self.reads_dates and self._plain_number(text) is None and not is_missing(text):
            if not (period := self._period(text)):
                kind = "number or date" if self._has_numeric_edges else "date"
                cause = f"which is no {kind} that can be read. Give its form in slices.date_format, as in '%Y%m'"
                if self.settings.date_format:
                    cause = f"which slices.date_format: '{self.settings.date_format}' does not fit. Mend the format"
                raise ConfigError(
                    f"{by} has the value {examples([text])}, {cause}, or leave such values out with slices.pattern."
                )
            if self._slice_of(period) != self._slice_of(Period(period.last, period.last)):
                raise ConfigError(
                    f"{by} has the date {examples([text])}, which spans more than one slice. Choose longer periods "
                    "with slices.every or slices.edges, or leave such dates out with slices.pattern."
                )
        return self.name_of(value)

    @property
    def reads_dates(self) -> bool:
        """Tell whether values are read as dates or numbers, and not taken as names."""
        return bool(self.settings.every or self.settings.edges)

    def survey(self, values: Iterable[str]) -> DateSurvey:
        """Gather what some of the field's values show of how its dates are written."""
        survey = DateSurvey()
        if self.reads_dates and not self.settings.date_format:
            for value in values:
                survey.add(self._extract(value), self._slice_of)
        return survey

    def settled(self, survey: DateSurvey) -> "SliceRule":
        """Return this rule with the date style that a survey of the whole field implies."""
        by = self.settings.by
        # Numeric edges bin numbers as they are, unless the edges are years and no number is one.
        are_times = not self._has_numeric_edges or (self._has_year_edges and 4 not in survey.digits)
        unit = survey.unit(by) if are_times else None
        return replace(self, dates=DateStyle(date.today().year, survey.order(by), unit))

    def key_of(self, name: str) -> str:
        """Return the key under which names are merged: case and spacing are ignored, except in files' names."""
        is_file = self.settings.field is None and not self._pattern
        return name if is_file else " ".join(name.casefold().split())

    def commonest_spellings(self, documents: Mapping[str, int]) -> dict[str, str]:
        """Map each name to the spelling of it that the most documents have."""
        commonest_last = sorted(documents, key=lambda name: (-documents[name], name), reverse=True)
        chosen = {self.key_of(name): name for name in commonest_last}
        return {name: chosen[self.key_of(name)] for name in documents}

    @cached_property
    def bins(self) -> list[str]:
        """Return the names of the slices between `slices.edges`, in order."""
        return [f"{low}..{high}" for low, high in itertools.pairwise(self.settings.edges or ())]

    def in_order(self, names: Collection[str]) -> list[str]:
        """Sort the slices' names, with numbers by value. With `slices.edges`, return all bins, even empty ones."""
        if self.bins:
            return self.bins
        are_numbers = all(as_number(name) is not None for name in names)
        return sorted(names, key=lambda name: (Decimal(name) if are_numbers else _natural_key(name), name))

    def refuse_too_many(self, names: Collection[str]) -> None:
        if len(names) > MAX_SLICES and len(set(map(self.key_of, names))) > MAX_SLICES:
            remedy = "Name a field with fewer values, or group these with slices.every, slices.edges or slices.pattern"
            raise ConfigError(
                f"slices.by: {self.settings.by} gives over the limit of {MAX_SLICES} slices: {examples(names)}. "
                f"{'Choose a longer period for slices.every' if self.settings.every else remedy}."
            )

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        return re.compile(unicodedata.normalize("NFC", self.settings.pattern)) if self.settings.pattern else None

    @cached_property
    def _edges(self) -> list[Point]:
        return as_points(self.settings.edges or []) or []

    @cached_property
    def _has_numeric_edges(self) -> bool:
        return bool(self._edges) and isinstance(self._edges[0], Decimal)

    @cached_property
    def _has_year_edges(self) -> bool:
        numbers = [edge for edge in self._edges if isinstance(edge, Decimal)]
        are_years = [1500 <= number <= 2100 for number in numbers]
        # The outer edges may stand for no limit, as in [0, 1900, 9999].
        return any(are_years) and all(are_years[1:-1]) and numbers[-1] < 10_000

    def _extract(self, value: str) -> str:
        if value.startswith(ITEM_MARK):
            raise InputError(
                f"slices.by: {self.settings.by} gives a list, not one value, as in {examples([readable(value)])}. "
                "Name a field with one value, or keep this one in corpus.fields and ask for groups of it."
            )
        text = unicodedata.normalize("NFC", value).strip()
        if self._pattern:
            match = self._pattern.search(text)
            text = ((match and match[min(1, self._pattern.groups)]) or "").strip()
        return text

    def _misses_the_year(self, cut: str, value: str) -> bool:
        """Tell whether the pattern extracted four digits from a date that are not its year."""
        if not (self._pattern and self.settings.field and re.fullmatch(r"\d{4}", cut)) or self.settings.date_format:
            return False
        if value.startswith(f"{cut}-") or (as_number(value) is not None and self._pattern.fullmatch(value)):
            return False
        survey = DateSurvey()
        survey.add(value, lambda _: None)
        styles = (DateStyle(date.today().year, order, survey.unit(self.settings.by)) for order in ORDERS)
        years = {period.first.year for style in styles if (period := read_date(value, style))}
        if not years and re.fullmatch(r"[0-3]\d[0-3]\d(19|20)\d\d", value):  # 24032020, in either order
            years = {int(value[-4:])}
        return bool(years) and int(cut) not in years

    def _plain_number(self, text: str) -> Decimal | None:
        """Return a value as a number, if numeric edges bin it as one and not as a date."""
        if not self._has_numeric_edges or self.settings.date_format or (number := as_number(text)) is None:
            return None
        is_date = self.dates and self._has_year_edges and (self.dates.unit or is_compact_date(text))
        return None if is_date else number

    def _period(self, text: str) -> Period | None:
        if self.dates:
            return read_date(text, self.dates, self.settings.date_format)
        moment = None if self.settings.date_format else as_date(text)
        return Period(moment, moment) if moment else None

    def _slice_of(self, period: Period) -> str | None:
        if self.settings.every:
            return period_name(period.first, self.settings.every)
        return self._bin_of(Decimal(period.first.year) if self._has_numeric_edges else period.first)

    def _bin_of(self, point: Point) -> str | None:
        after = bisect.bisect_right(self._edges, point)
        return self.bins[after - 1] if 0 < after < len(self._edges) else None


def examples(values: Iterable[str]) -> str:
    """Quote the first three values for a message."""
    return ", ".join(repr(value[:40] + "…" * (len(value) > 40)) for value in sorted(values)[:3])


def _natural_key(name: str) -> list[str | int]:
    """Split a name into text and numbers, so that week2 sorts before week10."""
    return [int(piece) if at % 2 else piece.casefold() for at, piece in enumerate(re.split(r"(\d+)", name))]
