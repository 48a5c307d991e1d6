"""These executors run jobs on this machine's threads or processes, with Dask's local scheduler."""

import contextlib
import functools
import gc
import multiprocessing
import os
import queue
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from tallyvec.engine.budget import LocalBudget
from tallyvec.engine.jobs.executor import Executor, MoreJobs, OnDone
from tallyvec.engine.jobs.job import Job, Report
from tallyvec.engine.jobs.session import close_session, open_session, stop_session
from tallyvec.errors import TallyvecError
from tallyvec.store.folder import Store

_WATCH_SECONDS = 0.1
_ASK_SECONDS = 0.05
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}  # loky would take a tokenizer's model for a leak


class _LocalExecutor(Executor):
    def __init__(self, budget: LocalBudget) -> None:
        self._budget = budget
        self._pool: Any = None

    @property
    def budget(self) -> LocalBudget:
        return self._budget


class Threads(_LocalExecutor):
    """Threads share their arrays, and run in parallel because the kernels and the codecs release the GIL."""

    name = "threads"

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None = None) -> None:
        self._pool = self._pool or ThreadPoolExecutor(self.budget.workers, "tallyvec")
        open_session(jobs[0].settings)
        _compute(self._pool, jobs, slots, on_done, more)

    def release(self, store: Store) -> None:
        stop_session(store.url)
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool = None
        close_session(store.url)


class Processes(_LocalExecutor):
    """Processes suit jobs that hold the GIL. loky starts them without running the user's script again."""

    name = "processes"

    def __init__(self, budget: LocalBudget) -> None:
        super().__init__(replace(budget, processes=True))
        self._slots = 0

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None = None) -> None:
        if not self._pool or slots != self._slots:
            import loky

            from tallyvec.kernels.warm import warm_kernels

            self.release(jobs[0].settings.store)
            self._slots = slots
            self._pool = loky.ProcessPoolExecutor(
                slots, initializer=_start_worker, initargs=(os.getpid(),), env=_NO_RESTARTS
            )
            self._pool.submit(int)  # the first task starts the workers, which then import while this process compiles
            warm_kernels()
        try:
            _compute(self._pool, jobs, slots, on_done, more)
        except BrokenExecutor:
            raise TallyvecError(
                "A worker process died. If the system ran out of memory, lower compute.memory. Then run again."
            ) from None

    def release(self, store: Store) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        self._pool = None


def _compute(pool: Any, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None) -> None:
    """Run jobs on a pool. A Dask graph cannot grow, so each batch from `more` is a graph of its own."""
    if more is None:
        return _compute_graph(pool, jobs, slots, on_done)
    events: queue.SimpleQueue[tuple[Job, Report] | BaseException] = queue.SimpleQueue()

    def compute_batch(batch: Sequence[Job]) -> None:
        try:
            _compute_graph(pool, batch, slots, lambda job, report: events.put((job, report)))
        except BaseException as error:
            events.put(error)

    running = 0
    while jobs or running:
        if jobs:
            threading.Thread(target=compute_batch, args=[jobs], daemon=True).start()
            running += len(jobs)
        with contextlib.suppress(queue.Empty):
            event = events.get(timeout=_ASK_SECONDS)
            if isinstance(event, BaseException):
                raise event
            on_done(*event)
            running -= 1
        jobs = more()


def _compute_graph(pool: Any, jobs: Sequence[Job], slots: int, on_done: OnDone) -> None:
    from dask.local import get_async

    # Dask starts independent tasks in descending order of their keys, and a stage lists its largest tasks first.
    by_key = {f"{len(jobs) - index:09} {job!r}": job for index, job in enumerate(jobs)}
    graph = {key: (functools.partial(job, *(maker.result for maker, _ in job.sources)),) for key, job in by_key.items()}

    def after_task(key: str, report: Report, *_: Any) -> None:
        on_done(by_key[key], report)

    get_async(pool.submit, slots, graph, list(graph), callbacks=[(None, None, None, after_task, None)], chunksize=1)


def _start_worker(parent: int) -> None:
    # Workers are killed, so a library's lock (Blosc makes one) would be reported as a leaked semaphore.
    # With this start method a semaphore has no name, and goes with its process. Nothing is forked.
    if "fork" in multiprocessing.get_all_start_methods():
        multiprocessing.set_start_method("fork", force=True)
    _follow_parent(parent)
    gc.set_threshold(100_000)  # importing the numeric libraries makes a million objects and no garbage


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and exit as soon as the parent has ended for any reason."""
    import psutil

    def watch() -> None:
        # Not getppid, which on Windows stays the same when the parent dies.
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
