"""These functions find a table's delimiter, width, header and text column from its top lines."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import BAD_BYTES
from tallyvec.corpus.formats.context import ReadContext, too_large, undecodable
from tallyvec.corpus.formats.fields import missing_field, missing_text_field, plain_name
from tallyvec.corpus.formats.tables.rows import MAX_PIECES, NO_DELIMITER, TableLayout, csv_reader, line_fields

DELIMITERS = ",\t;|"
_MOST_TITLES = 2  # above a header of one column, where a title looks just like a row
_SHOWN_FIELDS = 8
_COLUMN_NUMBER = re.compile("[0-9]{1,9}")
_NUMBER = re.compile(r"[\d\s.,+-]+")
_NO_HEADER = "If the table has no header and {} is a column's number, set corpus.header: false"


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class _Split(NamedTuple):
    delimiter: str
    width: int  # the commonest
    share: float  # of the rows that have that width


def layout_by_header(top: list[str | None], context: ReadContext) -> TableLayout:
    """Find the layout of a table whose header names the text's column."""
    settings = context.settings
    line, delimiter, names = _find_header(top, context)
    column = _column_named(settings.text_field, names, line, "corpus.text_field", context)
    if column is None:
        cause, remedy = missing_text_field(names, settings.text_field).args
        raise context.error(line, cause, _with_header_advice(remedy, settings))
    width = max(at for at, name in enumerate(names) if name.strip()) + 1
    _check_titles(top[: line - 1], delimiter, width, context)
    for number, text in enumerate(top[:line], 1):
        if text is None:  # it may be the true header, so it must not pass for a title
            context.bad_record(number, *too_large(settings).args)
    layout = TableLayout(delimiter, column, width, line, names)
    if _COLUMN_NUMBER.fullmatch(settings.text_field) and not _counts_columns(names):
        _check_numbered_header(layout, top[line:], context)
    return layout


def layout_by_number(top: list[str | None], context: ReadContext) -> TableLayout:
    """Find the layout of a table without a header, which is as wide as most of its top rows."""
    settings = context.settings
    number = numbered_column(context)
    lines = [line[:MAX_PIECES] for line in top if line and line.strip()]
    splits = [split for each in settings.delimiter or DELIMITERS if (split := _split(lines, each, settings))]
    best = _best_split(splits, number, context) if splits else _Split(settings.delimiter or NO_DELIMITER, 1, 1)
    if number > best.width:
        columns = f"{best.width} columns, split at {best.delimiter!r}" if splits else "one column"
        cause = f"corpus.text_field is {number}, but the table has {columns}"
        raise context.error(1, cause, "Count its columns from 1, or set corpus.delimiter")
    return TableLayout(best.delimiter, number - 1, best.width, 0, [])


def numbered_column(context: ReadContext) -> int:
    """Return the number of the text's column in a table without a header, from 1."""
    settings = context.settings
    if not _COLUMN_NUMBER.fullmatch(settings.text_field) or int(settings.text_field) == 0:
        cause = f"without a header, corpus.text_field is a column's number, from 1, and not {settings.text_field!r}"
        raise context.error(1, cause, "Set it so, as in corpus.text_field: 2, or set corpus.header: true")
    return int(settings.text_field)


def field_column(field: str, layout: TableLayout, context: ReadContext) -> int:
    """Return the column of a field that was asked for, from 0."""
    key = context.key_of(field)
    if not layout.header:
        if not _COLUMN_NUMBER.fullmatch(field) or not 1 <= int(field) <= layout.width:
            cause = f"without a header, {key} takes a column's number, from 1 to {layout.width}, and not {field!r}"
            raise context.error(1, cause, "Set it so, or set corpus.header: true")
        return int(field) - 1
    if (column := _column_named(field, layout.header, layout.header_line, key, context)) is None:
        raise missing_field(field, layout.header, context)
    return column


def _column_named(wanted: str, names: list[str], line: int, setting: str, context: ReadContext) -> int | None:
    """Return the column with exactly this name, or else the one whose name differs only in case and spacing."""
    matches = [at for at, name in enumerate(names) if name == wanted]
    matches = matches or [at for at, name in enumerate(names) if plain_name(name) == plain_name(wanted)]
    if len(matches) > 1:
        raise context.error(line, f"{len(matches)} fields are named {wanted!r}", f"Rename one, or change {setting}")
    return matches[0] if matches else None


def _split(lines: list[str], delimiter: str, settings: CorpusConfig) -> _Split | None:
    """Return how a delimiter splits the rows, or None if it leaves most of them whole."""
    widths = _widths(lines, delimiter, settings)
    if delimiter == "\t":  # a stray quote would join its rows
        plain = [line.count("\t") + 1 for line in lines]
        if not widths or (min(plain) > 1 and len(set(plain)) <= len(set(widths))):
            widths = plain
    split_widths = [width for width in widths if width > 1]
    if not split_widths or len(split_widths) < len(widths) / 2:
        return None
    width, rows = Counter(split_widths).most_common(1)[0]
    return _Split(delimiter, width, rows / len(widths))


