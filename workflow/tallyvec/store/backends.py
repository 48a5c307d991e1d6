"""Whole files in and out of a local folder or an fsspec URL. A reader never sees half of a write."""

import contextlib
import errno
import glob
import io
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from tallyvec.store import s3
from tallyvec.store.layout import PARTIAL, folders_above, parent_of
from tallyvec.store.syncing import sync_file, sync_folders_above
from tallyvec.urls import filesystem, links, protocol_of

Bytes = bytes | memoryview
_NO_HARD_LINKS = (errno.EPERM, errno.EACCES, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL, errno.EMLINK, errno.EXDEV)
_OPEN_FILES_ARE_LOCKED = os.name == "nt"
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

    def write(self, key: str, contents: Sequence[Bytes], exclusive: bool = False, durable: bool = False) -> None:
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
                replace_file(partial, path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(partial)
            raise
        if durable:
            sync_folders_above([path])

    def listing(self, prefix: str) -> Iterator[tuple[str, int]]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            for entry in list(os.scandir(f"{self.root}/{prefix}")):
                if entry.is_dir(follow_symlinks=False):
                    yield from self.listing(f"{prefix}/{entry.name}")
                else:
                    with contextlib.suppress(FileNotFoundError):  # a run may be at work here
                        yield f"{prefix}/{entry.name}", entry.stat().st_size

    def folders(self, parent: str) -> list[str]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):  # perhaps not ours at all
            return [entry.name for entry in list(os.scandir(f"{self.root}/{parent}")) if entry.is_dir()]
        return []

    def delete(self, keys: Sequence[str]) -> None:
        folders = set()
        for key in keys:
            if parent_of(key) not in folders:
                self._refuse_links(key)
                folders.update(folders_above(key))
            with contextlib.suppress(FileNotFoundError):
                _despite_readers(os.unlink, f"{self.root}/{key}")
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):  # only an empty one goes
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
        """A link could lead a write out of the folder. One at the top may put a kind of stage on another disk."""
        for folder in folders_above(key)[1:]:
            if os.path.islink(f"{self.root}/{folder}"):
                raise OSError(errno.ELOOP, f"{folder} is a link, and tallyvec writes through none")


def replace_file(source: str | os.PathLike[str], target: str | os.PathLike[str]) -> None:
    _despite_readers(os.replace, source, target)


def _despite_readers(change: Callable[..., None], *paths: str | os.PathLike[str]) -> None:
    """Windows refuses to replace or delete a file while it is open, and a reader soon closes it."""
    for pause in _READER_PAUSES if _OPEN_FILES_ARE_LOCKED else ():
        with contextlib.suppress(PermissionError):
            return change(*paths)
        time.sleep(pause)
    return change(*paths)


def _create(partial: str, path: str, contents: Sequence[Bytes]) -> None:
    """Raises FileExistsError where there is a file. Without hard links, a reader may see it while it is empty."""
    try:
        os.link(partial, path)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        with open(path, "xb") as file:
            file.writelines(contents)


def _open_with_folders(path: str) -> BinaryIO:
    for _ in range(3):  # a delete may prune a folder that is still empty
        with contextlib.suppress(FileNotFoundError):
            if not os.path.isdir(folder := os.path.dirname(path)):
                os.makedirs(folder, exist_ok=True)
            return open(path, "wb")
    return open(path, "wb")


def fill(head: memoryview, content: bytes) -> bytes:
    """Fill `head` with the start of a file, and return the rest."""
    head[: len(content)] = memoryview(content)[: len(head)]
    return content[len(head) :]


class RemoteBackend:
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._is_s3 = [protocol_of(link) for link in links(url)] in (["s3"], ["s3a"])
        self._fs, root = filesystem(url, s3.tuned_options(options) if self._is_s3 else options)
        self.root = root.rstrip("/")
        self._has_folders = not self._fs.async_impl  # object stores have none, and would make a bucket

    def read(self, key: str) -> bytes:
        return self._fs.cat_file(f"{self.root}/{key}")

    def read_into(self, key: str, head: memoryview) -> bytes:
        return fill(head, self.read(key))

    def write(self, key: str, contents: Sequence[Bytes], exclusive: bool = False, durable: bool = False) -> None:
        """`durable` changes nothing here: fsspec has no sync, and an object store answers once a file is stored."""
        path = f"{self.root}/{key}"
        if self._has_folders:
            self._fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        try:
            self._fs.pipe_file(path, b"".join(contents), **({"mode": "create"} if exclusive else {}))
        except OSError as error:
            if exclusive and error.errno == errno.EINVAL and self._fs.exists(path):
                raise FileExistsError(path) from None  # how S3's failed precondition arrives
            if exclusive and error.errno == errno.ENOSYS:
                raise NotImplementedError from None  # and its status 501
            raise

    def listing(self, prefix: str) -> Iterator[tuple[str, int]]:
        with contextlib.suppress(FileNotFoundError):
            if self._is_s3:  # given an empty folder's path, s3fs asks twice more whether it is a file
                found = self._fs.find(self.root, prefix=f"{prefix}/", detail=True)
            else:
                found = self._fs.find(f"{self.root}/{prefix}", detail=True)
            for path, info in found.items():
                yield path[len(self.root) + 1 :], info["size"]

    def folders(self, parent: str) -> list[str]:
        with contextlib.suppress(FileNotFoundError):
            entries = self._fs.ls(f"{self.root}/{parent}", detail=True)
            return [entry["name"].rstrip("/").rpartition("/")[2] for entry in entries if entry["type"] == "directory"]
        return []

    def delete(self, keys: Sequence[str]) -> None:
        if self._is_s3:
            return s3.delete_objects(self._fs, self.root, keys)
        paths = [f"{self.root}/{key}" for key in keys]
        if not any(map(glob.has_magic, paths)):  # `rm` would take [, * and ? for wildcards
            with contextlib.suppress(FileNotFoundError):
                return self._fs.rm(paths)
        for path in filter(self._fs.exists, paths):
            self._fs.rm_file(path)
