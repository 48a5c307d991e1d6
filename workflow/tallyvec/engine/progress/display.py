"""Progress is shown on stderr, as bars in a terminal and as plain lines elsewhere."""

import sys
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from tallyvec.sizes import format_size

_LINE_EVERY = 5.0  # seconds


class Volume(NamedTuple):
    """A volume measures a node's progress in bytes of its input."""

    total: int
    done: int
    reused: int  # of those, by earlier runs


class Progress:
    """A progress display is told of a run's events. This base class shows none of them."""

    _width = 8  # of the column of names

    def begin(self, nodes: Iterable[str]) -> None:
        """Take note of the names of the run's nodes."""
        self._width = max([self._width, *map(len, nodes)])

    def say(self, message: str) -> None:
        """Show a message, such as a repair or a wait."""

    def update(self, node: str, done: int, total: int, computed: int, note: str, volume: Volume | None) -> None:
        """Show that `done` of `total` tasks are finished, of which this run did `computed`."""

    def finish(self, node: str, tasks: int, computed: int, seconds: float) -> None:
        """Show that a node is finished."""

    def close(self) -> None:
        """Clear the display when the run ends."""


class LineProgress(Progress):
    def __init__(self) -> None:
        self._node = ""
        self._started = 0.0
        self._shown = 0.0

    def say(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def update(self, node: str, done: int, total: int, computed: int, note: str, volume: Volume | None) -> None:
        now = time.monotonic()
        if node != self._node:
            self._node = node
            self._started = self._shown = now
        seconds = now - self._started
        pace = _pace_in_bytes(volume, seconds) if volume else _pace_in_tasks(total - done, computed, seconds)
        self._show(node, done, total, ", ".join(filter(None, (pace, note))))

    def finish(self, node: str, tasks: int, computed: int, seconds: float) -> None:
        self._node = ""
        work = f"{computed} of {tasks} tasks computed in {seconds:.1f} s" if computed else "reused"
        self.say(f"{node:<{self._width}} {work}")

    def _show(self, node: str, done: int, total: int, detail: str) -> None:
        if time.monotonic() - self._shown > _LINE_EVERY:
            self._shown = time.monotonic()
            self.say(f"{node:<{self._width}} {done}/{total} tasks, {detail}")


class BarProgress(LineProgress):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__()
        columns = (
            "{task.description}",
            progress.BarColumn(20),
            progress.MofNCompleteColumn(),
            "{task.fields[detail]}",
        )
        self._bars = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._bar: Any = None

    def say(self, message: str) -> None:
        self._bars.console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def finish(self, node: str, tasks: int, computed: int, seconds: float) -> None:
        self.close()
        super().finish(node, tasks, computed, seconds)

    def close(self) -> None:
        if self._bar is not None:
            self._bars.remove_task(self._bar)
            self._bars.stop()
        self._bar = None

    def _show(self, node: str, done: int, total: int, detail: str) -> None:
        if self._bar is None:
            self._bar = self._bars.add_task(node, detail="")
            self._bars.start()
        self._bars.update(self._bar, description=node.ljust(self._width), completed=done, total=total, detail=detail)


def _pace_in_tasks(left: int, computed: int, seconds: float) -> str:
    if not (computed and seconds):
        return ""
    return f"{computed / seconds:.3g} tasks/s, {_time_left(left, computed / seconds)}"


def _pace_in_bytes(volume: Volume, seconds: float) -> str:
    read = f"{format_size(volume.done)} of {format_size(volume.total)} read"
    if volume.done <= volume.reused or not seconds:
        return read
    rate = (volume.done - volume.reused) / seconds
    return f"{read}, {format_size(rate)}/s, {_time_left(volume.total - volume.done, rate)}"


def _time_left(amount: int, rate: float) -> str:
    return f"{timedelta(seconds=round(max(0, amount) / rate))} left"


def make_progress(shown: bool) -> Progress:
    if not shown:
        return Progress()
    return BarProgress() if sys.stderr.isatty() else LineProgress()
