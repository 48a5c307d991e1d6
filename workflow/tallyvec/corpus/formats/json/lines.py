"""JSON Lines: an object a line, whose `text_field` is reached through any lists."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import orjson

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import first_invalid, line_batches
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.fields import BadRecordError, too_large
from tallyvec.corpus.formats.json.nested import MAX_NESTING, TOO_DEEP, Gatherer, Trail
from tallyvec.corpus.formats.json.nested_labels import Labeller
from tallyvec.corpus.formats.labels import Label
from tallyvec.corpus.formats.text.plain import documents, undecodable

MAX_VALUES = 500_000  # each takes up to a hundred bytes once parsed
_AS_JSON = "Write one object a line, or set corpus.format: json"
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_MOST_MARKS = 2 * MAX_VALUES  # a value has at most two strings, with its key, or two brackets
_MAYBE_ROUNDED = re.compile(r"-?[0-9]{19,}")  # orjson reads a whole number of over 64 bits as a float
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def read_jsonl(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    field = settings.text_field
    number = 0
    found = Gatherer(settings, lambda cause, remedy: faults.bad_record(number, cause, remedy))
    texts = found.texts
    labeller = None if faults.label_field is None else Labeller(faults.label_field, faults)
    for lines in line_batches(blocks, settings.max_record_size):
        first = number + 1
        counts: dict[int, int] = {}  # of the texts on each line that may not have just one
        labels: list[Label] = []
        for line in lines:
            number += 1
            try:
                if line is None:
                    raise too_large(settings)
                if len(line) > 2 * MAX_NESTING:  # a shorter line has no room for so many brackets
                    _check_shape(line)
                try:
                    record = orjson.loads(line)
                    text = record.get(field)
                except (ValueError, AttributeError):
                    record = _parse_carefully(line, settings)
                    text = None
                if type(text) is str:
                    if labeller:
                        labels.append(_label(labeller, record, (), line, settings))
                    texts.append(text)
                else:
                    found.trails.clear()
                    found.gather(record, field)
                    if labeller:
                        labels += [_label(labeller, record, trail, line, settings) for trail in found.trails]
                    if len(found.trails) != 1:
                        counts[number] = len(found.trails)
                del record  # before the next is parsed
            except BadRecordError as bad:
                faults.bad_record(number, *bad.args)
                counts[number] = 0
                if labeller:
                    del texts[len(labels) :]
        faults.records(_numbers(range(first, number + 1), counts), labels if labeller else None)
        yield documents(texts)
        texts.clear()
    if labeller:
        labeller.absence.finish()


def _numbers(lines: range, counts: dict[int, int]) -> Sequence[int]:
    """Each line's number, once for each of its texts."""
    if not counts:
        return lines
    repeats = np.ones(len(lines), np.int64)
    repeats[[number - lines.start for number in counts]] = list(counts.values())
    numbers: list[int] = np.repeat(np.arange(lines.start, lines.stop), repeats).tolist()
    return numbers


def _label(labeller: Labeller, record: Any, trail: Trail, line: bytes, settings: CorpusConfig) -> Label:
    label = labeller.label(record, trail)
    if label and _MAYBE_ROUNDED.fullmatch(label) and label.encode() not in line:
        return labeller.label(_parse_carefully(line, settings), trail)
    return label


def _check_shape(line: bytes) -> None:
    """Refuse, without parsing it, a record that would exhaust the stack or the memory."""
    if len(line) < MAX_VALUES and line.count(b"[") + line.count(b"{") <= MAX_NESTING:
        return
    outline, strings = _STRING.subn(b"", line, count=_MOST_MARKS)
    if strings == _MOST_MARKS or sum(map(outline.count, b",[{")) > MAX_VALUES:
        remedy = "Set corpus.format: json, which streams it, or drop the fields that are not needed"
        raise BadRecordError(f"the record holds over {MAX_VALUES:,} values", remedy)
    brackets = np.frombuffer(outline.translate(None, _NOT_BRACKETS), np.uint8)
    steps = np.where(np.isin(brackets, (ord("["), ord("{"))), np.int8(1), np.int8(-1))
    if np.cumsum(steps[:_MOST_MARKS], dtype=np.int32).max(initial=0) > MAX_NESTING:
        raise BadRecordError(*TOO_DEEP)


def _parse_carefully(line: bytes, settings: CorpusConfig) -> dict[str, Any] | None:
    """The standard parser also takes NaN, lone surrogates and raw tabs, which real files hold."""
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
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise BadRecordError(f"not valid JSON ({cause})", _AS_JSON) from None
    if not isinstance(value, dict):
        raise BadRecordError(f"no JSON object with the field {settings.text_field!r}", "Write one object a line")
    return value
