"""Rows are cut into blocks. The blocks' *edges* are the first row of each, followed by the end of the last."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from tallyvec.kernels.arrays import Array, offsets

Edges = tuple[int, ...]


def spans(edges: Sequence[int]) -> list[tuple[int, int]]:
    return list(itertools.pairwise(edges))


def even_edges(size: int, largest: int, multiple: int = 1) -> Edges:
    """Cut `size` rows into the fewest nearly equal blocks. Each inner edge is a multiple of `multiple`."""
    units = math.ceil(size / multiple)
    count = max(1, math.ceil(units / max(1, largest // multiple)))
    return tuple(min(size, units * block // count * multiple) for block in range(count + 1))


def balanced_edges(costs: Array, largest: int, ways: int = 1) -> Edges:
    """Cut items into blocks of nearly equal cost.

    If possible, their number is a multiple of `ways`, the tasks that run at once. A block costs more than `largest`
    only if it is a single item.
    """
    ends = offsets(costs)
    total = int(ends[-1])
    blocks = block_count(total, largest, ways)
    edges = [0]
    while (start := edges[-1]) < len(costs):
        spent = int(ends[start])
        blocks_left = max(1, blocks + 1 - len(edges))
        target = spent + (total - spent) // blocks_left
        fair = int(np.searchsorted(ends, target))
        if fair > start + 1 and target - ends[fair - 1] < ends[fair] - target:
            fair -= 1
        if ends[fair] == total:  # what follows costs nothing
            fair = len(costs)
        fitting = int(np.searchsorted(ends, spent + largest, "right")) - 1
        edges.append(max(start + 1, min(fitting, fair)))
    return tuple(edges)


def batch_edges(costs: Array | Sequence[int], largest: int, most_items: int, ways: int = 1) -> Edges:
    """Cut items as `balanced_edges` does, but into blocks of at most about `most_items`, however cheap those are."""
    return balanced_edges(np.maximum(np.array(costs, np.int64), max(1, largest // most_items)), largest, ways)


def block_count(total: float, largest: int, ways: int = 1) -> int:
    """Return how many blocks `balanced_edges` aims at."""
    return ways * max(1, math.ceil(total / (largest * ways)))


def largest_block(costs: Array, edges: Sequence[int]) -> int:
    return int(np.diff(offsets(costs)[list(edges)]).max(initial=0))


def overlaps(edges: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield the edges of each block that overlaps the rows `start:stop`, followed by those of the overlap."""
    for block in range(bisect.bisect_right(edges, start) - 1, bisect.bisect_left(edges, stop)):
        low, high = edges[block], edges[block + 1]
        yield low, high, max(low, start), min(high, stop)
