"""Remote files are fetched in the background before they are read, which hides the requests' latency.

fsspec's `cat` and `cat_ranges` hold all their answers at once, which would break the memory limit.
"""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from tallyvec.sizes import MB
from tallyvec.store.folder import Store, StoreWrapper

Wanted = tuple[str, int]  # a key, and the likely size of its file

BYTES_AHEAD = 8 * MB
_MOST_FILES_AHEAD = 16


@contextlib.contextmanager
def read_ahead(store: Store, wanted: Iterable[Wanted], bytes_ahead: int = BYTES_AHEAD) -> Iterator[Store]:
    """Yield a store that prefetches, for one thread that is about to read these files in this order.

    Within another such block it adds nothing, so that the bytes in flight stay bounded.
    """
    if store.is_local or isinstance(store, _Prefetching) or len(files := deque(wanted)) < 2:
        yield store
        return
    pool = ThreadPoolExecutor(_MOST_FILES_AHEAD, "tallyvec-read")
    try:
        yield _Prefetching(store, files, bytes_ahead, pool)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _Prefetching(StoreWrapper):
    def __init__(self, store: Store, wanted: deque[Wanted], bytes_ahead: int, pool: ThreadPoolExecutor) -> None:
        super().__init__(store)
        self._wanted = wanted
        self._pool = pool
        self._free = bytes_ahead
        self._asked: deque[tuple[str, int, Future[bytes]]] = deque()
        self._ask()

    def read(self, key: str) -> bytes:
        if not self._asked or self._asked[0][0] != key:
            return self._wrapped.read(key)
        _, size, answer = self._asked.popleft()
        content = answer.result()
        self._free += size
        self._ask()
        return content

    def _ask(self) -> None:
        while self._wanted and len(self._asked) < _MOST_FILES_AHEAD:
            key, size = self._wanted[0]
            if self._asked and size > self._free:
                return
            self._wanted.popleft()
            self._free -= size
            self._asked.append((key, size, self._pool.submit(self._wrapped.read, key)))
