"""The bytes of a plain file, or of a run of its records, to its stream of text."""

import functools
import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus import decoding
from tallyvec.corpus.containers.block_file import blocks_of
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.cut_points import CutRule, first_edge, first_record
from tallyvec.corpus.decoding import choose_encoding, first_invalid, head_text, utf8_blocks
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.catalog import FORMATS, format_of, refined
from tallyvec.corpus.formats.columnar.arrow import read_arrow
from tallyvec.corpus.formats.columnar.parquet import read_parquet
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.text.plain import undecodable
from tallyvec.corpus.formats.web.stripping import stripped
from tallyvec.corpus.reading.byte_ranges import FindEdge
from tallyvec.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parser:
    settings: CorpusConfig  # of one file
    rule: CutRule  # where the tokenizer lets plain text be cut
    room: int  # the bytes that reading Parquet or Arrow may take
    label_field: str | None = None  # the one that slices go by

    def file(self, stream: Stream, faults: Faults) -> Iterator[bytes]:
        kind = format_of(stream, self.settings)
        if kind == "parquet":
            with stream.random_access() as file:
                yield from self.cleaned(read_parquet(file, self.settings, faults, self.room), faults)
        elif kind == "arrow":
            yield from self.cleaned(read_arrow(stream, self.settings, faults, self.room), faults)
        else:
            form = refined(FORMATS[kind], stream, self.settings)
            yield from self.records(self.blocks_from_start(stream, form, faults), form, faults)

    def records(self, blocks: Iterable[bytes], form: Format, faults: Faults, preamble: bytes = b"") -> Iterator[bytes]:
        text = form.read(itertools.chain([preamble], blocks) if preamble else blocks, self.settings, faults)
        if not form.is_plain:
            return self.cleaned(text, faults)
        if faults.track:
            faults.track.plain_text(faults.known_lines_before + 1)
        text = stripped(text, self.settings, is_plain=True)
        return form.join_lines(text) if form.join_lines else text

    def cleaned(self, documents: Iterable[bytes], faults: Faults) -> Iterator[bytes]:
        text = stripped(documents, self.settings, is_plain=False)
        return faults.track.checked(text) if faults.track else text

    def blocks_from_start(self, stream: Stream, form: Format, faults: Faults) -> Iterator[bytes]:
        """What the format reads, once the file's head has been checked."""
        if form.is_raw:
            return self.blocks(stream, form)
        encoding, mark = self._encoding(stream, faults)
        stream.read(mark)
        return utf8_blocks(stream, encoding)

    def blocks(self, stream: Stream, form: Format) -> Iterator[bytes]:
        """What the format reads, from a later place in UTF-8."""
        return blocks_of(stream, decoding.BLOCK_BYTES) if form.is_raw else utf8_blocks(stream, "utf-8")

    def preamble(self, stream: Stream, form: Format) -> bytes:
        return form.preamble(head_text(stream, self.settings.encoding).encode()) if form.preamble else b""

    def edge_finder(self, form: Format) -> FindEdge:
        if form.is_plain:
            needs_whole_lines = form.join_lines or self.settings.strip or self.settings.on_bad_record == "skip"
            return functools.partial(first_edge, rule="lines" if needs_whole_lines else self.rule)
        if form.labelled_edge and self.label_field:
            return functools.partial(first_record, edge=form.labelled_edge(self.label_field))
        if form.edge:
            return functools.partial(first_record, edge=form.edge)
        return lambda window: 0 if form.record_mark and window.startswith(form.record_mark) else None

    def _encoding(self, stream: Stream, faults: Faults) -> tuple[str, int]:
        encoding, mark = choose_encoding(stream, self.settings.encoding)
        reason = "it has a byte-order mark" if mark else f"corpus.encoding is {self.settings.encoding}"
        logger.debug("%s: decoded as %s, since %s", stream.name, encoding, reason)
        if faults.skips is not None and encoding == "utf-8" and not stream.head.isascii():
            lines = [line for line in stream.head.splitlines() if line.strip()]
            bad_lines = sum(first_invalid(line) is not None for line in lines[:-1])  # the last may be cut short
            if bad_lines > len(lines) / 2:  # skipping would lose the file
                cause, remedy = undecodable(stream.head, self.settings)
                raise InputError(f"{stream.name}: in most lines {cause}. {remedy}.")
        return encoding, mark
