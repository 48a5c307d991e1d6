"""Running jobs on a dask.distributed cluster.

The driver chooses each job's worker, as only it knows the homes and which workers have passed their checks.
It waits in one place, `_passes`, and never on a call: any worker, or the scheduler, may be frozen.
"""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures

from distributed import Client

from tallyvec.config import ComputeConfig
from tallyvec.engine.budget import ClusterBudget
from tallyvec.engine.connection import SchedulerGoneError, ask_worker, connect, require_scheduler
from tallyvec.engine.courier import Courier
from tallyvec.engine.demand import Demand
from tallyvec.engine.executors import MoreJobs, OnDone, WorkerCheck
from tallyvec.engine.homes import settle
from tallyvec.engine.job import Job, Report
from tallyvec.engine.on_worker import Inspection
from tallyvec.engine.roster import Roster
from tallyvec.engine.rota import Rota
from tallyvec.engine.session import close_session
from tallyvec.engine.sizing import Order, budget_for, having_room, order_of
from tallyvec.engine.vigil import Vigil
from tallyvec.errors import TallyvecError
from tallyvec.sizes import format_size
from tallyvec.store.folder import Store
from tallyvec.urls import redact

__all__ = ["Cluster", "connect"]

TICK_SECONDS = 1.0
RELEASE_SECONDS = 3.0
BACKLOG_SECONDS = 60.0  # of waiting work, for each thread asked of an adaptive cluster beyond the plan

logger = logging.getLogger(__name__)


