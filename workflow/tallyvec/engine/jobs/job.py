"""What happens around a task, in whichever thread or process runs it."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import psutil

from tallyvec.engine.jobs.log_relay import LogLine, LogRelay
from tallyvec.engine.jobs.session import Session, Terms, open_session
from tallyvec.engine.machine import return_free_memory
from tallyvec.engine.progress.running_tasks import Teller
from tallyvec.engine.task import Context, Part, Task
from tallyvec.errors import ConfigError, StorageError
from tallyvec.retries import StoppedError, is_passing, with_retries
from tallyvec.store.layout import NodeFolder
from tallyvec.store.lock import is_held_by
from tallyvec.store.results import Receipt
from tallyvec.store.tracking import TrackedStore
from tallyvec.store.typed import to_json, write_typed
from tallyvec.urls import redact

_MEMORY_SAMPLE_SECONDS = 0.005
# Between two looks at who holds the folder. A look at a remote one costs a request.
_TRUST_SECONDS = 0.5
_REMOTE_TRUST_SECONDS = 20.0
_trusted_until: dict[str, float] = {}  # by holder


@dataclass(frozen=True, repr=False)
class Report:
    """What a job gives back."""

    receipt: Receipt  # its files include the receipt's own
    log: list[LogLine]
    outcome: Any = None  # of a job that stores no receipt
    outputs: dict[Part, Any] = field(default_factory=dict)

    def __sizeof__(self) -> int:
        """Dask shows this, and goes by it when it places tasks and manages memory."""
        return 1000 + sum(block.nbytes for block in self.outputs.values())


def select(report: Report, parts: Iterable[Part]) -> Report:
    """Return the report with only these of its outputs, so that no others travel with it."""
    blocks = {part: part.taken_from(report.outputs) for part in parts}
    return replace(report, outputs={part: np.ascontiguousarray(b) if part.rows else b for part, b in blocks.items()})


@dataclass(frozen=True, eq=False)
class Submitted:
    """A job whose outputs stay where it ran."""

    result: Any  # its `Report`, or on a cluster a future of that
    lane: int
    task: Task[Any]


@dataclass(frozen=True, repr=False)
class Job:
    """A task on its way to a worker. Dask shows its key, its repr and what it raises, so none holds a secret."""

    terms: Terms
    node: str
    task: Task[Any]
    lane: int | None = None  # jobs with one lane use the same arrays, and so are best run by one worker
    sources: Sequence[tuple[Submitted, tuple[Part, ...]]] = ()  # the jobs that made its inputs
    stores_receipt: bool = True
    log: LogRelay = field(default_factory=LogRelay)

    @property
    def group(self) -> str:
        """Its stage and its kind of task, as in `svd-multiply`."""
        return f"{self.node}-{re.sub(r'(?<!^)(?=[A-Z])', '-', type(self.task).__name__).lower()}"

    @property
    def block(self) -> str:
        return NodeFolder.holding(self.task.path).block_name(self.task.path)

    def __repr__(self) -> str:
        return f"{self.group} {self.block}"

    def __call__(self, *sources: Report) -> Report:
        inputs = {part: block for source in sources for part, block in source.outputs.items()}
        try:
            with self.log.collecting() as log:
                self._check_holder()
                session = open_session(self.terms)
                with session.turns:
                    report = with_retries(lambda: self._attempt(session, inputs), _is_passing_io, repr(self))
                return replace(report, log=log)
        except OSError as error:
            message = f"Reading kept failing: {error}. Check the disk or the connection, then run again."
        raise StorageError(redact(message, self.terms.store.options))  # out here, so that it carries no cause

    def _attempt(self, session: Session, inputs: dict[Part, Any]) -> Report:
        started = time.perf_counter()
        gauge = _MemoryGauge()

        def before_request() -> None:
            if session.stop.is_set():
                raise StoppedError
            self._check_holder()
            gauge.sample()

        store = TrackedStore(self.terms.store, before_request)
        before_request()
        teller = Teller(TrackedStore(self.terms.store, before_request, write_behind=False), self.task.path)
        context = Context(store, session.stop, teller, inputs)
        outcome = self.task.run(context)
        store.flush()
        receipt = Receipt(None, dict(store.written), round(time.perf_counter() - started, 4), gauge.highest)
        if self.stores_receipt:
            receipt, outcome = replace(receipt, facts=to_json(outcome)), None
            write_typed(store, NodeFolder.holding(self.task.path).receipt(self.task.path), receipt)
            store.flush()
        return_free_memory(self.terms.trim_above)
        return Report(replace(receipt, files=store.written), [], outcome, context.outputs)

    def _check_holder(self) -> None:
        """Dask lets a running task go on after its run has ended, and it must not write into the next run's work."""
        store, holder = self.terms.store, self.terms.holder
        if not holder or time.monotonic() < _trusted_until.get(holder, 0):
            return
        if not is_held_by(store, holder):
            raise ConfigError(f"A task cannot see the output {store!r}, or another run has taken it.")
        _trusted_until[holder] = time.monotonic() + (_TRUST_SECONDS if store.is_local else _REMOTE_TRUST_SECONDS)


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
