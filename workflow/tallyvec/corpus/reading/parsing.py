"""These functions run a format's reader, and join each of its batches into a block of text for the tokenizer."""

import functools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from tallyvec.corpus import decoding
from tallyvec.corpus.containers.block_file import blocks_of
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.cut_points import CutRule, first_boundary, first_record
from tallyvec.corpus.decoding import choose_encoding, first_invalid, head_text, utf8_blocks
from tallyvec.corpus.formats.batches import Batch, Format, marked_text
from tallyvec.corpus.formats.catalog import TEXT, format_of
from tallyvec.corpus.formats.context import ReadContext, undecodable
from tallyvec.corpus.formats.web.stripping import stripped
from tallyvec.corpus.reading.byte_ranges import FindBoundary
from tallyvec.corpus.reading.selecting import RecordSelector
from tallyvec.errors import InputError
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

logger = logging.getLogger(__name__)

_REPLACED_BYTES = b"\r" + DOCUMENT_END + RECORD_LINE_END  # in plain text


class TextSource(NamedTuple):
    file: str  # of the corpus
    name: str  # that file, or a member of it
    unit: str  # what its numbers count
    is_plain: bool


class TextBlock(NamedTuple):
    """A block is a batch as the tokenizer takes it: one string of UTF-8, with `DOCUMENT_END` after each record.

    Plain text has that mark only at the end of its file, and the block's one number is that of its first line.
    """

    text: bytes
    source: TextSource
    numbers: Sequence[int]
    labels: Sequence[Sequence[str | None]] = ()  # a column for each kept field, if the format has fields


def read_file(stream: Stream, context: ReadContext) -> Iterator[TextBlock]:
    """Read a whole file that has been unpacked, in whatever format it is."""
    form = format_of(stream, context.settings)
    source = stream if form.takes == "file" else blocks_from_start(stream, form, context)
    if form is TEXT and _is_small_and_clean(stream, context):  # the reader would take long to change nothing
        yield TextBlock(stream.head + DOCUMENT_END, TextSource(context.file, context.name, form.unit, True), [1])
        return
    yield from read_as(form, source, context)
    yield from end_of_file(form, context)


def _is_small_and_clean(stream: Stream, context: ReadContext) -> bool:
    """Tell whether a file's head is all of it, and is already the text that the tokenizer takes."""
    head = stream.head
    is_changed = context.settings.strip or context.settings.where
    if not stream.is_short or is_changed or any(map(head.__contains__, _REPLACED_BYTES)):
        return False
    return choose_encoding(stream, context.settings.encoding) == ("utf-8", 0) and first_invalid(head) is None


def read_as(form: Format, source: Any, context: ReadContext) -> Iterator[TextBlock]:
    """Run a format's reader on a source of the kind that `Format.takes` names. It may be only a part of a file."""
    if not form.has_fields and context.settings.where:
        context.warn(f"is in the format {form.name}, which has no fields for corpus.where to match, so it is left out.")
        return iter(())
    if context.fields and not form.has_fields and not form.is_plain:
        context.warn(
            f"is in the format {form.name}, which has no field {context.fields[0]!r}, so its text is in no slice or "
            "group. To slice by the names of files, set slices.by: path."
        )
    fields = context.needed_fields if form.has_fields else ()
    selector = RecordSelector(context, form.has_types) if fields else None
    if (form.unit, fields) != (context.unit, context.fields):  # a copy costs as much as reading a small file
        context = replace(context, unit=form.unit, fields=fields)
    origin = TextSource(context.file, context.name, form.unit, form.is_plain)
    return map(functools.partial(_as_block, origin, context, selector), form.read(source, context))


def _as_block(source: TextSource, context: ReadContext, selector: RecordSelector | None, batch: Batch) -> TextBlock:
    texts, numbers, fields = batch
    if texts and [len(column) for column in (numbers, *fields)] != [len(texts)] * (1 + len(context.fields)):
        raise RuntimeError(f"the reader of {source.name} did not give a number and every field for each text")
    if texts and selector:
        texts, numbers, fields = selector.select(batch)
    # The lines before a byte range are not known yet. They are added once all ranges of the file have been read.
    if context.lines_before and not callable(context.lines_before):
        numbers = [number + context.lines_before for number in numbers]
    if source.is_plain:
        return TextBlock(cast(bytes, texts[0]), source, numbers)
    text = b"".join(stripped([marked_text(texts)], context.settings, is_plain=False))
    return TextBlock(text, source, numbers, cast(Sequence[Sequence[str | None]], fields))


def end_of_file(form: Format, context: ReadContext) -> Iterator[TextBlock]:
    """Raise an error if the reader found the file cut short. Otherwise end the last document of plain text."""
    if context.errors_at_end:
        raise context.errors_at_end[0]
    if form.is_plain:
        yield TextBlock(DOCUMENT_END, TextSource(context.file, context.name, form.unit, is_plain=True), [1])


def blocks_from_start(stream: Stream, form: Format, context: ReadContext) -> Iterator[bytes]:
    """Check a file's encoding, and return the blocks that its format's reader takes."""
    if form.takes == "bytes":
        return later_blocks(stream, form)
    settings = context.settings
    encoding, mark = choose_encoding(stream, settings.encoding)
    reason = "it has a byte-order mark" if mark else f"corpus.encoding is {settings.encoding}"
    logger.debug("%s: decoded as %s, since %s", stream.name, encoding, reason)
    if context.is_skipping and encoding == "utf-8" and not stream.head.isascii():
        lines = [line for line in stream.head.splitlines() if line.strip()]
        bad_lines = sum(first_invalid(line) is not None for line in lines[:-1])  # the last may be cut short
        if bad_lines > len(lines) / 2:  # skipping would lose the file
            cause, remedy = undecodable(stream.head, settings)
            raise InputError(f"{stream.name}: in most lines {cause}. {remedy}.")
    stream.read(mark)
    return utf8_blocks(stream, encoding)


def later_blocks(stream: Stream, form: Format) -> Iterator[bytes]:
    """Return the blocks that a format's reader takes, from the middle of a file in UTF-8."""
    return blocks_of(stream, decoding.BLOCK_BYTES) if form.takes == "bytes" else utf8_blocks(stream, "utf-8")


def preamble_of(stream: Stream, form: Format, context: ReadContext) -> bytes:
    return form.preamble(head_text(stream, context.settings.encoding).encode()) if form.preamble else b""


def boundary_finder(form: Format, context: ReadContext, rule: CutRule) -> FindBoundary:
    """Return a function that finds where a file can be cut. `rule` says where the tokenizer lets a line be cut."""
    if form.is_plain:
        needs_whole_lines = form is not TEXT or context.settings.strip or context.is_skipping
        return functools.partial(first_boundary, rule="lines" if needs_whole_lines else rule)
    if boundary := form.boundary_with(context.needed_fields):
        return functools.partial(first_record, boundary=boundary)
    return lambda window: 0 if form.record_mark and window.startswith(form.record_mark) else None