class Cluster:
    name = "a Dask cluster"
    outlives_run = True
    has_peers = True

    def __init__(
        self,
        client: Client,
        compute: ComputeConfig,
        say: Callable[[str], None],
        tend: Callable[[], None],
        order: Order | None = None,
    ) -> None:
        """`tend` is called about once a second while the run waits for the cluster. It may raise.

        `order` is for a client that does not know what its cluster was asked for.
        """
        self._client = client
        self._compute = compute
        self._say = say
        self._tend = tend
        self._order = order
        self._news = threading.Event()
        self._roster = Roster(client, self._news.set)
        self._demand = Demand(client)
        self._next_tick = -math.inf
        # These last for one node.
        self._budget: ClusterBudget | None = None
        self._owners: dict[int, str] = {}
        self._used: set[str] = set()
        self._left_out: set[str] = set()

    @property
    def budget(self) -> ClusterBudget:
        """For the cluster that is expected at the start of a node. One worker must be there, to show its size."""
        if self._budget is None:
            self._await_workers()
            members = list(self._roster.members.values())
            self._budget = budget_for(members, self._order or order_of(self._client.cluster), self._compute)
        return self._budget

    def check(self, store: Store, holder: str, checks: Sequence[WorkerCheck]) -> None:
        """Workers that join or thaw later are checked then."""
        self._roster.require(Inspection(store, holder, checks), lambda text: redact(text, store.options))
        self._await_workers()

    def run(self, jobs: Sequence[Job], slots: int, on_done: OnDone, more: MoreJobs | None = None) -> None:
        if not jobs:
            return
        jobs = list(jobs)  # one list for the rota and the courier, which may grow
        rota = Rota(jobs, self._compute.workers)
        with self._blaming_the_scheduler(), contextlib.closing(Courier(self._client, jobs, self._news.set)) as courier:
            self._run(jobs, rota, courier, on_done, more or list)

    def release(self, store: Store) -> None:
        used = self._used & self._roster.members.keys()
        self._budget = None
        self._owners = {}
        self._used = set()
        self._left_out = set()
        with contextlib.suppress(SchedulerGoneError):  # a cluster that has gone holds nothing
            calls = {address: ask_worker(self._client, address, close_session, store.url) for address in used}
            futures.wait([calls[address] for address in used & self._roster.answering], RELEASE_SECONDS)

    def _await_workers(self) -> None:
        """Until a new list of the workers has one that answers, and all that answer are checked."""
        roster = self._roster
        vigil = Vigil(self._say, self._compute.wait)
        polls = roster.polls
        roster.refresh()
        with self._blaming_the_scheduler():
            for is_tick in self._passes():
                is_fresh = roster.polls > polls
                if is_fresh and roster.answering and not roster.unchecked:
                    return
                if is_fresh and not roster.answering:
                    self._demand.ask(1)
                if is_fresh or (is_tick and roster.is_scheduler_silent):
                    vigil.keep(self._lack(), lambda: f"the checks of {len(roster.unchecked)} workers")

    def _run(self, jobs: list[Job], rota: Rota, courier: Courier, on_done: OnDone, more: MoreJobs) -> None:
        vigil = Vigil(self._say, self._compute.wait)
        homes = {job.home for job in jobs if job.home is not None}
        limit = self.budget.worker_limit
        lanes: dict[str, int] | None = None
        polls = self._roster.polls
        for is_tick in self._passes():
            now = time.monotonic()
            for copy in courier.ended():
                rota.end(copy, now)
            found = self._lanes(limit, jobs[0].terms.slots)
            if found != lanes:
                lanes = found
                self._owners = settle(self._owners, homes, lanes) if lanes else self._owners
                self._used |= lanes.keys()
                rota.staff(lanes, self._owners, now)
            if polls != self._roster.polls:
                polls = self._roster.polls
                self._give_up_on_the_departed(rota, courier, now)
            arrived = self._collect(rota, courier, now)
            courier.send(rota.assign(now, self._roster.engaged))
            for index, report in arrived:  # after the workers have their next jobs
                on_done(index, report)
                vigil.note_progress()
            if added := more():
                jobs += added
                rota.admit(len(added))
                self._news.set()
            if is_tick:
                self._demand.ask(self._threads_wanted(rota))
            if not rota.unfinished:
                return
            if is_tick:
                self._back_up(rota, courier, now)
                vigil.keep(self._lack(limit), lambda: _awaited(rota))

    def _passes(self) -> Iterator[bool]:
        """Yields at once, then whenever there is news, and at least once a tick. True marks a tick."""
        while True:
            self._news.clear()
            is_tick = time.monotonic() >= self._next_tick
            if is_tick:
                self._next_tick = time.monotonic() + TICK_SECONDS
                self._tend()
            self._roster.update()
            yield is_tick
            self._news.wait(self._next_tick - time.monotonic())

    @contextlib.contextmanager
    def _blaming_the_scheduler(self) -> Iterator[None]:
        """A client whose scheduler has gone raises errors of many kinds."""
        try:
            yield
        except Exception as error:
            if not isinstance(error, TallyvecError):
                require_scheduler(self._client)
            raise

    def _lanes(self, limit: int, slots: int) -> dict[str, int]:
        """How many tasks each worker runs at once, for those that can be given any."""
        roster = self._roster
        roomy = having_room(roster.members, limit, self._compute.memory)
        for address in sorted(roster.members.keys() - roomy - self._left_out):
            self._left_out.add(address)
            self._say(f"worker {address} sits this stage out: the stage was planned for {format_size(limit)} a process")
        ready = roster.able - roster.unchecked
        return {address: min(slots, roster.members[address].threads) for address in roomy if address in ready}

    def _collect(self, rota: Rota, courier: Courier, now: float) -> list[tuple[int, Report]]:
        arrived = []
        for copy, report in courier.reports():
            if report is None:
                rota.lose(copy, now)
                continue
            arrived.append((copy.index, report))
            for other in rota.finish(copy, now):
                courier.withdraw(other)
                if other.started is not None and not other.has_ended:
                    self._roster.note_withdrawn(other.address, [other.key])
        return arrived

    def _give_up_on_the_departed(self, rota: Rota, courier: Courier, now: float) -> None:
        for copy in rota.copies:
            if copy.address not in self._roster.members:
                logger.info("%s: its worker %s has left", copy.key, copy.address)
                courier.withdraw(copy)
                rota.lose(copy, now)

    def _back_up(self, rota: Rota, courier: Courier, now: float) -> None:
        backups = rota.back_up(now, self._roster.engaged)
        for copy in backups:
            logger.info("%s: a backup on %s, as the first copy is slow", copy.key, copy.address)
        courier.send(backups)

    def _threads_wanted(self, rota: Rota) -> int:
        """Those that were planned for, and more for a long backlog."""
        left = len(rota.unfinished)
        for_backlog = min(left, math.ceil(left * (rota.typical_seconds or 0) / BACKLOG_SECONDS))
        return self._compute.workers or max(self.budget.workers, for_backlog)

    def _lack(self, limit: int = 0) -> str | None:
        """What is awaited, where no worker could take a task."""
        roster = self._roster
        if roster.is_scheduler_silent:
            return "the Dask scheduler to answer"
        if not roster.members:
            return "a worker to join the cluster"
        if not roster.answering:
            return f"a worker to answer ({len(roster.members)} seem frozen)"
        if not roster.able:
            return f"a worker to go on ({len(roster.answering)} are paused, as for lack of memory, or stuck in a task)"
        if roster.answering.isdisjoint(having_room(roster.members, limit, self._compute.memory)):
            return f"a worker with {format_size(limit)} of memory"
        return None


def _awaited(rota: Rota) -> str:
    running = [copy for copy in rota.copies if copy.started is not None]
    if not running:
        return f"a worker to take a task ({len(rota.unfinished)} left): each is paused, busy or being checked"
    oldest = min(running, key=lambda copy: copy.started or 0)
    return f"the task {oldest.key} on {oldest.address}, the oldest of {len(rota.unfinished)}"
