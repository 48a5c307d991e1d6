"""Which of a cluster's workers are there, answer, and have passed their checks. Nothing here waits."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from distributed import Client

from tallyvec.engine.connection import ask_worker, in_background, require_scheduler
from tallyvec.engine.on_worker import Inspection, until_ended, version_finder
from tallyvec.engine.sizing import Member
from tallyvec.errors import ConfigError
from tallyvec.version import __version__

POLL_SECONDS = 0.9  # just under the driver's tick, so that each tick asks
FROZEN_SECONDS = 30.0  # without a heartbeat, which comes every 0.5 to 5 s
MOST_CHECKS = 3  # of a worker that the scheduler lists but cannot call
_WORKERS_NAMED = 10  # in one message


@dataclass
class _Entry:
    member: Member
    heartbeat: float  # by the scheduler's clock; the other times are by the driver's
    heard: float
    free: float  # when it was last neither paused nor busy with a withdrawn copy
    check: Future[str | None] | None = None
    has_passed: bool = False
    withdrawn: list[Future[None]] = field(default_factory=list)


class Roster:
    def __init__(self, client: Client, wake: Callable[[], None]) -> None:
        """`wake` is called, from any thread, when `update` has something to take in."""
        self.polls = 0  # answered so far
        self.members: dict[str, Member] = {}  # in the order of their coming
        self.answering: set[str] = set()
        self.able: set[str] = set()  # those of them that can be relied on for tasks
        self.engaged: set[str] = set()  # paused, or busy with a withdrawn copy
        self.is_scheduler_silent = False
        self._client = client
        self._wake = wake
        self._entries: dict[str, _Entry] = {}
        self._poll: Future[tuple[float, dict[str, Any]]] | None = None
        self._asked = -math.inf
        self._inspection: Inspection | None = None
        self._redact: Callable[[str], str] = str
        self._failed_checks: Counter[str] = Counter()

    def require(self, inspection: Inspection, redact: Callable[[str], str]) -> None:
        """From now on a worker gets no task before it has passed this."""
        self._inspection = inspection
        self._redact = redact
        for entry in self._entries.values():
            entry.check = None
            entry.has_passed = False

    @property
    def unchecked(self) -> set[str]:
        if self._inspection is None:
            return set()
        return {address for address in self.answering if not self._entries[address].has_passed}

    def refresh(self) -> None:
        """Forget any answer that is on its way, and ask at the next update."""
        self._poll = None
        self._asked = -math.inf

    def update(self) -> None:
        """Take in the answers that have come, and ask what is due. Raises for a worker that cannot do the run."""
        require_scheduler(self._client)
        if self._poll and self._poll.done():
            if not self._poll.cancelled() and not self._poll.exception():
                self._take(*self._poll.result())
            self._poll = None
        waited = time.monotonic() - self._asked
        self.is_scheduler_silent = self._poll is not None and waited > FROZEN_SECONDS
        if self._poll is None and waited >= POLL_SECONDS:
            self._asked = time.monotonic()
            self._poll = in_background(self._client, self._list_workers)
            self._poll.add_done_callback(lambda _: self._wake())
        self._check_newcomers()

    def note_withdrawn(self, address: str, keys: Sequence[str]) -> None:
        """These tasks may hold threads of that worker for a while yet."""
        if entry := self._entries.get(address):
            entry.withdrawn.append(ask_worker(self._client, address, until_ended, keys))
            self.engaged.add(address)

    async def _list_workers(self) -> tuple[float, dict[str, Any]]:
        scheduler: Any = self._client.scheduler
        asked = time.monotonic()
        return asked, (await scheduler.identity(n_workers=-1))["workers"]

    def _take(self, asked: float, workers: dict[str, Any]) -> None:
        now = time.monotonic()
        latest = max((worker["last_seen"] for worker in workers.values()), default=0.0)
        self._entries = {address: entry for address, entry in self._entries.items() if address in workers}
        self.engaged = set()
        for address, worker in workers.items():
            member = Member(worker["host"], worker["nthreads"], worker["memory_limit"] or 0)
            entry = self._entries.setdefault(address, _Entry(member, -math.inf, now, now))
            if worker["last_seen"] != entry.heartbeat:
                entry.heartbeat = worker["last_seen"]
                entry.heard = now - (latest - entry.heartbeat)
            entry.withdrawn = [ending for ending in entry.withdrawn if not ending.done()]
            if entry.withdrawn or worker.get("status", "running") not in ("init", "running"):
                self.engaged.add(address)
            else:
                entry.free = now
        self.members = {address: entry.member for address, entry in self._entries.items()}
        self.answering = {address for address, entry in self._entries.items() if asked - entry.heard < FROZEN_SECONDS}
        self.able = {address for address in self.answering if asked - self._entries[address].free < FROZEN_SECONDS}
        self.polls += 1

    def _check_newcomers(self) -> None:
        problems = []
        for address in sorted(self.unchecked):
            entry = self._entries[address]
            if entry.check is None:
                entry.check = self._start_check(address)
            elif entry.check.done() and (problem := self._verdict(address, entry.check)):
                problems.append(f"Worker {address}: {problem}.")
        if problems and not self._is_any_check_pending():
            raise ConfigError(self._redact("\n".join(problems[:_WORKERS_NAMED])))

    def _is_any_check_pending(self) -> bool:
        checks = (self._entries[address].check for address in self.unchecked)
        return any(check and not check.done() for check in checks)

    def _start_check(self, address: str, pause: float = 0.0) -> Future[str | None]:
        async def problem() -> str | None:
            await asyncio.sleep(pause)
            found = (await self._client.run(version_finder(), workers=[address]))[address]
            if found != __version__:
                return f"its tallyvec is {found}, and this one is {__version__}. Install the same version"
            return (await self._client.run(self._inspection, workers=[address]))[address]

        check = in_background(self._client, problem)
        check.add_done_callback(lambda _: self._wake())
        return check

    def _verdict(self, address: str, check: Future[str | None]) -> str | None:
        entry = self._entries[address]
        if not check.cancelled() and not check.exception():
            entry.has_passed = check.result() is None
            return check.result()
        if self._failed_checks[address] >= MOST_CHECKS:
            return f"it could not be checked ({'no answer' if check.cancelled() else check.exception()})"
        self._failed_checks[address] += 1  # most often it has just died, and the next poll says so
        entry.check = self._start_check(address, pause=POLL_SECONDS)
        return None
