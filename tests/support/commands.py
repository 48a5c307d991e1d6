"""Run a command in the test's own process, which is much quicker than starting another."""

import json

from typer.testing import CliRunner

from tallyvec.cli import app


def invoke(*arguments, code=0):
    """Return the command's result, which has `stdout` and `stderr`. A `TallyvecError` is raised, not printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def json_of(*arguments):
    """Return what the command prints with --json."""
    return json.loads(invoke(*arguments, "--json").stdout)
