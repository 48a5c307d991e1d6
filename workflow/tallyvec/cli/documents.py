"""These commands list a run's documents, and write the counts of their words."""

from typing import Annotated, Any

from typer import Argument

from tallyvec.cli.options import AsJson, CsvFile, Overwrite, RunName, RunPath, SliceName, Top20, open_model, row_limit
from tallyvec.cli.output import field_text, print_files, print_json, print_message, print_table, save_rows

_FIRST_FIELD = 5  # among the columns


def documents(
    run: RunPath,
    topn: Top20 = None,
    slice_name: SliceName = None,
    name: RunName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """List the documents in the corpus's order, with each one's place, tokens and fields."""
    table = open_model(run, name).documents(slice=slice_name)
    limit = row_limit(topn, 20, csv)
    rows = table if limit is None else table[:limit]
    if csv:
        return save_rows(csv, overwrite, table.columns, rows, as_json)
    if as_json:
        return print_json([row._asdict() for row in rows])
    print_documents(table, len(rows))


def document_terms(
    run: RunPath,
    file: Annotated[str, Argument(help="Write this .npz or .mtx file, and the list of its words beside it.")],
    slice_name: SliceName = None,
    name: RunName = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write the sparse matrix of each word's count in each document. Its rows are those that `documents` lists."""
    terms = open_model(run, name).document_terms(slice=slice_name)
    print_files(terms.export(file, overwrite=overwrite), as_json)


def print_documents(table: Any, shown: int) -> None:
    """Print the first rows of a `DocumentTable`."""
    rows = table[:shown]
    cells = ([*row[:_FIRST_FIELD], *map(field_text, row[_FIRST_FIELD:])] for row in rows)
    print_table(table.columns, cells, text_columns=(1, *range(_FIRST_FIELD, len(table.columns))))
    if len(rows) < len(table):
        print_message(f"These are the first {len(rows):,} of {len(table):,} documents. --csv FILE writes all.")
