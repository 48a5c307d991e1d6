"""The rows of a CSV or TSV, of which a bad one costs only its first line."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import BLOCK_BYTES, line_batches
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.fields import BadRecordError, too_large
from tallyvec.corpus.formats.text.plain import undecodable

MAX_PIECES = 1_000_000  # each field, and each line of a row, is a Python string
NO_DELIMITER = "\udc00"  # for a table of one column, whose commas are text; no decoded line holds it
BAD_BYTES = re.compile("[\udc80-\udcff]")
_ID = re.compile(r'[^\s"\d]*+\d[^\s"]*+')


class Lines:
    """The lines that the csv module reads. Those of the open row are kept, so that a bad row costs only its first."""

    def __init__(self, blocks: Iterable[bytes], settings: CorpusConfig) -> None:
        self._settings = settings
        self._source = (
            None if line is None else line.decode("utf-8", "surrogateescape") + "\n"
            for batch in line_batches(blocks, settings.max_record_size)
            for line in batch
        )
        self._ahead: deque[str | None] = deque()
        self.row: list[str | None] = []
        self.number = 1  # of the open row's first line
        self.delimiter = NO_DELIMITER
        self.plain_width = 0  # if set, a quote that runs from one row of so many fields into another is plain text
        self.key_column = 0  # the first that does not hold the text
        self._size = 0
        self._pieces = 0

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        line = self._ahead.popleft() if self._ahead else next(self._source)
        self.row.append(line)
        if len(self.row) > 1 and self.plain_width and self._starts_another_row(line):
            raise csv.Error("a stray quote")
        if line is None or self._size + len(line) > self._settings.max_record_size + 1:
            raise too_large(self._settings)
        self._size += len(line)
        self._pieces += line.count(self.delimiter) + 1
        if self._pieces > MAX_PIECES:
            raise BadRecordError(f"the row has over {MAX_PIECES:,} delimiters and lines", "Split it")
        if not line.isascii() and BAD_BYTES.search(line):
            raise BadRecordError(*undecodable(line.encode("utf-8", "surrogateescape"), self._settings))
        return line

    def _starts_another_row(self, line: str | None) -> bool:
        """Whether it is as wide as the open row's first line, and has an id where that has one, or the same label."""
        lines = [self.row[0], line]
        if not _are_rows(lines, self.plain_width):
            return False
        keys = self._keys(lines)
        return keys[0] == keys[1] or all(map(_ID.fullmatch, keys))

    def may_be_several_rows(self, width: int) -> bool:
        """Whether each line of the open row could be a row of a TSV. They cannot if just one of them has an id."""
        return _are_rows(self.row, width) and sum(bool(_ID.fullmatch(key)) for key in self._keys(self.row)) != 1

    def _keys(self, lines: list[str | None]) -> list[str]:
        return [line.split("\t")[self.key_column].strip() for line in lines if line]

    def peek(self, count: int) -> list[str | None]:
        size = 0
        for line in itertools.islice(self._source, count):
            self._ahead.append(line)
            size += len(line or "")
            if size > BLOCK_BYTES:
                break
        return list(self._ahead)

    def rest(self) -> Iterator[str | None]:
        """The lines after those that were peeked at."""
        return self._source

    def skip(self, count: int) -> None:
        for _ in range(count):
            self._ahead.popleft()
        self.number += count

    def end_row(self, keep: int | None = None) -> None:
        """Close the row, after `keep` lines where the rest are to be read again."""
        if keep is not None:
            self._ahead.extendleft(reversed(self.row[keep:]))
        self.number += len(self.row) if keep is None else keep
        self.row = []
        self._size = 0
        self._pieces = 0


def csv_reader(
    lines: Iterable[str], delimiter: str, settings: CorpusConfig, strict: bool = True
) -> Iterator[list[str]]:
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if settings.quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=strict, skipinitialspace=delimiter != " ")


def line_fields(line: str | None, delimiter: str, settings: CorpusConfig) -> list[str]:
    """Of a line by itself, however it is quoted."""
    start = (line or "")[:MAX_PIECES]
    return next(csv_reader([start], delimiter, settings, strict=False), [])


def read_rows(
    lines: Lines, delimiter: str, width: int, settings: CorpusConfig, faults: Faults
) -> Iterator[tuple[int, list[str]]]:
    while True:
        try:
            for row in csv_reader(lines, delimiter, settings):
                if len(lines.row) > 1 and delimiter == "\t" and lines.may_be_several_rows(width):
                    cause = "a quote opens a field that runs over lines which look like rows"
                    remedy = "If quotes are plain text here, set corpus.quotes: false. Otherwise save the table as CSV"
                    raise faults.error(lines.number, cause, remedy)
                yield lines.number, row
                lines.end_row()
            return
        except (csv.Error, BadRecordError) as error:
            first = lines.row[0]
            is_quoting = isinstance(error, csv.Error)
            if is_quoting and first and delimiter == "\t" and _are_rows([first], width):
                yield lines.number, first[:-1].split("\t")  # most TSV writers quote nothing
            elif is_quoting:
                remedy = "Mend it, set corpus.quotes: false if quotes are plain text"
                faults.bad_record(lines.number, "a quote is not closed, or stands undoubled in a field", remedy)
            elif len(lines.row) > 1:  # where this row ends is unknown, so it cannot be skipped
                raise faults.error(lines.number, f"{error.args[0]}, or a quote is not closed", error.args[1]) from None
            else:
                faults.bad_record(lines.number, *error.args)
            lines.end_row(keep=1)


def _are_rows(lines: list[str | None], width: int) -> bool:
    return all(line and line.count("\t") == width - 1 for line in lines)
