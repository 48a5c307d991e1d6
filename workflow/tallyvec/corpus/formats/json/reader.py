"""This module reads JSON of any size: arrays of records, single objects, and tables as pandas writes them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tallyvec.corpus.fields.labels import as_label
from tallyvec.corpus.formats.batches import Format, Record, in_batches
from tallyvec.corpus.formats.context import BadRecordError, ReadContext, Remedy
from tallyvec.corpus.formats.fields import SHOWN_FIELDS, FieldPath, NameMatch, match_name, missing_text_field
from tallyvec.corpus.formats.json.cursor import OVERSIZED, JsonCursor, LargeValue
from tallyvec.corpus.formats.json.layouts import FIRST_ITEMS, are_texts, is_by_index, text_column
from tallyvec.corpus.formats.json.nested import (
    BY_RECORDS,
    LIST_OF_LISTS,
    Location,
    TextFinder,
    field_values,
    holds_texts,
    is_a_column,
)
from tallyvec.errors import InputError
from tallyvec.sizes import MB, format_size

_START = re.compile(r'\[\s*+\{\s*+"[^"\n]*+"\s*+:\s*+(?:["\[{\d-]|true|false|null|NaN)')
_BARE_STRINGS = re.compile(r'(?:[\s\[\],]++|null)*+"')
_FLAT_STRINGS = re.compile(r'\[\s*+"')
_ORIENT_SPLIT = re.compile(r'\{\s*+"columns"\s*+:\s*+\[')
_ORIENT_TABLE = re.compile(r'\{\s*+"schema"\s*+:\s*+\{\s*+"fields"')
_MAYBE_ORIENT_INDEX = re.compile(r'\{\s*+(?:"\d++"|"[^"]*+"\s*+:\s*+\{)')
_COLUMN_NUMBERS = [str(number) for number in range(1, 1000)]
_ROW_DIGITS = 9  # a longer key is an id, not a row's number
_WAITING_OVERHEAD = 200  # bytes that a text takes while it waits for a field, beside its characters
_LEAST_WAITING = 4 * MB  # of texts may always wait for a field

_Text = tuple[str, Location, dict[str, object]]  # with the fields that have been found for it so far
_Paths = Mapping[str, FieldPath]  # to the fields, from the value at hand


@in_batches
def read_json(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    """Read JSON. Its texts are numbered by records, since a file may be one line, but errors name lines."""
    return _JsonReader(blocks, replace(context, unit="line")).records()


class _JsonReader:
    def __init__(self, blocks: Iterable[bytes], context: ReadContext) -> None:
        self._context = context
        self._text_field = context.settings.text_field
        self._paths = {field: field for field in context.fields}
        self._cursor = JsonCursor(blocks, context)
        self._finder = TextFinder(context.settings, self._bad_record, has_columns=True)
        self._has_read_strings = False

    def _bad_record(self, cause: str, remedy: Remedy) -> None:
        self._context.bad_record(self._cursor.line, cause, remedy)

    def records(self) -> Iterator[Record]:
        """Yield each text. A record is an item of the outermost list on the way to it, or else a top-level object."""
        number = 0
        for top in self._cursor.top_level_values():
            if (table := self._as_array(top) if top.is_array else self._as_table(top)) is None:
                before = number
                number += 1
                for text, location, fields in self._texts(self._cursor.value(), self._text_field, (), self._paths):
                    own = before + _record_index(location) + 1
                    number = max(number, own)
                    yield own, text, fields
                continue
            rows, path = table
            for index, row in enumerate(rows):
                number += 1
                for text, _, fields in self._texts(row, path, (index,), self._paths):
                    yield number, text, fields
        finder = self._finder
        if finder.misses > 1 and not finder.has_found_field:  # a file of one object may be skipped as a bad record
            raise InputError(f"{self._context.name}: in all its records, {finder.first_miss}.")

    def _as_array(self, array: LargeValue) -> tuple[Iterator[Any], FieldPath]:
        """Return the records of a top-level array, and the path from each to its text."""
        cursor = self._cursor
        rows = (row for _, row in array.children)
        if cursor.looks_at(_FLAT_STRINGS):
            if self._has_read_strings and not holds_texts(array):
                cause = "there are several arrays of single words, and each may be a document's tokens"
                raise cursor.error(cause, 'Put them in one array, or write each as {"text": [...]}')
            self._has_read_strings = True
        elif cursor.looks_at(LIST_OF_LISTS):
            if not self._context.settings.header:
                return (_named(row, _COLUMN_NUMBERS) for row in rows), self._text_field
            if column := text_column(cursor.first_items(FIRST_ITEMS)):
                raise cursor.error(
                    "these arrays look like the rows of a table, whose ids and labels would be counted as words",
                    f"Set corpus.header: false and corpus.text_field: {column}. "
                    'If each is a document\'s tokens, write it as {"text": [...]}',
                )
        return rows, None if cursor.looks_at(_BARE_STRINGS) else self._text_field

    def _as_table(self, top: LargeValue) -> tuple[Iterator[Any], FieldPath] | None:
        """Return the rows of a top-level object and the path to their text, or None if it is a record or columns."""
        cursor = self._cursor
        is_split = cursor.looks_at(_ORIENT_SPLIT) and cursor.first_items(3)[2:] in (["index"], ["data"])
        if is_split or (cursor.looks_at(_ORIENT_TABLE) and not match_name("data", self._text_field)):
            return _rows_under_data(top), self._text_field
        first = cursor.first_items(FIRST_ITEMS) if cursor.looks_at(_MAYBE_ORIENT_INDEX) else []
        if is_by_index([str(key) for key in first[::2]], first[1::2], self._text_field):
            return (row for _, row in top.children), None if are_texts(first[1::2]) else self._text_field
        return None

    def _texts(self, value: Any, path: FieldPath, location: Location, paths: _Paths) -> Iterator[_Text]:
        """Yield the texts at the end of a path from a value, with those of their fields that lie within the value."""
        if type(value) is not LargeValue or path is None:
            for text, at in self._finder.find(value, path, location):
                if bad_bytes := self._cursor.bad_bytes_in(text):
                    self._finder.refuse(at, *bad_bytes)
                elif not paths:
                    yield text, at, {}
                else:
                    yield from self._with_fields([(text, at, {})], value, paths, len(location))
        elif value.is_array:
            for index, item in value.children:
                yield from self._texts(item, path, (*location, index), paths)
        else:
            yield from self._streamed_texts(value, path, location, paths)

    def _streamed_texts(self, value: LargeValue, path: str, location: Location, paths: _Paths) -> Iterator[_Text]:
        """Stream an object's members. Its texts are held back if one of their fields has not come by then."""
        kept: dict[str, Any] = {}  # the members on the way to fields, and the first keys, for messages
        taken: dict[str | None, NameMatch] = {}  # the key that matched each field, or under None the text
        own = dict(paths)  # the fields that lie outside the text's member
        waiting: list[_Text] = []
        for key, member in value.children:
            if len(kept) < SHOWN_FIELDS:
                kept.setdefault(key, None)
            inner = {name: taken[name].rest for name, rest in paths.items() if self._takes(key, rest, taken, name)}
            if self._takes(key, path, taken, None):
                own = {field: rest for field, rest in own.items() if field not in inner}
                texts = self._texts(member, taken[None].rest, (*location, key), inner)
                if unread := [field for field, rest in own.items() if rest and field not in taken]:
                    waiting = self._held(texts, unread[0])
                else:
                    yield from self._with_fields(texts, kept, own, len(location))
            elif inner:
                kept[key] = self._pruned(member, inner, is_top=not location)
        yield from self._with_fields(waiting, kept, own, len(location))
        if None not in taken:
            self._finder.miss(missing_text_field(list(kept), path), next(iter(kept), ""), location)

    def _takes(self, key: str, path: FieldPath, taken: dict[str | None, NameMatch], field: str | None) -> bool:
        """Return whether a key is the first to match a path. It is read at once, so a better match is an error."""
        match = match_name(key, path) if path else None
        if match is None or (field in taken and taken[field].rank < match.rank):
            return False
        if field in taken:
            cause = f"both {taken[field].name!r} and {key!r} match {path!r}, in an object too large to look ahead in"
            setting = self._context.key_of(field) if field else "corpus.text_field"
            raise self._cursor.error(cause, f"Rename one, or change {setting}")
        taken[field] = match
        return True

    def _with_fields(self, texts: Iterable[_Text], root: Any, paths: _Paths, depth: int) -> Iterator[_Text]:
        """Add the fields within `root`, which is at this depth, to each text. Drop a text that has a bad one."""
        for text, location, fields in texts:
            row = location[-1] if isinstance(location[-1], int) and is_a_column(location[:-1]) else None
            try:
                fields |= field_values(root, paths, location[depth:], row)
                for value in fields.values():
                    for item in value if type(value) is list else [value]:
                        if bad_bytes := self._cursor.bad_bytes_in(item):
                            raise BadRecordError(*bad_bytes)
            except BadRecordError as bad:
                self._bad_record(*bad.args)
            else:
                yield text, location, fields

    def _held(self, texts: Iterator[_Text], field: str) -> list[_Text]:
        """Collect texts that wait for a field later in their object, unless they take too much memory."""
        limit = max(self._context.settings.max_record_size, _LEAST_WAITING)
        held: list[_Text] = []
        size = 0
        for each in texts:
            size += len(each[0]) + _WAITING_OVERHEAD
            if held and size > limit:
                raise self._cursor.error(
                    f"this object has over {format_size(limit)} of texts before any {field!r}, "
                    f"which {self._context.key_of(field)} names",
                    "If each text has its own, give its whole path, as in corpus.text_field. "
                    f"Otherwise put it before the texts or, {BY_RECORDS}",
                )
            held.append(each)
        return held

    def _pruned(self, value: Any, paths: _Paths, is_top: bool) -> Any:
        """Return a value, or of a large one only the part that lies on the way to the fields."""
        if type(value) is not LargeValue and value is not OVERSIZED:
            return value
        # A large array is refused later, as a nested list, unless it is a whole column of a table.
        if value is OVERSIZED or (None in paths.values() and (is_top or not value.is_array)):
            cause = f"the value of the field {next(iter(paths))!r} is too large to keep"
            raise self._cursor.error(cause, f"Name another field or, {BY_RECORDS}")
        if value.is_array:
            return [[[]]]  # still nested once a row is taken from it
        kept = {}
        for key, member in value.children:
            matches = {field: match_name(key, path or "") for field, path in paths.items()}
            if inner := {field: match.rest for field, match in matches.items() if match}:
                kept[key] = self._pruned(member, inner, is_top)
        return kept


