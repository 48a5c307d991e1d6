"""Running jobs on this machine with Dask's local scheduler: on threads, or on processes."""

import contextlib
import functools
import multiprocessing
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import psutil
from dask.local import get_async

from tallyvec.engine.budget import LocalBudget
from tallyvec.engine.jobs.executor import MoreJobs, OnDone, WorkerCheck
from tallyvec.engine.jobs.job import Job, Report, Submitted
from tallyvec.engine.jobs.session import close_session, open_session, stop_session
from tallyvec.errors import TallyvecError
from tallyvec.store.folder import Store

_WATCH_SECONDS = 0.1
_ASK_SECONDS = 0.05


class _LocalExecutor:
    outlives_run = False
    _pool: Any = None

    def check(self, store: Store, holder: str, checks: Sequence[WorkerCheck]) -> None:
        """Check nothing, as local workers see what this process sees."""

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None = None) -> None:
        raise NotImplementedError

    def submit(self, jobs: Sequence[Job], slots: int) -> list[Report]:
        reports: dict[int, Report] = {}
        self.run(jobs, slots, reports.__setitem__)
        return [reports[index] for index in range(len(jobs))]

    def gather(self, submitted: Sequence[Submitted]) -> list[Report]:
        return [job.result for job in submitted]

    def worker_of(self, lane: int) -> None:
        return None

    def rebalance(self) -> bool:
        return False

    def _compute(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None) -> None:
        compute = functools.partial(_compute_graph, self._pool.submit, slots)
        if more is None:
            compute(dict(enumerate(jobs)), on_done)
        else:
            _compute_growing(compute, jobs, on_done, more)


def _compute_graph(submit: Callable[..., Any], slots: int, jobs: dict[int, Job], on_done: OnDone) -> None:
    # Dask starts independent tasks in descending order of their keys, and a stage lists its largest tasks first.
    last = max(jobs)
    indices = {f"{last - index:09} {job!r}": index for index, job in jobs.items()}

    def after_task(key: str, report: Report, *_: Any) -> None:
        on_done(indices[key], report)

    calls = {index: functools.partial(job, *(maker.result for maker, _ in job.sources)) for index, job in jobs.items()}
    graph = {key: (calls[index],) for key, index in indices.items()}
    callbacks = [(None, None, None, after_task, None)]
    get_async(submit, slots, graph, list(graph), callbacks=callbacks, chunksize=1)


def _compute_growing(
    compute: Callable[[dict[int, Job], OnDone], None], jobs: Sequence[Job], on_done: OnDone, more: MoreJobs
) -> None:
    """Run jobs that arrive over time. A Dask graph cannot grow, so each batch is a graph of its own on one pool."""
    events: queue.SimpleQueue[tuple[int, Report] | BaseException] = queue.SimpleQueue()

    def compute_batch(batch: dict[int, Job]) -> None:
        try:
            compute(batch, lambda index, report: events.put((index, report)))
        except BaseException as error:
            events.put(error)

    sent = done = 0
    while jobs or done < sent:
        if jobs:
            threading.Thread(target=compute_batch, args=[dict(enumerate(jobs, sent))], daemon=True).start()
            sent += len(jobs)
        with contextlib.suppress(queue.Empty):
            item = events.get(timeout=_ASK_SECONDS)
            if isinstance(item, BaseException):
                raise item
            on_done(*item)
            done += 1
        jobs = more()


class Threads(_LocalExecutor):
    """Runs jobs on threads, which share their arrays. The kernels and the codecs release the GIL."""

    name = "threads"

    def __init__(self, budget: LocalBudget) -> None:
        self.budget = budget

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None = None) -> None:
        self._pool = self._pool or ThreadPoolExecutor(self.budget.workers, "tallyvec")
        open_session(jobs[0].settings)
        self._compute(jobs, slots, on_done, more)

    def release(self, store: Store) -> None:
        stop_session(store.url)
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool = None
        close_session(store.url)


class Processes(_LocalExecutor):
    """Runs jobs that hold the GIL in processes. loky starts them without running the user's script again."""

    name = "processes"

    def __init__(self, budget: LocalBudget) -> None:
        self.budget = replace(budget, processes=True)
        self._slots = 0

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None = None) -> None:
        if not self._pool or slots != self._slots:
            import loky

            from tallyvec.kernels.warm import warm_kernels

            self.release(jobs[0].settings.store)
            warm_kernels()
            self._slots = slots
            self._pool = loky.ProcessPoolExecutor(slots, initializer=_start_worker, initargs=(os.getpid(),))
        try:
            self._compute(jobs, slots, on_done, more)
        except BrokenExecutor:
            raise TallyvecError(
                "A worker process died. If the system ran out of memory, lower compute.memory. Then run again."
            ) from None

    def release(self, store: Store) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        self._pool = None


def _start_worker(parent: int) -> None:
    # Workers are killed, so a library's lock (Blosc makes one) would be reported as a leaked semaphore.
    # With this start method a semaphore has no name, and goes with its process. Nothing is forked.
    if "fork" in multiprocessing.get_all_start_methods():
        multiprocessing.set_start_method("fork", force=True)
    _follow_parent(parent)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and exit as soon as the parent has ended for any reason."""

    def watch() -> None:
        # Not getppid, which on Windows stays the same when the parent dies.
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
