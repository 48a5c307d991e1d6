"""What a process keeps from one of a node's tasks to the next."""

import contextlib
import gc
import threading
from collections.abc import Callable
from dataclasses import dataclass

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.engine.machine import return_free_memory
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class Terms:
    """What a process needs to know to run a node's tasks."""

    store: Store
    session: str  # a process keeps its session for as long as this stays the same
    slots: int
    trim_above: int
    holder: str | None = None  # given where a task may outlive its run, as on a cluster
    clean_up: Callable[[], None] | None = None


class Session:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.turns = threading.Semaphore(terms.slots)
        self.stop = threading.Event()
        self.tuning = contextlib.ExitStack()
        self.tuning.enter_context(tuned())


_sessions: dict[str, Session] = {}  # by run folder
_sessions_lock = threading.RLock()


def open_session(terms: Terms) -> Session:
    with _sessions_lock:
        session = _sessions.get(terms.store.url)
        if session is not None and session.terms.session == terms.session:
            return session
        del session
        close_session(terms.store.url)
        _sessions[terms.store.url] = Session(terms)
        return _sessions[terms.store.url]


def stop_session(url: str) -> None:
    if session := _sessions.get(url):
        session.stop.set()


def close_session(url: str) -> None:
    """Stop this folder's tasks in this process, and free what they kept."""
    stop_session(url)
    with _sessions_lock:
        if url not in _sessions:
            return
        _sessions[url].tuning.close()
        clean_up = _sessions.pop(url).terms.clean_up
    if clean_up:
        clean_up()
    gc.collect(1)
    return_free_memory()
