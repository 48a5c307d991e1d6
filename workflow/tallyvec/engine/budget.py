"""A memory limit is divided among the tasks that run at once. Their number is called the slots."""

import math
from dataclasses import dataclass
from typing import Protocol

from tallyvec.errors import ConfigError
from tallyvec.sizes import MB, format_size

PROCESS_MEMORY = 290 * MB  # the interpreter and the libraries, while Numba compiles
MIN_TASK_MEMORY = 90 * MB
USABLE = 0.85  # of the limit; the rest is lost to fragmentation
WORKER_SHARE = 0.7  # of a Dask worker's limit: it pauses at 80%
HELD_SHARE = 0.55  # of that limit, for tasks' results: from 60% on, Dask writes them to disk
WORKER_MEMORY = 0.8 * PROCESS_MEMORY  # less, as a worker that takes too much only pauses, and rarely compiles
# Dask gives a slow worker fewer tasks, but a stage waits for its last task. With this many tasks for each thread, a
# worker at a quarter of the others' speed delays the stage by about 25% at most.
TASKS_PER_CLUSTER_SLOT = 16


class Budget(Protocol):
    """A budget has the memory and the threads that a stage may use."""

    @property
    def workers(self) -> int: ...

    def task_memory(self, slots: int) -> int:
        """Return the bytes that each task may use when `slots` tasks run at once."""

    def slots_per_process(self, slots: int) -> int: ...

    def spare(self, slots: int, need: int) -> int:
        """Return the bytes that one process has left for arrays while `slots` tasks use `need` bytes each."""

    def describe(self) -> str: ...

    def refusal(self, need: int) -> str:
        """Return a message that names the smallest limit in which one task of `need` bytes would fit."""


def _least_limit(limit: float) -> str:
    """Round a limit up to 10 MB, and write it as a config would."""
    return f"{math.ceil(limit / (10 * MB)) * 10}MB"


@dataclass(frozen=True)
class LocalBudget:
    limit: int
    workers: int
    processes: bool = False  # each task in a process of its own, beside the driver
    reserved: int = 0  # for what the driver holds throughout

    def task_memory(self, slots: int) -> int:
        return int(USABLE * (self.limit - self._overhead(slots)) / slots)

    def slots_per_process(self, slots: int) -> int:
        return 1 if self.processes else slots

    def spare(self, slots: int, need: int) -> int:
        return 0 if self.processes else (self.task_memory(slots) - need) * slots

    def describe(self) -> str:
        return f"within {format_size(self.limit)}"

    def refusal(self, need: int) -> str:
        least = _least_limit(need / USABLE + self._overhead(1) + 1)
        return f"compute.memory is too small at {format_size(self.limit)}: the least that would do is {least}"

    def _overhead(self, slots: int) -> int:
        processes = 1 + slots if self.processes else 1
        return self.reserved + PROCESS_MEMORY * processes


@dataclass(frozen=True)
class MemorySetting:
    """This names the config key from which a worker's memory limit comes, for error messages."""

    key: str
    sharers: int  # the workers among which it is divided
    besides: int = 0  # the bytes that are taken from it first


@dataclass(frozen=True)
class ClusterBudget:
    worker_limit: int  # of the worker that has least
    processes: int
    workers: int  # threads, in all the processes
    setting: MemorySetting | None = None  # if the run started the workers

    def task_memory(self, slots: int) -> int:
        return int((WORKER_SHARE * self.worker_limit - WORKER_MEMORY) / self.slots_per_process(slots))

    def slots_per_process(self, slots: int) -> int:
        return math.ceil(slots / self.processes)

    def spare(self, slots: int, need: int) -> int:
        return min(
            (self.task_memory(slots) - need) * self.slots_per_process(slots), int(HELD_SHARE * self.worker_limit)
        )

    def describe(self) -> str:
        return f"within {format_size(self.worker_limit)} a process"

    def refusal(self, need: int) -> str:
        least = int((need + WORKER_MEMORY) / WORKER_SHARE) + 2
        if setting := self.setting:
            shared = f" for {setting.sharers} worker processes" if setting.sharers > 1 else ""
            least = least * setting.sharers + setting.besides
            return f"{setting.key} is too small{shared}: the least that would do is {_least_limit(least)}"
        return (
            f"A worker's memory limit (or its share of compute.memory) is too small at "
            f"{format_size(self.worker_limit)}: the least that would do is {_least_limit(least)}"
        )


def slots_for(budget: Budget, need: int) -> int:
    """Return how many tasks of `need` bytes can run at once, which may be none."""
    return next((slots for slots in range(budget.workers, 0, -1) if budget.task_memory(slots) >= need), 0)


@dataclass(frozen=True)
class Allowance:
    """An allowance is the memory and the parallelism that a stage may plan for."""

    memory: int  # the bytes that each task may plan for
    slots: int  # tasks at once
    processes: int = 1  # that they run in
    is_cluster: bool = False  # its workers may differ in speed


def allowance_for(budget: Budget, need: int, purpose: str) -> Allowance:
    """Allow as many tasks at once as can each have `need` bytes. Raise if not even one fits."""
    need = max(need, MIN_TASK_MEMORY)
    if slots := slots_for(budget, need):
        processes = math.ceil(slots / budget.slots_per_process(slots))
        return Allowance(budget.task_memory(slots), slots, processes, isinstance(budget, ClusterBudget))
    raise ConfigError(f"{budget.refusal(need)}, for {purpose}.")
