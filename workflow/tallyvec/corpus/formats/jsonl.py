"""JSON Lines: an object a line, one field of which is a document."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson

from tallyvec.config import CorpusConfig
from tallyvec.corpus.decoding import first_invalid, line_batches
from tallyvec.corpus.formats.faults import Faults
from tallyvec.corpus.formats.fields import BadRecordError, find_field, too_large
from tallyvec.corpus.formats.text import documents, undecodable

MAX_NESTING = 200
MAX_VALUES = 500_000  # each takes up to a hundred bytes once parsed
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_MOST_MARKS = 2 * MAX_VALUES  # a value has at most two strings, with its key, or two brackets
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def read_jsonl(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    field = settings.text_field
    before = 0
    for lines in line_batches(blocks, settings.max_record_size):
        texts = []
        for number, line in enumerate(lines, before + 1):
            try:
                if line is None:
                    raise too_large(settings)
                if len(line) > 2 * MAX_NESTING:  # a shorter line has no room for so many brackets
                    _check_shape(line)
                try:
                    text = orjson.loads(line)[field]
                except (ValueError, KeyError, TypeError):
                    text = None
                texts.append(text if type(text) is str else _read_carefully(line, settings))
            except BadRecordError as bad:
                faults.bad_record(number, *bad.args)
        before += len(lines)
        yield documents(texts)


def _check_shape(line: bytes) -> None:
    """Refuse, without parsing it, a record that would exhaust the stack or the memory."""
    if len(line) < MAX_VALUES and line.count(b"[") + line.count(b"{") <= MAX_NESTING:
        return
    outline, strings = _STRING.subn(b"", line, count=_MOST_MARKS)
    if strings == _MOST_MARKS or sum(map(outline.count, b",[{")) > MAX_VALUES:
        raise BadRecordError(f"the record holds over {MAX_VALUES:,} values", "Drop the fields that are not needed")
    brackets = np.frombuffer(outline.translate(None, _NOT_BRACKETS), np.uint8)
    steps = np.where(np.isin(brackets, (ord("["), ord("{"))), np.int8(1), np.int8(-1))
    if np.cumsum(steps[:_MOST_MARKS], dtype=np.int32).max(initial=0) > MAX_NESTING:
        raise BadRecordError(f"the record is nested over {MAX_NESTING} deep", "Flatten it")


def _read_carefully(line: bytes, settings: CorpusConfig) -> str:
    """The standard parser also takes NaN, lone surrogates and raw tabs, which real files hold."""
    if first_invalid(line) is not None:
        raise BadRecordError(*undecodable(line, settings))
    source = line.decode().lstrip("\ufeff")
    if not source.strip(" \t\x1a\xa0"):
        return ""
    if source.lstrip().startswith("["):
        raise BadRecordError("this is a JSON array, not an object", "Write one object a line, as `jq -c '.[]'` does")
    try:
        value: Any = json.loads(source, strict=False, parse_int=float)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise BadRecordError(f"not valid JSON ({cause})", "Write one object a line") from None
    is_nested = isinstance(value, dict) and settings.text_field not in value
    keys = settings.text_field.split(".") if is_nested else [settings.text_field]
    for key in keys:
        if not isinstance(value, dict):
            raise BadRecordError(f"no JSON object with the field {key!r}", "Write one object a line")
        value = list(value.values())[find_field(list(value), key)]
        if value is None:
            return ""
    if not isinstance(value, str):
        raise BadRecordError(f"the field {settings.text_field!r} is not a string", "Check corpus.text_field")
    return value
