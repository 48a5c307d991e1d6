"""Jobs run on a cluster as Dask futures. Dask places them, moves their inputs, and runs lost ones again.

Most jobs read and write only the store, and are plain `client.map` calls. Three things are added:

- The SVD's jobs leave arrays in memory. Those that use the same arrays share a number, their lane, and prefer one
  worker, with `allow_other_workers=True`.
- Dask sends a result whole, and keeps each copy. So a `select` task first cuts out the rows that another worker needs.
- A worker declines jobs if it cannot see the files, or has too little memory: see `workers` and `on_worker`.
"""

import contextlib
import itertools
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import replace
from typing import Any
from weakref import WeakSet

import dask
from distributed import Client, Future, KilledWorker, as_completed, get_worker

from tallyvec.config.keys import ComputeConfig
from tallyvec.engine.budget import ClusterBudget
from tallyvec.engine.cluster.connection import require_scheduler
from tallyvec.engine.cluster.on_worker import Inspection, run_job
from tallyvec.engine.cluster.sizing import RequestedSize, WorkerInfo, budget_for, requested_size
from tallyvec.engine.cluster.workers import ANSWER_SECONDS, Workers, in_thread
from tallyvec.engine.jobs.executor import Executor, MoreJobs, OnDone, StrandedError, WorkerCheck
from tallyvec.engine.jobs.job import Job, Report, Submitted, select
from tallyvec.engine.jobs.session import close_session
from tallyvec.engine.task import BlockKey
from tallyvec.errors import ConfigError, TallyvecError
from tallyvec.store.documents import digest
from tallyvec.store.folder import Store

_LOOK_SECONDS = 0.002  # between polls for finished tasks, as `as_completed` cannot wait for a limited time
_ASK_SECONDS = 0.05  # between requests for further jobs
_JOBS_PER_MESSAGE = 64
_LEAST_SHARE = 0.25  # of a result's blocks; with fewer wanted, a task that cuts them out costs less than sending all


