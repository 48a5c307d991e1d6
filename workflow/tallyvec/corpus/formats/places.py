"""What readers say of their text beside the stream: a place for each document's end in it, in the same order.

A record's place is its own. Plain text has one place, up to the end of its file: that of its first line. The line ends
in the stream tell the rest.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.characters import DOCUMENT_END


class Member(NamedTuple):
    file: str  # of the corpus
    name: str  # that, or a member's within it
    unit: str
    is_plain: bool  # so that each line end adds one to the number


@dataclass
class Places:
    members: list[Member] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, span: slice) -> "Places":
        return Places(self.members[span], self.numbers[span], self.labels[span])


class Trail:
    """A queue of places. The first is that of the text which its consumer has come to."""

    def __init__(self) -> None:
        self.lines = 0  # that a span of a file held: its numbers count from its own start
        self._places = Places()

    def add(self, places: Places) -> None:
        self._places.members += places.members
        self._places.numbers += places.numbers
        self._places.labels += places.labels

    def first(self, count: int) -> Places:
        if count > len(self._places):
            raise RuntimeError("a reader gave text without saying where it is from")
        return self._places[:count]

    def drop(self, ends: int) -> None:
        self.first(ends)
        del self._places.members[:ends], self._places.numbers[:ends], self._places.labels[:ends]

    def pass_lines(self, count: int) -> None:
        if count and len(self._places) and self._places.members[0].is_plain:
            self._places.numbers[0] += count


class Track:
    """The end of a trail that the reading of one file or member adds to."""

    def __init__(self, trail: Trail, file: str, name: str) -> None:
        self._trail = trail
        self._file = file
        self._name = name
        self._awaited = 0  # places whose ends have not come yet

    def records(self, unit: str, numbers: list[int], labels: Sequence[str | None] | None) -> None:
        if labels is not None and len(labels) != len(numbers):
            raise RuntimeError(f"the reader of {self._name} gave {len(labels)} labels for {len(numbers)} records")
        self._add(unit, False, numbers, [None] * len(numbers) if labels is None else list(labels))

    def plain_text(self, first_line: int) -> None:
        self._add("line", True, [first_line], [None])

    def checked(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """A reader's records, if it names as many as it gives."""
        for block in blocks:
            self._awaited -= occurrences(DOCUMENT_END, block)
            if self._awaited < 0:
                raise RuntimeError(f"the reader of {self._name} gave more records than it named")
            yield block
        if self._awaited:
            raise RuntimeError(f"the reader of {self._name} named more records than it gave")

    def end(self) -> None:
        """Call before giving the end that follows the whole file. After records, it ends no text."""
        if not self._awaited:
            self._add("line", False, [1], [None])
        self._awaited = 0

    def _add(self, unit: str, is_plain: bool, numbers: list[int], labels: list[str | None]) -> None:
        self._awaited += len(numbers)
        self._trail.add(Places([Member(self._file, self._name, unit, is_plain)] * len(numbers), numbers, labels))


def occurrences(byte: bytes, block: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))
