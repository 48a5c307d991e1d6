"""Compressed files that hold several streams, one after another.

`bz2.open` and `lzma.open` take a later stream that does not decode for trailing garbage, and stop without a word.
"""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from typing import IO, Any, Protocol, cast

from tallyvec.corpus.containers.block_file import Readable, blocks_of, joined
from tallyvec.corpus.containers.zstd_window import USUAL_WINDOW, WindowedZstd

COMPRESSIONS = ("gzip", "bzip2", "xz", "zstd")
_INPUT_BYTES = 1 << 16
_PADDING = b"\0\r\n"  # xz's stream padding, a tape's blocks, a stray line end; no stream starts with these
# A gzip header with the one extra field BC, which gives the member's size less 1 (the SAM specification, section 4.1).
_BGZF_HEADER = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\0BC\x02\0(?P<size>..)", re.DOTALL)
_LARGEST_BGZF_MEMBER = 1 << 16
_NO_CONTENT = bytes(8)  # the checksum and the length that end an empty gzip member


class Decompressor(Protocol):
    """What bz2, lzma and zstd each offer for one stream."""

    @property
    def eof(self) -> bool: ...

    @property
    def needs_input(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, max_length: int) -> bytes: ...


def decompressed(file: Readable, kind: str, window_room: int = USUAL_WINDOW, to_the_end: bool = True) -> IO[bytes]:
    """The contents of all the file's streams. Every byte of it must lie in a whole stream, or be padding.

    `to_the_end` is false for a stretch that more streams follow.
    """
    if kind == "gzip":  # it refuses whatever follows a stream, but for zeros and another stream
        return cast("IO[bytes]", gzip.open(joined(_with_bgzf_end(file)) if to_the_end else cast("IO[bytes]", file)))
    makers: dict[str, Callable[[], Decompressor]] = {
        "bzip2": bz2.BZ2Decompressor,
        "xz": lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ),
        "zstd": lambda: WindowedZstd(window_room),
    }
    return io.BufferedReader(_Streams(file, makers[kind]))


def _with_bgzf_end(file: Readable) -> Iterator[bytes]:
    """A gzip file's bytes. bgzip ends a file with an empty member, so that a cut between two members shows."""
    before = last = b""
    for block in blocks_of(file, _LARGEST_BGZF_MEMBER):
        before, last = last, block
        yield block
    tail = before + last
    is_bgzf = any(
        header.start() + int.from_bytes(header["size"], "little") + 1 == len(tail)
        for header in _BGZF_HEADER.finditer(tail)
    )
    if is_bgzf and not tail.endswith(_NO_CONTENT):
        raise EOFError("it is BGZF, and its end mark is missing")


class _Streams(io.RawIOBase):
    def __init__(self, file: Readable, new_decompressor: Callable[[], Decompressor]) -> None:
        self._file = file
        self._new_decompressor = new_decompressor
        self._decompressor = new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while (packed := self._next_input()) is not None:
            if data := self._decompressor.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
        return 0

    def _next_input(self) -> bytes | None:
        """What to feed the decompressor, which may be nothing. None at the file's end."""
        if self._decompressor.eof:
            return self._start_next_stream()
        if not self._decompressor.needs_input:
            return b""
        if packed := self._file.read(_INPUT_BYTES):
            return packed
        raise EOFError("it ends inside a compressed stream")

    def _start_next_stream(self) -> bytes | None:
        packed = self._decompressor.unused_data
        while not (start := packed.lstrip(_PADDING)):
            packed = self._file.read(_INPUT_BYTES)
            if not packed:
                return None
        self._decompressor = self._new_decompressor()
        return start
