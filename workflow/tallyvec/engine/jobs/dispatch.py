"""The dispatcher sends a node's tasks to its executor, as many at once as the memory allows."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from tallyvec.engine.budget import PROCESS_MEMORY, Budget, allowance_for, slots_for
from tallyvec.engine.jobs.executor import Executor
from tallyvec.engine.jobs.held import HeldArrays
from tallyvec.engine.jobs.job import Job, Report, Submitted
from tallyvec.engine.jobs.log_relay import replay
from tallyvec.engine.jobs.session import SessionSettings
from tallyvec.engine.task import Task
from tallyvec.store.folder import Store
from tallyvec.store.lock import FolderLock


class Dispatcher:
    """A dispatcher wraps each task of one node in a job, and knows which earlier jobs made its inputs."""

    def __init__(
        self, node: str, executor: Executor, store: Store, lock: FolderLock, clean_up: Callable[[], None] | None
    ) -> None:
        self.held = HeldArrays()
        self.executor = executor
        self._node = node
        self._store = store
        self._lock = lock
        self._clean_up = clean_up
        self._session = os.urandom(8).hex()

    @property
    def budget(self) -> Budget:
        return self.executor.budget

    def capacity(self, memory: int, lanes: int) -> int:
        """Return how many bytes of arrays the lanes' workers can hold together, beside tasks of `memory` bytes."""
        in_a_process = self.budget.spare(slots_for(self.budget, memory), memory)
        return in_a_process * lanes // max(self.lanes_by_worker(lanes).values())

    def lanes_by_worker(self, lanes: int) -> Counter[str | None]:
        return Counter(map(self.executor.worker_of, range(lanes)))

    def run(
        self,
        tasks: Sequence[Task[Any]],
        memory: int,
        on_done: Callable[[Task[Any], Report], None],
        more: Callable[[], Sequence[Task[Any]]] | None = None,
    ) -> None:
        """Run tasks that each need `memory` bytes, and call `on_done` with each one and its report."""
        settings, slots = self._session_settings(memory)

        def job_for(task: Task[Any]) -> Job:
            sources = self.held.sources(task)
            return Job(settings, self._node, task, sources[0][0].lane if sources else None, sources)

        def on_report(job: Job, report: Report) -> None:
            replay(report.log)
            self._lock.check()
            on_done(job.task, report)

        more_jobs = (lambda: list(map(job_for, more()))) if more else None
        self.executor.run(list(map(job_for, tasks)), slots, on_report, more_jobs)

    def submit(self, tasks: Sequence[Task[Any]], lanes: Sequence[int], memory: int) -> list[Submitted]:
        """Start tasks that store no receipt, and whose outputs later tasks may take as inputs at once."""
        settings, slots = self._session_settings(memory)
        jobs = [
            Job(settings, self._node, task, lane, self.held.sources(task), stores_receipt=False)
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

    def _session_settings(self, memory: int) -> tuple[SessionSettings, int]:
        """Return the session's settings for tasks of `memory` bytes, and how many of them run at once."""
        self._lock.check()
        allowance_for(self.budget, memory, f"the {self._node} stage")  # raises if not even one task fits
        slots = slots_for(self.budget, memory)
        together = self.budget.slots_per_process(slots)
        settings = SessionSettings(
            self._store,
            session=f"{self._session}-{slots}",
            slots=together,
            trim_above=PROCESS_MEMORY + self.budget.task_memory(slots) * together // 2,
            holder=self._lock.token if self.executor.is_cluster else None,
            clean_up=self._clean_up,
        )
        return settings, slots
