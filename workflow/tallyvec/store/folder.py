"""The one door to a run folder: every read, write and delete passes through `Store`."""

import errno
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from tallyvec.errors import DamagedError, InputError, StorageError, TallyvecError
from tallyvec.store.backends import PARTIAL, Bytes, LocalBackend, RemoteBackend
from tallyvec.store.cache import Cache
from tallyvec.urls import is_url, redact

T = TypeVar("T")

RETRY_PAUSES = (0.1, 0.5, 2.0, 5.0)  # seconds
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LASTING = (FileNotFoundError, FileExistsError, PermissionError, NotADirectoryError, IsADirectoryError)
_BUGS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError, RecursionError)
_BAD_ARGUMENTS = (ImportError, NotImplementedError, TypeError, ValueError)  # from fsspec, these mean a wrong option
_LEAVES_FOLDER = re.compile(r"(^|/)\.{0,2}(/|$)|[\\:\0]")
STAGE_FOLDER = re.compile(r"[a-z]+/[0-9a-f]{16}")
# Anything else in the folder is somebody else's, and is never listed or deleted.
_OUR_KEY = re.compile(
    rf"(?:{STAGE_FOLDER.pattern}/"
    r"(?:(?:plan|progress|result|inputs)\.json"
    r"|(?:data\.zarr|done|scratch)/(?:[\w-]+/)*(?:zarr\.json|c(?:\.\d+)+|[\w-]+\.(?:done|state)\.json))"
    r"|tallyvec-leases/\d+\.json)"
    rf"(?:\.[0-9a-f]{{8}}{re.escape(PARTIAL)})?"
)


class StoppedError(Exception):
    """The run has ended, so this task gives up."""


class InvalidFileError(DamagedError):
    """A file matches its checksum, but holds what tallyvec never writes."""


def is_our_key(key: str) -> bool:
    return _OUR_KEY.fullmatch(key) is not None


def stage_folder(key: str) -> str:
    return "/".join(key.split("/", 2)[:2])


def is_passing(error: BaseException) -> bool:
    """Whether trying again may help. Remote filesystems raise all kinds of errors, so lasting ones are named."""
    if isinstance(error, (*_LASTING, *_BUGS, *_BAD_ARGUMENTS, TallyvecError, StoppedError, MemoryError)):
        return False
    return getattr(error, "errno", None) not in (*_FULL, errno.EROFS, errno.ENAMETOOLONG, errno.ELOOP)


def with_retries(action: Callable[[], T], retried: Callable[[Exception], bool] = is_passing) -> T:
    for pause in RETRY_PAUSES:
        try:
            return action()
        except Exception as error:
            if not retried(error):
                raise
        time.sleep(pause)
    return action()


class Store:
    """Files by key, which is a path within the run folder."""

    def __init__(self, url: str, options: Mapping[str, Any] | None = None) -> None:
        self.is_local = not is_url(url)
        self.url = os.path.abspath(url) if self.is_local else url
        self.options = dict(options or {})
        self._backend = LocalBackend(self.url) if self.is_local else RemoteBackend(url, self.options)
        self.written: dict[str, int] = {}
        self.cache = Cache()
        self.stop = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.url, self.options)

    def __repr__(self) -> str:
        return redact(self.url)

    def for_task(self, cache: Cache, stop: threading.Event) -> "Store":
        """The same folder, with its own list of what was written."""
        view = object.__new__(Store)
        vars(view).update(vars(self), written={}, cache=cache, stop=stop)
        return view

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise StoppedError

    def read(self, key: str) -> bytes:
        return self._read(key, lambda: self._backend.read(key))

    def read_into(self, key: str, head: memoryview) -> bytes:
        """Fill `head` with the start of a file, and return the rest."""
        return self._read(key, lambda: self._backend.read_into(key, head))

    def write(self, key: str, *parts: Bytes) -> None:
        self._do("write", key, lambda: self._backend.write(key, parts))
        self.written[key] = sum(map(len, parts))

    def create(self, key: str, content: bytes) -> bool:
        """Write a file only if there is none, and say whether this call did."""
        try:
            self._do("write", key, lambda: self._backend.write(key, [content], exclusive=True), FileExistsError)
        except FileExistsError:
            return False
        return True

    def listing(self, prefix: str) -> dict[str, int]:
        """The size of each of tallyvec's own files below a folder."""
        found = self._do("list", prefix, lambda: list(self._backend.listing(prefix)))
        return {key: size for key, size in found if is_our_key(key)}

    def delete(self, keys: Iterable[str]) -> None:
        if doomed := list(keys):
            for key in doomed:
                self._check_key(key)
            self._do("delete", doomed[0], lambda: self._backend.delete(doomed))

    def delete_surely(self, keys: Collection[str]) -> None:
        """Delete, and look again: s3fs keeps quiet about the keys that S3 refuses to delete."""
        self.delete(keys)
        if self.is_local:
            return
        listed = (key for folder in set(map(stage_folder, keys)) for key in self.listing(folder))
        if left := set(listed).intersection(keys):
            raise StorageError(
                f"{self!r} refused to delete {len(left):,} of {len(keys):,} files, such as {min(left)}. "
                "Allow deleting there (on S3: s3:DeleteObject, and no object lock), then try again."
            )

    def missing(self, key: str) -> TallyvecError:
        """The error for a file that should be there."""
        return DamagedError(key, "it is missing")

    def _check_key(self, key: str) -> None:
        if _LEAVES_FOLDER.search(key):
            raise InputError(
                f"A record in {self!r} names {key[:200]!r}, which is outside that folder. "
                "tallyvec did not write it so: delete the folder, or choose another output."
            )

    def _read(self, key: str, action: Callable[[], bytes]) -> bytes:
        try:
            return self._do("read", key, action, expect=FileNotFoundError)
        except FileNotFoundError:
            raise self.missing(key) from None

    def _do(self, verb: str, key: str, action: Callable[[], T], expect: type[Exception] = StoppedError) -> T:
        def attempt() -> T:
            self.check_stop()
            return action()

        self._check_key(key)
        try:
            return with_retries(attempt)
        except (expect, StoppedError, MemoryError, *_BUGS):
            raise
        except Exception as error:
            if self.is_local and not isinstance(error, OSError):
                raise
            raise self.failure(verb, key, error) from None

    def failure(self, verb: str, key: str, error: Exception) -> StorageError:
        if getattr(error, "errno", None) in _FULL:
            remedy = "The disk is full: free some space (`tallyvec clean` may help)"
        elif self.is_local:
            remedy = "Check that the output is a folder that you can read and write"
        else:
            remedy = "Check the URL, the connection and storage_options"
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        message = f"Cannot {verb} {self!r}/{key}: {cause}. {remedy}, then run again. Finished work is kept."
        return StorageError(redact(message, self.options))
