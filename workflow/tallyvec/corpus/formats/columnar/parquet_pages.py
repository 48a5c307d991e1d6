"""The sizes of a Parquet column's pages and of their values. pyarrow decodes a page whole, and tells neither.

A header is `PageHeader` of the format's parquet.thrift, in Thrift's compact protocol.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO, Any

# Thrift's types
_STOP = 0
_TRUE = 1
_FALSE = 2
_BYTE = 3
_I16 = 4
_I32 = 5
_I64 = 6
_DOUBLE = 7
_BINARY = 8
_STRUCT = 12
_FIXED_BYTES = {_BYTE: 1, _DOUBLE: 8}
_LONGEST_NUMBER = 10  # bytes
_DEEPEST_STRUCT = 8

# The numbers of PageHeader's fields, and of the fields of the structs in it
_SIZE = 2
_STORED_SIZE = 3
_DATA = 5
_DICTIONARY = 7
_DATA_V2 = 8
_VALUES = 1
_ENCODING = {_DATA: 2, _DATA_V2: 4}
_V2_DEFINITION_BYTES = 5
_V2_REPETITION_BYTES = 6
_V2_IS_COMPRESSED = 7

_PLAIN = 0
_SPELLED_OUT = (_PLAIN, 6)  # and DELTA_LENGTH_BYTE_ARRAY
_FROM_DICTIONARY = (2, 8)  # PLAIN_DICTIONARY and RLE_DICTIONARY
_LENGTH = struct.Struct("<I")  # stands before each plain value
_LZ4_NAMES = ("LZ4", "LZ4_RAW", "LZ4_HADOOP", "UNKNOWN")  # pyarrow's metadata has no name for the format's older LZ4
_HADOOP_FRAME = struct.Struct(">II")  # the sizes of an LZ4 block, unpacked and packed


class BadPageError(Exception):
    """The pages are not as the file's footer says."""


@dataclass(frozen=True)
class Page:
    start: int  # in the file, after the header
    size: int  # decompressed
    stored_size: int
    values: int = 0  # nulls too
    encoding: int | None = None  # a dictionary has none
    is_dictionary: bool = False
    level_bytes: int | None = None  # of the marks for lists and nulls, which version 2 puts first, uncompressed
    repetition_bytes: int = 0  # those of them for lists
    is_compressed: bool = True

    @property
    def rows(self) -> int:
        """Outside lists, where a row is a value."""
        return 0 if self.is_dictionary else self.values

    @property
    def is_spelled_out(self) -> bool:
        """Whether it holds each value in full, so that all of them together are no larger than it."""
        return self.encoding in _SPELLED_OUT

    @property
    def uses_dictionary(self) -> bool:
        return self.encoding in _FROM_DICTIONARY


def pages_of(file: IO[bytes], column: Any) -> Iterator[Page]:
    """The pages of a column in one row group, given pyarrow's ColumnChunkMetaData. The file may move between."""
    offset = column.data_page_offset
    if column.has_dictionary_page and 0 < column.dictionary_page_offset < offset:
        offset = column.dictionary_page_offset
    rows = 0
    while rows < column.num_values:
        try:
            file.seek(offset)
            page = _read_page(file)
        except (LookupError, TypeError, ValueError, OverflowError):
            raise BadPageError(f"no page header at byte {offset:,}") from None
        offset = page.start + page.stored_size
        rows += page.rows
        yield page


def longest_value(file: IO[bytes], page: Page, compression: str, level_kinds: int) -> int:
    """The length of the page's longest value. For a rare encoding or codec, the page's size stands in.

    `level_kinds` counts the marks that the column has: for nulls, and for lists.
    """
    if page.encoding != _PLAIN and not page.is_dictionary:
        return page.size
    import pyarrow as pa

    try:
        has_levels = not page.is_dictionary and page.level_bytes is None
        return _longest_plain(_unpacked(file, page, compression), level_kinds if has_levels else 0)
    except ConnectionError:
        raise
    except (pa.ArrowException, OSError, ValueError, struct.error):
        return page.size  # if this is damage, Arrow will say so


def repetition_bytes(file: IO[bytes], page: Page, compression: str) -> bytes:
    """The encoded marks for lists, which come first in a data page."""
    if page.level_bytes is not None:
        file.seek(page.start)
        return file.read(min(page.repetition_bytes, page.stored_size))
    try:
        data = _unpacked(file, page, compression)
        return data[_LENGTH.size : _LENGTH.size + _LENGTH.unpack_from(data)[0]]
    except (ValueError, struct.error):
        raise BadPageError(f"the page at byte {page.start:,} does not unpack as {compression}") from None


