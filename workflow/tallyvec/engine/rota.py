"""Which job of a round goes to which worker, and when it gets a backup. Bookkeeping only: no Dask and no clock."""

import math
import os
import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tallyvec.engine.job import Job
from tallyvec.errors import TallyvecError

# A straggler has run for this long, and for this many times its peers' median.
STRAGGLER_SECONDS = 10.0
STRAGGLER_TIMES = 3
HOMED_STRAGGLER_SECONDS = 30.0  # a backup must first read what the home has in memory
HOMED_STRAGGLER_TIMES = 10
SHORT_SECONDS = 1.0  # for shorter tasks, a worker's wait for the next one matters
SHORT_DEPTH = 2  # copies sent to a lane at one time
HOMED_DEPTH = 16  # no other worker would take them
MOST_LOSSES = 3  # of one job
_PEERS = 100  # the latest, whose median is taken


@dataclass(eq=False)
class Copy:
    """A job that was sent to a worker."""

    index: int
    address: str
    key: str
    started: float | None = None  # when a lane of that worker came free for it
    has_ended: bool = False  # its report is being fetched


class Rota:
    """A *lane* is a thread that the memory allows a task on."""

    def __init__(self, jobs: Sequence[Job], most: int | None) -> None:
        """`most` limits the tasks that run at once."""
        self.unfinished = set(range(len(jobs)))
        self._jobs = jobs
        self._most = most or math.inf
        self._lanes: Mapping[str, int] = {}
        self._owners: Mapping[int, str] = {}
        self._waiting: defaultdict[str | None, deque[int]] = defaultdict(deque)  # by worker; None for any
        self._copies: defaultdict[int, list[Copy]] = defaultdict(list)
        self._queues: defaultdict[str, list[Copy]] = defaultdict(list)  # those that have not ended, in order
        self._seconds: deque[float] = deque(maxlen=_PEERS)
        self._losses: Counter[int] = Counter()

    @property
    def copies(self) -> list[Copy]:
        return [copy for copies in self._copies.values() for copy in copies]

    @property
    def typical_seconds(self) -> float | None:
        return statistics.median(self._seconds) if self._seconds else None

    def admit(self, count: int) -> None:
        """This many jobs have been added to the list. They have no homes."""
        added = range(len(self._jobs) - count, len(self._jobs))
        self.unfinished.update(added)
        self._waiting[None].extend(added)

    def staff(self, lanes: Mapping[str, int], owners: Mapping[int, str], now: float) -> None:
        """Go on with these workers. A copy on any other is left to run, but is not counted on."""
        self._lanes = lanes
        self._owners = owners
        for address in lanes:
            self._start_next(address, now)
        self._waiting.clear()
        for index in sorted(self.unfinished):
            if not self._reliable_copies(index):
                self._waiting[self._owner(index)].append(index)

    def assign(self, now: float, engaged: Collection[str]) -> list[Copy]:
        """The copies to send now. Workers that are `engaged` get only the jobs of their homes."""
        running = sum(min(len(self._queues[address]), lanes) for address, lanes in self._lanes.items())
        sent = []
        for address, waiting in self._openings(engaged):
            takes_a_lane = len(self._queues[address]) < self._lanes[address]
            if takes_a_lane and running >= self._most:
                continue
            running += takes_a_lane
            sent.append(self._add(waiting.popleft(), address, now))
        return sent

    def back_up(self, now: float, engaged: Collection[str]) -> list[Copy]:
        """Second copies, on idle lanes, of stragglers and of what waits behind them."""
        if (typical := self.typical_seconds) is None:
            return []
        sent = []
        for copy in list(self._held_up(now, typical)):
            spare = {address: lanes - len(self._queues[address]) for address, lanes in self._lanes.items()}
            running = sum(lanes - max(spare[address], 0) for address, lanes in self._lanes.items())
            taken = {other.address for other in self._copies[copy.index]}
            idle = [address for address in spare if spare[address] > 0 and address not in {*engaged, *taken}]
            if idle and running < self._most and len(self._reliable_copies(copy.index)) == 1:
                sent.append(self._add(copy.index, max(idle, key=spare.__getitem__), now))
        return sent

    def end(self, copy: Copy, now: float) -> None:
        """It has left its lane."""
        if copy.started is not None:
            self._seconds.append(now - copy.started)
        self._dequeue(copy, now)
        copy.has_ended = True

    def finish(self, copy: Copy, now: float) -> list[Copy]:
        """Its report is in. Returns the job's other copies, to be withdrawn."""
        self.unfinished.remove(copy.index)
        if not self._reliable_copies(copy.index):  # it thawed while its job waited for another worker
            self._waiting[self._owner(copy.index)].remove(copy.index)
        others = [other for other in self._copies.pop(copy.index) if other is not copy]
        for other in others:
            self._dequeue(other, now)
        return others

    def lose(self, copy: Copy, now: float) -> None:
        """No report will come of it."""
        was_relied_on = copy.address in self._lanes
        self._dequeue(copy, now)
        self._copies[copy.index].remove(copy)
        self._losses[copy.index] += copy.started is not None
        if self._losses[copy.index] > MOST_LOSSES:
            raise TallyvecError(
                "Several workers died on one task, most often for lack of memory or of wall time. "
                "Give the workers more, or set a lower compute.memory. Then run again: -v shows the jobs' logs."
            )
        if was_relied_on and not self._reliable_copies(copy.index):
            self._waiting[self._owner(copy.index)].appendleft(copy.index)

    def _openings(self, engaged: Collection[str]) -> Iterator[tuple[str, deque[int]]]:
        """A worker and the jobs that it could take the first of; breadth first, so that work is spread."""
        typical = self.typical_seconds
        depth = SHORT_DEPTH if typical is not None and typical < SHORT_SECONDS else 1
        for address, lanes in self._lanes.items():
            for _ in range(HOMED_DEPTH * lanes - len(self._queues[address])):
                if not self._waiting[address]:
                    break
                yield address, self._waiting[address]
        if not self._waiting[None]:
            return
        places = [
            (place / lanes, address)
            for address, lanes in self._lanes.items()
            if address not in engaged
            for place in range(len(self._queues[address]), depth * lanes)
        ]
        for _, address in sorted(places):
            if self._waiting[None]:
                yield address, self._waiting[None]

    def _held_up(self, now: float, typical: float) -> Iterator[Copy]:
        def straggles(copy: Copy) -> bool:
            if self._jobs[copy.index].home is None:
                patience = max(STRAGGLER_SECONDS, STRAGGLER_TIMES * typical)
            else:
                patience = max(HOMED_STRAGGLER_SECONDS, HOMED_STRAGGLER_TIMES * typical)
            is_late = copy.started is not None and now - copy.started > patience
            return is_late and not self._jobs[copy.index].is_long

        for address, lanes in self._lanes.items():
            queue = self._queues[address]
            stragglers = list(filter(straggles, queue))
            yield from queue if len(stragglers) >= lanes else stragglers

    def _owner(self, index: int) -> str | None:
        home = self._jobs[index].home
        return None if home is None else self._owners.get(home)

    def _reliable_copies(self, index: int) -> list[Copy]:
        return [copy for copy in self._copies.get(index, ()) if copy.address in self._lanes]

    def _add(self, index: int, address: str, now: float) -> Copy:
        copy = Copy(index, address, f"{self._jobs[index].key}-{os.urandom(6).hex()}")
        self._copies[index].append(copy)
        self._queues[address].append(copy)
        self._start_next(address, now)
        return copy

    def _dequeue(self, copy: Copy, now: float) -> None:
        if not copy.has_ended:
            self._queues[copy.address].remove(copy)
            self._start_next(copy.address, now)

    def _start_next(self, address: str, now: float) -> None:
        for copy in self._queues[address][: self._lanes.get(address, 0)]:
            if copy.started is None:
                copy.started = now
