"""What a task is, and what it is given."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from tallyvec.engine.cache import Cache
from tallyvec.engine.peers import Peers
from tallyvec.retries import StoppedError
from tallyvec.store.folder import Store

Outcome = TypeVar("Outcome", covariant=True)


@dataclass(frozen=True)
class Context:
    store: Store
    cache: Cache
    stop: threading.Event
    peers: Peers | None = None  # given where other tasks can fetch what this one leaves in the cache
    tell_share: Callable[[float], None] = lambda share: None  # of its work that a long task has done

    def check_stop(self) -> None:
        """For a long stretch of work between two requests to the store, which look for themselves."""
        if self.stop.is_set():
            raise StoppedError


class Task(Protocol[Outcome]):
    """A small value that reads the store, calls a kernel and writes the store.

    Its path is its identity: two tasks with one path write the same files.
    """

    @property
    def path(self) -> str: ...

    def run(self, context: Context) -> Outcome:
        """Do the work, and return the few facts that its node needs. The annotation says how they are read back."""
