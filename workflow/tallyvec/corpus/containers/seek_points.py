"""A seek point is an offset from which a file can be decompressed without what comes before it."""

import bisect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from tallyvec.corpus.containers.block_file import blocks_of, joined, read_range
from tallyvec.corpus.containers.decompression import decompressed
from tallyvec.corpus.containers.members import BAD_DATA, is_io_failure, reporting_damage
from tallyvec.corpus.containers.signatures import stream_signature
from tallyvec.corpus.containers.xz_blocks import as_stream, xz_blocks

WINDOW = 1 << 16
_SEARCH_BYTES = 1 << 18
_LONGEST_SIGNATURE = 10
_TRIAL_BYTES = 1 << 20  # random bytes never decompress to so many


@dataclass
class SeekPoints:
    """Every offset of an uncompressed file is a seek point. The subclasses are for compressed files."""

    file: IO[bytes]
    name: str
    size: int

    def first(self, start: int, stop: int) -> int | None:
        """Return the first seek point in a range of the file. Offset 0 is always one."""
        return start

    def contents(self, start: int, stop: int) -> Iterator[bytes]:
        """Yield what lies between two seek points, or one and the file's end, in blocks of `WINDOW` bytes."""
        return read_range(self.file, start, stop, WINDOW)


def seek_points_of(file: IO[bytes], name: str, size: int, compression: str | None, max_window: int) -> SeekPoints:
    if compression == "xz":
        return _XzBlockStarts(file, name, size)
    return _StreamStarts(file, name, size, compression, max_window) if compression else SeekPoints(file, name, size)


@dataclass
class _StreamStarts(SeekPoints):
    """Streams are found by their signatures. A false match is noticed, as it cuts the stream before it short."""

    kind: str
    max_window: int

    def first(self, start: int, stop: int) -> int | None:
        return next(filter(self._starts_a_stream, self._signatures(start, stop)), None) if start else 0

    def contents(self, start: int, stop: int) -> Iterator[bytes]:
        with reporting_damage(self.name):
            yield from blocks_of(self._open(start, stop), WINDOW)

    def _open(self, start: int, stop: int) -> IO[bytes]:
        compressed = joined(read_range(self.file, start, stop, WINDOW))
        return decompressed(compressed, self.kind, self.max_window, is_whole=stop == self.size)

    def _signatures(self, start: int, stop: int) -> Iterator[int]:
        for offset in range(start, stop, _SEARCH_BYTES):
            length = min(_SEARCH_BYTES, stop - offset)
            self.file.seek(offset)
            matches = stream_signature(self.kind).finditer(self.file.read(length + _LONGEST_SIGNATURE))
            yield from (offset + match.start() for match in matches if match.start() < length)

    def _starts_a_stream(self, offset: int) -> bool:
        try:
            if self.kind != "bzip2":  # whose signature, at 80 bits, is proof enough
                self._open(offset, self.size).read(_TRIAL_BYTES)
        except BAD_DATA as error:
            if is_io_failure(error):
                raise
            return False
        return True


class _XzBlockStarts(SeekPoints):
    def __init__(self, file: IO[bytes], name: str, size: int) -> None:
        super().__init__(file, name, size)
        with reporting_damage(name):
            self._blocks = xz_blocks(file, size)
        self._starts = [0, *(block.start for block in self._blocks[1:])]

    def first(self, start: int, stop: int) -> int | None:
        return next(iter(self._starts[self._between(start, stop)]), None)

    def contents(self, start: int, stop: int) -> Iterator[bytes]:
        streams = (as_stream(self.file, block) for block in self._blocks[self._between(start, stop)])
        with reporting_damage(self.name):
            yield from blocks_of(decompressed(joined(itertools.chain.from_iterable(streams)), "xz"), WINDOW)

    def _between(self, start: int, stop: int) -> slice:
        return slice(bisect.bisect_left(self._starts, start), bisect.bisect_left(self._starts, stop))
