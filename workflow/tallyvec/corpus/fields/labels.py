"""A label is a field's value as text, spelled alike for every format. Fields are stored so, and slices are named so."""

import datetime
import math
import re
from decimal import Decimal

SURROGATES = re.compile("[\ud800-\udfff]")
ITEM_MARK = "\ud800"  # stands before each item in a list's label. No other label holds a surrogate.


class CommaList(str):
    """A format writes this list with commas between its items. Its label is that text, so it can name a slice."""

    __slots__ = ()


def as_label(value: object) -> str | None:
    """Write a field's value as text. An empty or missing value gives None."""
    if isinstance(value, str):
        return (value if value.isascii() else SURROGATES.sub("\ufffd", value)) or None
    if type(value) is int:
        return str(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, Decimal):
        digits = format(value, "f") if value else "0"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    if isinstance(value, list | tuple):
        return "".join(ITEM_MARK + label for label in map(as_label, value) if label) or None
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def readable(label: str) -> str:
    """Return a label for people to read, with commas between a list's items."""
    return label.removeprefix(ITEM_MARK).replace(ITEM_MARK, ", ")
