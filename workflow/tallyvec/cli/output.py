"""Results on stdout, as a table or as JSON. Messages on stderr."""

import itertools
import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer
from rich.cells import cell_len

Run = Annotated[str, typer.Argument(help="A run's output folder or URL, or its config file.", show_default=False)]
Name = Annotated[str | None, typer.Option("--name", help="The run's name, where the output holds several.")]
TopN = Annotated[int, typer.Option("--topn", "-n", min=1, help="How many to show.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_ROWS_ALIGNED_AT_ONCE = 5000


def harmless(text: str) -> str:
    """A corpus may hold the control characters that drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(harmless(message), file=sys.stderr)


def print_json(result: Any) -> None:
    print(_as_json(result))


def print_json_list(items: Iterable[Any]) -> None:
    """An item a line, so that the list is never held."""
    print("[", end="")
    for number, item in enumerate(items):
        print(",\n" if number else "", _as_json(item), sep="", end="")
    print("]")


def _as_json(result: Any) -> str:
    return json.dumps(result, ensure_ascii=sys.stdout.encoding.lower() != "utf-8", allow_nan=False)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: Sequence[int] = (0,)) -> None:
    """Text is set left and figures right. Nothing is cut short or wrapped, so that a pipe gets all of it."""
    lines = [[_cell(value) for value in row] for row in ([header] if header else []) + list(rows)]
    _print_lines(lines, _widths(lines), text_columns)


def print_long_table(rows: Iterable[Sequence[Any]], text_columns: Sequence[int]) -> int:
    """Rows as they come, and then how many there were. A column widens where a later batch needs it to."""
    lines = ([_cell(value) for value in row] for row in rows)
    widths: list[int] = []
    printed = 0
    while batch := list(itertools.islice(lines, _ROWS_ALIGNED_AT_ONCE)):
        widths = [max(pair) for pair in itertools.zip_longest(widths, _widths(batch), fillvalue=0)]
        _print_lines(batch, widths, text_columns)
        printed += len(batch)
    return printed


def _widths(lines: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*lines, strict=True)]


def _print_lines(lines: Sequence[Sequence[str]], widths: Sequence[int], text_columns: Sequence[int]) -> None:
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = (cell + gaps[at] if at in text_columns else gaps[at] + cell for at, cell in enumerate(line))
        print("  ".join(cells).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else harmless(value)
