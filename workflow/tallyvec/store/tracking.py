"""A tracked store records the files that are written through it, for a receipt or a result."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tallyvec.sizes import MB
from tallyvec.store.folder import Bytes, FileSizes, Store, StoreWrapper

T = TypeVar("T")

BYTES_BEHIND = 8 * MB
_MOST_FILES_BEHIND = 16


class TrackedStore(StoreWrapper):
    """Remote writes go on in the background. By the time `flush` returns, others see them, or it has raised."""

    def __init__(
        self, store: Store, before_request: Callable[[], None] = lambda: None, *, write_behind: bool = True
    ) -> None:
        """`before_request` may raise, to stop a task whose run has ended."""
        super().__init__(store)
        self.written: FileSizes = {}
        self._before_request = before_request
        self._writes_behind = write_behind and not store.is_local
        self._writers = ThreadPoolExecutor(_MOST_FILES_BEHIND, "tallyvec-write")  # its threads start when needed
        self._behind: dict[str, Future[None]] = {}  # the oldest first
        self._lock = threading.Lock()

    def write(self, key: str, *contents: Bytes) -> None:
        size = sum(map(len, contents))
        if not self._writes_behind:
            super().write(key, *contents)
            self.written[key] = size
            return
        self._wait_for(key)
        with self._lock:
            while self._behind and not self._fits(size):
                self._finish(next(iter(self._behind)))
            content = b"".join(contents)  # a copy, since the caller may fill its buffers again
            self._behind[key] = self._writers.submit(super().write, key, content)
            self.written[key] = size

    def flush(self) -> None:
        with self._lock:
            for key in list(self._behind):
                self._finish(key)

    def listing(self, prefix: str) -> FileSizes:
        self.flush()
        return super().listing(prefix)

    def delete(self, keys: Iterable[str]) -> None:
        self.flush()
        super().delete(keys)

    def _read(self, key: str, action: Callable[[], bytes]) -> bytes:
        self._wait_for(key)
        return super()._read(key, action)

    def _fits(self, size: int) -> bool:
        held = sum(self.written[key] for key in self._behind)
        return len(self._behind) < _MOST_FILES_BEHIND and held + size <= BYTES_BEHIND

    def _wait_for(self, key: str) -> None:
        if write := self._behind.get(key):
            write.result()

    def _finish(self, key: str) -> None:
        self._behind[key].result()  # a failed write stays listed, and fails every flush
        del self._behind[key]

    def _attempt(self, action: Callable[[], T]) -> T:
        self._before_request()
        return self._wrapped._attempt(action)  # which may be a tracked store too, with a check of its own
