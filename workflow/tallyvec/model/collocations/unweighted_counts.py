"""Whole co-occurrence counts for a run whose stored counts are weighted, counted again from its tokens."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from tallyvec.kernels.arrays import Array, Band
from tallyvec.kernels.counting import EDGE, count_rows, translate
from tallyvec.kernels.dealing import dealt
from tallyvec.kernels.recounting import add_cells, add_window_sizes
from tallyvec.model.change.context_rows import room_for_rows
from tallyvec.model.stored.arrays import SparseView
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.model.stored.text import StoredText
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.model.stored.window import Window
from tallyvec.stages.count import IdReader
from tallyvec.stages.slices.membership import NO_SLICE
from tallyvec.store.layout import NodeFolder

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CELL_BYTES = 12  # its column and its count
_ID_BYTES = 20  # for each id of the part being counted: as read, in two streams, and its position

Blocks = list[tuple[int, "csr_array"]]


class WholeCounts:
    """The counts that `count.weighting: flat` gives, for a run or a slice. Each method reads all the tokens."""

    def __init__(self, stored: StoredRun, vocabulary: Vocabulary, weighted: SparseView) -> None:
        self._stored = stored
        self._vocabulary = vocabulary
        self._weighted = weighted
        self._text = StoredText(stored)
        self._window = Window.of(stored)

    def sums(self) -> tuple[Array, Array]:
        """The sums of the rows and of the columns."""
        left, right = self._window.left, self._window.right
        rows, columns = np.zeros((2, len(self._vocabulary)))
        for stream, own in self._streams():
            add_window_sizes(stream, own.start, own.stop, left, right, rows)
            if left != right:  # a context meets the words of its mirrored window
                add_window_sizes(stream, own.start, own.stop, right, left, columns)
        return rows, rows if left == right else columns

    def row(self, word: str) -> Array:
        index = self._vocabulary.index(word)
        row = np.zeros(len(self._vocabulary))
        for _, counted in self._counted(range(index, index + 1)):
            row[counted.indices] += counted.data
        return row

    def blocks(self) -> Iterator[tuple[int, "csr_array"]]:
        """As `SparseView.blocks`. One pass over the tokens counts as many blocks as the memory limit allows.

        Weights change no cell to zero, so the weighted blocks have the right cells, and only their values are replaced.
        """
        memory = self._stored.settings("compute").get("memory")
        reading = _ID_BYTES * max(part.length for part in self._text.parts)
        room = room_for_rows(memory - reading if isinstance(memory, int) else None)
        held: Blocks = []
        cells = 0
        for first, block in self._weighted.blocks():
            if held and _CELL_BYTES * (cells + block.nnz) > room:
                yield from self._recounted(held)
                held, cells = [], 0
            held.append((first, block))
            cells += block.nnz
        if held:
            yield from self._recounted(held)

    def _recounted(self, blocks: Blocks) -> Blocks:
        bands = {first: Band(block.indptr, block.indices, block.data) for first, block in blocks}
        for band in bands.values():
            band.data[:] = 0
        rows = range(min(bands), max(first + band.rows for first, band in bands.items()))
        for counted_first, counted in self._counted(rows):
            for first, band in bands.items():
                add_cells(counted, counted_first, band, first)
        return blocks

    def _counted(self, rows: range) -> Iterator[tuple[int, Band]]:
        """Each part's counts of some rows, as batches with the number of their first row."""
        weights = [np.ones(width, np.int64) for width in (self._window.left, self._window.right)]
        for stream, own in self._streams():
            first = rows.start
            for batch in count_rows(stream, own, len(self._vocabulary), *weights, rows=rows):
                yield first, batch
                first += batch.rows

    def _streams(self) -> Iterator[tuple[Array, range]]:
        """The text in overlapping pieces, each with the positions to count, whose windows lie wholly within it."""
        reach = max(self._window.left, self._window.right)
        edges = np.full(reach, EDGE, np.int32)
        stream = edges
        for ids in itertools.chain(self._parts(), [edges]):
            stream = np.concatenate([stream[-2 * reach :], ids])
            if own := range(reach, len(stream) - reach):
                yield stream, own

    def _parts(self) -> Iterable[Array]:
        """Each part as ids of the vocabulary, as the count stages read it."""
        stored = self._stored
        vocabulary = NodeFolder(stored.result("vocab").folder).data
        reader = IdReader(stored.store, vocabulary, stored.settings("count")["rare_words"])
        continues = False
        for number, part in enumerate(self._text.parts):
            ids, table = reader.untranslated(part)
            if isinstance(stored, StoredSlice):
                yield dealt(ids, table, self._in_slice(number, stored.number), 1, continues)[0]
            else:
                yield ids[: translate(ids, table, ids)]
            continues = part.ends_open

    def _in_slice(self, part: int, slice_number: int) -> Array:
        """For each id of a part, 0 if it is in the slice, or else NO_SLICE."""
        origins = self._text.origins(part)
        of_passages = np.where(self._text.slices_of(origins) == slice_number, 0, NO_SLICE).astype(np.int16)
        return np.repeat(of_passages, np.diff(origins.stops, prepend=0))
