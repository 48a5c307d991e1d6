"""The cursor parses JSON of any size, while it holds only a window of the text.

The standard parser reads each value that fits in the window, and larger ones are streamed. ijson cannot take its place:
it rejects the NaN, raw tabs and lone surrogates that real files hold, cannot go on after an undecodable byte, and holds
a string whole however long it is.
"""

import codecs
import contextlib
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from tallyvec.corpus.containers.block_file import blocks_of, joined
from tallyvec.corpus.decoding import BAD_BYTES
from tallyvec.corpus.formats.context import ReadContext, Remedy, undecodable
from tallyvec.errors import InputError

WINDOW = 1 << 17  # characters that are held ahead of a value, at least
MAX_NESTING = 200
TOO_DEEP = (f"the record is nested over {MAX_NESTING} deep", "Flatten it")
OVERSIZED: Any = object()  # stands for a string of over corpus.max_record_size

# An undecodable byte becomes both halves of a surrogate pair. No escapes give that, since the parser joins their pairs.
_BAD_BYTE_PREFIX = "\udbff"
_MARKED_BAD_BYTE = re.compile(_BAD_BYTE_PREFIX + BAD_BYTES.pattern)
_SPACE = re.compile(r"[ \t\n\r]*")
_BETWEEN_FILES = re.compile("[ \t\n\r\ufeff\x1a\x1e]*")
_COMMA = re.compile(r"[ \t\n\r]*,[ \t\n\r]*")
_SEPARATORS = re.compile(r"[ \t\n\r,:]*")
_STRING_PART = re.compile(r'(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])*+')
_ESCAPE_LENGTH = len(r"\ud83d")
_SAMPLE_CHARACTERS = 2000  # enough to guess an encoding
_SHOWN_CHARACTERS = 20


@dataclass(frozen=True)
class LargeValue:
    """This array or object is read a child at a time. Until its first child is read, the cursor is at its start."""

    cursor: "JsonCursor"
    is_array: bool
    children: Iterator[tuple[Any, Any]]  # indices or keys, with their values


