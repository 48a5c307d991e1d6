"""CSV and TSV: a record a row, one column of which is a document."""

import csv
import logging
from collections.abc import Iterable, Iterator

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import BLOCK_BYTES
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.labels import Label, cell_label
from tallyvec.corpus.formats.tables.escapes import unescaped
from tallyvec.corpus.formats.tables.layout import label_column, layout_by_header, layout_by_number
from tallyvec.corpus.formats.tables.rows import NO_DELIMITER, Lines, read_rows
from tallyvec.corpus.formats.text.plain import documents

logger = logging.getLogger(__name__)

HEADER_LINES = 50  # how far down a header is looked for
_LARGEST_FIELD_LIMIT = 2**31 - 1  # the csv module keeps it in a C long
_STRING_OVERHEAD = 50  # bytes that Python takes for a string, beside its text


def read_table(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    field_limit = min(settings.max_record_size + 1, _LARGEST_FIELD_LIMIT)
    csv.field_size_limit(max(csv.field_size_limit(), field_limit))
    lines = Lines(blocks, settings)
    top = lines.peek(HEADER_LINES)
    if _are_blank(top) and _are_blank(lines.rest()):
        return
    find_layout = layout_by_header if settings.header else layout_by_number
    layout = find_layout(top, settings, faults)
    delimiter, column, width, header_line, names = layout
    by = label_column(layout, faults)
    header = list(names)
    split = "one column" if delimiter == NO_DELIMITER else f"the delimiter {delimiter!r}"
    if header:
        logger.debug(
            "%s: read with %s, by which line %d names %r", faults.name, split, header_line, settings.text_field
        )
    else:
        logger.debug("%s: read with %s, without a header", faults.name, split)
    lines.skip(header_line)
    lines.delimiter = delimiter
    lines.key_column = int(column == 0 and width > 1)
    if delimiter == "\t" and not header:
        lines.plain_width = width

    most_fields = max(width, len(header))
    model = "the header" if header else "the top rows"
    texts = []
    numbers = []
    labels: list[Label] = []
    size = 0
    for number, row in read_rows(lines, delimiter, width, settings, faults):
        is_too_wide = len(row) > most_fields and "".join(row[most_fields:]).strip() != ""
        if len(row) < width or is_too_wide:
            if "".join(row).strip(" \t\x1a"):
                cause = f"the row has {len(row)} fields and {model} {width}"
                faults.bad_record(number, cause, "Check its quotes and corpus.delimiter")
        elif width == 1 or row != header:  # files that were joined repeat it
            texts.append(unescaped(row[column], delimiter))
            size += len(row[column]) + _STRING_OVERHEAD
            numbers.append(number)
            if by is not None:
                labels.append(cell_label(unescaped(row[by], delimiter)))
                size += len(row[by]) + _STRING_OVERHEAD
            if size > BLOCK_BYTES:
                faults.records(numbers, None if by is None else labels)
                yield documents(texts)
                texts = []
                numbers = []
                labels = []
                size = 0
    faults.records(numbers, None if by is None else labels)
    yield documents(texts)


def _are_blank(lines: Iterable[str | None]) -> bool:
    return all(line is not None and not line.strip() for line in lines)
