"""These functions follow dotted names through JSON's objects and arrays, to a record's texts and their fields."""

import contextlib
import datetime
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.context import BadRecordError, Remedy, too_large
from tallyvec.corpus.formats.fields import (
    SHOWN_CHARACTERS,
    SHOWN_FIELDS,
    FieldPath,
    find_field_step,
    find_text_step,
    not_one_value,
)
from tallyvec.corpus.formats.json.cursor import MAX_NESTING, OVERSIZED, TOO_DEEP, LargeValue, utf8_size
from tallyvec.corpus.formats.json.layouts import FIRST_ITEMS, are_texts
from tallyvec.corpus.formats.pretokenized import list_text

BY_RECORDS = 'if pandas wrote this, write it with to_json(orient="records")'
LIST_OF_LISTS = re.compile(r"\[(?:[\s,]++|null)*+\[")
_ROW_NUMBER_FIRST = re.compile(r'\{\s*+"\d++"')  # by default pandas writes a column as an object with such keys
_LONGEST_CHARACTER = 4  # bytes of UTF-8
_TOKENS_AT_ONCE = 10_000  # as separate strings, they take many times the memory of their text
_MOST_CACHED_KEYS = 64

Location = tuple[str | int, ...]  # the keys and indices that lead to a value

_cached_step = functools.lru_cache(256)(find_field_step)  # most records have the same keys


def is_a_column(location: Location) -> bool:
    """Return whether a list at this location may be a table's column, as it lies in no other list and in no row."""
    return bool(location) and all(isinstance(step, str) and not step.isdecimal() for step in location)


def holds_texts(array: LargeValue) -> bool:
    """Return whether an array holds texts rather than tokens. An item too large for the window is no token."""
    first = array.cursor.first_items(FIRST_ITEMS)
    return not first or are_texts(first)


class TextFinder:
    """A finder yields the texts at `corpus.text_field`. It reports each bad value, and keeps the texts beside it."""

    def __init__(self, settings: CorpusConfig, report: Callable[[str, Remedy], None], has_columns: bool) -> None:
        """With `has_columns`, a list of strings may be a table's column, and so a document for each string."""
        self.has_found_field = False
        self.misses = 0  # objects without the field
        self.first_miss = ""
        self._settings = settings
        self._report = report
        self._has_columns = has_columns
        self._surely_fits = settings.max_record_size // _LONGEST_CHARACTER

    def find(self, value: Any, path: FieldPath, location: Location) -> Iterator[tuple[str, Location]]:
        """Yield each text at the end of a path from a value, with its location."""
        if value is None:
            self.has_found_field |= bool(location) and isinstance(location[-1], str)  # it may stand for the field
        elif len(location) > MAX_NESTING:
            self.refuse((), *TOO_DEEP)
        elif path is None:
            self.has_found_field = True
            if type(value) is not str and self._holds_documents(value, location):
                for key, item in _children(value):
                    yield from self.find(item, None, (*location, key))
                return
            try:
                yield self._as_text(value), location
            except BadRecordError as bad:
                self.refuse(location, *bad.args)
        elif type(value) is dict and type(text := value.get(path)) is str and len(text) <= self._surely_fits:
            self.has_found_field = True  # the usual case, spared a second call
            yield text, (*location, path)
        elif type(value) is dict:
            try:
                key, rest = (path, None) if path in value else find_text_step(list(value), path)
            except BadRecordError as bad:
                self.miss(bad, next(iter(value), ""), location)
            else:
                yield from self.find(value[key], rest, (*location, key))
        elif type(value) is list:
            for index, item in enumerate(value):
                yield from self.find(item, path, (*location, index))
        else:
            self.refuse(location, f"no JSON object with the field {path!r}", "Check corpus.text_field")

    def miss(self, bad: BadRecordError, first_key: str, location: Location) -> None:
        """Report an object that lacks the field."""
        cause, remedy = bad.args
        if first_key.isdecimal():
            remedy += f" or, {BY_RECORDS}"
        self.misses += 1
        self.first_miss = self.first_miss or f"{cause}. {remedy}"
        self.refuse(location, cause, remedy)

    def refuse(self, location: Location, cause: str, remedy: Remedy) -> None:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
        self._report(f"{cause}, at {place}" if place else cause, remedy)

    def _holds_documents(self, value: Any, location: Location) -> bool:
        """Return whether the value at the field is a list of lists or a table's column, rather than one text."""
        may_be_a_column = self._has_columns and is_a_column(location)
        if type(value) is LargeValue:
            if not value.is_array:
                return value.cursor.looks_at(_ROW_NUMBER_FIRST)
            return value.cursor.looks_at(LIST_OF_LISTS) or (may_be_a_column and holds_texts(value))
        if type(value) is list:
            first = list(itertools.islice((item for item in value if item is not None), FIRST_ITEMS))
            return bool(first) and (type(first[0]) is list or (may_be_a_column and are_texts(first)))
        return type(value) is dict and next(iter(value), "0").isdecimal()

    def _as_text(self, value: Any) -> str:
        if type(value) is list:
            value = self._joined([item for item in value if item is not None])
        elif type(value) is LargeValue and value.is_array:
            value = self._joined_in_batches(item for _, item in value.children if item is not None)
        elif type(value) is not str and value is not OVERSIZED:
            raise self._not_text(value)
        if value is OVERSIZED or (len(value) > self._surely_fits and utf8_size(value) > self._settings.max_record_size):
            raise too_large(self._settings)
        return str(value)

    def _joined(self, tokens: list[Any]) -> str:
        try:
            return list_text(tokens)
        except TypeError:
            raise self._not_text(tokens[0] if type(tokens[0]) is dict else None) from None

    def _joined_in_batches(self, items: Iterator[Any]) -> object:
        limit = self._settings.max_record_size
        parts = []
        tokens: list[str] = []
        size = -1  # no space stands before the first token
        for item in items:
            if item is OVERSIZED or (type(item) is str and (size := size + utf8_size(item) + 1) > limit):
                return OVERSIZED
            if type(item) is not str:
                raise self._not_text(None)
            if len(tokens) == _TOKENS_AT_ONCE:
                parts.append(list_text(tokens))
                tokens.clear()
            tokens.append(item)
        return " ".join([*parts, list_text(tokens)])

    def _not_text(self, value: Any) -> BadRecordError:
        field = self._settings.text_field
        remedy = "Check corpus.text_field"
        if type(value) in (dict, LargeValue) and (first := next(_children(value), None)):
            example = f"{field}.{first[0][:SHOWN_CHARACTERS]}"
            remedy = f"Reach into it, as with corpus.text_field: {example} or, {BY_RECORDS}"
        return BadRecordError(f"the field {field!r} is not a string or a list of strings", remedy)


