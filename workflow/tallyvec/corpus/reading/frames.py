"""A file that only one task can unpack, as frames that any task can parse.

A frame is bytes, or an `Excerpt` that says what the bytes after it are.
"""

import functools
import itertools
import json
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO, Literal

import msgspec

from tallyvec.corpus.containers.block_file import blocks_of, joined
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.cut_points import WINDOW, first_edge, sliced
from tallyvec.corpus.files.source import SourceFile
from tallyvec.corpus.formats.bad_records import Faults, Notes
from tallyvec.corpus.formats.catalog import FORMATS, format_of, refined
from tallyvec.corpus.formats.places import Member, Places, Trail, occurrences
from tallyvec.corpus.reading.byte_ranges import FindEdge
from tallyvec.corpus.reading.shard_text import Reader, file_end
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

_WHOLE_FILE_BYTES = 1 << 21
_PREFIX = struct.Struct("<?I")  # whether a frame is an excerpt, and its length


@dataclass(frozen=True)
class Excerpt:
    # A small file as it is, some records in UTF-8, the end that follows a file's last records, or what records gave.
    holds: Literal["file", "records", "end", "text"]
    name: str = ""
    format: str = ""
    preamble: bytes = b""
    lines_before: int = 0
    places: bytes = b""  # that a text adds to the trail, as JSON


Frame = Excerpt | bytes


class Cutter:
    """Turns files into frames, with None between two pieces of about `piece_bytes`."""

    def __init__(self, reader: Reader, file: SourceFile, notes: Notes, piece_bytes: int) -> None:
        self._reader = reader
        self._file = file
        self._parser = reader.parser(file)
        self._notes = notes
        self._piece_bytes = piece_bytes
        self._size = 0

    def frames(self, members: Iterable[Stream]) -> Iterator[Frame | None]:
        for member in members:
            if self._size >= self._piece_bytes:
                self._size = 0
                yield None
            yield from self._frames_of(member)

    def _frames_of(self, member: Stream) -> Iterator[Frame | None]:
        parser = self._parser
        trail = Trail()
        faults = self._reader.faults(self._file, member.name, self._notes, trail)
        small = min(_WHOLE_FILE_BYTES, self._piece_bytes)
        if len(content := member.peek(small)) < small:
            self._size += len(content)
            yield from (Excerpt("file", member.name), content)
            return
        form = FORMATS.get(format_of(member, parser.settings))
        form = form and refined(form, member, parser.settings)
        if form and form.edge:
            excerpt = Excerpt("records", member.name, form.name, parser.preamble(member, form))
            yield from self._cut(excerpt, parser.blocks_from_start(member, form, faults), parser.edge_finder(form))
            yield from (Excerpt("end", member.name), DOCUMENT_END)
        else:
            find_edge = functools.partial(first_edge, rule=parser.rule, marked=True)
            frames = self._cut(Excerpt("text"), parser.file(member, faults), find_edge)
            yield from _with_places(_ended(frames, faults), trail)

    def _cut(self, excerpt: Excerpt, blocks: Iterable[bytes], find_edge: FindEdge) -> Iterator[Frame | None]:
        yield replace(excerpt, preamble=b"")
        lines = 0
        for block in sliced(blocks):
            while (cut := self._cut_in(block, find_edge)) is not None:
                lines += block.count(b"\n", 0, cut)
                yield from (block[:cut], None, replace(excerpt, lines_before=lines))
                block = block[cut:]
                self._size = 0
            lines += occurrences(b"\n", block)
            self._size += len(block)
            yield block

    def _cut_in(self, block: bytes, find_edge: FindEdge) -> int | None:
        """The first edge past the piece's size."""
        for start in range(max(0, self._piece_bytes - self._size), len(block), WINDOW):
            if (edge := find_edge(block[start : start + WINDOW])) is not None:
                return start + edge
        return None


def _ended(frames: Iterable[Frame | None], faults: Faults) -> Iterator[Frame | None]:
    yield from frames
    yield file_end(faults)


def _with_places(frames: Iterable[Frame | None], trail: Trail) -> Iterator[Frame | None]:
    """Each block of text after the places in it. One that runs over a cut is in both pieces."""
    is_told = False  # the place of the open text, in this piece
    for frame in frames:
        if frame is None:
            is_told = False
            yield None
        elif isinstance(frame, bytes) and frame:
            ends = occurrences(DOCUMENT_END, frame)
            open_text = frame.rpartition(DOCUMENT_END)[2]
            places = trail.first(ends + bool(open_text))[is_told:]
            yield from (Excerpt("text", places=_packed(places)), frame)
            trail.drop(ends)
            trail.pass_lines(occurrences(b"\n", open_text) + occurrences(RECORD_LINE_END, open_text))
            is_told = bool(open_text)


def _packed(places: Places) -> bytes:
    members = [(member, len(list(run))) for member, run in itertools.groupby(places.members)]
    return json.dumps([members, places.numbers, places.labels]).encode()


def _unpacked(packed: bytes) -> Places:
    runs, numbers, labels = json.loads(packed)
    members = itertools.chain.from_iterable([Member(*member)] * count for member, count in runs)
    return Places(list(members), numbers, labels)


def encoded(frame: Frame) -> tuple[bytes, bytes]:
    """A prefix, and what follows it."""
    body = msgspec.msgpack.encode(frame) if isinstance(frame, Excerpt) else frame
    return _PREFIX.pack(isinstance(frame, Excerpt), len(body)), body


def parsed(
    piece: IO[bytes], reader: Reader, file: SourceFile, notes: Notes, trail: Trail | None = None
) -> Iterator[bytes]:
    """The stream of text of encoded frames."""
    parser = reader.parser(file)
    faults = reader.faults(file, file.name, notes, trail)
    for (_, excerpt), frames in itertools.groupby(_decoded(piece), key=lambda frame: frame[:2]):
        blocks = (block for _, _, block in frames)
        if excerpt.holds == "text":
            if trail:
                trail.add(_unpacked(excerpt.places))
            yield from blocks
        elif excerpt.holds == "end":  # it is in one piece with the records before it
            yield file_end(faults)
        elif excerpt.holds == "file":
            faults = reader.faults(file, excerpt.name, notes, trail)
            yield from parser.file(Stream(excerpt.name, joined(blocks), unpacked=True), faults)
            yield file_end(faults)
        else:
            faults = replace(reader.faults(file, excerpt.name, notes, trail), lines_before=excerpt.lines_before)
            yield from parser.records(filter(None, blocks), FORMATS[excerpt.format], faults, excerpt.preamble)


def _decoded(piece: IO[bytes]) -> Iterator[tuple[int, Excerpt, bytes]]:
    """Each block, after its excerpt and the number of that."""
    number = 0
    for prefix in blocks_of(piece, _PREFIX.size):
        is_excerpt, length = _PREFIX.unpack(prefix)
        if is_excerpt:
            number += 1
            excerpt = msgspec.msgpack.decode(piece.read(length), type=Excerpt)
        else:
            yield number, excerpt, piece.read(length)
