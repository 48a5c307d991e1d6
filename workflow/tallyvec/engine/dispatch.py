"""Sending a node's tasks to its executor, as many at once as the memory allows."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tallyvec.engine.budget import PROCESS_MEMORY, Budget, allowance_for, slots_for
from tallyvec.engine.executors import Executor
from tallyvec.engine.job import Job, Report
from tallyvec.engine.log_relay import replay
from tallyvec.engine.session import Terms
from tallyvec.engine.task import Task
from tallyvec.store.folder import Store
from tallyvec.store.lock import Hold


class Dispatcher:
    def __init__(
        self, node: str, executor: Executor, store: Store, hold: Hold, clean_up: Callable[[], None] | None
    ) -> None:
        self._node = node
        self._executor = executor
        self._store = store
        self._hold = hold
        self._clean_up = clean_up
        self._session = os.urandom(8).hex()

    @property
    def budget(self) -> Budget:
        return self._executor.budget

    def run(
        self,
        tasks: Sequence[Task[Any]],
        memory: int,
        on_done: Callable[[int, Report], None],
        homes: Sequence[int] | None = None,
        direct: bool = False,
        more: Callable[[], Sequence[Task[Any]]] | None = None,
    ) -> None:
        """`memory` is what each task needs. `on_done` gets each one's index and report. See `Work.compute`."""

        def on_report(index: int, report: Report) -> None:
            replay(report.log)
            self._hold.check()
            on_done(index, report)

        self._hold.check()
        allowance_for(self.budget, memory, f"the {self._node} stage")  # raises where not even one fits
        slots = slots_for(self.budget, memory)
        terms = replace(self._terms(memory, slots), direct=direct and self._executor.has_peers)
        jobs = [Job(terms, self._node, task, homes[index] if homes else None) for index, task in enumerate(tasks)]
        more_jobs = (lambda: [Job(terms, self._node, task) for task in more()]) if more else None
        self._executor.run(jobs, slots, on_report, more_jobs)

    def close(self) -> None:
        self._executor.release(self._store)

    def _terms(self, memory: int, slots: int) -> Terms:
        room = self.budget.room(slots)
        together = self.budget.slots_per_process(slots)
        return Terms(
            self._store,
            session=f"{self._session}-{slots}",
            slots=together,
            cache_bytes=(room - memory) * together,
            trim_above=PROCESS_MEMORY + room * together // 2,
            holder=self._hold.token if self._executor.outlives_run else None,
            clean_up=self._clean_up,
        )
