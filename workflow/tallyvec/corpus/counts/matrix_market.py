"""Matrix Market's coordinate format has a banner, comments, a size line, and then one entry a line.

`scipy.io.mmread` would hold the whole matrix in memory.
"""

import array
import codecs
import itertools
import re
from collections.abc import Iterator

import numpy as np

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.counts import cells
from tallyvec.corpus.counts.cells import WRITE_AGAIN, Cells, quoted
from tallyvec.corpus.decoding import utf8_blocks
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

_BANNER = re.compile(rb"\S+ matrix coordinate (real|double|integer|unsigned-integer|pattern) (general|symmetric)")


class MatrixMarketReader:
    """The reader parses a file's header at once, and its entries on demand."""

    def __init__(self, stream: Stream, words: int) -> None:
        self._name, self._words = stream.name, words
        self._word_counts = array.array("q")
        self._width = 0  # the numbers in an entry; 0 until the banner is read
        batches = cells.numbered_batches(stream.name, _complete_lines(stream))
        for first, lines in batches:
            for number, line in enumerate(lines, first):
                if line.strip() and self._read_header_line(f"{self._name}, line {number:,}", line):
                    self._batches = itertools.chain([(number + 1, lines[number + 1 - first :])], batches)
                    return
        raise InputError(f"{self._name} ends before its size line, so it is truncated. {WRITE_AGAIN}")

    def _read_header_line(self, place: str, line: bytes) -> bool:
        """Take in one line, and tell whether it was the size line, which ends the header."""
        fields = line.split()
        if not self._width:
            if not (banner := _BANNER.fullmatch(b" ".join(fields).lower())):
                raise InputError(
                    f"{place}: {quoted(line)} is not the banner of counts, which are sparse (coordinate), real or "
                    f"integer, and general or symmetric. {cells.SAVE_AS_SPARSE}"
                )
            self._width, self._is_symmetric = 2 if banner[1] == b"pattern" else 3, banner[2] == b"symmetric"
        elif fields[0] == b"%word_counts":
            try:
                self._word_counts.extend(map(int, fields[1:]))
            except (ValueError, OverflowError):
                remedy = "Fix it, or remove the %word_counts lines"
                raise InputError(f"{place}: a word count is not a whole number of 64 bits. {remedy}.") from None
        elif _is_entry(line):
            try:
                rows, columns, self._declared = map(int, fields)
            except ValueError:
                remedy = "Give the numbers of rows, columns and entries before the first entry"
                raise InputError(f"{place}: {quoted(line)} is not a size line. {remedy}.") from None
            cells.check_shape(place, (rows, columns), self._words)
            return True
        return False

    def word_counts(self) -> Array | None:
        if not (counts := self._word_counts):
            return None
        place = f"{self._name}, the %word_counts lines"
        return cells.checked_word_counts(place, len(counts), self._words, lambda: np.frombuffer(counts, np.int64))

    def batches(self) -> Iterator[Cells]:
        def place(at: int) -> str:
            numbers = (number for number, line in enumerate(lines, first) if _is_entry(line))
            return f"{self._name}, line {next(itertools.islice(numbers, at, None)):,}"

        done = triangle = 0  # `triangle` is the sign of row - column in a symmetric file
        for first, lines in self._batches:
            if not any(map(_is_entry, lines)):
                continue
            table = self._parse(first, lines)
            if done + len(table) > self._declared:
                raise InputError(
                    f"{place(max(0, self._declared - done))}: there are more entries than the {self._declared:,} "
                    "that the size line declares. Mend that line, or write the file again."
                )
            done += len(table)
            rows, columns, values = table.T if self._width == 3 else (*table.T, np.ones(len(table)))
            batch = cells.checked_cells(rows, columns, values, self._words, 1, place)
            if self._is_symmetric:
                sides = np.sign(rows - columns)
                triangle = triangle or sides[np.argmax(sides != 0)]
                if (at := cells.first_false(sides * triangle >= 0)) is not None:  # mirroring would double its counts
                    raise InputError(
                        f"{place(at)}: this symmetric matrix has entries on both sides of its diagonal. "
                        "Keep one triangle, or change 'symmetric' to 'general' in the banner."
                    )
                batch = _mirrored(*batch)
            yield batch
        if done != self._declared:
            raise InputError(
                f"{self._name} ends after {done:,} of the {self._declared:,} entries that it declares, "
                f"so it is truncated. {WRITE_AGAIN}"
            )

    def _parse(self, first: int, lines: list[bytes]) -> Array:
        try:
            # Ids are read as floats too: asked for an integer, older NumPy cuts 1.5 down to 1.
            table = np.loadtxt(lines, np.float64, comments="%", ndmin=2, encoding="latin-1")
            return table.reshape(len(table), self._width)
        except ValueError:
            for number, line in enumerate(lines, first):
                if len(lines) > 1 and _is_entry(line):
                    self._parse(number, [line])  # raises at the first bad line
            raise InputError(
                f"{self._name}, line {first:,}: {quoted(lines[0])} is not the {self._width} numbers that the banner "
                "promises. Mend the line, or write the file again."
            ) from None


def _complete_lines(stream: Stream) -> Iterator[bytes]:
    """Yield a file's blocks, and refuse a last line without its end: a number that is cut short is still a number."""
    stream.read(len(codecs.BOM_UTF8) if stream.head.startswith(codecs.BOM_UTF8) else 0)
    for block in utf8_blocks(stream, "utf-8"):
        yield block
    if not block.endswith(b"\n"):
        remedy = "Fetch it again, or end the line if it is whole"
        raise InputError(f"{stream.name}: the last line has no line end, so the file may be truncated. {remedy}.")


def _is_entry(line: bytes) -> bool:
    return bool(line.partition(b"%")[0].strip())


def _mirrored(rows: Array, columns: Array, values: Array) -> Cells:
    """Return each cell, followed by its mirror image unless it lies on the diagonal."""
    kept = np.column_stack([np.ones(len(rows), bool), rows != columns])
    return Cells(*(np.column_stack(pair)[kept] for pair in ((rows, columns), (columns, rows), (values, values))))