def _children(value: Any) -> Iterator[tuple[Any, Any]]:
    if type(value) is LargeValue:
        return value.children
    return iter(value.items()) if type(value) is dict else enumerate(value)


def field_values(
    root: Any, paths: Mapping[str, FieldPath], location: Location, row: int | None = None
) -> dict[str, object]:
    """Return the fields of the text at a location within `root`. `paths` has the path from `root` to each field.

    A path through a list that holds the text takes the text's own item. `row` is the text's index in its column, where
    a table's columns are lists. For a missing field, the result has the names that stand in its place, for a warning.
    """
    found: dict[str, object] = {}
    for field, path in paths.items():
        if type(root) is dict and type(value := root.get(path)) in (str, int):  # the usual case
            found[field] = value
        else:
            _follow(field, root, path, location, row, found)
    return found


def _follow(
    field: str, value: Any, path: FieldPath, location: Location, row: int | None, found: dict[str, object]
) -> None:
    key: str | int
    shared = location  # what is left of it, while the field's path goes the same way
    while value is not None and (path is not None or type(value) is list):
        if type(value) is list:
            if shared and type(shared[0]) is int:
                key = shared[0]
            elif row is not None and row < len(value):
                key, row = row, None
            elif path is None and row is None:
                break
            else:
                raise not_one_value(field)
        elif type(value) is dict and path and (step := _step(value, path)):
            key, path = step
        else:
            prefix = field.removesuffix(path or "")
            keys = itertools.islice(value, SHOWN_FIELDS) if type(value) is dict else [""]
            for name in filter(None, ((prefix + key).rstrip(".") for key in keys)):
                found.setdefault(name, None)
            return
        value = value[key]
        shared = shared[1:] if shared and shared[0] == key else ()
    key = location[-1] if location else ""
    if type(value) is dict and isinstance(key, str) and key.isdecimal() and next(iter(value), "").isdecimal():
        value = value.get(key)  # a column in pandas' default layout, whose keys are the rows' numbers
    found[field] = [_scalar(field, item) for item in value] if type(value) is list else _scalar(field, value)


def _scalar(field: str, value: Any) -> object:
    """Check that a value is a single one. `{"$date": "2020-03-24"}` is a date, as in MongoDB's Extended JSON."""
    if type(value) is dict:
        if len(value) == 1 and type(text := value.get("$date")) is str:
            with contextlib.suppress(ValueError):
                return (datetime.datetime if ":" in text else datetime.date).fromisoformat(text)
        raise not_one_value(field, list(value))
    if type(value) in (list, LargeValue):
        raise not_one_value(field)
    return value


def _step(record: dict[str, Any], path: str) -> tuple[str, FieldPath] | None:
    if path in record:
        return path, None
    return (_cached_step if len(record) <= _MOST_CACHED_KEYS else find_field_step)(tuple(record), path)
