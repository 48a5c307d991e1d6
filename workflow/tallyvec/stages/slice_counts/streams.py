"""Gather each slice's ids into one stream, so that it is counted in as few tasks as its size needs.

Counting every slice in every task would give a partial matrix for each pair of a slice and a task.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array, offsets
from tallyvec.kernels.counting import BOUNDARY
from tallyvec.kernels.slice_grouping import group_by_slice
from tallyvec.stages.count import IdReader
from tallyvec.stages.slices.membership import Membership
from tallyvec.stages.tokenize.origins import read_origins
from tallyvec.stages.tokenize.parts import Part
from tallyvec.store.arrays.blocks import overlaps
from tallyvec.store.arrays.dense import Appender, open_all
from tallyvec.store.folder import Store
from tallyvec.store.read_ahead import read_ahead


@dataclass(frozen=True)
class SplitBySlice:
    path: str
    parts: tuple[Part, ...]
    continues: bool  # a document runs on from the part before
    membership: Membership
    vocabulary: str
    rare_words: str

    def run(self, context: Context) -> list[int]:
        """Write the parts' ids as one array, slice by slice, and return the number of ids in each slice."""
        store = context.store
        reader = IdReader(store, self.vocabulary, self.rare_words)
        slices = len(self.membership.names)
        held = []
        continues = self.continues
        for part in self.parts:
            slice_of_id = self.membership.of_ids(read_origins(store, part))
            held.append(group_by_slice(*reader.untranslated(part), slice_of_id, slices, continues))
            continues = part.ends_open

        written = Appender(store, self.path, "int32")
        for number in range(slices):
            for ids, starts in held:
                written.append(ids[starts[number] : starts[number + 1]])
        written.close()
        return np.sum([np.diff(starts) for _, starts in held], axis=0).tolist()


@dataclass(frozen=True)
class StreamSegment:
    """A segment is a range of a slice's stream, with a halo of the ids that its windows reach."""

    ranges: tuple[tuple[str, int, int], ...]  # an array's path, and a start and a stop in it
    before: int  # the length of the halo on the left
    length: int  # without the halo
    words: int  # in the vocabulary

    def read(self, store: Store) -> tuple[Array, range]:
        """Return the ids between two document boundaries, and the positions of those that are not halo."""
        stream = np.full(sum(stop - start for _, start, stop in self.ranges) + 2, BOUNDARY, np.int32)
        arrays = open_all(store, (path for path, _, _ in self.ranges))
        wanted = [(array, start, stop) for array, (_, start, stop) in zip(arrays, self.ranges, strict=True)]
        end = 1
        with read_ahead(store, (file for array, *rows in wanted for file in array.files(*rows))) as source:
            for array, start, stop in wanted:
                ids = array.read(source, start, stop, stream[end : end + stop - start])
                if ids.min() < BOUNDARY or ids.max() > self.words:  # the kernels check no bounds
                    raise array.invalid("its array holds ids beyond the vocabulary")
                end += len(ids)
        first = 1 + self.before
        return stream, range(first, first + self.length)


class SliceStreams:
    """This locates each slice's ids, given the array that each task wrote and its number of ids by slice."""

    def __init__(self, paths: Sequence[str], lengths: Sequence[Sequence[int]], words: int) -> None:
        self._words = words
        self._paths = paths
        self._lengths = np.array(lengths, np.int64)
        self._starts = self._lengths.cumsum(axis=1) - self._lengths
        self.lengths: list[int] = self._lengths.sum(axis=0).tolist()

    def segments(self, number: int, rows: Sequence[tuple[int, int]], window: tuple[int, int]) -> list[StreamSegment]:
        """Return a segment of a slice's stream for each start and stop in `rows`."""
        edges = offsets(self._lengths[:, number])
        tasks_with_ids = np.flatnonzero(self._lengths[:, number]).tolist()
        filled = [*edges[tasks_with_ids].tolist(), self.lengths[number]]
        shifts = (self._starts[tasks_with_ids, number] - edges[tasks_with_ids]).tolist()
        places = {low: (self._paths[at], shift) for low, at, shift in zip(filled, tasks_with_ids, shifts, strict=False)}

        def segment(start: int, stop: int) -> StreamSegment:
            first = max(0, start - window[0])
            last = min(self.lengths[number], stop + window[1])
            ranges = []
            for low, _, own_start, own_stop in overlaps(filled, first, last):
                path, shift = places[low]
                ranges.append((path, own_start + shift, own_stop + shift))
            return StreamSegment(tuple(ranges), start - first, stop - start, self._words)

        return [segment(*span) for span in rows]
