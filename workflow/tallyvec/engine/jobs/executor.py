"""The interface that threads, processes and a Dask cluster offer for running jobs."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tallyvec.engine.budget import Budget
from tallyvec.engine.jobs.job import Job, Report, Submitted
from tallyvec.errors import TallyvecError
from tallyvec.store.folder import Store

OnDone = Callable[[int, Report], None]
MoreJobs = Callable[[], Sequence[Job]]
WorkerCheck = Callable[[], str | None]


class StrandedError(TallyvecError):
    """Raised when tasks wait for workers that have left. Resuming their node submits them again."""

    def __init__(self) -> None:
        super().__init__(
            "The workers were lost again and again at one point, most often for lack of memory or of wall time. "
            "Give them more, or set a lower compute.memory. Then run again: -v shows the jobs' logs."
        )


class Executor(Protocol):
    name: str
    outlives_run: bool  # whether it is a cluster, which also computes a lost result again

    @property
    def budget(self) -> Budget: ...

    def check(self, store: Store, holder: str, checks: Sequence[WorkerCheck]) -> None:
        """Raise if the workers cannot do this run."""

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None = None) -> None:
        """Run every job, `slots` at a time, and give `on_done` each one's index and report.

        `more` is asked after each job, and at least once a second. The jobs that it gives join the end of the list.
        """

    def submit(self, jobs: Sequence[Job], slots: int) -> list[Any]:
        """Start jobs whose outputs stay in memory, and return their reports or futures of those."""

    def gather(self, submitted: Sequence[Submitted]) -> list[Report]:
        """Wait for submitted jobs, and return their reports. These may come without the outputs."""

    def worker_of(self, lane: int) -> str | None:
        """Return the address of the worker that a lane's jobs prefer, or None on one machine."""

    def rebalance(self) -> bool:
        """Assign the lanes to the workers that are there now, and tell whether any lane has moved."""

    def release(self, store: Store) -> None:
        """Stop the jobs in flight, and free what the workers hold."""
