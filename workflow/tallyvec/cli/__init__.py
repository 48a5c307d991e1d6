"""The command line parses arguments, calls the library and prints. A command imports the library only when it runs."""

import contextlib
import copy
import functools
import gc
import logging
import os
import signal
import sys
import threading
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from tallyvec.cli import axis, concordance, documents, export, folder, methods, preview, query, run, slices, usages
from tallyvec.cli.compare import compare
from tallyvec.cli.output import print_message
from tallyvec.errors import ConfigError, TallyvecError, TallyvecWarning
from tallyvec.version import __version__

_GRACE_SECONDS = 4  # for running tasks to notice an interruption
_LOG_FORMAT = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
_VERBOSE = "Log each automatic choice, retry and repair. Give it twice to log each file too."
_COMMANDS = {
    "Make a run": (run.init, preview.preview, run.plan, run.run, run.sweep),
    "Maintain a run folder": (folder.status, folder.verify, folder.clean),
    "Query the vectors": (query.neighbors, query.similarity, query.analogy, query.evaluate, compare),
    "Query the counts": (query.collocates, query.collocations, query.pair),
    "Search the text": (concordance.concordance, concordance.dispersion, documents.documents),
    "Compare slices or groups": (slices.slices, slices.keywords, slices.changes, slices.trend),
    "Study a word's usages": (usages.usages, usages.regress),
    "Measure along an axis": (axis.axis, axis.weat),
    "Describe a run for a paper": (methods.methods,),
    "Write files": (export.export, documents.document_terms, export.report),
}


class _Command(TyperCommand):
    """Every command also takes `-v`, and refuses a second value for an option, of which Typer would keep the last."""

    def get_params(self, ctx: Any) -> list[Any]:
        shared = [option for option in ctx.find_root().command.params if option.name == "verbose"]
        return [*super().get_params(ctx), *shared]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))  # first, so that --help and other mistakes are handled as usual
        repeatable = copy.copy(self)
        repeatable.params = list(map(copy.copy, self.params))
        options = [each for each in repeatable.params if isinstance(each, TyperOption)]
        options = [each for each in options if not (each.multiple or each.is_flag)]
        for option in options:
            option.multiple = True
        given, _, _ = repeatable.make_parser(ctx).parse_args(list(args))
        for option in options:
            if len(values := dict.fromkeys(given.get(str(option.name), ()))) > 1:
                raise ConfigError(
                    f"{'/'.join(option.opts)} takes one value, and was given {len(values)}: "
                    f"{', '.join(map(repr, values))}. Keep one, or run the command once for each."
                )
        return rest


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(_LOG_FORMAT.format(record))


_log_handler = _StderrHandler()


def _show_log(ctx: typer.Context, times: int) -> None:
    ctx.meta["verbosity"] = ctx.meta.get("verbosity", 0) + times  # -v may stand both before and after the command
    if times:
        logger = logging.getLogger("tallyvec")
        logger.setLevel(logging.INFO if ctx.meta["verbosity"] == 1 else logging.DEBUG)
        logger.addHandler(_log_handler)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tallyvec {__version__}")
        raise typer.Exit


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _group, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(cls=_Command, rich_help_panel=_group)(_command)

_Version = Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")]
_COUNTED_FLAG: dict[str, Any] = {"count": True, "metavar": "", "show_default": False, "expose_value": False}
_Verbose = Annotated[int, typer.Option("--verbose", "-v", callback=_show_log, help=_VERBOSE, **_COUNTED_FLAG)]


@app.callback()
def _global_options(version: _Version = False, verbose: _Verbose = 0) -> None:
    """Make count-based word vectors from a corpus of any size, and query them."""


def main() -> None:
    """Run the command line, and turn an error that the user can act on into a message and an exit code."""
    gc.set_threshold(100_000)  # importing the numeric libraries makes a million objects and no garbage
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would look for them in every installed package
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, _interrupt)
    print_once = functools.cache(print_message)  # Python's filter repeats a warning that comes from several places
    warnings.showwarning = lambda message, *_, **__: print_once(f"Warning: {message}")
    warnings.simplefilter("default", TallyvecWarning)
    try:
        app(prog_name="tallyvec")
    except TallyvecError as error:
        print_message(f"Error: {error}")
        sys.exit(error.exit_code)
    except MemoryError:
        print_message("Error: out of memory. Set compute.memory to what this machine can give, then run again.")
        sys.exit(1)
    finally:
        gc.freeze()  # so that the collector does not scan every object at exit


def _interrupt(*_: object) -> None:
    """Exit, which stops the workers and unlocks the folder. After a few seconds, or a second signal, exit at once."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(130))
    deadline = threading.Timer(_GRACE_SECONDS, os._exit, [130])
    deadline.daemon = True
    deadline.start()
    with contextlib.suppress(OSError):  # the terminal may have closed
        os.write(2, b"\nInterrupted. A run keeps its finished work: run the same command again to go on.\n")
    raise SystemExit(130)
