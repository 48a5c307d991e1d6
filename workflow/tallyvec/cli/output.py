"""Results go to stdout, as a table or as JSON, or into a CSV file. Messages go to stderr."""

import itertools
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len


def escaped(text: str) -> str:
    """Return a text with its control characters escaped, since a corpus may hold those that drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def plural(number: int, noun: str) -> str:
    """Return a phrase such as "1 file" or "2,000 files"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def field_text(value: object) -> str:
    """Write a field's value for a table. A year or an id must not get the commas of a count."""
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return "-" if value is None else str(value)


def print_message(message: str) -> None:
    print(escaped(message), file=sys.stderr)


def print_json(result: Any, end: str = "\n") -> None:
    print(
        json.dumps(result, ensure_ascii=sys.stdout.encoding.lower() != "utf-8", allow_nan=False, default=_iso_format),
        end=end,
    )


def _iso_format(value: Any) -> str:
    """Write a date or a time, which a document's field may be."""
    return value.isoformat()


def print_rows(header: Sequence[str], rows: Sequence[Any], as_json: bool, text_columns: Sequence[int] = (0,)) -> None:
    """Print named tuples as a list of JSON objects, or as a table."""
    if as_json:
        return print_json([row._asdict() for row in rows])
    print_table(header, rows, text_columns)


def save_rows(path: str, overwrite: bool, header: Sequence[str], rows: Iterable[Sequence[Any]], as_json: bool) -> None:
    """Write a table to a CSV file, with unrounded figures, and print the file's name."""
    from tallyvec.model.export.files import creating, write_csv

    with creating(path, overwrite) as file:
        write_csv(file, header, rows)
    print_files([path], as_json)


def save_dicts(path: str, overwrite: bool, rows: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    """Write a table as `save_rows` does, with a column for every key of any row."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    save_rows(path, overwrite, header, (list(map(row.get, header)) for row in rows), as_json)


def print_files(paths: Sequence[str], as_json: bool) -> None:
    return print_json({"files": paths}) if as_json else print(escaped("\n".join(paths)))


# Rich's own tables wrap or cut long cells, which a pipe must get whole, and hold every row before they print one.
def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: Sequence[int] = (0,), batch: int | None = None
) -> int:
    """Print a table with text aligned left and figures right, and return its number of lines.

    With `batch`, that many rows are printed at a time, and a column widens where a later batch needs it to.
    """
    cells = (list(map(_cell, row)) for row in itertools.chain([header] if header else [], rows))
    widths: list[int] = []
    printed = 0
    while lines := list(itertools.islice(cells, batch)):
        needed = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
        widths = list(map(max, itertools.zip_longest(widths, needed, fillvalue=0)))
        for line in lines:
            gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
            padded = (cell + gaps[at] if at in text_columns else gaps[at] + cell for at, cell in enumerate(line))
            print("  ".join(padded).rstrip())
        printed += len(lines)
    return printed


def _cell(value: Any) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.3f}" if isinstance(value, float) else f"{value:,}"
    return "-" if value is None else escaped(str(value)).replace("\n", "\\n")
