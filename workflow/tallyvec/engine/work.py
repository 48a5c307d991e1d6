"""A node runs its tasks through a `Work` object."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import HasFacts, Known
from tallyvec.engine.jobs.dispatch import Dispatcher
from tallyvec.engine.jobs.job import Report, Submitted
from tallyvec.engine.ledger import Ledger
from tallyvec.engine.progress.meter import Meter
from tallyvec.engine.task import Task
from tallyvec.store.documents import from_json, returned_type
from tallyvec.store.layout import NodeFolder
from tallyvec.store.results import Receipt
from tallyvec.store.tracking import TrackedStore

T = TypeVar("T")


@dataclass(frozen=True)
class Work:
    """This object runs the tasks of one attempt at a node, and skips those that an earlier attempt finished."""

    store: TrackedStore
    folder: NodeFolder
    known: Known
    allowance: Allowance
    ledger: Ledger
    meter: Meter
    dispatcher: Dispatcher
    warnings: list[str] = field(default_factory=list)  # stored with the result, and shown whenever it is reused
    scratch: str = ""  # the folder for temporary files, which is set once there is a plan
    task_memory: int = 0

    @property
    def data(self) -> str:
        return self.folder.data

    def facts(self, source: HasFacts[T]) -> T:
        """Return the facts of one of the node's inputs."""
        return cast(T, self.known.facts(source))

    def run(self, tasks: Sequence[Task[T]], memory: int = 0) -> list[T]:
        """Run tasks, and return their outcomes. `memory` is the bytes that each needs, if more than the plan says."""
        outcomes: dict[str, T] = {}

        def keep(task: Task[T], outcome: T) -> None:
            outcomes[task.path] = outcome

        self.meter.expected = max(self.meter.expected, self.meter.done + len(tasks))
        if due := self._unfinished(tasks, keep):
            self.meter.report(self.ledger.present)
            self.dispatcher.run(due, max(memory, self.task_memory), functools.partial(self._record, keep))
        return [outcomes[task.path] for task in tasks]

    def run_dynamically(
        self, more: Callable[[], Sequence[Task[T]]], on_outcome: Callable[[Any, T], None], memory: int
    ) -> None:
        """Run tasks whose number is not known beforehand.

        `more` is asked for new tasks after each finished one, and at least once a second. `on_outcome` is given each
        task with its outcome.
        """

        def next_due(is_running: bool = True) -> list[Task[T]]:
            due = []
            while tasks := more():
                due += self._unfinished(tasks, on_outcome)
            if due or is_running:
                self.meter.report(self.ledger.present)
            return due

        if first := next_due(is_running=False):
            on_done = functools.partial(self._record, on_outcome)
            self.dispatcher.run(first, max(memory, self.task_memory), on_done, next_due)

    def submit(self, tasks: Sequence[Task[Any]], lanes: Sequence[int]) -> list[Submitted]:
        """Start tasks that may leave arrays in their workers' memory, where later tasks can read them.

        They store no receipts, so a node that wants to resume must save checkpoints of its own.
        """
        submitted = self.dispatcher.submit(tasks, lanes, self.task_memory)
        self.meter.done += len(tasks)
        self.meter.computed += len(tasks)
        self.meter.expected = max(self.meter.expected, self.meter.done)
        self.meter.report(self.ledger.present)
        return submitted

    def gather(self, submitted: Sequence[Submitted]) -> list[Any]:
        """Wait for submitted tasks, and return their outcomes. A task that writes a file must be waited for."""
        reports = self.dispatcher.gather(submitted)
        for report in reports:
            self.ledger.present |= report.receipt.files
        return [report.outcome for report in reports]

    def _unfinished(self, tasks: Sequence[Task[T]], on_outcome: Callable[[Any, T], None]) -> list[Task[T]]:
        """Return the tasks that must run, and give `on_outcome` those that an earlier attempt finished."""
        due = []
        receipts = self.store.map(self.ledger.finished, [task.path for task in tasks])
        for task, receipt in zip(tasks, receipts, strict=True):
            if receipt:
                self.accept(receipt)
                on_outcome(task, self.outcome(task, receipt))
            else:
                due.append(task)
        return due

    def _record(self, on_outcome: Callable[[Any, T], None], task: Task[T], report: Report) -> None:
        """Record a task that has just run, and give it to `on_outcome`."""
        self.ledger.present |= report.receipt.files
        self.accept(report.receipt)
        self.meter.computed += 1
        self.meter.report(self.ledger.present)
        on_outcome(task, self.outcome(task, report.receipt))

    def accept(self, receipt: Receipt) -> None:
        """Count a finished task, and make its files part of the result."""
        self.meter.done += 1
        self.ledger.accept(receipt)

    def outcome(self, task: Task[T], receipt: Receipt) -> T:
        """Read a task's outcome from its receipt."""
        kind: Any = returned_type(type(task).run)
        return from_json(self.folder.receipt(task.path), receipt.facts, kind)
