"""These commands list a word's usages, and regress them on the documents' fields."""

import itertools
from typing import Annotated

from typer import Argument, Option

from tallyvec.cli.documents import print_documents
from tallyvec.cli.options import (
    AsJson,
    CsvFile,
    Overwrite,
    RunName,
    RunPath,
    Seed,
    SliceName,
    Top20,
    Unit,
    Word,
    open_model,
    row_limit,
)
from tallyvec.cli.output import print_json, print_message, print_table, save_rows
from tallyvec.results import TermEffect


def usages(
    run: RunPath,
    word: Word,
    topn: Top20 = None,
    slice_name: SliceName = None,
    name: RunName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """List the documents that have a word. --csv and --json add its mean context vector in each."""
    from tallyvec.model.documents.rows import column_names

    model = open_model(run, name)
    found = model.usages(word, slice=slice_name)
    shown = min(len(found), row_limit(topn, 20, csv) or len(found))
    rows = itertools.islice(found.documents, shown)
    if csv or as_json:
        dims = [f"dim_{number}" for number in range(model.vectors.shape[1])]
        header = column_names(dims, found.documents.columns)
        header = (*header[len(dims) :], *dims)
        vectors = (vector.tolist() for _, block in found.blocks() for vector in block)
        cells = ([*row, *vector] for row, vector in zip(rows, vectors, strict=False))
        if csv:
            return save_rows(csv, overwrite, header, cells, as_json)
        return print_json([dict(zip(header, row, strict=True)) for row in cells])
    print_documents(found.documents, shown)


def regress(
    run: RunPath,
    word: Word,
    fields: Annotated[list[str], Argument(help="Regress its usages on these fields, such as: party year.")],
    unit: Unit = None,
    slice_name: SliceName = None,
    topn: Annotated[int, Option("--topn", "-n", min=0, help="Show this many words at each end of an effect.")] = 5,
    flips: Annotated[int, Option(min=1, help="Flip the units' signs at random this many times.")] = 999,
    seed: Seed = 0,
    name: RunName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Test how a word's use depends on each of some fields, with the others held fixed."""
    rows = open_model(run, name).regress(word, fields, unit, slice=slice_name, topn=topn, flips=flips, seed=seed)
    if csv:
        return save_rows(csv, overwrite, TermEffect._fields, rows, as_json)
    if as_json:
        return print_json([row._asdict() for row in rows])
    header = ["term", "against", "size", "p"] + ["near its high end", "near its low end"] * (topn > 0)
    lines = (
        [row.term, row.baseline, f"{row.size:.3g}", f"{row.p:.3g}", ", ".join(row.near_high), ", ".join(row.near_low)]
        for row in rows
    )
    print_table(header, (line[: len(header)] for line in lines), (0, 1, 4, 5))
    print_message(
        f"{rows[0].documents:,} documents in {rows[0].units:,} units have the word and every field. "
        "The size of a number is for a step of 1, and that of a date for a year."
    )
