"""Carrying a round's copies to their workers as Dask tasks, and their reports back. Nothing here waits."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from queue import SimpleQueue
from typing import Any

import dask
from distributed import Client, Future, KilledWorker

from tallyvec.engine.connection import in_background, require_scheduler
from tallyvec.engine.job import Job, Report
from tallyvec.engine.on_worker import run_copy
from tallyvec.engine.rota import Copy


class Courier:
    def __init__(self, client: Client, jobs: Sequence[Job], wake: Callable[[], None]) -> None:
        """`wake` is called, from any thread, when there is something to collect."""
        self._client = client
        self._jobs = jobs
        self._wake = wake
        self._futures: dict[Copy, Future] = {}
        self._ended: SimpleQueue[Copy] = SimpleQueue()
        self._fetches: dict[futures.Future[Any], list[Copy]] = {}

    def send(self, copies: Sequence[Copy]) -> None:
        """In one message. Each is tied to its worker, so Dask's work stealing leaves it there."""
        if not copies:
            return
        places = {copy.key: [copy.address] for copy in copies}
        with dask.annotate(workers=places.get):
            sent = self._client.map(run_copy, [self._jobs[copy.index] for copy in copies], key=list(places), pure=False)
        for copy, future in zip(copies, sent, strict=True):
            self._futures[copy] = future
            future.add_done_callback(functools.partial(self._on_end, copy))

    def ended(self) -> list[Copy]:
        """The copies that have ended since the last call. Starts to fetch their reports, or raises their errors."""
        ended = [self._ended.get() for _ in range(self._ended.qsize())]
        ended = [copy for copy in ended if copy in self._futures]
        by_worker = defaultdict(list)
        for copy in ended:
            self._raise_failure(self._futures[copy])
            by_worker[copy.address].append(copy)
        for copies in by_worker.values():
            self._fetch(copies)
        return ended

    def reports(self) -> Iterator[tuple[Copy, Report | None]]:
        """Those that have arrived. None stands for one that never will."""
        for fetch in [fetch for fetch in self._fetches if fetch.done()]:
            has_failed = fetch.cancelled() or fetch.exception()
            require_scheduler(self._client)
            found = {} if has_failed else fetch.result().get("data", {})
            for copy in self._fetches.pop(fetch):
                if copy in self._futures:
                    self.withdraw(copy)
                    yield copy, found.get(copy.key)

    def withdraw(self, copy: Copy) -> None:
        """Frees its report on the worker, or stops it at its next request."""
        self._futures.pop(copy).release()

    def close(self) -> None:
        for copy in list(self._futures):
            self.withdraw(copy)

    def _on_end(self, copy: Copy, _future: Future) -> None:
        if copy in self._futures:  # withdrawing it calls this too
            self._ended.put(copy)
            self._wake()

    def _raise_failure(self, future: Future) -> None:
        require_scheduler(self._client)
        if future.status == "error" and not isinstance(future.exception(), KilledWorker):
            future.result()

    def _fetch(self, copies: list[Copy]) -> None:
        # Not Client.gather, which joins calls together: all would then wait for one frozen worker.
        scheduler: Any = self._client.scheduler
        keys = [copy.key for copy in copies]
        fetch = in_background(self._client, lambda: scheduler.gather(keys=keys))
        fetch.add_done_callback(lambda _: self._wake())
        self._fetches[fetch] = copies
