"""A shard to its stream of text, whatever the format and the packing of its files."""

import logging
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import IO, Any

from tallyvec.config import CorpusConfig
from tallyvec.corpus.containers.members import Stream, check_plain, members
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.cuts import CutRule, shard_range
from tallyvec.corpus.decoding import choose_encoding, first_invalid, utf8_blocks
from tallyvec.corpus.files.access import SourceFile, open_file
from tallyvec.corpus.formats.arrow import read_arrow
from tallyvec.corpus.formats.catalog import FORMATS, format_of
from tallyvec.corpus.formats.cleaning import stripped
from tallyvec.corpus.formats.faults import Faults, Skips
from tallyvec.corpus.formats.parquet import read_parquet, row_group_sizes
from tallyvec.corpus.formats.text import undecodable
from tallyvec.corpus.shards import Layout, Shard
from tallyvec.errors import InputError
from tallyvec.kernels.characters import DOCUMENT_END

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reader:
    settings: CorpusConfig
    rule: CutRule  # where the tokenizer lets plain text be cut
    options: Mapping[str, Any] = field(repr=False)
    room: int = sys.maxsize  # the bytes that reading Parquet may take

    def layout(self, file: SourceFile) -> Layout:
        """How a large file can be shared among tasks."""
        with open_file(file, self.options) as raw:
            stream = Stream(file.name, raw)
            if container_of(stream.head) or not raw.seekable():
                return Layout("stream")
            check_plain(stream)
            if (kind := format_of(stream, self.settings)) == "arrow":
                return Layout("stream")
            if kind == "parquet":
                return Layout("row_groups", row_group_sizes(raw, file.name))
            is_utf8 = choose_encoding(stream, self.settings.encoding)[0] == "utf-8"
            if not is_utf8 or kind not in ("text", "jsonl"):
                return Layout("stream")
            return Layout(kind)

    def read(self, shard: Shard, skips: Skips) -> Iterator[bytes]:
        common = self
        counted = skips if self.settings.on_bad_record == "skip" else None
        for file in shard.files:
            self = replace(common, settings=file.settings(common.settings))
            with open_file(file, self.options) as raw:
                if shard.kind == "row_groups":
                    faults = Faults(file.name, counted)
                    yield from read_parquet(raw, self.settings, faults, self.room, range(*shard.span))
                elif shard.kind in ("text", "jsonl"):
                    yield from self._read_range(file, raw, shard, counted)
                else:
                    for member in members(Stream(file.name, raw)):
                        yield from self._read_stream(member, counted)
                        yield DOCUMENT_END

    def _read_range(self, file: SourceFile, raw: IO[bytes], shard: Shard, skips: Skips | None) -> Iterator[bytes]:
        def lines_before() -> int:
            raw.seek(0)
            return sum(block.count(b"\n") for block in utf8_blocks(Stream(file.name, raw, limit=span.start), "utf-8"))

        step = shard.span[1] - shard.span[0]
        rule = "lines" if shard.kind == "jsonl" or skips is not None else self.rule  # records stay whole
        span = shard_range(raw, file.size, step, shard.span[0] // step, rule)
        if not span:
            return
        raw.seek(0)
        start = span.start
        if start == 0:
            _, start = self._encoding(Stream(file.name, raw), skips)  # past the byte-order mark
        raw.seek(start)
        blocks = utf8_blocks(Stream(file.name, raw, limit=max(0, span.stop - start)), "utf-8")
        faults = Faults(file.name, skips, lines_before) if span.start else Faults(file.name, skips)
        yield from FORMATS[shard.kind].read(blocks, self.settings, faults)
        if span.stop == file.size:
            yield DOCUMENT_END

    def _read_stream(self, stream: Stream, skips: Skips | None) -> Iterator[bytes]:
        kind = format_of(stream, self.settings)
        faults = Faults(stream.name, skips)
        yield from stripped(self._parse(stream, kind, faults), self.settings, faults, kind == "text")

    def _parse(self, stream: Stream, kind: str, faults: Faults) -> Iterator[bytes]:
        skips = faults.skips
        if kind == "parquet":
            with stream.random_access() as file:
                yield from read_parquet(file, self.settings, faults, self.room)
        elif kind == "arrow":
            yield from read_arrow(stream, self.settings, faults, self.room)
        elif FORMATS[kind].is_raw:
            yield from FORMATS[kind].read(iter(lambda: stream.read(1 << 19), b""), self.settings, faults)
        else:
            encoding, mark = self._encoding(stream, skips)
            stream.read(mark)
            yield from FORMATS[kind].read(utf8_blocks(stream, encoding), self.settings, faults)

    def _encoding(self, stream: Stream, skips: Skips | None) -> tuple[str, int]:
        encoding, mark = choose_encoding(stream, self.settings.encoding)
        reason = "it has a byte-order mark" if mark else f"corpus.encoding is {self.settings.encoding}"
        logger.debug("%s: decoded as %s, since %s", stream.name, encoding, reason)
        if skips is not None and encoding == "utf-8" and not stream.head.isascii():
            lines = [line for line in stream.head.splitlines() if line.strip()]
            bad_lines = sum(first_invalid(line) is not None for line in lines[:-1])  # the last may be cut short
            if bad_lines > len(lines) / 2:  # skipping would lose the file
                cause, remedy = undecodable(stream.head, self.settings)
                raise InputError(f"{stream.name}: in most lines {cause}. {remedy}.")
        return encoding, mark
