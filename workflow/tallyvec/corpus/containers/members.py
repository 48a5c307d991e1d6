"""Compression and archives, recognised by a file's first bytes."""

import contextlib
import errno
import io
import itertools
import logging
import lzma
import re
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO

from tallyvec.corpus.containers.block_file import blocks_of, joined
from tallyvec.corpus.containers.decompression import COMPRESSIONS, decompressed
from tallyvec.corpus.containers.failed_downloads import refuse_error_page, refuse_lfs_pointer
from tallyvec.corpus.containers.signatures import container_of, damaged_start
from tallyvec.corpus.containers.tars import SMALL_TAR, tar_members
from tallyvec.corpus.containers.zips import zip_members
from tallyvec.corpus.containers.zstd_window import USUAL_WINDOW, zstd
from tallyvec.corpus.files.archived import MemberChoice
from tallyvec.corpus.memory_limit import NoRoomError
from tallyvec.errors import InputError

logger = logging.getLogger(__name__)

HEAD_BYTES = 1 << 16
MAX_LAYERS = 4
COMPRESSED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|zip|tgz)$", re.IGNORECASE)
_KIND_BY_SUFFIX = {
    "gz": "gzip",
    "gzip": "gzip",
    "tgz": "gzip",
    "bz2": "bzip2",
    "tbz2": "bzip2",
    "xz": "xz",
    "txz": "xz",
    "zst": "zstd",
    "zstd": "zstd",
    "zip": "zip",
    "tar": "tar",
}
_OTHER_BINARY_SUFFIXES = ("parquet", "pq", "arrow", "feather", "7z", "rar")
BAD_DATA = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, tarfile.TarError)


class Stream:
    """Bytes that are read once, whose first ones can be looked at beforehand."""

    def __init__(self, name: str, file: IO[bytes], *, limit: int = sys.maxsize, unpacked: bool = False) -> None:
        self.name = name
        self._file = file
        self._left = limit
        self._unpacked = unpacked
        self.head = self._pull(HEAD_BYTES)
        self._unread = self.head

    def read(self, size: int) -> bytes:
        ready = self._unread[:size]
        self._unread = self._unread[size:]
        return ready + self._pull(size - len(ready))

    @property
    def is_short(self) -> bool:
        """Whether its head is all of it."""
        return len(self.head) < HEAD_BYTES

    def peek(self, size: int) -> bytes:
        """The next bytes, which stay to be read."""
        self._unread += self._pull(max(0, size - len(self._unread)))
        return self._unread[:size]

    @contextlib.contextmanager
    def random_access(self) -> Iterator[IO[bytes]]:
        """For formats whose index is at their end: the file itself, or else a temporary copy."""
        if not self._unpacked and self._file.seekable():
            yield self._file
            return
        with tempfile.TemporaryFile() as copy:
            while block := self.read(HEAD_BYTES):
                copy.write(block)
            yield copy

    def as_file(self, small: int) -> IO[bytes]:
        """All of it. That can seek where it costs no copy on disk or download: in a local file, or a `small` one."""
        if not self._unpacked and isinstance(getattr(self._file, "raw", None), io.FileIO):
            self._file.seek(0)
            return self._file
        start = self.read(small)
        if len(start) < small:
            return io.BytesIO(start)
        return joined(itertools.chain([start], blocks_of(self, HEAD_BYTES)))

    def _pull(self, size: int) -> bytes:
        size = min(size, self._left)
        if not size:
            return b""
        with reporting_damage(self.name) if self._unpacked else contextlib.nullcontext():
            data = self._file.read(size)
        self._left = self._left - size if len(data) == size else 0  # these files give less only at their end
        return data


def unmarked_name(name: str) -> str:
    """A file's name without the mark that tells apart two URLs which differ only in their queries."""
    return re.sub(r"#[0-9a-f]{8}$", "", name)


@dataclass(frozen=True)
class Unpacking:
    window_room: int = USUAL_WINDOW
    entries: range | None = None  # of the outermost zip
    choice: MemberChoice = field(default_factory=MemberChoice)
    encoding: str = "auto"  # of members' names that are not UTF-8


def members(stream: Stream, how: Unpacking | None = None) -> Iterator[Stream]:
    """The plain files within a file. Each must be read before the next is asked for."""
    return _members(stream, how or Unpacking(), layers=0, was_compressed=False)


def zip_entry_sizes(stream: Stream) -> list[int]:
    with reporting_damage(stream.name), stream.random_access() as whole, zipfile.ZipFile(whole) as archive:
        return [entry.file_size for entry in archive.infolist()]


def _members(stream: Stream, how: Unpacking, layers: int, was_compressed: bool) -> Iterator[Stream]:
    kind = container_of(stream.head)
    if kind is None:
        check_plain(stream, was_compressed=was_compressed)
        yield stream
        return
    if layers == MAX_LAYERS:
        raise InputError(f"{stream.name} has archives nested over {MAX_LAYERS} deep. Unpack it first.")
    logger.debug("%s: unpacked as %s, by its first bytes", stream.name, kind)
    with reporting_damage(stream.name):
        for name, file in _open_members(stream, kind, how):
            member = Stream(name, file, unpacked=True)
            yield from _members(member, replace(how, entries=None), layers + 1, was_compressed=kind in COMPRESSIONS)


def check_plain(stream: Stream, *, was_compressed: bool = False) -> None:
    """Refuse a file that has no container's signature because it is damaged, or was never fetched."""
    name = unmarked_name(stream.name).lower()
    if was_compressed:  # that suffix has kept its promise
        name = COMPRESSED_SUFFIX.sub("", name)
    suffix = name.rpartition(".")[2] if "." in name else ""
    promised = _KIND_BY_SUFFIX.get(suffix)
    if was_compressed and promised != "tar":
        promised = None
    refuse_lfs_pointer(stream.name, stream.head)
    if promised or suffix in _OTHER_BINARY_SUFFIXES:
        refuse_error_page(stream.name, stream.head)
    if cause := damaged_start(stream.head, promised):
        raise _damaged(stream.name, cause)


def _open_members(stream: Stream, kind: str, how: Unpacking) -> Iterator[tuple[str, IO[bytes]]]:
    if kind == "zip":
        with stream.random_access() as whole:
            yield from zip_members(whole, stream.name, how.choice, how.encoding, how.entries)
    elif kind == "tar":
        yield from tar_members(stream.as_file(SMALL_TAR), stream.name, how.choice, how.encoding)
    else:
        with decompressed(stream, kind, how.window_room) as file:
            yield stream.name, file


@contextlib.contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except NoRoomError as error:
        error.place = error.place or name
        raise
    except InputError:
        raise
    except (*BAD_DATA, ValueError, NotImplementedError) as error:
        if is_io_failure(error):
            raise
        raise _damaged(name, str(error)) from None


def is_io_failure(error: Exception) -> bool:
    """The disk or the network, not the data. EINVAL is a seek that a damaged index asked for."""
    return isinstance(error, ConnectionError) or getattr(error, "errno", None) not in (None, errno.EINVAL)


def _damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is a truncated or damaged archive ({cause}). Fetch it again, or leave it out.")
