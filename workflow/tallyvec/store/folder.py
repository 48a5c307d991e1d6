"""Every read, write and delete in a run folder passes through `Store`, which retries and explains failures."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from tallyvec.errors import DamagedError, InputError, StorageError, TallyvecError
from tallyvec.retries import BUGS, DISK_FULL, StoppedError, with_retries
from tallyvec.store.backends.local import LocalBackend
from tallyvec.store.backends.remote import RemoteBackend
from tallyvec.store.layout import NodeFolder, is_our_key, leaves_folder
from tallyvec.urls import is_url, redact

T = TypeVar("T")
Item = TypeVar("Item")
Bytes = bytes | memoryview
FileSizes = dict[str, int]  # files' sizes, by key

MISSING = "it is missing"
_REQUESTS_AT_ONCE = 32


def map_in_threads(request: Callable[[Item], T], items: Sequence[Item], at_once: int) -> list[T]:
    """Call `request` on each item, in up to `at_once` threads, and return the answers in order."""
    if min(at_once, len(items)) < 2:
        return [request(item) for item in items]
    pool = ThreadPoolExecutor(at_once, "tallyvec-request")
    try:
        return list(pool.map(request, items))
    finally:
        pool.shutdown(cancel_futures=True)


def fill(head: memoryview, content: bytes) -> bytes:
    """Fill `head` with the start of `content`, and return the rest."""
    head[: len(content)] = memoryview(content)[: len(head)]
    return content[len(head) :]


class InvalidFileError(DamagedError):
    """A file matches its checksum, but holds what tallyvec never writes."""


class Store:
    """A store holds a run folder's files by key, which is a path within it. Users' pickles name this class."""

    def __init__(self, url: str, options: Mapping[str, Any] | None = None) -> None:
        self.is_local = not is_url(url)
        self.url = os.path.abspath(url) if self.is_local else url
        self.options = dict(options or {})
        self._backend = LocalBackend(self.url) if self.is_local else RemoteBackend(url, self.options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.url, self.options)

    def __repr__(self) -> str:
        return redact(self.url)

    def read(self, key: str) -> bytes:
        return self._read(key, lambda: self._backend.read(key))

    def read_into(self, key: str, head: memoryview) -> bytes:
        """Fill `head` with the start of a file, and return the rest."""
        if not isinstance(backend := self._backend, LocalBackend):
            return fill(head, self.read(key))
        return self._read(key, lambda: backend.read_into(key, head))

    def write(self, key: str, *contents: Bytes) -> None:
        self._do("write", key, lambda: self._backend.write(key, contents))

    def write_durably(self, key: str, content: bytes) -> None:
        """Write a file that cannot be computed again. After a power cut it holds the old content or the new."""
        self._do("write", key, lambda: self._backend.write(key, [content], durable=True))

    def move_in(self, path: Path, key: str) -> None:
        """Move a local file into the top of the folder."""
        self._do("write", key, lambda: self._backend.move_in(path, key))

    def flush(self) -> None:
        """Wait until every write has reached the store."""

    def create(self, key: str, content: bytes) -> bool:
        """Write a file only if there is none, and return whether this call did.

        A store without conditional writes either raises NotImplementedError, or always writes.
        """
        expected = (FileExistsError, NotImplementedError)
        try:
            self._do("write", key, lambda: self._backend.write(key, [content], exclusive=True), expected)
        except FileExistsError:
            return False
        return True

    def listing(self, prefix: str) -> FileSizes:
        """List the files below a folder that are named like tallyvec's own."""
        found = self._do("list", prefix, lambda: list(self._backend.listing(prefix)))
        return {key: size for key, size in found if is_our_key(key)}

    def children(self, parent: str = "") -> dict[str, bool]:
        """Return the names directly in a folder, and for each whether it is a folder itself."""
        return self._do("list", parent or "folders", lambda: self._backend.children(parent))

    def folders(self, parent: str = "") -> list[str]:
        return [name for name, is_folder in self.children(parent).items() if is_folder]

    def delete(self, keys: Iterable[str]) -> None:
        if doomed := list(keys):
            for key in doomed:
                self._check_key(key)
            self._do("delete", doomed[0], lambda: self._backend.delete(doomed))

    def delete_surely(self, keys: Collection[str]) -> None:
        """Delete files and check that they are gone. A bulk delete succeeds even if the store refuses some of them."""
        self.delete(keys)
        if self.is_local:
            return
        listed = (key for folder in set(map(NodeFolder.containing, keys)) for key in self.listing(folder.path))
        if left := set(listed).intersection(keys):
            raise StorageError(
                f"{self!r} refused to delete {len(left):,} of {len(keys):,} files, such as {min(left)}. "
                "Allow deleting there (on S3: s3:DeleteObject, and no object lock), then try again."
            )

    def map(self, request: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
        """Make a small request for each item, and several at once if the store is remote."""
        return map_in_threads(request, list(items), 1 if self.is_local else _REQUESTS_AT_ONCE)

    def missing(self, key: str) -> TallyvecError:
        """Return the error for a file that should exist and does not."""
        return DamagedError(key, MISSING)

    def failure(self, verb: str, key: str, error: Exception) -> StorageError:
        """Return the error that tells the user why an operation on a file failed, and what to do."""
        if getattr(error, "errno", None) in DISK_FULL:
            remedy = "The disk is full: free some space (`tallyvec clean` may help)"
        elif self.is_local:
            remedy = "Check that the output is a folder that you can read and write"
        else:
            remedy = "Check the URL, the connection and storage_options"
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        message = f"Cannot {verb} {self!r}/{key}: {cause}. {remedy}, then run again. Finished work is kept."
        return StorageError(redact(message, self.options))

    def _check_key(self, key: str) -> None:
        if leaves_folder(key):
            raise InputError(
                f"A file in {self!r} names {key[:200]!r}, which is outside that folder. "
                "tallyvec did not write it so: delete the folder, or choose another output."
            )

    def _read(self, key: str, action: Callable[[], bytes]) -> bytes:
        try:
            return self._do("read", key, action, expect=(FileNotFoundError,))
        except FileNotFoundError:
            raise self.missing(key) from None

    def _do(self, verb: str, key: str, action: Callable[[], T], expect: tuple[type[Exception], ...] = ()) -> T:
        self._check_key(key)
        passed_on: tuple[type[Exception], ...] = (*expect, StoppedError, MemoryError, *BUGS)
        try:
            return with_retries(lambda: self._attempt(action), doing=f"Trying to {verb} {key}")
        except passed_on:
            raise
        except Exception as error:
            if self.is_local and not isinstance(error, OSError):
                raise
            raise self.failure(verb, key, error) from None

    def _attempt(self, action: Callable[[], T]) -> T:
        """Make one try of a request. A tracked store overrides this, to check first that its task may go on."""
        return action()


class StoreWrapper(Store):
    """A wrapper shares another store's connection. Its subclasses override how files are read or written."""

    def __init__(self, store: Store) -> None:
        self.is_local = store.is_local
        self.url = store.url
        self.options = store.options
        self._backend = store._backend
        self._wrapped = store
