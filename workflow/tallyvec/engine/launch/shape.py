"""The workers that `compute.cluster` asks for, from the config alone. Nothing is started."""

from dataclasses import dataclass

from tallyvec.config import ClusterConfig, ComputeConfig
from tallyvec.engine.budget import PROCESS_MEMORY, ClusterBudget
from tallyvec.engine.machine import auto_memory, auto_workers
from tallyvec.sizes import GB

_LEAST_PROCESS_MEMORY = 2 * GB  # a job is not split further of our own accord: a language model must fit in each


@dataclass(frozen=True)
class Shape:
    jobs: int
    processes: int  # in a job
    threads: int  # in a process
    memory: int  # of a process

    def budget(self, compute: ComputeConfig) -> ClusterBudget:
        """What the run may use once every job has started."""
        processes = self.jobs * self.processes
        threads = processes * self.threads
        limit = min(self.memory, compute.memory // self.processes) if compute.memory else self.memory
        return ClusterBudget(limit, processes, min(threads, compute.workers or threads))


def shape_of(cluster: ClusterConfig, compute: ComputeConfig, holds_gil: bool, reserved: int) -> Shape:
    """`reserved` is what the driver holds throughout."""
    if cluster.kind == "local":
        return _local_shape(cluster, compute, reserved)
    assert cluster.cores and cluster.memory  # the config requires them
    processes = cluster.processes or (_most_processes(cluster.cores, cluster.memory) if holds_gil else 1)
    return Shape(cluster.jobs, processes, cluster.cores // processes, cluster.memory // processes)


def _most_processes(cores: int, memory: int) -> int:
    """That share the cores evenly."""
    most = min(cores, max(1, memory // _LEAST_PROCESS_MEMORY))
    return next(count for count in range(most, 0, -1) if cores % count == 0)


def _local_shape(cluster: ClusterConfig, compute: ComputeConfig, reserved: int) -> Shape:
    """The workers share this machine's limit with the driver."""
    threads = cluster.cores or max(1, (compute.workers or auto_workers()) // cluster.jobs)
    if cluster.memory and not compute.memory:
        return Shape(cluster.jobs, 1, threads, cluster.memory)
    for_workers = (compute.memory or auto_memory()) - PROCESS_MEMORY - reserved
    share = max(1, for_workers // cluster.jobs)
    return Shape(cluster.jobs, 1, threads, min(share, cluster.memory or share))
