"""These commands list a run's slices, and compare slices or groups."""

import math
from typing import Annotated, Any

from typer import Argument, Option

from tallyvec.cli.options import (
    AsJson,
    CsvFile,
    Overwrite,
    RunName,
    RunPath,
    Seed,
    Top20,
    Unit,
    Word,
    open_model,
    row_limit,
    split_words,
)
from tallyvec.cli.output import print_json, print_message, print_table, save_dicts, save_rows
from tallyvec.results import Keyword, WordChange

_TOO_RARE = "(too rare)"
_ABSENT = "(absent)"
_NEIGHBORS = "Show this many neighbours of a word in each slice."
_MIN_DOCUMENTS = (
    "Test the words that are in this many documents of each side. The default is 10, or 5 to 9 in small slices."
)
_WORDS = "Test only these words, such as energy,oil. The option may be repeated."

SideA = Annotated[str, Argument(help="Start from this slice or group, such as 1790 or party=Whig,year=1840..1860.")]
SideB = Annotated[str, Argument(help="Compare it with this slice or group, such as 1946.")]


def slices(
    run: RunPath, name: RunName = None, csv: CsvFile = None, overwrite: Overwrite = False, as_json: AsJson = False
) -> None:
    """List a run's slices, with their documents and tokens."""
    model = open_model(run, name)
    if not model.slices:
        print_message("This run has no slices. Add them to its config, as in `slices: {by: party}`, and run it again.")
        return print_json([]) if as_json else None
    found = model.summary["slices"]
    rows = [{"name": each, **size} for each, size in found["sizes"].items()]
    if csv:
        save_dicts(csv, overwrite, rows, as_json)
    elif as_json:
        print_json(rows)
    else:
        print_table(("slice", "documents", "tokens"), ([*row.values()] for row in rows))
    if found["unsliced"]["documents"]:
        print_message("In no slice: {documents:,} document(s) with {tokens:,} tokens.".format(**found["unsliced"]))


