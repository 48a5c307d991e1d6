"""What happens around a task, in whichever thread or process runs it."""

import contextlib
import gc
import threading
from dataclasses import dataclass
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from tallyvec.corpus.tokenizers.segmenters import release_segmenters
from tallyvec.engine.machine import return_free_memory
from tallyvec.errors import ConfigError, StorageError, TallyvecError
from tallyvec.store.cache import Cache
from tallyvec.store.documents import Json, write_document
from tallyvec.store.folder import StoppedError, Store, is_passing, with_retries
from tallyvec.store.lock import is_held_by
from tallyvec.store.records import record_key
from tallyvec.urls import redact
from tallyvec.version import __version__


class Task(Protocol):
    """A small value that reads the store, calls a kernel and writes the store.

    Its path is its identity: two tasks with one path write the same files.
    """

    @property
    def path(self) -> str: ...

    def run(self, store: Store) -> Json | None:
        """Do the work, and return the few facts that the stage needs."""


@dataclass(frozen=True)
class Terms:
    """What a process needs to know to run a stage's tasks."""

    store: Store
    session: str  # a process keeps its cache for as long as this stays the same
    slots: int
    cache_bytes: int
    trim_above: int
    holder: str | None = None  # given where a task may outlive its run, as on a cluster
    version: str = __version__


class _Session:
    def __init__(self, terms: Terms) -> None:
        self.name = terms.session
        self.cache = Cache(terms.cache_bytes)
        self.turns = threading.Semaphore(terms.slots)
        self.stop = threading.Event()


_sessions: dict[str, _Session] = {}
_sessions_lock = threading.RLock()
_blas_limit = contextlib.ExitStack()  # the process has one BLAS, however many runs overlap in it


def open_session(terms: Terms) -> _Session:
    with _sessions_lock:
        session = _sessions.get(terms.store.url)
        if session is None or session.name != terms.session:
            close_session(terms.store.url)
            if not _sessions:
                # Tasks are the parallelism. More threads would also make sums depend on the machine.
                _blas_limit.enter_context(threadpool_limits(1, "blas"))
            session = _sessions[terms.store.url] = _Session(terms)
        return session


def stop_session(url: str) -> None:
    if session := _sessions.get(url):
        session.stop.set()


def close_session(url: str) -> None:
    """Stop this folder's tasks in this process, and free what they kept."""
    stop_session(url)
    with _sessions_lock:
        if _sessions.pop(url, None) is None:
            return
        if not _sessions:
            _blas_limit.close()
    release_segmenters()
    gc.collect(1)
    return_free_memory()


class Job:
    """A task on its way to a worker. Dask logs what it runs and what that raises, so this shows and raises little."""

    def __init__(self, terms: Terms, task: Task) -> None:
        self.terms, self.task = terms, task

    def __repr__(self) -> str:
        return self.task.path

    def __call__(self) -> Json | Exception:
        """The task's record, or the error to raise where the run is led."""
        try:
            self._check_worker()
            session = open_session(self.terms)
            with session.turns:
                return with_retries(lambda: self._attempt(session), lambda e: isinstance(e, OSError) and is_passing(e))
        except (TallyvecError, StoppedError) as error:
            return error
        except OSError as error:
            message = f"Reading kept failing: {error}. Check the disk or the connection, then run again."
            return StorageError(redact(message, self.terms.store.options))

    def _attempt(self, session: _Session) -> Json:
        store = self.terms.store.for_task(session.cache, session.stop)
        store.check_stop()
        facts: Any = self.task.run(store) or {}
        record = {"facts": facts, "files": dict(store.written)}
        key = record_key(self.task.path)
        write_document(store, key, record)
        return_free_memory(self.terms.trim_above)
        return record | {"files": store.written}

    def _check_worker(self) -> None:
        """A worker may have joined since the run checked them all."""
        if self.terms.version != __version__:
            raise ConfigError(f"A worker has tallyvec {__version__}, not {self.terms.version}. Install the same one.")
        if self.terms.holder and not is_held_by(self.terms.store, self.terms.holder):
            raise ConfigError(f"A worker cannot see the output {self.terms.store!r}, or another run has taken it.")
