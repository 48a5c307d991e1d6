"""These functions find the blocks of an xz file from its indexes, as in "The .xz File Format", version 1.2.

`lzma` cannot start at a block, and python-xz, which can, decompresses more slowly.
"""

import lzma
import struct
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from tallyvec.corpus.containers.block_file import read_range

_HEADER_BYTES = _FOOTER_BYTES = 12
_LARGEST_INDEX = 1 << 24


class XzBlock(NamedTuple):
    start: int
    sizes: tuple[int, int]  # its record in the index: the bytes without padding, and those of its content
    header: bytes  # of its stream


def xz_blocks(file: IO[bytes], size: int) -> list[XzBlock]:
    """Return a file's blocks in order. Raise LZMAError unless it consists of whole streams and padding."""
    blocks: list[XzBlock] = []
    end = size
    while end:
        if _read_before(file, end, 4) == bytes(4):  # padding between streams
            end -= 4
            continue
        _, index_words, _, magic = struct.unpack("<II2s2s", _read_before(file, end, _FOOTER_BYTES))
        if magic != b"YZ" or 4 * index_words > _LARGEST_INDEX:
            raise lzma.LZMAError("no footer where a stream should end")
        trailer = _read_before(file, end, 4 * (index_words + 1) + _FOOTER_BYTES)
        _indicator, count, *numbers = [*_decode_varints(trailer), 0]
        records = list(zip(numbers[: 2 * count : 2], numbers[1 : 2 * count : 2], strict=False))
        end -= len(trailer)
        header = _read_before(file, end - sum(_padded(unpadded) for unpadded, _ in records), _HEADER_BYTES)
        if trailer != _trailer(header, records):
            raise lzma.LZMAError("an index is damaged")
        lzma.decompress(header + _trailer(header, []), lzma.FORMAT_XZ)  # checks the header
        for record in reversed(records):
            end -= _padded(record[0])
            blocks.append(XzBlock(end, record, header))
        end -= _HEADER_BYTES
    return blocks[::-1]


def as_stream(file: IO[bytes], block: XzBlock) -> Iterator[bytes]:
    """Yield a block as a stream of its own, with a header, index and footer, so that `lzma` checks all of it."""
    yield block.header
    yield from read_range(file, block.start, block.start + _padded(block.sizes[0]), 1 << 18)
    yield _trailer(block.header, [block.sizes])


def _trailer(header: bytes, records: list[tuple[int, int]]) -> bytes:
    """Return the index and the footer of a stream with these blocks."""
    index = b"".join(map(_encode_varint, [0, len(records), *(size for record in records for size in record)]))
    index = index.ljust(_padded(len(index)), b"\0")
    footer = struct.pack("<I", len(index) // 4) + header[6:8]  # the stream's flags
    return index + struct.pack("<II", zlib.crc32(index), zlib.crc32(footer)) + footer + b"YZ"


def _decode_varints(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number += (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80 or shift > 63:
            yield number
            number = shift = 0


def _encode_varint(number: int) -> bytes:
    return bytes([number & 0x7F | 0x80]) + _encode_varint(number >> 7) if number >= 0x80 else bytes([number])


def _padded(size: int) -> int:
    return size + -size % 4


def _read_before(file: IO[bytes], end: int, size: int) -> bytes:
    if size > end:
        raise lzma.LZMAError("an index reaches past the file's start")
    file.seek(end - size)
    return file.read(size)
