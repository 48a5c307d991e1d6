"""These functions parse the numbers and dates that bound the bins of `slices.edges`."""

import re
from datetime import datetime
from decimal import Decimal

Point = Decimal | datetime

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_DATE = re.compile(
    r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:Z|UTC|[-+][\d:]+)?)?)?)?"
)
_START_OF_A_YEAR = (1, 1, 1, 0, 0, 0)


def as_number(text: str) -> Decimal | None:
    """Parse a decimal number exactly, or return None."""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def as_date(text: str) -> datetime | None:
    """Parse a year-first date, or return None. A time zone is ignored, and a year or month gives its first day."""
    if not (match := _DATE.fullmatch(text)):
        return None
    fields = (int(field) if field else first for field, first in zip(match.groups(), _START_OF_A_YEAR, strict=True))
    year, month, day, hour, minute, second = fields
    try:
        return datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None


def as_points(texts: list[str]) -> list[Point] | None:
    """Parse all the texts as numbers, or else all as dates. Return None if neither works."""
    for read in (as_number, as_date):
        points = [point for point in map(read, texts) if point is not None]
        if len(points) == len(texts):
            return points
    return None
