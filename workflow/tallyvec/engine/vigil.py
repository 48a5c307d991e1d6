"""Saying what a run on a cluster is waiting for, and ending it where `compute.wait` has passed."""

import time
from collections.abc import Callable
from datetime import timedelta

from tallyvec.errors import TallyvecError

SAY_SECONDS = 60.0


class Vigil:
    """Over one wait: for the first worker, for the checks, or for a round."""

    def __init__(self, say: Callable[[str], None], patience: float | None) -> None:
        self._say = say
        self._patience = patience
        self._progressed = self._said = time.monotonic()
        self._alone_since: float | None = None

    def note_progress(self) -> None:
        self._progressed = self._said = time.monotonic()

    def keep(self, lack: str | None, awaited: Callable[[], str]) -> None:
        """`lack` says why there is no worker, and `awaited` what the run waits for where there is one."""
        now = time.monotonic()
        if lack is None:
            self._alone_since = None
        elif self._alone_since is None:
            self._alone_since = self._said = now
            self._say(f"waiting for {lack}")
        if self._alone_since is not None and self._patience is not None and now - self._alone_since >= self._patience:
            raise TallyvecError(
                f"No worker for {self._patience:g} s (compute.wait), while waiting for {lack}. "
                "The finished tasks are kept: start workers or raise compute.wait, then run again."
            )
        if now - self._said >= SAY_SECONDS:
            self._said = now
            waited = timedelta(seconds=round(now - (self._alone_since or self._progressed)))
            self._say(f"still waiting, after {waited}, for {lack or awaited()}")
