"""These functions tell how JSON is laid out: as JSON Lines, or as a table in one of pandas' orients."""

import json
import re
from collections.abc import Sequence
from typing import Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.decoding import head_text
from tallyvec.corpus.formats.fields import is_phrase, match_name

FIRST_ITEMS = 40  # of an array or object, that its layout is judged by
_PHRASE_SHARE = 1 / 3  # few tokens hold a space, and few texts do not
_TOP_LINES = 20
_SECOND_OBJECT = re.compile(rb"\}[\s\0]*\n\0*\{")  # UTF-16 has the zeros


def is_json_lines(stream: Stream, suffix: str, settings: CorpusConfig) -> bool:
    """Return whether a file is JSON Lines. Its suffix may be wrong, and its first line may be broken."""
    head = head_text(stream, settings.encoding).lstrip()
    lines = list(filter(str.strip, re.split("[\r\n]+", head, maxsplit=_TOP_LINES)))
    if not lines or not head.startswith(("[", "{")):
        return True
    if len(lines) > 1:
        is_unfinished = lines[0].rstrip().endswith(("[", ",", ":"))
        starts_twice = head.startswith("{") and not is_unfinished and lines[1].startswith("{")
        return starts_twice or any(map(_is_a_record, lines[:_TOP_LINES], [*lines[1:], ""]))
    if head.startswith("["):
        return False
    if not stream.is_short:
        return suffix != "json" or _SECOND_OBJECT.search(stream.peek(settings.max_record_size)) is not None
    if (value := _json_object(lines[0])) is None:
        return not re.search(r"\}\s*\{", lines[0])
    match = next(filter(None, (match_name(key, settings.text_field) for key in value)), None)
    may_be_a_table = match is None or type(value[match.name]) in (list, dict)
    return suffix != "json" or not may_be_a_table


def _is_a_record(line: str, next_line: str) -> bool:
    is_in_a_larger_value = next_line.lstrip().startswith(("]", "}", ","))
    return line.startswith("{") and not is_in_a_larger_value and _json_object(line) is not None


def _json_object(line: str) -> Any:
    """Parse a line that starts with a brace, or return None if it is broken."""
    try:
        return json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None


def are_texts(items: Sequence[Any]) -> bool:
    """Return whether a list that starts with these items is a column of texts, rather than one text's tokens."""
    strings = [item for item in items[:FIRST_ITEMS] if isinstance(item, str) and item]
    return sum(map(is_phrase, strings)) > _PHRASE_SHARE * len(strings)


def is_by_index(keys: Sequence[str], values: Sequence[Any], field: str) -> bool:
    """Return whether an object that starts with these members maps each row's number or id to the row."""
    if not keys or any(match_name(key, field) for key in keys):
        return False
    are_records = all(type(value) is dict and any(match_name(key, field) for key in value) for value in values)
    return all(map(str.isdecimal, keys)) or (len(values) > 1 and are_records)


def text_column(rows: Sequence[Any]) -> int | None:
    """Return the number of the text's column, from 1, if these arrays look like the rows of a table."""
    if not all(type(row) is list for row in rows) or len({len(row) for row in rows}) != 1:
        return None
    hold_texts = [are_texts(column) for column in zip(*rows, strict=True)]
    return hold_texts.index(True) + 1 if any(hold_texts) and not all(hold_texts) else None
