"""The places from which a file can be unpacked without what comes before them."""

import bisect
import itertools
from collections.abc import Iterator
from typing import IO, Protocol

from tallyvec.corpus.containers.block_file import blocks_of, joined, read_range
from tallyvec.corpus.containers.decompression import decompressed
from tallyvec.corpus.containers.members import BAD_DATA, is_io_failure, reporting_damage
from tallyvec.corpus.containers.signatures import stream_mark
from tallyvec.corpus.containers.xz_blocks import as_stream, xz_blocks

WINDOW = 1 << 16
_SEARCH_BYTES = 1 << 18
_LONGEST_MARK = 10
_TRIAL_BYTES = 1 << 20  # no chance bytes unpack to so many
_NEEDS_NO_TRIAL = ("bzip2",)  # its mark has 80 bits


class Entrances(Protocol):
    def first(self, start: int, stop: int) -> int | None:
        """The first in this range of the file. Its first byte is always one."""

    def contents(self, start: int, stop: int) -> Iterator[bytes]:
        """From one to another or to the file's end, in blocks of `WINDOW` bytes."""


def entrances_of(file: IO[bytes], name: str, size: int, compression: str | None, window_room: int) -> Entrances:
    if compression is None:
        return _Anywhere(file)
    if compression == "xz":
        return _XzBlocks(file, name, size)
    return _StreamStarts(file, name, size, compression, window_room)


class _Anywhere:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def first(self, start: int, stop: int) -> int | None:
        return start

    def contents(self, start: int, stop: int) -> Iterator[bytes]:
        return read_range(self._file, start, stop, WINDOW)


class _StreamStarts:
    """Found by their marks. A false one could not go unnoticed: the stream before it would seem cut short."""

    def __init__(self, file: IO[bytes], name: str, size: int, kind: str, window_room: int) -> None:
        self._file = file
        self._name = name
        self._size = size
        self._kind = kind
        self._window_room = window_room
        self._mark = stream_mark(kind)

    def first(self, start: int, stop: int) -> int | None:
        return next(filter(self._is_start, self._marks(start, stop)), None) if start else 0

    def contents(self, start: int, stop: int) -> Iterator[bytes]:
        with reporting_damage(self._name):
            yield from blocks_of(self._open(start, stop), WINDOW)

    def _open(self, start: int, stop: int) -> IO[bytes]:
        packed = joined(read_range(self._file, start, stop, WINDOW))
        return decompressed(packed, self._kind, self._window_room, to_the_end=stop == self._size)

    def _marks(self, start: int, stop: int) -> Iterator[int]:
        for offset in range(start, stop, _SEARCH_BYTES):
            length = min(_SEARCH_BYTES, stop - offset)
            self._file.seek(offset)
            matches = self._mark.finditer(self._file.read(length + _LONGEST_MARK))
            yield from (offset + match.start() for match in matches if match.start() < length)

    def _is_start(self, offset: int) -> bool:
        if self._kind in _NEEDS_NO_TRIAL:
            return True
        try:
            self._open(offset, self._size).read(_TRIAL_BYTES)
        except BAD_DATA as error:
            if is_io_failure(error):
                raise
            return False
        return True


class _XzBlocks:
    def __init__(self, file: IO[bytes], name: str, size: int) -> None:
        self._file = file
        self._name = name
        with reporting_damage(name):
            self._blocks = xz_blocks(file, size)
        self._starts = [0, *(block.start for block in self._blocks[1:])]

    def first(self, start: int, stop: int) -> int | None:
        return next(iter(self._starts[self._between(start, stop)]), None)

    def contents(self, start: int, stop: int) -> Iterator[bytes]:
        streams = (as_stream(self._file, block) for block in self._blocks[self._between(start, stop)])
        with reporting_damage(self._name):
            yield from blocks_of(decompressed(joined(itertools.chain.from_iterable(streams)), "xz"), WINDOW)

    def _between(self, start: int, stop: int) -> slice:
        return slice(bisect.bisect_left(self._starts, start), bisect.bisect_left(self._starts, stop))
