"""A table, JSON or markup that is named as plain text is refused here, since all of it would be counted as words."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import lines_of
from tallyvec.corpus.formats.fields import is_phrase, plain_name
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
_HEADER_CHARACTERS = 2000  # enough to recognise a header
_FIRST_LOOK = 12  # lines that are checked first, which is enough to clear most prose
_FEWEST_ROWS = 3
_ALIKE_ROWS = 0.8  # the share of the lines that must be in rows of one width
_LONGEST_LABEL = 64  # characters; an id may be a hash
_ROWS_PER_CLASS = 3  # labels that are words must repeat so often, on average
_HEADER = re.compile(r',?"?[\w-]++"?(?:[,;\t] ?"?[\w-]++"?)++[,;]?')
_DIGIT = re.compile("[0-9]")
_NAME = re.compile(r"(?:[^\W\d][\w.:/()#-]*+(?: [\w.:/()#-]++){0,2})?")  # pandas leaves that of its index blank
_OPENS_A_LINE = re.compile(r"\W*+|[\[(]?\w{1,5}(?:\.\d++)*[.)\]]|.*:")  # a bullet, an item's number or a speaker


class _TableGuess(NamedTuple):
    text_field: str
    has_header: bool = True


def refuse_misnamed(name: str, head: str, settings: CorpusConfig) -> None:
    """Raise an error that gives the right settings, if a file that starts with `head` is not plain text."""
    start = head.lstrip()
    lines = lines_of(head.lstrip("\r\n "))
    has_records = "{" in head and sum(_JSON_START.match(line) is not None for line in lines[:_FEWEST_ROWS]) > 1
    if has_records or _JSON_START.match(start):
        is_one_line = has_records or len(lines) == 1 or lines[0].rstrip().endswith("}")
        kind = "jsonl" if is_one_line else "json"
        raise _refusal(name, "JSON Lines" if is_one_line else "JSON", "keys", {"format": kind})
    if _MARKUP_START.match(start):
        if "html" not in settings.strip:
            other = " To read it by its elements, set corpus.format: xml or vertical."
            raise _refusal(name, "XML or HTML", "tags", {"strip": "html"}, other)
    elif column := _word_column(lines):
        raise _refusal(name, "a vertical file", "tags", {"format": "vertical", "text_field": str(column)})
    elif table := _table_in(lines, settings.text_field):
        header = {} if table.has_header else {"header": "false"}
        field = table.text_field if table.text_field.isalnum() else json.dumps(table.text_field, ensure_ascii=False)
        raise _refusal(name, "a table", "ids and labels", {"format": "csv", **header, "text_field": field})


def _refusal(name: str, kind: str, counted: str, remedy: dict[str, str], other: str = "") -> InputError:
    settings = [f"{key}: {value}" for key, value in remedy.items()]
    return InputError(
        f"{name} looks like {kind}, but its name says plain text, so its {counted} would be counted as words. "
        f"Set {' and '.join(f'corpus.{setting}' for setting in settings)}, or corpus.format: text to count it as it "
        f"stands. If the other files differ from it, add {{path: <this file>, {', '.join(settings)}}} to corpus.paths "
        f"instead, or leave it out with corpus.exclude.{other}"
    )


def _word_column(lines: Sequence[str]) -> int | None:
    """Return the number of the words' column, if each line is a token and its tags, as a tagger writes them."""
    rows = [line.split("\t") for line in lines[:_FIRST_LOOK] if line]
    if len(rows) < _FEWEST_ROWS or any(len(row) == 1 or " " in "".join(row) for row in rows):
        return None
    rows = _rows(lines, "\t")
    if len(rows) < _FIRST_LOOK or any(is_phrase(cell) for row in rows for cell in row):
        return None
    columns = enumerate(zip(*rows, strict=True), 1)
    words = [number for number, cells in columns if not _are_mostly(_DIGIT.search, cells)]
    return words[0] if len(words) > 1 and "text" not in map(plain_name, rows[0]) else None


