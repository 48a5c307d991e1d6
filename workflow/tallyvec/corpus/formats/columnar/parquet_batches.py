"""How many rows of a Parquet column to decode at a time, so that its pages and its rows fit in a task's room."""

import heapq
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from tallyvec.corpus.decoding import BLOCK_BYTES
from tallyvec.corpus.formats.columnar.parquet_levels import row_starts
from tallyvec.corpus.formats.columnar.parquet_pages import BadPageError, Page, longest_value, pages_of
from tallyvec.corpus.formats.fields import RECORD_COPIES
from tallyvec.corpus.memory_limit import NoRoomError
from tallyvec.sizes import format_size

_MOST_ROWS = 1024
_BATCH_COPIES = 4  # Arrow doubles a buffer as it fills it, while the batch before is still held
_ENTRY_BYTES = 20  # a dictionary entry's pointer, length and offset
_CATEGORY_COPIES = 4  # of a categorical column's values: in a hash table that doubles, and with each batch
_ITEM_BYTES = 12  # of a value in a list, beside its text: its two levels and its offset
_LEVEL_BYTES = 24  # for each value of a page, while its rows are sought
_WIDEST_NUMBER = 32  # bytes of a decoded number, date or decimal
_PAGE_WEIGHT = 0.85  # room leaves 15% for the allocator's waste, and one large buffer has none


def _no_room(page_bytes: int, need: int) -> NoRoomError:
    cause = f"a Parquet page of {format_size(page_bytes)} must be decoded whole"
    return NoRoomError(need, cause, "write the file with smaller pages (in pyarrow, write_batch_size=1)")


class Batches:
    """For one column in one row group. Iterating gives each batch's rows, before Arrow has touched its page."""

    def __init__(
        self, file: IO[bytes], column: Any, leaf: Any, is_categorical: bool, max_record_size: int, room: int
    ) -> None:
        """`column` is pyarrow's ColumnChunkMetaData, and `leaf` its ColumnSchema."""
        self._file = file
        self._column = column
        self._list_depth = leaf.max_repetition_level
        self._level_kinds = (leaf.max_definition_level > 0) + (leaf.max_repetition_level > 0)
        self._is_categorical = is_categorical
        self._width = None if leaf.physical_type == "BYTE_ARRAY" else max(leaf.length, _WIDEST_NUMBER)
        self._max_record_size = max_record_size
        self._room = room
        # The two largest of each: a buffer that grows is there twice for a moment.
        self._sizes: list[int] = []
        self._stored_sizes: list[int] = []
        self._dictionary_bytes = 0

    def __iter__(self) -> Iterator[int]:
        longest_entry = 0
        for page in pages_of(self._file, self._column):
            self._hold(page)
            longest = longest_entry if page.uses_dictionary else self._longest(page)
            if self._need(longest, longest) > self._room:
                raise _no_room(max(self._sizes), self._need(longest, longest))
            if page.is_dictionary:
                longest_entry = longest
                continue
            step = self._rows_at_once(page, longest)
            for start in range(0, page.rows, step):
                yield min(step, page.rows - start)

    def _hold(self, page: Page) -> None:
        self._sizes = heapq.nlargest(2, [*self._sizes, page.size])
        if self._column.compression != "UNCOMPRESSED":
            self._stored_sizes = heapq.nlargest(2, [*self._stored_sizes, page.stored_size])
        if page.is_dictionary:
            self._dictionary_bytes += page.size + _ENTRY_BYTES * page.values
        if self._is_categorical and not page.uses_dictionary:
            self._dictionary_bytes += _CATEGORY_COPIES * page.size

    def _need(self, longest: int, batch_bytes: int) -> int:
        pages = sum(self._sizes) + sum(self._stored_sizes) + self._dictionary_bytes
        record = min(longest, self._max_record_size)
        return int(_PAGE_WEIGHT * pages) + RECORD_COPIES * record + _BATCH_COPIES * batch_bytes

    def _longest(self, page: Page) -> int:
        """A bound on the length of the page's values. It is exact where the page's size is too loose a one."""
        if self._width:
            return self._width
        worst_batch = page.size if page.is_spelled_out else _MOST_ROWS * page.size
        if self._need(page.size, worst_batch) <= self._room:
            return page.size
        if self._need(0, 0) > self._room:  # even to look
            longest = max(min(page.size, self._max_record_size), page.size // max(1, page.values))
            raise _no_room(max(self._sizes), self._need(longest, longest))
        return self._measure(page)

    def _measure(self, page: Page) -> int:
        return longest_value(self._file, page, self._column.compression, self._level_kinds)

    def _rows_at_once(self, page: Page, longest: int) -> int:
        wanted = min(_MOST_ROWS, BLOCK_BYTES * page.rows // max(1, page.size))
        batch_bytes = (self._room - self._need(longest, 0)) // _BATCH_COPIES
        if page.is_spelled_out and page.size <= batch_bytes:
            return max(1, wanted)
        return max(1, min(wanted, batch_bytes // max(1, longest)))


class ListBatches(Batches):
    """For a column inside lists. Arrow decodes a row whole, and a row may run over several pages."""

    def __iter__(self) -> Iterator[int]:
        longest_entry = 0
        open_row = None  # a bound on the bytes so far of the row that the next page may continue
        for page in pages_of(self._file, self._column):
            self._hold(page)
            looking = self._need(0, 0) + _LEVEL_BYTES * page.values
            if looking > self._room:
                raise _no_room(max(self._sizes), looking + self._need(page.size, page.size) - self._need(0, 0))
            if page.is_dictionary:
                longest_entry = self._width or self._measure(page)
            if page.rows <= 0:
                continue
            longest = longest_entry if page.uses_dictionary else self._longest(page)
            starts = row_starts(self._file, page, self._column.compression, self._list_depth)
            # The first piece ends the open row, and the last one opens a row.
            pieces = _bound(page, np.diff(starts, prepend=0, append=page.values), longest)
            if open_row is None and pieces[0]:
                raise BadPageError("a column starts inside a row")
            pieces[0] += open_row or 0
            largest = int(pieces.max())
            self._check_row(largest)
            ended = len(starts) - (open_row is None)
            all_rows = int(_bound(page, np.array(page.values), longest)) + (open_row or 0)
            step = self._lists_at_once(page, ended, largest, all_rows)
            for start in range(0, ended, step):
                yield min(step, ended - start)
            open_row = int(pieces[-1])
        if open_row is not None:
            yield 1

    def _check_row(self, size: int) -> None:
        if self._need(size, size) > self._room:
            cause = f"a Parquet row of lists may hold {format_size(size)}, and must be decoded whole"
            remedy = "write the file with a text a row, or with use_dictionary=False"
            raise NoRoomError(self._need(size, size), cause, remedy)

    def _lists_at_once(self, page: Page, rows: int, largest_row: int, all_rows: int) -> int:
        wanted = min(_MOST_ROWS, BLOCK_BYTES * rows // max(1, page.size))
        batch_bytes = (self._room - self._need(largest_row, 0)) // _BATCH_COPIES
        if all_rows <= batch_bytes:
            return max(1, wanted)
        return max(1, min(wanted, batch_bytes // largest_row))


def _bound(page: Page, values: np.ndarray, longest: int) -> np.ndarray:
    """On the decoded bytes of so many of a page's values."""
    text = np.minimum(values * longest, page.size) if page.is_spelled_out else values * longest
    return np.asarray(text + _ITEM_BYTES * values)
