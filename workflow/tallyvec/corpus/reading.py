"""A shard to its stream of text, whatever the format and the packing of its files."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

from tallyvec.config import CorpusConfig
from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX, Stream, check_plain, members, unmarked_name
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.cuts import CutRule, shard_range
from tallyvec.corpus.decoding import choose_encoding, utf8_blocks
from tallyvec.corpus.files.access import SourceFile, open_file
from tallyvec.corpus.formats.faults import Faults, Skips
from tallyvec.corpus.formats.jsonl import read_jsonl
from tallyvec.corpus.formats.parquet import read_parquet, row_group_sizes
from tallyvec.corpus.formats.tables import read_table
from tallyvec.corpus.formats.text import first_invalid, read_text, undecodable
from tallyvec.corpus.shards import Layout, Shard
from tallyvec.errors import InputError
from tallyvec.kernels.characters import DOCUMENT_END

_SUFFIXES = {"jsonl": ("jsonl", "ndjson", "json", "jl"), "csv": ("csv", "tsv", "tab"), "parquet": ("parquet", "pq")}
_READERS = {"text": read_text, "jsonl": read_jsonl, "csv": read_table}


def format_by_name(name: str) -> str:
    suffix = COMPRESSED_SUFFIX.sub("", unmarked_name(name)).rpartition(".")[2].lower()
    return next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes), "text")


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
            if (kind := self._format(stream)) == "parquet":
                return Layout("row_groups", row_group_sizes(raw, file.name))
            is_utf8 = choose_encoding(stream, self.settings.encoding)[0] == "utf-8"
            return Layout(kind if is_utf8 and kind != "csv" else "stream")

    def read(self, shard: Shard, skips: Skips) -> Iterator[bytes]:
        counted = skips if self.settings.on_bad_record == "skip" else None
        for file in shard.files:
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
        start = span.start or self._encoding(Stream(file.name, raw), skips)[1]
        raw.seek(start)
        blocks = utf8_blocks(Stream(file.name, raw, limit=max(0, span.stop - start)), "utf-8")
        yield from _READERS[shard.kind](
            blocks, self.settings, Faults(file.name, skips, lines_before if span.start else int)
        )
        if span.stop == file.size:
            yield DOCUMENT_END

    def _read_stream(self, stream: Stream, skips: Skips | None) -> Iterator[bytes]:
        kind, faults = self._format(stream), Faults(stream.name, skips)
        if kind == "parquet":
            with stream.random_access() as file:
                yield from read_parquet(file, self.settings, faults, self.room)
        else:
            encoding, mark = self._encoding(stream, skips)
            stream.read(mark)
            yield from _READERS[kind](utf8_blocks(stream, encoding), self.settings, faults)

    def _encoding(self, stream: Stream, skips: Skips | None) -> tuple[str, int]:
        encoding, mark = choose_encoding(stream, self.settings.encoding)
        if skips is not None and encoding == "utf-8" and not stream.head.isascii():
            lines = [line for line in stream.head.splitlines() if line.strip()]
            if 2 * sum(first_invalid(line) is not None for line in lines[:-1]) > len(lines):
                cause, remedy = undecodable(stream.head[:4000], self.settings)  # skipping would lose the file
                raise InputError(f"{stream.name}: in most lines {cause}. {remedy}.")
        return encoding, mark

    def _format(self, stream: Stream) -> str:
        if self.settings.format != "auto":
            return self.settings.format
        if re.match(rb"PAR1[\x00-\x08\x15]", stream.head):
            return "parquet"
        kind = format_by_name(stream.name)
        if kind == "text" and (likely := self._disguised_format(stream)):
            raise InputError(
                f"{stream.name}, line 1: this looks like {likely}, but the name says plain text. "
                f"Set corpus.format: {likely}, or corpus.format: text to count it as it stands."
            )
        return kind

    def _disguised_format(self, stream: Stream) -> str | None:
        encoding, mark = choose_encoding(stream, self.settings.encoding)
        line = re.split("[\r\n]", stream.head[mark:].decode(encoding, "replace").lstrip(), maxsplit=1)[0]
        if line.startswith('{"'):
            try:
                return "jsonl" if json.loads(line) else None
            except (ValueError, RecursionError):
                return "jsonl" if len(line) > 10_000 and re.match(r'\{"[^"]+": ?["\d]', line) else None
        names = re.split(r'"?[,;\t]"?', line.strip('"')[:2000].lower())
        is_header = len(names) > 1 and all(re.fullmatch(r"[\w-]+", name) for name in names)
        return "csv" if is_header and self.settings.text_field.lower() in names else None
