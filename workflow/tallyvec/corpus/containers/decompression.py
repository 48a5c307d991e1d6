"""These functions decompress gzip, bzip2, xz and zstd files, which may hold several streams one after another.

`bz2.open` and `lzma.open` would take a damaged later stream for trailing garbage, and silently stop before it.
"""

import bz2
import gzip
import itertools
import lzma
import re
import sys
from collections.abc import Iterator
from typing import IO, Any, cast

from tallyvec.corpus.containers.block_file import Readable, blocks_of, joined
from tallyvec.errors import ZstdWindowError
from tallyvec.sizes import format_size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSIONS = ("gzip", "bzip2", "xz", "zstd")
DEFAULT_ZSTD_WINDOW = 1 << 27  # the most that the zstd command takes without --long
_WINDOW_LOG = zstd.DecompressionParameter.window_log_max
_DECOMPRESSORS: dict[str, Any] = {
    "bzip2": bz2.BZ2Decompressor,
    "xz": lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ),
    "zstd": lambda: zstd.ZstdDecompressor(options={_WINDOW_LOG: _WINDOW_LOG.bounds()[1]}),
}
_INPUT_BYTES = 1 << 16  # no BGZF member is larger
_OUTPUT_BYTES = 1 << 18
_PADDING = b"\0\r\n"  # xz's stream padding, a tape's blocks, a stray line end; no stream starts with these
# A gzip header with the one extra field BC, which gives the member's size less 1 (the SAM specification, section 4.1).
_BGZF_HEADER = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\0BC\x02\0(?P<size>..)", re.DOTALL)


def decompressed(file: Readable, kind: str, max_window: int = DEFAULT_ZSTD_WINDOW, is_whole: bool = True) -> IO[bytes]:
    """Return a file of the contents of all streams. `is_whole` is false for a range that more streams follow."""
    if kind == "gzip":  # `gzip.open` refuses whatever follows a stream, except zeros and another stream
        return cast(IO[bytes], gzip.open(joined(_checking_bgzf_end(file)) if is_whole else cast(IO[bytes], file)))
    return joined(_decompress_streams(file, kind, max_window))


def _decompress_streams(file: Readable, kind: str, max_window: int) -> Iterator[bytes]:
    blocks = blocks_of(file, _INPUT_BYTES)
    unused = b""
    while data := next(filter(None, (block.lstrip(_PADDING) for block in itertools.chain([unused], blocks))), b""):
        decompressor, header, size = _DECOMPRESSORS[kind](), b"", 0
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or next(blocks, b"")):
                raise EOFError("it ends inside a compressed stream")
            header += data[: 18 - len(header)]  # a zstd frame's header has at most 18 bytes
            content, data = decompressor.decompress(data, _OUTPUT_BYTES), b""
            size += len(content)
            if kind == "zstd" and size > max_window:  # a window takes memory only as it fills
                _check_zstd_window(header, max_window)
            yield content
        unused = decompressor.unused_data


def _check_zstd_window(header: bytes, max_window: int) -> None:
    """Raise if a frame's window is larger than `max_window`. See RFC 8878, section 3.1.1.1."""
    window = zstd.get_frame_info(header).decompressed_size or sys.maxsize
    if not header[4] & 0x20:  # else it is a single segment, whose window is its content
        exponent, eighths = divmod(header[5], 8)
        window = min(window, (8 + eighths) << (7 + exponent))
    if window > max_window:
        cause = f"its zstd window of {format_size(window)} must be held in memory, as far as the file fills it"
        raise ZstdWindowError(window, cause, "compress it again with a short one: zstd -dc --long=31 FILE | zstd > NEW")


def _checking_bgzf_end(file: Readable) -> Iterator[bytes]:
    """Yield a gzip file's bytes, and raise if it is BGZF and lacks the empty member that bgzip ends a file with."""
    before = last = b""
    for block in blocks_of(file, _INPUT_BYTES):
        before, last = last, block
        yield block
    tail = before + last
    member_ends = (each.start() + int.from_bytes(each["size"], "little") + 1 for each in _BGZF_HEADER.finditer(tail))
    if len(tail) in member_ends and not tail.endswith(bytes(8)):  # an empty member's checksum and length
        raise EOFError("it is BGZF, and its end mark is missing")
