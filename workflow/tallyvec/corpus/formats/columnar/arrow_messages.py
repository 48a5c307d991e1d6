"""The sizes of Arrow's messages, which pyarrow does not tell before it has read and unpacked one whole.

The metadata are the FlatBuffers of the format's Message.fbs and File.fbs.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

FILE_MARK = b"ARROW1"
CONTINUATION = b"\xff\xff\xff\xff"  # stands before the length of each message's metadata, since Arrow 0.15
LENGTH = struct.Struct("<i")
MOST_METADATA = 1 << 26  # bytes; a schema of a hundred thousand columns has less

_BYTE = struct.Struct("B")
_SHORT = struct.Struct("<H")
_LONG = struct.Struct("<q")
_BUFFER = struct.Struct("<qq")  # its offset in the body, and its length
_BLOCK = struct.Struct("<qi4xq")  # a message's offset in the file, and the lengths of its metadata and its body
_BEST_RATIO = 1 << 15  # zstd needs 4 bytes for a block of 128 KiB, and LZ4 more

# The numbers of the tables' fields
_HEADER_TYPE, _HEADER, _BODY_LENGTH = 1, 2, 3  # Message
_BUFFERS, _COMPRESSION = 2, 3  # RecordBatch
_ID, _DATA, _IS_DELTA = 0, 1, 2  # DictionaryBatch
_DICTIONARIES, _RECORD_BATCHES = 2, 3  # Footer
# The types of a message's header
_DICTIONARY_BATCH = 2
_RECORD_BATCH = 3

Read = Callable[[int], bytes]  # gives exactly so many bytes


class BadMessageError(Exception):
    """The bytes are not as Arrow writes them."""


@dataclass(frozen=True)
class Message:
    head: bytes  # all that stands before its body
    body_bytes: int
    packed_buffers: Sequence[tuple[int, ...]] = ()
    dictionary: int | None = None  # its id, if it is one
    is_delta: bool = False  # whether it adds to the dictionary of that id, or else replaces it

    def unpacked_bytes(self, read: Read, skip: Callable[[int], object]) -> int:
        """What unpacking adds to the body, which this passes. A packed buffer starts with its full length."""
        total = 0
        at = 0
        for offset, length in self.packed_buffers:
            if offset < at or length < _LONG.size or offset + length > self.body_bytes:
                raise BadMessageError("a buffer is out of place")
            skip(offset - at)
            (size,) = _LONG.unpack(read(_LONG.size))
            if size > _BEST_RATIO * length:
                raise BadMessageError("a buffer has an impossible length")
            total += max(0, size)  # -1 marks one that was left as it is
            at = offset + _LONG.size
        skip(self.body_bytes - at)
        return total


def read_message(read: Read) -> Message | None:
    """Up to its body. None at the stream's end mark."""
    prefix = read(LENGTH.size)
    if prefix == CONTINUATION:
        prefix += read(LENGTH.size)
    (length,) = LENGTH.unpack(prefix[-LENGTH.size :])
    if length == 0:
        return None
    if not 0 < length <= MOST_METADATA:
        raise BadMessageError("a message has an impossible length")
    metadata = read(length)
    message = _Table.root(metadata)
    kind = message.number(_HEADER_TYPE, _BYTE)
    body_bytes = message.number(_BODY_LENGTH, _LONG)
    if body_bytes < 0:
        raise BadMessageError("a message has a negative length")
    head = prefix + metadata
    if kind == _RECORD_BATCH:
        return Message(head, body_bytes, _packed_buffers(message.table(_HEADER)))
    if kind == _DICTIONARY_BATCH:
        header = message.table(_HEADER)
        is_delta = bool(header.number(_IS_DELTA, _BYTE))
        return Message(head, body_bytes, _packed_buffers(header.table(_DATA)), header.number(_ID, _LONG), is_delta)
    return Message(head, body_bytes)


def _packed_buffers(batch: "_Table") -> list[tuple[int, ...]]:
    if not batch.place(_COMPRESSION):
        return []
    return sorted((offset, length) for offset, length in batch.structs(_BUFFERS, _BUFFER) if length)


def message_spans(footer: bytes) -> list[range]:
    """Where a file's dictionaries and batches are."""
    table = _Table.root(footer)
    blocks = table.structs(_DICTIONARIES, _BLOCK) + table.structs(_RECORD_BATCHES, _BLOCK)
    return [range(offset, offset + head + body) for offset, head, body in blocks]


@dataclass(frozen=True)
class _Table:
    data: bytes
    start: int

    @classmethod
    def root(cls, data: bytes) -> "_Table":
        return cls(data, cls(data, 0)._follow(0))

    def place(self, field: int) -> int:
        """Zero for a field that is left out."""
        index = self.start - self._unpack(LENGTH, self.start)
        entry = _SHORT.size * (2 + field)  # the index starts with its own size and the table's
        offset = self._unpack(_SHORT, index + entry) if entry < self._unpack(_SHORT, index) else 0
        return self.start + offset if offset else 0

    def number(self, field: int, layout: struct.Struct) -> int:
        place = self.place(field)
        return self._unpack(layout, place) if place else 0

    def table(self, field: int) -> "_Table":
        if not self.place(field):
            raise BadMessageError("a message lacks its header")
        return _Table(self.data, self._follow(self.place(field)))

    def structs(self, field: int, layout: struct.Struct) -> list[tuple[int, ...]]:
        if not self.place(field):
            return []
        vector = self._follow(self.place(field))
        size = self._unpack(LENGTH, vector) * layout.size
        return list(layout.iter_unpack(self._bytes(vector + LENGTH.size, size)))

    def _follow(self, place: int) -> int:
        return place + self._unpack(LENGTH, place)

    def _unpack(self, layout: struct.Struct, place: int) -> int:
        return int(layout.unpack(self._bytes(place, layout.size))[0])

    def _bytes(self, place: int, size: int) -> bytes:
        if not 0 <= place <= place + size <= len(self.data):
            raise BadMessageError("its metadata point outside themselves")
        return self.data[place : place + size]
