"""Results on stdout, as a table or as JSON. Messages on stderr."""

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


def harmless(text: str) -> str:
    """A corpus may hold the control characters that drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(harmless(message), file=sys.stderr)


def print_json(result: Any) -> None:
    print(json.dumps(result, ensure_ascii=sys.stdout.encoding.lower() != "utf-8", allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: Sequence[int] = (0,)) -> None:
    """Text is set left and figures right. Nothing is cut short or wrapped, so that a pipe gets all of it."""
    lines = [[_cell(value) for value in row] for row in ([header] if header else []) + list(rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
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
