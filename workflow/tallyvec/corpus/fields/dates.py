"""These functions parse dates as databases, spreadsheets and web sites export them. No time zone is applied.

dateutil reads only those with a month's name, as it swaps day and month to fit, and knows no periods or CJK dates.
"""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from tallyvec.config.slice_edges import as_number

ORDERS = ("%d %m %Y", "%m %d %Y", "%Y %m %d")
SECONDS_IN = {"days": 86400, "seconds": 1, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}

_UNIX_EPOCH = datetime(1970, 1, 1)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_TICK = timedelta(microseconds=1)
_CACHED_DATES = 1 << 16  # a field has many times of day, but few days

_TIME = re.compile(
    r"""(?:T|\bat\ )?(?P<before>오[전후]|午[前後]|[上下]午)?\s*(?<!\d)(?P<hour>\d\d?)
    (?: :(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?
      | \s*[시時时](?:\s*(?P<minutes>\d\d?)\s*[분分])?(?:\s*\d+[초秒])? )
    \s*(?P<after>(?i:[ap]\.?m\b\.?))? \s*(?:(?!OCT|SEPT)[A-Z]{1,4}T\b|UTC|Z\b)? \s*(?:[-+]\d\d(?::?\d\d)?)?""",
    re.VERBOSE,
)
_AFTERNOON = ("오후", "午後", "下午", "p")
_WEEKDAY_OR_ZONE = re.compile(r"\(.*?\)|\[.*?\]|\w요일|\w曜日|星期\w")
_NUMERIC = re.compile(r"\d+(?:[-/.,_\s년월年月]+\d+){0,2}\s*[.년월일年月日]?")
_COMPACT = re.compile(r"[12]\d{7}|(?:19|20)\d{10}(?:\d\d)?")
_MISSING = re.compile(r"[0\D]*|-1(?:\.0)?")
_YEAR = re.compile(r"\d{3,4}")
_DECADE = re.compile(r"(\d{3}0)s")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_WEEK = re.compile(r"(\d{4})-?W(\d\d)")


class Period(NamedTuple):
    """A date stands for a period, from its first moment to its last."""

    first: datetime
    last: datetime


@dataclass(frozen=True)
class DateStyle:
    """A date style says how a field's dates are written, where a single value cannot show it."""

    this_year: int  # a two-digit year is the latest that is not after this
    order: str = ORDERS[0]  # of a date such as 04/03/20
    unit: str | None = None  # of a bare number, from `SECONDS_IN`. If None, it is like 2020 or 20200304.


def read_date(text: str, style: DateStyle, date_format: str | None = None) -> Period | None:
    """Return the period that a value names, or None if it is no date."""
    try:
        if date_format:
            with contextlib.suppress(ValueError):
                return _parse_format(text, date_format, style.this_year)
            return _with_time(_parse_format(_without_time(text).rstrip("."), date_format, style.this_year), text)
        if is_missing(text):
            return None
        if (number := as_number(text)) is not None and style.unit:
            epoch = _SPREADSHEET_EPOCH if style.unit == "days" else _UNIX_EPOCH
            moment = epoch + timedelta(seconds=round(float(number) * SECONDS_IN[style.unit], 3))
            # A count that ends in the future is some other number, such as 2020030409 for a date and an hour.
            return _moment(moment) if moment.year <= style.this_year + 1 else None
        if number is not None:
            return _parse_number(text.removesuffix(".0"))  # pandas writes 1999.0 in a column that has gaps
        return _parse_text(text, style)
    except (ValueError, OverflowError):
        return None


def is_missing(text: str) -> bool:
    """Tell whether a value says that there is no date: it is -1, or has no digit but 0."""
    return _MISSING.fullmatch(text) is not None


def is_compact_date(text: str) -> bool:
    """Tell whether a number reads as a date without separators, such as 20200304."""
    return bool(_COMPACT.fullmatch(text.removesuffix(".0")) and read_date(text, DateStyle(0)))


def period_name(moment: datetime, every: str) -> str:
    """Name the decade, year, quarter, month, ISO week or day that holds a moment."""
    year, month = moment.year, moment.month
    if every == "week":
        return "{}-W{:02}".format(*moment.isocalendar())
    if every == "decade":
        return f"{year // 10 * 10}s"
    if every == "quarter":
        return f"{year}-Q{(month + 2) // 3}"
    return str(year) if every == "year" else f"{year}-{month:02}" if every == "month" else moment.date().isoformat()


def positions_of(names: Sequence[str]) -> list[float] | None:
    """Place slices on an axis: numbers by value, periods in years, and bins evenly. None if they have no order."""
    if all(re.fullmatch(r"[-+.]?\d.*\.\.[-+.]?\d.*", name) for name in names):  # such as 1790..1900
        return list(map(float, range(len(names))))
    if all(as_number(name) is not None for name in names):
        places = list(map(float, names))
    elif all(periods := [name[:4].isdecimal() and read_date(name, DateStyle(0)) for name in names]):
        places = [1970 + (each.first - _UNIX_EPOCH) / timedelta(days=365.2425) for each in periods if each]
    else:
        return None
    return places if places == sorted(set(places)) and abs(sum(places)) < float("inf") else None


