"""The object through which a node runs its tasks."""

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
    """Runs the tasks of one attempt at one node, and skips those that an earlier attempt finished."""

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
        receipts = self._receipts(tasks)
        waiting = [index for index, receipt in enumerate(receipts) if receipt is None]
        self.meter.expected = max(self.meter.expected, self.meter.done + len(tasks))
        for receipt in filter(None, receipts):
            self.accept(receipt)

        def on_done(at: int, report: Report) -> None:
            receipts[waiting[at]] = report.receipt
            self._record(report.receipt)

        if waiting:
            self.meter.report(self.ledger.present)
            due = [tasks[index] for index in waiting]
            self.dispatcher.run(due, max(memory, self.task_memory), on_done)
        return [self.outcome(task, receipt) for task, receipt in zip(tasks, receipts, strict=True) if receipt]

    def run_dynamically(
        self, more: Callable[[], Sequence[Task[T]]], on_outcome: Callable[[Any, T], None], memory: int
    ) -> None:
        """Run tasks whose number is not known beforehand.

        `more` is asked for new tasks after each finished one, and at least once a second. `on_outcome` is given each
        task with its outcome.
        """
        sent: list[Task[T]] = []

        def unfinished() -> list[Task[T]]:
            due = []
            while tasks := more():
                for task, receipt in zip(tasks, self._receipts(tasks), strict=True):
                    if receipt is None:
                        due.append(task)
                    else:
                        self.accept(receipt)
                        on_outcome(task, self.outcome(task, receipt))
            sent.extend(due)
            if sent:
                self.meter.report(self.ledger.present)
            return due

        def on_done(at: int, report: Report) -> None:
            self._record(report.receipt)
            on_outcome(sent[at], self.outcome(sent[at], report.receipt))

        if first := unfinished():
            self.dispatcher.run(first, max(memory, self.task_memory), on_done, more=unfinished)

    def submit(self, tasks: Sequence[Task[Any]], lanes: Sequence[int]) -> list[Submitted]:
        """Start tasks that store no receipt and may leave arrays in memory. The node keeps its own checkpoints."""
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

    def _receipts(self, tasks: Sequence[Task[Any]]) -> list[Receipt | None]:
        return self.store.map(self.ledger.finished, [task.path for task in tasks])

    def _record(self, receipt: Receipt) -> None:
        """Record a task that has just run."""
        self.ledger.present |= receipt.files
        self.accept(receipt)
        self.meter.computed += 1
        self.meter.report(self.ledger.present)

    def accept(self, receipt: Receipt) -> None:
        """Count a finished task, and make its files part of the result."""
        self.meter.done += 1
        self.ledger.accept(receipt)

    def outcome(self, task: Task[T], receipt: Receipt) -> T:
        """Read a task's outcome from its receipt."""
        kind: Any = returned_type(type(task).run)
        return from_json(self.folder.receipt(task.path), receipt.facts, kind)