def keywords(
    run: RunPath,
    a: SideA,
    b: Annotated[str | None, Argument(help="Compare it with this one, and not with all other documents.")] = None,
    topn: Top20 = None,
    every: Annotated[bool, Option("--all", help="Show every word with a higher rate in A.")] = False,
    unit: Unit = None,
    shuffles: Annotated[int, Option(min=0, help="Try this many random splits for p. With 0, there is no p.")] = 999,
    seed: Seed = 0,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Rank the words that are typical of slice or group A, against B or the rest."""
    model = open_model(run, name)
    found = model.keywords(a, b, None if every else row_limit(topn, 20, csv), unit=unit, shuffles=shuffles, seed=seed)
    if csv:
        return save_rows(csv, overwrite, Keyword._fields, found, as_json)
    if as_json:
        return print_json([row._asdict() for row in found])
    in_a, in_b = f"in {model.slice(a).name}", "in the rest" if b is None else f"in {model.slice(b).name}"
    header = ["word", "log-likelihood", in_a, in_b, "log ratio"]
    header += ["documents A", "documents B"] * any(row.documents_a is not None for row in found)
    header += ["p"] * any(row.p is not None for row in found)
    print_table(header, ([*row[:7], row.p and _probability(row.p)][: len(header)] for row in found))


def changes(
    run: RunPath,
    a: SideA,
    b: SideB,
    topn: Top20 = None,
    every: Annotated[bool, Option("--all", help="Show every tested word.")] = False,
    words: Annotated[list[str] | None, Option("--word", "--words", help=_WORDS)] = None,
    unit: Unit = None,
    neighbors: Annotated[int, Option(min=0, help=_NEIGHBORS)] = 4,
    min_documents: Annotated[int | None, Option(min=1, help=_MIN_DOCUMENTS)] = None,
    shuffles: Annotated[int, Option(min=1, help="Try at least this many random splits for each word.")] = 199,
    seed: Seed = 0,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Rank the words whose use differs most between two slices or groups."""
    model = open_model(run, name)
    tested = model.changes(
        a,
        b,
        None,
        words=split_words(*words) if words else None,
        unit=unit,
        min_documents=min_documents,
        shuffles=shuffles,
        seed=seed,
        progress=True,
    )
    rows = tested if every else tested[: row_limit(topn, len(tested) if words else 20, csv)]
    sides = model.slice(a), model.slice(b)
    near = [_neighbors_in(side, [row.word for row in rows], neighbors) for side in sides]
    listed = zip(rows, *near, strict=True)
    if csv:
        columns = (*WordChange._fields, "neighbors_a", "neighbors_b")
        return save_rows(csv, overwrite, columns, ((*row, *both) for row, *both in listed), as_json)
    if as_json:
        return print_json([row._asdict() | {"neighbors_a": in_a, "neighbors_b": in_b} for row, in_a, in_b in listed])
    header = ["word", "excess", "distance", "p", "q", "documents A", "documents B"]
    header += [f"near in {side.name}" for side in sides if neighbors]
    lines = ([*row[:3], *map(_probability, row[3:5]), *row[5:], *map(_joined, both)] for row, *both in listed)
    print_table(header, (line[: len(header)] for line in lines), (0, 7, 8))
    if len(tested) > 1:
        print_message(f"{len(tested):,} words were tested. Rank them by excess: a small p is not a large change.")


def _probability(value: float) -> str:
    """Format a probability with three decimals, or with as many more as it takes not to show 0."""
    return f"{value:.{max(3, math.ceil(-math.log10(value)))}f}"


def _neighbors_in(side: Any, words: list[str], topn: int) -> list[list[str] | None]:
    """Return each word's neighbours in a slice, or None for a word that has no vector there."""
    near: dict[str, list[str]] = {}
    if topn:
        row_of = {word: row for row, word in enumerate(side.words)}
        vectors = side.vectors[[row_of[word] for word in words]]
        usable = [word for word, vector in zip(words, vectors, strict=True) if vector.any()]
        for match in side.most_similar_batch(usable, topn) if usable else ():
            near.setdefault(match.query, []).append(match.word)
    return [near.get(word) for word in words]


def _joined(words: list[str] | None) -> str:
    return _TOO_RARE if words is None else ", ".join(words)


def trend(
    run: RunPath,
    word: Word,
    others: Annotated[list[str] | None, Argument(help="Show its similarity to these words, not its rate.")] = None,
    neighbors: Annotated[int, Option("--neighbors", "--topn", "-n", min=0, help=_NEIGHBORS)] = 5,
    unit: Unit = None,
    plot: Annotated[str | None, Option(metavar="FILE", help="Also draw it into this .png, .svg or .pdf file.")] = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    csv: CsvFile = None,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Follow a word's rate and neighbours through the slices, or its similarity to other words, with 95% intervals."""
    if plot is not None:
        from tallyvec.model.export.plots import picture_format, save_trend

        picture_format(plot)  # a wrong name, or a missing Matplotlib, is refused before the work
    rows = open_model(run, name).trend(word, *others or (), topn=neighbors, unit=unit, seed=seed)
    if plot is not None:
        save_trend(rows, plot, overwrite)
    if csv:
        return save_rows(csv, overwrite, rows[0]._fields, rows, as_json)
    if as_json:
        return print_json([row._asdict() for row in rows])
    if others:
        header = ["slice", "other", "similarity", "low", "high", "documents", "other's documents", ""]
        print_table(header, ([row.slice, *row[2:], _why_no_similarity(row)] for row in rows), (0, 1, 7))
    else:
        header = ["slice", "count", "documents", "per million", "low", "high"] + ["neighbours"] * (neighbors > 0)
        lines = ([row.slice, *row[2:7], _joined(row.neighbors) if row.count else _ABSENT] for row in rows)
        print_table(header, (line[: len(header)] for line in lines), (0, 6))
    if any(row.low is None for row in rows):
        print_message(
            "There is no interval unless a word has 5 documents that are in different units of the slice, "
            "and are not copies of each other."
        )
    if others:
        print_message(
            "An interval shows how the cosine varies among slices of this size. With few documents a cosine is too "
            "near 0, and so is its interval: compare slices in which the words have about as many."
        )


def _why_no_similarity(row: Any) -> str:
    if row.similarity is not None:
        return ""
    return _TOO_RARE if row.documents and row.other_documents else _ABSENT
