"""A stream is a file that only one task can unpack. That task cuts it into pieces, which any task can tokenize.

A piece is a sequence of frames, each of which is a header and some bytes. Parsing is left to the piece's task wherever
the format allows.
"""

import itertools
import json
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import IO, Literal, NamedTuple

from tallyvec.corpus.containers.block_file import blocks_of, joined
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.containers.seek_points import WINDOW
from tallyvec.corpus.cut_points import sliced
from tallyvec.corpus.decoding import occurrences
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.batches import Format
from tallyvec.corpus.formats.catalog import all_formats, format_of
from tallyvec.corpus.formats.context import Notes, ReadContext
from tallyvec.corpus.formats.text.plain import count_lines
from tallyvec.corpus.reading import parsing
from tallyvec.corpus.reading.byte_ranges import FindBoundary
from tallyvec.corpus.reading.parsing import TextBlock, TextSource
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

_WHOLE_FILE_BYTES = 1 << 21
_LENGTHS = struct.Struct("<QQ")  # of a frame's header and of its bytes
_RECORD_END = re.compile(DOCUMENT_END)
_LINE_END = re.compile(b"[\n%b]" % RECORD_LINE_END)


class FrameHeader(NamedTuple):
    """A header says what a frame's bytes are.

    Those of a "file" are a whole small file, and those of "records" are unparsed UTF-8. An "end" is empty, and follows
    a file's last records. A "text" is a `TextBlock`, of a format that cannot be cut before it is parsed.
    """

    kind: Literal["file", "records", "end", "text"]
    name: str
    format: str = ""
    lines_before: int = 0  # of records
    numbers: Sequence[int] = ()  # of a text
    labels: Sequence[Sequence[str | None]] = ()


Frame = tuple[FrameHeader, bytes]


class PieceCutter:
    """A cutter divides the members of one file into pieces of about `piece_bytes`."""

    def __init__(self, reader: ShardReader, file: SourceFile, notes: Notes, piece_bytes: int) -> None:
        self._reader = reader
        self._file = file
        self._notes = notes
        self._piece_bytes = piece_bytes
        self._number = 0  # of the piece that the latest frame is in
        self._space = piece_bytes  # that is left in it

    def pieces(self, members: Iterable[Stream]) -> Iterator[Iterator[bytes]]:
        """Yield each piece as the bytes to store. It must be read before the next is asked for."""
        frames = itertools.chain.from_iterable(map(self._frames_of, members))
        for _, piece in itertools.groupby(frames, key=lambda _: self._number):
            yield itertools.chain.from_iterable(itertools.starmap(_encoded, piece))

    def _next_piece(self) -> None:
        self._number += 1
        self._space = self._piece_bytes

    def _frames_of(self, member: Stream) -> Iterator[Frame]:
        if self._space <= 0:
            self._next_piece()
        small = min(_WHOLE_FILE_BYTES, self._piece_bytes)
        if len(content := member.peek(small)) < small:
            self._space -= len(content)
            yield FrameHeader("file", member.name), content
            return
        context = self._reader.context(self._file, member.name, self._notes)
        form = format_of(member, context.settings)
        if form.boundary_with(context.needed_fields):
            yield from self._unparsed(member, form, context)
        else:
            for block in parsing.read_file(member, context):
                yield from self._parsed(block, form.name)

    def _unparsed(self, member: Stream, form: Format, context: ReadContext) -> Iterator[Frame]:
        """Yield a file's bytes as frames, and start each new piece at a record boundary."""
        header = FrameHeader("records", member.name, form.name)
        preamble = parsing.preamble_of(member, form, context)
        find_boundary = parsing.boundary_finder(form, context, self._reader.cut_rule)
        lines = 0
        for block in sliced(parsing.blocks_from_start(member, form, context)):
            while (cut := self._cut_in(block, find_boundary)) is not None:
                yield header, block[:cut]
                self._next_piece()
                lines += block.count(b"\n", 0, cut)
                header = header._replace(lines_before=lines)
                yield header, preamble
                block = block[cut:]
            lines += occurrences(b"\n", block)
            self._space -= len(block)
            yield header, block
        yield FrameHeader("end", member.name, form.name), b""

    def _cut_in(self, block: bytes, find_boundary: FindBoundary) -> int | None:
        """Return the first boundary at which the piece is full."""
        for start in range(max(0, self._space), len(block), WINDOW):
            if (boundary := find_boundary(block[start : start + WINDOW])) is not None:
                return start + boundary
        return None

    def _parsed(self, block: TextBlock, form: str) -> Iterator[Frame]:
        """Yield a block of text as frames, and start each new piece after a record, or a line of plain text."""
        text, source, numbers, labels = block
        end = _LINE_END if source.is_plain else _RECORD_END
        while text:
            found = end.search(text, max(0, self._space))
            head, text = (text[: found.end()], text[found.end() :]) if found else (text, b"")
            count = 1 if source.is_plain else occurrences(DOCUMENT_END, head)
            yield FrameHeader("text", source.name, form, 0, numbers[:count], [each[:count] for each in labels]), head
            numbers = [numbers[0] + count_lines(head)] if source.is_plain else numbers[count:]
            labels = [each[count:] for each in labels]
            self._space -= len(head)
            if found:
                self._next_piece()


def read_piece(piece: IO[bytes], reader: ShardReader, file: SourceFile, notes: Notes) -> Iterator[TextBlock]:
    """Read a stored piece of a file as blocks of text."""
    context = reader.context(file, file.name, notes)
    for header, frames in itertools.groupby(_decoded(piece), key=itemgetter(0)):
        contents = map(itemgetter(1), frames)
        if header.kind == "file":
            for content in contents:
                member = Stream(header.name, joined([content]), unpacked=True)
                yield from parsing.read_file(member, reader.context(file, header.name, notes))
            continue
        form = all_formats()[header.format]
        if header.kind == "records":
            context = replace(reader.context(file, header.name, notes), lines_before=header.lines_before)
            yield from parsing.read_as(form, filter(None, contents), context)
        elif header.kind == "end":  # it is always in the same piece as the last records
            yield from parsing.end_of_file(form, context)
        else:
            source = TextSource(file.name, header.name, form.unit, form.is_plain)
            yield from (TextBlock(text, source, header.numbers, header.labels) for text in contents)


def _encoded(header: FrameHeader, content: bytes) -> tuple[bytes, bytes]:
    encoded = json.dumps(header, default=list).encode()  # unlike msgspec, it takes the lone surrogates of a file's name
    return _LENGTHS.pack(len(encoded), len(content)) + encoded, content


def _decoded(piece: IO[bytes]) -> Iterator[Frame]:
    for lengths in blocks_of(piece, _LENGTHS.size):
        header, content = map(piece.read, _LENGTHS.unpack(lengths))
        yield FrameHeader(*json.loads(header)), content
