"""This command describes a run for a paper."""

from typing import Annotated

from typer import Option

from tallyvec.cli.options import AsJson, RunName, RunPath, open_model
from tallyvec.cli.output import escaped, print_json

_TESTS = "Describe only this test: keywords, changes, trend, regress, axis or weat. Repeat it for several."


def methods(
    run: RunPath,
    tests: Annotated[list[str] | None, Option("--test", metavar="NAME", help=_TESTS)] = None,
    unit: Annotated[str | None, Option(metavar="FIELD", help="Name this field as the tests' unit.")] = None,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Print a paragraph for a paper's methods, with the corpus's SHA-256, the settings and the works to cite."""
    text = open_model(run, name).methods(tests or None, unit=unit)
    return print_json({"methods": text}) if as_json else print(escaped(text))
