"""These kernels count a text again without weights. Its weighted counts already show which cells occur."""

from tallyvec.kernels.arrays import Array, Band
from tallyvec.kernels.counting import BOUNDARY
from tallyvec.kernels.jit import kernel


@kernel
def add_window_sizes(stream: Array, start: int, stop: int, left: int, right: int, sums: Array) -> None:
    """For each token in `stream[start:stop]`, add the number of words in its window to its word's sum."""
    size = len(sums)
    for position in range(start, stop):
        word = stream[position]
        if not 0 <= word < size:
            continue
        found = 0
        for direction, width in ((-1, left), (1, right)):
            for step in range(1, width + 1):
                context = stream[position + direction * step]
                if context == BOUNDARY:
                    break
                found += context < size
        sums[word] += found


@kernel
def add_cells(source: Band, source_first: int, target: Band, target_first: int) -> None:
    """Add `source` to `target` in the rows that they share. The target must have every cell that the source has."""
    stop = min(source_first + len(source.indptr), target_first + len(target.indptr)) - 1
    for row in range(max(source_first, target_first), stop):
        at = source.indptr[row - source_first]
        end = source.indptr[row - source_first + 1]
        for cell in range(target.indptr[row - target_first], target.indptr[row - target_first + 1]):
            if at == end:
                break
            if target.indices[cell] == source.indices[at]:
                target.data[cell] += source.data[at]
                at += 1
