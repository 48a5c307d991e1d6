"""Reading a file of rated word pairs or of analogies, as people, spreadsheets and pandas write them."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

WORDS_IN_PAIR = 2
WORDS_IN_ANALOGY = 4
_MOST_HEADINGS = 3  # titles and a header, above the first item
_MOST_TAGS_SHARE = 1 / 3  # a column of tags has few distinct values for its rows
_SECTION_MARK = ": "
_INDEX_NAME = re.compile(r"|unnamed: \d+|level_\d+|index|idx|(.*[ _])?id", re.IGNORECASE)
_WORD_NAME = re.compile(r"(word|w)[ _]?[1-4a-d]?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    fields: list[str]
    section: str = ""

    def field(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


def read_rows(lines: list[str], name: str) -> list[Row]:
    """The rows that hold something, without a table's index."""
    rows = list(_split(lines))
    while (narrower := _without_index(rows, name)) is not None:  # an index may have levels, or be saved twice
        rows = narrower
    rows = list(_in_sections(rows))
    return rows[1:] if _starts_with_column_names(rows) else rows


def are_analogies(rows: list[Row]) -> bool:
    last = rows[-1]
    if last.section:
        return True
    if len(last.fields) != WORDS_IN_ANALOGY:
        return False
    items = rows[_MOST_HEADINGS:] or [last]
    columns = range(WORDS_IN_PAIR, WORDS_IN_ANALOGY)
    return not any(_mostly(_is_number(row.field(column)) for row in items) for column in columns)


def rated_pairs(rows: list[Row], name: str) -> tuple[list[Row], Array]:
    """The pairs and their ratings: the first number after the two words. Titles and a header may stand above."""
    column = _rating_column(rows[-1])
    ratings = [_number(row.field(column)) for row in rows]
    first = next((at for at, rating in enumerate(ratings[: _MOST_HEADINGS + 1]) if rating is not None), 0)
    for row, rating in zip(rows[first:], ratings[first:], strict=True):
        if rating is None:
            raise InputError(f"{name}, line {row.line}: expected two words and a rating. Mend it, or start it with #.")
    _check_word_columns(rows[first - 1] if first else None, rows[first:], name)
    return rows[first:], np.array(ratings[first:])


def _check_word_columns(header: Row | None, items: list[Row], name: str) -> None:
    """A third column of text is a tag, such as a part of speech, or else the second word after an index of text."""
    third = [row.field(WORDS_IN_PAIR) for row in items]
    holds_words = not _mostly(map(_is_number, third)) and len(set(third)) > _MOST_TAGS_SHARE * len(items)
    if holds_words and not (header and _WORD_NAME.fullmatch(header.field(0))):
        raise _unclear_first_column(name)


def _unclear_first_column(name: str) -> InputError:
    return InputError(
        f"{name}: the first column may hold words, or may be an index. "
        "To say which, give the file a header that starts with `word1` or with `index`."
    )


def _rating_column(row: Row) -> int:
    return next((at for at in range(WORDS_IN_PAIR, len(row.fields)) if _is_number(row.fields[at])), WORDS_IN_PAIR)


def _split(lines: list[str]) -> Iterator[Row]:
    """Empty fields are kept: one at the start of the header marks an index."""
    content = {number: line for number, line in enumerate(lines, 1) if _has_content(line)}
    delimiter = _delimiter(list(content.values()))
    for number, line in content.items():
        if line.strip().startswith(_SECTION_MARK):
            fields = [line.rstrip().rstrip(",;")]
        elif delimiter:
            fields = next(csv.reader([line.rstrip()], delimiter=delimiter, skipinitialspace=True))
        else:
            fields = line.split()
        yield Row(number, [field.strip() for field in fields])


def _has_content(line: str) -> bool:
    return bool(line.strip().strip(" \t,;\x1a")) and not line.strip().startswith(("#", "sep="))


def _delimiter(lines: list[str]) -> str | None:
    return next((mark for mark in "\t;," if _mostly(line.strip().count(mark) > 1 for line in lines)), None)


def _in_sections(rows: list[Row]) -> Iterator[Row]:
    section = ""
    for row in rows:
        if _starts_section(row):
            section = row.fields[0].removeprefix(_SECTION_MARK).strip()
        elif fields := [field for field in row.fields if field]:
            yield Row(row.line, fields, section)


