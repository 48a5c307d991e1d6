"""These functions find a record's fields by name, and explain why one cannot be read."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tallyvec.corpus.formats.context import BadRecordError, ReadContext
from tallyvec.corpus.tokenizers.normalize import normalize
from tallyvec.errors import InputError

SHOWN_FIELDS = 12
SHOWN_CHARACTERS = 40
MISSES_TO_WARN = 2000  # records at the start of a shard, all without a field
_PHRASE = re.compile(r"\S\s+\S|[\u3040-\u30ff\u3400-\u9fff]{8}|[\u0e00-\u0eff]{20}")  # CJK and Thai have no spaces

FieldPath = str | None  # what remains of a dotted name, or None once it has been followed to its end


class NameMatch(NamedTuple):
    rank: tuple[bool, int]  # the lowest wins: the exact name before one in another case, then the longer name
    name: str
    rest: FieldPath


def plain_name(name: str) -> str:
    """Return a field's name without the differences of case and surrounding space, which matching ignores."""
    name = name.strip().strip("\ufeff\u200b")
    return name.lower() if name.isascii() else normalize(name, lowercase=True)


def is_phrase(value: str) -> bool:
    """Return whether a value holds several words, unlike a token, an id or a label."""
    return _PHRASE.search(value) is not None


def match_name(name: str, path: str) -> NameMatch | None:
    """Match a field's name against the start of a dotted path. The name may hold dots itself."""
    rests, by_plain_name = _prefixes(path)
    prefix = name if name in rests else by_plain_name.get(plain_name(name))
    return None if prefix is None else NameMatch((prefix != name, -len(prefix)), name, rests[prefix])


@functools.cache
def _prefixes(path: str) -> tuple[dict[str, FieldPath], dict[str, str]]:
    """Return what follows each prefix of a dotted path, and the prefixes by their plain names."""
    rests: dict[str, FieldPath] = {path[:at]: path[at + 1 :] for at, character in enumerate(path) if character == "."}
    rests[path] = None
    return rests, {plain_name(prefix): prefix for prefix in rests}


def find_field_step(names: Sequence[str], path: str, setting: str = "the config") -> tuple[str, FieldPath] | None:
    """Return the one of `names` that a dotted path starts with, and the rest of the path. None means no match."""
    rests, _ = _prefixes(path)
    exact = [name for name in names if name in rests]
    matches = sorted(match for name in exact or names if (match := match_name(name, path)))
    if not matches:
        return None
    best = matches[0]
    if (count := sum(match.rank == best.rank for match in matches)) > 1:
        raise BadRecordError(f"{count} fields are named {best.name!r}", f"Rename one, or change {setting}")
    return best.name, best.rest


def find_text_step(names: Sequence[str], path: str) -> tuple[str, FieldPath]:
    """Do as `find_field_step` does for the path to the text, but raise `BadRecordError` if no name matches."""
    if step := find_field_step(names, path, "corpus.text_field"):
        return step
    raise missing_text_field(names, path)


def missing_text_field(names: Sequence[str], path: str) -> BadRecordError:
    remedy = f"Set corpus.text_field to one of its fields ({listed(names)})"
    return BadRecordError(f"no field is named {path!r}", remedy)


def missing_field(field: str, names: Sequence[str], context: ReadContext) -> InputError:
    """Return the error for a file whose header or schema lacks a field that was asked for."""
    remedy = f"Name one of its fields ({listed(names)})"
    if folder := re.search(rf"(?:^|/)({re.escape(field)})=[^/]*/", context.name, re.IGNORECASE):
        remedy = (
            f"A partition's value is in its folder's name, not in the file: "
            f"set slices: {{by: path, pattern: '{folder[1]}=([^/]+)'}}. The file's fields are {listed(names)}"
        )
    return InputError(f"{context.name}: {context.key_of(field)} names {field!r}, but no field is named so. {remedy}.")


def not_one_value(field: str, inner_names: Sequence[str] | None = None) -> BadRecordError:
    """Return the error for a field that lies in a list or holds nested ones, or holds an object with these names."""
    if inner_names is None:
        cause = f"the field {field!r} gives a list that is nested, very long, or not in step with the texts"
        return BadRecordError(cause, "Name a field with one value, or with a list of plain values")
    example = f", as with {field}.{inner_names[0][:SHOWN_CHARACTERS]}" if inner_names else ""
    return BadRecordError(f"the field {field!r} gives an object, not one value", f"Reach into it{example}")


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:SHOWN_CHARACTERS]) for name in names[:SHOWN_FIELDS]) or "none"
    return f"{shown} and {len(names) - SHOWN_FIELDS:,} more" if len(names) > SHOWN_FIELDS else shown


class FieldFinder:
    """A finder looks up one field in records that have no schema, and warns if the first of them all lack it."""

    def __init__(self, field: str, context: ReadContext) -> None:
        self._field = field
        self._plain_name = plain_name(field)
        self._context = context
        self._is_settled = False  # the field has been seen, or the warning given
        self._misses = 0
        self._names: dict[str, None] = {}  # that the records had instead

    def value_in(self, record: Mapping[str, object]) -> object:
        if self._field in record:
            self._is_settled = True
            return record[self._field]
        for name, value in record.items():
            if plain_name(name) == self._plain_name:
                self._is_settled = True
                return value
        if not self._is_settled:
            self._misses += 1
            if len(self._names) < SHOWN_FIELDS:
                self._names |= dict.fromkeys(record)
            if self._misses >= MISSES_TO_WARN:
                self._warn()
        return None

    def note_seen(self) -> None:
        """Note that a record had the field, where the reader took its value itself."""
        self._is_settled = True

    def finish(self) -> None:
        """Warn if no record had the field. A few records prove little, unless the file starts with them."""
        if self._misses and not self._is_settled and self._context.lines_before == 0:
            self._warn()

    def _warn(self) -> None:
        self._is_settled = True
        start = f"has no field {self._field!r} in the first records that were read"
        words = f"{start}. Check the name against their fields ({listed(list(self._names))})."
        # One warning covers all files, even if their other fields differ.
        self._context.warn(next((said for said in self._context.notes.warnings if said.startswith(start)), words))
