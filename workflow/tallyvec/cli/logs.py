"""The option -v, which shows the library's log on stderr."""

import logging
from typing import Annotated

import typer

from tallyvec.cli.output import say

_FORMAT = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(_FORMAT.format(record))


_handler = _Stderr()


def _show_log(times: int) -> int:
    if times:
        logger = logging.getLogger("tallyvec")
        logger.setLevel(logging.INFO if times == 1 else logging.DEBUG)
        logger.addHandler(_handler)
    return times


Verbose = Annotated[
    int,
    typer.Option(
        "--verbose",
        "-v",
        count=True,
        callback=_show_log,
        metavar="",
        show_default=False,
        help="Log each automatic choice, retry and repair. Twice: for each file too.",
    ),
]
