"""The `compare` command lists the words whose neighbours differ most between two runs."""

from typing import Annotated

from typer import Argument, Option

from tallyvec.cli.options import AsJson, CsvFile, Overwrite, Top20, open_model, row_limit
from tallyvec.cli.output import print_json, print_message, print_table, save_rows
from tallyvec.results import NeighborChange


def compare(
    a: Annotated[str, Argument(help="Use the run in this output folder or URL, or that of this config file.")],
    b: Annotated[str, Argument(help="Compare it with this run.")],
    topn: Top20 = None,
    neighbors: Annotated[int, Option(min=1, help="Compare this many nearest neighbours of each word.")] = 25,
    restrict_vocab: Annotated[int, Option(min=1, help="Use this many of the commonest shared words.")] = 10_000,
    name_a: Annotated[str | None, Option(help="Use the run of this name in A, such as weekly~.")] = None,
    name_b: Annotated[str | None, Option(help="Use the run of this name in B.")] = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """List the words whose neighbours differ most between two runs."""
    first, second = open_model(a, name_a), open_model(b, name_b)
    changes = first.compare(second, row_limit(topn, 20, csv), neighbors=neighbors, restrict_vocab=restrict_vocab)
    if changes[0].overlap == 1:
        print_message("Each word has the same neighbours in both. --name-a and --name-b choose among a folder's runs.")
    rows = [(*change[:-2], " ".join(change.only_a), " ".join(change.only_b)) for change in changes]
    if csv:
        return save_rows(csv, overwrite, NeighborChange._fields, rows, as_json)
    if as_json:
        return print_json([change._asdict() for change in changes])
    print_table(("word", "overlap", "count in A", "count in B", "near only in A", "near only in B"), rows, (0, 4, 5))
