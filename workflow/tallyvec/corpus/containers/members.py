"""These functions unpack a file, layer by layer, into the plain files within it."""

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

from tallyvec.corpus.containers.archives import SMALL_TAR, tar_members, zip_members
from tallyvec.corpus.containers.block_file import blocks_of, joined
from tallyvec.corpus.containers.decompression import COMPRESSIONS, DEFAULT_ZSTD_WINDOW, decompressed, zstd
from tallyvec.corpus.containers.failed_downloads import refuse_error_page, refuse_lfs_pointer
from tallyvec.corpus.containers.packages import ANY_PACKAGE_SUFFIX, is_package
from tallyvec.corpus.containers.signatures import container_of, signature_damage
from tallyvec.corpus.files.archive_members import MemberChoice
from tallyvec.errors import InputError, ReaderMemoryError
from tallyvec.urls import without_query_hash

logger = logging.getLogger(__name__)

HEAD_BYTES = 1 << 16
MAX_LAYERS = 4
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd", ".zip", ".tgz")
COMPRESSED_SUFFIX = re.compile(rf"\.({'|'.join(suffix[1:] for suffix in COMPRESSED_SUFFIXES)})$", re.IGNORECASE)
_SUFFIXES = {"gzip": "gz gzip tgz", "bzip2": "bz2 tbz2", "xz": "xz txz", "zstd": "zst zstd", "zip": "zip", "tar": "tar"}
_KIND_BY_SUFFIX = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_OTHER_BINARY_SUFFIXES = ("parquet", "pq", "arrow", "feather", "7z", "rar", "pdf", *ANY_PACKAGE_SUFFIX)
BAD_DATA = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, tarfile.TarError)


class Stream:
    """A stream is a named file that is read once, in order. Its first bytes are also kept in `head`."""

    def __init__(self, name: str, file: IO[bytes], *, unpacked: bool = False) -> None:
        self.name, self._file, self._unpacked = name, file, unpacked
        self._at_end = False
        self.encodings: dict[str, tuple[str, int]] = {}  # what `choose_encoding` has found, by the setting
        self.head = self._unread = self._pull(HEAD_BYTES)

    def read(self, size: int) -> bytes:
        if not self._unread:
            return self._pull(size)
        ready = self._unread[:size]
        self._unread = self._unread[size:]
        return ready + self._pull(size - len(ready))

    @property
    def is_short(self) -> bool:
        """Tell whether `head` is the whole file."""
        return len(self.head) < HEAD_BYTES

    @property
    def container(self) -> str | None:
        """The kind of compressed file or archive that this is, if any."""
        kind = container_of(self.head)
        return None if kind == "zip" and is_package(self.name, self.head) else kind

    def peek(self, size: int) -> bytes:
        """Return the next bytes without consuming them."""
        self._unread += self._pull(max(0, size - len(self._unread)))
        return self._unread[:size]

    @contextlib.contextmanager
    def random_access(self, enough: int = sys.maxsize) -> Iterator[IO[bytes]]:
        """Give a seekable file, for formats whose index is at their end. It may be a temporary copy.

        Copying stops once there are `enough` bytes, for a caller that refuses a file of that size.
        """
        if not self._unpacked and self._file.seekable():
            yield self._file
            return
        with tempfile.TemporaryFile() as copy:
            copy.writelines(itertools.takewhile(lambda _: copy.tell() < enough, blocks_of(self, HEAD_BYTES)))
            yield copy

    def as_file(self, small: int) -> IO[bytes]:
        """Return the whole file, seekable only if it is local or has fewer than `small` bytes."""
        if not self._unpacked and isinstance(getattr(self._file, "raw", None), io.FileIO):
            self._file.seek(0)
            return self._file
        start = self.read(small)
        if len(start) < small:
            return io.BytesIO(start)
        return joined(itertools.chain([start], blocks_of(self, HEAD_BYTES)))

    def _pull(self, size: int) -> bytes:
        if self._at_end or not size:
            return b""
        if self._unpacked:
            with reporting_damage(self.name):
                data = self._file.read(size)
        else:
            data = self._file.read(size)
        self._at_end = len(data) < size  # buffered files give less only at their end
        return data


@dataclass(frozen=True)
class UnpackOptions:
    max_window: int = DEFAULT_ZSTD_WINDOW  # bytes of memory
    entries: range | None = None  # the members to read of the outermost zip
    choice: MemberChoice = field(default_factory=MemberChoice)
    encoding: str = "auto"  # of members' names that are not UTF-8


def zip_entry_sizes(stream: Stream) -> list[int]:
    with reporting_damage(stream.name), stream.random_access() as whole, zipfile.ZipFile(whole) as archive:
        return [entry.file_size for entry in archive.infolist()]


def members(stream: Stream, options: UnpackOptions | None = None, outer: tuple[str, ...] = ()) -> Iterator[Stream]:
    """Yield the plain files within a file, each to be read before the next. `outer` are the layers unpacked so far."""
    if (kind := stream.container) is None:
        _check_plain(stream, was_compressed=bool(outer) and outer[-1] in COMPRESSIONS)
        yield stream
        return
    if len(outer) == MAX_LAYERS:
        raise InputError(f"{stream.name} has archives nested over {MAX_LAYERS} deep. Unpack it first.")
    options = options or UnpackOptions()
    logger.debug("%s: unpacked as %s, by its first bytes", stream.name, kind)
    with reporting_damage(stream.name):
        for name, file in _open_members(stream, kind, options):
            yield from members(Stream(name, file, unpacked=True), replace(options, entries=None), (*outer, kind))


def _check_plain(stream: Stream, was_compressed: bool) -> None:
    """Refuse a file that has no container's signature because it is damaged, or was never fetched."""
    name = without_query_hash(stream.name).lower()
    if was_compressed:  # the last suffix names the compression that was just undone
        name = COMPRESSED_SUFFIX.sub("", name)
    suffix = name.rpartition(".")[2] if "." in name else ""
    expected = _KIND_BY_SUFFIX.get(suffix) if suffix == "tar" or not was_compressed else None
    refuse_lfs_pointer(stream.name, stream.head)
    if expected or suffix in _OTHER_BINARY_SUFFIXES:
        refuse_error_page(stream.name, stream.head)
    if container_of(stream.head) is None and (cause := signature_damage(stream.head, expected)):
        raise _damaged(stream.name, cause)


def _open_members(stream: Stream, kind: str, options: UnpackOptions) -> Iterator[tuple[str, IO[bytes]]]:
    if kind == "zip":
        with stream.random_access() as whole:
            yield from zip_members(whole, stream.name, options.choice, options.encoding, options.entries)
    elif kind == "tar":
        yield from tar_members(stream.as_file(SMALL_TAR), stream.name, options.choice, options.encoding)
    else:
        with decompressed(stream, kind, options.max_window) as file:
            yield stream.name, file


@contextlib.contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Turn the errors of decompressors and archive readers into an InputError that names the file."""
    try:
        yield
    except ReaderMemoryError as error:
        error.place = error.place or name
        raise
    except (*BAD_DATA, ValueError, NotImplementedError) as error:
        if isinstance(error, InputError) or is_io_failure(error):
            raise
        raise _damaged(name, str(error)) from None


def is_io_failure(error: Exception) -> bool:
    """Tell whether the disk or the network failed. EINVAL does not count: a damaged index asks for such seeks."""
    return isinstance(error, ConnectionError) or getattr(error, "errno", None) not in (None, errno.EINVAL)


def _damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is a truncated or damaged archive ({cause}). Fetch it again, or leave it out.")
