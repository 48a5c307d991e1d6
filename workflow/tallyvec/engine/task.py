"""A task is the unit of a stage's work. This module has its interface, and the context in which it runs."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from tallyvec.retries import StoppedError
from tallyvec.store.folder import Store

Outcome = TypeVar("Outcome", covariant=True)
T = TypeVar("T")


class BlockKey(NamedTuple):
    """A key names a block of an array that a task left in memory, or some rows of that block."""

    array: str
    block: int = 0
    rows: tuple[int, int, int] | None = None  # start, stop and step

    def taken_from(self, blocks: Mapping["BlockKey", Any]) -> Any:
        """Return these rows from blocks that have either just them, or their whole block."""
        if self in blocks or self.rows is None:
            return blocks[self]
        return blocks[self._replace(rows=None)][slice(*self.rows)]


@dataclass(frozen=True)
class Context:
    """A context gives a running task the store and its arrays in memory. Inputs are shared: do not change them."""

    store: Store
    stop: threading.Event
    report_progress: Callable[[float], None] = lambda share: None  # takes the fraction that is done
    inputs: Mapping[BlockKey, Any] = field(default_factory=dict)
    outputs: dict[BlockKey, Any] = field(default_factory=dict)

    def check_stop(self) -> None:
        """Raise if the run is stopping. Every request to the store does this, so call it only in long computations."""
        if self.stop.is_set():
            raise StoppedError


class Task(Protocol[Outcome]):
    """A task is a small frozen dataclass that reads the store, calls a kernel and writes the store.

    Its path identifies it: two tasks with one path write the same files. A task that reads arrays in memory lists their
    blocks as `inputs`, and one that leaves arrays in memory lists them as `outputs`. It sets `is_short_lived` if its
    outputs are released soon, so that a cluster may leave copies of them on other workers.
    """

    @property
    def path(self) -> str: ...

    def run(self, context: Context) -> Outcome:
        """Do the work, and return a small outcome. It is stored as JSON, and read back by the return annotation."""


class TaskRunner(Protocol):
    """A runner runs tasks that write below `scratch` and `data`. A stage's `Work` is one, and a query may have one."""

    @property
    def store(self) -> Store: ...

    @property
    def scratch(self) -> str: ...

    @property
    def data(self) -> str: ...

    def run(self, tasks: Sequence[Task[T]]) -> list[T]: ...
