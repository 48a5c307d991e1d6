"""Commands that lead from a word back to the text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

import tallyvec
from tallyvec.cli.opening import SliceName
from tallyvec.cli.output import (
    AsJson,
    Name,
    Run,
    harmless,
    print_json,
    print_json_list,
    print_long_table,
    print_table,
    say,
)
from tallyvec.cli.sharing import Overwrite
from tallyvec.errors import ConfigError
from tallyvec.model.text.hits import DEFAULT_WIDTH, Hit

if TYPE_CHECKING:
    from tallyvec.model.text.concordance import Concordance

_PAGE = 20  # hits
_TEXT_COLUMNS = (1, 2, 3, 4)  # the left context is set right, against the word


def concordance(
    run: Run,
    word: str,
    other: Annotated[str | None, typer.Argument(help="Show where this word is in the first one's window.")] = None,
    topn: Annotated[
        int | None, typer.Option("--topn", "-n", min=1, help=f"The first so many. Default: {_PAGE}, or all for --csv.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every hit.")] = False,
    sample: Annotated[int | None, typer.Option(min=1, help="So many hits, drawn at random from all.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For --sample.")] = 0,
    width: Annotated[int, typer.Option(min=0, help="Tokens of context on each side.")] = DEFAULT_WIDTH,
    slice_name: SliceName = None,
    csv: Annotated[str | None, typer.Option(metavar="FILE", help="Write the hits to this CSV file.")] = None,
    overwrite: Overwrite = False,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Show a word, or two that occur together, in context, with the file and line."""
    from tallyvec.model.interface.occurrences import search

    choices = [flag for flag, value in (("-n", topn), ("--all", every), ("--sample", sample)) if value]
    if len(choices) > 1:
        raise ConfigError(f"{' and '.join(choices)} each say which hits to give. Keep one.")
    if not (choices or csv):
        topn = _PAGE
    found = search(tallyvec.open(run, name=name), word, other, width, slice_name)
    hits = found.chosen(topn, sample, seed)
    if csv:
        _write(hits, csv, overwrite)
        return print_json({"files": [csv]}) if as_json else print(harmless(csv))
    if as_json:
        print_json_list(hit._asdict() for hit in hits)
        if not choices and found.quick_total() not in range(_PAGE + 1):
            say(_extent(found, _PAGE, is_sample=False))
        return None
    if shown := print_long_table(map(_row, hits), _TEXT_COLUMNS):
        print()
    spread = found.quick_dispersion() if shown else None
    print(_extent(found, shown, is_sample=bool(sample)))
    if spread:
        documents = _counted(spread.documents, "document")
        print(f"In {documents} ({spread.share:.1%}), with a dispersion (DP) of {spread.dp:.3f}.")
    elif cell := found.cell():
        print(f"The pair's count, which is the sum of all the hits' weights, is {round(cell, 3):,.15g}.")


def _write(hits: Iterator[Hit], path: str, overwrite: bool) -> None:
    from tallyvec.model.export.files import creating
    from tallyvec.model.export.formats import write_csv

    with creating(path, overwrite) as file:
        write_csv(file, Hit._fields, hits)


def _row(hit: Hit) -> list[str]:
    left, right = hit.left, hit.right
    if hit.offset and hit.offset < 0:
        left = _marked(left, hit.offset)
    elif hit.offset:
        right = _marked(right, hit.offset - 1)
    place = f"{hit.file}:{hit.line}" if hit.line else ""
    if hit.record:
        place = f"{hit.file}, record {hit.record}" if hit.file else f"record {hit.record}"
    return [cell.replace("\n", r"\n") for cell in (left, hit.word, right, place, hit.slice or "")]


def _marked(context: str, at: int) -> str:
    tokens = context.split(" ")
    tokens[at] = f"[{tokens[at]}]"
    return " ".join(tokens)


def _extent(found: "Concordance", shown: int, is_sample: bool) -> str:
    total = found.quick_total()
    if total == shown:
        return f"{_counted(shown, 'hit')}." if shown else "No hits."
    some = f"A sample of {shown:,}" if is_sample else f"The first {shown:,}"
    return f"{some} {'hits' if total is None else f'of {total:,} hits'}. --all gives every one."


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dispersion(
    run: Run, words: list[str], slice_name: SliceName = None, name: Name = None, as_json: AsJson = False
) -> None:
    """Show how many documents hold each word, and how evenly: DP is 0 for an even spread, and near 1 for one place."""
    found = tallyvec.open(run, name=name).dispersion(words, slice=slice_name)
    if as_json:
        return print_json([each._asdict() for each in found])
    rows = ([each.word, each.count, each.documents, f"{each.share:.1%}", each.dp] for each in found)
    print_table(("word", "count", "documents", "of all", "DP"), rows)


COMMANDS = (concordance, dispersion)
