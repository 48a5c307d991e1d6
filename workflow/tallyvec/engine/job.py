"""What happens around a task, in whichever thread or process runs it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import psutil

from tallyvec.engine.log_relay import LogLine, LogRelay
from tallyvec.engine.machine import return_free_memory
from tallyvec.engine.peers import NoPeers, Peers
from tallyvec.engine.session import Session, Terms, cache_of, open_session
from tallyvec.engine.task import Context, Task
from tallyvec.engine.underway import Teller
from tallyvec.errors import ConfigError, StorageError
from tallyvec.retries import StoppedError, is_passing, with_retries
from tallyvec.store.layout import NodeFolder
from tallyvec.store.lock import is_held_by
from tallyvec.store.results import Receipt
from tallyvec.store.tracking import TrackedStore
from tallyvec.store.typed import to_json, write_typed
from tallyvec.urls import redact
from tallyvec.version import __version__

_MEMORY_SAMPLE_SECONDS = 0.005
_TRUST_SECONDS = 10.0  # between two looks at who holds a remote folder, each of which costs requests
_trusted_until: dict[str, float] = {}  # by holder


@dataclass(frozen=True)
class Report:
    """What a job sends back."""

    receipt: Receipt  # its files include the receipt's own
    log: list[LogLine]
    outcome: Any = None  # of a fleeting job, as it is


class Job:
    """A task on its way to a worker. Dask shows its key, its repr and what it raises, so none holds a secret."""

    def __init__(self, terms: Terms, node: str, task: Task[Any], home: int | None = None) -> None:
        """A job with a `home` is fleeting: it stores no receipt. A cluster sends all of one home to one worker."""
        self.home = home
        self.is_long: bool = getattr(task, "is_long", False)  # by its nature, and so no straggler
        self.terms = terms
        self.task = task
        self._folder = NodeFolder.holding(task.path)
        self._log = LogRelay()
        action = re.sub(r"(?<!^)(?=[A-Z])", "_", type(task).__name__).lower()
        self.key = f"{node}-{action.replace('_', '-')}-{self._folder.block_name(task.path).replace('/', '-')}"

    def __repr__(self) -> str:
        return self.key

    def __call__(self, is_wanted: Callable[[], bool] = lambda: True) -> Report:
        """Stops at its next request once `is_wanted` says no, as when another copy has finished."""
        try:
            with self._log.collecting() as log:
                if not is_wanted():  # before its session can displace a later one
                    raise StoppedError
                self._check_version()
                self._check_holder()
                session = open_session(self.terms)
                with session.turns:
                    receipt, outcome = with_retries(lambda: self._attempt(session, is_wanted), _is_passing_io, self.key)
                return Report(receipt, log, outcome)
        except OSError as error:
            message = f"Reading kept failing: {error}. Check the disk or the connection, then run again."
        raise StorageError(redact(message, self.terms.store.options))  # out here, so that it carries no cause

    def _attempt(self, session: Session, is_wanted: Callable[[], bool]) -> tuple[Receipt, Any]:
        started = time.perf_counter()
        gauge = _MemoryGauge()

        def before_request() -> None:
            if session.stop.is_set() or not is_wanted():
                raise StoppedError
            gauge.sample()

        store = TrackedStore(self.terms.store, before_request)
        before_request()
        teller = Teller(TrackedStore(self.terms.store, before_request, write_behind=False), self.task.path)
        outcome = self.task.run(Context(store, session.cache, session.stop, self._peers(), teller))
        store.flush()
        receipt = Receipt(None, dict(store.written), round(time.perf_counter() - started, 4), gauge.highest)
        if self.home is None:
            receipt, outcome = replace(receipt, facts=to_json(outcome)), None
            write_typed(store, self._folder.receipt(self.task.path), receipt)
            store.flush()
        return_free_memory(self.terms.trim_above)
        return replace(receipt, files=store.written), outcome

    def _peers(self) -> Peers | None:
        if not self.terms.direct:
            return None
        if not self.terms.holder:
            return NoPeers()
        from tallyvec.engine.dask_peers import DaskPeers

        return DaskPeers(self.terms.store.url, cache_of)

    def _check_version(self) -> None:
        """A worker may have joined since the run checked them all."""
        if self.terms.version != __version__:
            raise ConfigError(f"A worker has tallyvec {__version__}, not {self.terms.version}. Install the same one.")

    def _check_holder(self) -> None:
        store, holder = self.terms.store, self.terms.holder
        if not holder or time.monotonic() < _trusted_until.get(holder, 0):
            return
        if not is_held_by(store, holder):
            raise ConfigError(f"A worker cannot see the output {store!r}, or another run has taken it.")
        if not store.is_local:
            _trusted_until[holder] = time.monotonic() + _TRUST_SECONDS


def _is_passing_io(error: Exception) -> bool:
    return isinstance(error, OSError) and is_passing(error)


class _MemoryGauge:
    """The process's RSS at a task's requests to the store, which is when it holds its input and its output."""

    def __init__(self) -> None:
        self.highest = 0
        self._process = psutil.Process()
        self._next_sample = 0.0

    def sample(self) -> None:
        if (now := time.monotonic()) >= self._next_sample:
            self._next_sample = now + _MEMORY_SAMPLE_SECONDS
            self.highest = max(self.highest, self._process.memory_info().rss)
