"""This module reads JSON Lines, which has one object on each line."""

import json
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import orjson

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.cut_points import LINE_END
from tallyvec.corpus.decoding import first_invalid, line_batches
from tallyvec.corpus.formats.batches import Batch, Format, Record, batched
from tallyvec.corpus.formats.context import BadRecordError, ReadContext, too_large, undecodable
from tallyvec.corpus.formats.fields import FieldFinder
from tallyvec.corpus.formats.json.cursor import MAX_NESTING, TOO_DEEP
from tallyvec.corpus.formats.json.nested import Location, TextFinder, field_values

MAX_VALUES = 500_000  # each takes up to a hundred bytes once parsed
_MOST_MARKS = 2 * MAX_VALUES  # a value has at most two strings, with its key, or two brackets
_SHORT_LINE = 2 * MAX_NESTING  # bytes; it cannot hold too many brackets
_SMALLEST_ROUNDED_INTEGER = 2.0**63  # orjson reads a whole number of over 64 bits as a float
_PLAIN_TYPES = {str, int, float, bool, type(None)}
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def read_jsonl(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Batch]:
    finders = [FieldFinder(name, context) for name in context.fields]
    first = 1
    for lines in line_batches(blocks, context.settings.max_record_size):
        if batch := _flat_batch(lines, first, context):
            for finder in finders:
                finder.note_seen()
            yield batch
        else:
            yield from batched(_records(lines, first, context), finders)
        first += len(lines)
    for finder in finders:
        finder.finish()


def _flat_batch(lines: list[Any], first: int, context: ReadContext) -> Batch | None:
    """Read lines all at once, or return None unless each has the text and the fields at its top, as plain values."""
    pick = operator.itemgetter(context.settings.text_field, *context.fields)
    try:
        for line in [line for line in lines if len(line) > _SHORT_LINE]:
            _check_shape(line)
        picked = list(map(pick, map(orjson.loads, lines)))
    except (BadRecordError, KeyError, TypeError, ValueError):
        return None
    texts, *fields = zip(*picked, strict=True) if context.fields else [picked]
    if set(map(type, texts)) != {str} or not all(map(_are_plain, fields)):
        return None
    return Batch(texts, range(first, first + len(lines)), fields)


def _are_plain(values: Sequence[Any]) -> bool:
    types = set(map(type, values))
    return types <= _PLAIN_TYPES and not (float in types and any(map(_may_be_rounded, values)))


def _may_be_rounded(value: object) -> bool:
    if type(value) is list:
        return any(map(_may_be_rounded, value))
    return type(value) is float and abs(value) >= _SMALLEST_ROUNDED_INTEGER


def _records(lines: Iterable[bytes | None], first: int, context: ReadContext) -> Iterator[Record]:
    """Read lines one at a time, whatever they hold."""
    settings = context.settings
    text_field = settings.text_field
    paths = {field: field for field in context.fields}
    number = 0
    finder = TextFinder(settings, lambda cause, remedy: context.bad_record(number, cause, remedy), has_columns=False)

    def fields_at(location: Location, record: Any, line: bytes) -> dict[str, object]:
        fields = field_values(record, paths, location)
        if any(map(_may_be_rounded, fields.values())):
            return field_values(_parse_leniently(line, settings), paths, location)
        return fields

    for number, line in enumerate(lines, first):
        try:
            if line is None:
                raise too_large(settings)
            if len(line) > _SHORT_LINE:
                _check_shape(line)
            try:
                record = orjson.loads(line)
                text = record.get(text_field)
            except (ValueError, AttributeError):
                record = _parse_leniently(line, settings)
                text = None
            if type(text) is str:
                yield number, text, fields_at((), record, line) if paths else paths
            else:  # a bad field drops all texts of the line, so none is yielded before the last is checked
                found = list(finder.find(record, text_field, ()))
                yield from [(number, text, fields_at(at, record, line) if paths else paths) for text, at in found]
            del record  # before the next is parsed
        except BadRecordError as bad:
            context.bad_record(number, *bad.args)


def _check_shape(line: bytes) -> None:
    """Refuse, without parsing it, a record that would exhaust the stack or the memory."""
    # Deleting a rare byte is many times faster than counting it.
    if len(line) < MAX_VALUES and len(line) - len(line.replace(b"[", b"").replace(b"{", b"")) <= MAX_NESTING:
        return
    outline, strings = _STRING.subn(b"", line, count=_MOST_MARKS)
    if strings == _MOST_MARKS or sum(map(outline.count, b",[{")) > MAX_VALUES:
        remedy = "Set corpus.format: json, which streams it, or drop the fields that are not needed"
        raise BadRecordError(f"the record holds over {MAX_VALUES:,} values", remedy)
    brackets = np.frombuffer(outline.translate(None, _NOT_BRACKETS), np.uint8)
    steps = np.where(np.isin(brackets, (ord("["), ord("{"))), np.int8(1), np.int8(-1))
    if np.cumsum(steps[:_MOST_MARKS], dtype=np.int32).max(initial=0) > MAX_NESTING:
        raise BadRecordError(*TOO_DEEP)


def _parse_leniently(line: bytes, settings: CorpusConfig) -> dict[str, Any] | None:
    """Parse a line with the standard parser, which also takes the NaN, lone surrogates and raw tabs of real files."""
    if first_invalid(line) is not None:
        raise BadRecordError(*undecodable(line, settings))
    source = line.decode().lstrip("\ufeff")
    if not source.strip(" \t\x1a\xa0"):
        return None
    if source.lstrip().startswith("["):
        raise BadRecordError("this is a JSON array, not an object", "Set corpus.format: json")
    try:
        value: Any = json.loads(source, strict=False, parse_int=Decimal)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON ({error.msg.removesuffix(' at').removesuffix(' starting')})"
        raise BadRecordError(cause, "Write one object a line, or set corpus.format: json") from None
    if not isinstance(value, dict):
        raise BadRecordError(f"no JSON object with the field {settings.text_field!r}", "Write one object a line")
    return value


JSONL = Format("jsonl", read_jsonl, ("jsonl", "ndjson", "json", "jl"), has_types=True, boundary=LINE_END)
