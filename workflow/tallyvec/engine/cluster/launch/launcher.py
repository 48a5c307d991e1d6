"""The run's own cluster starts only when there is work for it, so that a plan or a finished run submits no job."""

import contextlib
import importlib.util
import logging
import shutil
from typing import Any

import dask
from distributed import Client, SpecCluster

from tallyvec.config.keys import Config
from tallyvec.engine.budget import Budget
from tallyvec.engine.cluster.executor import Cluster
from tallyvec.engine.cluster.launch.batch import BatchSpec, cluster_class_of
from tallyvec.engine.cluster.launch.local import LocalSpec
from tallyvec.engine.cluster.launch.monitor import LOST_WORKER_TIMEOUT, JobMonitor, JobWorkers, Say
from tallyvec.engine.cluster.launch.options import checked_options
from tallyvec.engine.cluster.launch.scheduler import NO_SCHEDULER_DASHBOARD, is_configured
from tallyvec.engine.cluster.launch.shape import shape_of
from tallyvec.engine.cluster.launch.watchdog import Watchdog
from tallyvec.engine.cluster.sizing import RequestedSize
from tallyvec.errors import ConfigError
from tallyvec.store.folder import Store
from tallyvec.urls import redact

_DASK_DEFAULTS = {
    "distributed.scheduler.worker-ttl": "60s",  # a frozen worker holds up the run until it is removed
    LOST_WORKER_TIMEOUT: "60s",  # a nanny needs time to restart its worker from a shared filesystem
}
_CLOSE_SECONDS = 30

logger = logging.getLogger(__name__)


class Launcher:
    """A launcher starts its cluster at most once, for any number of runs."""

    def __init__(self, config: Config, holds_gil: bool = False, reserved: int = 0) -> None:
        """`holds_gil` tells whether any stage does, and `reserved` is the memory that the driver takes throughout."""
        cluster = config.compute.cluster
        assert cluster
        if cluster.options and importlib.util.find_spec("dask_jobqueue"):  # so that `plan` finds a misspelt one too
            checked_options(cluster, cluster_class_of(cluster.kind).job_cls)
        self.kind = cluster.kind
        self.shape = shape_of(cluster, config.compute, holds_gil, reserved)
        logger.info("compute.cluster: %s, as %s stage holds the GIL", self.shape, "a" if holds_gil else "no")
        self._config = config
        self._cluster = cluster
        self._started: tuple[Client, JobMonitor] | None = None
        self._ending = contextlib.ExitStack()

    def start(self, say: Say) -> tuple[Client, JobMonitor]:
        if self._started is None:
            try:
                self._started = self._start(say)
            except BaseException:
                self.close()
                raise
        return self._started

    def close(self) -> None:
        self._started = None
        self._ending.close()

    def _start(self, say: Say) -> tuple[Client, JobMonitor]:
        shape, ending = self.shape, self._ending
        spec = LocalSpec(shape) if self.kind == "local" else BatchSpec(self._config, self._cluster, shape)
        defaults = {key: value for key, value in _DASK_DEFAULTS.items() if not is_configured(key)}
        ending.enter_context(dask.config.set(defaults))
        folder = spec.make_folder()
        ending.callback(shutil.rmtree, folder, ignore_errors=True)  # a closing cluster makes its log_directory again
        watchdog = Watchdog(folder, spec.queue)
        workers = JobWorkers()
        try:
            cluster = _start_cluster(spec, watchdog, workers)
            ending.callback(_close_cluster, cluster)
            client = Client(cluster.scheduler_address, security=cluster.security, set_as_default=False)
            ending.callback(client.close)
        finally:
            ending.callback(watchdog.close)  # the first to run: jobs cost their owner, and the rest may hang

        logs = spec.log_directory or folder
        monitor = JobMonitor(cluster, shape.jobs * shape.processes, workers, spec.listed, logs, self._redact)
        say(f"starting {shape.jobs} {self.kind} job{'s' * (shape.jobs > 1)}")
        monitor.check(say)
        return client, monitor

    def _redact(self, text: str) -> str:
        return redact(redact(text, self._config.storage_options), self._config.corpus_options)


def _start_cluster(spec: LocalSpec | BatchSpec, watchdog: Watchdog, workers: JobWorkers) -> SpecCluster:
    """Start the scheduler on a thread of this process, with no job yet."""
    options = spec.scheduler_options | {"plugins": [workers]}
    # Dask's pages need no key, and show logs and tasks' errors, which may quote the corpus.
    wants_pages = any(options[key] != value for key, value in NO_SCHEDULER_DASHBOARD.items())
    try:
        with dask.config.set({} if wants_pages else {"distributed.scheduler.http.routes": []}):
            return spec.make_cluster(watchdog, options, silence_logs=logging.CRITICAL)
    except (RuntimeError, OSError, ValueError, TypeError) as error:
        raise ConfigError(
            f"compute.cluster: the scheduler cannot start ({error.__cause__ or error}). "
            "Check interface and scheduler_options."
        ) from None


def _close_cluster(cluster: SpecCluster) -> None:
    with contextlib.suppress(TimeoutError):  # the watchdog has cancelled the jobs
        cluster.close(timeout=_CLOSE_SECONDS)


class LaunchedCluster:
    """This executor answers from the config until it gets work. Then it starts a `Cluster`, and forwards to that."""

    is_cluster = True

    def __init__(self, launcher: Launcher, config: Config, say: Say) -> None:
        self.name = f"a {launcher.kind} cluster"
        self._launcher = launcher
        self._say = say
        self._expected = launcher.shape.budget(config.compute)
        workers = self._expected.workers if config.compute.workers else None  # a cap turns off Dask's queuing
        self._compute = config.compute.model_copy(update={"workers": workers, "memory": None})
        self._cluster: Cluster | None = None

    @property
    def budget(self) -> Budget:
        return self._cluster.budget if self._cluster else self._expected

    def release(self, store: Store) -> None:
        if self._cluster:
            self._cluster.release(store)

    def __getattr__(self, name: str) -> Any:
        if self._cluster is None:
            client, monitor = self._launcher.start(self._say)
            shape, expected = self._launcher.shape, self._expected
            requested = RequestedSize(expected.processes, shape.processes, expected.worker_limit, shape.setting)
            self._cluster = Cluster(client, self._compute, self._say, lambda: monitor.check(self._say), requested)
        return getattr(self._cluster, name)
