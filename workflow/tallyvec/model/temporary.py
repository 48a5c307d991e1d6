"""Temporary files and folders are deleted after use. If a process is killed, the next deletes what it left behind."""

import contextlib
import os
import re
import shutil
import tempfile
from multiprocessing.util import Finalize
from pathlib import Path
from weakref import WeakValueDictionary

import filelock

from tallyvec.errors import StorageError
from tallyvec.store.layout import PARTIAL

_AFTER_CHILDREN_END = -1  # at exit, multiprocessing runs a negative priority once it has joined its processes


class Draft:
    """A draft is a new path in a folder. A lock file beside it tells other processes that it is still in use."""

    def __init__(self, folder: str | os.PathLike[str], prefix: str = ".", suffix: str = PARTIAL) -> None:
        _remove_abandoned(folder, re.compile(rf"{re.escape(prefix)}[0-9a-f]{{16}}{re.escape(suffix)}\.lock"))
        self.path = Path(folder, f"{prefix}{os.urandom(8).hex()}{suffix}").absolute()
        self._lock = _lock_of(self.path)
        # On a filesystem without locks, no other process can acquire this one either, so none deletes the draft.
        with contextlib.suppress(OSError, NotImplementedError):
            self._lock.acquire()

    def remove(self) -> None:
        _remove(self.path, self._lock)


class TemporaryFolder:
    """A temporary folder is deleted with the last reference to it, at the end of a `with` block, or at exit.

    If the process is killed, the next one to make such a folder deletes it.
    """

    def __init__(self) -> None:
        try:
            draft = Draft(tempfile.gettempdir(), prefix="tallyvec-", suffix="")
            # Unlike weakref.finalize, this does nothing in a forked child, and it runs when a pool's worker ends.
            self._delete = Finalize(self, draft.remove, exitpriority=_AFTER_CHILDREN_END)
            draft.path.mkdir(mode=0o700)
        except OSError as error:
            raise StorageError(f"Cannot make a temporary folder: {error.strerror}. Set TMPDIR to another.") from None
        self.path = str(draft.path)
        _alive[self.path] = self

    def __enter__(self) -> "TemporaryFolder":
        return self

    def __exit__(self, *_: object) -> None:
        self._delete()


_alive: WeakValueDictionary[str, TemporaryFolder] = WeakValueDictionary()


def temporary_folder_at(path: str) -> TemporaryFolder | None:
    """Return the temporary folder at a path, if there is one. Keeping the reference keeps the folder."""
    return _alive.get(path)


def _remove_abandoned(folder: str | os.PathLike[str], lock_name: re.Pattern[str]) -> None:
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for name in filter(lock_name.fullmatch, names):
        path = Path(folder, name.removesuffix(".lock"))
        lock = _lock_of(path)
        with contextlib.suppress(OSError, NotImplementedError):  # it is in use, or another user's
            lock.acquire(blocking=False)
            _remove(path, lock)


def _lock_of(path: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(f"{path}.lock", mode=0o600, thread_local=False, fallback_to_soft=False)


def _remove(path: Path, lock: filelock.BaseFileLock) -> None:
    """Delete a draft and then its lock file, so that a later process completes an interrupted removal."""
    with contextlib.suppress(OSError):
        try:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        finally:
            lock.release()
        Path(lock.lock_file).unlink()
