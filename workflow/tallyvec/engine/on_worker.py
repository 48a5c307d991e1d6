"""What the driver has a Dask worker call."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence

from distributed import Worker, get_worker

from tallyvec.engine.executors import WorkerCheck
from tallyvec.engine.job import Job, Report
from tallyvec.errors import TallyvecError
from tallyvec.retries import StoppedError
from tallyvec.store.folder import Store
from tallyvec.store.lock import is_held_by

_GAP_SECONDS = 10.0  # without a request from any task: the process may have been frozen
_CATCH_UP_SECONDS = 0.2  # for its event loop to read what the scheduler sent meanwhile
_LOOK_SECONDS = 0.05
_AT_WORK = ("running", "paused", "closing_gracefully")


class _Wakefulness:
    """Holds a thawed process's tasks back until it has heard which of them were withdrawn."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_awake = time.monotonic()

    def catch_up(self) -> None:
        with self._lock:
            if time.monotonic() - self._last_awake > _GAP_SECONDS:
                time.sleep(_CATCH_UP_SECONDS)
            self._last_awake = time.monotonic()


_wakefulness = _Wakefulness()


def run_copy(job: Job) -> Report | None:
    """None where it was stopped. Dask lets a withdrawn task run on, so the job asks before each request."""
    worker = get_worker()
    key = worker.get_current_task()

    def is_wanted() -> bool:
        _wakefulness.catch_up()
        task = worker.state.tasks.get(key)
        return task is not None and task.state != "cancelled" and worker.status.name in _AT_WORK

    try:
        return job(is_wanted)
    except StoppedError:
        return None


async def until_ended(keys: Sequence[str], dask_worker: Worker) -> None:
    """A worker forgets a withdrawn task once its thread is free."""
    while any(key in dask_worker.state.tasks for key in keys):
        await asyncio.sleep(_LOOK_SECONDS)


def version_finder() -> Callable[[], str]:
    def version() -> str:  # local, so that it is sent whole to a worker that cannot import it
        try:
            return __import__("tallyvec").__version__
        except ImportError:
            return "not installed"

    return version


class Inspection:
    """Says what a worker cannot see. Its repr, which Dask logs, holds no storage options."""

    __name__ = "inspection"

    def __init__(self, store: Store, holder: str, checks: Sequence[WorkerCheck]) -> None:
        self._output = (store.url, store.options)  # opened in the call, where a missing library can be reported
        self._holder = holder
        self._checks = checks

    def __call__(self) -> str | None:
        remedy = "Put it on a filesystem or an object store that every worker reaches by the same name"
        try:
            is_seen = is_held_by(Store(*self._output), self._holder)
        except TallyvecError as error:
            return f"it cannot see the output: {error}"
        if not is_seen:
            return f"it cannot see the output {self._output[0]}. {remedy}"
        problem = next(filter(None, (check() for check in self._checks)), None)
        return f"{problem}. {remedy}" if problem else None
