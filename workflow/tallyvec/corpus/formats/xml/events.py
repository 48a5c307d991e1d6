"""This module parses XML of any size into a stream of events. Nothing outside the file is read, not even its DTD."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from html.entities import html5, name2codepoint
from typing import Literal
from xml.parsers import expat

from tallyvec.corpus.containers.block_file import joined
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.decoding import choose_encoding, first_invalid, utf8_blocks
from tallyvec.corpus.formats.context import ReadContext, too_large, undecodable
from tallyvec.errors import InputError
from tallyvec.sizes import KB, MB

# An event has a kind, the name or the text, an element's attributes, and a line. An "entity" is one that has no
# definition in the file.
Event = tuple[Literal["start", "end", "text", "entity"], str, Mapping[str, str], int]

# This matches what may come before the root element.
PROLOG = r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*+)?>)*+"

_PIECE_BYTES = 32 * KB  # that are parsed at a time
_MOST_EXPANDED = 4 * MB  # the size of one piece's events, which only entities can bring near this
_ELEMENT_SIZE = 100  # what an element adds to that size
_MAX_NESTING = 10_000
_LONGEST_CHARACTER = 4  # bytes of UTF-8
_LATIN = range(0xA0, 0x250)
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_NO_ATTRIBUTES: Mapping[str, str] = {}
_AS_TEXT = "or set corpus.format: text and corpus.strip: html to count all that is between its tags"


@functools.lru_cache(maxsize=1024)
def local_name(name: str) -> str:
    """Return the name of an element or attribute in lower case, without its namespace's prefix."""
    return name.rpartition(":")[2].lower()


def undefined_entity(name: str) -> tuple[str, str]:
    """Return the cause and the remedy for an "entity" event in text that is counted."""
    cause = f"the entity &{name}; is defined outside the file, and nothing outside it is read"
    return cause, "Put its text in its place, as xmllint --noent --loaddtd does"


@functools.cache
def _common_entities() -> bytes:
    """Return a DTD with HTML 4's entities and the Latin letters. Expat drops an undeclared one from an attribute."""
    codes = {name[:-1]: ord(text) for name, text in html5.items() if name.endswith(";") and len(text) == 1}
    common = {name: code for name, code in codes.items() if code in _LATIN or name in name2codepoint}
    return "".join(f'<!ENTITY {name} "&#{code};">' for name, code in common.items() if code >= _LATIN.start).encode()


def xml_events(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Event]:
    """Yield the events of a file's bytes. XML cannot be read past an error, so one always stops the run."""
    parser = _Parser(context)
    for block in _in_utf8(blocks, context):
        for start in range(0, len(block), _PIECE_BYTES):
            yield from parser.feed(block[start : start + _PIECE_BYTES])
    yield from parser.feed(b"")


def _in_utf8(blocks: Iterable[bytes], context: ReadContext) -> Iterator[bytes]:
    """Decode a file as it declares. Valid UTF-8 wins, since a file that is saved again keeps its declaration."""
    import webencodings

    stream = Stream(context.name, joined(blocks))
    encoding, mark = choose_encoding(stream, context.settings.encoding)
    if context.settings.encoding == "auto" and (label := _DECLARED_ENCODING.match(stream.head)):
        declared = webencodings.lookup(label[1].decode())
        is_utf8 = not stream.head.isascii() and first_invalid(stream.head.rpartition(b">")[0]) is None
        if declared and not declared.name.startswith(("utf-", "replacement")) and not is_utf8:
            encoding = declared.codec_info.name
    stream.read(mark)
    return utf8_blocks(stream, encoding)


class _Parser:
    """This class wraps Expat, and bounds the memory that it takes."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._events: list[Event] = []
        self._expanded = 0
        self._depth = 0
        self._bytes_fed = 0
        self._has_dtd = False
        self._blank_lines = 0  # at the file's start, where Expat allows none before a declaration
        self._expat = expat.ParserCreate("utf-8")
        self._expat.buffer_text = True
        self._expat.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_UNLESS_STANDALONE)
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._text
        self._expat.SkippedEntityHandler = self._undeclared_entity
        self._expat.ExternalEntityRefHandler = self._outside_entity

    def feed(self, piece: bytes) -> list[Event]:
        """Return the events that a piece of the file completes. An empty piece ends the file."""
        self._events, self._expanded = [], 0
        is_last = not piece
        if not self._bytes_fed:
            self._blank_lines += piece.count(b"\n", 0, len(piece) - len(piece.lstrip()))
            if not (piece := piece.lstrip()):
                return []
        try:
            self._expat.Parse(piece, is_last)
        except expat.ExpatError as error:
            raise self._syntax_error(error, piece) from None
        self._bytes_fed += len(piece)
        if self._bytes_fed - self._expat.CurrentByteIndex > self._context.settings.max_record_size + _PIECE_BYTES:
            raise self._error(*too_large(self._context.settings).args)  # Expat holds a tag or a comment whole
        return self._events

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _MAX_NESTING:
            raise self._error(f"elements are nested over {_MAX_NESTING:,} deep", "Leave the file out")
        self._add("start", local_name(name), attributes, _ELEMENT_SIZE)

    def _end(self, name: str) -> None:
        self._depth -= 1
        self._events.append(("end", local_name(name), _NO_ATTRIBUTES, 0))

    def _text(self, text: str) -> None:
        self._add("text", text, _NO_ATTRIBUTES, len(text))

    def _undeclared_entity(self, name: str, is_parameter: bool) -> None:
        """Take an entity from HTML's list, which includes the ISO sets that most DTDs load."""
        if characters := html5.get(f"{name};"):
            self._text(characters)
        elif not is_parameter:
            self._add("entity", name, _NO_ATTRIBUTES, _ELEMENT_SIZE)

    def _outside_entity(self, names: str | None, *_: str | None) -> int:
        if names is None:  # it is a DTD or a part of one, and ours takes its place
            self._expat.ExternalEntityParserCreate(None).Parse(b"" if self._has_dtd else _common_entities(), True)
            self._has_dtd = True
        else:
            self._add("entity", names.rpartition("\f")[2], _NO_ATTRIBUTES, _ELEMENT_SIZE)
        return 1  # tells Expat to go on

    def _add(
        self, kind: Literal["start", "text", "entity"], value: str, attributes: Mapping[str, str], size: int
    ) -> None:
        self._expanded += size
        if self._expanded > _MOST_EXPANDED:
            raise self._error("the entities here expand to far more text than the file holds", "Leave the file out")
        self._events.append((kind, value, attributes, self._expat.CurrentLineNumber + self._blank_lines))

    def _error(self, cause: str, remedy: str) -> InputError:
        return self._context.error(self._expat.CurrentLineNumber + self._blank_lines, cause, remedy)

    def _syntax_error(self, error: expat.ExpatError, piece: bytes) -> InputError:
        line = error.lineno + self._blank_lines
        if not piece and self._depth:
            return self._context.error(line, "the XML is cut short", "Copy or download the file again")
        at = max(0, self._expat.ErrorByteIndex - self._bytes_fed)
        if first_invalid(piece[at : at + _LONGEST_CHARACTER]) == 0:
            return self._context.error(line, *undecodable(piece, self._context.settings, at))
        cause = f"this is not valid XML ({expat.ErrorString(error.code)})"
        return self._context.error(line, cause, f"Fix it, leave the file out, {_AS_TEXT}")
