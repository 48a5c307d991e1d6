"""A session is the state that a process keeps between the tasks of one node."""

import contextlib
import gc
import threading
from collections.abc import Callable
from dataclasses import dataclass

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.engine.machine import return_free_memory
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class SessionSettings:
    """These settings tell a process how to run a node's tasks."""

    store: Store
    session: str  # a process keeps its session for as long as this stays the same
    slots: int  # tasks at once in this process
    trim_above: int  # the RSS above which a job returns freed memory to the system
    holder: str | None = None  # the token of the run's lock, on a cluster, where a task may outlive its run
    clean_up: Callable[[], None] | None = None


class Session:
    """A session limits the tasks that run at once in this process, and lets the driver stop them."""

    def __init__(self, settings: SessionSettings) -> None:
        self.settings = settings
        self.turns = threading.Semaphore(settings.slots)
        self.stop = threading.Event()
        self.tuning = contextlib.ExitStack()
        self.tuning.enter_context(tuned())


_sessions: dict[str, Session] = {}  # by run folder
_sessions_lock = threading.RLock()


def open_session(settings: SessionSettings) -> Session:
    """Return this process's session for these settings, after closing any other of the same run folder."""
    with _sessions_lock:
        session = _sessions.get(settings.store.url)
        if session is not None and session.settings.session == settings.session:
            return session
        del session
        close_session(settings.store.url)
        _sessions[settings.store.url] = Session(settings)
        return _sessions[settings.store.url]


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
        clean_up = _sessions.pop(url).settings.clean_up
    if clean_up:
        clean_up()
    gc.collect(1)
    return_free_memory()
