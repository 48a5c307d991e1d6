"""Refusing a file that is named as plain text but holds a table, JSON or markup, which would be counted as words."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tallyvec.config import CorpusConfig
from tallyvec.corpus.formats.fields import is_phrase, plain_name
from tallyvec.corpus.formats.text import lines_of
from tallyvec.errors import InputError

_JSON_START = re.compile(r'\{\s*+"[^"\r\n]*+"\s*+:\s*+(?:["\[{\d-]|true|false|null|NaN)')
_MARKUP_START = re.compile(
    r"""
    (?><!--.*?-->\s*+)*+
    <(?: \?xml\s | !DOCTYPE\s
       | [\w:]++\s++[\w:-]++=["']                   # a tag with an attribute
       | (?!s>|unk>)(\w++)>(?=.*?</\1>)             # a tag that closes, but no mark of a language model's corpus
       | (?!s>|unk>)\w++>\s*+<(\w++)[\s>](?=.*?</\2>)
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)

_DELIMITERS = "\t,;|"
_TOP_ROWS = 200
_HEADER_CHARACTERS = 2000  # enough to know a header by
_FIRST_LOOK = 12  # lines, which spare most prose the rest
_FEWEST_ROWS = 3
_ALIKE_ROWS = 0.8  # the share of the lines that must be in rows of one width
_LONGEST_LABEL = 64  # characters; an id may be a hash
_ROWS_A_CLASS = 3  # labels that are words must repeat so often, on average
_NAME = re.compile(r"(?:[^\W\d][\w.:/()#-]*+(?: [\w.:/()#-]++){0,2})?")  # pandas leaves that of its index blank
_OPENS_A_LINE = re.compile(r"\W*+|[\[(]?\w{1,5}(?:\.\d++)*[.)\]]|.*:")  # a bullet, an item's number or a speaker


class _Table(NamedTuple):
    text_field: str
    has_header: bool = True


def refuse_misnamed(name: str, head: str, settings: CorpusConfig) -> None:
    """`head` is the start of a file that would be read as plain text for want of a `corpus.format`."""
    start = head.lstrip()
    lines = lines_of(head.lstrip("\r\n "))
    if _JSON_START.match(start):
        is_one_line = len(lines) == 1 or lines[0].rstrip().endswith("}")
        kind = "jsonl" if is_one_line else "json"
        raise _refusal(name, "JSON Lines" if is_one_line else "JSON", "keys", {"format": kind})
    if _MARKUP_START.match(start):
        if "html" not in settings.strip:
            raise _refusal(name, "XML or HTML", "tags", {"strip": "html"})
    elif table := _table_in(lines, settings.text_field):
        header = {} if table.has_header else {"header": "false"}
        field = table.text_field if table.text_field.isalnum() else json.dumps(table.text_field, ensure_ascii=False)
        raise _refusal(name, "a table", "ids and labels", {"format": "csv", **header, "text_field": field})


def _refusal(name: str, kind: str, counted: str, remedy: dict[str, str]) -> InputError:
    settings = [f"{key}: {value}" for key, value in remedy.items()]
    return InputError(
        f"{name} looks like {kind}, but its name says plain text, so its {counted} would be counted as words. "
        f"Set {' and '.join(f'corpus.{setting}' for setting in settings)}, or corpus.format: text to count it as it "
        f"stands. If the other files differ from it, add {{path: <this file>, {', '.join(settings)}}} to corpus.paths "
        "instead, or leave it out with corpus.exclude."
    )


def _table_in(lines: Sequence[str], text_field: str) -> _Table | None:
    names = re.split(r'"?[,;\t]"?', lines[0][:_HEADER_CHARACTERS].strip().lstrip(",").strip('"'))
    is_header = len(names) > 1 and all(re.fullmatch(r"[\w-]+", name) for name in names)
    if is_header and plain_name(text_field) in map(plain_name, names):
        return _Table(text_field)
    fewest = 2 if is_header else _FEWEST_ROWS
    for delimiter in _DELIMITERS:
        # In prose a space follows a comma, and a tab indents.
        at_the_top = sum(
            delimiter in line and line.strip().count(delimiter) > line.count(f"{delimiter} ")
            for line in lines[:_FIRST_LOOK]
        )
        if at_the_top >= fewest and len(rows := _rows(lines, delimiter)) >= fewest:
            columns = [[cell.strip() for cell in column] for column in zip(*rows, strict=True)]
            if _are_fields(columns, delimiter):
                return _layout(columns, text_field)
    return None


def _rows(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """The top rows, if rows of one width make up nearly all the lines. A table of contents does not."""
    lines = [line for line in lines if line.strip()]
    for rows in _readings(lines, delimiter):
        widths = Counter[int]()
        for row, size in rows[:-1]:  # the last may be cut short
            widths[len(row)] += size
        for width, size in widths.most_common(1):
            if width > 1 and size >= _ALIKE_ROWS * widths.total():
                return [row for row, _ in rows if len(row) == width][:_TOP_ROWS]
    return []


def _readings(lines: Sequence[str], delimiter: str) -> Iterator[list[tuple[list[str], int]]]:
    """The rows, each with its number of characters: without quoting if they are split by tabs, and with it."""
    if delimiter == "\t":
        yield [(line.split("\t"), len(line)) for line in lines]
    try:
        rows = list(csv.reader((f"{line}\n" for line in lines), delimiter=delimiter))
    except csv.Error:
        return
    yield [(row, sum(map(len, row))) for row in rows]


def _are_fields(columns: Sequence[list[str]], delimiter: str) -> bool:
    """Whether these are columns, and not the parts of lines of prose."""
    if delimiter == "\t":
        filled = [column for column in columns if any(column)]
        if filled and sum(_OPENS_A_LINE.fullmatch(cell) is not None for cell in filled[0]) > len(filled[0]) / 2:
            del filled[0]
        return len(filled) > 1
    body = [column[1:] for column in columns]  # the first row may be a header
    return any(map(_are_texts, body)) and any(map(_are_labels, body))


def _are_texts(cells: Sequence[str]) -> bool:
    return sum(map(is_phrase, cells)) > len(cells) / 2


def _are_labels(cells: Sequence[str]) -> bool:
    """Ids, numbers, dates, or the names of a few classes."""
    if any(" " in cell or not 0 < len(cell) <= _LONGEST_LABEL for cell in cells):
        return False
    return all(re.search("[0-9]", cell) for cell in cells) or 1 < len(set(cells)) <= len(cells) / _ROWS_A_CLASS


def _layout(columns: Sequence[list[str]], text_field: str) -> _Table:
    """The text is taken to be in the column with the most words, or else the most letters."""
    names = [column[0].strip('"') for column in columns]
    bodies = [" ".join(column[1:]) for column in columns]
    at = max(range(len(columns)), key=lambda at: (bodies[at].count(" "), sum(map(str.isalpha, bodies[at]))))
    is_like_the_rest = any(column[0] in column[1:] for column in columns)
    if is_like_the_rest or not names[at] or not all(map(_NAME.fullmatch, names)):
        return _Table(str(at + 1), has_header=False)
    return _Table(text_field if plain_name(text_field) in map(plain_name, names) else names[at])
