"""This module removes the header and the licence that Project Gutenberg puts around a book, in any of its editions."""

import re

from tallyvec.errors import InputError
from tallyvec.sizes import KB, format_size

LONGEST_LICENCE = 64 * KB  # a licence has about 20 kB, and the header of a book that follows it up to 15 kB

# A marker need not start a line, since HTML's text keeps no line ends. A long title wraps onto further lines.
_REST_OF_MARKER = r" OF TH(?:E|IS) (?:COPYRIGHTED )?PROJECT GUTENBERG(?:[^*]{0,300}\*{3,}|.{0,300})"
# Until about 2002, the licence was called the "small print", and mostly stood before the book.
START_MARKER = (
    rf"\*(?:\*\* ?START{_REST_OF_MARKER}"
    r"|(?:END[* ]THE )?SMALL PRINT!.{0,80}?\*END\*+"
    r'|\*+ +SMALL PRINT! FOR .{0,80}\s+\["Small Print" V[\d.]+\])'
)
TITLE_LINE = rf"[\s*]*(?:The )?Project Gutenberg(?:'s| (?i:e-?(?:book|text)))|\s*{START_MARKER}"
_TITLE_LINE = re.compile(TITLE_LINE.encode())
_START = re.compile(START_MARKER.encode())
_END = re.compile(rf"\*\*\*(?: ?END{_REST_OF_MARKER}|START\*\*(?:THE)? SMALL PRINT)".encode())
# This line does not start the licence, since a collected edition has it after each volume.
_LAST_LINE = re.compile(
    rb"E(?:nd of|ND OF) (?i:(?:the |this )?Project Gutenberg)[^*\n]{0,200}(?:\n[^*\n]{1,80}$)?", re.M
)
_SHAKESPEARE_NOTICE = re.compile(rb"<<THIS ELECTRONIC VERSION OF[^>]{0,1000}>>")  # it follows every act


def is_gutenberg(text: bytes) -> bool:
    """Tell whether a text starts as a book from Project Gutenberg does."""
    return _TITLE_LINE.match(text) is not None


class LicenceFilter:
    """A filter is given a file's text in order, and keeps what lies between a start marker and an end marker.

    The file may hold several books. Line ends are always kept, so that lines keep their numbers.
    """

    def __init__(self, name: str, head: bytes) -> None:
        self._name = name
        start = _START.search(head, 0, LONGEST_LICENCE)
        # Someone may have removed the header, and the small print may follow the book.
        self._is_in_book = not start or _LAST_LINE.search(head, 0, start.start()) is not None
        self._removed = 0  # bytes since the last marker

    def kept(self, text: bytes) -> bytes:
        """Return the book's share of the next text, which must not end within a marker."""
        parts = []
        at = 0
        while marker := (_END if self._is_in_book else _START).search(text, at):
            parts += [self._filtered(text[at : marker.start()]), _line_ends(marker)]
            self._is_in_book = not self._is_in_book
            self._removed = 0
            at = marker.end()
        return b"".join([*parts, self._filtered(text[at:])])

    def _filtered(self, text: bytes) -> bytes:
        if self._is_in_book:
            for notice in (_START, _LAST_LINE, _SHAKESPEARE_NOTICE):
                text = notice.sub(_line_ends, text)
            return text
        self._removed += len(text)
        if self._removed > LONGEST_LICENCE:
            raise InputError(
                f"{self._name} has over {format_size(LONGEST_LICENCE)} of text after the end of a Project Gutenberg "
                "book, which is more than its licence. Put that text in a file of its own. To count all of a plain "
                "text file as it stands, set corpus.format: text."
            )
        return b"\n" * text.count(b"\n")


def _line_ends(found: re.Match[bytes]) -> bytes:
    return b"\n" * found[0].count(b"\n")
