"""A long task reports its progress through the store, which the workers of every executor share with the driver."""

import contextlib
import time
from collections.abc import Collection

from tallyvec.errors import StorageError
from tallyvec.store.documents import digest, find_document, write_document
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder, checkpoint_key

WRITE_SECONDS = 2.0
_REMOTE_WRITE_SECONDS = 20.0


class ProgressWriter:
    """A writer stores the fraction of a task that is done, every few seconds. A short task stores nothing."""

    def __init__(self, store: Store, task_path: str) -> None:
        self._store = store
        self._task_path = task_path
        self._last_write = time.monotonic()

    def __call__(self, share: float) -> None:
        if time.monotonic() - self._last_write > _pause(self._store):
            self._last_write = time.monotonic()
            with contextlib.suppress(StorageError):  # the task's own writes will raise it
                write_document(self._store, _key(self._task_path), {"share": share})


class ProgressReader:
    """A reader tells the driver what fraction of each running task is done."""

    def __init__(self, store: Store, folder: NodeFolder) -> None:
        self._store = store
        self._folder = _progress_folder(folder)
        self._last_read = time.monotonic()
        self._shares: dict[str, float] = {}

    def shares(self, task_paths: Collection[str]) -> dict[str, float]:
        """Return the fraction that is done, for each of these tasks that has stored one."""
        if time.monotonic() - self._last_read > _pause(self._store) / 2:
            self._last_read = time.monotonic()
            present = self._store.listing(self._folder)
            reported = [path for path in task_paths if _key(path) in present] if present else []
            self._shares = dict(zip(reported, self._store.map(self._share, reported), strict=True))
        return {path: share for path, share in self._shares.items() if path in task_paths}

    def _share(self, task_path: str) -> float:
        return (find_document(self._store, _key(task_path), dict[str, float]) or {}).get("share", 0)


def _progress_folder(folder: NodeFolder) -> str:
    return f"{folder.scratch}/underway"


def _key(task_path: str) -> str:
    return checkpoint_key(f"{_progress_folder(NodeFolder.containing(task_path))}/{digest(task_path)}")


def _pause(store: Store) -> float:
    return WRITE_SECONDS if store.is_local else _REMOTE_WRITE_SECONDS
