"""These functions open a local or remote file, and check that it is still the version that was listed."""

import contextlib
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from tallyvec.corpus.files.list_local import local_file
from tallyvec.corpus.files.remote_file import RemoteFile, stat_again, with_hash
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.errors import InputError
from tallyvec.urls import is_url, redact

_HEAD_BYTES = 4096  # enough to recognise an archive or a dataset card
_SMALL_BYTES = 1 << 16
_READ_BINARY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def open_file(file: SourceFile, options: Mapping[str, Any]) -> contextlib.AbstractContextManager[BinaryIO]:
    """Open a corpus file. Leaving the block raises InputError if what was read is not the version that was listed."""
    content = _read_at_once(file) if file.size < _SMALL_BYTES and not is_url(file.location) else None
    return _open_and_check(file, options) if content is None else io.BytesIO(content)


def _read_at_once(file: SourceFile) -> bytes | None:
    """Read a small local file in half the system calls of `open`. Return None if that fails, or if it has changed."""
    try:
        descriptor = os.open(file.location, _READ_BINARY)
        try:
            content = os.read(descriptor, file.size + 1)
            status = os.fstat(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return content if len(content) == status.st_size == file.size and str(status.st_mtime_ns) == file.version else None


@contextlib.contextmanager
def _open_and_check(file: SourceFile, options: Mapping[str, Any]) -> Iterator[BinaryIO]:
    with _reporting_missing(file):
        with _open(file, options) as raw:
            try:
                yield raw
            except (InputError, OSError):
                if _has_changed(file, options):
                    raise file.changed() from None
                raise
        if _has_changed(file, options):
            raise file.changed()


def open_location(location: str, options: Mapping[str, Any]) -> BinaryIO:
    """Open a path or URL that was not listed, such as a file of stop words."""
    return _open(SourceFile(redact(location), size=0, version="", location=location), options)


def read_head(file: SourceFile, options: Mapping[str, Any]) -> bytes:
    """Return a file's first bytes, or none if it cannot be read. The task that reads it reports why."""
    with contextlib.suppress(OSError), _open(file, options) as raw:
        return raw.read(_HEAD_BYTES)
    return b""


def _open(file: SourceFile, options: Mapping[str, Any]) -> BinaryIO:
    return io.BufferedReader(RemoteFile(file, options)) if is_url(file.location) else open(file.location, "rb")


def _has_changed(file: SourceFile, options: Mapping[str, Any]) -> bool:
    now = stat_again(file, options) if is_url(file.location) else local_file(file.name, file.location)
    return file.differs_from(now)


def with_version(file: SourceFile, options: Mapping[str, Any]) -> SourceFile:
    with _reporting_missing(file):
        return file if file.version else with_hash(file, options)


@contextlib.contextmanager
def _reporting_missing(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{file.name} was removed during the run, or a worker cannot see it. Run again.") from None
    except PermissionError:
        raise InputError(f"{file.name}: permission denied. Allow reading it, or leave it out.") from None


@dataclass(frozen=True)
class FileCheck:
    """A worker calls this check, which returns a complaint unless it sees the files that the driver listed."""

    files: Sequence[SourceFile]
    options: Mapping[str, Any] = field(repr=False)

    def __call__(self) -> str | None:
        for file in self.files:
            with contextlib.suppress(Exception):  # whatever the cause, the remedy is the same
                if not _has_changed(file, self.options):
                    continue
            return f"it cannot see the corpus file {file.name}, or sees another version of it"
        return None
