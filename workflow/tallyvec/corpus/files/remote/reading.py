"""Reading a file at a URL."""

import hashlib
import io
import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from tallyvec.corpus.files.remote.errors import PassingError, explained, patiently
from tallyvec.corpus.files.source import HASHED, SourceFile
from tallyvec.urls import CACHES, filesystem, is_web, links, protocol_of

logger = logging.getLogger(__name__)

_BLOCK_BYTES = 1 << 22
_EDITION_DIGITS = 16
_ARCHIVES = ("zip", "tar", "libarchive")


def is_in_archive(url: str) -> bool:
    chain = links(url)
    return len(chain) > 1 and protocol_of(chain[0]) in _ARCHIVES


def versioned_filesystem(url: str, version: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    """As `filesystem`, but a cache within the chain keeps each version of its file apart."""
    edition = hashlib.sha256(version.encode()).hexdigest()[:_EDITION_DIGITS]
    options = dict(options)
    for cache in set(CACHES) & set(map(protocol_of, links(url))):
        # Another option makes another instance, which has a temporary folder of its own.
        options[cache] = {**options.get(cache, {}), "edition": edition}
        folder = options[cache].get("cache_storage", "TMP")
        if isinstance(folder, str) and folder != "TMP":
            options[cache]["cache_storage"] = os.path.join(folder, edition)
    return filesystem(url, options)


def hashed(file: SourceFile, options: Mapping[str, Any]) -> SourceFile:
    """The file with a hash of its content for a version. This reads it all."""

    def read_through() -> SourceFile:
        digest = hashlib.sha256()
        size = 0
        fs, path = filesystem(file.location, options)
        with _open(fs, file.path or path) as raw:
            while block := raw.read(_BLOCK_BYTES):
                digest.update(block)
                size += len(block)
        return replace(file, size=size, version=HASHED + digest.hexdigest())

    logger.debug("%s: hashed, since its filesystem gives no stamp", file.name)
    return patiently(read_through, file.name, options)


def _open(fs: Any, path: str) -> Any:
    if fs.protocol == "memory":
        return io.BytesIO(fs.cat_file(path))  # `open` gives all readers one object, with one position
    return fs.open(path, "rb", block_size=0 if is_web(path) else _BLOCK_BYTES)


class RemoteFile(io.RawIOBase):
    """A file's bytes. One that is known by its hash is read in order, and checked at its end."""

    def __init__(self, source: SourceFile, options: Mapping[str, Any]) -> None:
        self._source = source
        self._options = options
        is_checked = source.is_hashed and not is_in_archive(source.location)  # a member has its archive's hash
        self._digest = hashlib.sha256() if is_checked else None
        self._file = patiently(self._connect, source.name, options)
        self._received = 0  # bytes
        self._resumed_at = 0

    def _connect(self) -> Any:
        # Kept, since an archive's filesystem closes with its last use.
        self._fs, path = versioned_filesystem(self._source.location, self._source.version, self._options)
        self._path = self._source.path or path
        return _open(self._fs, self._path)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._digest is None and not is_web(self._path)  # many web servers ignore ranges

    def seek(self, offset: int, whence: int = 0) -> int:
        with explained(self._source.name, self._options):
            self._file.seek(offset, whence)
            return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        if self._digest:
            self._digest.update(data)
            if not data and HASHED + self._digest.hexdigest() != self._source.version:
                raise self._source.changed()
        buffer[: len(data)] = data
        return len(data)

    def _read(self, size: int) -> bytes:
        """A web server hangs up on a reader that pauses for long, as one does while a slow tokenizer catches up."""
        try:
            with explained(self._source.name, self._options):
                data = self._file.read(size)
        except PassingError:
            # Without a version, nothing would show that the rest is of another file.
            if not (is_web(self._path) and self._source.version and self._received > self._resumed_at):
                raise
            self._resumed_at = self._received
            patiently(self._resume, self._source.name, self._options)
            return self._read(size)
        self._received += len(data)
        return data

    def _resume(self) -> None:
        headers = dict(self._fs.kwargs.get("headers") or {})
        if "Content-Encoding" not in self._file.r.headers:  # or a range would count the encoded bytes
            headers["Range"] = f"bytes={self._received}-"
        self._file.close()
        # A stream ignores `size`, but without one fsspec would first ask the server for it.
        self._file = self._fs.open(self._path, "rb", block_size=0, size=self._received, headers=headers)
        unwanted = 0 if self._file.r.status == HTTPStatus.PARTIAL_CONTENT else self._received
        while unwanted:
            if not (data := self._file.read(min(unwanted, _BLOCK_BYTES))):
                raise self._source.changed()
            unwanted -= len(data)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()
