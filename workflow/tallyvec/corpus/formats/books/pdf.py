"""This module reads the text of a PDF with pdfium. The file is one document."""

import contextlib
import io
import re
import threading
from collections.abc import Iterator
from typing import IO, Any

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.batches import Batch, Format
from tallyvec.corpus.formats.books.broken_words import PAGE_END, with_words_joined
from tallyvec.corpus.formats.context import BadRecordError, ReadContext, too_large
from tallyvec.corpus.formats.whole_files import password_error, require_memory, size_of, whole_file
from tallyvec.errors import import_extra
from tallyvec.sizes import KB

_PDFIUM = threading.Lock()  # no two threads may be in pdfium at once, even with different files
_SIGNATURE = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-\d\.\d")
_TAIL_BYTES = 64 * KB  # the end marker is sought in these, since some servers and programs append bytes
_FILE_COPIES = 2  # pdfium keeps the objects that it has parsed, pictures among them
_WIDEST_CHARACTER = 4  # bytes, in a Python string
_BYTES_PER_CHARACTER = 24  # for the pages, the copies that joining their words makes, and the set of those words
_CONTROL = re.compile("[\0-\t\v-\x1f]")  # pdfium gives a glyph's number if the font does not say what letter it is
_LETTER = re.compile(r"[^\W\d_]")
_USE_OCR = "Give it a text layer with an OCR program such as OCRmyPDF"


def read_pdf(stream: Stream, context: ReadContext) -> Iterator[Batch]:
    try:
        pages = _pages(stream, context)
        without_text = sum(not _has_text(page) for page in pages)
        if without_text == len(pages):
            cause = "the PDF has no text that can be read: it is a scan, or its fonts do not name their letters"
            raise BadRecordError(cause, _USE_OCR)
    except BadRecordError as bad:
        context.bad_record(1, *bad.args)
        return
    if without_text > len(pages) / 2:
        context.warn(f"has no text that can be read on most of its pages, which may be scans. {_USE_OCR}.")
    yield Batch([with_words_joined(PAGE_END.join(_CONTROL.sub(" ", page) for page in pages))], [1])


def _pages(stream: Stream, context: ReadContext) -> list[str]:
    pdfium = import_extra("pypdfium2", "documents", stream.name)
    with whole_file(stream, "a PDF", errors=(pdfium.PdfiumError,)) as file:
        need = _FILE_COPIES * size_of(file)
        require_memory(need, context)
        _check_end(file)
        pages = []
        characters = 0
        with _PDFIUM, _opened(pdfium, file, stream.name) as document:
            for page in document:
                with contextlib.closing(page):
                    pages.append(page.get_textpage().get_text_range().replace("\r\n", "\n"))
                characters += len(pages[-1])
                if characters > context.settings.max_record_size:
                    raise too_large(context.settings)
                require_memory(need + _WIDEST_CHARACTER * characters, context)
        require_memory(need + _BYTES_PER_CHARACTER * characters, context)
        return pages


def _check_end(file: IO[bytes]) -> None:
    """Refuse a file that was cut short, of which pdfium may silently read the pages that are left."""
    file.seek(-min(size_of(file), _TAIL_BYTES), io.SEEK_END)
    _, marker, after = file.read().rpartition(b"%%EOF")
    if not marker or b" obj" in after:  # a file that is laid out for the web has a marker near its start too
        raise EOFError("it does not end with %%EOF")


def _opened(pdfium: Any, file: IO[bytes], name: str) -> Any:
    try:
        return contextlib.closing(pdfium.PdfDocument(file))
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise password_error(name) from None
        raise


def _has_text(page: str) -> bool:
    """Tell whether a page has more letters than glyphs of unknown meaning."""
    unknown = len(_CONTROL.findall(page))
    return len(_LETTER.findall(page)) > unknown if unknown else _LETTER.search(page) is not None


PDF = Format(
    "pdf",
    read_pdf,
    ("pdf",),
    takes="file",
    is_whole=True,
    signature=_SIGNATURE,
    unit="record",
    has_fields=False,
    slowness=30,
)
