"""The remote backend stores whole files at an fsspec URL, with a few special cases for S3."""

import base64
import contextlib
import errno
import glob
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tallyvec.urls import filesystem, links, protocol_of

_S3_CONNECTIONS = 64  # botocore keeps 10, and makes further requests wait
_MOST_KEYS_IN_A_DELETE = 1000


class RemoteBackend:
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._is_s3 = [protocol_of(link) for link in links(url)] in (["s3"], ["s3a"])
        if self._is_s3:  # above a `max_concurrency` of 1, s3fs asks for each file's size before it reads it
            client = {"max_pool_connections": _S3_CONNECTIONS, **(options.get("config_kwargs") or {})}
            options = {"max_concurrency": 1, **options, "config_kwargs": client}
        self._fs, root = filesystem(url, options)
        self.root = root.rstrip("/")

    def read(self, key: str) -> bytes:
        return self._fs.cat_file(f"{self.root}/{key}")

    def write(
        self, key: str, contents: Sequence[bytes | memoryview], exclusive: bool = False, durable: bool = False
    ) -> None:
        """Write a file. `durable` changes nothing, since an object store answers only once a file is stored."""
        path = f"{self.root}/{key}"
        if not self._fs.async_impl:  # object stores have no folders, and would make a bucket
            self._fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        try:
            self._fs.pipe_file(path, b"".join(contents), **({"mode": "create"} if exclusive else {}))
        except OSError as error:
            if exclusive and error.errno == errno.EINVAL and self._fs.exists(path):
                raise FileExistsError(path) from None  # S3's "precondition failed"
            if exclusive and error.errno == errno.ENOSYS:
                raise NotImplementedError from None  # S3's status 501
            raise

    def move_in(self, path: Path, key: str) -> None:
        self._fs.put_file(str(path), f"{self.root}/{key}")
        path.unlink()

    def listing(self, prefix: str) -> Iterator[tuple[str, int]]:
        with contextlib.suppress(FileNotFoundError):
            if self._is_s3:  # given an empty folder's path, s3fs asks twice more whether it is a file
                found = self._fs.find(self.root, prefix=f"{prefix}/", detail=True)
            else:
                found = self._fs.find(f"{self.root}/{prefix}", detail=True)
            for path, info in found.items():
                yield path[len(self.root) + 1 :], info["size"]

    def children(self, parent: str) -> dict[str, bool]:
        with contextlib.suppress(FileNotFoundError):
            entries = self._fs.ls(f"{self.root}/{parent}", detail=True)
            return {entry["name"].rstrip("/").rpartition("/")[2]: entry["type"] == "directory" for entry in entries}
        return {}

    def delete(self, keys: Sequence[str]) -> None:
        """Delete exactly these files. fsspec's `rm` would take [, * and ? in a path for wildcards."""
        paths = [f"{self.root}/{key}" for key in keys]
        if self._is_s3:
            return self._delete_on_s3(paths)
        if not any(map(glob.has_magic, paths)):
            with contextlib.suppress(FileNotFoundError):
                return self._fs.rm(paths)
        for path in filter(self._fs.exists, paths):
            self._fs.rm_file(path)

    def _delete_on_s3(self, paths: Sequence[str]) -> None:
        fs = self._fs
        fs.connect().meta.events.register("before-sign.s3.DeleteObjects", _use_md5, unique_id="tallyvec-content-md5")
        bucket = fs.split_path(self.root)[0]
        for start in range(0, len(paths), _MOST_KEYS_IN_A_DELETE):
            batch = [{"Key": fs.split_path(path)[1]} for path in paths[start : start + _MOST_KEYS_IN_A_DELETE]]
            fs.call_s3("delete_objects", Bucket=bucket, Delete={"Objects": batch, "Quiet": True})
        fs.invalidate_cache()


def _use_md5(request: Any, **_: Any) -> None:
    """Replace botocore's CRC-32 with Content-MD5, which Amazon also accepts and which MinIO and others require."""
    del request.headers["x-amz-checksum-crc32"], request.headers["x-amz-sdk-checksum-algorithm"]
    if "Content-MD5" not in request.headers:  # botocore sets it before version 1.36, and a retry is signed again
        digest = hashlib.md5(request.body, usedforsecurity=False).digest()
        request.headers["Content-MD5"] = base64.b64encode(digest).decode()
