"""Commands that list a run's slices, and their keywords."""

from typing import Annotated, Any

import typer

import tallyvec
from tallyvec.cli.output import AsJson, Name, Run, TopN, print_json, print_table, say


def slices(run: Run, name: Name = None, as_json: AsJson = False) -> None:
    """List a run's slices, with their documents and tokens."""
    model = tallyvec.open(run, name=name)
    if not model.slices:
        say("This run has no slices. Add them to its config, as in `slices: {by: party}`, and run it again.")
        return print_json([]) if as_json else None
    found = model.summary["slices"]
    rows = [{"name": each, **size} for each, size in found["sizes"].items()]
    if as_json:
        print_json(rows)
    else:
        print_table(("slice", "documents", "tokens"), ([*row.values()] for row in rows))
    if found["unsliced"]["documents"]:
        say(f"In no slice: {_in_words(found['unsliced'])}.")


def _in_words(size: dict[str, Any]) -> str:
    return f"{size['documents']:,} document(s) with {size['tokens']:,} tokens"


def keywords(
    run: Run,
    a: Annotated[str, typer.Argument(help="The slice whose typical words are wanted.")],
    b: Annotated[str, typer.Argument(help="The slice to set it against.")],
    topn: TopN = 20,
    every: Annotated[bool, typer.Option("--all", help="Show every word with a higher rate in A.")] = False,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Rank the words that are typical of slice A against slice B."""
    model = tallyvec.open(run, name=name)
    found = model.keywords(a, b, None if every else topn)
    if as_json:
        return print_json([keyword._asdict() for keyword in found])
    print_table(
        ("word", "log-likelihood", f"in {model.slice(a).name}", f"in {model.slice(b).name}", "log ratio"), found
    )


COMMANDS = (slices, keywords)
