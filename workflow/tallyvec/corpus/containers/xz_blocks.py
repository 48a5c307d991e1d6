"""The blocks of an xz file, from its indexes, each as a stream of its own. See "The .xz File Format", 1.2."""

import lzma
import struct
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from tallyvec.corpus.containers.block_file import read_range

_HEADER_BYTES = 12
_FLAGS = slice(6, 8)  # in the header
_FOOTER = struct.Struct("<II2s2s")  # checksum, the index's words less one, flags, mark
_FOOTER_MARK = b"YZ"
_WORD = 4  # everything is padded to these bytes
_LARGEST_INDEX = 1 << 24
_MORE = 0x80  # in a byte of a number, whose other seven bits are digits
_READ_BYTES = 1 << 18


class Block(NamedTuple):
    start: int
    unpadded_size: int
    content_size: int
    header: bytes  # of its stream


def xz_blocks(file: IO[bytes], size: int) -> list[Block]:
    """In order. Raises LZMAError where the file is not streams and padding from end to end."""
    blocks: list[Block] = []
    end = size
    while end:
        if _read(file, end - _WORD, _WORD) == bytes(_WORD):
            end -= _WORD
        else:
            end, found = _stream_before(file, end)
            blocks += reversed(found)
    return blocks[::-1]


def as_stream(file: IO[bytes], block: Block) -> Iterator[bytes]:
    """With a header, index and footer around it, so that the decompressor checks all of it."""
    yield block.header
    yield from read_range(file, block.start, block.start + _padded(block.unpadded_size), _READ_BYTES)
    yield _ending(block.header, [(block.unpadded_size, block.content_size)])


def _stream_before(file: IO[bytes], end: int) -> tuple[int, list[Block]]:
    """The start of the stream that ends here, and its blocks."""
    _, words, _, mark = _FOOTER.unpack(_read(file, end - _FOOTER.size, _FOOTER.size))
    ending_bytes = (words + 1) * _WORD + _FOOTER.size
    if mark != _FOOTER_MARK or ending_bytes > _LARGEST_INDEX:
        raise lzma.LZMAError("no footer where a stream should end")
    ending = _read(file, end - ending_bytes, ending_bytes)
    _indicator, count, *numbers = [*_numbers(ending), 0]
    sizes = list(zip(numbers[: 2 * count : 2], numbers[1 : 2 * count : 2], strict=False))
    stream_start = end - ending_bytes - sum(_padded(unpadded) for unpadded, _ in sizes) - _HEADER_BYTES
    header = _read(file, stream_start, _HEADER_BYTES)
    if ending != _ending(header, sizes):
        raise lzma.LZMAError("an index is damaged")
    lzma.decompress(header + _ending(header, []), lzma.FORMAT_XZ)  # checks the header
    blocks = []
    start = stream_start + _HEADER_BYTES
    for unpadded, content in sizes:
        blocks.append(Block(start, unpadded, content, header))
        start += _padded(unpadded)
    return stream_start, blocks


def _ending(header: bytes, sizes: list[tuple[int, int]]) -> bytes:
    """The index and the footer of a stream with blocks of these sizes."""
    index = b"".join(map(_spelled, [0, len(sizes), *(size for pair in sizes for size in pair)]))
    index = index.ljust(_padded(len(index)), b"\0")
    summary = struct.pack("<I", len(index) // _WORD) + header[_FLAGS]
    return index + _checksum(index) + _checksum(summary) + summary + _FOOTER_MARK


def _numbers(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number += byte % _MORE << shift
        shift += 7
        if byte < _MORE or shift > 63:
            yield number
            number = shift = 0


def _spelled(number: int) -> bytes:
    higher, lowest = divmod(number, _MORE)
    return bytes([lowest + _MORE]) + _spelled(higher) if higher else bytes([lowest])


def _checksum(data: bytes) -> bytes:
    return struct.pack("<I", zlib.crc32(data))


def _padded(size: int) -> int:
    return size + -size % _WORD


def _read(file: IO[bytes], offset: int, size: int) -> bytes:
    if offset < 0:
        raise lzma.LZMAError("an index reaches past the file's start")
    file.seek(offset)
    return file.read(size)
