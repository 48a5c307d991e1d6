"""These are the arguments and options that the commands of several modules share."""

import re
from typing import Annotated, Any

from typer import Argument, Option

import tallyvec

MEASURES = "pmi, npmi, log-likelihood, logdice, t-score or count"
_COMMA = re.compile(r"(?<!\d),|,(?!\d)")  # the one in 1,000 is part of a token
_SLICE = "Use this slice, or a group such as party=Whig,year=1840..1860, in place of the whole corpus."
_UNIT = "Resample together the documents with the same value of this field, or of `path`. The default is slices.unit."

ConfigFile = Annotated[str, Argument(help="This YAML file describes the run.")]
Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a key, as in svd.dims=100.")]
RunPath = Annotated[str, Argument(help="Use the run in this output folder or URL, or that of this config file.")]
RunName = Annotated[str | None, Option("--name", help="Use the run of this name, where the folder holds several.")]
SliceName = Annotated[str | None, Option("--slice", help=_SLICE)]
Unit = Annotated[str | None, Option(metavar="FIELD", help=_UNIT)]
Word = Annotated[str, Argument(help="Look up this word.")]
Top10 = Annotated[int | None, Option("--topn", "-n", min=1, help="Show this many results: 10, or all with --csv.")]
Top20 = Annotated[int | None, Option("--topn", "-n", min=1, help="Show this many results: 20, or all with --csv.")]
CsvFile = Annotated[str | None, Option("--csv", metavar="FILE", help="Write the table to this CSV file.")]
Seed = Annotated[int, Option(min=0, help="Seed the random draws with this number.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a file even if tallyvec did not write it.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def row_limit(topn: int | None, default: int, csv: str | None) -> int | None:
    """Return how many rows to give, or None for all."""
    return topn or (None if csv else default)


def split_words(*lists: str) -> list[str]:
    """Return the words of arguments such as she,her."""
    return [word for each in lists for word in map(str.strip, _COMMA.split(each)) if word]


def open_model(run: str, name: str | None, slice_name: str | None = None) -> Any:
    """Return the run's `Model`, or its `Slice` if one is named."""
    model = tallyvec.open(run, name=name)
    return model if slice_name is None else model.slice(slice_name)
