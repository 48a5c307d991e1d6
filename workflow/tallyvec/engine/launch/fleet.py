"""Keeping a cluster at its number of jobs, and telling a job that has had its time from one that cannot start."""

import logging
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distributed.diagnostics.plugin import SchedulerPlugin

from tallyvec.engine.launch.keeper import Keeper, RefusedError, number_of
from tallyvec.errors import TallyvecError

MOST_FAILURES = 3  # rounds of them with no job starting between; a bad node or a busy controller may explain fewer
LOST_SECONDS = 60.0  # a job may be without its worker for this long, while Dask's nanny starts another
RETRY_SECONDS = 20.0  # after a refused submission
QUICKEST_LOOK = 1.0  # seconds between looks at the queue; they double while nothing changes
SLOWEST_LOOK = 30.0
_ABSENCES = 2  # from the queue's listing, which may lag behind a submission; a log may come late too
_LOG_LINES = 25
_LOG_BYTES = 8000

Submission = Callable[[str], tuple[list[str], str | None]]
Say = Callable[[str], None]

logger = logging.getLogger(__name__)


class Roll(SchedulerPlugin):
    """Which jobs have workers. The scheduler tells it, so a short life between two looks is not missed."""

    def __init__(self) -> None:
        self.joined: set[str] = set()
        self._job_at: dict[str, str] = {}  # by a worker's address

    @property
    def present(self) -> set[str]:
        return set(self._job_at.copy().values())  # the scheduler's thread changes it

    def add_worker(self, scheduler: Any, worker: str) -> None:
        job = str(scheduler.workers[worker].name).partition("-")[0]  # Dask numbers a job's processes after a dash
        self._job_at[worker] = job
        self.joined.add(job)

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        self._job_at.pop(worker, None)


@dataclass
class _Job:
    id: str
    name: str
    seen_at: float | None = None  # when it last had a worker
    absences: int = 0
    error: str | None = None  # why the batch system will not start it


class Fleet:
    def __init__(
        self, size: int, keeper: Keeper, roll: Roll, submission: Submission, logs: str, redact: Callable[[str], str]
    ) -> None:
        self._size = size
        self._keeper = keeper
        self._roll = roll
        self._submission = submission
        self._logs = logs
        self._redact = redact
        self._jobs: list[_Job] = []
        self._submitted = 0
        self._failures = 0
        self._submit_at = 0.0
        self._look_at = 0.0
        self._pause = QUICKEST_LOOK

    def tend(self, say: Say) -> None:
        """Submit the jobs that are missing. The queue is asked only while some job has no worker."""
        idle = self._without_workers()
        if idle and time.monotonic() >= self._look_at:
            self._retire(self._ended(idle), say)
        while len(self._jobs) < self._size and time.monotonic() >= self._submit_at:
            self._submit(say)

    def _without_workers(self) -> list[_Job]:
        present = self._roll.present
        for job in self._jobs:
            is_new = job.seen_at is None and job.name in self._roll.joined
            if is_new:
                self._failures = 0
            if is_new or job.name in present:
                job.seen_at = time.monotonic()
                job.absences = 0
        idle = [job for job in self._jobs if job.name not in present]
        if not idle:
            self._look_soon()
        return idle

    def _ended(self, idle: list[_Job]) -> list[_Job]:
        try:
            listed = self._keeper.listed()
        except RefusedError as error:  # which says nothing of the jobs
            logger.info("cannot list the queue: %s", error)
        else:
            for job in idle:
                job.absences = 0 if job.id in listed else job.absences + 1
                job.error = listed.get(job.id)
        now = time.monotonic()
        self._pause = min(2 * self._pause, SLOWEST_LOOK)
        self._look_at = now + self._pause
        if any(job.absences for job in idle):
            self._look_soon()
        lost = [job for job in idle if job.seen_at is not None and now - job.seen_at > LOST_SECONDS]
        return [job for job in idle if job.absences >= _ABSENCES or job.error or job in lost]

    def _look_soon(self) -> None:
        self._pause = QUICKEST_LOOK
        self._look_at = time.monotonic() + QUICKEST_LOOK

    def _retire(self, ended: list[_Job], say: Say) -> None:
        if not ended:
            return
        failed = [job for job in ended if job.name not in self._roll.joined]
        if failed and failed[0].error:
            self._fail(
                f"Job {failed[0].id} is in an error state, and will not start:\n{failed[0].error}", is_certain=True
            )
        elif failed:
            log = _tail(self._logs, failed[0].id)
            shown = f"Its log ends:\n{log}" if log else f"It left no log: check that the jobs can write {self._logs}."
            # Without a log, it may have been cancelled while it waited.
            self._fail(f"Job {failed[0].id} ended before its worker connected. {shown}", is_certain=bool(log))
        try:
            self._keeper.cancel([job.id for job in ended])
        except RefusedError as error:
            raise TallyvecError(f"{error} Run again.") from None
        for job in ended:
            say(f"job {job.id} has ended: submitting another")
            if log := _tail(self._logs, job.id):
                logger.info("the log of job %s ends:\n%s", job.id, self._redact(log))
            self._jobs.remove(job)

    def _submit(self, say: Say) -> None:
        self._submitted += 1
        name = f"job{self._submitted}"
        try:
            self._jobs.append(_Job(self._keeper.submit(*self._submission(name)), name))
        except (RefusedError, OSError) as error:
            self._fail(f"A job could not be submitted:\n{str(error).strip()}", is_certain=True)
            say(f"a job could not be submitted: trying again in {RETRY_SECONDS:.0f} s")
            self._submit_at = time.monotonic() + RETRY_SECONDS
        else:
            logger.info("submitted job %s, as %s", self._jobs[-1].id, name)
            self._look_soon()

    def _fail(self, problem: str, is_certain: bool) -> None:
        """Once a job has worked, the settings are known to be good, and a failure gets another try."""
        self._failures += 1
        problem = self._redact(problem)
        if self._failures >= MOST_FAILURES or (is_certain and not self._roll.joined):
            raise TallyvecError(f"{problem}\nCheck compute.cluster, then run again. Finished work is kept.")
        logger.warning("%s", problem)


def _tail(folder: str, job: str) -> str:
    """The end of a job's logs. Every system puts the id in their names, each in its own way."""
    own = re.compile(rf"(^|-|\.[eo]){number_of(job)}(\.(?!\d)|\.0\.|$)")
    lines: list[str] = []
    try:
        for name in sorted(filter(own.search, os.listdir(folder)), reverse=True):  # .out before .err
            with open(os.path.join(folder, name), "rb") as log:
                log.seek(max(0, os.fstat(log.fileno()).st_size - _LOG_BYTES))
                lines += log.read().decode(errors="replace").splitlines()
    except OSError as error:
        logger.info("cannot read the log of job %s: %s", job, error)
    return "\n".join(f"  {line}" for line in lines[-_LOG_LINES:])
