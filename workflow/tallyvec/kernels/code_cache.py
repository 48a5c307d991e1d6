"""Compiled kernels are cached on disk, in a way that is safe in a folder shared by many machines.

Numba's own cache numbers a function's compiled versions in an unlocked index, so after a race between two writers a
reader can get code for another CPU or other types. It also misses changes to helpers and constants in other files.
Its public interface can change only the folder, and only for the whole process. So this module uses three private
names: `Dispatcher._cache`, `Cache._cache_file` and `Cache._load_overload`. Tests check them, and Numba's version has an
upper bound.
"""

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_HASH_DIGITS = 16


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_HASH_DIGITS]


def enable_cache(dispatcher: Any, sources: str) -> None:
    """Cache a compiled function on disk, if Numba finds a writable folder. `sources` is a hash of all kernels."""
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = _KernelCache(dispatcher.py_func, _hash(f"{numba.__version__} {sources}".encode()))


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any], version: str) -> None:
        super().__init__(function)
        self._cache_file = _CodeFiles(Path(self.cache_path), f"{function.__module__}.{function.__name__}", version)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load code with Numba's runtime alone. Numba would first import its whole compiler, and SciPy."""
        rtsys.initialize(context)
        with contextlib.suppress(Exception):  # unpickling may raise anything, and compiling again is always right
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk or quota only costs the next process some time
            super().save_overload(signature, compiled)


@dataclass(frozen=True)
class _CodeFiles:
    """Each key has one checksummed file. Numba makes a key of the argument types, the CPU and the bytecode."""

    folder: Path
    function: str
    version: str  # of the sources and of Numba

    def save(self, key: Any, code: Any) -> None:
        """Store the code, and delete whatever was compiled from other sources or by another Numba."""
        content = dumps((key, code))
        self._path(key).write_bytes(_hash(content).encode() + content)  # needs no lock: a torn write fails its checksum
        for path in self.folder.glob("*.nbc"):
            if self.version not in path.name:
                path.unlink(missing_ok=True)

    def load(self, key: Any) -> Any:
        stored = self._path(key).read_bytes()
        checksum, content = stored[:_HASH_DIGITS], stored[_HASH_DIGITS:]
        if checksum != _hash(content).encode():
            return None
        stored_key, code = pickle.loads(content)
        return code if stored_key == key else None

    def _path(self, key: Any) -> Path:
        variant = _hash(f"{key} {sys.implementation.cache_tag} {getattr(sys, 'abiflags', '')}".encode())
        return self.folder / f"{self.function}.{self.version}.{variant}.nbc"
