"""Each slice's ids are gathered into one stream, so that it is counted in as few tasks as its size needs.

Counting every slice in every task would give a partial matrix for each pair of a slice and a task.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array, offsets
from tallyvec.kernels.counting import BOUNDARY
from tallyvec.kernels.slice_grouping import group_by_slice
from tallyvec.stages.count.stage import PartRange
from tallyvec.stages.slices.membership import Membership
from tallyvec.stages.tokenize.origins import read_origins
from tallyvec.store.arrays.blocks import even_edges, spans
from tallyvec.store.arrays.dense import open_all, save_batches
from tallyvec.store.folder import Store
from tallyvec.store.read_ahead import read_ahead


@dataclass(frozen=True)
class SplitBySlice:
    path: str
    parts: PartRange
    membership: Membership

    def run(self, context: Context) -> list[int]:
        """Write the parts' ids as one array, slice by slice, and return the number of ids in each slice."""
        store = context.store
        reader = self.parts.reader(store)
        parts = self.parts.near
        slices = len(self.membership.names)
        held = []
        for at in range(self.parts.start, self.parts.stop):
            slice_of_id = self.membership.of_ids(read_origins(store, parts[at]))
            continues = at > 0 and parts[at - 1].ends_open
            held.append(group_by_slice(*reader.untranslated(parts[at]), slice_of_id, slices, continues))

        by_slice = (ids[starts[number] : starts[number + 1]] for number in range(slices) for ids, starts in held)
        save_batches(store, self.path, "int32", by_slice)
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


def cut_streams(
    paths: Sequence[str], lengths: Sequence[Sequence[int]], longest: int, window: tuple[int, int], words: int
) -> list[list[StreamSegment]]:
    """Cut each slice's stream into segments, given the paths and the outcomes of the `SplitBySlice` tasks."""
    sizes = np.array(lengths, np.int64)  # by task and slice
    starts = sizes.cumsum(axis=1) - sizes  # in each task's array

    def segments(number: int) -> Iterator[StreamSegment]:
        edges = offsets(sizes[:, number])  # of each task's ids in the stream
        shifts = starts[:, number] - edges[:-1]
        for start, stop in spans(even_edges(int(edges[-1]), longest)):
            first = max(0, start - window[0])
            cuts = edges.clip(first, stop + window[1])
            tasks = np.flatnonzero(np.diff(cuts)).tolist()
            ranges = tuple((paths[at], int(cuts[at] + shifts[at]), int(cuts[at + 1] + shifts[at])) for at in tasks)
            yield StreamSegment(ranges, start - first, stop - start, words)

    return [list(segments(number)) for number in range(sizes.shape[1])]
