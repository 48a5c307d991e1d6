"""The interface of a format: a reader turns a file into batches of texts, their numbers and their fields."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

from tallyvec.corpus import decoding
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.decoding import occurrences
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.corpus.formats.fields import SURROGATES, FieldFinder
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

STRING_OVERHEAD = 50  # bytes that Python takes for a string, beside its characters
_RECORD_MARKS = bytes.maketrans(b"\r\n" + RECORD_LINE_END, 2 * RECORD_LINE_END + b" ")


class Batch(NamedTuple):
    """Consecutive texts of one file, each of which is a document.

    Plain text is the exception: its batch has one text, a block of lines that may start and end anywhere.
    """

    texts: Sequence[str] | Sequence[bytes]  # bytes are valid UTF-8
    numbers: Sequence[int]  # of each text's line or record, from 1 at the start of what the reader was given
    # A column for each name in `ReadContext.fields`. A value is a string, number, bool, date, time or None.
    fields: Sequence[Sequence[object]] = ()


# A text's number, the text, and its fields by name. The fields may be left empty when none were asked for.
Record = tuple[int, str | bytes, Mapping[str, object]]


@dataclass(frozen=True)
class Format:
    """A format that is read from start to end. Its reader is given blocks of UTF-8 with line feeds."""

    name: str
    read: Callable[[Iterable[bytes], ReadContext], Iterator[Batch]]
    suffixes: tuple[str, ...] = ()
    _: KW_ONLY
    start: re.Pattern[str] | None = None  # matches the first characters of such a file, after any white space
    unit: str = "line"  # what the numbers count
    has_fields: bool = True
    slowness: float = 1  # the time that Python takes for a byte, relative to JSON Lines
    is_raw: bool = False  # the reader is given the bytes as they are, and decodes them itself
    is_plain: bool = False  # it holds lines of text, not records
    # Each match ends where a record starts, so several tasks can share a file. Cut at any of these places, a file must
    # give the same texts as when it is whole, even if records are broken. Lines may still end in CRLF here.
    boundary: re.Pattern[bytes] | None = None
    # Returns the boundary to use when these fields are asked for, if a record can inherit them from an earlier one.
    boundary_for: Callable[[tuple[str, ...]], re.Pattern[bytes]] | None = None
    # Returns what the reader must see before any later part of a file, given the file's first bytes, on one line.
    preamble: Callable[[bytes], bytes] | None = None
    record_mark: bytes = b""  # without a boundary, a file can still be cut before a compressed stream that starts so


@dataclass(frozen=True)
class BinaryFormat:
    """A format whose reader is given the whole file, in which it can seek through `Stream.random_access`."""

    name: str
    read: Callable[[Stream, ReadContext], Iterator[Batch]]
    suffixes: tuple[str, ...] = ()
    _: KW_ONLY
    starts: Callable[[bytes], object] | None = None  # tells such a file by its first bytes
    unit: str = "row"
    has_fields: bool = True
    slowness: float = 1
    is_plain: ClassVar[bool] = False


def batched(records: Iterable[Record], context: ReadContext) -> Iterator[Batch]:
    """Group records into batches of about a block, and keep the fields that were asked for."""
    finders = [FieldFinder(name, context) for name in context.fields]
    remaining = iter(records)
    overhead = STRING_OVERHEAD * (1 + len(finders))
    is_full = True
    while is_full:
        texts: list[Any] = []
        numbers = []
        columns: list[tuple[FieldFinder, list[object]]] = [(finder, []) for finder in finders]
        size = 0
        for number, text, fields in remaining:
            texts.append(text)
            numbers.append(number)
            size += len(text) + overhead
            for finder, column in columns:
                column.append(value := finder.value_in(fields))
                if type(value) is str:
                    size += len(value)
            if size > decoding.BLOCK_BYTES:
                break
        is_full = size > decoding.BLOCK_BYTES
        yield Batch(texts, numbers, [column for _, column in columns])
    for finder in finders:
        finder.finish()


def marked_text(texts: Sequence[str] | Sequence[bytes]) -> bytes:
    """Join texts as the tokenizer takes them: UTF-8, with a mark after each text and another for its line ends."""
    joined = _joined(texts, DOCUMENT_END)
    if occurrences(DOCUMENT_END, joined) != len(texts):  # a text holds the mark itself
        joined = b"".join(_joined([text], b"").replace(DOCUMENT_END, b" ") + DOCUMENT_END for text in texts)
    return joined.translate(_RECORD_MARKS)


def _joined(texts: Sequence[Any], end: bytes) -> bytes:
    if not texts or not isinstance(texts[0], str):
        return end.join([*texts, b""])
    joined = end.decode().join([*texts, ""])
    try:
        return joined.encode()
    except UnicodeEncodeError:  # JSON can hold half of a surrogate pair
        return SURROGATES.sub(" ", joined).encode()
