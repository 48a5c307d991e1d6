"""A query that needs what its run did not store computes it here, with the stages' own tasks."""

import threading
from collections.abc import Sequence
from typing import TypeVar

from tallyvec.engine.task import Context, Task
from tallyvec.linalg.sorting import LARGEST_BAND, PARTITION_MEMORY, SortPlan
from tallyvec.model.stored.run import StoredRun, cache_budget
from tallyvec.model.temporary import TemporaryFolder
from tallyvec.store.folder import Bytes, Store, StoreWrapper
from tallyvec.store.layout import NodeFolder

T = TypeVar("T")

_FOLDER = NodeFolder.named("temporary", "0" * 16)


class TemporaryWork:
    """This runner runs tasks in the calling thread. What they write is deleted with the last reference to `store`."""

    def __init__(self, run: StoredRun) -> None:
        self.store: Store = _Overlay(run.store)
        self.scratch = _FOLDER.scratch
        self.data = _FOLDER.data
        self.context = Context(self.store, threading.Event())
        self.sorting = SortPlan(int(min(LARGEST_BAND, max(PARTITION_MEMORY, cache_budget(run.memory_limit)))), ways=1)

    def run(self, tasks: Sequence[Task[T]]) -> list[T]:
        return [task.run(self.context) for task in tasks]


class _Overlay(StoreWrapper):
    """This store reads a run's files from its folder, and keeps new files in a temporary one."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._folder = TemporaryFolder()
        self._temporary = Store(self._folder.path)

    def read(self, key: str) -> bytes:
        return self._holder(key).read(key)

    def read_into(self, key: str, head: memoryview) -> bytes:
        return self._holder(key).read_into(key, head)

    def write(self, key: str, *contents: Bytes) -> None:
        self._temporary.write(key, *contents)

    def _holder(self, key: str) -> Store:
        return self._temporary if NodeFolder.containing(key) == _FOLDER else self._wrapped
