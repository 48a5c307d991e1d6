"""Commands that write a run's results into files for other tools and other people."""

from typing import Annotated

import typer

import tallyvec
from tallyvec.cli.collocating import MEASURES
from tallyvec.cli.opening import SliceName, opened
from tallyvec.cli.output import AsJson, Name, Run, harmless, print_json

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a file that tallyvec did not write.")]
_FORMATS = (
    "Vectors: word2vec, word2vec-binary, npy, parquet, projector. Matrices: npz, mtx, glove. Tables: csv. "
    "Default: the file's suffix if it is npy, parquet, npz, mtx or csv, else word2vec."
)
_FILE = "The file to write; for projector, a folder. A name that ends in .gz, .bz2, .xz or .zst is compressed."


def _print_files(files: list[str], as_json: bool) -> None:
    if as_json:
        return print_json({"files": files})
    print(harmless("\n".join(files)))


def export(
    run: Run,
    file: Annotated[str, typer.Argument(help=_FILE)],
    format: Annotated[str | None, typer.Option(help=_FORMATS)] = None,
    what: Annotated[str | None, typer.Option(help="For a matrix: counts (the default) or ppmi.")] = None,
    word: Annotated[str | None, typer.Option(help="For csv: this word's collocates, not the vocabulary.")] = None,
    measure: Annotated[str | None, typer.Option(help=f"For collocates: {MEASURES}")] = None,
    min_count: Annotated[float | None, typer.Option(min=0, help="For collocates: the lowest count.")] = None,
    marginals: Annotated[str | None, typer.Option(help="For collocates: matrix (the default) or tokens.")] = None,
    overwrite: Overwrite = False,
    slice_name: SliceName = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Write the vectors, a matrix, the vocabulary or collocates in another tool's format."""
    given = {"word": word, "measure": measure, "min_count": min_count, "marginals": marginals}
    collocates = {key: value for key, value in given.items() if value is not None}
    _print_files(
        opened(run, name, slice_name).export(file, format, what=what, overwrite=overwrite, **collocates), as_json
    )


def report(
    run: Run,
    file: Annotated[str, typer.Argument(help="The page to write.")] = "report.html",
    words: Annotated[
        list[str] | None, typer.Option(help='Words for the heat maps, with spaces between: "car drive the".')
    ] = None,
    slices: Annotated[
        list[str] | None, typer.Option("--slice", help="A slice to compare; repeat it. Default: up to 24 are chosen.")
    ] = None,
    overwrite: Overwrite = False,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page about a run, with a map of its words. It works offline."""
    chosen = " ".join(words or ()).split()
    model = tallyvec.open(run, name=name)
    _print_files([model.report(file, chosen, overwrite=overwrite, slices=slices or (), progress=True)], as_json)


COMMANDS = (export, report)
