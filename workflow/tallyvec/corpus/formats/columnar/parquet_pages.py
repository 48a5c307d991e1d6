"""This module finds the sizes of a Parquet column's pages, values and rows.

pyarrow decodes a page whole, takes a batch size only in rows, and reports sizes only for a whole column of a row group,
which may hold gigabytes. To keep the memory limit where long texts follow short ones, we read the page headers here
(`PageHeader` in the format's parquet.thrift). The texts themselves always come from pyarrow.
"""

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from tallyvec.corpus.formats.context import DamagedFileError

_TRUE, _FALSE, _I16, _I32, _I64, _BINARY, _STRUCT = 1, 2, 4, 5, 6, 8, 12  # the Thrift types that a header has
_SIZE, _STORED_SIZE, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8  # the fields of a header
_VALUES, _V1_ENCODING, _V2_ENCODING, _DEFINITION_BYTES, _REPETITION_BYTES, _IS_COMPRESSED = 1, 2, 4, 5, 6, 7  # in those
_PLAIN, _PLAIN_DICTIONARY, _DELTA_LENGTH_BYTE_ARRAY, _RLE_DICTIONARY = 0, 2, 6, 8  # encodings

_LENGTH = struct.Struct("<I")  # stands before each plain value, and before each kind of levels in version 1
_HADOOP_FRAME = struct.Struct(">II")  # the sizes of an LZ4 block, decompressed and compressed
_LZ4_NAMES = ("LZ4", "LZ4_RAW", "LZ4_HADOOP", "UNKNOWN")  # pyarrow has no name for the format's older LZ4
_WIDEST_NUMBER = 32  # bytes of a decoded number, date or decimal
_BIT_PACKED = 2  # marks a level that is yet to be unpacked, beside False and True


class Page(NamedTuple):
    start: int = 0  # in the file, after the header
    size: int = 0  # decompressed
    stored_size: int = 0
    values: int = 0  # including nulls
    encoding: int = _PLAIN
    is_dictionary: bool = False
    # Version 2 stores its repetition and definition levels uncompressed, before the values. These are their bytes.
    level_bytes: tuple[int, ...] = ()
    is_compressed: bool = True

    @property
    def holds_whole_values(self) -> bool:
        """Tell whether the page stores each string in full, so that together they are no larger than it is."""
        return self.encoding in (_PLAIN, _DELTA_LENGTH_BYTE_ARRAY)

    @property
    def uses_dictionary(self) -> bool:
        return self.encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY)


class ChunkPages:
    """This class lists the pages of one column chunk, given pyarrow's ColumnChunkMetaData and ColumnSchema."""

    def __init__(self, file: IO[bytes], chunk: Any, column: Any) -> None:
        self.is_compressed: bool = chunk.compression != "UNCOMPRESSED"
        self.has_lists: bool = column.max_repetition_level > 0
        self.width = None if column.physical_type == "BYTE_ARRAY" else max(column.length, _WIDEST_NUMBER)
        self._file = file
        self._chunk = chunk
        self._column = column

    def __iter__(self) -> Iterator[Page]:
        offset = self._chunk.data_page_offset
        if self._chunk.has_dictionary_page and 0 < self._chunk.dictionary_page_offset < offset:
            offset = self._chunk.dictionary_page_offset
        values = 0
        while values < self._chunk.num_values:
            with _reporting_damage(offset):
                self._file.seek(offset)
                page = _read_header(self._file)
            offset = page.start + page.stored_size
            values += 0 if page.is_dictionary else page.values
            yield page

    def longest_value(self, page: Page) -> int:
        """Return the length of a page's longest value. For a rare encoding, return the page's size."""
        if self.width or page.encoding != _PLAIN:
            return self.width or page.size
        longest = offset = 0
        with _reporting_damage(page.start):
            data = self._decompressed(page)
            if not page.is_dictionary and not page.level_bytes:
                for _ in range(self.has_lists + (self._column.max_definition_level > 0)):
                    offset += _LENGTH.size + _LENGTH.unpack_from(data, offset)[0]
        while offset + _LENGTH.size <= len(data):
            (length,) = _LENGTH.unpack_from(data, offset)
            longest = max(longest, length)
            offset += _LENGTH.size + length
        return min(longest, len(data))

    def row_starts(self, page: Page) -> np.ndarray:
        """Return the indices of the values that start a row in a page of lists. Their repetition level is 0."""
        with _reporting_damage(page.start):
            if page.level_bytes:
                self._file.seek(page.start)
                levels = self._file.read(page.level_bytes[0])
            else:
                data = self._decompressed(page)
                levels = data[_LENGTH.size : _LENGTH.size + _LENGTH.unpack_from(data)[0]]
            return _zero_levels(io.BytesIO(levels), self._column.max_repetition_level.bit_length(), page.values)

    def _decompressed(self, page: Page) -> bytes:
        """Return a page's content, without the levels of version 2."""
        import pyarrow as pa

        skipped = sum(page.level_bytes)
        self._file.seek(page.start + skipped)
        data = self._file.read(page.stored_size - skipped)
        size = page.size - skipped
        if not (page.is_compressed and self.is_compressed):
            return data
        if self._chunk.compression in _LZ4_NAMES:
            return b"".join(pa.decompress(*block, "lz4_raw", asbytes=True) for block in _lz4_blocks(data, size))
        return pa.decompress(data, size, self._chunk.compression, asbytes=True)


