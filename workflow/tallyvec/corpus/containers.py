"""Compression and archives, recognised by a file's first bytes."""

import bz2
import contextlib
import gzip
import lzma
import re
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from tallyvec.corpus.files import is_hidden
from tallyvec.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD_BYTES = 1 << 16
MAX_LAYERS = 4
COMPRESSED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|zip|tgz)$", re.IGNORECASE)
_SIGNATURES = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<zip>PK\x03\x04|PK\x05\x06)"
    rb"|(?P<tar>.{257}ustar(?:\x00|  \x00))",
    re.DOTALL,
)
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": zstd.open,
}
_BAD_DATA = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, tarfile.TarError)


class Stream:
    """Bytes that are read once, whose first ones can be looked at beforehand."""

    def __init__(self, name: str, file: IO[bytes], *, limit: int = sys.maxsize, unpacked: bool = False) -> None:
        self.name, self._file, self._left, self._unpacked = name, file, limit, unpacked
        self.head = self._unread = self._pull(HEAD_BYTES)

    def read(self, size: int) -> bytes:
        ready, self._unread = self._unread[:size], self._unread[size:]
        return ready + self._pull(size - len(ready))

    @contextlib.contextmanager
    def random_access(self) -> Iterator[IO[bytes]]:
        """For formats whose index is at their end: the file itself, or else a temporary copy."""
        if not self._unpacked and self._file.seekable():
            yield self._file
            return
        with tempfile.TemporaryFile() as copy:
            copy.writelines(iter(lambda: self.read(HEAD_BYTES), b""))
            yield copy

    def _pull(self, size: int) -> bytes:
        if not (size := min(size, self._left)):
            return b""
        with _reporting_damage(self.name) if self._unpacked else contextlib.nullcontext():
            data = self._file.read(size)
        self._left = self._left - size if len(data) == size else 0  # these files give less only at their end
        return data


def container_of(head: bytes) -> str | None:
    match = _SIGNATURES.match(head)
    return match.lastgroup if match else None


def members(stream: Stream, layers: int = 0) -> Iterator[Stream]:
    """The plain files within a file. Each must be read before the next is asked for."""
    kind = container_of(stream.head)
    if kind is None:
        yield stream
        return
    if layers == MAX_LAYERS:
        raise InputError(f"{stream.name} has archives nested over {MAX_LAYERS} deep. Unpack it first.")
    with _reporting_damage(stream.name):
        for name, file in _open_members(stream, kind):
            yield from members(Stream(name, file, unpacked=True), layers + 1)


def _open_members(stream: Stream, kind: str) -> Iterator[tuple[str, IO[bytes]]]:
    if kind == "zip":
        yield from _zip_members(stream)
    elif kind == "tar":
        with tarfile.open(fileobj=stream, mode="r|") as archive:  # type: ignore[call-overload]
            for entry in archive:
                if entry.isfile() and not is_hidden(entry.name):
                    yield f"{stream.name}/{entry.name}", archive.extractfile(entry)
            if not archive.fileobj.read(1):  # tarfile takes a cut at a header for the end
                raise EOFError("the end-of-archive mark is missing")
        while stream.read(HEAD_BYTES):  # a compression around it has its checksum at the end
            pass
    else:
        with _DECOMPRESSORS[kind](stream) as file:
            yield stream.name, file


def _zip_members(stream: Stream) -> Iterator[tuple[str, IO[bytes]]]:
    with stream.random_access() as whole, zipfile.ZipFile(whole) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError(f"{stream.name} is a binary office document. Save it as text or CSV, or leave it out.")
        for entry in archive.infolist():
            if entry.is_dir() or is_hidden(entry.filename):
                continue
            try:
                file = archive.open(entry)
            except (RuntimeError, NotImplementedError):
                raise InputError(
                    f"{stream.name}/{entry.filename} is encrypted or has a rare compression. Unpack the archive first."
                ) from None
            with file:
                yield f"{stream.name}/{entry.filename}", file


@contextlib.contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_BAD_DATA, ValueError, NotImplementedError) as error:
        if isinstance(error, ConnectionError) or getattr(error, "errno", None) not in (None, 22):
            raise  # the disk or the network, not the data; 22 is a seek that a damaged index asked for
        raise InputError(
            f"{name} is a truncated or damaged archive ({error}). Fetch it again, or leave it out of corpus.paths."
        ) from None
