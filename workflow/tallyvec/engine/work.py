"""What a node is handed to get its tasks done."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from tallyvec.engine.budget import Allowance
from tallyvec.engine.dispatch import Dispatcher
from tallyvec.engine.known import HasFacts, Known
from tallyvec.engine.ledger import Ledger
from tallyvec.engine.meter import Meter
from tallyvec.engine.task import Task
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.results import Receipt
from tallyvec.store.typed import from_json, returned_type

T = TypeVar("T")


@dataclass(frozen=True)
class Work:
    """One attempt at one node. It runs only the tasks that have no receipt, or whose files are not all there."""

    store: Store
    folder: NodeFolder
    known: Known
    allowance: Allowance
    ledger: Ledger
    meter: Meter
    dispatcher: Dispatcher
    warnings: list[str] = field(default_factory=list)  # kept with the result, and shown whenever it is reused
    scratch: str = ""  # this and the next follow from the plan
    task_memory: int = 0

    @property
    def data(self) -> str:
        return self.folder.data

    def facts(self, source: HasFacts[T]) -> T:
        """Of one of the node's inputs."""
        return cast(T, self.known.facts(source))

    def run(self, tasks: Sequence[Task[T]], memory: int = 0) -> list[T]:
        """Get the tasks done, and return their outcomes. `memory` is their need, where it exceeds the plan's."""
        receipts = self.store.map(self.ledger.finished, [task.path for task in tasks])
        waiting = [index for index, receipt in enumerate(receipts) if receipt is None]
        self.meter.expected = max(self.meter.expected, self.meter.done + len(tasks))
        for receipt in filter(None, receipts):
            self.accept(receipt)

        def on_done(at: int, receipt: Receipt) -> None:
            receipts[waiting[at]] = receipt
            self.ledger.present |= receipt.files
            self.accept(receipt)
            self.meter.computed += 1
            self.meter.report(self.ledger.present)

        if waiting:
            self.meter.report(self.ledger.present)
            self.dispatcher.run([tasks[index] for index in waiting], max(memory, self.task_memory), on_done)
        return [self.outcome(task, receipt) for task, receipt in zip(tasks, receipts, strict=True) if receipt]

    def accept(self, receipt: Receipt) -> None:
        """Count a finished task, and take its files into the result."""
        self.meter.done += 1
        self.ledger.accept(receipt)

    def outcome(self, task: Task[T], receipt: Receipt) -> T:
        kind: Any = returned_type(type(task).run)
        return from_json(self.folder.receipt(task.path), receipt.facts, kind)
