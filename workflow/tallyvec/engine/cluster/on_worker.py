"""This code runs on a Dask worker. It checks that the worker can do the run, and it runs each job."""

import asyncio
import dataclasses
import os
import pickle
import time
from collections.abc import Sequence

import cloudpickle
from distributed import Reschedule, Worker, WorkerPlugin, get_worker

from tallyvec.engine.jobs.executor import WorkerCheck
from tallyvec.engine.jobs.job import Job, Report
from tallyvec.errors import DamagedError, TallyvecError
from tallyvec.retries import StoppedError
from tallyvec.store.folder import Store
from tallyvec.store.layout import HOLDER, PARTIAL
from tallyvec.store.lock import is_locked_by
from tallyvec.urls import redact
from tallyvec.version import __version__

_DECLINE_SECONDS = 0.5  # so that a worker which can run nothing does not ask for task after task
_RETIREMENT_SECONDS = 10.0  # in which the driver hears of a failed check
_sitting_out: set[tuple[str, str]] = set()  # a stage's token and a worker's address


@dataclasses.dataclass(frozen=True)
class Requirements:
    """A worker that does not meet these requirements declines a node's jobs."""

    check: str  # the name of the plugin whose check it has passed
    memory: int
    stage: str  # a token for this attempt at the node, which it has not been told to sit out

    def are_met_by(self, worker: Worker) -> bool:
        has_passed = not self.check or getattr(worker.plugins.get(self.check), "has_passed", False)
        has_memory = (worker.memory_manager.memory_limit or self.memory) >= self.memory
        return has_passed and has_memory and (self.stage, worker.address) not in _sitting_out


def sit_out(stage: str, dask_worker: Worker) -> None:
    """Make this worker decline the jobs of one attempt at a stage."""
    _sitting_out.add((stage, dask_worker.address))


def run_job(job: Job, requirements: Requirements, sources: Sequence[Report]) -> Report | None:
    """Run a job, or decline it.

    Dask reschedules a declined job that other futures may depend on. Any other returns None, and the driver submits it
    again with a preference for a usable worker.
    """
    worker = get_worker()
    try:
        if requirements.are_met_by(worker):
            return job(*sources)
    except StoppedError:
        pass
    except TallyvecError as error:
        error.worker = worker.address  # type: ignore[attr-defined]
        if not isinstance(error, DamagedError):
            error.args = (f"{error} (On the worker {worker.address}.)",)
        raise
    time.sleep(_DECLINE_SECONDS)
    if job.stores_receipt:
        return None
    raise Reschedule


class Inspection:
    """An inspection is called on a worker. It returns why that cannot read the corpus or write the output, or None."""

    def __init__(self, store: Store, holder: str, checks: Sequence[WorkerCheck]) -> None:
        self._output = (store.url, store.options)  # opened in the call, where a missing library can be reported
        self._holder = holder
        self._checks = checks

    def redact(self, text: str) -> str:
        return redact(text, self._output[1])

    def drop_failing_checks(self) -> bool:
        """Drop the checks that now fail in the driver too, and tell whether there were any."""
        checks, self._checks = self._checks, [check for check in self._checks if not check()]
        return len(self._checks) < len(checks)

    def __call__(self) -> str | None:
        remedy = "Put it on a filesystem or an object store that every worker reaches by the same name"
        try:
            store = Store(*self._output)
            if not is_locked_by(store, self._holder):
                return f"it cannot see the output {store!r}. {remedy}"
        except TallyvecError as error:
            return f"it cannot see the output: {error}"
        try:
            trial = f"{HOLDER}.{os.urandom(4).hex()}{PARTIAL}"
            store.write(trial, b"trial")
            store.delete([trial])
        except TallyvecError as error:
            return f"it cannot write the output: {error}"
        problem = next(filter(None, (check() for check in self._checks)), None)
        return f"{problem}. {remedy}" if problem else None


def checking_plugin(inspection: Inspection, topic: str) -> WorkerPlugin:
    """Make a plugin that checks each worker before it takes a task, and logs the verdict as an event of `topic`."""
    version, pickled = __version__, cloudpickle.dumps(inspection)

    class CheckWorker(WorkerPlugin):  # local, so that it is sent whole to a worker that cannot import it
        has_passed = False
        can_unpickle = False

        async def setup(self, worker: Worker) -> None:
            problem = await asyncio.to_thread(self.problem)
            self.has_passed = problem is None
            worker.log_event(topic, {"worker": worker.address, "problem": problem})
            if not self.can_unpickle:
                # A task that it cannot unpickle would crash it, unnamed. A new worker reads none until this returns.
                await asyncio.sleep(_RETIREMENT_SECONDS)

        def problem(self) -> str | None:
            try:
                if (found := __import__("tallyvec").__version__) != version:
                    return f"its tallyvec is {found}, and this one is {version}. Install the same version"
                inspect = pickle.loads(pickled)
                self.can_unpickle = True
                return inspect()
            except ImportError as error:
                return f"it lacks a package ({error}). Install what this machine has"
            except Exception as error:  # the driver waits for a verdict. The error's text might hold a secret.
                return f"its check raised {type(error).__name__}. Install what this machine has"

    return CheckWorker()
