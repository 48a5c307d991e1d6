"""Names for temporary files and folders. If a process is killed, the next one deletes what it left behind."""

import contextlib
import os
import re
import shutil
from pathlib import Path

import filelock

from tallyvec.store.layout import PARTIAL


class Draft:
    """A new path in a folder, with a lock file beside it that tells other processes that it is still in use."""

    def __init__(self, folder: str | os.PathLike[str], prefix: str = ".", suffix: str = PARTIAL) -> None:
        _remove_abandoned(folder, re.compile(rf"{re.escape(prefix)}[0-9a-f]{{16}}{re.escape(suffix)}\.lock"))
        self.path = Path(folder, f"{prefix}{os.urandom(8).hex()}{suffix}").absolute()
        self._lock = _lock_of(self.path)
        # On a filesystem without locks, no other process can acquire this one either, so none deletes the draft.
        with contextlib.suppress(OSError, NotImplementedError):
            self._lock.acquire()

    def remove(self) -> None:
        _remove(self.path, self._lock)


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