def _table_in(lines: Sequence[str], text_field: str) -> _TableGuess | None:
    first = lines[0][:_HEADER_CHARACTERS].strip()
    is_header = _HEADER.fullmatch(first) is not None
    if is_header and " " not in first and plain_name(text_field) in map(plain_name, re.findall(r"[\w-]+", first)):
        return _TableGuess(text_field)
    fewest = 2 if is_header and " " not in first else _FEWEST_ROWS
    top = list(map(str.strip, lines[:_FIRST_LOOK]))  # without tabs that only indent
    for delimiter in filter("".join(top).__contains__, _DELIMITERS):
        split = [line for line in top if delimiter in line]
        if not is_header:  # in prose a space follows a comma
            split = [line for line in split if line.count(delimiter) > line.count(f"{delimiter} ")]
        if len(split) >= fewest and len(rows := _rows(lines, delimiter)) >= fewest and _are_fields(rows, delimiter):
            return _guess_layout(rows, text_field)
    return None


def _rows(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """Return the top rows, if rows of one width make up nearly all the text, which a table of contents does not."""
    lines = [line for line in lines if line.strip()]
    for rows in _ways_to_split(lines, delimiter):
        widths = Counter[int]()
        for row, size in rows[:-1]:  # the last may be cut short
            widths[len(row)] += size
        for width, size in widths.most_common(1):
            if width > 1 and size >= _ALIKE_ROWS * widths.total():
                alike = [row for row, _ in rows if len(row) == width][:_TOP_ROWS]
                return [cells for row in alike if any(cells := [cell.strip() for cell in row])]
    return []


def _ways_to_split(lines: Sequence[str], delimiter: str) -> Iterator[list[tuple[list[str], int]]]:
    """Yield the rows and their lengths: first ignoring quotes if the delimiter is a tab, then honouring them."""
    if delimiter == "\t":
        yield [(line.split("\t"), len(line)) for line in lines]
    try:
        rows = list(csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return
    yield [(row, sum(map(len, row))) for row in rows]


def _are_fields(rows: Sequence[list[str]], delimiter: str) -> bool:
    """Return whether the rows hold fields, rather than pieces of lines of prose."""
    columns = [cells for column in zip(*rows[1:], strict=True) if (cells := list(filter(None, column)))]
    if delimiter == "\t":
        return len(columns) - any(_are_mostly(_OPENS_A_LINE.fullmatch, first) for first in columns[:1]) > 1
    return any(_are_mostly(is_phrase, column) for column in columns) and any(map(_are_labels, columns))


def _are_mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return sum(bool(test(cell)) for cell in cells) > len(cells) / 2


def _are_labels(cells: Sequence[str]) -> bool:
    """Return whether a column holds ids, numbers, dates, or the names of a few classes."""
    if any(" " in cell or len(cell) > _LONGEST_LABEL for cell in cells):
        return False
    return _are_mostly(_DIGIT.search, cells) or 1 < len(set(cells)) <= len(cells) / _ROWS_PER_CLASS


def _guess_layout(rows: Sequence[list[str]], text_field: str) -> _TableGuess:
    """Guess the text's column, which has the most words or else the most letters, and whether there is a header."""
    bodies = [" ".join(column) for column in zip(*rows[1:], strict=True)]
    at = max(range(len(bodies)), key=lambda at: (len(bodies[at].split()), sum(map(str.isalpha, bodies[at]))))
    header, *body = [row for row in rows if row[at]]  # a title above the header leaves that cell empty
    names = [name.strip('"') for name in header]
    recurs = any(name and name == cell for row in body for name, cell in zip(header, row, strict=True))
    if recurs or not all(map(_NAME.fullmatch, names)):
        return _TableGuess(str(at + 1), has_header=False)
    return _TableGuess(text_field if plain_name(text_field) in map(plain_name, names) else names[at])
