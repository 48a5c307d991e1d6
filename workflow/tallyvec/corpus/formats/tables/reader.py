"""This module reads CSV and TSV, in which each row is a record and one column holds its text."""

import csv
import logging
from collections.abc import Iterable, Iterator

from tallyvec.corpus.formats.batches import Format, Record, in_batches
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.corpus.formats.tables.cells import cell_value, unescaped
from tallyvec.corpus.formats.tables.layout import field_column, layout_by_header, layout_by_number
from tallyvec.corpus.formats.tables.rows import NO_DELIMITER, RowReader

logger = logging.getLogger(__name__)

HEADER_LINES = 50  # how far down a header is looked for
_LARGEST_FIELD_LIMIT = 2**31 - 1  # the csv module keeps it in a C long


@in_batches
def read_table(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    settings = context.settings
    csv.field_size_limit(max(csv.field_size_limit(), min(settings.max_record_size + 1, _LARGEST_FIELD_LIMIT)))
    reader = RowReader(blocks, context)
    top = reader.peek(HEADER_LINES)
    if _are_blank(top) and _are_blank(reader.unread):
        return
    layout = layout_by_header(top, context) if settings.header else layout_by_number(top, context)
    delimiter, column, width, header_line, header = layout
    columns = {field: field_column(field, layout, context) for field in context.fields}
    split = "one column" if delimiter == NO_DELIMITER else f"the delimiter {delimiter!r}"
    named = f"a header on line {header_line}" if header else "no header"
    logger.debug("%s: read with %s and %s", context.name, split, named)

    most_cells = max(width, len(header))
    fields: dict[str, object] = {}
    for number, row in reader.rows(layout):
        if len(row) < width or (len(row) > most_cells and "".join(row[most_cells:]).strip()):
            if "".join(row).strip(" \t\x1a"):
                cause = f"the row has {len(row)} fields and {'the header' if header else 'the top rows'} {width}"
                context.bad_record(number, cause, "Check its quotes and corpus.delimiter")
        elif width == 1 or row != header:  # files that were joined repeat their header
            if columns:
                fields = {field: cell_value(unescaped(row[at], delimiter)) for field, at in columns.items()}
            yield number, unescaped(row[column], delimiter), fields


def _are_blank(lines: Iterable[str | None]) -> bool:
    return all(line is not None and not line.strip() for line in lines)


CSV = Format("csv", read_table, ("csv", "tsv", "tab"))