class Cluster(Executor):
    name = "a Dask cluster"
    is_cluster = True

    def __init__(
        self,
        client: Client,
        compute: ComputeConfig,
        say: Callable[[str], None],
        on_poll: Callable[[], None] = lambda: None,
        requested: RequestedSize | None = None,
    ) -> None:
        """`on_poll` is called about once a second, and may raise. `requested` is what the cluster was asked for."""
        self._client = client
        self._compute = compute
        self._requested = requested
        self._workers = Workers(client, compute, say, on_poll)
        self._last_seen: list[WorkerInfo] = []  # a node plans for these while the cluster is empty
        self._budget: ClusterBudget | None = None  # of the present node
        self._lanes: list[str] = []  # each lane's worker
        self._preferred: set[str] = set()  # the workers that any of the present node's tasks prefers
        self._futures: WeakSet[Future] = WeakSet()

    @property
    def budget(self) -> ClusterBudget:
        """Return the memory and the threads that the next node may plan for, judging by the present workers."""
        if self._budget is None:
            self._workers.begin_stage(memory=0)
            self._workers.poll()
            self._last_seen = list(self._workers.members.values()) or self._last_seen or self._first_workers()
            requested = self._requested or requested_size(self._client.cluster)
            self._budget = budget_for(self._last_seen, requested, self._compute)
            self._workers.begin_stage(self._budget.worker_limit)
            self.rebalance()
        return self._budget

    def check(self, store: Store, holder: str, checks: Sequence[WorkerCheck]) -> None:
        # One plugin for each output, so that the next run replaces what a killed one left.
        name = f"tallyvec-check-{digest(store.url)}"
        self._workers.check(Inspection(store, holder, checks), name)
        self._budget = None

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None = None) -> None:
        """Submit all the jobs at once, unless `compute.workers` limits them. Each worker keeps to its own slots."""
        waiting = deque(jobs)
        running: dict[Future, Job] = {}
        finished = self._as_completed([])
        token = _token()
        spare_lanes = itertools.count()

        def start(batch: list[Job], token: str) -> None:
            submitted = self._map(batch, token)
            running.update(zip(submitted, batch, strict=True))
            finished.update(submitted)

        while waiting or running:
            free = self._compute.workers - len(running) if self._compute.workers else len(waiting)
            start([waiting.popleft() for _ in range(min(free, len(waiting)))], token)
            for future, report in self._next_results(finished, _ASK_SECONDS):
                job = running.pop(future)
                future.release()  # or Dask would compute it again if its worker left
                if report is None:  # its worker declined it; with a lane, it prefers one that will not
                    self.rebalance()
                    start([replace(job, lane=next(spare_lanes) if job.lane is None else job.lane)], _token())
                else:
                    on_done(job, report)
            waiting.extend(more() if more else ())

    def submit(self, jobs: Sequence[Job], slots: int) -> list[Future]:
        return self._map(jobs, _token())

    def gather(self, submitted: Sequence[Submitted]) -> list[Report]:
        wanted = self._select([(maker, ()) for maker in submitted], "report")  # no block comes to the driver
        finished = self._as_completed(wanted)
        reports: dict[Future, Report] = {}
        while len(reports) < len(wanted):
            reports.update(self._next_results(finished))
        return [reports[future] for future in wanted]

    def worker_of(self, lane: int | None) -> str | None:
        return self._lanes[lane % len(self._lanes)] if self._lanes and lane is not None else None

    def rebalance(self) -> bool:
        """Deal the lanes to the workers in turn, one for each thread, and tell whether any lane has moved."""
        turns = itertools.zip_longest(*([address] * info.threads for address, info in self._workers.usable.items()))
        before, self._lanes = self._lanes, [at for turn in turns for at in turn if at][: self._compute.workers]
        return self._lanes != before

    def release(self, store: Store) -> None:
        self._budget = None
        self._preferred = set()
        self._release_futures()
        if self._client.status == "running" and (workers := list(self._workers.usable)):
            closing = in_thread(self._client.run, close_session, store.url, workers=workers, on_error="ignore")
            futures.wait([closing], ANSWER_SECONDS)

    def close(self) -> None:
        self._release_futures()
        self._workers.close()

    def _release_futures(self) -> None:
        """Cancel the run's tasks. After an error, its traceback would otherwise keep their futures alive."""
        for future in list(self._futures):
            future.release()

    def _first_workers(self) -> list[WorkerInfo]:
        """Wait for a worker. An adaptive cluster starts one only when a task waits, so a task asks for its size."""

        def describe_worker() -> tuple[str, int, int]:  # local, as the worker may lack tallyvec
            worker = get_worker()
            return worker.ip, worker.state.nthreads, worker.memory_manager.memory_limit or 0

        self._futures.add(future := self._client.submit(describe_worker, pure=False))
        [(_, description)] = self._next_results(self._as_completed([future]))
        self._workers.poll()
        return list(self._workers.members.values()) or [WorkerInfo(*description)]

    def _map(self, jobs: Sequence[Job], token: str) -> list[Future]:
        """Submit jobs, with their inputs as futures. From another worker a job gets only the rows that it reads."""
        if not jobs:
            return []
        to_cut = {source: None for job in jobs for source in job.sources if not self._takes_whole(job, *source)}
        cut = dict(zip(to_cut, self._select(list(to_cut), "select"), strict=True))
        inputs = [
            [source[0].result if self._takes_whole(job, *source) else cut[source] for source in job.sources]
            for job in jobs
        ]
        keys = [(f"{job.group}-{token}", job.block) for job in jobs]
        arguments = [replace(job, sources=()) for job in jobs], [self._workers.requirements] * len(jobs), inputs
        return self._client_map(run_job, arguments, keys, [job.lane for job in jobs], batch_size=_JOBS_PER_MESSAGE)

    def _select(self, wanted: Sequence[tuple[Submitted, tuple[BlockKey, ...]]], action: str) -> list[Future]:
        """Submit tasks that cut blocks out of results, on the workers that have them. They run first."""
        if not wanted:
            return []
        makers, blocks = zip(*wanted, strict=True)
        node = makers[0].result.key[0].partition("-")[0]
        name = f"{node}-{action}-{_token()}"
        keys = [(name, number) for number in range(len(wanted))]
        arguments = [maker.result for maker in makers], list(map(frozenset, blocks))
        return self._client_map(select, arguments, keys, [maker.lane for maker in makers], priority=1)

    def _takes_whole(self, job: Job, maker: Submitted, blocks: Sequence[BlockKey]) -> bool:
        """Tell whether a job takes another's whole result, or only a selection of its blocks.

        Dask keeps a copy of a result on every worker that it was sent to, so a long-lived result must not be sent.
        """
        if self.worker_of(maker.lane) == self.worker_of(job.lane):
            return True
        task: Any = maker.task
        wanted = sum(key.rows is None for key in blocks)
        return getattr(task, "is_short_lived", False) and wanted >= _LEAST_SHARE * len(task.outputs)

    def _client_map(
        self, call: Any, arguments: Sequence[Any], keys: list[Any], lanes: Sequence[int | None], **options: Any
    ) -> list[Future]:
        """Call `client.map`, with a preference for each lane's worker. Dask may still choose another."""
        workers = {key: list(filter(None, [self.worker_of(lane)])) for key, lane in zip(keys, lanes, strict=True)}
        self._preferred.update(*workers.values())
        require_scheduler(self._client)
        preference = {"workers": workers.get, "allow_other_workers": True} if any(workers.values()) else {}
        with dask.annotate(**preference):
            submitted = self._client.map(call, *arguments, key=keys, pure=False, **options)
        self._futures.update(submitted)
        return submitted

    def _as_completed(self, submitted: Sequence[Future]) -> as_completed:
        return as_completed(submitted, loop=self._client.loop, with_results=True, raise_errors=False)

    def _next_results(self, finished: as_completed, timeout: float = float("inf")) -> list[tuple[Future, Any]]:
        """Wait for some tasks to end, and follow the workers meanwhile. A task's error is raised here."""
        deadline = time.monotonic() + timeout
        results: list[tuple[Future, Any]] = []
        while not results and time.monotonic() < deadline:
            self._workers.poll_if_due()
            if self._workers.have_all_gone(self._preferred):
                # If a task once finds no worker at all, Dask waits for its preferred one despite `allow_other_workers`.
                raise StrandedError
            if not finished.has_ready():
                time.sleep(_LOOK_SECONDS)
            for future, result in finished.next_batch(block=False):
                if _has_failed(result):
                    self._retry_or_raise(future, result)
                    finished.add(future)
                else:
                    self._workers.note_progress()
                    results.append((future, result))
        return results

    def _retry_or_raise(self, future: Future, result: Any) -> None:
        """Retry a failed task if its worker was at fault, and has been retired for it. Otherwise raise."""
        require_scheduler(self._client)
        if isinstance(result, BaseException):
            raise TallyvecError("The run's tasks were cancelled on the cluster. Run again: finished ones are kept.")
        _, error, traceback = result
        if isinstance(error, KilledWorker):
            raise TallyvecError(
                f"Several workers died on the task {error.task}, most often for lack of memory or of wall time. "
                "Give the workers more, or set a lower compute.memory. Then run again: -v shows the jobs' logs."
            )
        if isinstance(error, RuntimeError) and "deserialization of the task graph" in str(error):
            raise ConfigError(
                "The Dask scheduler cannot read the run's tasks. Start it where the same version of tallyvec "
                "is installed, with the packages that the workers have."
            ) from error
        if not (hasattr(error, "worker") and self._workers.is_unfit(error.worker)):
            raise error.with_traceback(traceback)
        # Dask's client trips over a failed input whose future is gone. The scheduler has retried it by then.
        with contextlib.suppress(KeyError):
            future.retry()


def _has_failed(result: Any) -> bool:
    """Tell from what `as_completed` gave whether a task failed. Retrying one future can change another's status."""
    return isinstance(result, BaseException) or (isinstance(result, tuple) and isinstance(result[1], BaseException))


def _token() -> str:
    """Return a random token that starts with a digit, as Dask groups keys by their words up to the first digit."""
    return f"0{os.urandom(6).hex()}"
