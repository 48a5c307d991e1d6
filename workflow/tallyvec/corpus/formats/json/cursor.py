"""A place in JSON of any size. The standard parser reads a value that fits in a window; others are stepped into.

Unlike the event parsers, that one takes NaN, lone surrogates and raw tabs, and here no string need be held whole.
"""

import codecs
import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.bad_records import Faults, Remedy
from tallyvec.corpus.formats.json.nested import MAX_NESTING, TOO_DEEP, utf8_size
from tallyvec.corpus.formats.text.plain import undecodable
from tallyvec.errors import InputError

WINDOW = 1 << 17  # characters that are held ahead of a value, at least
UNREAD = object()  # stands for a value that the window does not hold, or that is broken
BAD_BYTES = re.compile("[\udc80-\udcff]")

_DECODER = json.JSONDecoder(strict=False, parse_int=float)  # int refuses thousands of digits
_EXACT_DECODER = json.JSONDecoder(strict=False, parse_int=Decimal)  # a float would round a long label
_SPACE = re.compile(r"[ \t\n\r]*")
_BETWEEN_FILES = re.compile("[ \t\n\r\ufeff\x1a\x1e]*")
_COMMA = re.compile(r"[ \t\n\r]*,[ \t\n\r]*")
_SEPARATORS = re.compile(r"[ \t\n\r,:]*")
_STRING_PART = re.compile(r'(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])*+')
_ESCAPE_LENGTH = len(r"\ud83d")
_SAMPLE_CHARACTERS = 2000  # enough for a hint at the encoding
_SHOWN_CHARACTERS = 20


