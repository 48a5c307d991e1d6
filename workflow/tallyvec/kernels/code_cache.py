"""Compiled kernels on disk, safe in a folder that many machines share.

Numba numbers a function's compiled versions in one index, with no lock. Two writers can take the same number, and a
reader then gets code for another CPU or other types. Here each version has a file that is named after it.

Numba also notices a change to a kernel's own file only, though helpers and constants from other files are compiled
into it. Here a file's name holds a hash of all kernels' source.
"""

import contextlib
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_NAME_DIGITS = 16
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _hash_sources() -> str:
    files = sorted(Path(__file__).parent.rglob("[!.]*.py"))  # an editor's hidden lock file may be a broken link
    digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    return _short_hash(f"{numba.__version__} {digests}")


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_NAME_DIGITS]


_SOURCES_HASH = _hash_sources()  # taken at import, as the files may be upgraded under a running process


class CodeCache(FunctionCache):
    """Numba still chooses the folder. It raises RuntimeError where none is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CodeFiles(Path(self.cache_path), self._impl.filename_base, source_stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel, or None to have it compiled."""
        with contextlib.suppress(Exception):  # unpickling may raise anything, and compiling is always right
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk or quota only costs the next process some time
            super().save_overload(signature, compiled)


class _CodeFiles:
    """Stands in for Numba's IndexDataCacheFile. A key holds the argument types, the CPU and the bytecode's hash."""

    def __init__(self, folder: Path, stem: str, source_stamp: Any) -> None:
        self._folder = folder
        self._stem = stem
        self._source_stamp = source_stamp

    def save(self, key: Any, code: Any) -> None:
        """Store the code, and delete what was compiled from other sources or by another Numba."""
        content = dumps((key, self._source_stamp, code))
        # No lock and no rename: a write that is torn, or still under way, fails its checksum.
        self._path(key).write_bytes(_checksum(content) + content)
        for path in self._folder.glob("*.nbc"):
            if _SOURCES_HASH not in path.name:
                path.unlink(missing_ok=True)

    def load(self, key: Any) -> Any:
        stored = self._path(key).read_bytes()
        content = stored[_CHECKSUM_BYTES:]
        if stored[:_CHECKSUM_BYTES] != _checksum(content):
            return None
        stored_key, source_stamp, code = pickle.loads(content)
        is_current = stored_key == key and source_stamp == self._source_stamp
        return code if is_current else None

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._stem}.*.nbc"):
            path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._stem}.{_SOURCES_HASH}.{_short_hash(str(key))}.nbc"


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
