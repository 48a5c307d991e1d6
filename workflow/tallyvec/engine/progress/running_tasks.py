"""How far the running tasks have come. A long one leaves word in the store, as only that reaches every driver."""

import contextlib
import time
from collections.abc import Collection

from tallyvec.errors import StorageError
from tallyvec.store.documents import digest
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder, checkpoint_key
from tallyvec.store.typed import find_typed, write_typed

WORD_SECONDS = 2.0
_REMOTE_WORD_SECONDS = 20.0


class Teller:
    """A task's side. One that ends soon writes nothing."""

    def __init__(self, store: Store, task_path: str) -> None:
        self._store = store
        self._task_path = task_path
        self._last_word = time.monotonic()

    def __call__(self, share: float) -> None:
        if time.monotonic() - self._last_word > _pause(self._store):
            self._last_word = time.monotonic()
            with contextlib.suppress(StorageError):  # the task's own writes will tell of that
                write_typed(self._store, _key(self._task_path), {"share": share})


class Listener:
    """The driver's side."""

    def __init__(self, store: Store, folder: NodeFolder) -> None:
        self._store = store
        self._folder = underway_folder(folder)
        self._last_look = time.monotonic()
        self._shares: dict[str, float] = {}

    def shares(self, task_paths: Collection[str]) -> dict[str, float]:
        """Of those of the tasks that have left word."""
        if time.monotonic() - self._last_look > _pause(self._store) / 2:
            self._last_look = time.monotonic()
            present = self._store.listing(self._folder)
            heard = [path for path in task_paths if _key(path) in present] if present else []
            self._shares = dict(zip(heard, self._store.map(self._share, heard), strict=True))
        return {path: share for path, share in self._shares.items() if path in task_paths}

    def _share(self, task_path: str) -> float:
        return (find_typed(self._store, _key(task_path), dict[str, float]) or {}).get("share", 0)


def underway_folder(folder: NodeFolder) -> str:
    return f"{folder.scratch}/underway"


def _key(task_path: str) -> str:
    return checkpoint_key(f"{underway_folder(NodeFolder.holding(task_path))}/{digest(task_path)}")


def _pause(store: Store) -> float:
    return WORD_SECONDS if store.is_local else _REMOTE_WORD_SECONDS