def _pieces(blocks: Iterable[bytes]) -> Iterator[str]:
    """Cut at the same places whatever the blocks' sizes, so that the same values fit in the window."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    held = bytearray()
    for block in blocks:
        held += block
        while len(held) >= WINDOW:
            yield decoder.decode(held[:WINDOW])
            del held[:WINDOW]
    yield decoder.decode(held, final=True)


class Cursor:
    """Between calls it stands at a value's first character, or just past a value."""

    def __init__(self, blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> None:
        self.passed = 0  # characters before the window
        self.bad_sample = b""  # from the latest undecodable bytes that were in the window
        self._pieces = _pieces(blocks)
        self._settings = settings
        self._faults = faults
        self._decoder = _DECODER if faults.label_field is None else _EXACT_DECODER
        self._text = ""
        self._at = 0
        self._refill_at = 0
        self._has_ended = False
        self._has_bad_bytes = False
        self._line = 1
        self._counted = 0  # the place in the window whose line that is
        self._value_start = 0
        self._depth = 0

    @property
    def line(self) -> int:
        """That of the latest value's start."""
        self._count_lines(self._value_start)
        return self._line

    def peek(self) -> str:
        return self._text[self._at : self._at + 1]

    def looks_at(self, pattern: re.Pattern[str]) -> bool:
        return pattern.match(self._text, self._at) is not None

    def first_items(self, count: int) -> list[Any]:
        """The first items of the array here, or keys and values in turn, as far as the window holds them."""
        items: list[Any] = []
        at = self._at + 1
        with contextlib.suppress(ValueError, RecursionError):  # at the end of the value, or of the window
            while len(items) < count and (gap := _SEPARATORS.match(self._text, at)):
                item, at = self._decoder.raw_decode(self._text, gap.end())
                items.append(item)
        return items

    def has_another_file(self) -> bool:
        """Move to the next value at the top level."""
        return self._skip(_BETWEEN_FILES) != ""

    def whole(self) -> Any:
        """The value here, parsed and passed, or else UNREAD."""
        self._value_start = self._at
        try:
            value, self._at = self._decoder.raw_decode(self._text, self._at)
        except (ValueError, RecursionError):
            if self.peek() not in ('"', "[", "{"):
                raise self.broken("a value") from None
            return UNREAD
        return value

    def has_passed_bad_bytes(self) -> bool:
        """In the value that `whole` gave."""
        return self._has_bad_bytes and BAD_BYTES.search(self._text, self._value_start, self._at) is not None

    def string(self, limit: int) -> tuple[str | None, bool]:
        """The string here, or None for one of over `limit` bytes, and whether it has undecodable bytes."""
        parts = []
        size = 0
        has_bad_bytes = False
        self._at += 1
        while True:
            source = self._match(_STRING_PART)
            part = _DECODER.decode(f'"{source}"')
            self._at += len(source)
            is_open = self.peek() != '"'
            if is_open and (self._has_ended or self._at + _ESCAPE_LENGTH <= len(self._text)):
                raise self.broken("a valid escape" if self.peek() else "a closing quote")
            if is_open and "\ud800" <= part[-1:] <= "\udbff":  # the pair's other half may follow
                part = part[:-1]
                self._at -= _ESCAPE_LENGTH
            has_bad_bytes |= self._has_bad_bytes and BAD_BYTES.search(source) is not None
            size += utf8_size(part)
            if size <= limit:
                parts.append(part)
            if not is_open:
                self._at += 1
                return "".join(parts) if size <= limit else None, has_bad_bytes
            self._fill()

    def items(self, closer: str = "]") -> Iterator[int]:
        """Stops at each item of the array here, which the caller must pass."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self.error(*TOO_DEEP)
        self._at += 1
        index = 0
        has_more = self._skip() != closer
        while has_more:
            yield index
            index += 1
            has_more = self._pass_comma(closer)
        self._at += 1
        self._depth -= 1

    def members(self) -> Iterator[str]:
        """Stops at each value of the object here, which the caller must pass. A key too long to be a name is empty."""
        for _ in self.items("}"):
            if self.peek() != '"':
                raise self.broken("a name in double quotes")
            key = self.whole()
            if key is UNREAD:
                key, _ = self.string(limit=0)
            if self._skip() != ":":
                raise self.broken("a colon")
            self._at += 1
            self._skip()
            yield key or ""

    def pass_value(self) -> None:
        if self.whole() is not UNREAD:
            return
        if self.peek() == '"':
            self.string(limit=0)
            return
        for _ in self.items() if self.peek() == "[" else self.members():
            self.pass_value()

    def error(self, cause: str, remedy: Remedy) -> InputError:
        self._value_start = self._at
        return self._faults.error(self.line, cause, remedy)

    def broken(self, expected: str) -> InputError:
        found = self._text[self._at : self._at + _SHOWN_CHARACTERS]
        if not found:
            return self.error(
                f"not valid JSON (it ends where {expected} should be)", "If it is truncated, fetch it again"
            )
        if self._has_bad_bytes:  # in Shift JIS and Big5, a character's second byte may be a backslash
            return self.error(*undecodable(self.bad_sample, self._settings))
        cause = (
            f"not valid JSON ({found!r} stands where {expected} should, at character {self.passed + self._at + 1:,})"
        )
        return self.error(cause, "Mend it or, if each line is a record, set corpus.format: jsonl, which can skip one")

    def _pass_comma(self, closer: str) -> bool:
        """Whether another item follows."""
        comma = _COMMA.match(self._text, self._at)
        if comma and comma.end() < self._refill_at:
            self._at = comma.end()
            return True
        mark = self._skip()
        if mark == closer:
            return False
        if mark != ",":
            raise self.broken(f"a comma or {closer}")
        self._at += 1
        self._skip()
        return True

    def _match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._at)
        return match[0] if match else ""

    def _skip(self, space: re.Pattern[str] = _SPACE) -> str:
        """Move to the next character that is no space, with a full window ahead."""
        while True:
            self._at += len(self._match(space))
            if self._at < self._refill_at or self._has_ended:
                return self.peek()
            self._fill()

    def _fill(self) -> None:
        piece = next(self._pieces, None)
        if piece is None:
            self._has_ended = True
            self._refill_at = len(self._text)
            return
        self._count_lines(self._at)
        self.passed += self._at
        self._text = self._text[self._at :] + piece
        self._at = self._counted = self._value_start = 0
        self._refill_at = len(self._text) - WINDOW
        try:
            self._text.encode()
            self._has_bad_bytes = False
        except UnicodeEncodeError as error:
            self._has_bad_bytes = True
            sample = self._text[error.start : error.start + _SAMPLE_CHARACTERS]
            self.bad_sample = sample.encode("utf-8", "surrogateescape")

    def _count_lines(self, until: int) -> None:
        self._line += self._text.count("\n", self._counted, until)
        self._counted = max(self._counted, until)
