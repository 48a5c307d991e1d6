"""What a task is, and what it is given."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from tallyvec.retries import StoppedError
from tallyvec.store.folder import Store

Outcome = TypeVar("Outcome", covariant=True)


class Part(NamedTuple):
    """A block of an array that a task left in memory, or some rows of that block."""

    array: str
    block: int = 0
    rows: tuple[int, int, int] | None = None  # start, stop and step

    @property
    def whole(self) -> "Part":
        return Part(self.array, self.block)

    def taken_from(self, blocks: Mapping["Part", Any]) -> Any:
        return blocks[self] if self in blocks or self.rows is None else blocks[self.whole][slice(*self.rows)]


@dataclass(frozen=True)
class Context:
    store: Store
    stop: threading.Event
    tell_share: Callable[[float], None] = lambda share: None  # of its work that a long task has done
    inputs: Mapping[Part, Any] = field(default_factory=dict)  # they may be shared with other tasks: do not change them
    outputs: dict[Part, Any] = field(default_factory=dict)

    def check_stop(self) -> None:
        """For a long stretch of work between two requests to the store, which look for themselves."""
        if self.stop.is_set():
            raise StoppedError


class Task(Protocol[Outcome]):
    """A small value that reads the store, calls a kernel and writes the store.

    Its path is its identity: two tasks with one path write the same files. One that reads arrays in memory lists
    their parts as `inputs`, and one that leaves any lists them as `outputs`. It sets `is_short_lived` if those
    are released within a few rounds.
    """

    @property
    def path(self) -> str: ...

    def run(self, context: Context) -> Outcome:
        """Do the work, and return the few facts that its node needs. The annotation says how they are read back."""
