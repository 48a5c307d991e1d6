"""Choosing where each stage runs, from the config's `compute` section."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from tallyvec.config import Config
from tallyvec.engine.budget import FILE_BYTES, LEAST_ROOM, LocalBudget, slots_for
from tallyvec.engine.executors import Executor, Processes, Threads
from tallyvec.engine.machine import auto_memory, auto_workers
from tallyvec.engine.progress import Progress
from tallyvec.engine.stage import Stage
from tallyvec.errors import ConfigError
from tallyvec.urls import is_in_memory, links, redact

_LOCAL = ("auto", "threads", "processes")


@contextlib.contextmanager
def placement(config: Config, files: int, client: Any, progress: Progress) -> Iterator[Callable[[Stage], Executor]]:
    """A function from a stage to its executor."""
    compute = config.compute
    if client is not None or compute.scheduler not in _LOCAL:
        from tallyvec.engine.cluster import Cluster, connect

        with contextlib.nullcontext(client) if client else connect(config.locate(compute.scheduler)) as connected:
            cluster = Cluster(connected, compute.memory, compute.workers, progress.say)
            yield lambda _stage: cluster
        return

    in_memory = list(filter(is_in_memory, [*config.corpus.paths, config.output]))
    if in_memory and compute.scheduler == "processes":
        raise ConfigError(
            f"compute.scheduler: other processes cannot see {redact(in_memory[0])}, which is in this one's memory. "
            "Use threads, or keep the files on a disk."
        )
    limit = compute.memory or auto_memory()
    workers = compute.workers or auto_workers()
    budget = LocalBudget(limit, workers, reserved=FILE_BYTES * files)
    threads = Threads(budget)
    processes = Processes(budget)
    # All the readers of an archive in memory share one position in it.
    readers = Threads(replace(budget, workers=1)) if any(len(links(url)) > 1 for url in in_memory) else threads

    def executor_for(stage: Stage) -> Executor:
        if in_memory:
            return threads if stage.inputs else readers
        if compute.scheduler == "auto":
            pays = stage.holds_gil and slots_for(processes.budget, max(LEAST_ROOM, stage.least_room(0))) > 1
            return processes if pays else threads
        return processes if compute.scheduler == "processes" else threads

    yield executor_for
