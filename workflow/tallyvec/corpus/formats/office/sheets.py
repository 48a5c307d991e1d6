"""These functions read the rows of every sheet that has the text's column, under the rules of a CSV's header."""

import csv
import datetime
import io
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tallyvec.corpus.fields.labels import as_label
from tallyvec.corpus.formats.batches import Batch, Record, batched
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.corpus.formats.fields import FieldFinder, missing_text_field, plain_name
from tallyvec.corpus.formats.office.zipped_xml import fits
from tallyvec.corpus.formats.tables.cells import cell_value
from tallyvec.corpus.formats.tables.layout import field_column, layout_by_header, numbered_column
from tallyvec.corpus.formats.tables.reader import HEADER_LINES
from tallyvec.corpus.formats.tables.rows import NO_DELIMITER, TableLayout
from tallyvec.errors import InputError

logger = logging.getLogger(__name__)

_SHEET_FIELD = "sheet"  # the sheet's name, unless a column is named so
_LONGEST_NAME = 1000  # characters of a cell that matter in finding the header
_LARGEST_EXACT_FLOAT = 2**53


class Merge(NamedTuple):
    columns: range  # from 0
    last_row: int


class Row(NamedTuple):
    number: int  # from 1
    cells: list[object]  # from column A. An empty cell is "", and those at the end may be missing.
    merges: list[Merge]  # that start in this row

    def cell(self, column: int) -> object:
        return self.cells[column] if column < len(self.cells) else ""


class Sheet(NamedTuple):
    name: str
    rows: Iterator[Row]  # those that are not empty


def sheet_batches(sheets: Iterable[Sheet], context: ReadContext) -> Iterator[Batch]:
    return batched(_records(sheets, context), [FieldFinder(name, context) for name in context.fields])


def _records(sheets: Iterable[Sheet], context: ReadContext) -> Iterator[Record]:
    """Yield the rows of a workbook. Their numbers run on from one sheet to the next, so that each has its own."""
    headers = _Headers(context)
    rows_before = 0
    for name, rows in sheets:
        top = list(itertools.islice(rows, HEADER_LINES))
        within = replace(context, name=f"{context.name}, sheet {name!r}")
        if not top or not (layout := headers.layout_of(top, within)):
            logger.debug("%s: left out, as it does not have the text's column", within.name)
            continue
        number = 0
        for number, text, fields in _sheet_records(Sheet(name, itertools.chain(top, rows)), layout, within):
            yield rows_before + number, text, fields
        rows_before += number
    headers.finish()


def _sheet_records(sheet: Sheet, layout: TableLayout, context: ReadContext) -> Iterator[Record]:
    has_own = _SHEET_FIELD in map(plain_name, layout.header)
    named = {field: sheet.name for field in context.fields if plain_name(field) == _SHEET_FIELD and not has_own}
    columns = {field: field_column(field, layout, context) for field in context.fields if field not in named}
    merged: dict[int, tuple[int, object]] = {}  # by column, the last row of a merged cell and its value
    times: dict[str, set[bool]] = {field: set() for field in columns}  # whether each time of day is midnight
    for row in sheet.rows:
        if row.number <= layout.header_line or _repeats_header(row, layout):
            continue
        for merge in row.merges:
            value = row.cell(merge.columns.start)
            merged |= {at: (merge.last_row, value) for at in columns.values() if at in merge.columns}
        fields: dict[str, object] = dict(named)
        for field, at in columns.items():
            last_row, value = merged.get(at, (0, None))
            fields[field] = value = _field_value(value if row.number <= last_row else row.cell(at))
            if isinstance(value, datetime.time):
                times[field].add(value == datetime.time())
        if fits(text := _written(row.cell(layout.column)), row.number, context):
            yield row.number, text, fields
    for field, are_midnight in times.items():
        if are_midnight == {True}:  # calamine gives this for a date that has a negative serial number
            raise InputError(
                f"{context.name}: the column {field!r} has dates before 1900, which Excel's formats do not support. "
                "Store them as text, such as 1850-03-24, or save the sheet as CSV or ods."
            )


def _repeats_header(row: Row, layout: TableLayout) -> bool:
    header = layout.header
    if layout.width == 1 or not header or row.cell(layout.column) != header[layout.column]:
        return False
    return all(_name(row.cell(at)) == name for at, name in enumerate(header))


def _field_value(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= _LARGEST_EXACT_FLOAT:  # all numbers are floats
        return int(cell)
    return cell_value(cell) if isinstance(cell, str) else cell


def _written(cell: object) -> str:
    return as_label(cell) or ""


def _name(cell: object) -> str:
    """Return a cell as a column's name. A long name is often wrapped within its cell."""
    return " ".join(_written(cell)[:_LONGEST_NAME].splitlines())


class _Headers:
    """This class finds each sheet's layout, and at the end reports a workbook whose text was not found."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._settings = context.settings.model_copy(update={"delimiter": ",", "quotes": True})
        self._is_found = False
        self._names: set[str] = set()  # in the headers that were found
        self._other_names: dict[str, None] = {}  # in the likely headers of the other sheets
        self._refused: list[tuple[InputError, set[str]]] = []  # each with the cells of the text's supposed column

    def layout_of(self, top: Sequence[Row], context: ReadContext) -> TableLayout | None:
        layout = self._by_header(top, context) if self._settings.header else self._by_number(top, context)
        self._is_found |= layout is not None
        return layout

    def _by_number(self, top: Sequence[Row], context: ReadContext) -> TableLayout | None:
        column, width = numbered_column(context) - 1, max(len(row.cells) for row in top)
        self._other_names |= dict.fromkeys(map(str, range(1, width + 1)))
        return TableLayout(NO_DELIMITER, column, width, 0, []) if column < width else None

    def _by_header(self, top: Sequence[Row], context: ReadContext) -> TableLayout | None:
        rows = {row.number: list(map(_name, row.cells)) for row in top if row.number <= HEADER_LINES}
        wanted = plain_name(self._settings.text_field)
        if not any(wanted in map(plain_name, row) for row in rows.values()):
            filled = ([name for cell in row.cells if (name := _name(cell))] for row in top)
            widest = max(filled, key=len)
            self._other_names |= dict.fromkeys(widest)
            return None
        # A table may start in any column, and the empty ones before it must not count toward its width.
        margin = min(at for row in rows.values() for at, cell in enumerate(row) if cell)
        lines: list[str | None] = [_csv_line(rows.get(number, [])[margin:]) for number in range(1, max(rows) + 1)]
        try:
            layout = layout_by_header(lines, replace(context, settings=self._settings))
        except InputError as error:
            columns = (set(map(plain_name, each)) for each in itertools.zip_longest(*rows.values(), fillvalue=""))
            self._refused.append((error, next(each for each in columns if wanted in each)))
            return None
        self._names.update(filter(None, map(plain_name, layout.header)))
        return layout._replace(
            column=margin + layout.column, width=margin + layout.width, header=[""] * margin + layout.header
        )

    def finish(self) -> None:
        for error, cells in self._refused:
            if len(cells & self._names) < 2:  # otherwise it is a codebook, which describes another sheet's columns
                raise error
        if self._other_names and not self._is_found:
            cause, remedy = missing_text_field(list(self._other_names), self._settings.text_field).args
            raise InputError(f"{self._context.name}: on every sheet, {cause}. {remedy}.")


def _csv_line(cells: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(cells)
    return line.getvalue()
