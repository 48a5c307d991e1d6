"""A shard to its stream of text, whatever the format and the packing of its files."""

import contextlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import IO, Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.block_file import joined
from tallyvec.corpus.containers.members import HEAD_BYTES, Stream, members
from tallyvec.corpus.containers.seek_points import Entrances, entrances_of
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.containers.zstd_window import USUAL_WINDOW
from tallyvec.corpus.cut_points import CutRule
from tallyvec.corpus.files.access import SourceFile, open_file
from tallyvec.corpus.formats.bad_records import Faults, Notes
from tallyvec.corpus.formats.catalog import FORMATS
from tallyvec.corpus.formats.columnar.parquet import read_parquet
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.places import Track, Trail, occurrences
from tallyvec.corpus.reading.byte_ranges import Span
from tallyvec.corpus.reading.parsing import Parser
from tallyvec.corpus.reading.shards import Shard
from tallyvec.corpus.reading.unpacking import unpacking
from tallyvec.kernels.characters import DOCUMENT_END
from tallyvec.sizes import MB

_UNPACKED_FOR_A_MESSAGE = 16 * MB  # further into a compressed file, an error counts its lines from the shard's start


@dataclass(frozen=True)
class Reader:
    settings: CorpusConfig
    rule: CutRule  # where the tokenizer lets plain text be cut
    options: Mapping[str, Any] = field(repr=False)
    room: int = sys.maxsize  # the bytes that reading Parquet or Arrow may take
    window_room: int = USUAL_WINDOW  # and a decompressor's window
    label_field: str | None = None  # the one that slices go by

    def parser(self, file: SourceFile) -> Parser:
        return Parser(file.settings(self.settings), self.rule, self.room, self.label_field)

    def faults(self, file: SourceFile, name: str, notes: Notes, trail: Trail | None) -> Faults:
        skips = notes.skips if self.settings.on_bad_record == "skip" else None
        track = Track(trail, file.name, name) if trail else None
        return Faults(name, skips, doubts=notes.doubts, label_field=self.label_field, track=track)

    def read(self, shard: Shard, notes: Notes, trail: Trail | None = None) -> Iterator[bytes]:
        for file in shard.files:
            parser = self.parser(file)
            faults = self.faults(file, file.name, notes, trail)
            with open_file(file, self.options) as raw:
                if shard.kind == "row_groups":
                    groups = range(*shard.span)
                    yield from parser.cleaned(read_parquet(raw, parser.settings, faults, self.room, groups), faults)
                elif shard.kind == "span":
                    yield from self._read_span(shard, raw, faults, trail or Trail())
                else:
                    for member in self.members(file, Stream(file.name, raw), notes, shard.entries):
                        faults = self.faults(file, member.name, notes, trail)
                        yield from parser.file(member, faults)
                        yield file_end(faults)

    @contextlib.contextmanager
    def opened(self, shard: Shard, notes: Notes) -> Iterator[tuple[IO[bytes], Iterator[Stream]]]:
        """A shard's one file, and the plain files within it."""
        [file] = shard.files
        with open_file(file, self.options) as raw:
            yield raw, self.members(file, Stream(file.name, raw), notes, shard.entries)

    def members(self, file: SourceFile, stream: Stream, notes: Notes, entries: range | None = None) -> Iterator[Stream]:
        return members(stream, unpacking(file, file.settings(self.settings), notes, self.window_room, entries))

    def _read_span(self, shard: Shard, raw: IO[bytes], faults: Faults, trail: Trail) -> Iterator[bytes]:
        [file] = shard.files
        parser = self.parser(file)
        form = FORMATS[shard.format]
        start, stop = shard.span
        compression = container_of(raw.read(HEAD_BYTES))
        entrances = entrances_of(raw, file.name, file.size, compression, self.window_room)
        span = Span(entrances, file.size, stop - start, start // (stop - start), parser.edge_finder(form))
        if span.entrance is None:
            return
        stream = Stream(file.name, joined(span.contents()))
        if not start:
            yield from parser.records(_counted(parser.blocks_from_start(stream, form, faults), trail), form, faults)
        elif stream.head:
            if compression and start > _UNPACKED_FOR_A_MESSAGE:
                faults = replace(faults, name=f"{file.name}, in the shard from byte {span.entrance:,}")
            else:
                faults = replace(faults, lines_before=lambda: _lines(parser, form, file.name, span.before()))
            preamble = parser.preamble(_from_start(entrances, file), form) if form.preamble else b""
            yield from parser.records(_counted(parser.blocks(stream, form), trail), form, faults, preamble)
        if span.ends_the_file:
            yield file_end(faults)


def file_end(faults: Faults) -> bytes:
    if faults.if_last:
        raise faults.if_last[0]
    if faults.track:
        faults.track.end()
    return DOCUMENT_END


def _counted(blocks: Iterable[bytes], trail: Trail) -> Iterator[bytes]:
    for block in blocks:
        trail.lines += occurrences(b"\n", block)
        yield block


def _from_start(entrances: Entrances, file: SourceFile) -> Stream:
    return Stream(file.name, joined(entrances.contents(0, file.size)))


def _lines(parser: Parser, form: Format, name: str, contents: Iterator[bytes]) -> int:
    return sum(block.count(b"\n") for block in parser.blocks(Stream(name, joined(contents)), form))
