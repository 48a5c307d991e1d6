"""This module chooses how many rows of Parquet to decode at a time, so that its pages and rows fit in memory."""

import bisect
import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from tallyvec.corpus.decoding import BLOCK_BYTES
from tallyvec.corpus.formats.columnar.columns import MOST_VALUES
from tallyvec.corpus.formats.columnar.parquet_pages import ChunkPages, Page
from tallyvec.corpus.formats.context import RECORD_COPIES, ReadContext
from tallyvec.errors import ReaderMemoryError
from tallyvec.sizes import format_size

PAGE_WEIGHT = 0.85  # a task's memory leaves 15% for the allocator's waste, and one large buffer wastes none
_BATCH_COPIES = 4  # Arrow doubles a buffer as it fills it, while the batch before is still held
_CATEGORY_COPIES = 4  # of a categorical column's values: in a hash table that doubles, and with each batch
_ENTRY_BYTES = 20  # a dictionary entry's pointer, length and offset
_VALUE_BYTES = 12  # a decoded value's two levels and its offset
_LEVEL_BYTES = 24  # for each value of a page of lists, while its rows are found
_HEADROOM = 1.1  # a refusal asks for this much more, as later pages may be a little larger


class ChunkMemory:
    """This class bounds the memory for one column of one row group. It keeps a page ahead of pyarrow's reader."""

    def __init__(self, pages: ChunkPages, is_categorical: bool) -> None:
        self.page: Page | None = Page()  # None after the last
        self.buffers = 0  # the bytes that pyarrow holds for pages and the dictionary
        self._pages = pages
        self._headers = iter(pages)
        self._is_categorical = is_categorical
        # The two largest of each, since a buffer that grows exists twice for a moment.
        self.sizes: list[int] = []
        self._stored_sizes: list[int] = []
        self._dictionary_bytes = 0
        self._longest_entry = 0  # of the dictionary
        self._longest: int | None = None  # of the page's values, once that is known
        self._offsets: Sequence[int] | np.ndarray = [0]  # where the page's rows start, among its values
        self._row = 0  # the next to be decoded
        self._carried: int | None = None  # the bytes that this row has in earlier pages; None before the first row

    @property
    def rows_left(self) -> int:
        """Return the number of undecoded rows that are known to end by this page."""
        return len(self._offsets) - 1 - self._row

    def read_header(self) -> None:
        """Move to the next page. In a column of lists, its predecessor's last row may go on there."""
        if self.page and self._carried is not None:
            self._carried += self._decoded_bytes(self.page.values - int(self._offsets[-1]))
        self.page = page = next(self._headers, None)
        self._offsets, self._row, self._longest = [0], 0, self._pages.width
        if page is None:
            self._offsets = [0] if self._carried is None else [0, 0]
            return
        self.sizes = heapq.nlargest(2, [*self.sizes, page.size])
        if self._pages.is_compressed:
            self._stored_sizes = heapq.nlargest(2, [*self._stored_sizes, page.stored_size])
        if page.is_dictionary:
            self._dictionary_bytes += page.size + _ENTRY_BYTES * page.values
        if self._is_categorical and not page.uses_dictionary:
            self._dictionary_bytes += _CATEGORY_COPIES * page.size
        self.buffers = int(PAGE_WEIGHT * (sum(self.sizes) + sum(self._stored_sizes) + self._dictionary_bytes))

    @property
    def memory_to_inspect(self) -> int:
        """Return the bytes that `find_rows` and `measure` may take."""
        return self.buffers + (_LEVEL_BYTES * self.page.values if self.page and self._pages.has_lists else 0)

    def find_rows(self) -> None:
        if (page := self.page) is None:
            return
        if page.uses_dictionary:
            self._longest = self._longest_entry
        if page.is_dictionary:
            self._longest_entry = self._pages.longest_value(page)
        elif not self._pages.has_lists:
            self._offsets = range(page.values + 1)
        else:
            self._offsets = np.insert(self._pages.row_starts(page), 0, 0)
            if self._carried is None:  # no earlier row ends here
                self._row, self._carried = 1, 0

    def measure(self) -> None:
        """Find the page's longest value. Until then the page's size stands in for it, which is mostly good enough."""
        import pyarrow as pa

        if self.page and self._longest is None:
            pa.default_memory_pool().release_unused()  # it may still keep the buffer of an earlier large page
            self._longest = self._pages.longest_value(self.page)

    def rows_in_a_block(self) -> int:
        page_size = self.page.size if self.page else 0
        return min(self.rows_left, max(1, BLOCK_BYTES * len(self._offsets) // max(1, page_size)))

    def memory_for(self, rows: int, max_record_size: int) -> int:
        values = int(self._offsets[self._row + rows] - self._offsets[self._row])
        batch = (self._carried or 0) + self._decoded_bytes(values)
        record = batch if self._pages.has_lists else self._decoded_bytes(1)
        return self.buffers + _BATCH_COPIES * batch + RECORD_COPIES * min(record, max_record_size)

    @property
    def has_long_row(self) -> bool:
        """Tell whether the next row holds lists that take more memory than the pages do."""
        return self._pages.has_lists and self.rows_left > 0 and self.memory_for(1, 0) > 2 * self.buffers

    def advance(self, rows: int) -> None:
        self._row += rows
        self._carried = self._carried and 0

    def _decoded_bytes(self, values: int) -> int:
        page = self.page or Page()
        text = values * (page.size if self._longest is None else self._longest)
        return (min(text, page.size) if page.holds_whole_values else text) + _VALUE_BYTES * values


def batch_sizes(chunks: Sequence[ChunkMemory], context: ReadContext) -> Iterator[int]:
    """Yield the number of rows for each batch of a row group, before pyarrow has touched the pages that it needs."""
    limit = context.settings.max_record_size

    def memory_for(rows: int) -> int:
        return sum(chunk.memory_for(rows, limit) for chunk in chunks)

    while True:
        for chunk in chunks:
            while chunk.rows_left <= 0 and chunk.page:
                chunk.read_header()
                if (need := sum(each.memory_to_inspect for each in chunks)) > context.memory:
                    record = min(limit, max(chunk.sizes, default=0))
                    raise _refusal(chunks, need + (RECORD_COPIES + _BATCH_COPIES) * record)
                chunk.find_rows()
        if (rows := min(MOST_VALUES, *(chunk.rows_in_a_block() for chunk in chunks))) <= 0:
            return
        if memory_for(rows) > context.memory:
            for chunk in chunks:
                chunk.measure()
            if not (rows := bisect.bisect_right(range(1, rows + 1), context.memory, key=memory_for)):
                raise _refusal(chunks, memory_for(1))
        yield rows
        for chunk in chunks:
            chunk.advance(rows)


def _refusal(chunks: Sequence[ChunkMemory], need: int) -> ReaderMemoryError:
    page = max(size for chunk in chunks for size in chunk.sizes)
    cause = f"a Parquet page of {format_size(page)} must be decoded whole"
    remedy = "write the file with smaller pages (in pyarrow, write_batch_size=1)"
    if any(chunk.has_long_row for chunk in chunks):
        cause = "a Parquet row of lists must be decoded whole, and may be too large"
        remedy = "write the file with one text in each row, or with use_dictionary=False"
    return ReaderMemoryError(int(_HEADROOM * need), cause, remedy)
