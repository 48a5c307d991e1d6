"""Several tasks can share one file, plain or compressed, by each reading a range of its bytes.

The file is cut into ranges of equal size. A seek point is an offset from which it can be decompressed, and a range's
section runs from its first seek point to that of a later range. A shard starts at the first record boundary in its
section, and runs to where the next shard starts. It is empty if its section has no boundary.
"""

import itertools
import math
from collections.abc import Callable, Generator, Iterator

from tallyvec.corpus.containers.seek_points import SeekPoints

FindBoundary = Callable[[bytes], int | None]


class ByteRange:
    """A byte range reads shard number `index` of a file of `size` bytes, which is cut every `step` bytes."""

    def __init__(self, seek_points: SeekPoints, size: int, step: int, index: int, find_boundary: FindBoundary) -> None:
        self._seek_points = seek_points
        self._size = size
        self._step = step
        self._index = index
        self._find_boundary = find_boundary
        self.seek_point = self._seek_point_in(index)
        self.ends_the_file = False  # known once it has been read

    def contents(self) -> Iterator[bytes]:
        sections = self._sections()
        own = next(sections, iter(()))
        if self._index:
            for window in own:
                if (boundary := self._find_boundary(window)) is not None:
                    yield window[boundary:]
                    break
            else:
                return
        yield from own
        self.ends_the_file = yield from self._up_to_a_boundary(itertools.chain.from_iterable(sections))

    def before(self) -> Iterator[bytes]:
        """Yield all that the file holds before this shard."""
        if self.seek_point:
            yield from self._seek_points.contents(0, self.seek_point)
            yield from self._up_to_a_boundary(next(self._sections()))

    def _up_to_a_boundary(self, windows: Iterator[bytes]) -> Generator[bytes, None, bool]:
        """Yield the bytes before the first boundary, and return whether the windows ran out without one."""
        for window in windows:
            if (boundary := self._find_boundary(window)) is not None:
                yield window[:boundary]
                return False
            yield window
        return True

    def _sections(self) -> Iterator[Iterator[bytes]]:
        """Yield this range's section and all later ones, or none if the range has no seek point."""
        if self.seek_point is None:
            return
        later = map(self._seek_point_in, range(self._index + 1, math.ceil(self._size / self._step)))
        bounds = itertools.chain([self.seek_point], filter(None, later), [self._size])
        yield from itertools.starmap(self._seek_points.contents, itertools.pairwise(bounds))

    def _seek_point_in(self, index: int) -> int | None:
        return self._seek_points.first(index * self._step, min(self._size, (index + 1) * self._step))
