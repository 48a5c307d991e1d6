"""A cluster's shape is the jobs, processes, threads and memory that `compute.cluster` asks for."""

from dataclasses import dataclass, field

from tallyvec.config.keys import ClusterConfig, ComputeConfig
from tallyvec.engine.budget import PROCESS_MEMORY, ClusterBudget, MemorySetting
from tallyvec.engine.machine import auto_memory, auto_workers
from tallyvec.sizes import GB

_LEAST_PROCESS_MEMORY = 2 * GB  # by default, since a tokenizer's language model must fit in each process


@dataclass(frozen=True)
class ClusterShape:
    jobs: int
    processes: int  # in a job
    threads: int  # in a process
    memory: int  # of a process
    setting: MemorySetting = field(default=MemorySetting("compute.cluster.memory", 1), compare=False)

    def budget(self, compute: ComputeConfig) -> ClusterBudget:
        """Return what the run may use once every job has started."""
        processes = self.jobs * self.processes
        threads = processes * self.threads
        limit = min(self.memory, compute.memory // self.processes) if compute.memory else self.memory
        return ClusterBudget(limit, processes, min(threads, compute.workers or threads), self.setting)


def shape_of(cluster: ClusterConfig, compute: ComputeConfig, holds_gil: bool, reserved: int) -> ClusterShape:
    """Work out a cluster's shape from the config. `reserved` is the memory that the driver takes throughout."""
    if cluster.kind == "local":
        return _local_shape(cluster, compute, reserved)
    assert cluster.cores and cluster.memory  # the config requires them
    processes = cluster.processes or (_most_processes(cluster.cores, cluster.memory) if holds_gil else 1)
    is_capped = compute.memory is not None and compute.memory < cluster.memory
    setting = MemorySetting("compute.memory" if is_capped else "compute.cluster.memory", processes)
    return ClusterShape(cluster.jobs, processes, cluster.cores // processes, cluster.memory // processes, setting)


def _most_processes(cores: int, memory: int) -> int:
    """Return the most processes that share a job's cores evenly and have enough memory each."""
    most = min(cores, max(1, memory // _LEAST_PROCESS_MEMORY))
    return next(count for count in range(most, 0, -1) if cores % count == 0)


def _local_shape(cluster: ClusterConfig, compute: ComputeConfig, reserved: int) -> ClusterShape:
    """Work out the shape of local workers, which share this machine's memory limit with the driver."""
    threads = cluster.cores or max(1, (compute.workers or auto_workers()) // cluster.jobs)
    driver = PROCESS_MEMORY + reserved
    share = max(1, ((compute.memory or auto_memory()) - driver) // cluster.jobs)
    if cluster.memory and (cluster.memory <= share or not compute.memory):
        return ClusterShape(cluster.jobs, 1, threads, cluster.memory)
    return ClusterShape(cluster.jobs, 1, threads, share, MemorySetting("compute.memory", cluster.jobs, driver))