def _rows_under_data(table: LargeValue) -> Iterator[Any]:
    """Yield the rows of a table in pandas' orients split and table."""
    names: list[str] = []
    for key, member in table.children:
        if key == "columns" and type(member) is list:
            names = [as_label(name) or "" for name in member]
        elif key == "data" and type(member) is list:
            yield from (_named(row, names) for row in member)
        elif key == "data" and type(member) is LargeValue and member.is_array:
            yield from (_named(row, names) for _, row in member.children)


def _named(row: Any, names: Sequence[str]) -> Any:
    """Turn a row that is an array into an object with these keys, if there are any."""
    if names and type(row) is list:
        return dict(zip(names, row, strict=False))
    if names and type(row) is LargeValue and row.is_array:
        cells = ((names[index] if index < len(names) else "", cell) for index, cell in row.children)
        return LargeValue(row.cursor, False, cells)
    return row


def _record_index(location: Location) -> int:
    """Return the index of a text's record in a top-level object. In pandas' default layout it is the last key."""
    for step in location:
        if isinstance(step, int):
            return step
    row = str(location[-1])
    return int(row) if len(location) > 1 and row.isdecimal() and len(row) <= _ROW_DIGITS else 0


JSON = Format("json", read_json, start=_START, unit="record", has_types=True, slowness=3)
