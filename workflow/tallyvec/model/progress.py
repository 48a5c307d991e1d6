"""A long query shows its progress on stderr."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

ShowProgress = Callable[[str, float], None]  # a step, and the share of it that is done

_LINE_EVERY = 5.0  # seconds, where stderr is no terminal


@contextlib.contextmanager
def showing_progress(is_wanted: bool = True) -> Iterator[ShowProgress]:
    """Yield a function that reports progress: as a bar in a terminal, and elsewhere as occasional lines."""
    if not is_wanted:
        yield lambda step, share: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
            bar = bars.add_task("", total=None)
            yield lambda step, share: bars.update(bar, description=step, completed=share, total=1)
    else:
        last_step, printed_at = "", 0.0

        def show(step: str, share: float) -> None:
            nonlocal last_step, printed_at
            if step != last_step or time.monotonic() - printed_at > _LINE_EVERY:
                print(step if step != last_step else f"{step}: {share:.0%}", file=sys.stderr)
                last_step, printed_at = step, time.monotonic()

        yield show
