"""JSON of any size: arrays of records, or objects, whose `text_field` is reached through any lists."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.fields import SHOWN_FIELDS, BadRecordError, Match, match_rank, no_such_field, too_large
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.json.cursor import BAD_BYTES, UNREAD, Cursor
from tallyvec.corpus.formats.json.frames import (
    FIRST_ITEMS,
    MAYBE_BY_INDEX,
    SPLIT,
    WITH_SCHEMA,
    are_texts,
    is_by_index,
    text_column,
)
from tallyvec.corpus.formats.json.nested import BY_RECORDS, Gatherer, Path, Trail, is_a_column, utf8_size
from tallyvec.corpus.formats.json.records import Ledger, Scope
from tallyvec.corpus.formats.labels import as_label
from tallyvec.corpus.formats.pretokenized import list_text
from tallyvec.corpus.formats.text.plain import undecodable
from tallyvec.errors import InputError

_START = re.compile(r'\[\s*+\{\s*+"[^"\n]*+"\s*+:\s*+(?:["\[{\d-]|true|false|null|NaN)')
_BARE_STRINGS = re.compile(r'(?:[\s\[\],]++|null)*+"')
_FLAT_STRINGS = re.compile(r'\[\s*+"')
_LIST_OF_LISTS = re.compile(r"\[(?:[\s,]++|null)*+\[")
_ROW_NUMBER_FIRST = re.compile(r'\{\s*+"\d++"')
_HELD_TOKENS = 10_000  # as separate strings, which take many times the room of their text
_COLUMN_NUMBERS = [str(number) for number in range(1, 1000)]

# Where a value's texts get their label: in a scope around it, or within it by a path. None where none is asked for.
By = Scope | str | None
_HERE = ""  # the path to the value itself


class _DecodedGatherer(Gatherer):
    """Refuses undecodable bytes. They look like the escape of a lone surrogate, so the source must tell."""

    bad_sample = b""  # empty unless the value that is being gathered has such bytes

    def add(self, text: str, trail: Trail) -> None:
        if self.bad_sample and BAD_BYTES.search(text):
            self.refuse(trail, *undecodable(self.bad_sample, self._settings))
        else:
            super().add(text, trail)

    def _are_documents(self, items: list[Any], trail: Trail) -> bool:
        return super()._are_documents(items, trail) or (is_a_column(trail) and are_texts(items))


class _Walk:
    """Does for a value that is too large to parse what Gatherer does for a parsed one."""

    def __init__(self, blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> None:
        self._settings = settings
        self._faults = faults
        self._cursor = cursor = Cursor(blocks, settings, faults)
        self._found = _DecodedGatherer(settings, lambda cause, remedy: faults.bad_record(cursor.line, cause, remedy))
        self._ledger = Ledger(self._found, settings, faults)
        self._yielded_at = 0

    def __iter__(self) -> Iterator[bytes]:
        has_read_strings = False
        while self._cursor.has_another_file():
            if self._cursor.peek() == "[":
                if self._cursor.looks_at(_FLAT_STRINGS):
                    if has_read_strings and not self._looks_at_texts():
                        cause = "there are several arrays of single words, and each may be a document's tokens"
                        raise self._cursor.error(cause, 'Put them in one array, or write each as {"text": [...]}')
                    has_read_strings = True
                yield from self._array()
            elif self._cursor.peek() == "{":
                yield from self._top_object()
            else:
                raise self._cursor.broken("an array or an object")
        self._check_field_was_found()
        if self._ledger.labeller:
            self._ledger.labeller.absence.finish()
        yield self._ledger.documents()

    def _check_field_was_found(self) -> None:
        """A file of one object is a record, and may be skipped as one."""
        if self._found.first_miss and self._found.misses > 1 and not self._found.has_found_field:
            cause, remedy = self._found.first_miss
            raise InputError(f"{self._faults.name}: in all its records, {cause}. {remedy}.")

    def _array(self) -> Iterator[bytes]:
        cursor = self._cursor
        if cursor.looks_at(_LIST_OF_LISTS):
            if not self._settings.header:
                return self._records(cursor.items(), self._settings.text_field, _COLUMN_NUMBERS)
            if column := text_column(cursor.first_items(FIRST_ITEMS)):
                raise cursor.error(
                    "these arrays look like the rows of a table, whose ids and labels would be counted as words",
                    f"Set corpus.header: false and corpus.text_field: {column}. "
                    'If each is a document\'s tokens, write it as {"text": [...]}',
                )
        return self._records(cursor.items(), None if cursor.looks_at(_BARE_STRINGS) else self._settings.text_field)

    def _top_object(self) -> Iterator[bytes]:
        """One record or a table's columns, unless it is a table's rows in one of pandas' other layouts."""
        cursor = self._cursor
        field = self._settings.text_field
        if self._looks_at_split() or (cursor.looks_at(WITH_SCHEMA) and not match_rank("data", field)):
            yield from self._rows_under_data()
            return
        first = cursor.first_items(FIRST_ITEMS) if cursor.looks_at(MAYBE_BY_INDEX) else []
        keys, values = [str(key) for key in first[::2]], first[1::2]
        if is_by_index(keys, values, field):
            yield from self._records(cursor.members(), None if are_texts(values) else field)
        else:
            yield from self._value(field, (), self._faults.label_field)
            self._ledger.end_top_value(1)

    def _rows_under_data(self) -> Iterator[bytes]:
        cursor = self._cursor
        names: list[str] = []
        for key in cursor.members():
            if key == "columns" and type(columns := cursor.whole()) is list:
                names = [as_label(name) or "" for name in columns]
            elif key == "data" and cursor.peek() == "[":
                yield from self._records(cursor.items(), self._settings.text_field, names)
            else:
                cursor.pass_value()

    def _records(self, places: Iterator[object], path: Path, names: Sequence[str] = ()) -> Iterator[bytes]:
        """`places` stops the cursor at each record. One that is an array has these `names` for its items."""
        index = -1
        for index, _ in enumerate(places):
            yield from self._value(path, (index,), self._faults.label_field, names)
        self._ledger.end_top_value(index + 1)

    def _looks_at_split(self) -> bool:
        """Whether the object here has the names of columns, and then an index or the rows."""
        return self._cursor.looks_at(SPLIT) and self._cursor.first_items(3)[2:] in (["index"], ["data"])

    def _looks_at_texts(self) -> bool:
        """Whether the array here holds texts. No token is too large for the window."""
        first = self._cursor.first_items(FIRST_ITEMS)
        return not first or are_texts(first)

    def _value(self, path: Path, trail: Trail, by: By, names: Sequence[str] = ()) -> Iterator[bytes]:
        cursor = self._cursor
        value = cursor.whole()
        if names and type(value) is list:
            value = dict(zip(names, value, strict=False))
        if value is not UNREAD:
            self._found.bad_sample = cursor.bad_sample if cursor.has_passed_bad_bytes() else b""
            self._found.gather(value, path, trail)
            if isinstance(by, str):
                by = Scope(value, by or None, len(trail), cursor.line, bad_sample=self._found.bad_sample)
        elif path is None:
            if by == _HERE:
                raise self._too_large_a_label()
            if isinstance(by, str):
                by = Scope("", by, len(trail), cursor.line)  # a text has no fields
            yield from self._field(trail, by)
        elif cursor.peek() == "{":
            yield from self._object(cursor.members(), path, trail, by)
        elif cursor.peek() == "[" and names:
            keys = (names[index] if index < len(names) else "" for index in cursor.items())
            yield from self._object(keys, path, trail, by)
        elif cursor.peek() == "[":
            for index in cursor.items():
                yield from self._value(path, (*trail, index), by)
        else:
            cursor.pass_value()
            self._found.gather("", path, trail)  # which refuses a string here
        if isinstance(by, Scope):
            self._ledger.label(by)
        if cursor.passed > self._yielded_at and not self._ledger.is_waiting:
            self._yielded_at = cursor.passed
            yield self._ledger.documents()

    def _object(self, keys: Iterator[str], path: str, trail: Trail, by: By) -> Iterator[bytes]:
        """The first key that matches is read at once, so a later one that matches as well comes too late."""
        first_keys: list[str] = []
        taken = label_taken = None
        own = Scope({}, by or None, len(trail), self._cursor.line, is_ready=not by) if isinstance(by, str) else None
        for key in keys:
            if len(first_keys) < SHOWN_FIELDS:
                first_keys.append(key)
                if own:
                    own.value.setdefault(key, None)  # for a message to name
            match = self._match(key, path, taken, "corpus.text_field")
            label = self._match(key, own.path, label_taken, "slices.by") if own and own.path else None
            taken = match or taken
            label_taken = label or label_taken
            if match:
                yield from self._value(match.rest, (*trail, key), (label.rest or _HERE) if label else own or by)
            elif own and label:
                own.value[key] = self._pruned(label.rest, own)
                own.is_ready = True
                self._ledger.label(own)
            else:
                self._cursor.pass_value()
        if own:
            own.is_ready = True
            self._ledger.label(own)
        if not taken:
            self._found.miss(no_such_field(first_keys, path), "".join(first_keys[:1]), trail)

    def _match(self, key: str, path: str, taken: Match | None, setting: str) -> Match | None:
        match = match_rank(key, path)
        if match is None or (taken and taken.rank < match.rank):
            return None
        if taken:
            cause = f"both {taken.name!r} and {key!r} match {path!r}, in an object too large to look ahead in"
            raise self._cursor.error(cause, f"Rename one, or change {setting}")
        return match

    def _pruned(self, path: Path, scope: Scope) -> Any:
        """The value here, or of a large one only what lies on this way to a label."""
        cursor = self._cursor
        value = cursor.whole()
        if value is not UNREAD:
            scope.bad_sample = cursor.bad_sample if cursor.has_passed_bad_bytes() else scope.bad_sample
            return value
        if path and cursor.peek() == "{":
            kept = {}
            for key in cursor.members():
                if match := match_rank(key, path):
                    kept[key] = self._pruned(match.rest, scope)
                else:
                    cursor.pass_value()
            return kept
        if cursor.peek() == "[" and (path or scope.depth):  # at the top, it is a column
            cursor.pass_value()
            return []
        raise self._too_large_a_label()

    def _too_large_a_label(self) -> InputError:
        cause = f"the value that slices.by: {self._faults.label_field} leads to is too large for a label"
        return self._cursor.error(cause, f"Name another field or, {BY_RECORDS}")

    def _field(self, trail: Trail, by: By) -> Iterator[bytes]:
        cursor = self._cursor
        self._found.has_found_field = True
        is_list = cursor.peek() == "["
        if cursor.looks_at(_LIST_OF_LISTS) or (is_list and is_a_column(trail) and self._looks_at_texts()):
            for index in cursor.items():
                yield from self._value(None, (*trail, index), by)
        elif cursor.peek() == "{":
            is_column = cursor.looks_at(_ROW_NUMBER_FIRST)
            for index, key in enumerate(cursor.members()):
                if is_column:
                    yield from self._value(None, (*trail, key), by)
                    continue
                if index == 0:
                    self._found.refuse_as_no_text(trail, key)
                cursor.pass_value()
        else:
            self._text(trail)

    def _text(self, trail: Trail) -> None:
        """A string, or a list of tokens."""
        cursor = self._cursor
        is_list = cursor.peek() == "["
        stretches = []
        tokens: list[str] = []
        size = -1  # no space stands before the first token
        is_text = True
        fault = None
        for _ in cursor.items() if is_list else range(1):
            if cursor.peek() != '"':
                is_text &= cursor.peek() == "n"  # null
                cursor.pass_value()
                continue
            try:
                token = self._token(self._settings.max_record_size - size - 1)
            except BadRecordError as bad:
                fault = fault or bad.args
                continue
            if len(tokens) == _HELD_TOKENS:
                stretches.append(list_text(tokens))
                tokens.clear()
            tokens.append(token)
            size += utf8_size(token) + 1
        if not is_text:
            self._found.refuse_as_no_text(trail)
        elif fault:
            self._found.refuse(trail, *fault)
        else:
            self._found.texts.append(" ".join([*stretches, list_text(tokens)] if is_list else tokens))
            self._found.trails.append(trail)

    def _token(self, limit: int) -> str:
        token = self._cursor.whole()
        if token is UNREAD:
            token, has_bad_bytes = self._cursor.string(limit)
        else:
            has_bad_bytes = self._cursor.has_passed_bad_bytes()
        if has_bad_bytes:
            raise BadRecordError(*undecodable(self._cursor.bad_sample, self._settings))
        if token is None or utf8_size(token) > limit:
            raise too_large(self._settings)
        return str(token)


def read_json(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    return iter(_Walk(blocks, settings, faults))


JSON = Format("json", read_json, start=_START, slowness=3)
