"""Compressing an output as its name asks. The same content always gives the same bytes."""

import bz2
import gzip
import io
import lzma
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import IO, Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_GZIP_LEVEL = 6  # the gzip command's; Python's 9 is much slower for little gain


class _GzipWriter(gzip.GzipFile):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(filename="", mode="wb", compresslevel=_GZIP_LEVEL, fileobj=file, mtime=0)

    def seekable(self) -> bool:
        return False

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """GzipFile seeks forward only, which leads zipfile to think that it can go back to a header."""
        raise io.UnsupportedOperation("seek")


_WRITERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": _GzipWriter,
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
    ".zst": partial(zstd.ZstdFile, mode="wb", options={zstd.CompressionParameter.checksum_flag: True}),
}


def without_compression_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in _WRITERS else name


def compressing(file: IO[bytes], name: str) -> IO[bytes]:
    """A stream that compresses into `file`, or `file` itself where the name asks for no compression."""
    writer = _WRITERS.get(os.path.splitext(name)[1].lower())
    return writer(file) if writer else file
