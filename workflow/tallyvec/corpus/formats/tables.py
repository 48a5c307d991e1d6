"""CSV and TSV: a header, then a record a row, one column of which is a document."""

import csv
import itertools
import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tallyvec.config import CorpusConfig
from tallyvec.corpus.decoding import BLOCK_BYTES, line_batches
from tallyvec.corpus.formats.faults import Faults
from tallyvec.corpus.formats.fields import BadRecordError, find_field, plain_name, too_large
from tallyvec.corpus.formats.text import documents, undecodable

logger = logging.getLogger(__name__)

DELIMITERS = ",\t;|"
HEADER_LINES = 50  # how far down a header is looked for
MAX_PIECES = 1_000_000  # each field, and each line of a row, is a Python string
_NO_DELIMITER = "\udc00"  # for a table of one column, whose commas are text; no decoded line holds it
_BAD_BYTES = re.compile("[\udc80-\udcff]")
_LARGEST_FIELD_LIMIT = 2**31 - 1  # the csv module keeps it in a C long
_STRING_OVERHEAD = 50  # bytes that Python takes for a string, beside its text
_MOST_TITLES = 2  # above a header of one column, where a title looks just like a row
_SHOWN_FIELDS = 8


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_table(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    field_limit = min(settings.max_record_size + 1, _LARGEST_FIELD_LIMIT)
    csv.field_size_limit(max(csv.field_size_limit(), field_limit))
    lines = _Lines(blocks, settings)
    top = lines.peek(HEADER_LINES)
    if _are_blank(top) and _are_blank(lines.rest()):
        return
    header_line, delimiter, header = _find_header(top, settings, faults)
    try:
        column = find_field(header, settings.text_field)
    except BadRecordError as bad:
        raise faults.error(header_line, *bad.args) from None
    split = "one column" if delimiter == _NO_DELIMITER else f"the delimiter {delimiter!r}"
    logger.debug("%s: read with %s, by which line %d names %r", faults.name, split, header_line, settings.text_field)
    width = max(at for at, name in enumerate(header) if name.strip()) + 1
    _check_titles(top[: header_line - 1], delimiter, width, settings, faults)
    for number, line in enumerate(top[:header_line], 1):
        if line is None:  # it may be the true header, so it cannot pass for a title
            faults.bad_record(number, *too_large(settings).args)
    lines.skip(header_line)
    lines.delimiter = delimiter

    texts = []
    size = 0
    for number, row in _rows(lines, delimiter, width, settings, faults):
        is_too_wide = len(row) > len(header) and "".join(row[len(header) :]).strip() != ""
        if len(row) < width or is_too_wide:
            if "".join(row).strip(" \t\x1a"):
                cause = f"the row has {len(row)} fields and the header {width}"
                faults.bad_record(number, cause, "Check its quotes and corpus.delimiter")
        elif width == 1 or row != header:  # files that were joined repeat it
            texts.append(row[column])
            size += len(row[column]) + _STRING_OVERHEAD
            if size > BLOCK_BYTES:
                yield documents(texts)
                texts = []
                size = 0
    yield documents(texts)


def _are_blank(lines: Iterable[str | None]) -> bool:
    return all(line is not None and not line.strip() for line in lines)


class _Lines:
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
        self.delimiter = _NO_DELIMITER
        self._size = 0
        self._pieces = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self._ahead.popleft() if self._ahead else next(self._source)
        self.row.append(line)
        if line is None or self._size + len(line) > self._settings.max_record_size + 1:
            raise too_large(self._settings)
        self._size += len(line)
        self._pieces += line.count(self.delimiter) + 1
        if self._pieces > MAX_PIECES:
            raise BadRecordError(f"the row has over {MAX_PIECES:,} delimiters and lines", "Split it")
        if not line.isascii() and _BAD_BYTES.search(line):
            raise BadRecordError(*undecodable(line.encode("utf-8", "surrogateescape"), self._settings))
        return line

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


def _reader(lines: Iterable[str], delimiter: str, settings: CorpusConfig, strict: bool = True) -> Iterator[list[str]]:
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if settings.quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=strict, skipinitialspace=delimiter != " ")


def _fields(line: str | None, delimiter: str, settings: CorpusConfig) -> list[str]:
    """Of a line by itself, however it is quoted."""
    start = (line or "")[:MAX_PIECES]
    return next(_reader([start], delimiter, settings, strict=False), [])


def _filled(fields: list[str]) -> list[str]:
    return [field for field in fields if field.strip()]


def _find_header(top: list[str | None], settings: CorpusConfig, faults: Faults) -> _Header:
    """The first row that names the text's column. A title may stand above."""
    candidates = []
    widest = _Header(1, ",", [])  # the first line that splits at all, split as finely as it can be
    for number, line in enumerate(top, 1):
        for delimiter in settings.delimiter or DELIMITERS:
            names = _fields(line, delimiter, settings)
            if plain_name(settings.text_field) in map(plain_name, names):
                candidates.append(_Header(number, delimiter if len(names) > 1 else _NO_DELIMITER, names))
            elif len(names) > len(widest.names) and (number == widest.line or len(widest.names) <= 1):
                widest = _Header(number, delimiter, names)
    if candidates:
        return _best_header(candidates, top)
    sample = "".join(line or "" for line in top)
    if bad := _BAD_BYTES.search(sample):
        cause, remedy = undecodable(sample.encode("utf-8", "surrogateescape"), settings)
        raise faults.error(sample.count("\n", 0, bad.start()) + 1, cause, remedy)
    return widest  # for find_field to refuse, by the names that it has


def _best_header(candidates: list[_Header], top: list[str | None]) -> _Header:
    """The first may be a title that happens to be the field's name. Then a wider one follows at once."""
    first = candidates[0]
    below = [line for line in top[first.line :] if line and line.strip()]
    for candidate in candidates:
        is_wider = len(_filled(candidate.names)) > len(_filled(first.names))
        is_next = below[:1] == [top[candidate.line - 1]]
        if is_wider and (candidate.line == first.line or is_next):
            return candidate
    return first


def _check_titles(above: list[str | None], delimiter: str, width: int, settings: CorpusConfig, faults: Faults) -> None:
    """Where rows stand above it, the supposed header is only a row whose text happens to be the field's name."""
    filled = [_filled(_fields(line, delimiter, settings)) for line in above]
    rows = [fields for fields in filled if len(fields) >= width]
    follows_a_row = bool(filled) and len(filled[-1]) >= width
    if follows_a_row and (width > 1 or len(rows) > _MOST_TITLES):
        example = rows[0][:_SHOWN_FIELDS]
        cause = f"{settings.text_field!r} is here, but the lines above look like rows too, from {example}"
        remedy = "Set corpus.text_field to a name in the header, or remove those lines"
        raise faults.error(len(above) + 1, cause, remedy)


def _rows(
    lines: _Lines, delimiter: str, width: int, settings: CorpusConfig, faults: Faults
) -> Iterator[tuple[int, list[str]]]:
    while True:
        try:
            for row in _reader(lines, delimiter, settings):
                if len(lines.row) > 1 and delimiter == "\t" and _are_rows(lines.row, width):
                    cause = "a quote opens a field that runs over lines which look like rows"
                    raise faults.error(lines.number, cause, "If quotes are plain text here, set corpus.quotes: false")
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
