"""A run's tokens are counted again without weights, for the measures that need whole counts."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tallyvec.kernels.arrays import Array, Band
from tallyvec.kernels.counting import BOUNDARY, count_rows, translate
from tallyvec.kernels.recounting import add_cells, add_window_sizes
from tallyvec.kernels.slice_grouping import group_by_slice
from tallyvec.model.stored.run import CountSums, StoredRun, cache_budget, once_per_run
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.model.stored.text import StoredText
from tallyvec.stages.count.stage import IdReader
from tallyvec.stages.slices.membership import NO_SLICE
from tallyvec.store.layout import NodeFolder

_CELL_BYTES = 12  # its column and its count
_ID_BYTES = 20  # for each id of the part being counted: as read, in two streams, and its position


@once_per_run
def unweighted_sums(run: StoredRun) -> CountSums:
    """Return the sums of the rows and of the columns of `UnweightedCounts`."""
    left, right = run.window.left, run.window.right
    rows, columns = np.zeros((2, len(run.vocabulary)))
    for stream, own in _streams(run, StoredText(run)):
        add_window_sizes(stream, own.start, own.stop, left, right, rows)
        if left != right:  # a context meets the words of its mirrored window
            add_window_sizes(stream, own.start, own.stop, right, left, columns)
    return CountSums(rows, rows if left == right else columns, float(rows.sum()), are_whole=True)


class UnweightedCounts:
    """Unweighted counts are those that `count.weighting: flat` would give. Each method reads all tokens."""

    def __init__(self, run: StoredRun) -> None:
        self._run, self._text = run, StoredText(run)

    def row(self, word: str) -> Array:
        index = self._run.vocabulary.index(word)
        row = np.zeros(len(self._run.vocabulary))
        for _, counted in self._counted(range(index, index + 1)):
            row[counted.indices] += counted.data
        return row

    def blocks(self) -> Iterator[tuple[int, Any]]:
        """Yield blocks of rows as `SparseView.blocks` does. A pass over the tokens counts as many as fit in memory.

        The stored blocks have the same non-zero cells, whatever their weights, so only their values are replaced.
        """
        budget = cache_budget(self._run.memory_limit - _ID_BYTES * max(part.length for part in self._text.parts))
        waiting: dict[int, Any] = {}
        cells = 0
        for first, block in self._run.counts.blocks():
            if waiting and _CELL_BYTES * (cells + block.nnz) > budget:
                yield from self._recounted(waiting)
                waiting, cells = {}, 0
            waiting[first] = block
            cells += block.nnz
        if waiting:
            yield from self._recounted(waiting)

    def _recounted(self, blocks: dict[int, Any]) -> Iterator[tuple[int, Any]]:
        bands = {first: Band(block.indptr, block.indices, block.data) for first, block in blocks.items()}
        for band in bands.values():
            band.data[:] = 0
        rows = range(min(bands), max(first + band.rows for first, band in bands.items()))
        for counted_first, counted in self._counted(rows):
            for first, band in bands.items():
                add_cells(counted, counted_first, band, first)
        yield from blocks.items()

    def _counted(self, rows: range) -> Iterator[tuple[int, Band]]:
        """Yield each part's counts of some rows, in batches, each with the number of its first row."""
        weights = [np.ones(width, np.int64) for width in (self._run.window.left, self._run.window.right)]
        for stream, own in _streams(self._run, self._text):
            first = rows.start
            for batch in count_rows(stream, own, len(self._run.vocabulary), *weights, rows=rows):
                yield first, batch
                first += batch.rows


def _streams(run: StoredRun, text: StoredText) -> Iterator[tuple[Array, range]]:
    """Yield the text in overlapping pieces, each with the positions to count, whose windows lie wholly within it."""
    reach = max(run.window.left, run.window.right)
    stream = padding = np.full(reach, BOUNDARY, np.int32)
    for ids in itertools.chain(_vocabulary_ids(run, text), [padding]):
        stream = np.concatenate([stream[-2 * reach :], ids])
        if own := range(reach, len(stream) - reach):
            yield stream, own


def _vocabulary_ids(run: StoredRun, text: StoredText) -> Iterator[Array]:
    """Yield each part as ids of the vocabulary, as the count stages read it. A slice gets only its own documents."""
    reader = IdReader(run.store, NodeFolder(run.result("vocab").folder).data, run.settings("count")["rare_words"])
    continues = False
    for number, part in enumerate(text.parts):
        ids, table = reader.untranslated(part)
        if isinstance(run, StoredSlice):
            origins = text.origins(number)
            in_slice = np.where(text.slices_of(origins) == run.number, 0, NO_SLICE).astype(np.int16)
            yield group_by_slice(ids, table, np.repeat(in_slice, np.diff(origins.stops, prepend=0)), 1, continues)[0]
        else:
            yield ids[: translate(ids, table, ids)]
        continues = part.ends_open
