"""Each node is placed on threads, on processes or on a cluster, as the config's `compute` section says."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tallyvec.config.keys import Config
from tallyvec.engine.attempt import ExecutorFor
from tallyvec.engine.budget import MIN_TASK_MEMORY, LocalBudget, slots_for
from tallyvec.engine.cluster.encryption import needs_encryption, require_encryption
from tallyvec.engine.forecast import Known
from tallyvec.engine.graph import Graph
from tallyvec.engine.jobs.executor import Executor
from tallyvec.engine.local import Processes, Threads
from tallyvec.engine.machine import auto_memory, auto_workers
from tallyvec.engine.node import AnyNode
from tallyvec.engine.progress.display import Progress
from tallyvec.errors import ConfigError
from tallyvec.urls import is_in_memory, links, redact

if TYPE_CHECKING:
    from tallyvec.engine.cluster.launch.launcher import Launcher

_LOCAL = ("auto", "threads", "processes")

logger = logging.getLogger(__name__)


class OwnCluster(contextlib.ExitStack):
    """This context owns the cluster of `compute.cluster`, which starts when a run first has work and ends on exit."""

    _launcher: "Launcher | None" = None

    def executor(self, config: Config, graph: Graph, progress: Progress) -> Executor:
        from tallyvec.engine.cluster.launch.launcher import LaunchedCluster, Launcher

        _refuse_files_in_memory(config, "compute.cluster", "Remove compute.cluster")
        if self._launcher is None:
            self._launcher = Launcher(config, any(node.holds_gil for node in graph), _driver_memory(graph))
            self.callback(self._launcher.close)
        return LaunchedCluster(self._launcher, config, progress.say)


@contextlib.contextmanager
def placement(
    config: Config, graph: Graph, client: Any, progress: Progress, shared: OwnCluster | None = None
) -> Iterator[ExecutorFor]:
    """Yield a function that gives each node's executor. A `shared` cluster is left running afterwards."""
    compute = config.compute
    if client is None and compute.cluster:
        with contextlib.nullcontext(shared) if shared else OwnCluster() as own:
            executor = functools.cache(lambda: own.executor(config, graph, progress))
            yield lambda _node: executor()
        return
    if client is None and compute.scheduler in _LOCAL:
        yield _on_this_machine(config, reserved=_driver_memory(graph))
        return
    from tallyvec.engine.cluster.connection import address_of, connected, require_scheduler
    from tallyvec.engine.cluster.executor import Cluster

    scheduler = config.locate(compute.scheduler)
    guards_keys = needs_encryption(config)
    if guards_keys and not client:
        require_encryption(address_of(scheduler))
    with contextlib.nullcontext(client) if client else connected(scheduler) as client:
        if guards_keys:
            require_scheduler(client)
            require_encryption(client.scheduler.address)
            # A scheduler that is reached on 127.0.0.1 may also listen to workers on other hosts.
            require_encryption(client.scheduler_info()["address"])
        with contextlib.closing(Cluster(client, compute, progress.say)) as cluster:
            yield lambda _node: cluster


def _driver_memory(graph: Graph) -> int:
    return sum(node.driver_memory for node in graph)


def _refuse_files_in_memory(config: Config, key: str, remedy: str) -> None:
    if url := next(filter(is_in_memory, config.locations), None):
        raise ConfigError(
            f"{key}: other processes cannot see {redact(url)}, which is in this one's memory. "
            f"{remedy}, or keep the files on a disk."
        )


def _on_this_machine(config: Config, reserved: int) -> ExecutorFor:
    compute = config.compute
    if compute.scheduler == "processes":
        _refuse_files_in_memory(config, "compute.scheduler", "Use threads")
    in_memory = list(filter(is_in_memory, config.locations))

    @functools.cache  # made on demand, so that a run with nothing to do does not import Dask to count the cores
    def executors() -> tuple[Threads, Processes, Threads]:
        budget = LocalBudget(compute.memory or auto_memory(), compute.workers or auto_workers(), reserved=reserved)
        return Threads(budget), Processes(budget), Threads(replace(budget, workers=1))

    def choose(node: AnyNode) -> tuple[Executor, str]:
        threads, processes, one_thread = executors()
        if not node.inputs and any(len(links(url)) > 1 for url in in_memory):
            return one_thread, "all the readers of an archive in memory share one position in it"
        if node.holds_arrays:
            return threads, "its tasks pass arrays in memory"
        if compute.scheduler != "auto":
            return processes if compute.scheduler == "processes" else threads, "compute.scheduler says so"
        if in_memory:
            return threads, "no other process sees the files in memory"
        if not node.holds_gil:
            return threads, "its tasks release the GIL"
        if slots_for(processes.budget, max(MIN_TASK_MEMORY, node.min_task_memory(Known()))) > 1:
            return processes, "its tasks hold the GIL"
        return threads, "there are not the cores or the memory for two processes"

    @functools.cache
    def executor_for(node: AnyNode) -> Executor:
        executor, reason = choose(node)
        logger.info("%s: runs on %s, as %s", node.name, executor.name, reason)
        return executor

    return executor_for
