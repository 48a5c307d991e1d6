"""Matrix Market's coordinate format: a banner, comments, a size line, then an entry a line with ids from 1."""

import array
import codecs
import functools
import itertools
from collections.abc import Iterator

import numpy as np

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.counts.cells import (
    SAVE_AS_SPARSE,
    WRITE_AGAIN,
    Cells,
    check_shape,
    check_word_count_length,
    check_word_counts,
    checked_cells,
)
from tallyvec.corpus.counts.lines import Lines, numbered_batches, quoted
from tallyvec.corpus.decoding import utf8_blocks
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

_BANNER = b"%%matrixmarket"
_WORD_COUNTS = b"%word_counts"
_COMMENT = b"%"
_NUMBERS_IN_ENTRY = {b"real": 3, b"double": 3, b"integer": 3, b"unsigned-integer": 3, b"pattern": 2}
_SYMMETRIES = (b"general", b"symmetric")
_FIRST_ID = 1


def has_banner(head: bytes) -> bool:
    return head.removeprefix(codecs.BOM_UTF8).lstrip().lower().startswith(_BANNER)


def read_cells(stream: Stream, words: int) -> Iterator[Cells]:
    return _Reader(stream, words).cells()


def read_word_counts(stream: Stream, words: int) -> Array | None:
    return _Reader(stream, words).word_counts


