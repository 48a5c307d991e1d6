"""A store that remembers what was written through it, for a receipt or a result."""

from collections.abc import Callable
from typing import TypeVar

from tallyvec.store.backends import Bytes
from tallyvec.store.folder import Listing, Store

T = TypeVar("T")


class TrackedStore(Store):
    def __init__(self, store: Store, before_request: Callable[[], None] = lambda: None) -> None:
        """`before_request` may raise, to stop a task whose run has ended."""
        self.is_local = store.is_local
        self.url = store.url
        self.options = store.options
        self._backend = store._backend  # one connection serves both
        self.written: Listing = {}
        self._before_request = before_request

    def write(self, key: str, *contents: Bytes) -> None:
        super().write(key, *contents)
        self.written[key] = sum(map(len, contents))

    def flush(self) -> None:
        """Returns once every write has reached the store."""

    def _attempt(self, action: Callable[[], T]) -> T:
        self._before_request()
        return action()
