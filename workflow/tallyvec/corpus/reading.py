"""A shard to its stream of text, whatever the format and the packing of its files."""

import json
import logging
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

from tallyvec.config import CorpusConfig
from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX, Stream, check_plain, members, unmarked_name
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.cuts import CutRule, shard_range
from tallyvec.corpus.decoding import choose_encoding, first_invalid, utf8_blocks
from tallyvec.corpus.files.access import SourceFile, open_file
from tallyvec.corpus.formats.faults import Faults, Skips
from tallyvec.corpus.formats.jsonl import read_jsonl
from tallyvec.corpus.formats.parquet import read_parquet, row_group_sizes
from tallyvec.corpus.formats.tables import read_table
from tallyvec.corpus.formats.text import read_text, undecodable
from tallyvec.corpus.shards import Layout, Shard
from tallyvec.errors import InputError
from tallyvec.kernels.characters import DOCUMENT_END

logger = logging.getLogger(__name__)

_SUFFIXES = {"jsonl": ("jsonl", "ndjson", "json", "jl"), "csv": ("csv", "tsv", "tab"), "parquet": ("parquet", "pq")}
_READERS = {"text": read_text, "jsonl": read_jsonl, "csv": read_table}
_PARQUET_START = re.compile(rb"PAR1[\x00-\x08\x15]")  # the signature, then a byte that text would not have
_JSON_OBJECT_START = re.compile(r'\{"[^"]+": ?["\d]')
_LONG_LINE = 10_000  # characters; such a line may fail to parse only because the file's head ends inside it
_HEADER_CHARACTERS = 2000  # enough to know a CSV header by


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
            if not is_utf8 or kind == "csv":
                return Layout("stream")
            return Layout(kind)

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
        start = span.start
        if start == 0:
            _, start = self._encoding(Stream(file.name, raw), skips)  # past the byte-order mark
        raw.seek(start)
        blocks = utf8_blocks(Stream(file.name, raw, limit=max(0, span.stop - start)), "utf-8")
        faults = Faults(file.name, skips, lines_before) if span.start else Faults(file.name, skips)
        yield from _READERS[shard.kind](blocks, self.settings, faults)
        if span.stop == file.size:
            yield DOCUMENT_END

    def _read_stream(self, stream: Stream, skips: Skips | None) -> Iterator[bytes]:
        kind = self._format(stream)
        faults = Faults(stream.name, skips)
        if kind == "parquet":
            with stream.random_access() as file:
                yield from read_parquet(file, self.settings, faults, self.room)
        else:
            encoding, mark = self._encoding(stream, skips)
            stream.read(mark)
            yield from _READERS[kind](utf8_blocks(stream, encoding), self.settings, faults)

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

    def _format(self, stream: Stream) -> str:
        if self.settings.format != "auto":
            return self.settings.format
        if _PARQUET_START.match(stream.head):
            logger.debug("%s: read as parquet, by its first bytes", stream.name)
            return "parquet"
        kind = format_by_name(stream.name)
        if kind == "text" and (likely := self._disguised_format(stream)):
            raise InputError(
                f"{stream.name}, line 1: this looks like {likely}, but the name says plain text. "
                f"Set corpus.format: {likely}, or corpus.format: text to count it as it stands."
            )
        logger.debug("%s: read as %s, by its name", stream.name, kind)
        return kind

    def _disguised_format(self, stream: Stream) -> str | None:
        encoding, mark = choose_encoding(stream, self.settings.encoding)
        text = stream.head[mark:].decode(encoding, "replace").lstrip()
        line = re.split("[\r\n]", text, maxsplit=1)[0]
        if line.startswith('{"'):
            return "jsonl" if _is_json_object(line) else None
        return "csv" if _is_header(line, self.settings.text_field) else None


def _is_json_object(line: str) -> bool:
    try:
        return bool(json.loads(line))
    except (ValueError, RecursionError):
        return len(line) > _LONG_LINE and _JSON_OBJECT_START.match(line) is not None


def _is_header(line: str, text_field: str) -> bool:
    start = line.strip('"')[:_HEADER_CHARACTERS].lower()
    names = re.split(r'"?[,;\t]"?', start)
    are_names = all(re.fullmatch(r"[\w-]+", name) for name in names)
    return len(names) > 1 and are_names and text_field.lower() in names
