"""An executor runs jobs on threads, on processes or on a Dask cluster. This module has their interface."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tallyvec.engine.budget import Budget
from tallyvec.engine.jobs.job import Job, Report, Submitted
from tallyvec.errors import TallyvecError
from tallyvec.store.folder import Store

OnDone = Callable[[Job, Report], None]
MoreJobs = Callable[[], Sequence[Job]]
WorkerCheck = Callable[[], str | None]  # it returns what the worker lacks, if anything


class StrandedError(TallyvecError):
    """Tasks are waiting for workers that have left. The runner then resumes their node, which submits them again.

    Users see the message only if that keeps happening with no progress in between.
    """

    def __init__(self) -> None:
        super().__init__(
            "The workers were lost again and again at one point, most often for lack of memory or of wall time. "
            "Give them more, or set a lower compute.memory. Then run again: -v shows the jobs' logs."
        )


class Executor(Protocol):
    """An executor runs jobs. The methods that have a body here are written for one machine."""

    name: str
    is_cluster: bool = False  # if so, lost results are computed again, and a running task may outlive its run

    @property
    def budget(self) -> Budget:
        """Return the memory and the threads that the next node may plan for."""

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None = None) -> None:
        """Run every job, `slots` at a time, and call `on_done` with each one and its report.

        `more` is asked for further jobs after each one ends, and at least once a second.
        """

    def release(self, store: Store) -> None:
        """Stop the running jobs, and free what the workers hold."""

    def check(self, store: Store, holder: str, checks: Sequence[WorkerCheck]) -> None:
        """Raise if the workers cannot do this run. `holder` is the token of the run's lock on the store."""
        return None

    def submit(self, jobs: Sequence[Job], slots: int) -> list[Any]:
        """Start jobs whose outputs stay in memory, and return their reports or futures of those."""
        reports: dict[Job, Report] = {}
        self.run(jobs, slots, reports.__setitem__)
        return [reports[job] for job in jobs]

    def gather(self, submitted: Sequence[Submitted]) -> list[Report]:
        """Wait for submitted jobs, and return their reports. These may come without the outputs."""
        return [job.result for job in submitted]

    def worker_of(self, lane: int) -> str | None:
        """Return the address of the worker that a lane's jobs prefer, if there is one."""
        return None

    def rebalance(self) -> bool:
        """Assign the lanes to the workers that are there now, and tell whether any lane has moved."""
        return False
