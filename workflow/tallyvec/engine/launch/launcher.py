"""A cluster that starts when a run first has work for it, and the executor that stands for it until then."""

import contextlib
import functools
import importlib.util
import logging
from typing import Any

import dask
from distributed import Client, Scheduler, SpecCluster

from tallyvec.config import ClusterConfig, Config
from tallyvec.engine.budget import Budget
from tallyvec.engine.cluster import Cluster
from tallyvec.engine.launch.batch import BatchSite, job_class_of
from tallyvec.engine.launch.fleet import Fleet, Roll, Say
from tallyvec.engine.launch.keeper import Keeper
from tallyvec.engine.launch.options import checked_options
from tallyvec.engine.launch.shape import Shape
from tallyvec.engine.launch.sites import NO_SCHEDULER_DASHBOARD, LocalSite, Site
from tallyvec.engine.sizing import Order
from tallyvec.errors import ConfigError
from tallyvec.store.folder import Store
from tallyvec.urls import redact


class Launcher:
    """Starts its cluster at most once, for any number of runs."""

    def __init__(self, config: Config, cluster: ClusterConfig, shape: Shape) -> None:
        if cluster.options and importlib.util.find_spec("dask_jobqueue"):  # so that `plan` finds a misspelt one too
            checked_options(cluster, job_class_of(cluster.kind))
        self.kind = cluster.kind
        self.shape = shape
        self._config = config
        self._cluster = cluster
        self._started: tuple[Client, Fleet] | None = None
        self._ending = contextlib.ExitStack()

    def start(self, say: Say) -> tuple[Client, Fleet]:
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

    def _start(self, say: Say) -> tuple[Client, Fleet]:
        is_local = self.kind == "local"
        site: Site = LocalSite(self.shape) if is_local else BatchSite(self._config, self._cluster, self.shape)
        scheduler = self._ending.enter_context(_start_scheduler(site))
        roll = Roll()
        scheduler.scheduler.add_plugin(roll)
        client = Client(scheduler.scheduler_address, security=site.security, set_as_default=False)
        self._ending.callback(client.close)

        folder = site.make_folder()
        keeper = Keeper(folder, site.commands)
        self._ending.callback(keeper.close)  # the first to run: jobs cost their owner, and the rest may hang
        submission = functools.partial(site.submission, folder, scheduler.scheduler_address)
        fleet = Fleet(self.shape.jobs, keeper, roll, submission, site.log_directory or folder, self._redact)
        say(f"starting {self.shape.jobs} {self.kind} job{'s' * (self.shape.jobs > 1)}")
        fleet.tend(say)
        return client, fleet

    def _redact(self, text: str) -> str:
        return redact(redact(text, self._config.storage_options), self._config.corpus_options)


def _start_scheduler(site: Site) -> SpecCluster:
    """On a thread of this process, so that it ends with it. Its workers then exit."""
    spec = {"cls": Scheduler, "options": site.scheduler_options | {"security": site.security}}
    # Dask's pages need no key, and show logs and tasks' errors, which may quote the corpus.
    wants_pages = any(site.scheduler_options[key] != value for key, value in NO_SCHEDULER_DASHBOARD.items())
    try:
        with dask.config.set({} if wants_pages else {"distributed.scheduler.http.routes": []}):
            return SpecCluster(scheduler=spec, security=site.security, silence_logs=logging.CRITICAL)
    except (RuntimeError, OSError, ValueError, TypeError) as error:
        raise ConfigError(
            f"compute.cluster: the scheduler cannot start ({error.__cause__ or error}). "
            "Check interface and scheduler_options."
        ) from None


class LaunchedCluster:
    """Its budget comes from the config until it has work, so that a plan or a finished run starts nothing."""

    outlives_run = True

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
        return self._launcher.shape.explaining(self._cluster.budget if self._cluster else self._expected)

    def release(self, store: Store) -> None:
        if self._cluster:
            self._cluster.release(store)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._started(), name)

    def _started(self) -> Cluster:
        if self._cluster is None:
            client, fleet = self._launcher.start(self._say)
            shape = self._launcher.shape
            order = Order(shape.jobs * shape.processes, shape.processes, memory=self._expected.worker_limit)
            self._cluster = Cluster(client, self._compute, self._say, lambda: fleet.tend(self._say), order)
        return self._cluster
