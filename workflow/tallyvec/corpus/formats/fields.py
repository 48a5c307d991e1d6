"""What the record formats share: finding the text's field, and the limit on a record."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.tokenizers.normalize import normalize
from tallyvec.sizes import format_size

RECORD_COPIES = 8  # of a record in memory at once; Python holds a string in up to 4 bytes a character
RAISE_THE_LIMIT = "Raise corpus.max_record_size"
SHOWN_FIELDS = 12
SHOWN_CHARACTERS = 40
_PHRASE = re.compile(r"\S\s+\S|[\u3040-\u30ff\u3400-\u9fff]{8}|[\u0e00-\u0eff]{20}")  # CJK and Thai have no spaces


class BadRecordError(Exception):
    """Its arguments are a cause and a remedy. The reader adds the place."""


def plain_name(name: str) -> str:
    return normalize(name.strip().strip("\ufeff\u200b"), lowercase=True)


def is_phrase(value: str) -> bool:
    """Whether a value holds several words, unlike a token, an id or a label."""
    return _PHRASE.search(value) is not None


def find_field(names: Sequence[str], wanted: str) -> int:
    """The index of the field with this very name, or else of the one that differs only in case and spacing."""
    matches = [at for at, name in enumerate(names) if name == wanted]
    if not matches:
        matches = [at for at, name in enumerate(names) if plain_name(name) == plain_name(wanted)]
    if len(matches) > 1:
        raise BadRecordError(f"{len(matches)} fields are named {wanted!r}", "Rename one, or change corpus.text_field")
    if not matches:
        raise no_such_field(names, wanted)
    return matches[0]


def no_such_field(names: Sequence[str], wanted: str) -> BadRecordError:
    present = ", ".join(repr(name[:SHOWN_CHARACTERS]) for name in names[:SHOWN_FIELDS]) or "none"
    return BadRecordError(f"no field is named {wanted!r}", f"Set corpus.text_field to one of its fields ({present})")


class Match(NamedTuple):
    rank: tuple[bool, int]  # the lowest wins: the very name before one in another case, then a longer before a shorter
    name: str
    rest: str | None


@functools.cache
def _splits(path: str) -> dict[str, str | None]:
    """Each start of a dotted path that may be a name, the longest first, with what is then left."""
    dots = [at for at, character in enumerate(path) if character == "."]
    return {path: None} | {path[:at]: path[at + 1 :] for at in reversed(dots)}


@functools.cache
def _plain_splits(path: str) -> dict[str, str]:
    return {plain_name(start): start for start in _splits(path)}


def match_rank(name: str, path: str) -> Match | None:
    """How well a field's name matches the start of a dotted path."""
    splits = _splits(path)
    start = name if name in splits else _plain_splits(path).get(plain_name(name))
    return None if start is None else Match((start != name, -len(start)), name, splits[start])


def find_step(names: Sequence[str], path: str) -> tuple[str, str | None]:
    """The name by which a dotted path goes on, and the rest of the path, or None at its end."""
    exact = [name for name in names if name in _splits(path)]
    matches = [match for name in exact or names if (match := match_rank(name, path))]
    if not matches:
        raise no_such_field(names, path)
    best = min(matches, key=lambda match: match.rank)
    if (count := sum(match.rank == best.rank for match in matches)) > 1:
        raise BadRecordError(f"{count} fields are named {best.name!r}", "Rename one, or change corpus.text_field")
    return best.name, best.rest


def too_large(settings: CorpusConfig) -> BadRecordError:
    return BadRecordError(f"the record is over {format_size(settings.max_record_size)}", RAISE_THE_LIMIT)
