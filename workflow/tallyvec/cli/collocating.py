"""Commands that rank words that go together."""

from typing import Annotated

import typer

from tallyvec.cli.opening import SliceName, opened
from tallyvec.cli.output import AsJson, Name, Run, TopN, harmless, print_json, print_table

MEASURES = "pmi, npmi, log-likelihood, logdice, t-score or count."
_MARGINALS = "A word's frequency: its sum in the matrix, or its count in the corpus (for Sketch Engine's logDice)."

Measure = Annotated[str, typer.Option(help=MEASURES)]
MinCount = Annotated[float, typer.Option(min=0, help="Leave out pairs with a lower count.")]
Marginals = Annotated[str, typer.Option(metavar="matrix|tokens", help=_MARGINALS)]


def collocates(
    run: Run,
    word: str,
    measure: Measure = "logdice",
    min_count: MinCount = 0,
    marginals: Marginals = "matrix",
    topn: TopN = 20,
    slice_name: SliceName = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Rank the words that occur around a word."""
    found = opened(run, name, slice_name).collocates(word, measure, min_count=min_count, topn=topn, marginals=marginals)
    if as_json:
        return print_json([collocate._asdict() for collocate in found])
    print_table(("word", harmless(measure), "count", "expected"), found)


def collocations(
    run: Run,
    measure: Measure = "logdice",
    min_count: MinCount = 0,
    marginals: Marginals = "matrix",
    topn: TopN = 20,
    slice_name: SliceName = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Rank all the pairs of words that occur together more often than expected."""
    found = opened(run, name, slice_name).collocations(measure, min_count=min_count, topn=topn, marginals=marginals)
    if as_json:
        return print_json([collocation._asdict() for collocation in found])
    print_table(("first", "second", harmless(measure), "count", "expected"), found, (0, 1))


COMMANDS = (collocates, collocations)