def _parse_format(text: str, date_format: str, this_year: int) -> Period:
    first = datetime.strptime(text, date_format).replace(tzinfo=None)
    if "%y" in date_format:
        first = first.replace(year=_full_year(first.year % 100, this_year))
    if re.search("%[HIc]", date_format):
        return _moment(first)
    if re.search("%[djuwaAx]", date_format):
        return _days(first, 1)
    return _months(first, 1 if re.search("%[mbB]", date_format) else 12)


def _parse_number(text: str) -> Period | None:
    if _YEAR.fullmatch(text):
        return _months(datetime(int(text), 1, 1), 12)
    if re.fullmatch(r"\d{4}\.\d\d", text):  # not 2020.1, which may be what a spreadsheet made of October
        return _months(datetime.strptime(text, "%Y.%m"), 1)
    if not _COMPACT.fullmatch(text):
        return None
    day = datetime.fromisoformat(text[:8])
    return _moment(datetime.fromisoformat(f"{text[:8]}T{text[8:]}")) if text[8:] else _days(day, 1)


def _parse_text(text: str, style: DateStyle) -> Period | None:
    if "T" in text[8:11]:
        with contextlib.suppress(ValueError):
            return _moment(datetime.fromisoformat(text).replace(tzinfo=None))
    return _with_time(_parse_date(_without_time(text), style), text)


def _without_time(text: str) -> str:
    return _TIME.sub(" ", _WEEKDAY_OR_ZONE.sub(" ", unicodedata.normalize("NFKC", text))).strip(" ,:-")


def _with_time(period: Period | None, text: str) -> Period | None:
    """Narrow a day to the time of day in `text`, if it has one."""
    if not (period and (time := _TIME.search(text))):
        return period
    hour = int(time["hour"])
    if half := time["before"] or time["after"]:
        hour = hour % 12 + 12 * half.lower().startswith(_AFTERNOON)
    minute = int(time["minute"] or time["minutes"] or 0)
    is_one_day = period.last.date() == period.first.date()
    offset = timedelta(hours=hour, minutes=minute, seconds=int(time["second"] or 0))
    return _moment(period.first + offset) if is_one_day and hour <= 24 else None


@functools.lru_cache(_CACHED_DATES)
def _parse_date(text: str, style: DateStyle) -> Period | None:
    if decade := _DECADE.fullmatch(text):
        return _months(datetime(int(decade[1]), 1, 1), 120)
    if quarter := _QUARTER.fullmatch(text):
        return _months(datetime(int(quarter[1]), 3 * int(quarter[2]) - 2, 1), 3)
    if week := _WEEK.fullmatch(text):
        return _days(datetime.fromisocalendar(int(week[1]), int(week[2]), 1), 7)
    with contextlib.suppress(ValueError):
        return _parse_numeric_date(text, style) if _NUMERIC.fullmatch(text) else _parse_month_name(text, style)
    return None


def _parse_numeric_date(text: str, style: DateStyle) -> Period | None:
    numbers = re.findall(r"\d+", text)
    if len(numbers) == 1:
        return _parse_number(numbers[0])
    is_year_first = len(numbers[0]) == 4 or "년" in text or "年" in text
    if len(numbers) == 2:
        return _parse_format(" ".join(numbers), "%Y %m" if is_year_first else "%m %Y", style.this_year)
    order = ORDERS[-1] if is_year_first else style.order
    has_century = any(len(number) == 4 for number in numbers)
    return _parse_format(" ".join(numbers), order if has_century else order.replace("%Y", "%y"), style.this_year)


def _parse_month_name(text: str, style: DateStyle) -> Period | None:
    from dateutil import parser

    if not any(parser.parserinfo().month(word) for word in re.findall("[A-Za-z]+", text)):
        return None
    # dateutil fills in a missing year or day from the default, so two defaults show what is missing.
    early, late = (parser.parse(text, default=datetime(year, 1, day)) for year, day in ((4, 1), (8, 28)))
    if early.year != late.year:
        return None
    if not re.search(r"\d{4}", text):
        early = early.replace(year=_full_year(early.year % 100, style.this_year))
    first = datetime(early.year, early.month, early.day)
    return _days(first, 1) if early.day == late.day else _months(first, 1)


def _full_year(short_year: int, this_year: int) -> int:
    return this_year - (this_year - short_year) % 100


def _moment(moment: datetime) -> Period:
    return Period(moment, moment)


def _days(first: datetime, days: int) -> Period:
    return Period(first, first + (timedelta(days) - _TICK))


def _months(first: datetime, months: int) -> Period:
    years, month = divmod(first.month - 1 + months, 12)
    return Period(first, datetime(first.year + years, month + 1, 1) - _TICK)
