"""BLAS and malloc get other settings, for the whole process, while any run in it computes."""

import contextlib
import ctypes
import functools
import os
import platform
import sys
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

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
    """Apply the settings when the first user enters, and restore the old ones when the last user leaves."""
    global _users
    with _lock:
        if not _users:
            # Tasks are the parallelism. More threads would also make sums depend on the machine.
            _settings.enter_context(_thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"))
            _settings.enter_context(_reusing_freed_memory())
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _settings.close()


@functools.lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Find the loaded BLAS libraries. That takes 10 ms, so it is done again only after an import."""
    return ThreadpoolController()


@contextlib.contextmanager
def _reusing_freed_memory() -> Iterator[None]:
    """Let malloc reuse freed memory. Dask's workers return it at once, so each new array costs page faults.

    Jobs return memory themselves when the process grows large.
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
