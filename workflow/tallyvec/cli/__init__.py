"""The command line: it parses, calls the library and prints. Commands import the library only when they run."""

import contextlib
import functools
import gc
import os
import signal
import sys
import threading
import warnings
from types import FrameType
from typing import Any

import typer

from tallyvec.cli import change, collocating, occurrences, previewing, querying, running, sharing, slicing, upkeep
from tallyvec.cli.logs import Verbose
from tallyvec.cli.output import say
from tallyvec.cli.repeats import CommandWithoutRepeats
from tallyvec.errors import TallyvecError, TallyvecWarning
from tallyvec.version import __version__

_GRACE_SECONDS = 4  # for tasks in flight to notice a stop
_INTERRUPTED = "Interrupted. A run keeps its finished work: run the same command again to go on."

app = typer.Typer(
    help="Count-based word vectors from a corpus of any size.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _panel, _module in (
    ("Make a run", running),
    ("Make a run", previewing),
    ("Look after it", upkeep),
    ("Ask it", querying),
    ("Ask it", collocating),
    ("Ask it", occurrences),
    ("Compare its slices", slicing),
    ("Compare its slices", change),
    ("Take it elsewhere", sharing),
):
    for _command in _module.COMMANDS:
        app.command(cls=CommandWithoutRepeats, rich_help_panel=_panel)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tallyvec {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
    verbose: Verbose = 0,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(100_000)  # importing the numeric stack makes a million objects and no garbage
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, _interrupt)
    warnings.showwarning = _show_warning
    warnings.simplefilter("default", TallyvecWarning)
    try:
        app(prog_name="tallyvec")
    except TallyvecError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_code)
    except MemoryError:
        say("Error: out of memory. Set compute.memory to what this machine can give, then run again.")
        sys.exit(1)
    finally:
        gc.freeze()  # so that the exit does not search them all


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say_once(f"Warning: {message}")


@functools.cache
def _say_once(message: str) -> None:
    """One command may look a word up in several places, each of which warns."""
    say(message)


def _interrupt(_number: int, _frame: FrameType | None) -> None:
    """Unwind, which stops the workers and frees the folder. Whatever hangs is cut off: no stored file depends on it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(130))
    deadline = threading.Timer(_GRACE_SECONDS, os._exit, [130])
    deadline.daemon = True
    deadline.start()
    with contextlib.suppress(OSError):  # the terminal may have gone
        os.write(2, f"\n{_INTERRUPTED}\n".encode())
    raise SystemExit(130)
