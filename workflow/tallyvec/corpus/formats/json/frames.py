"""Recognising a table in JSON, in the layouts that pandas calls orients, from the first items of a value."""

import re
from collections.abc import Sequence
from typing import Any

from tallyvec.corpus.formats.fields import is_phrase, match_rank

FIRST_ITEMS = 40  # that are looked at
SPLIT = re.compile(r'\{\s*+"columns"\s*+:\s*+\[')
WITH_SCHEMA = re.compile(r'\{\s*+"schema"\s*+:\s*+\{\s*+"fields"')
MAYBE_BY_INDEX = re.compile(r'\{\s*+(?:"\d++"|"[^"]*+"\s*+:\s*+\{)')
_PHRASE_SHARE = 1 / 3  # few tokens hold a space, and few texts do not


def is_row_number(key: str) -> bool:
    """By default pandas writes a column as an object, with such keys."""
    return key.isdecimal()


def are_texts(items: Sequence[Any]) -> bool:
    """Whether a list that starts with these items is a column of texts, and not one text's tokens."""
    strings = [item for item in items[:FIRST_ITEMS] if isinstance(item, str) and item]
    return sum(map(is_phrase, strings)) > _PHRASE_SHARE * len(strings)


def is_by_index(keys: Sequence[str], values: Sequence[Any], field: str) -> bool:
    """Whether an object that starts with these members maps each row's number or id to the row."""
    if not keys or any(match_rank(key, field) for key in keys):
        return False
    are_records = all(type(value) is dict and any(match_rank(key, field) for key in value) for value in values)
    return all(map(is_row_number, keys)) or (len(values) > 1 and are_records)


def text_column(rows: Sequence[Any]) -> int | None:
    """The number, from 1, of the column of texts in arrays that are rows without names. None if they are not."""
    if not all(type(row) is list for row in rows) or len({len(row) for row in rows}) != 1:
        return None
    hold_texts = [are_texts(column) for column in zip(*rows, strict=True)]
    return hold_texts.index(True) + 1 if any(hold_texts) and not all(hold_texts) else None


def may_be_a_table(value: dict[str, Any], field: str) -> bool:
    """Whether an object that fills a file may be more than one record."""
    match = next(filter(None, (match_rank(key, field) for key in value)), None)
    return match is None or type(value[match.name]) in (list, dict)
