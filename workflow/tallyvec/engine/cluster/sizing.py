"""The cluster that a node plans for, which may be larger than the one that has arrived."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tallyvec.config.keys import ComputeConfig
from tallyvec.engine.budget import ClusterBudget
from tallyvec.engine.machine import auto_memory
from tallyvec.sizes import GB

LEAST_WAYS = 4  # threads planned for where the size is unknown
_LEAST_SHARE = 2 * GB  # of this machine's memory, when it is shared with workers that may never come
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class Member:
    """A worker process."""

    host: str
    threads: int
    memory_limit: int  # 0 for none


@dataclass(frozen=True)
class Order:
    """What a cluster was asked for."""

    processes: int = 0  # 0 for unknown
    together: int = 1  # processes that one batch job starts on one host
    memory: int | None = None  # the most for a process, however many share its host


def order_of(manager: Any) -> Order:
    """`manager` is a client's `cluster`: None for a client that was given an address."""
    together = len((getattr(manager, "new_spec", None) or {}).get("group", ())) or 1
    return Order(len(getattr(manager, "plan", ())), together)


def budget_for(members: Sequence[Member], order: Order, compute: ComputeConfig) -> ClusterBudget:
    """Given an order or `compute.workers`, it is the same for one worker as for all that are like it."""
    threads_each = sum(member.threads for member in members) / len(members)
    if order.memory:  # the run's own cluster
        processes = order.processes
    elif compute.workers:
        processes = max(order.processes, math.ceil(compute.workers / threads_each))
    elif order.processes > 1:
        processes = max(order.processes, len(members))
    else:  # it may be adaptive, or still filling up
        processes = max(len(members), math.ceil(LEAST_WAYS / threads_each))
    ways = compute.workers or round(processes * threads_each)
    processes = max(processes, math.ceil(ways / threads_each))  # no process is planned more tasks than threads

    on_host = Counter(member.host for member in members)
    promised = order.processes
    if compute.workers and processes > promised:  # workers that may never come must not starve those that are there
        promised = max(promised, min(processes, (compute.memory or auto_memory()) // _LEAST_SHARE))

    def limit_of(member: Member) -> int:
        sharing = max(on_host[member.host], order.together, promised if member.host in _LOOPBACK else 0)
        own = member.memory_limit or auto_memory() // sharing
        own = min(own, order.memory or own)
        return min(own, compute.memory // sharing) if compute.memory else own

    return ClusterBudget(min(map(limit_of, members)), processes, ways)


def having_room(members: dict[str, Member], limit: int, host_limit: int | None) -> list[str]:
    """The workers that can each take `limit` bytes. Of too many on one host, those that came first."""
    roomy = []
    on_host: Counter[str] = Counter()
    for address, member in members.items():
        is_large_enough = not member.memory_limit or member.memory_limit >= limit
        if is_large_enough and (on_host[member.host] + 1) * limit <= (host_limit or math.inf):
            on_host[member.host] += 1
            roomy.append(address)
    return roomy
