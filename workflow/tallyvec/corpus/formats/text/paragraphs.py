"""These functions join the lines of wrapped prose into paragraphs, for `corpus.document: auto`.

Each line feed within a paragraph becomes `RECORD_LINE_END`, which ends no document and keeps the lines' numbers.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tallyvec.corpus.decoding import is_blank, lines_of
from tallyvec.corpus.formats.text.wrapping import LineBreak, ends_sentence, wrap_width
from tallyvec.kernels.characters import RECORD_LINE_END

_LONG_LINE = 1000  # characters of a line that are held, at most
_LONGEST_PARAGRAPH = 100  # lines; where blank lines are rarer, they separate chapters, not paragraphs
_TOP_CHARACTERS = 2000  # these are checked first, which is enough to clear most files
_DOUBLED_SHARE = 0.95  # of the line feeds, that come in pairs in double-spaced text
_SPACES = "\t\v\f\x1c\x1d \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_STARTS_A_SPACE = np.isin(np.arange(256), [space.encode()[0] for space in _SPACES])  # by byte
_ENDS_A_SPACE = np.isin(np.arange(256), [space.encode()[-1] for space in _SPACES])
_GAP = re.compile(r"\n[^\S\n]*+\n\s*+")
_LINE_FEED = ord("\n")

JoinLines = Callable[[Iterable[bytes]], Iterator[bytes]]


def line_joiner(head: str) -> JoinLines | None:
    """Return the function that joins the lines of a file with this start, or None if it is not wrapped prose."""
    text = "\n".join(lines_of(head)) if "\r" in head else head
    is_doubled = _is_double_spaced(text[:_TOP_CHARACTERS]) and _is_double_spaced(text)
    if is_doubled:  # as when CRLF was written out again on Windows
        text = text.replace("\n\n", "\n")
    if (width := wrap_width(text)) is None:
        return None
    join: JoinLines = joined_between_blank_lines
    if not _has_blank_lines(text):
        join = functools.partial(joined_without_blank_lines, width=width)
    return (lambda blocks: join(_single_spaced(blocks))) if is_doubled else join


def _is_double_spaced(text: str) -> bool:
    return "\n\n" in text and 2 * text.count("\n\n") > _DOUBLED_SHARE * text.rstrip().count("\n")


def _has_blank_lines(head: str) -> bool:
    """Return whether blank lines separate the paragraphs."""
    return len(_GAP.findall(head.strip())) * _LONGEST_PARAGRAPH > head.count("\n")


def _single_spaced(blocks: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for block in blocks:
        text = (held + block).replace(b"\n\n", b"\n" + RECORD_LINE_END)
        held = b"\n" if text.endswith(b"\n") else b""  # the next block may start with its pair
        yield text.removesuffix(held)
    yield held


def joined_between_blank_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Put each paragraph on one line, where blank lines separate them. The text must begin at a line's start."""
    is_blank_so_far = True  # of the line that the last block left unfinished
    for block in blocks:
        codes = np.frombuffer(block, np.uint8)
        ends = np.flatnonzero((codes == _LINE_FEED) | (codes == RECORD_LINE_END[0]))
        starts = np.append(0, ends + 1)
        blank = starts[:-1] == ends
        for line in np.flatnonzero(~blank & _STARTS_A_SPACE[codes[starts[:-1]]] & _ENDS_A_SPACE[codes[ends - 1]]):
            blank[line] = is_blank(block[starts[line] : ends[line]])
        blank[:1] &= is_blank_so_far
        is_blank_so_far = (is_blank_so_far or len(ends) > 0) and is_blank(block[starts[-1] :])
        joined = codes.copy()
        joined[ends[~blank]] = RECORD_LINE_END[0]
        yield joined.tobytes()


def joined_without_blank_lines(blocks: Iterable[bytes], width: int) -> Iterator[bytes]:
    """Put each paragraph of a whole file on one line, where a short line or an indent separates them."""
    held = ""
    for block in blocks:
        *lines, open_line = (held + block.decode(errors="surrogateescape")).split("\n")
        if len(open_line) > _LONG_LINE:
            text = _joined([*lines, open_line], width) + open_line[:-_LONG_LINE]
            held = open_line[-_LONG_LINE:]
        else:  # the last whole line waits for the one after it
            text = _joined(lines, width)
            held = "\n".join([*lines[-1:], open_line])
        yield text.encode(errors="surrogateescape")
    lines = held.split("\n")
    yield (_joined(lines, width) + lines[-1]).encode(errors="surrogateescape")


def _joined(lines: Sequence[str], width: int) -> str:
    """Join all lines but the last, each followed by a line feed or by the mark that replaces one."""
    soft = RECORD_LINE_END.decode()
    return "".join(
        line + ("\n" if _ends_paragraph(line, after, width) else soft) for line, after in itertools.pairwise(lines)
    )


def _ends_paragraph(line: str, after: str, width: int) -> bool:
    if len(line) >= _LONG_LINE:
        return False
    line = line.rstrip()
    if not ends_sentence(line):
        return not line or (len(line) < width / 2 and not LineBreak(line, after).runs_on)
    is_indented = len(after) - len(after.lstrip()) > len(line) - len(line.lstrip())
    return is_indented or not LineBreak(line, after).is_forced(width)
