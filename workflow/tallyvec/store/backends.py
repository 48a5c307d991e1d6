"""Whole files in and out of a local folder or an fsspec URL. A reader never sees half of a write."""

import contextlib
import errno
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from tallyvec.urls import filesystem

Bytes = bytes | memoryview
PARTIAL = ".tallyvec-partial"


class LocalBackend:
    def __init__(self, root: str) -> None:
        self.root = root

    def read(self, key: str) -> bytes:
        with open(f"{self.root}/{key}", "rb", buffering=0) as file:
            return file.readall()

    def read_into(self, key: str, head: memoryview) -> bytes:
        with open(f"{self.root}/{key}", "rb") as file:
            file.readinto(head)
            return file.read()

    def write(self, key: str, parts: Sequence[Bytes], exclusive: bool = False) -> None:
        path = f"{self.root}/{key}"
        partial = f"{path}.{os.urandom(4).hex()}{PARTIAL}"
        try:
            with _open_with_folders(partial) as file:
                file.writelines(parts)
            if not exclusive:
                os.replace(partial, path)
                return
            os.link(partial, path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(partial)
            raise
        os.unlink(partial)

    def listing(self, prefix: str) -> Iterator[tuple[str, int]]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            for entry in list(os.scandir(f"{self.root}/{prefix}")):
                if entry.is_dir(follow_symlinks=False):
                    yield from self.listing(f"{prefix}/{entry.name}")
                else:
                    with contextlib.suppress(FileNotFoundError):  # a run may be at work here
                        yield f"{prefix}/{entry.name}", entry.stat().st_size

    def delete(self, keys: Sequence[str]) -> None:
        folders = set()
        for key in keys:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self.root}/{key}")
            while (key := key.rpartition("/")[0]) and key not in folders:
                folders.add(key)
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):  # only an empty one goes
                os.rmdir(f"{self.root}/{folder}")


def _open_with_folders(path: str) -> BinaryIO:
    for _ in range(3):  # a delete may prune a folder that is still empty
        with contextlib.suppress(FileNotFoundError):
            if not os.path.isdir(folder := os.path.dirname(path)):
                os.makedirs(folder, exist_ok=True)
            return open(path, "wb")
    return open(path, "wb")


class RemoteBackend:
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._fs, root = filesystem(url, options)
        self.root = root.rstrip("/")
        self._has_folders = not self._fs.async_impl  # object stores have none, and would make a bucket

    def read(self, key: str) -> bytes:
        return self._fs.cat_file(f"{self.root}/{key}")

    def read_into(self, key: str, head: memoryview) -> bytes:
        content = memoryview(self.read(key))
        head[: len(content)] = content[: len(head)]
        return bytes(content[len(head) :])

    def write(self, key: str, parts: Sequence[Bytes], exclusive: bool = False) -> None:
        path = f"{self.root}/{key}"
        if self._has_folders:
            self._fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        try:
            self._fs.pipe_file(path, b"".join(parts), **({"mode": "create"} if exclusive else {}))
        except OSError as error:
            if exclusive and error.errno == errno.EINVAL and self._fs.exists(path):
                raise FileExistsError(path) from None  # how S3's failed precondition arrives
            raise

    def listing(self, prefix: str) -> Iterator[tuple[str, int]]:
        with contextlib.suppress(FileNotFoundError):
            for path, info in self._fs.find(f"{self.root}/{prefix}", detail=True).items():
                yield path[len(self.root) + 1 :], info["size"]

    def delete(self, keys: Sequence[str]) -> None:
        paths = [f"{self.root}/{key}" for key in keys]
        try:
            self._fs.rm(paths)
        except FileNotFoundError:
            for path in filter(self._fs.exists, paths):
                self._fs.rm_file(path)
