"""The monitor replaces the batch jobs that have ended, and reports those that cannot start.

A `SpecCluster` never asks the batch system about a job. It waits for ever for one that ended before its worker
connected. `adapt` replaces a lost job only if it had one process, and without a pause however often that happens.
"""

import logging
import math
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import SchedulerPlugin, SpecCluster

from tallyvec.engine.cluster.launch.systems import CommandError, number_of
from tallyvec.errors import TallyvecError

LOST_WORKER_TIMEOUT = "distributed.deploy.lost-worker-timeout"
MOST_FAILURES = 3  # in a row; a bad node or a busy controller may explain fewer
RETRY_SECONDS = 20.0  # after a rejected submission
SHORT_LIFE_SECONDS = 60.0  # jobs whose workers leave sooner are replaced after ever longer pauses
LONGEST_PAUSE = 600.0
QUICKEST_POLL = 1.0  # seconds between calls to the batch system; they double while nothing changes
SLOWEST_POLL = 30.0
_ABSENCES = 2  # from the queue's listing, which may lag behind a submission; a log may come late too
_LOG_LINES = 25
_LOG_BYTES = 8000

Listed = Callable[[Sequence[Any]], dict[str, str | None]]
Say = Callable[[str], None]

logger = logging.getLogger(__name__)


class JobWorkers(SchedulerPlugin):
    """This plugin notes when each job's workers come and go, so that a short life between two polls is not missed."""

    def __init__(self) -> None:
        self.joined_at: dict[str, float] = {}  # by a job's name
        self.left_at: dict[str, float] = {}
        self.job_at: dict[str, str] = {}  # by a worker's address

    def add_worker(self, scheduler: Any, worker: str) -> None:
        job = str(scheduler.workers[worker].name).partition("-")[0]  # Dask numbers a job's processes after a dash
        self.job_at[worker] = job
        self.joined_at.setdefault(job, time.monotonic())

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        self.left_at[self.job_at[worker]] = time.monotonic()  # first, as the driver's thread reads these
        del self.job_at[worker]


class JobMonitor:
    """A monitor keeps a cluster at `size` workers. Each job has a `job_id`, or a `rejection` if it was refused."""

    def __init__(
        self,
        cluster: SpecCluster,
        size: int,
        workers: JobWorkers,
        listed: Listed,
        logs: str,
        redact: Callable[[str], str],
    ) -> None:
        self._cluster = cluster
        self._size = size
        self._workers = workers
        self._listed = listed
        self._logs = logs
        self._redact = redact
        self._jobs: dict[str, Any] = {}  # the cluster forgets a job whose only worker is lost
        self._absences: Counter[str] = Counter()
        self._failures = 0
        self._joined_at_last_failure = 0
        self._scale_at = 0.0
        self._scale_pause = 0.0
        self._poll_at = 0.0
        self._poll_pause = QUICKEST_POLL

    def check(self, say: Say) -> None:
        """Scale the cluster up if a job is missing. The batch system is asked only while some job has no worker."""
        self._jobs |= self._cluster.workers.copy()  # copies, as the cluster's thread changes these
        present = set(self._workers.job_at.copy().values())
        idle = {name: job for name, job in self._jobs.items() if name not in present}
        if rejected := [name for name, job in idle.items() if job.rejection]:
            self._fail(f"A job could not be submitted:\n{idle[rejected[0]].rejection.strip()}", is_certain=True)
            say(f"a job could not be submitted: trying again in {RETRY_SECONDS:.0f} s")
            self._remove(rejected, RETRY_SECONDS)
        elif not idle:
            self._absences.clear()
            self._poll_in(QUICKEST_POLL)
        elif time.monotonic() >= self._poll_at and (ended := self._ended(idle)):
            self._replace(ended, say)
        if time.monotonic() >= self._scale_at:
            self._scale_at = math.inf
            self._cluster.scale(self._size)
            self._poll_in(QUICKEST_POLL)

    def _ended(self, idle: dict[str, Any]) -> dict[str, str | None]:
        """Return the jobs that will have no worker again, each with the batch system's error, if any."""
        listed = {}
        try:
            listed = self._listed(list(idle.values()))
        except CommandError as error:  # which says nothing of the jobs
            logger.info("cannot list the queue: %s", error)
        else:
            absent = [name for name, job in idle.items() if job.job_id not in listed]
            self._absences = Counter({name: self._absences[name] + 1 for name in absent})
        self._poll_in(QUICKEST_POLL if self._absences else min(2 * self._poll_pause, SLOWEST_POLL))
        # Dask applies this timeout only to jobs of one process.
        lost_before = time.monotonic() - parse_timedelta(dask.config.get(LOST_WORKER_TIMEOUT))
        return {
            name: listed.get(job.job_id)
            for name, job in idle.items()
            if listed.get(job.job_id)
            or self._absences[name] >= _ABSENCES
            or self._workers.left_at.get(name, math.inf) < lost_before
        }

    def _poll_in(self, seconds: float) -> None:
        self._poll_pause = seconds
        self._poll_at = time.monotonic() + seconds

    def _replace(self, ended: dict[str, str | None], say: Say) -> None:
        joined_at, left_at = self._workers.joined_at, self._workers.left_at
        if failed := [name for name in ended if name not in joined_at]:
            self._explain(self._jobs[failed[0]].job_id, ended[failed[0]])
        # A node whose workers are retired at once, as it cannot see the corpus, may be given every new job.
        if any(left_at[name] - joined_at[name] >= SHORT_LIFE_SECONDS for name in ended if name in left_at):
            self._scale_pause = 0.0
        pause = self._scale_pause
        self._scale_pause = min(max(2 * pause, 2.0), LONGEST_PAUSE)
        for job in (self._jobs[name].job_id for name in ended):
            say(f"job {job} has ended: submitting another" + (f" in {pause:.0f} s" if pause else ""))
            if log := _tail(self._logs, job):
                logger.info("the log of job %s ends:\n%s", job, self._redact(log))
        self._remove(list(ended), pause)

    def _remove(self, names: list[str], pause: float) -> None:
        self._cluster.sync(self._cluster.scale_down, names)
        self._scale_at = time.monotonic() + pause
        for name in names:
            del self._jobs[name]

    def _explain(self, job: str, error: str | None) -> None:
        """Report a job that never had a worker, with the batch system's error or else with its log."""
        if error:
            self._fail(f"Job {job} is in an error state, and will not start:\n{error}", is_certain=True)
            return
        log = _tail(self._logs, job)
        shown = f"Its log ends:\n{log}" if log else f"It left no log: check that the jobs can write {self._logs}."
        # Without a log, it may have been cancelled while it waited.
        self._fail(f"Job {job} ended before its worker connected. {shown}", is_certain=bool(log))

    def _fail(self, problem: str, is_certain: bool) -> None:
        """Raise for a job that could not start. If another job has worked, the settings are good, so try again."""
        joined = len(self._workers.joined_at)
        self._failures = 1 if joined > self._joined_at_last_failure else self._failures + 1
        self._joined_at_last_failure = joined
        problem = self._redact(problem)
        if self._failures >= MOST_FAILURES or (is_certain and not joined):
            raise TallyvecError(f"{problem}\nCheck compute.cluster, then run again. Finished work is kept.")
        logger.warning("%s", problem)


def _tail(folder: str, job: str) -> str:
    """Return the last lines of a job's logs. Each batch system puts the job's id in their names in its own way."""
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