class JsonCursor:
    """A cursor moves forward through a stream of JSON."""

    def __init__(self, blocks: Iterable[bytes], context: ReadContext) -> None:
        # Pieces of one size let the same values fit in the window, whatever the sizes of the blocks.
        self._pieces = codecs.iterdecode(blocks_of(joined(blocks), WINDOW), "utf-8", "surrogateescape")
        self._context = context
        # int refuses thousands of digits, and float would round a long number in a field.
        self._decoder = json.JSONDecoder(strict=False, parse_int=Decimal if context.fields else float)
        self._bad_sample = b""  # from the latest undecodable bytes
        self._text = ""
        self._passed = 0  # characters before the window
        self._at = 0
        self._refill_at = 0
        self._has_ended = False
        self._value_start = 0
        self._line = 1
        self._counted = 0  # the position in the window that is on that line
        self._depth = 0

    @property
    def line(self) -> int:
        """Return the line on which the latest value starts."""
        self._count_lines(self._value_start)
        return self._line

    def top_level_values(self) -> Iterator[LargeValue]:
        """Yield each array or object of the file, which may be several files joined. The caller must read each."""
        while first := self._skip(_BETWEEN_FILES):
            if first not in "[{":
                raise self._broken("an array or an object")
            self._value_start = self._at
            yield LargeValue(self, first == "[", self._children(first))

    def looks_at(self, pattern: re.Pattern[str]) -> bool:
        return pattern.match(self._text, self._at) is not None

    def first_items(self, count: int) -> list[Any]:
        """Peek at the first items of the array at the cursor, or at an object's keys and values in turn."""
        items: list[Any] = []
        at = self._at + 1
        with contextlib.suppress(ValueError, RecursionError):  # at the end of the value, or of the window
            while len(items) < count and (gap := _SEPARATORS.match(self._text, at)):
                item, at = self._decoder.raw_decode(self._text, gap.end())
                items.append(item)
        return items

    def value(self) -> Any:
        """Read the value at the cursor. An array or object that is too large to parse at once gives a `LargeValue`."""
        self._value_start = self._at
        try:
            value, self._at = self._decoder.raw_decode(self._text, self._at)
        except (ValueError, RecursionError):
            first = self._peek()
        else:
            return value
        if first not in ('"', "[", "{"):
            raise self._broken("a value")
        return self._long_string() if first == '"' else LargeValue(self, first == "[", self._children(first))

    def bad_bytes_in(self, value: object) -> tuple[str, Remedy] | None:
        """Return the cause and the remedy, if a value is a string in which bytes did not decode."""
        if self._bad_sample and isinstance(value, str) and _MARKED_BAD_BYTE.search(value):
            return undecodable(self._bad_sample, self._context.settings)
        return None

    def error(self, cause: str, remedy: Remedy) -> InputError:
        self._value_start = self._at
        return self._context.error(self.line, cause, remedy)

    def _children(self, opener: str) -> Iterator[tuple[Any, Any]]:
        closer = "]" if opener == "[" else "}"
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self.error(*TOO_DEEP)
        self._at += 1
        index = 0
        has_more = self._skip() != closer
        while has_more:
            key = index if opener == "[" else self._key()
            yield key, (value := self.value())
            if type(value) is LargeValue:
                deque(value.children, maxlen=0)  # passes over what the caller has not read
            index += 1
            has_more = self._pass_comma(closer)
        self._at += 1
        self._depth -= 1

    def _key(self) -> str:
        if self._peek() != '"':
            raise self._broken("a name in double quotes")
        key = self.value()
        if self._skip() != ":":
            raise self._broken("a colon")
        self._at += 1
        self._skip()
        return key if key is not OVERSIZED and len(key) <= WINDOW else ""  # a longer one is no field's name

    def _long_string(self) -> object:
        limit = self._context.settings.max_record_size
        parts = []
        size = 0
        self._at += 1
        while True:
            source = self._match(_STRING_PART)
            part = self._decoder.decode(f'"{source}"')
            self._at += len(source)
            is_open = self._peek() != '"'
            if is_open and (self._has_ended or self._at + _ESCAPE_LENGTH <= len(self._text)):
                raise self._broken("a valid escape" if self._peek() else "a closing quote")
            if is_open and "\ud800" <= part[-1:] <= "\udbff":  # the pair's other half may follow
                part = part[:-1]
                self._at -= _ESCAPE_LENGTH
            size += utf8_size(part)
            if size <= limit:
                parts.append(part)
            if not is_open:
                self._at += 1
                return "".join(parts) if size <= limit else OVERSIZED
            self._fill()

    def _broken(self, expected: str) -> InputError:
        found = self._text[self._at : self._at + _SHOWN_CHARACTERS]
        if not found:
            cause = f"not valid JSON (it ends where {expected} should be)"
            return self.error(cause, "If it is truncated, fetch it again")
        if bad_bytes := self.bad_bytes_in(self._text):  # in Shift JIS and Big5, a second byte may be a backslash
            return self.error(*bad_bytes)
        position = self._passed + self._at + 1
        cause = f"not valid JSON ({found!r} stands where {expected} should, at character {position:,})"
        return self.error(cause, "Fix it or, if each line is a record, set corpus.format: jsonl, which can skip one")

    def _pass_comma(self, closer: str) -> bool:
        """Move to the next child, and return whether there is one."""
        comma = _COMMA.match(self._text, self._at)
        if comma and comma.end() < self._refill_at:
            self._at = comma.end()
            return True
        mark = self._skip()
        if mark == closer:
            return False
        if mark != ",":
            raise self._broken(f"a comma or {closer}")
        self._at += 1
        self._skip()
        return True

    def _peek(self) -> str:
        return self._text[self._at : self._at + 1]

    def _match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._at)
        return match[0] if match else ""

    def _skip(self, space: re.Pattern[str] = _SPACE) -> str:
        """Move past white space, make sure that a full window lies ahead, and return the next character."""
        while True:
            self._at += len(self._match(space))
            if self._at < self._refill_at or self._has_ended:
                return self._peek()
            self._fill()

    def _fill(self) -> None:
        piece = next(self._pieces, None)
        if piece is None:
            self._has_ended = True
            self._refill_at = len(self._text)
            return
        try:
            piece.encode()
        except UnicodeEncodeError as error:
            self._bad_sample = piece[error.start : error.start + _SAMPLE_CHARACTERS].encode("utf-8", "surrogateescape")
            piece = BAD_BYTES.sub(_BAD_BYTE_PREFIX + r"\g<0>", piece)
        self._count_lines(self._at)
        self._passed += self._at
        self._text = self._text[self._at :] + piece
        self._at = self._counted = self._value_start = 0
        self._refill_at = len(self._text) - WINDOW

    def _count_lines(self, until: int) -> None:
        self._line += self._text.count("\n", self._counted, until)
        self._counted = max(self._counted, until)


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))
