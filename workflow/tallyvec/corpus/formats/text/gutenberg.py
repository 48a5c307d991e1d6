"""This module reads Project Gutenberg's plain text, without the licence or the underscores that mark italics."""

import itertools
import re
from collections.abc import Iterable, Iterator

from tallyvec.corpus.containers.members import HEAD_BYTES
from tallyvec.corpus.cut_points import gathered
from tallyvec.corpus.formats.batches import Batch, Format
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.corpus.formats.gutenberg_licence import START_MARKER, TITLE_LINE, LicenceFilter
from tallyvec.corpus.formats.text.paragraphs import line_joiner
from tallyvec.corpus.formats.text.plain import read_text

# A header that starts with no title still names the project near its top. Markup and JSON may hold a book too.
_START = re.compile(rf"{TITLE_LINE}|(?![<{{])(?=(?s:.{{0,1000}})G(?:utenberg|UTENBERG))(?s:.*?)\n *{START_MARKER}")


def read_gutenberg(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Batch]:
    book = gathered(_book(blocks, context.name))
    first = next(book, b"")
    head = first.strip(b"\n")[:HEAD_BYTES].decode(errors="replace") + "\n"
    join_lines = line_joiner(head) if context.settings.document == "auto" else None
    yield from read_text(itertools.chain([first], book), context, join_lines or iter)


def _book(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    licence = None
    for block in _whole_paragraphs(gathered(blocks)):
        licence = licence or LicenceFilter(name, block)
        yield licence.kept(block).replace(b"_", b"")


def _whole_paragraphs(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Move the end of each block back to a blank line, or else to a line's end, so that no marker is cut."""
    held = b""
    for block in blocks:
        if held:
            cut = held.rfind(b"\n\n", -HEAD_BYTES) + 1 or held.rfind(b"\n", -HEAD_BYTES) + 1 or len(held)
            yield held[:cut]
            held = held[cut:]
        held += block
    yield held


GUTENBERG = Format("gutenberg", read_gutenberg, start=_START, has_fields=False, slowness=0.5, is_plain=True)
