"""Running jobs on a dask.distributed cluster."""

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

import dask
from distributed import Client, KilledWorker, as_completed

from tallyvec.config import ComputeConfig
from tallyvec.engine.budget import ClusterBudget
from tallyvec.engine.executors import OnDone, WorkerCheck
from tallyvec.engine.job import Job
from tallyvec.engine.machine import auto_memory
from tallyvec.engine.session import close_session
from tallyvec.errors import ConfigError, TallyvecError
from tallyvec.store.folder import Store
from tallyvec.store.lock import is_held_by
from tallyvec.urls import is_url, redact
from tallyvec.version import __version__

CONNECT_SECONDS = 15
_WORKERS_NAMED = 10  # in one message
_TLS_REMEDY = (
    "For tls://, Dask's configuration needs distributed.comm.tls.ca-file, .client.cert and .client.key, "
    "from the authority that the scheduler trusts."
)


def connect(scheduler: str) -> Client:
    """A client for an address or a scheduler file."""
    remedy = "Use auto, threads, processes, the tcp:// or tls:// address of a running scheduler, or its scheduler file."
    if not is_url(scheduler) and not os.path.isfile(scheduler):
        raise ConfigError(f"compute.scheduler: there is no file {scheduler}. {remedy}")
    where: dict[str, Any] = {"address" if is_url(scheduler) else "scheduler_file": scheduler}
    try:
        return Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
    except TypeError as error:
        if "ssl_context" not in str(error):  # how Dask says that it has no certificates
            raise
        raise ConfigError(f"compute.scheduler: no certificate is set for {redact(scheduler)}. {_TLS_REMEDY}") from None
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        if scheduler.startswith("tls://") or dask.config.get("distributed.comm.tls.ca-file", None):
            remedy += f" {_TLS_REMEDY}"
        raise ConfigError(redact(f"compute.scheduler: cannot connect to {scheduler} ({error}). {remedy}")) from None


class Cluster:
    name = "a Dask cluster"
    outlives_run = True
    has_peers = True

    def __init__(
        self, client: Client, compute: ComputeConfig, say: Callable[[str], None], tend: Callable[[], None]
    ) -> None:
        """`tend` is called about once a second while the run waits for the cluster. It may raise."""
        self._tend = tend
        self._client = client
        self._limit = compute.memory
        self._most = compute.workers
        self._say = say
        self._budget: ClusterBudget | None = None

    @property
    def budget(self) -> ClusterBudget:
        """From the workers that are there at the start of a node."""
        if self._budget is None:
            while not (workers := list(self._client.scheduler_info(n_workers=-1)["workers"].values())):
                self._say("waiting for a worker to join the cluster")
                self._client.wait_for_workers(1)
            on_host = Counter(worker["host"] for worker in workers)

            def limit_of(worker: dict[str, Any]) -> int:
                own = worker["memory_limit"] or auto_memory() // on_host[worker["host"]]
                return min(own, self._limit // on_host[worker["host"]]) if self._limit else own

            threads = sum(worker["nthreads"] for worker in workers)
            self._budget = ClusterBudget(min(map(limit_of, workers)), len(workers), min(threads, self._most or threads))
        return self._budget

    def check(self, store: Store, holder: str, checks: Sequence[WorkerCheck]) -> None:
        def version() -> str:  # local, so that it is sent whole to a worker that cannot import it
            try:
                return __import__("tallyvec").__version__
            except ImportError:
                return "not installed"

        self.budget  # noqa: B018 - waits for a worker
        problems = {
            address: f"its tallyvec is {found}, and this one is {__version__}. Install the same version"
            for address, found in self._client.run(version).items()
            if found != __version__
        }
        problems = problems or self._client.run(_Inspection(store, holder, checks))
        if lines := [f"Worker {address}: {problem}." for address, problem in problems.items() if problem]:
            raise ConfigError(redact("\n".join(lines[:_WORKERS_NAMED]), store.options))

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone) -> None:
        waiting = enumerate(jobs)
        running = as_completed(loop=self._client.loop)
        indices: dict[Any, int] = {}

        def top_up() -> None:
            # Enough to feed workers that join, few enough to keep the scheduler's graph small.
            for index, job in itertools.islice(waiting, (self._most or 4 * slots + 16) - len(indices)):
                future = self._client.submit(job, key=f"{job.key}-{os.urandom(6).hex()}", pure=False)
                indices[future] = index
                running.add(future)

        try:
            top_up()
            for future in running:
                on_done(indices.pop(future), future.result())
                top_up()
        except KilledWorker:
            raise TallyvecError(
                "Several workers died on one task, most often for lack of memory. "
                "Give the workers more, or set a lower compute.memory. Then run again."
            ) from None
        except (OSError, CancelledError):
            raise TallyvecError("The Dask scheduler went away. Start it, then run again.") from None
        finally:
            with contextlib.suppress(Exception):
                self._client.cancel(list(indices))

    def release(self, store: Store) -> None:
        self._budget = None
        with contextlib.suppress(Exception):  # a cluster that has gone holds nothing
            self._client.run(close_session, store.url, on_error="ignore", callback_timeout=3)


class _Inspection:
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