def _starts_section(row: Row) -> bool:
    return row.field(0).startswith(_SECTION_MARK)


def _starts_with_column_names(rows: list[Row]) -> bool:
    """Whether the first row is a header that would pass for an item."""
    if len(rows) < 2 or rows[0].section:
        return False
    names = rows[0].fields
    if _count_from_zero(names):  # pandas's names for columns that have none
        return not _mostly(_is_number(row.fields[0]) for row in rows[1:])
    return names == list("abcd") or all(map(_WORD_NAME.fullmatch, names))


def _without_index(rows: list[Row], name: str) -> list[Row] | None:
    """The rows less their first column, or None where that is no index."""
    table = [row for row in rows if not _starts_section(row)]
    if not table or not _has_spare_column(table[-1], in_sections=len(table) < len(rows)):
        return None
    first = _first_item(table)
    header = table[first - 1] if first else None
    if not _is_index(header, table[first:], name):
        return None
    headings = table[:first]
    kept = (row for row in rows if row not in headings)
    narrower = [row if _starts_section(row) else replace(row, fields=row.fields[1:]) for row in kept]
    if header and _starts_with_index(header.fields[1:]):  # the next level still needs its name
        narrower.insert(0, replace(header, fields=header.fields[1:]))
    return narrower


def _has_spare_column(row: Row, in_sections: bool) -> bool:
    """Whether the row is still a whole item without its first field."""
    rest = [field for field in row.fields[1:] if field]
    if len(rest) >= WORDS_IN_ANALOGY:
        return True
    return not in_sections and any(map(_is_number, rest[WORDS_IN_PAIR:]))


def _first_item(table: list[Row]) -> int:
    """The place of the first row below the titles and the header, if the first column is an index."""
    latest = min(_MOST_HEADINGS, len(table) - 1)
    for at, row in enumerate(table[:latest]):
        has_rating = _is_number(row.field(_rating_column(table[-1])))
        numbers_columns = _count_from_zero([field for field in row.fields[1:] if not _names_index(field)])
        if _is_integer(row.field(0)) or (has_rating and not numbers_columns):
            return at
        if _starts_with_index(row.fields) and len(row.fields) == len(table[-1].fields):
            return at + 1
    return latest


def _is_index(header: Row | None, items: list[Row], name: str) -> bool:
    labels = [row.field(0) for row in items]
    if header and len(header.fields) == len(items[-1].fields):
        if _starts_with_index(header.fields):
            return all(labels)
        if _WORD_NAME.fullmatch(header.field(0)):
            return False
    return all(map(_is_integer, labels)) and _numbers_are_an_index(items, name)


def _numbers_are_an_index(items: list[Row], name: str) -> bool:
    """Words may be numbers too. The third column then holds the ratings; after an index, it holds the second words."""
    labels = [int(row.field(0)) for row in items]
    third = [row.field(WORDS_IN_PAIR) for row in items]
    if _mostly(_is_number(field) and not _is_integer(field) for field in third):
        return False
    if not all(map(_is_number, third)):
        return True
    if not all(map(_is_integer, third)):
        return False
    if sorted(labels) == list(range(len(labels))):
        return True
    if len(set(labels)) == len(labels):
        raise _unclear_first_column(name)
    return False


def _starts_with_index(header: list[str]) -> bool:
    """Whether a header's first column has the name of an index, or any name and the words' columns after it."""
    if _names_index(header[0]):
        return True
    if _WORD_NAME.fullmatch(header[0]):
        return False
    return (
        sum(bool(_WORD_NAME.fullmatch(name)) for name in header) >= WORDS_IN_PAIR
        or header[-4:] == list("abcd") != header
    )


def _names_index(field: str) -> bool:
    return _INDEX_NAME.fullmatch(field) is not None


def _count_from_zero(fields: list[str]) -> bool:
    return fields == [str(number) for number in range(len(fields))]


def _mostly(truths: Iterable[bool]) -> bool:
    votes = list(truths)
    return sum(votes) > len(votes) / 2


def _is_integer(text: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,20}", text) is not None


def _is_number(text: str) -> bool:
    return _number(text) is not None


def _number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
