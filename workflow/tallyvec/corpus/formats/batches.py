"""A format's reader turns a file into batches of texts, with their numbers and their fields."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

from tallyvec.corpus import decoding
from tallyvec.corpus.decoding import occurrences
from tallyvec.corpus.fields.labels import SURROGATES
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.corpus.formats.fields import FieldFinder
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

STRING_OVERHEAD = 50  # bytes that Python takes for a string, beside its characters
_RECORD_MARKS = {RECORD_LINE_END: b" ", b"\r": RECORD_LINE_END, b"\n": RECORD_LINE_END}  # replaced in this order


class Batch(NamedTuple):
    """A batch holds consecutive texts of one file, each of which is a document.

    Plain text is the exception: its batch has one text, a block of lines that may start and end anywhere.
    """

    texts: Sequence[str] | Sequence[bytes]  # bytes are valid UTF-8
    numbers: Sequence[int]  # of each text's line or record, from 1 at the start of what the reader was given
    # A column for each name in `ReadContext.fields`. A value is a string, number, bool, date, time, list or None.
    fields: Sequence[Sequence[object]] = ()


# A text's number, the text, and its fields by name. The fields may be left empty when none were asked for.
Record = tuple[int, str | bytes, Mapping[str, object]]


@dataclass(frozen=True)
class Format:
    """A format has a reader, and says how its files are recognised and where they can be cut."""

    name: str
    read: Callable[[Any, ReadContext], Iterator[Batch]]
    suffixes: tuple[str, ...] = ()
    _: KW_ONLY
    # The reader is given blocks of UTF-8 with line feeds, blocks of the bytes as they are, or a `Stream` to seek in.
    takes: Literal["utf8", "bytes", "file"] = "utf8"
    is_whole: bool = False  # its reader opens it with `whole_file`, and asks for the memory that it needs
    signature: re.Pattern[bytes] | None = None  # matches the first bytes of such a file, whatever its name
    start: re.Pattern[str] | None = None  # matches its first characters, after any white space
    unit: str = "line"  # what the numbers count
    has_fields: bool = True
    has_types: bool = False  # otherwise a field whose strings all spell numbers or dates gets that type
    slowness: float = 1  # the time that Python takes for a byte, relative to JSON Lines
    is_plain: bool = False  # it holds lines of text, not records
    # Each match ends where a record starts, so several tasks can share a file. Cut at any of these places, a file must
    # give the same texts as when it is whole, even if records are broken. Lines may still end in CRLF here.
    boundary: re.Pattern[bytes] | None = None
    # Returns the boundary to use when these fields are asked for, if a record can inherit them from an earlier one.
    boundary_for: Callable[[tuple[str, ...]], re.Pattern[bytes] | None] | None = None
    # Returns what the reader must see before any later part of a file, given the file's first bytes, on one line.
    preamble: Callable[[bytes], bytes] | None = None
    record_mark: bytes = b""  # without a boundary, a file can still be cut before a compressed stream that starts so

    def boundary_with(self, fields: tuple[str, ...]) -> re.Pattern[bytes] | None:
        """Return the boundary at which a file can be cut when these fields are read, if it has one."""
        return self.boundary_for(fields) if self.boundary_for and fields else self.boundary


def in_batches(
    read_records: Callable[[Iterable[bytes], ReadContext], Iterable[Record]],
) -> Callable[[Iterable[bytes], ReadContext], Iterator[Batch]]:
    """Turn a function that yields one record at a time into a format's reader."""

    def read(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Batch]:
        finders = [FieldFinder(name, context) for name in context.fields]
        yield from batched(read_records(blocks, context), finders)
        for finder in finders:
            finder.finish()

    return read


def batched(records: Iterable[Record], finders: Sequence[FieldFinder]) -> Iterator[Batch]:
    """Group records into batches of about a block, and keep the fields that the finders look up."""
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
                elif type(value) is list:
                    size += sum(len(str(item)) + STRING_OVERHEAD for item in value)
            if size > decoding.BLOCK_BYTES:
                break
        is_full = size > decoding.BLOCK_BYTES
        yield Batch(texts, numbers, [column for _, column in columns])


def marked_text(texts: Sequence[str] | Sequence[bytes]) -> bytes:
    """Join texts as the tokenizer takes them: UTF-8, with a mark after each text and another for its line ends."""
    joined = _joined(texts, DOCUMENT_END)
    if occurrences(DOCUMENT_END, joined) != len(texts):  # a text holds the mark itself
        joined = b"".join(_joined([text], b"").replace(DOCUMENT_END, b" ") + DOCUMENT_END for text in texts)
    for byte, mark in _RECORD_MARKS.items():  # several times faster than bytes.translate
        joined = joined.replace(byte, mark)
    return joined


def _joined(texts: Sequence[Any], end: bytes) -> bytes:
    if not texts or not isinstance(texts[0], str):
        return end.join([*texts, b""])
    try:
        return end.join([*map(str.encode, texts), b""])  # joined first, one wide character would slow them all
    except UnicodeEncodeError:  # JSON can hold half of a surrogate pair
        return SURROGATES.sub(" ", end.decode().join([*texts, ""])).encode()
