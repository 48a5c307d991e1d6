"""This module reads plain text. It passes on large blocks of bytes, and runs no Python for each line."""

from collections.abc import Iterable, Iterator

from tallyvec.corpus.decoding import first_invalid, occurrences
from tallyvec.corpus.formats.batches import Batch
from tallyvec.corpus.formats.context import ReadContext, undecodable
from tallyvec.corpus.formats.text.paragraphs import JoinLines
from tallyvec.corpus.formats.web.stripping import stripped
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END


def read_text(blocks: Iterable[bytes], context: ReadContext, join_lines: JoinLines = iter) -> Iterator[Batch]:
    """Yield each block of lines, cleaned and numbered by its first line."""
    line = 1
    before = b""  # a block's lines are counted only if another follows, which in a small file none does
    for block in join_lines(stripped(_decodable(blocks, context), context.settings, is_plain=True)):
        line += count_lines(before) if before else 0
        yield Batch([block], [line])
        before = block


def count_lines(text: bytes) -> int:
    """Count the line ends in plain text, including those that were marked as ending no document."""
    return occurrences(b"\n", text) + occurrences(RECORD_LINE_END, text)


def _decodable(blocks: Iterable[bytes], context: ReadContext) -> Iterator[bytes]:
    """Treat a line that does not decode as a bad record. A skipped one keeps its number, and ends no paragraph."""
    longest = context.settings.max_record_size
    line = 1
    continues_line = False
    for block in _whole_lines(blocks, longest) if context.is_skipping else blocks:
        next_line = line + occurrences(b"\n", block)
        is_open = not block.endswith(b"\n")
        block = block.replace(DOCUMENT_END, b" ").replace(RECORD_LINE_END, b" ")
        if (at := first_invalid(block)) is not None:
            cause, remedy = undecodable(block, context.settings, at)
            kept = []
            for number, text in enumerate(block.splitlines(keepends=True), line):
                if first_invalid(text) is None:
                    kept.append(text)
                elif context.is_skipping and (len(text) > longest or (continues_line and number == line)):
                    raise context.error(number, f"{cause}, in a line too long to skip", remedy)
                else:
                    context.bad_record(number, cause, remedy)
                    kept.append(RECORD_LINE_END)
            block = b"".join(kept)
        line = next_line
        continues_line = is_open
        yield block


def _whole_lines(blocks: Iterable[bytes], longest: int) -> Iterator[bytes]:
    """Cut the blocks at line ends, or within a line once it is over `longest` bytes."""
    held = b""
    for block in blocks:
        held += block
        cut = held.rfind(b"\n") + 1
        if len(held) - cut > longest:
            cut = len(held)
        if cut:
            yield held[:cut]
            held = held[cut:]
    if held:
        yield held
