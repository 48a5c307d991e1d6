"""This module reads Excel's workbooks with calamine.

calamine holds a sheet as a dense grid, and ends the process if it cannot allocate one. So the grid is measured first.
"""

import contextlib
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Generator, Iterator
from typing import IO, Any

from tallyvec.corpus.containers.block_file import blocks_of
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.batches import Batch, Format
from tallyvec.corpus.formats.context import DamagedFileError, ReadContext
from tallyvec.corpus.formats.office.sheets import Merge, Row, Sheet, sheet_batches
from tallyvec.corpus.formats.whole_files import (
    checked_parts,
    package_format,
    password_error,
    require_memory,
    size_of,
    whole_file,
)
from tallyvec.errors import InputError, import_extra
from tallyvec.sizes import MB

_KIND = "an Excel workbook"
_GRID_CELL_BYTES = 32  # also for an empty cell
_FILLED_CELL_BYTES = 100  # besides its text
_TEXT_COPIES = 3  # among the shared strings, and in the cells before and after they form the grid
_MEMORY_PER_XLS_BYTE = 16
_SMALLER_GRID = "save the sheet as CSV, or delete any cells that lie far from its table"

_BLOCK_BYTES = 1 * MB
_OVERLAP = 200  # bytes, so that no match is lost between two blocks
_FILLED_CELL = re.compile(rb""" r=["']([A-Za-z]+)([0-9]{1,12})["'][^>/]*>""")

# The container of xls and doc files, and of any xlsx or docx that has a password.
_COMPOUND_FILE = re.compile(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
_ENCRYPTED, _WORD, _WORKBOOK = (
    f"{name}\0".encode("utf-16-le") for name in ("EncryptedPackage", "WordDocument", "Workbook")
)
_STREAM_NAME = re.compile(b"|".join([_ENCRYPTED, _WORD, _WORKBOOK]))
# An encrypted xls starts with the records BOF, perhaps WriteProtect, and FilePass. calamine reports an unknown format.
_FILE_PASS = re.compile(rb"\x09\x08\x10\0\0\x06\x05\0.{12}(?:\x86\0\0\0)?\x2f\0", re.DOTALL)
# An xls sheet's Dimensions record: its first and last rows, and its first and last columns.
_DIMENSIONS = re.compile(rb"\0\x02\x0e\0..\0\0(..[\0\x01]\0).\0(.[\0\x01])\0\0", re.DOTALL)


def read_xlsx(stream: Stream, context: ReadContext) -> Iterator[Batch]:
    with whole_file(stream, _KIND, (DamagedFileError,)) as file:
        require_memory(size_of(file), context)  # calamine copies the file
        with zipfile.ZipFile(file) as package:
            parts = checked_parts(package, context.name, lambda name: name.lower().endswith((".xml", ".rels")))
            if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
                raise DamagedFileError("its list of sheets is missing")
            need = _xlsx_memory(package, parts)
        require_memory(need + size_of(file), context, _SMALLER_GRID)
        yield from sheet_batches(_sheets(file, context), context)


def _xlsx_memory(package: zipfile.ZipFile, parts: list[zipfile.ZipInfo]) -> int:
    """Estimate the memory for the shared parts and the largest sheet. This also checks each part's checksum."""
    shared = largest = 0
    for part in parts:
        rows = columns = filled = 0
        with package.open(part) as content:
            for cells in _matches(_FILLED_CELL, content):
                letters, numbers = map(set, zip(*cells, strict=True))
                columns = max(columns, *map(_column_number, letters))
                rows = max(rows, *map(int, numbers))
                filled += len(cells)
        if "worksheets/" in part.filename or filled:
            grid = _GRID_CELL_BYTES * rows * columns + _FILLED_CELL_BYTES * filled
            largest = max(largest, grid + part.file_size)
        elif "sharedstrings" in part.filename.lower():
            shared += _TEXT_COPIES * part.file_size
    return shared + largest


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(letters.upper()[::-1][:8]))


def _matches(pattern: re.Pattern[bytes], file: IO[bytes]) -> Iterator[list[Any]]:
    """Yield the matches in each block of a file that has any. A few may be repeated."""
    block = b""
    for following in blocks_of(file, _BLOCK_BYTES):
        block = block[-_OVERLAP:] + following
        if found := pattern.findall(block):
            yield found


def read_xls(stream: Stream, context: ReadContext) -> Iterator[Batch]:
    if stream.head and b"\0" not in stream.head[:8] and not _COMPOUND_FILE.match(stream.head):
        raise InputError(
            f"{stream.name} is not {_KIND}. Many programs export HTML or TSV under such a name. "
            "Open it in a spreadsheet program and save it as xlsx, or set corpus.format: csv if it is TSV."
        )
    with whole_file(stream, _KIND, (DamagedFileError,)) as file:
        file.seek(0)
        _refuse_other_compound_files(file, context.name)
        file.seek(0)
        if any(_matches(_FILE_PASS, file)):
            raise password_error(context.name)
        file.seek(0)
        sizes = (struct.unpack("<IH", b"".join(each)) for found in _matches(_DIMENSIONS, file) for each in found)
        grids = _GRID_CELL_BYTES * sum(rows * columns for rows, columns in sizes)  # all sheets are loaded at once
        require_memory(grids + _MEMORY_PER_XLS_BYTE * size_of(file), context, _SMALLER_GRID)
        yield from sheet_batches(_sheets(file, context), context)


def _refuse_other_compound_files(file: IO[bytes], name: str) -> None:
    streams = {each for found in _matches(_STREAM_NAME, file) for each in found}
    if _ENCRYPTED in streams:
        raise password_error(name)
    if _WORD in streams and not (_WORKBOOK in streams and ".xls" in name.lower()):  # either may embed the other
        raise InputError(
            f"{name} is in the format of Word 97 to 2003, which is not read. "
            "Save it as docx, as `soffice --convert-to docx FILE` does, or leave it out with corpus.exclude."
        )


def _sheets(file: IO[bytes], context: ReadContext) -> Iterator[Sheet]:
    calamine = import_extra("python_calamine", "documents", context.name)
    with _reporting_errors(calamine, context.name), calamine.CalamineWorkbook.from_filelike(file) as workbook:
        for each in workbook.sheets_metadata:
            if each.typ == calamine.SheetTypeEnum.WorkSheet:
                rows = _rows(workbook.get_sheet_by_name(each.name, load_merged_cells=True))
                yield Sheet(each.name, rows)
                rows.close()  # this frees the sheet before the next is loaded


@contextlib.contextmanager
def _reporting_errors(calamine: Any, name: str) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise password_error(name) from None
    except BaseException as error:  # a panic in Rust is no Exception, and its class cannot be imported
        if isinstance(error, calamine.CalamineError) or type(error).__name__ == "PanicException":
            raise DamagedFileError(error) from None
        raise


def _rows(sheet: Any) -> Generator[Row, None, None]:
    merges = defaultdict(list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        merges[top + 1].append(Merge(range(left, right + 1), bottom + 1))
    margin = [""] * (sheet.start[1] if sheet.start else 0)  # calamine leaves out empty columns on the left, but no rows
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if cells.count("") < len(cells):
            yield Row(number, margin + cells, merges.get(number, []))


XLSX = package_format("xlsx", read_xlsx, unit="row", slowness=20)
XLS = Format("xls", read_xls, ("xls",), takes="file", is_whole=True, signature=_COMPOUND_FILE, unit="row", slowness=2)
