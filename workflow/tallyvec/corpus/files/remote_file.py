"""These functions find the version of a file at a URL, and read that version."""

import hashlib
import io
import logging
import os
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from msgspec.structs import replace

from tallyvec.corpus.files.remote_errors import TransientError, retry_remote, translating_errors
from tallyvec.corpus.files.source_file import HASH_PREFIX, SourceFile
from tallyvec.store.layout import FIT_TEXTS
from tallyvec.urls import CACHES, filesystem, is_in_archive, is_web, links, protocol_of, query_hash, redact

logger = logging.getLogger(__name__)

Info = Mapping[str, Any]  # fsspec's description of a file

_BLOCK_BYTES = 1 << 22
_CONTENT_KEYS = ("ETag", "etag", "generation", "blob_id", "xet_hash")  # of S3, HTTP, Azure, Google, Hugging Face
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "Last-Modified")  # of SFTP, SMB, HDFS, HTTP and others
_FTP_TIME = re.compile(r"\d{14}(\.\d+)?")  # from MLSD; a server without it tells only the minute or the day


def file_info(fs: Any, path: str) -> Info:
    # Hugging Face would answer from an old listing, or leave out the version.
    return fs.info(path, refresh=True, expand_info=True) if fs.protocol == "hf" else fs.info(path)


def version_of(info: Info) -> str:
    """Return a value that changes whenever the file does, or an empty string if its filesystem gives none."""
    if fit_texts := FIT_TEXTS.search(info.get("name", "")):  # `fit` uploads its texts anew, but names them by content
        return fit_texts[0]
    if _FTP_TIME.fullmatch(str(info.get("modify"))):
        return info["modify"]
    return next((str(info[key]) for key in _CONTENT_KEYS + _TIME_KEYS if info.get(key)), "")


def stat_url(url: str, options: Mapping[str, Any]) -> SourceFile:
    """Describe the single file that a URL names."""
    fs, path = retry_remote(lambda: filesystem(url, options), redact(url), options)
    info = retry_remote(lambda: file_info(fs, path), redact(url), options)
    return SourceFile(redact(url) + query_hash(url), info.get("size") or 0, version_of(info), url, path)


def stat_again(file: SourceFile, options: Mapping[str, Any]) -> SourceFile:
    """Return a listed file with its present size and version."""
    if is_in_archive(file.location):
        return replace(file, version=stat_url(links(file.location)[-1], options).version)
    info = retry_remote(lambda: file_info(filesystem(file.location, options)[0], file.path), file.name, options)
    return replace(file, size=info.get("size") or 0, version=version_of(info))


def with_hash(file: SourceFile, options: Mapping[str, Any]) -> SourceFile:
    """Read a whole file, and return it with the hash of its content as its version."""

    def read_through() -> SourceFile:
        digest, size = hashlib.sha256(), 0
        fs, path = filesystem(file.location, options)
        with _open(fs, file.path or path) as raw:
            while block := raw.read(_BLOCK_BYTES):
                digest.update(block)
                size += len(block)
        return replace(file, size=size, version=HASH_PREFIX + digest.hexdigest())

    logger.debug("%s: hashed, since it has no ETag or modification time", file.name)
    return retry_remote(read_through, file.name, options)


def versioned_filesystem(url: str, version: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    """Return a URL's filesystem and path. A cache within the URL gets a separate folder for each version."""
    edition = hashlib.sha256(version.encode()).hexdigest()[:16]
    options = dict(options)
    for cache in set(CACHES) & set(map(protocol_of, links(url))):
        # With another option fsspec makes another instance, which has a temporary folder of its own.
        options[cache] = {**options.get(cache, {}), "edition": edition}
        folder = options[cache].get("cache_storage", "TMP")
        if isinstance(folder, str) and folder != "TMP":
            options[cache]["cache_storage"] = os.path.join(folder, edition)
    return filesystem(url, options)


def _open(fs: Any, path: str, **request: Any) -> Any:
    if fs.protocol == "memory":
        return io.BytesIO(fs.cat_file(path))  # `open` would give all readers one object, with one position
    if is_web(path):  # a stream ignores `size`, but without one fsspec would first ask the server for it
        return fs.open(path, "rb", block_size=0, size=1, **request)
    return fs.open(path, "rb", block_size=_BLOCK_BYTES)


class RemoteFile(io.RawIOBase):
    """A remote file is read through fsspec. If its version is a hash, it is read in order and checked at its end."""

    _file: Any = None

    def __init__(self, source: SourceFile, options: Mapping[str, Any]) -> None:
        self._source, self._options = source, options
        is_checked = source.is_hashed and not is_in_archive(source.location)  # a member has its archive's hash
        self._digest = hashlib.sha256() if is_checked else None
        self._received = self._connected_at = 0  # bytes
        self._response: Any = None  # the latest, over HTTP
        retry_remote(self._connect, source.name, options)

    def _connect(self) -> None:
        """Open the file at the first byte that has not been received."""
        # The filesystem is kept, since an archive's closes with its last reference.
        self._fs, path = versioned_filesystem(self._source.location, self._source.version, self._options)
        self._path = self._source.path or path
        headers = dict(self._fs.storage_options.get("headers") or {})
        if self._received and "Content-Encoding" not in self._response.headers:  # a range counts encoded bytes
            headers["Range"] = f"bytes={self._received}-"
        self._file = _open(self._fs, self._path, headers=headers, raise_for_status=self._keep_response)
        self._connected_at = self._received
        # A server that ignores the range sends the received bytes again.
        repeated = self._received if self._received and self._response.status != HTTPStatus.PARTIAL_CONTENT else 0
        while repeated:
            if not (data := self._file.read(min(repeated, _BLOCK_BYTES))):
                raise self._source.changed()
            repeated -= len(data)

    async def _keep_response(self, response: Any) -> None:
        """Serve as aiohttp's callback, since fsspec has no public way to a response's status and headers."""
        response.raise_for_status()
        self._response = response

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._digest is None and not is_web(self._path)  # many web servers ignore ranges

    def seek(self, offset: int, whence: int = 0) -> int:
        with translating_errors(self._source.name, self._options):
            self._file.seek(offset, whence)
            return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        try:
            with translating_errors(self._source.name, self._options):
                data = self._file.read(len(buffer))
        except TransientError:
            # A web server hangs up on a reader that pauses for a slow tokenizer. Resuming needs a version, which
            # shows afterwards that the rest came from the same file.
            if not (is_web(self._path) and self._source.version and self._received > self._connected_at):
                raise
            self._file.close()
            retry_remote(self._connect, self._source.name, self._options)
            return self.readinto(buffer)
        self._received += len(data)
        if self._digest:
            self._digest.update(data)
            if not data and HASH_PREFIX + self._digest.hexdigest() != self._source.version:
                raise self._source.changed()
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()
