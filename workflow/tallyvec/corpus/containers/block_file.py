"""These functions convert between a file and an iterator of its blocks of bytes."""

import io
from collections.abc import Iterable, Iterator
from typing import IO, Any, Protocol


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def joined(blocks: Iterable[bytes]) -> IO[bytes]:
    """Return a file that reads the blocks one after another."""
    return io.BufferedReader(_JoinedBlocks(blocks))


def blocks_of(file: Readable, size: int) -> Iterator[bytes]:
    while block := file.read(size):
        yield block


def read_range(file: IO[bytes], start: int, stop: int, size: int) -> Iterator[bytes]:
    """Yield a range of a file in blocks. Others may move the file's position in between."""
    for offset in range(start, stop, size):
        file.seek(offset)
        yield file.read(min(size, stop - offset))


class _JoinedBlocks(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(unread))
        buffer[:size] = unread[:size]
        self._unread = unread[size:]
        return size
