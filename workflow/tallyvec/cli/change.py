"""Commands that show how words' use differs between slices."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import typer

import tallyvec
from tallyvec.cli.output import AsJson, Name, Run, TopN, harmless, print_json, print_table, say
from tallyvec.cli.sharing import Overwrite

Seed = Annotated[int, typer.Option(min=0, help="For the random draws.")]
Neighbors = Annotated[int, typer.Option(min=0, help="How many neighbours to show for each word and slice.")]
_TOO_RARE = "(too rare)"


def changes(
    run: Run,
    a: Annotated[str, typer.Argument(help="A slice.", show_default=False)],
    b: Annotated[str, typer.Argument(help="The slice to compare it with.", show_default=False)],
    topn: TopN = 20,
    every: Annotated[bool, typer.Option("--all", help="Show every tested word.")] = False,
    neighbors: Neighbors = 4,
    min_documents: Annotated[
        int | None,
        typer.Option(min=1, help="Test the words in this many documents a slice. Else: 10, or 5 to 9 in small slices."),
    ] = None,
    shuffles: Annotated[int, typer.Option(min=1, help="Random splits for each word, at the least.")] = 199,
    seed: Seed = 0,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Rank the words whose use differs most between two slices."""
    from tallyvec.model.interface.change import all_changes
    from tallyvec.model.progress import showing_progress

    model = tallyvec.open(run, name=name)
    with showing_progress() as show:
        tested = all_changes(
            model, a, b, partial(show, "shuffling"), min_documents=min_documents, shuffles=shuffles, seed=seed
        )
    rows = tested if every else tested[:topn]
    sides = model.slice(a), model.slice(b)
    near = [_neighbors_in(side, [row.word for row in rows], neighbors) for side in sides]
    if as_json:
        listed = zip(rows, *near, strict=True)
        return print_json([row._asdict() | {"neighbors_a": own, "neighbors_b": other} for row, own, other in listed])
    header = ["word", "excess", "distance", "p", "q", "documents A", "documents B"]
    lines: list[list[Any]] = [[*row[:3], _probability(row.p), _probability(row.q), *row[5:]] for row in rows]
    for side, own in zip(sides, near, strict=True) if neighbors else ():
        header.append(f"near in {_one_line(side.name)}")
        for line, words in zip(lines, own, strict=True):
            line.append(_joined(words))
    print_table(header, lines, (0, 7, 8))
    say(f"{len(tested):,} words were tested. Rank them by excess: a small p is not a large change.")


def trend(
    run: Run,
    word: str,
    others: Annotated[list[str] | None, typer.Argument(help="Show its similarity to these, not its rate.")] = None,
    neighbors: Annotated[
        int, typer.Option("--neighbors", "--topn", "-n", min=0, help="How many neighbours to show for each slice.")
    ] = 5,
    plot: Annotated[str | None, typer.Option(metavar="FILE", help="Also draw it, as .png, .svg or .pdf.")] = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Follow a word's rate and neighbours through the slices, or its similarity to other words, with 95% intervals."""
    from tallyvec.model.change.intervals import FEWEST_UNITS
    from tallyvec.model.change.trend_plot import picture_format, save_trend

    if plot is not None:
        picture_format(plot)
    rows = tallyvec.open(run, name=name).trend(word, *others or (), topn=neighbors, seed=seed)
    if plot is not None:
        save_trend(rows, plot, overwrite)
    if as_json:
        return print_json([row._asdict() for row in rows])
    if others:
        _print_similarities(rows)
    else:
        _print_rates(rows, neighbors > 0)
    if any(row.low is None for row in rows):
        say(
            f"There is no interval unless a word has {FEWEST_UNITS} documents that are spread over the slice, "
            "and are not copies of each other."
        )
    if others:
        say(
            "An interval shows how the cosine varies among slices of this size. With few documents a cosine is too "
            "near 0, and so is its interval: compare slices in which the words have about as many."
        )


def _probability(value: float) -> str:
    """With three decimals, or as many more as it takes not to show 0."""
    return f"{value:.{max(3, math.ceil(-math.log10(value)))}f}"


def _print_rates(rows: Sequence[Any], with_neighbors: bool) -> None:
    header = ["slice", "count", "documents", "per million", "low", "high", "neighbours"]
    lines = [
        [
            *(_one_line(row.slice), row.count, row.documents, row.rate, row.low, row.high),
            _joined(row.neighbors) if row.count else "(absent)",
        ]
        for row in rows
    ]
    shown = slice(None if with_neighbors else -1)
    print_table(header[shown], [line[shown] for line in lines], (0, 6))


def _print_similarities(rows: Sequence[Any]) -> None:
    header = ("slice", "other", "similarity", "low", "high", "documents", "other's documents", "")
    print_table(header, ([_one_line(row.slice), *row[2:], _lack(row)] for row in rows), (0, 1, 7))


def _lack(row: Any) -> str:
    if row.similarity is not None:
        return ""
    return _TOO_RARE if row.documents and row.other_documents else "(absent)"


def _neighbors_in(side: Any, words: list[str], topn: int) -> list[list[str] | None]:
    """None for a word that has no vector in the slice."""
    near: dict[str, list[str]] = {}
    if topn:
        row_of = {word: row for row, word in enumerate(side.words)}
        rows = [row_of[word] for word in words]
        usable = [word for word, has in zip(words, side.vectors[rows].any(axis=1), strict=True) if has]
        for match in side.most_similar_batch(usable, topn) if usable else ():
            near.setdefault(match.query, []).append(match.word)
    return [near.get(word) for word in words]


def _joined(words: list[str] | None) -> str:
    return _TOO_RARE if words is None else ", ".join(words)


def _one_line(name: str) -> str:
    return harmless(name).replace("\n", "\\n")


COMMANDS = (changes, trend)
