"""Choosing threads, processes or a cluster for each node, from the config's `compute` section."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from tallyvec.config.keys import ClusterConfig, Config
from tallyvec.engine.attempt import ExecutorFor
from tallyvec.engine.budget import MIN_TASK_MEMORY, LocalBudget, slots_for
from tallyvec.engine.cluster.encryption import needs_encryption, require_encryption
from tallyvec.engine.cluster.launch.shape import shape_of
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


class OwnCluster:
    """Owns the cluster that `compute.cluster` asks for. It starts when a run first has work, and ends on exit."""

    def __init__(self) -> None:
        self._launcher: Launcher | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._launcher:
            self._launcher.close()

    def executor(self, config: Config, cluster: ClusterConfig, graph: Graph, progress: Progress) -> Executor:
        from tallyvec.engine.cluster.launch.launcher import LaunchedCluster, Launcher

        if in_memory := next(filter(is_in_memory, config.locations), None):
            raise ConfigError(
                f"compute.cluster: other processes cannot see {redact(in_memory)}, which is in this one's memory. "
                "Remove compute.cluster, or keep the files on a disk."
            )
        if self._launcher is None:
            holds_gil = any(node.holds_gil for node in graph)
            shape = shape_of(cluster, config.compute, holds_gil, reserved=sum(node.driver_memory for node in graph))
            logger.info("compute.cluster: %s, as %s stage holds the GIL", shape, "a" if holds_gil else "no")
            self._launcher = Launcher(config, cluster, shape)
        return LaunchedCluster(self._launcher, config, progress.say)


@contextlib.contextmanager
def placement(
    config: Config, graph: Graph, client: Any, progress: Progress, shared: OwnCluster | None = None
) -> Iterator[ExecutorFor]:
    """Yield a function that gives each node's executor. A `shared` cluster is left running afterwards."""
    compute = config.compute
    if client is None and (wanted := compute.cluster):
        with contextlib.nullcontext(shared) if shared else OwnCluster() as own:
            executor = functools.cache(lambda: own.executor(config, wanted, graph, progress))
            yield lambda _node: executor()
        return
    if client is None and compute.scheduler in _LOCAL:
        yield _on_this_machine(config, reserved=sum(node.driver_memory for node in graph))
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
        with contextlib.closing(Cluster(client, compute, progress.say, on_poll=lambda: None)) as cluster:
            yield lambda _node: cluster


def _on_this_machine(config: Config, reserved: int) -> ExecutorFor:
    compute = config.compute
    in_memory = list(filter(is_in_memory, config.locations))
    if in_memory and compute.scheduler == "processes":
        raise ConfigError(
            f"compute.scheduler: other processes cannot see {redact(in_memory[0])}, which is in this one's memory. "
            "Use threads, or keep the files on a disk."
        )
    budget = LocalBudget(compute.memory or auto_memory(), compute.workers or auto_workers(), reserved=reserved)
    threads = Threads(budget)
    processes = Processes(budget)
    one_thread = Threads(replace(budget, workers=1))

    def choose(node: AnyNode) -> tuple[Executor, str]:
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
