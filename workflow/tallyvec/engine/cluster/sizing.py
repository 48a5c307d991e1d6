"""A node plans for the size that the cluster will have, although some of its workers may not have started yet."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tallyvec.config.keys import ComputeConfig
from tallyvec.engine.budget import ClusterBudget, MemorySetting
from tallyvec.engine.machine import auto_memory
from tallyvec.sizes import GB

MIN_THREADS = 4  # that are planned for when the size is unknown
_LEAST_SHARE = 2 * GB  # of this machine's memory, when it is shared with workers that may never come
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class WorkerInfo:
    host: str
    threads: int
    memory_limit: int  # 0 for none


@dataclass(frozen=True)
class RequestedSize:
    """These are the workers that a cluster was asked for."""

    processes: int = 0  # 0 for unknown
    together: int = 1  # processes that one batch job starts on one host
    memory: int | None = None  # the most for a process, however many share its host
    setting: MemorySetting | None = None  # from which that comes


def requested_size(manager: Any) -> RequestedSize:
    """Read the requested size from a client's `cluster`, which is None if the client was given an address."""
    together = len((getattr(manager, "new_spec", None) or {}).get("group", ())) or 1
    return RequestedSize(len(getattr(manager, "plan", ())), together)


def budget_for(members: Sequence[WorkerInfo], requested: RequestedSize, compute: ComputeConfig) -> ClusterBudget:
    """Return the budget for a cluster. If its size was requested, the first worker gives the same budget as all."""
    threads_each = sum(member.threads for member in members) / len(members)
    if requested.memory:  # the run's own cluster
        processes = requested.processes
    elif compute.workers:
        processes = max(requested.processes, math.ceil(compute.workers / threads_each))
    elif requested.processes > 1:
        processes = max(requested.processes, len(members))
    else:  # it may be adaptive, or still filling up
        processes = max(len(members), math.ceil(MIN_THREADS / threads_each))
    threads = compute.workers or round(processes * threads_each)
    processes = max(processes, math.ceil(threads / threads_each))  # no process is planned more tasks than threads

    on_host = Counter(member.host for member in members)
    promised = requested.processes
    if compute.workers and processes > promised:  # workers that may never come must not starve those that are there
        promised = max(promised, min(processes, (compute.memory or auto_memory()) // _LEAST_SHARE))

    def limit_of(member: WorkerInfo) -> int:
        sharing = max(on_host[member.host], requested.together, promised if member.host in _LOOPBACK else 0)
        own = member.memory_limit or auto_memory() // sharing
        own = min(own, requested.memory or own)
        return min(own, compute.memory // sharing) if compute.memory else own

    return ClusterBudget(min(map(limit_of, members)), processes, threads, requested.setting)


def with_enough_memory(members: dict[str, WorkerInfo], limit: int, host_limit: int | None) -> list[str]:
    """List the workers that can each use `limit` bytes. Where a host has too many, the oldest come first."""
    chosen = []
    on_host: Counter[str] = Counter()
    for address, member in members.items():
        is_large_enough = not member.memory_limit or member.memory_limit >= limit
        if is_large_enough and (on_host[member.host] + 1) * limit <= (host_limit or math.inf):
            on_host[member.host] += 1
            chosen.append(address)
    return chosen
