"""The settings that a process has while it computes. They are the whole process's, however many runs overlap in it."""

import contextlib
import ctypes
import os
import platform
import threading
from collections.abc import Iterator

from threadpoolctl import threadpool_limits

# The parameters of glibc's mallopt(3).
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_USUAL_MMAP_BYTES = 128 << 10
_LARGEST_MMAP_BYTES = 32 << 20  # where glibc's own, moving threshold stops

_lock = threading.Lock()
_users = 0
_settings = contextlib.ExitStack()


@contextlib.contextmanager
def tuned() -> Iterator[None]:
    """The first to enter makes the settings, and the last to leave puts them back."""
    global _users
    with _lock:
        if not _users:
            # Tasks are the parallelism. More threads would also make sums depend on the machine.
            _settings.enter_context(threadpool_limits(1, "blas"))
            _settings.enter_context(_reusing_freed_memory())
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _settings.close()


@contextlib.contextmanager
def _reusing_freed_memory() -> Iterator[None]:
    """Dask has its workers give freed memory back at once, so each new array is paid for in page faults.

    Jobs give it back themselves, when it matters.
    """
    trim_bytes = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim_bytes.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, _LARGEST_MMAP_BYTES)
    mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_MMAP_BYTES)
    try:
        yield
    finally:
        mallopt(_MMAP_THRESHOLD, _USUAL_MMAP_BYTES)
        mallopt(_TRIM_THRESHOLD, int(trim_bytes))
