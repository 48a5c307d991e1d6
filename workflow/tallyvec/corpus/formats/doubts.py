"""Plain text that is read as asked, but hardly as meant: markup, a table, or hard-wrapped prose."""

import csv
import itertools
import re
from collections.abc import Sequence

from tallyvec.config import CorpusConfig

TABLE = (
    "looks like a table, and its ids and labels are counted as words. Set corpus.format: csv and "
    "corpus.text_field to the text's column: its name, or its number from 1 with corpus.header: false. "
    "To count it as it stands, set corpus.format: text."
)
WRAPPED = (
    "looks like prose that is wrapped at a fixed width, and no pair of words is counted across a line's end. "
    "Set corpus.document: paragraph."
)
MARKUP = (
    "looks like XML or HTML, and its tags and attributes are counted as words. Set corpus.strip: html to remove them. "
    "To count it as it stands, set corpus.format: text."
)

# A declaration, a tag with an attribute, or two tags and then one that closes. Not a line that starts with <unk>.
_MARKUP_START = re.compile(r"""\s*+<(?:\?xml\s|!DOCTYPE\s|\w++\s++[\w:-]++=["']|\w++>\s*+<\w++[\s>](?s:.*?)</\w)""")
_FEWEST_ROWS = 3
_MOST_ROWS = 12
_DELIMITERS = {"\t": re.compile(r"\S *\t")} | {mark: re.compile(rf"{re.escape(mark)}\S") for mark in ",;|"}
_LONGEST_LABEL = 64  # characters; an id may be a hash
_ALIKE_ROWS = 0.8  # the share of the rows that must have one number of fields

_SAMPLE = 3000  # characters, from the middle of the head: a book starts with its title and contents
_FEWEST_LINES = 6
_WIDTHS = range(40, 133)
_NARROWEST_RAGGED = 55  # a line of verse is shorter
_RAGGEDNESS = 0.2  # how far a line may be from the usual length, as a share of it
_MOST_LINES = 0.8  # the share of the lines that must reach the margin
_RUNNING_ON = 0.45  # the share that must end in a word, with no capital next; in German it is about 0.55
_FEWEST_WORD_COUNTS = 3  # generated text has so many words a line, and wrapped text so many characters
_FEWEST_PARAGRAPHS = 2
_SENTENCE_ENDS = tuple(".!?\"'\u201d\u2019»«")


def doubts_about(head: str, settings: CorpusConfig) -> list[str]:
    """Warnings on a file that starts so. They hold nothing particular to it, so that equal ones can be merged."""
    if _MARKUP_START.match(head):
        return [MARKUP] if settings.format == "auto" and "html" not in settings.strip else []
    if _is_table(head):
        return [TABLE] if settings.format == "auto" else []
    return [WRAPPED] if settings.document == "auto" and _is_wrapped(head) else []


def _is_table(head: str) -> bool:
    *lines, _ = head.split("\n" if "\n" in head else "\r", _MOST_ROWS)  # the last is the rest, or may be cut short
    lines = [line for line in lines if line.strip()]
    if len(lines) < _FEWEST_ROWS:
        return False
    for delimiter, between_fields in _DELIMITERS.items():
        is_in_rows = sum(delimiter in line for line in lines) >= _ALIKE_ROWS * len(lines)
        if is_in_rows and between_fields.search(lines[-1]) and _has_text_and_labels(_rows(lines, delimiter)):
            return True
    return False


def _rows(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    if delimiter == "\t":
        return [line.split(delimiter) for line in lines]
    try:
        return list(csv.reader(lines, delimiter=delimiter))
    except csv.Error:
        return []


def _has_text_and_labels(rows: Sequence[list[str]]) -> bool:
    widths = [len(row) for row in rows]
    width = max(widths, key=widths.count, default=0)
    alike = [row for row in rows if len(row) == width]
    if len(alike) < max(_FEWEST_ROWS, _ALIKE_ROWS * len(rows)):
        return False
    has_text = False
    has_labels = False
    for column in zip(*alike[1:], strict=True):  # the first may be a header
        cells = [cell.strip() for cell in column]
        phrases = sum(" " in cell for cell in cells)
        has_text |= phrases > len(cells) / 2
        has_labels |= not phrases and len(set(cells)) > 1 and all(0 < len(cell) <= _LONGEST_LABEL for cell in cells)
    return has_text and has_labels


def _is_wrapped(head: str) -> bool:
    start = max(0, len(head) - _SAMPLE) // 2
    lines = head[start : start + _SAMPLE].splitlines()
    if start:
        lines = lines[1:-1]
    if len(lines) <= _FEWEST_LINES or not _WIDTHS.start <= max(map(len, lines)) < _WIDTHS.stop:
        return False
    lines = [line.rstrip() for line in lines]
    breaks = [(line, after.lstrip()) for line, after in itertools.pairwise(lines) if line and after]
    running_on = sum(line[-1].isalnum() and not after[0].isupper() for line, after in breaks)
    if len(breaks) < _FEWEST_LINES or running_on < _RUNNING_ON * len(breaks):
        return False
    return _is_filled(breaks) or _is_in_ragged_paragraphs(lines, breaks)


def _is_filled(breaks: Sequence[tuple[str, str]]) -> bool:
    """As a program wraps: a line ends where the next word would not fit."""
    width = max(len(line.lstrip()) for line, _ in breaks)
    if width not in _WIDTHS:
        return False
    full = [line for line, after in breaks if len(line) + len(after.partition(" ")[0]) >= width]
    return len(full) >= _MOST_LINES * len(breaks) and len({line.count(" ") for line in full}) >= _FEWEST_WORD_COUNTS


def _is_in_ragged_paragraphs(lines: Sequence[str], breaks: Sequence[tuple[str, str]]) -> bool:
    """As a typist wraps, or a page in a proportional font: long lines, and a blank one after a sentence's end."""
    paragraphs = sum(not after and line.endswith(_SENTENCE_ENDS) for line, after in itertools.pairwise(lines))
    lengths = sorted(len(line) for line, _ in breaks)
    usual = lengths[len(lengths) // 2]
    if usual < _NARROWEST_RAGGED or paragraphs < _FEWEST_PARAGRAPHS:
        return False
    return sum(abs(length - usual) <= _RAGGEDNESS * usual for length in lengths) >= _MOST_LINES * len(lengths)
