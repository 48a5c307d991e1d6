"""Log records of a task in another process are passed to the driver, whose log is the one that users read."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterable, Iterator

LogLine = tuple[str, int, str]  # the logger's name, the level and the message

_THIS_PROCESS = os.urandom(8).hex()  # a process id could be another machine's too
_package_logger = logging.getLogger(__name__.partition(".")[0])


class LogRelay:
    """A relay is made in the driver and sent with a job. In the worker, it collects that job's log records."""

    def __init__(self) -> None:
        self._driver = _THIS_PROCESS
        self._level = _package_logger.getEffectiveLevel()

    @contextlib.contextmanager
    def collecting(self) -> Iterator[list[LogLine]]:
        if self._driver == _THIS_PROCESS:
            yield []
            return
        collector = _Collector()
        _package_logger.setLevel(self._level)
        _package_logger.addHandler(collector)
        try:
            yield collector.lines
        finally:
            _package_logger.removeHandler(collector)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[LogLine] = []
        self._thread = threading.get_ident()  # other threads run other jobs

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.lines.append((record.name, record.levelno, record.getMessage()))


def replay(lines: Iterable[LogLine]) -> None:
    for name, level, message in lines:
        logging.getLogger(name).log(level, "%s", message)