def _widths(lines: list[str], delimiter: str, settings: CorpusConfig) -> list[int]:
    try:
        return [len(row) for row in csv_reader(lines, delimiter, settings, strict=False)]
    except csv.Error:  # an open quote has run past the limit on a field
        return [len(line_fields(line, delimiter, settings)) for line in lines]


def _best_split(splits: list[_Split], column_number: int, context: ReadContext) -> _Split:
    """Choose the delimiter that splits most evenly. Prose has commas but few tabs, so a tab in most rows decides."""
    for split in splits:
        if split.delimiter == "\t" and split.share > 1 / 2:
            return split
    share = max(split.share for split in splits)
    best = [split for split in splits if split.share == share]
    wide_enough = [split for split in best if split.width >= column_number]
    if len(wide_enough) > 1:
        cause = f"both {wide_enough[0].delimiter!r} and {wide_enough[1].delimiter!r} split the rows evenly"
        raise context.error(1, cause, "Set corpus.delimiter")
    return (wide_enough or best)[0]


def _with_header_advice(remedy: str, settings: CorpusConfig) -> str:
    if not _COLUMN_NUMBER.fullmatch(settings.text_field):
        return remedy
    return f"{remedy}. {_NO_HEADER.format(settings.text_field)}"


def _counts_columns(names: list[str]) -> bool:
    """Return whether the names are 0, 1, 2… or 1, 2, 3…, as pandas writes for unnamed columns."""
    numbers = [name.strip() for name in _filled(names)]
    return any(numbers == [str(first + at) for at in range(len(numbers))] for first in (0, 1))


def _check_numbered_header(layout: TableLayout, below: list[str | None], context: ReadContext) -> None:
    """Check a header that names the text's column by a number. It may be a row whose id or label is that number."""
    settings = context.settings
    rows = [line_fields(line, layout.delimiter, settings) for line in below]
    cells = _filled([row[layout.column] for row in rows if len(row) > layout.column])
    advice = _NO_HEADER.format(settings.text_field)
    if cells and all(map(_NUMBER.fullmatch, cells)):
        cause = f"{settings.text_field!r} is here, but only numbers stand below it, so this is probably no header"
        raise context.error(layout.header_line, cause, advice)
    if 1 <= int(settings.text_field) <= layout.width:
        context.warn(f"was read by the column whose top cell is {settings.text_field!r}. {advice}.")


def _filled(fields: list[str]) -> list[str]:
    return [field for field in fields if field.strip()]


def _find_header(top: list[str | None], context: ReadContext) -> _Header:
    """Find the first row that names the text's column. Titles may stand above it."""
    settings = context.settings
    candidates = []
    widest = _Header(1, ",", [])  # the first line that splits at all, split as finely as it can be
    for number, line in enumerate(top, 1):
        for delimiter in settings.delimiter or DELIMITERS:
            names = line_fields(line, delimiter, settings)
            if plain_name(settings.text_field) in map(plain_name, names):
                candidates.append(_Header(number, delimiter if len(names) > 1 else NO_DELIMITER, names))
            elif len(names) > len(widest.names) and (number == widest.line or len(widest.names) <= 1):
                widest = _Header(number, delimiter, names)
    if candidates:
        return _best_header(candidates, top)
    sample = "".join(line or "" for line in top)
    if bad := BAD_BYTES.search(sample):
        cause, remedy = undecodable(sample.encode("utf-8", "surrogateescape"), settings)
        raise context.error(sample.count("\n", 0, bad.start()) + 1, cause, remedy)
    return widest  # whose names the error lists


def _best_header(candidates: list[_Header], top: list[str | None]) -> _Header:
    """Choose the first candidate, unless a wider one follows at once: then the first is a title that is the name."""
    first = candidates[0]
    below = [line for line in top[first.line :] if line and line.strip()]
    for candidate in candidates:
        is_wider = len(_filled(candidate.names)) > len(_filled(first.names))
        is_next = below[:1] == [top[candidate.line - 1]]
        # A tab passes for a space around a name, as after the unnamed index that pandas writes.
        splits_it_further = candidate.line == first.line and len(candidate.names) > len(first.names)
        if splits_it_further or (is_wider and is_next):
            return candidate
    return first


def _check_titles(above: list[str | None], delimiter: str, width: int, context: ReadContext) -> None:
    """Refuse a header with rows above it, since it is then a row whose text happens to be the field's name."""
    settings = context.settings
    filled = [_filled(line_fields(line, delimiter, settings)) for line in above]
    rows = [fields for fields in filled if len(fields) >= width]
    follows_a_row = bool(filled) and len(filled[-1]) >= width
    if follows_a_row and (width > 1 or len(rows) > _MOST_TITLES):
        example = rows[0][:_SHOWN_FIELDS]
        cause = f"{settings.text_field!r} is here, but the lines above look like rows too, from {example}"
        remedy = "Set corpus.text_field to a name in the header, or remove those lines"
        raise context.error(len(above) + 1, cause, _with_header_advice(remedy, settings))
