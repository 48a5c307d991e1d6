"""The local backend stores whole files in a folder, so that a reader never sees half of a write.

fsspec's local filesystem does not serve here: it neither syncs, nor creates a file atomically, nor refuses links.
"""

import contextlib
import errno
import io
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from tallyvec.store.layout import PARTIAL, folders_above, parent_of

_NO_HARD_LINKS = (errno.EPERM, errno.EACCES, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL, errno.EMLINK, errno.EXDEV)
_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.EBADF)  # how some filesystems answer for a folder
_WINDOWS = os.name == "nt"
_READER_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)  # seconds


class LocalBackend:
    def __init__(self, root: str) -> None:
        self.root = root

    def read(self, key: str) -> bytes:
        with self._open(key) as file:
            return file.read()

    def read_into(self, key: str, head: memoryview) -> bytes:
        with self._open(key) as file:
            file.readinto(head)
            return file.read()

    def write(
        self, key: str, contents: Sequence[bytes | memoryview], exclusive: bool = False, durable: bool = False
    ) -> None:
        self._refuse_links(key)
        path = f"{self.root}/{key}"
        partial = f"{path}.{os.urandom(4).hex()}{PARTIAL}"
        try:
            with _open_with_folders(partial) as file:
                file.writelines(contents)
            if durable:
                sync_file(partial)
            if exclusive:
                _create(partial, path, contents)
                os.unlink(partial)
            else:
                _despite_readers(os.replace, partial, path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(partial)
            raise
        if durable:
            sync_folders_above([path])

    def move_in(self, path: Path, key: str) -> None:
        path.replace(f"{self.root}/{key}")

    def listing(self, prefix: str) -> Iterator[tuple[str, int]]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            for entry in list(os.scandir(f"{self.root}/{prefix}")):
                if entry.is_dir(follow_symlinks=False):
                    yield from self.listing(f"{prefix}/{entry.name}")
                else:
                    with contextlib.suppress(FileNotFoundError):  # a run may be at work here
                        yield f"{prefix}/{entry.name}", entry.stat().st_size

    def children(self, parent: str) -> dict[str, bool]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):  # it may be anybody's
            return {entry.name: entry.is_dir() for entry in list(os.scandir(f"{self.root}/{parent}"))}
        return {}

    def delete(self, keys: Sequence[str]) -> None:
        folders = set()
        for key in keys:
            if parent_of(key) not in folders:
                self._refuse_links(key)
                folders.update(folders_above(key))
            with contextlib.suppress(FileNotFoundError):
                _despite_readers(os.unlink, f"{self.root}/{key}")
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):  # only empty folders are removed
                os.rmdir(f"{self.root}/{folder}")

    def _open(self, key: str) -> io.BufferedReader:
        try:
            return open(f"{self.root}/{key}", "rb")
        except FileNotFoundError:
            # NFS remembers that a name was missing, until its folder is opened again.
            for folder in ("", *folders_above(key)):
                os.scandir(f"{self.root}/{folder}").close()
        return open(f"{self.root}/{key}", "rb")

    def _refuse_links(self, key: str) -> None:
        """Refuse to write through a link, except one at the top, by which users put a stage on another disk."""
        for folder in folders_above(key)[1:]:
            if os.path.islink(f"{self.root}/{folder}"):
                raise OSError(errno.ELOOP, f"{folder} is a link, and tallyvec does not write through links")


def sync_file(path: str | os.PathLike[str]) -> None:
    """Wait until a file's content is on disk. This is slow, so it is only for what cannot be computed again."""
    descriptor = os.open(path, os.O_RDWR if _WINDOWS else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise
    finally:
        os.close(descriptor)


def sync_folders_above(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Wait until the files' names are on disk. Any folder above them may be new, so each is synced once."""
    for folder in sorted({folder for path in paths for folder in Path(path).absolute().parents}, reverse=True):
        if not _WINDOWS and os.access(folder, os.R_OK | os.W_OK):  # Windows cannot open a folder
            sync_file(folder)


def _despite_readers(change: Callable[..., None], *paths: str) -> None:
    """Replace or delete a file, and retry on Windows, which refuses while a reader has it open."""
    for pause in _READER_PAUSES if _WINDOWS else ():
        with contextlib.suppress(PermissionError):
            return change(*paths)
        time.sleep(pause)
    return change(*paths)


def _create(partial: str, path: str, contents: Sequence[bytes | memoryview]) -> None:
    """Create a file or raise FileExistsError. Without hard links, a reader may see it while it is still empty."""
    try:
        os.link(partial, path)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        with open(path, "xb") as file:
            file.writelines(contents)


def _open_with_folders(path: str) -> BinaryIO:
    for _ in range(3):  # a concurrent delete may remove a folder that is still empty
        with contextlib.suppress(FileNotFoundError):
            if not os.path.isdir(folder := os.path.dirname(path)):
                os.makedirs(folder, exist_ok=True)
            return open(path, "wb")
    return open(path, "wb")
