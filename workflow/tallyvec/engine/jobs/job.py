"""A job wraps a task with retries, logging and its receipt, in whichever thread or process runs it."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tallyvec.engine.jobs.log_relay import LogLine, LogRelay
from tallyvec.engine.jobs.session import Session, SessionSettings, open_session
from tallyvec.engine.machine import resident_memory, return_free_memory
from tallyvec.engine.progress.running_tasks import ProgressWriter
from tallyvec.engine.task import BlockKey, Context, Task
from tallyvec.errors import ConfigError, StorageError
from tallyvec.retries import StoppedError, is_transient, with_retries
from tallyvec.store.documents import to_json, write_document
from tallyvec.store.layout import NodeFolder
from tallyvec.store.lock import is_locked_by
from tallyvec.store.results import Receipt
from tallyvec.store.tracking import TrackedStore
from tallyvec.urls import redact

_MEMORY_SAMPLE_SECONDS = 0.005
# Seconds between two checks of the output's lock. On a remote store, each check costs a request.
_TRUST_SECONDS = 0.5
_REMOTE_TRUST_SECONDS = 20.0
_trusted_until: dict[str, float] = {}  # by the lock's token


@dataclass(frozen=True, repr=False)
class Report:
    """A report is what a finished job returns to the driver."""

    receipt: Receipt  # its files include the receipt's own
    log: list[LogLine]
    outcome: Any = None  # of a job that stores no receipt
    outputs: dict[BlockKey, Any] = field(default_factory=dict)

    def __sizeof__(self) -> int:
        """Count the arrays too, as Dask uses this size to place tasks and to manage memory."""
        return 1000 + sum(block.nbytes for block in self.outputs.values())


def select(report: Report, keys: Iterable[BlockKey]) -> Report:
    """Return the report with only these blocks of its outputs, so that no others are sent with it."""
    blocks = {key: key.taken_from(report.outputs) for key in keys}
    return replace(report, outputs={key: np.ascontiguousarray(b) if key.rows else b for key, b in blocks.items()})


@dataclass(frozen=True, eq=False)
class Submitted:
    """This is the driver's handle on a started job, whose outputs stay in the memory of its worker."""

    result: Any  # its `Report`, or on a cluster a future of that
    lane: int
    task: Task[Any]


@dataclass(frozen=True, repr=False, eq=False)
class Job:
    """A job carries a task to a worker. Dask shows its key, its repr and its errors, so none may hold a secret."""

    settings: SessionSettings
    node: str
    task: Task[Any]
    lane: int | None = None  # jobs with one lane use the same arrays, and so are best run by one worker
    sources: Sequence[tuple[Submitted, tuple[BlockKey, ...]]] = ()  # the jobs that made its inputs
    stores_receipt: bool = True
    log: LogRelay = field(default_factory=LogRelay)

    @property
    def group(self) -> str:
        """Name the stage and the kind of task, as in `svd-multiply`."""
        kind = re.sub(r"(?<!^)(?=[A-Z])", "-", type(self.task).__name__).lower()
        return f"{self.node}-{kind.removeprefix(f'{self.node}-')}"

    @property
    def block(self) -> str:
        """Name the part of the work that the task does, as in `ppmi/rows-0-26`."""
        return NodeFolder.containing(self.task.path).block_name(self.task.path)

    def __repr__(self) -> str:
        return f"{self.group} {self.block}"

    def __call__(self, *sources: Report) -> Report:
        inputs = {key: block for source in sources for key, block in source.outputs.items()}
        try:
            with self.log.collecting() as log:
                self._check_holder()
                session = open_session(self.settings)
                with session.turns:
                    report = with_retries(lambda: self._attempt(session, inputs), _is_transient_io, repr(self))
                return replace(report, log=log)
        except OSError as error:
            message = f"Reading kept failing: {error}. Check the disk or the connection, then run again."
        raise StorageError(redact(message, self.settings.store.options))  # out here, so that it carries no cause

    def _attempt(self, session: Session, inputs: dict[BlockKey, Any]) -> Report:
        started = time.perf_counter()
        gauge = _MemoryGauge()

        def before_request() -> None:
            if session.stop.is_set():
                raise StoppedError
            self._check_holder()
            gauge.sample()

        store = TrackedStore(self.settings.store, before_request)
        before_request()
        progress = ProgressWriter(TrackedStore(self.settings.store, before_request, write_behind=False), self.task.path)
        context = Context(store, session.stop, progress, inputs)
        outcome = self.task.run(context)
        store.flush()
        receipt = Receipt(None, dict(store.written), round(time.perf_counter() - started, 4), gauge.highest)
        if self.stores_receipt:
            receipt, outcome = replace(receipt, facts=to_json(outcome)), None
            write_document(store, NodeFolder.containing(self.task.path).receipt(self.task.path), receipt)
            store.flush()
        return_free_memory(self.settings.trim_above)
        return Report(replace(receipt, files=store.written), [], outcome, context.outputs)

    def _check_holder(self) -> None:
        """Raise if another run has taken the output. Dask lets a running task go on after its own run has ended."""
        store, holder = self.settings.store, self.settings.holder
        if not holder or time.monotonic() < _trusted_until.get(holder, 0):
            return
        if not is_locked_by(store, holder):
            raise ConfigError(f"A task cannot see the output {store!r}, or another run has taken it.")
        _trusted_until[holder] = time.monotonic() + (_TRUST_SECONDS if store.is_local else _REMOTE_TRUST_SECONDS)


def _is_transient_io(error: Exception) -> bool:
    return isinstance(error, OSError) and is_transient(error)


class _MemoryGauge:
    """A gauge samples the process's RSS when a task uses the store, as it then holds both its input and its output."""

    def __init__(self) -> None:
        self.highest = 0
        self._next_sample = 0.0

    def sample(self) -> None:
        if (now := time.monotonic()) >= self._next_sample:
            self._next_sample = now + _MEMORY_SAMPLE_SECONDS
            self.highest = max(self.highest, resident_memory())