class _Reader:
    """Reads as far as the size line when it is made."""

    def __init__(self, stream: Stream, words: int) -> None:
        self._name = stream.name
        self._words = words
        self._batches = numbered_batches(stream.name, _ended_blocks(stream))
        self._triangles: set[int] = set()  # signs of row - column that a symmetric file has shown
        self.word_counts: Array | None = None
        self._read_header()

    def _place(self, line: int) -> str:
        return f"{self._name}, line {line:,}"

    def _read_header(self) -> None:
        counts = array.array("q")
        has_read_banner = False
        for lines in self._batches:
            for number, text in enumerate(lines.texts, lines.first):
                fields = text.split()
                if not fields:
                    continue
                if not has_read_banner:
                    self._read_banner(number, text)
                    has_read_banner = True
                elif fields[0] == _WORD_COUNTS:
                    self._add_word_counts(number, fields[1:], counts)
                elif _is_entry(text):
                    self._read_size(number, text)
                    self._keep_word_counts(counts)
                    rest = Lines(number + 1, lines.texts[number + 1 - lines.first :])
                    self._batches = itertools.chain([rest], self._batches)
                    return
        raise InputError(f"{self._name} ends before its size line, so it is truncated. {WRITE_AGAIN}")

    def _read_banner(self, line: int, text: bytes) -> None:
        match text.lower().split():
            case [_, b"matrix", b"array", *_]:
                kind = "dense (array)"
            case [_, b"matrix", b"coordinate", field, _] if field not in _NUMBERS_IN_ENTRY:
                kind = quoted(field)
            case [_, b"matrix", b"coordinate", _, symmetry] if symmetry not in _SYMMETRIES:
                kind = quoted(symmetry)
            case [_, b"matrix", b"coordinate", field, symmetry]:
                self._width = _NUMBERS_IN_ENTRY[field]
                self._is_symmetric = symmetry == b"symmetric"
                return
            case _:
                raise InputError(
                    f"{self._place(line)}: {quoted(text)} is not the banner of a sparse matrix. "
                    "Write one such as '%%MatrixMarket matrix coordinate real general'."
                )
        raise InputError(
            f"{self._place(line)}: it is {kind} Matrix Market, but counts are real, sparse, "
            f"and general or symmetric. {SAVE_AS_SPARSE}"
        )

    def _add_word_counts(self, line: int, fields: list[bytes], counts: "array.array[int]") -> None:
        try:
            counts.extend(map(int, fields))
        except (ValueError, OverflowError):
            raise InputError(
                f"{self._place(line)}: a word count is not a whole number of 64 bits. "
                "Mend it, or remove the %word_counts lines."
            ) from None

    def _keep_word_counts(self, counts: "array.array[int]") -> None:
        if counts:
            place = f"{self._name}, the %word_counts lines"
            check_word_count_length(place, len(counts), self._words)
            self.word_counts = np.frombuffer(counts, np.int64)
            check_word_counts(place, self.word_counts)

    def _read_size(self, line: int, text: bytes) -> None:
        try:
            rows, columns, self._declared = map(int, text.split())
        except ValueError:
            raise InputError(
                f"{self._place(line)}: {quoted(text)} is not a size line. "
                "Give the numbers of rows, columns and entries before the first entry."
            ) from None
        check_shape(self._place(line), (rows, columns), self._words)

    def cells(self) -> Iterator[Cells]:
        done = 0
        last_line = 0
        for lines in self._batches:
            last_line = lines.first + len(lines.texts) - 1
            if not any(map(_is_entry, lines.texts)):
                continue
            table = self._table(lines)
            place = functools.partial(self._entry_place, lines)
            if done + len(table) > self._declared:
                raise InputError(
                    f"{place(max(0, self._declared - done))}: there are more entries than the {self._declared:,} "
                    "that the size line declares. Mend that line, or write the file again."
                )
            done += len(table)
            rows, columns, *stated = table.T
            values = stated[0] if stated else np.ones(len(table))
            cells = checked_cells(rows, columns, values, words=self._words, first_index=_FIRST_ID, place=place)
            if self._is_symmetric:
                self._check_one_triangle(lines, table)
                cells = _mirrored(cells)
            yield cells
        if done != self._declared:
            raise InputError(
                f"{self._place(last_line)}: the file ends after {done:,} of the {self._declared:,} entries "
                f"that it declares, so it is truncated. {WRITE_AGAIN}"
            )

    def _table(self, lines: Lines) -> Array:
        table = self._parse(lines.texts)
        if table is not None:
            return table
        number, text = next(entry for entry in _entries(lines) if self._parse([entry[1]]) is None)
        raise InputError(
            f"{self._place(number)}: {quoted(text)} is not the {self._width} numbers that the banner promises. "
            "Mend the line, or write the file again."
        )

    def _parse(self, texts: list[bytes]) -> Array | None:
        try:
            # Ids are read as floats too: asked for an integer, older NumPy cuts 1.5 down to 1.
            table = np.loadtxt(texts, np.float64, comments=_COMMENT.decode(), ndmin=2, encoding="ascii")
        except UnicodeDecodeError:
            bare = [text.partition(_COMMENT)[0] for text in texts]  # only a comment may be other than ASCII
            return self._parse(bare) if all(map(bytes.isascii, bare)) else None
        except ValueError:
            return None
        return table if table.shape[1] == self._width else None

    def _entry_place(self, lines: Lines, at: int) -> str:
        number, _ = next(itertools.islice(_entries(lines), at, None))
        return self._place(number)

    def _check_one_triangle(self, lines: Lines, table: Array) -> None:
        """Mirroring a file that lists both triangles would double its counts."""
        sides = np.sign(table[:, 0] - table[:, 1])
        firsts = sorted((int(np.argmax(sides == side)), side) for side in (-1, 1) if side in sides)
        for at, side in firsts:
            self._triangles.add(side)
            if len(self._triangles) > 1:
                raise InputError(
                    f"{self._entry_place(lines, at)}: this symmetric matrix has entries on both sides of its "
                    "diagonal. Keep one triangle, or change 'symmetric' to 'general' in the banner."
                )


def _ended_blocks(stream: Stream) -> Iterator[bytes]:
    """A last line without its end is refused: a number that was cut short still reads as a number."""
    if stream.head.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
    line = 1
    is_ended = True
    for block in utf8_blocks(stream, "utf-8"):
        line += block.count(b"\n")
        is_ended = block.endswith(b"\n")
        yield block
    if not is_ended:
        raise InputError(
            f"{stream.name}, line {line:,}: the last line has no line end, so the file may be truncated. "
            "Fetch it again, or end the line if it is whole."
        )


def _is_entry(text: bytes) -> bool:
    return bool(text.partition(_COMMENT)[0].strip())


def _entries(lines: Lines) -> Iterator[tuple[int, bytes]]:
    return ((number, text) for number, text in enumerate(lines.texts, lines.first) if _is_entry(text))


def _mirrored(cells: Cells) -> Cells:
    """Each cell, followed by its mirror image unless it lies on the diagonal."""
    is_off_diagonal = cells.rows != cells.columns
    kept = np.column_stack([np.ones_like(is_off_diagonal), is_off_diagonal])
    return Cells(
        rows=np.column_stack([cells.rows, cells.columns])[kept],
        columns=np.column_stack([cells.columns, cells.rows])[kept],
        values=np.column_stack([cells.values, cells.values])[kept],
    )
