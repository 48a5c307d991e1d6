"""This module reads OpenDocument's texts (odt) and workbooks (ods), which write their paragraphs alike.

calamine reads ods too, but it does not tell which cells are merged, and it holds every repeated cell in memory.
"""

import datetime
import itertools
from collections.abc import Iterator
from operator import itemgetter
from typing import TypeVar

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.batches import STRING_OVERHEAD, Batch
from tallyvec.corpus.formats.context import RECORD_COPIES, DamagedFileError, ReadContext
from tallyvec.corpus.formats.office.sheets import Merge, Row, Sheet, sheet_batches
from tallyvec.corpus.formats.office.zipped_xml import (
    Attributes,
    ParserTarget,
    TextBuffer,
    open_package,
    paragraph_batches,
    parsed,
    tags,
)
from tallyvec.corpus.formats.whole_files import package_format, require_memory

T = TypeVar("T")

_OFFICE, _TEXT, _TABLE, _DRAWING, _SVG = (
    f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"
    for name in ("office", "text", "table", "drawing", "svg-compatible")
)
_CONTENT = r"content\.xml"
# Comments, notes, deleted text, ruby readings, a list item's number, and a picture's bytes and description.
_LEFT_OUT = (
    tags(_OFFICE, "annotation binary-data")
    | tags(_TEXT, "note tracked-changes ruby-text number")
    | tags(_TABLE, "tracked-changes")
    | tags(_DRAWING, "object")
    | tags(_SVG, "title desc")
)
_NOT_IN_CELLS = tags(_TABLE, "shapes content-validations dde-links") | tags(_DRAWING, "frame custom-shape")
_CHARACTERS = {"s": " ", "tab": " ", "line-break": "\n"}
_MOST_ROWS, _MOST_COLUMNS = 1 << 24, 1 << 14  # of LibreOffice's largest sheet


class _Paragraphs(ParserTarget[T]):
    names = tags(_TEXT, "p h s tab line-break") | _LEFT_OUT
    left_out = frozenset(_LEFT_OUT.values())

    def __init__(self, context: ReadContext) -> None:
        super().__init__()
        self._context = context
        self._open: list[TextBuffer] = []  # a text box's paragraphs lie within another

    def paragraph(self, text: str) -> None:
        raise NotImplementedError

    def opened(self, name: str, attributes: Attributes) -> None:
        if name in ("p", "h"):
            self._open.append(TextBuffer(self._context))
        elif name in _CHARACTERS and self._open:
            self._open[-1].add(_CHARACTERS[name])

    def closed(self, name: str) -> None:
        if name in ("p", "h"):
            self.paragraph(str(self._open.pop()))

    def text(self, text: str) -> None:
        if self._open:
            self._open[-1].add(text.replace("\n", " "))


class _TextParagraphs(_Paragraphs[str]):
    def paragraph(self, text: str) -> None:
        self.found.append(text)


class _Rows(_Paragraphs[tuple[str, Row, int]]):
    """This target finds each row that is not empty, with its sheet's name and the times that it is repeated."""

    names = _Paragraphs.names | _NOT_IN_CELLS | tags(_TABLE, "table table-row table-cell covered-table-cell")
    left_out = _Paragraphs.left_out.union(_NOT_IN_CELLS.values())

    def __init__(self, context: ReadContext) -> None:
        super().__init__(context)
        self._sheet = ""
        self._row = Row(1, [], [])
        self._row_repeats = 1
        self._column = 0
        self._characters = 0  # in the row
        self._cell: Attributes = {}
        self._lines: list[str] = []  # of the cell

    def paragraph(self, text: str) -> None:
        self._lines.append(text)
        self._characters += len(text) + STRING_OVERHEAD
        require_memory(RECORD_COPIES * self._characters, self._context)

    def opened(self, name: str, attributes: Attributes) -> None:
        if name in ("table-cell", "covered-table-cell"):
            self._cell, self._lines = attributes, []
        elif name == "table-row":
            self._row_repeats = _count(attributes, "rows-repeated")
            self._column = self._characters = 0
        elif name == "table":
            self._sheet, self._row = attributes.get(f"{{{_TABLE}}}name", ""), Row(1, [], [])
        else:
            super().opened(name, attributes)

    def closed(self, name: str) -> None:
        if name == "table-cell":
            self._add_cell()
        if name in ("table-cell", "covered-table-cell"):
            self._column += _count(self._cell, "columns-repeated")
        elif name == "table-row":
            following = Row(self._row.number + self._row_repeats, [], [])
            if self._row.cells:
                _check_extent(following.number - 1, _MOST_ROWS)
                self.found.append((self._sheet, self._row, self._row_repeats))
            self._row = following
        else:
            super().closed(name)

    def _add_cell(self) -> None:
        if (value := _value(self._cell, "\n".join(self._lines))) == "":
            return
        number, cells, merges = self._row
        repeats, height, width = (
            _count(self._cell, each) for each in ("columns-repeated", "rows-spanned", "columns-spanned")
        )
        _check_extent(self._column + max(repeats, width), _MOST_COLUMNS)
        cells += [""] * (self._column - len(cells)) + [value] * repeats
        if height * width > 1:
            merges.append(Merge(range(self._column, self._column + width), number + height - 1))


def _count(attributes: Attributes, name: str) -> int:
    count = attributes.get(f"{{{_TABLE}}}number-{name}", "1")
    if not count.isdecimal():
        raise DamagedFileError(f"number-{name} is {count!r}")
    return int(count)


def _check_extent(count: int, most: int) -> None:
    if count > most:
        raise DamagedFileError("a cell lies outside the largest sheet")


def _value(cell: Attributes, shown: str) -> object:
    """Return a cell's value. What it shows is rounded, and is written as its author's country does."""
    try:
        if date := cell.get(f"{{{_OFFICE}}}date-value"):
            moment = datetime.datetime.fromisoformat(date)
            return moment if moment.time() != datetime.time() else moment.date()
        if number := cell.get(f"{{{_OFFICE}}}value"):
            return float(number)
    except ValueError:  # a year before 1
        return shown
    if truth := cell.get(f"{{{_OFFICE}}}boolean-value"):
        return truth == "true"
    is_error = cell.get("{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type") == "error"
    return "" if is_error else cell.get(f"{{{_OFFICE}}}string-value") or shown


def _sheets(found: Iterator[tuple[str, Row, int]]) -> Iterator[Sheet]:
    for name, rows in itertools.groupby(found, key=itemgetter(0)):
        yield Sheet(name, (row._replace(number=row.number + at) for _, row, times in rows for at in range(times)))


def read_odt(stream: Stream, context: ReadContext) -> Iterator[Batch]:
    with open_package(stream, "an OpenDocument text") as package:
        yield from paragraph_batches(parsed(package, _CONTENT, _TextParagraphs(context), context), context)


def read_ods(stream: Stream, context: ReadContext) -> Iterator[Batch]:
    with open_package(stream, "an OpenDocument workbook") as package:
        yield from sheet_batches(_sheets(parsed(package, _CONTENT, _Rows(context), context)), context)


ODT = package_format("odt", read_odt, unit="paragraph", has_fields=False, slowness=50)
ODS = package_format("ods", read_ods, unit="row", slowness=50)
