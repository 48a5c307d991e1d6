"""Commands that rank words that go together."""

from typing import Annotated

import typer

import tallyvec
from tallyvec.cli.output import AsJson, Name, Run, TopN, harmless, print_json, print_table

MEASURES = "pmi, npmi, log-likelihood, logdice, t-score or count."


def collocates(
    run: Run,
    word: str,
    measure: Annotated[str, typer.Option(help=MEASURES)] = "logdice",
    min_count: Annotated[float, typer.Option(min=0, help="Leave out pairs with a lower count.")] = 0,
    topn: TopN = 20,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Rank the words that occur around a word, from the stored counts."""
    found = tallyvec.open(run, name=name).collocates(word, measure, min_count=min_count, topn=topn)
    if as_json:
        return print_json([collocate._asdict() for collocate in found])
    print_table(("word", harmless(measure), "count", "expected"), found)


COMMANDS = (collocates,)
