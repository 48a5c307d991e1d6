"""A shard reader yields a shard as blocks of text, whatever the format and the compression of its files."""

import functools
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import IO, Any

from tallyvec.config.keys import Config, CorpusConfig
from tallyvec.corpus.containers.block_file import joined
from tallyvec.corpus.containers.decompression import DEFAULT_ZSTD_WINDOW
from tallyvec.corpus.containers.members import HEAD_BYTES, Stream, UnpackOptions, members
from tallyvec.corpus.containers.seek_points import seek_points_of
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.cut_points import CutRule
from tallyvec.corpus.decoding import occurrences
from tallyvec.corpus.files.archive_members import MemberChoice
from tallyvec.corpus.files.listing import Listing, Reason
from tallyvec.corpus.files.open_file import open_file
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.catalog import all_formats
from tallyvec.corpus.formats.context import Notes, ReadContext, WarnedFiles
from tallyvec.corpus.reading import parsing
from tallyvec.corpus.reading.byte_ranges import ByteRange
from tallyvec.corpus.reading.parsing import TextBlock
from tallyvec.corpus.reading.shards import Shard
from tallyvec.sizes import MB

_UNPACKED_FOR_A_MESSAGE = 16 * MB  # further into a compressed file, an error counts its lines from the shard's start
_LEFT_OUT_WARNINGS = {
    Reason.METADATA: "holds a dataset's metadata, such as a README or dataset_info.json, which was left out.",
    Reason.UNLISTED: "holds files that their dataset's own list does not name, which were left out.",
}


@dataclass(frozen=True)
class ShardReader:
    settings: CorpusConfig
    cut_rule: CutRule  # where the tokenizer lets plain text be cut
    options: Mapping[str, Any] = field(repr=False)
    fields: tuple[str, ...] = ()  # to read beside the text
    memory: int = sys.maxsize  # the bytes that a binary format's reader may take
    window_memory: int = DEFAULT_ZSTD_WINDOW  # the bytes that a decompressor's window may take
    field_keys: Mapping[str, str] = field(default_factory=dict)  # the config key that names each field

    @classmethod
    def of(cls, config: Config, cut_rule: CutRule) -> "ShardReader":
        return cls(config.corpus, cut_rule, config.corpus_options, config.kept_fields, field_keys=config.field_keys)

    def context(self, file: SourceFile, name: str, notes: Notes) -> ReadContext:
        """Return the context for reading a file, or its member of this name."""
        settings = file.settings(self.settings)
        return ReadContext(name, settings, self.fields, notes, self.memory, file=file.name, field_keys=self.field_keys)

    def read(self, shard: Shard, notes: Notes) -> Iterator[TextBlock]:
        for file in shard.files:
            with open_file(file, self.options) as raw:
                if shard.kind == "row_groups":
                    from tallyvec.corpus.formats.columnar.parquet import PARQUET, read_row_groups

                    form = replace(PARQUET, read=functools.partial(read_row_groups, groups=range(*shard.span)))
                    yield from parsing.read_as(form, raw, self.context(file, file.name, notes))
                elif shard.kind == "span":
                    yield from self._read_byte_range(shard, raw, self.context(file, file.name, notes))
                else:
                    for member in self.members(file, Stream(file.name, raw), notes, shard.entries):
                        yield from parsing.read_file(member, self.context(file, member.name, notes))

    def members(self, file: SourceFile, stream: Stream, notes: Notes, entries: range | None = None) -> Iterator[Stream]:
        """Unpack a file into the plain files within it, and note what was left out."""
        if stream.container is None:
            return members(stream)

        def report(listing: Listing) -> None:
            for reason in sorted(_LEFT_OUT_WARNINGS.keys() & {each.reason for each in listing.left_out}):
                notes.warnings.setdefault(_LEFT_OUT_WARNINGS[reason], WarnedFiles(file.name, files=1))
            if listing.exclusions:
                notes.excluding = sorted(listing.exclusions.used.union(notes.excluding))

        choice = MemberChoice(dict(file.overrides).get("exclude", ()), report)
        encoding = file.settings(self.settings).encoding
        return members(stream, UnpackOptions(self.window_memory, entries, choice, encoding))

    def _read_byte_range(self, shard: Shard, raw: IO[bytes], context: ReadContext) -> Iterator[TextBlock]:
        [file] = shard.files
        form = all_formats()[shard.format]
        start, stop = shard.span
        compression = container_of(raw.read(HEAD_BYTES))
        seek_points = seek_points_of(raw, file.name, file.size, compression, self.window_memory)
        find_boundary = parsing.boundary_finder(form, context, self.cut_rule)
        own = ByteRange(seek_points, file.size, stop - start, start // (stop - start), find_boundary)
        if own.seek_point is None:
            return

        def as_stream(contents: Iterable[bytes]) -> Stream:
            return Stream(file.name, joined(contents))

        def lines_before() -> int:
            return sum(block.count(b"\n") for block in parsing.later_blocks(as_stream(own.before()), form))

        stream = as_stream(own.contents())
        if not start:
            blocks = _counted(parsing.blocks_from_start(stream, form, context), context)
            yield from parsing.read_as(form, blocks, context)
        elif stream.head:
            blocks = _counted(parsing.later_blocks(stream, form), context)
            if form.preamble:
                preamble = parsing.preamble_of(as_stream(seek_points.contents(0, file.size)), form, context)
                blocks = itertools.chain([preamble] if preamble else [], blocks)
            if compression and start > _UNPACKED_FOR_A_MESSAGE:
                context = replace(context, place=f"{file.name}, in the shard from byte {own.seek_point:,}")
            else:
                context = replace(context, lines_before=lines_before)
            yield from parsing.read_as(form, blocks, context)
        if own.ends_the_file:
            yield from parsing.end_of_file(form, context)


def _counted(blocks: Iterable[bytes], context: ReadContext) -> Iterator[bytes]:
    for block in blocks:
        context.notes.lines += occurrences(b"\n", block)
        yield block
