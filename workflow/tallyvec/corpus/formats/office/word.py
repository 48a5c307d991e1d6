"""This module reads a Word file's paragraphs, as they stand once all tracked changes are accepted.

Footnotes, comments, headers and footers are in other parts of the file, which are not read.
"""

from collections.abc import Iterator

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.batches import Batch
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.corpus.formats.office.zipped_xml import (
    Attributes,
    ParserTarget,
    TextBuffer,
    open_package,
    paragraph_batches,
    parsed,
    tags,
)
from tallyvec.corpus.formats.whole_files import package_format
from tallyvec.errors import InputError

_ELEMENTS = "p r t tc tab ptab br cr sym noBreakHyphen vanish del moveFrom rt tabs rPrChange altChunk pPr"
_CHARACTERS = {"tab": " ", "ptab": " ", "sym": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


class _WordParagraphs(ParserTarget[str]):
    names = (
        tags("http://schemas.openxmlformats.org/wordprocessingml/2006/main", _ELEMENTS)
        | tags("http://purl.oclc.org/ooxml/wordprocessingml/main", _ELEMENTS)  # "Strict Open XML"
        | tags("http://schemas.openxmlformats.org/markup-compatibility/2006", "Fallback")
    )
    # These are a text box's copy for older programs, ruby readings, tab stops, and formatting before a tracked change.
    left_out = frozenset({"Fallback", "rt", "tabs", "rPrChange"})

    def __init__(self, context: ReadContext) -> None:
        super().__init__()
        self._context = context
        self._open: list[TextBuffer] = []  # a text box's paragraphs lie within another
        self._unended: set[TextBuffer] = set()  # those of them whose end was deleted
        self._carried: TextBuffer | None = None  # such a paragraph, which the next one continues
        self._deletions = 0  # that are open
        self._in_properties = self._in_text = self._is_hidden = False

    def opened(self, name: str, attributes: Attributes) -> None:
        if name == "r":
            self._is_hidden = False
        elif name == "t":
            self._in_text = True
        elif name == "p":
            self._open.append(self._carried or TextBuffer(self._context))
            self._carried = None
        elif name == "pPr":
            self._in_properties = True
        elif name in _CHARACTERS:
            self._add(_CHARACTERS[name])
        elif name == "vanish":
            self._is_hidden = {"0", "false", "off"}.isdisjoint(attributes.values())
        elif name in ("del", "moveFrom"):
            self._deletions += 1
            if self._in_properties:
                self._unended.update(self._open[-1:])
        elif name == "altChunk":
            raise InputError(
                f"{self._context.name} holds text in another format, which Word converts as it opens the file. "
                "Open it in Word, and save it again."
            )

    def closed(self, name: str) -> None:
        if name == "t":
            self._in_text = False
        elif name == "p":
            self._carried = paragraph = self._open.pop()
            if paragraph not in self._unended:
                self._end_paragraph()
            self._unended.discard(paragraph)
        elif name == "pPr":
            self._in_properties = False
        elif name in ("del", "moveFrom"):
            self._deletions -= 1
        elif name in ("tc", "r"):  # no paragraph runs on past the end of its cell or text box
            self._end_paragraph()

    def text(self, text: str) -> None:
        if self._in_text:
            self._add(text)

    def close(self) -> None:
        self._end_paragraph()

    def _add(self, text: str) -> None:
        if self._open and not self._deletions and not self._is_hidden:
            self._open[-1].add(text)

    def _end_paragraph(self) -> None:
        if self._carried:
            self.found.append(str(self._carried))
            self._carried = None


def read_docx(stream: Stream, context: ReadContext) -> Iterator[Batch]:
    with open_package(stream, "a Word file") as package:
        # Word for the web names the part document2.xml.
        paragraphs = parsed(package, r"word/document\d*\.xml", _WordParagraphs(context), context)
        yield from paragraph_batches(paragraphs, context)


DOCX = package_format("docx", read_docx, unit="paragraph", has_fields=False, slowness=50)
