"""Sending a node's tasks to its executor, as many at once as the memory allows."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from tallyvec.engine.budget import PROCESS_MEMORY, Budget, allowance_for, slots_for
from tallyvec.engine.jobs.executor import Executor
from tallyvec.engine.jobs.held import HeldArrays
from tallyvec.engine.jobs.job import Job, Report, Submitted
from tallyvec.engine.jobs.log_relay import replay
from tallyvec.engine.jobs.session import Terms
from tallyvec.engine.task import Task
from tallyvec.store.folder import Store
from tallyvec.store.lock import Hold


class Dispatcher:
    def __init__(
        self, node: str, executor: Executor, store: Store, hold: Hold, clean_up: Callable[[], None] | None
    ) -> None:
        self.held = HeldArrays()
        self.executor = executor
        self._node = node
        self._store = store
        self._hold = hold
        self._clean_up = clean_up
        self._session = os.urandom(8).hex()

    @property
    def budget(self) -> Budget:
        return self.executor.budget

    def capacity(self, memory: int, lanes: int) -> int:
        """The bytes that held arrays may take beside tasks of `memory` bytes, if they are spread evenly over lanes."""
        in_a_process = self.budget.spare(slots_for(self.budget, memory), memory)
        workers = Counter(self.executor.worker_of(lane) for lane in range(lanes))
        return in_a_process * lanes // max(workers.values())

    def run(
        self,
        tasks: Sequence[Task[Any]],
        memory: int,
        on_done: Callable[[int, Report], None],
        more: Callable[[], Sequence[Task[Any]]] | None = None,
    ) -> None:
        """Run tasks that each need `memory` bytes, and give `on_done` each one's index and report."""
        terms, slots = self._terms(memory)

        def job(task: Task[Any]) -> Job:
            sources = self.held.sources(task)
            return Job(terms, self._node, task, sources[0][0].lane if sources else None, sources)

        def on_report(index: int, report: Report) -> None:
            replay(report.log)
            self._hold.check()
            on_done(index, report)

        self.executor.run(list(map(job, tasks)), slots, on_report, (lambda: list(map(job, more()))) if more else None)

    def submit(self, tasks: Sequence[Task[Any]], lanes: Sequence[int], memory: int) -> list[Submitted]:
        """Start tasks that store no receipt, and whose outputs later tasks may take as inputs at once."""
        terms, slots = self._terms(memory)
        jobs = [
            Job(terms, self._node, task, lane, self.held.sources(task), stores_receipt=False)
            for task, lane in zip(tasks, lanes, strict=True)
        ]
        submitted = list(map(Submitted, self.executor.submit(jobs, slots), lanes, tasks))
        for maker in submitted:
            self.held.record(maker)
        return submitted

    def gather(self, submitted: Sequence[Submitted]) -> list[Report]:
        """Wait for tasks, and return their reports. Their outputs stay where they are."""
        reports = self.executor.gather(submitted)
        replay(line for report in reports for line in report.log)
        return reports

    def close(self) -> None:
        self.held.clear()
        self.executor.release(self._store)

    def _terms(self, memory: int) -> tuple[Terms, int]:
        """Also returns how many such tasks run at once."""
        self._hold.check()
        allowance_for(self.budget, memory, f"the {self._node} stage")  # raises where not even one fits
        slots = slots_for(self.budget, memory)
        together = self.budget.slots_per_process(slots)
        terms = Terms(
            self._store,
            session=f"{self._session}-{slots}",
            slots=together,
            trim_above=PROCESS_MEMORY + self.budget.room(slots) * together // 2,
            holder=self._hold.token if self.executor.outlives_run else None,
            clean_up=self._clean_up,
        )
        return terms, slots