@contextlib.contextmanager
def _reporting_damage(offset: int) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError, struct.error):
        raise DamagedFileError(f"the page at byte {offset:,} cannot be read") from None


def _lz4_blocks(data: bytes, size: int) -> list[tuple[memoryview, int]]:
    """Return a page's blocks with their decompressed sizes. Hadoop frames each block; other writers store one bare."""
    blocks = []
    rest = memoryview(data)
    while len(rest) >= _HADOOP_FRAME.size:
        decompressed, compressed = _HADOOP_FRAME.unpack_from(rest)
        rest = rest[_HADOOP_FRAME.size :]
        blocks.append((rest[:compressed], decompressed))
        if compressed == len(rest) and sum(each for _, each in blocks) == size:
            return blocks
        rest = rest[compressed:]
    return [(memoryview(data), size)]


def _zero_levels(runs: IO[bytes], width: int, count: int) -> np.ndarray:
    """Find the zeros among `count` levels. A run repeats one level, or packs groups of eight in `width` bits each."""
    kinds, lengths = [], []
    packed = bytearray()
    while count > 0:
        length, is_packed = divmod(_read_varint(runs), 2)
        if is_packed:
            packed += runs.read(min(length, count) * width)
            length *= 8
        kinds.append(_BIT_PACKED if is_packed else runs.read(1)[0] == 0)
        lengths.append(min(length, count))
        count -= length
    is_zero = np.repeat(np.array(kinds, np.uint8), lengths)
    pending = is_zero == _BIT_PACKED
    bits = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
    is_zero[pending] = ~bits[: width * np.count_nonzero(pending)].reshape(-1, width).any(axis=1)
    return np.flatnonzero(is_zero)


def _read_header(file: IO[bytes]) -> Page:
    header = _read_struct(file)
    page = Page(file.tell(), header[_SIZE], header[_STORED_SIZE])
    if about := header.get(_DICTIONARY):
        page = page._replace(values=about[_VALUES], is_dictionary=True)
    elif about := header.get(_DATA):
        page = page._replace(values=about[_VALUES], encoding=about[_V1_ENCODING])
    elif about := header.get(_DATA_V2):
        page = page._replace(
            values=about[_VALUES],
            encoding=about[_V2_ENCODING],
            level_bytes=(about[_REPETITION_BYTES], about[_DEFINITION_BYTES]),
            is_compressed=about.get(_IS_COMPRESSED, True),
        )
    if min(page.size, page.stored_size, page.values, *page.level_bytes) < 0:
        raise ValueError("a negative size")
    return page


def _read_struct(file: IO[bytes]) -> dict[int, Any]:
    """Read a struct in Thrift's compact protocol. Return its booleans, integers and structs by their field numbers."""
    fields: dict[int, Any] = {}
    number = 0
    while tag := file.read(1)[0]:
        step, kind = divmod(tag, 16)
        number = number + step if step else _read_zigzag(file)
        if kind in (_TRUE, _FALSE):
            fields[number] = kind == _TRUE
        elif kind in (_I16, _I32, _I64):
            fields[number] = _read_zigzag(file)
        elif kind == _STRUCT:
            fields[number] = _read_struct(file)
        elif kind == _BINARY:
            file.seek(_read_varint(file), io.SEEK_CUR)
        else:
            raise ValueError("a type that no page header has")
    return fields


def _read_zigzag(file: IO[bytes]) -> int:
    magnitude, is_negative = divmod(_read_varint(file), 2)
    return -magnitude - 1 if is_negative else magnitude


def _read_varint(file: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 64, 7):
        continues, bits = divmod(file.read(1)[0], 128)
        value |= bits << shift
        if not continues:
            return value
    raise ValueError("a number of over 64 bits")
