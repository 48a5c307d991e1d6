"""An evaluation set is a file of rated word pairs or of analogies, as people, spreadsheets and pandas write them.

The standard library's `csv.Sniffer` takes a decimal comma for a delimiter, and knows nothing of titles or an index.
"""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tallyvec.errors import InputError

_MOST_HEADINGS = 3  # lines of titles and a header, above the first item
_MOST_TAGS_SHARE = 1 / 3  # a column of tags has few distinct values for its rows
_SECTION_MARK = ": "
_is_index_name = re.compile(r"|unnamed: \d+|level_\d+|index|idx|(.*[ _])?id", re.IGNORECASE).fullmatch
_is_word_name = re.compile(r"(word|w)[ _]?[1-4a-d]?", re.IGNORECASE).fullmatch
_is_integer = re.compile(r"-?[0-9]{1,20}").fullmatch
_UNCLEAR_FIRST_COLUMN = (
    "{}: the first column may hold words, or may be an index. "
    "To say which, give the file a header that starts with `word1` or with `index`."
)


class SetRow(NamedTuple):
    line: int
    fields: list[str]
    section: str

    def field(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


def read_rows(lines: list[str], name: str) -> list[SetRow]:
    """Return the rows that hold something, without a table's index. `name` is the file's, for messages."""
    rows = list(_split(lines))
    while rows and (narrower := _without_index(rows, name)):  # an index may have levels, or be saved twice
        rows = narrower
    rows = [row._replace(fields=fields) for row in rows if (fields := list(filter(None, row.fields)))]
    return rows[1:] if _starts_with_column_names(rows) else rows


def are_analogies(rows: list[SetRow]) -> bool:
    """Return whether the rows are in sections, or have four fields of which the last two are not ratings."""
    items = rows[_MOST_HEADINGS:] or rows[-1:]
    has_ratings = any(_mostly(_is_number(row.field(column)) for row in items) for column in (2, 3))
    return bool(rows[-1].section) or (len(rows[-1].fields) == 4 and not has_ratings)


def rated_pairs(rows: list[SetRow], name: str) -> tuple[list[SetRow], list[float | None]]:
    """Return the rows below any titles and header, and their ratings: the first number after the two words."""
    column = _rating_column(rows[-1])
    ratings = [_number(row.field(column)) for row in rows]
    first = next((at for at, rating in enumerate(ratings[: _MOST_HEADINGS + 1]) if rating is not None), 0)
    for row, rating in zip(rows[first:], ratings[first:], strict=True):
        if rating is None:
            raise InputError(f"{name}, line {row.line}: expected two words and a rating. Fix it, or start it with #.")
    # A third column of text is a tag, such as a part of speech, or else the second word after an index of text.
    third = [row.field(2) for row in rows[first:]]
    holds_words = not _mostly(map(_is_number, third)) and len(set(third)) > _MOST_TAGS_SHARE * len(third)
    if holds_words and not (first and _is_word_name(rows[first - 1].field(0))):
        raise InputError(_UNCLEAR_FIRST_COLUMN.format(name))
    return rows[first:], ratings[first:]


def _rating_column(row: SetRow) -> int:
    return next((at for at in range(2, len(row.fields)) if _is_number(row.fields[at])), 2)


def _split(lines: list[str]) -> Iterator[SetRow]:
    """Split lines into fields. Empty fields are kept, since one at the start of the header marks an index."""
    content = {
        number: line.rstrip()
        for number, line in enumerate(lines, 1)
        if line.strip().strip(" \t,;\x1a") and not line.lstrip().startswith(("#", "sep="))
    }
    delimiter = next((mark for mark in "\t;," if _mostly(x.strip().count(mark) > 1 for x in content.values())), None)
    section = ""
    for number, line in content.items():
        if line.lstrip().startswith(_SECTION_MARK):
            fields = [line.rstrip(",;")]
        else:
            fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
        fields = [field.strip() for field in fields]
        if title := next((field for field in fields if field.startswith(_SECTION_MARK)), None):  # also after an index
            section = title.removeprefix(_SECTION_MARK).strip()
        else:
            yield SetRow(number, fields, section)


def _starts_with_column_names(rows: list[SetRow]) -> bool:
    """Return whether the first row is a header that would pass for an item."""
    if len(rows) < 2 or rows[0].section:
        return False
    if _count_from_zero(rows[0].fields):  # pandas numbers the columns that have no names
        return not _mostly(_is_number(row.fields[0]) for row in rows[1:])
    return rows[0].fields == list("abcd") or all(map(_is_word_name, rows[0].fields))


def _without_index(rows: list[SetRow], name: str) -> list[SetRow] | None:
    """Return the items without their first column, or None where that is not an index."""
    rest = list(filter(None, rows[-1].fields[1:]))
    is_whole_item = len(rest) >= 4 or (not rows[-1].section and any(map(_is_number, rest[2:])))
    if not is_whole_item:
        return None
    first = _first_item(rows)
    header = rows[first - 1].fields if first else []
    if not _is_index(header, rows[first:], name):
        return None
    if header and _starts_with_index(header[1:]):  # the index's next level still needs its name
        first -= 1
    return [row._replace(fields=row.fields[1:]) for row in rows[first:]]


def _first_item(rows: list[SetRow]) -> int:
    """Return the position of the first row below the titles and the header, supposing that there is an index."""
    latest = min(_MOST_HEADINGS, len(rows) - 1)
    for at, row in enumerate(rows[:latest]):
        has_rating = _is_number(row.field(_rating_column(rows[-1])))
        numbers_columns = _count_from_zero([field for field in row.fields[1:] if not _is_index_name(field)])
        if _is_integer(row.field(0)) or (has_rating and not numbers_columns):
            return at
        if _starts_with_index(row.fields) and len(row.fields) == len(rows[-1].fields):
            return at + 1
    return latest


def _is_index(header: list[str], items: list[SetRow], name: str) -> bool:
    """Return whether the first column is an index. The header decides, or else the first and third columns do."""
    labels, third = ([row.field(column) for row in items] for column in (0, 2))
    if len(header) == len(items[-1].fields) and (_starts_with_index(header) or _is_word_name(header[0])):
        return _starts_with_index(header) and all(labels)
    # Words may be numbers too. The third column then holds the ratings; after an index, it holds the second words.
    if not all(map(_is_integer, labels)) or _mostly(_is_number(field) and not _is_integer(field) for field in third):
        return False
    if not all(map(_is_integer, third)):
        return not all(map(_is_number, third))
    counts_from_zero = sorted(map(int, labels)) == list(range(len(labels)))
    if not counts_from_zero and len(set(labels)) == len(labels):
        raise InputError(_UNCLEAR_FIRST_COLUMN.format(name))
    return counts_from_zero


def _starts_with_index(header: list[str]) -> bool:
    """Return whether a header starts with the name of an index, or with any name before those of the words."""
    names_words = sum(bool(_is_word_name(name)) for name in header) >= 2 or header[1:][-4:] == list("abcd")
    return bool(header) and bool(_is_index_name(header[0]) or (names_words and not _is_word_name(header[0])))


def _count_from_zero(fields: list[str]) -> bool:
    return fields == [str(number) for number in range(len(fields))]


def _mostly(truths: Iterable[bool]) -> bool:
    return sum(1 if truth else -1 for truth in truths) > 0


def _is_number(text: str) -> bool:
    return _number(text) is not None


def _number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