def _unpacked(file: IO[bytes], page: Page, compression: str) -> bytes:
    """Without the levels of version 2."""
    import pyarrow as pa

    skipped = page.level_bytes or 0
    file.seek(page.start + skipped)
    data = file.read(page.stored_size - skipped)
    size = page.size - skipped
    if not page.is_compressed or compression == "UNCOMPRESSED":
        return data
    if compression in _LZ4_NAMES:
        return b"".join(pa.decompress(*block, "lz4_raw", asbytes=True) for block in _lz4_blocks(data, size))
    return bytes(pa.decompress(data, size, compression, asbytes=True))


def _lz4_blocks(data: bytes, size: int) -> list[tuple[memoryview, int]]:
    """A page's blocks, each with its unpacked size. Hadoop puts sizes before each, and other writers store one bare."""
    blocks = []
    rest = memoryview(data)
    while len(rest) >= _HADOOP_FRAME.size:
        unpacked, packed = _HADOOP_FRAME.unpack_from(rest)
        rest = rest[_HADOOP_FRAME.size :]
        blocks.append((rest[:packed], unpacked))
        if packed == len(rest) and sum(unpacked for _, unpacked in blocks) == size:
            return blocks
        rest = rest[packed:]
    return [(memoryview(data), size)]


def _longest_plain(data: bytes, level_kinds: int) -> int:
    longest = 0
    offset = 0
    for _ in range(level_kinds):
        offset += _LENGTH.size + _LENGTH.unpack_from(data, offset)[0]
    while offset + _LENGTH.size <= len(data):
        (length,) = _LENGTH.unpack_from(data, offset)
        longest = max(longest, length)
        offset += _LENGTH.size + length
    return min(longest, len(data))


def _read_page(file: IO[bytes]) -> Page:
    header = _read_struct(file)
    page = Page(file.tell(), header[_SIZE], header[_STORED_SIZE])
    if min(page.size, page.stored_size) < 0:
        raise ValueError("a negative size")
    if about := header.get(_DICTIONARY):
        return replace(page, values=int(about[_VALUES]), is_dictionary=True)
    if about := header.get(_DATA):
        return replace(page, values=int(about[_VALUES]), encoding=about[_ENCODING[_DATA]])
    if about := header.get(_DATA_V2):
        return replace(
            page,
            values=int(about[_VALUES]),
            encoding=about[_ENCODING[_DATA_V2]],
            level_bytes=int(about[_V2_DEFINITION_BYTES] + about[_V2_REPETITION_BYTES]),
            repetition_bytes=int(about[_V2_REPETITION_BYTES]),
            is_compressed=about.get(_V2_IS_COMPRESSED, True),
        )
    return page


def _read_struct(file: IO[bytes], depth: int = 0) -> dict[int, Any]:
    fields = {}
    number = 0
    while (tag := file.read(1)[0]) != _STOP:
        step, kind = divmod(tag, 16)  # four bits each
        number = number + step if step else _read_signed(file)
        fields[number] = _read_value(file, kind, depth)
    return fields


def _read_value(file: IO[bytes], kind: int, depth: int) -> Any:
    """A truth value, an integer or a struct. Other values are passed over."""
    if kind in (_TRUE, _FALSE):
        return kind == _TRUE
    if kind in (_I16, _I32, _I64):
        return _read_signed(file)
    if kind == _STRUCT and depth < _DEEPEST_STRUCT:
        return _read_struct(file, depth + 1)
    length = read_unsigned(file) if kind == _BINARY else _FIXED_BYTES[kind]
    file.seek(file.tell() + length)
    return None


def _read_signed(file: IO[bytes]) -> int:
    magnitude, is_negative = divmod(read_unsigned(file), 2)
    return -magnitude - 1 if is_negative else magnitude


def read_unsigned(file: IO[bytes]) -> int:
    """Seven bits a byte, the lowest first. The eighth says that more follow."""
    value = 0
    for place in range(_LONGEST_NUMBER):
        continues, bits = divmod(file.read(1)[0], 128)
        value |= bits << 7 * place
        if not continues:
            return value
    raise ValueError("a number without an end")
