"""This module splits a CSV or TSV into rows, so that a bad row costs only its first line."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import BAD_BYTES, BLOCK_BYTES, line_batches
from tallyvec.corpus.formats.context import BadRecordError, ReadContext, too_large, undecodable

MAX_PIECES = 1_000_000  # each field, and each line of a row, is a Python string
NO_DELIMITER = "\udc00"  # for a table of one column, whose commas are text; no decoded line holds it
_ID = re.compile(r'[^\s"\d]*+\d[^\s"]*+')


class TableLayout(NamedTuple):
    delimiter: str
    column: int  # of the text, from 0
    width: int
    header_line: int  # 0 without a header
    header: list[str]


class RowReader:
    """A row reader feeds lines to the csv module, and keeps the current row's to read them again if it is bad."""

    def __init__(self, blocks: Iterable[bytes], context: ReadContext) -> None:
        self._context = context
        self._longest = context.settings.max_record_size
        lines = itertools.chain.from_iterable(line_batches(blocks, self._longest))
        # None stands for a line that is too long.
        self.unread = (None if line is None else line.decode("utf-8", "surrogateescape") + "\n" for line in lines)
        self._ahead: deque[str | None] = deque()  # lines to read before the unread ones
        self._row: list[str | None] = []

    def peek(self, count: int) -> list[str | None]:
        """Return the first lines, which `rows` will still read."""
        size = 0
        for line in itertools.islice(self.unread, count):
            self._ahead.append(line)
            size += len(line or "")
            if size > BLOCK_BYTES:
                break
        return list(self._ahead)

    def rows(self, layout: TableLayout) -> Iterator[tuple[int, list[str]]]:
        """Yield each row below the header, with the number of its first line."""
        for _ in range(layout.header_line):
            self._ahead.popleft()
        number = layout.header_line + 1
        lines = self._row
        while True:
            try:
                for row in csv_reader(self._lines(layout), layout.delimiter, self._context.settings):
                    if len(lines) > 1 and _may_be_several_rows(lines, layout):
                        raise self._context.error(
                            number,
                            "a quote opens a field that runs over lines which look like rows",
                            "If quotes are plain text here, set corpus.quotes: false. Otherwise save the table as CSV",
                        )
                    yield number, row
                    number += len(lines)
                    lines.clear()
                return
            except csv.Error:
                if lines[0] and _are_tsv_rows(lines[:1], layout):
                    yield number, lines[0][:-1].split("\t")  # most TSV writers quote nothing
                else:
                    remedy = "Fix it, set corpus.quotes: false if quotes are plain text"
                    self._context.bad_record(number, "a quote is not closed, or stands undoubled in a field", remedy)
            except BadRecordError as bad:
                cause, remedy = bad.args
                if len(lines) > 1:  # where this row ends is unknown, so it cannot be skipped
                    raise self._context.error(number, f"{cause}, or a quote is not closed", remedy) from None
                self._context.bad_record(number, cause, remedy)
            self._ahead.extendleft(reversed(lines[1:]))
            number += 1
            lines.clear()

    def _lines(self, layout: TableLayout) -> Iterator[str]:
        """Yield the next lines, and raise an error at one that makes its row bad."""
        ahead, row = self._ahead, self._row
        size = pieces = 0
        for line in itertools.chain((ahead.popleft() for _ in range(len(ahead))), self.unread):
            if not row:
                size = pieces = 0
            elif not layout.header and _are_alike_rows([row[0], line], layout):
                row.append(line)
                raise csv.Error("a stray quote")
            row.append(line)
            if line is None or (size := size + len(line)) > self._longest + 1:
                raise too_large(self._context.settings)
            if (pieces := pieces + line.count(layout.delimiter) + 1) > MAX_PIECES:
                raise BadRecordError(f"the row has over {MAX_PIECES:,} delimiters and lines", "Split it")
            if not line.isascii() and BAD_BYTES.search(line):
                raise BadRecordError(*undecodable(line.encode("utf-8", "surrogateescape"), self._context.settings))
            yield line


def csv_reader(
    lines: Iterable[str], delimiter: str, settings: CorpusConfig, strict: bool = True
) -> Iterator[list[str]]:
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if settings.quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=strict, skipinitialspace=delimiter != " ")


def line_fields(line: str | None, delimiter: str, settings: CorpusConfig) -> list[str]:
    """Split one line by itself, even if its quotes are not balanced."""
    return next(csv_reader([(line or "")[:MAX_PIECES]], delimiter, settings, strict=False), [])


def _are_tsv_rows(lines: list[str | None], layout: TableLayout) -> bool:
    return layout.delimiter == "\t" and all(line and line.count("\t") == layout.width - 1 for line in lines)


def _are_alike_rows(lines: list[str | None], layout: TableLayout) -> bool:
    """Return whether the lines are rows of a TSV that all have an id, or all the same label."""
    if not _are_tsv_rows(lines, layout):
        return False
    keys = _keys(lines, layout)
    return len(set(keys)) == 1 or all(map(_ID.fullmatch, keys))


def _may_be_several_rows(lines: list[str | None], layout: TableLayout) -> bool:
    """Return whether each line could be a row of a TSV. That is ruled out if just one of them has an id."""
    return _are_tsv_rows(lines, layout) and sum(bool(_ID.fullmatch(key)) for key in _keys(lines, layout)) != 1


def _keys(lines: list[str | None], layout: TableLayout) -> list[str]:
    """Return each line's first cell that is not its text."""
    column = int(layout.column == 0 and layout.width > 1)
    return [line.split("\t")[column].strip() for line in lines if line]
