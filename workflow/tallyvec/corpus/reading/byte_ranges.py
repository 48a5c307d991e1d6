"""One shard's share of a file that many read at once, plain or compressed.

The file is cut into equal steps. A step's *stretch* runs from its first entrance to that of a later step. A shard
starts at the first edge in its stretch, is empty without one, and goes on to where the next shard starts.
"""

import itertools
import math
from collections.abc import Callable, Generator, Iterator

from tallyvec.corpus.containers.seek_points import Entrances

FindEdge = Callable[[bytes], int | None]


class Span:
    def __init__(self, entrances: Entrances, size: int, step: int, index: int, find_edge: FindEdge) -> None:
        self._entrances = entrances
        self._size = size
        self._step = step
        self._index = index
        self._find_edge = find_edge
        self.entrance = self._entrance_of(index)
        self.ends_the_file = False  # known once it has been read

    def contents(self) -> Iterator[bytes]:
        stretches = self._stretches()
        own = next(stretches, iter(()))
        if self._index:
            for window in own:
                if (edge := self._find_edge(window)) is not None:
                    yield window[edge:]
                    break
            else:
                return
        yield from own
        self.ends_the_file = yield from self._up_to_an_edge(itertools.chain.from_iterable(stretches))

    def before(self) -> Iterator[bytes]:
        """All that comes before its contents."""
        if self.entrance:
            yield from self._entrances.contents(0, self.entrance)
            yield from self._up_to_an_edge(next(self._stretches()))

    def _up_to_an_edge(self, windows: Iterator[bytes]) -> Generator[bytes, None, bool]:
        """Returns whether there was none."""
        for window in windows:
            if (edge := self._find_edge(window)) is not None:
                yield window[:edge]
                return False
            yield window
        return True

    def _stretches(self) -> Iterator[Iterator[bytes]]:
        """Its own and all later ones, or none where its step has no entrance."""
        if self.entrance is None:
            return
        later = map(self._entrance_of, range(self._index + 1, math.ceil(self._size / self._step)))
        bounds = itertools.chain([self.entrance], filter(None, later), [self._size])
        yield from itertools.starmap(self._entrances.contents, itertools.pairwise(bounds))

    def _entrance_of(self, index: int) -> int | None:
        return self._entrances.first(index * self._step, min(self._size, (index + 1) * self._step))
