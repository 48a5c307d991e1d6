"""These commands write a run's results into files for other tools and other people."""

from typing import Annotated

from typer import Argument, Option

from tallyvec.cli.options import MEASURES, AsJson, Overwrite, RunName, RunPath, SliceName, open_model, split_words
from tallyvec.cli.output import print_files

_FILE = "Write this file, or for projector this folder. A name that ends in .gz, .bz2, .xz or .zst is compressed."
_FORMATS = (
    "Write vectors as word2vec, word2vec-binary, npy, parquet or projector, a matrix as npz, mtx or glove, or a table "
    "as csv. The default is the file's suffix if that is npy, parquet, npz, mtx or csv, and otherwise word2vec."
)
_WHAT = "Write counts, ppmi, documents or document-terms. By default the format decides, and a matrix is the counts."
_WORDS = 'Show these words in the heat maps, and with any examples or axis. Put spaces between them: "car drive the".'
_EXAMPLES = "Quote typical lines for the changed words and keywords, with their fields. They reveal the corpus."
_AXIS = "Plot words through the slices or groups on the axis between two sets of words, as in --axis she,her he,his."
_SLICES = "Compare this slice or group. Repeat the option for each one. By default up to 24 slices are chosen."


def export(
    run: RunPath,
    file: Annotated[str, Argument(help=_FILE)],
    format: Annotated[str | None, Option(help=_FORMATS)] = None,
    what: Annotated[str | None, Option(help=_WHAT)] = None,
    word: Annotated[str | None, Option(help="Write this word's collocates as csv, not the vocabulary.")] = None,
    measure: Annotated[str | None, Option(help=f"Rank the collocates by this measure: {MEASURES}.")] = None,
    min_count: Annotated[float | None, Option(min=0, help="Leave out collocates with a lower count than this.")] = None,
    marginals: Annotated[str | None, Option(help="Take the collocates' frequencies from matrix or tokens.")] = None,
    overwrite: Overwrite = False,
    slice_name: SliceName = None,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Write the vectors, a matrix, the vocabulary or a word's collocates in another tool's format."""
    given = {"word": word, "measure": measure, "min_count": min_count, "marginals": marginals}
    collocates = {key: value for key, value in given.items() if value is not None}
    files = open_model(run, name, slice_name).export(file, format, what=what, overwrite=overwrite, **collocates)
    print_files(files, as_json)


def report(
    run: RunPath,
    file: Annotated[str, Argument(help="Write the page to this file.")] = "report.html",
    words: Annotated[list[str] | None, Option(help=_WORDS)] = None,
    slices: Annotated[list[str] | None, Option("--slice", help=_SLICES)] = None,
    examples: Annotated[bool, Option("--examples", help=_EXAMPLES)] = False,
    axis: Annotated[tuple[str, str] | None, Option(metavar="POSITIVE NEGATIVE", help=_AXIS)] = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page about a run, with a map of its words. It works offline."""
    chosen = " ".join(words or ()).split()
    poles = [split_words(pole) for pole in axis] if axis else None
    file = open_model(run, name).report(
        file, chosen, overwrite=overwrite, slices=slices or (), examples=examples, axis=poles, progress=True
    )
    print_files([file], as_json)
