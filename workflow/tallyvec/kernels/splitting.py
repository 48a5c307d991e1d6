"""UTF-8 text to tokens, written a token a line. An empty line is a document's edge."""

from dataclasses import dataclass

import numpy as np
from numba import uint64

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import (
    CLASSES,
    CODE_POINTS,
    CONTINUES,
    DECIMAL,
    DOCUMENT_END,
    LETTER,
    PAGE,
    PUNCTUATION,
    RECORD_LINE_END,
    SPACE,
    STARTS,
    UNSPACED,
    learn,
)
from tallyvec.kernels.jit import helper, kernel
from tallyvec.kernels.marks import END_MARK, LINE_MARK

NO_TOKEN = b"\xff"  # not in UTF-8: stands for text that gave no token, so that its line is not blank
_LF = ord("\n")
_END = DOCUMENT_END[0]
_SOFT_LF = RECORD_LINE_END[0]
_NO_TOKEN = NO_TOKEN[0]
_BLANK = ord(" ")
_APOSTROPHE = ord("'")
_CURLY_APOSTROPHE = ord("\u2019")
_STOP = ord(".")
_COMMA = ord(",")

_DOCUMENTS = ("line", "paragraph", "file")
_LINE = _DOCUMENTS.index("line")
_PARAGRAPH = _DOCUMENTS.index("paragraph")

# UTF-8
_ASCII_END = 0x80
_THREE_BYTE_LEAD = 0xE0  # the least byte that starts a character of that width
_FOUR_BYTE_LEAD = 0xF0
_LEAD_MASK = 0x7F  # shifted right by the width, it keeps the first byte's share of the code point
_TAIL_BITS = 6  # that each further byte adds
_TAIL_MASK = (1 << _TAIL_BITS) - 1

_SPARE_BYTES = 8  # at the output's end, for the marks of a line that began in an earlier block


@dataclass(frozen=True)
class Survey:
    classes: int  # every class that occurs among the non-ASCII characters
    unspaced: int  # characters of scripts that are written without spaces


def survey(text: bytes) -> Survey:
    """Look over valid UTF-8, and make sure that the table knows its characters."""
    while True:
        unknown = np.zeros(len(CLASSES) // PAGE, np.bool_)
        classes, unspaced = _survey(np.frombuffer(text, np.uint8), CLASSES, unknown)
        if not unknown.any():
            return Survey(classes, unspaced)
        learn(np.flatnonzero(unknown))


class Splitter:
    """Splits the blocks of one stream in turn. Each is surveyed, normalised, and ends between tokens."""

    def __init__(
        self,
        *,
        at_spaces_only: bool,
        lower_ascii: bool,
        keep_punctuation: bool,
        document: str,
        line_end: str | None,
        marks: bool = False,
    ) -> None:
        """With `marks`, a word of `kernels.marks` follows what each end of a line or document gave."""
        self._rules = (at_spaces_only, keep_punctuation, _DOCUMENTS.index(document), marks)
        self._line_end = np.frombuffer(f"{line_end}\n".encode() if line_end else b"", np.uint8)
        self._line = np.zeros(2, np.bool_)  # whether the open line has a token, and whether it has any text
        self._plain = np.zeros(256, np.uint8)  # what to write for the bytes that need no look at their neighbours
        for byte in range(1, _ASCII_END):
            if not CLASSES[byte] & SPACE and (at_spaces_only or CLASSES[byte] & STARTS):
                self._plain[byte] = ord(chr(byte).lower()) if lower_ascii else byte
        self._plain[ord(" ")] = _LF

    def __call__(self, text: bytes) -> Array:
        most_token_bytes = 3 * len(text)  # each byte may be an edge, and a mark with its line feed
        most_lines = len(text) // 2 + 1
        out = np.empty(most_token_bytes + most_lines * len(self._line_end) + _SPARE_BYTES, np.uint8)
        source = np.frombuffer(text, np.uint8)
        size = _split(source, CLASSES, self._plain, *self._rules, self._line_end, self._line, out)
        return out[:size]


@helper
def _decode(text: Array, at: int) -> tuple[int, int]:
    """The code point at an offset and its width. A space past the end, or for a byte that starts none."""
    if at >= len(text):
        return _BLANK, 1
    lead = np.int64(text[at])
    if lead < _ASCII_END:
        return lead, 1  # type: ignore[return-value]
    if lead < _THREE_BYTE_LEAD:
        width = 2
    elif lead < _FOUR_BYTE_LEAD:
        width = 3
    else:
        width = 4
    if at + width > len(text):
        return _BLANK, 1
    point = lead & (_LEAD_MASK >> width)
    for step in range(1, width):
        point = point << _TAIL_BITS | text[uint64(at + step)] & _TAIL_MASK
    return (point, width) if point < CODE_POINTS else (_BLANK, 1)  # type: ignore[return-value]


@kernel
def _survey(text: Array, classes: Array, unknown: Array) -> tuple[int, int]:
    seen = 0
    unspaced = 0
    at = 0
    while at < len(text):
        if text[uint64(at)] < _ASCII_END:
            at += 1
            continue
        point, width = _decode(text, at)
        kind = classes[uint64(point)]
        if kind == 0:
            unknown[point // PAGE] = True
        seen |= kind
        unspaced += kind & UNSPACED != 0
        at += width
    return seen, unspaced


@kernel
def _split(
    text: Array,
    classes: Array,
    plain: Array,
    at_spaces_only: bool,
    keep_punctuation: bool,
    document: int,
    marks: bool,
    line_end: Array,
    line: Array,
    out: Array,
) -> int:
    has_token = line[0]
    has_text = line[1]
    at = 0
    size = 0
    line_start = 0
    previous = 0  # the classes of the open token's last character
    in_token = False
    while at < len(text):
        byte = text[uint64(at)]
        if plain[byte]:  # ASCII words and spaces, without a branch that depends on the text
            is_word = plain[byte] != _LF
            out[uint64(size)] = plain[byte]
            size += is_word | in_token
            in_token = is_word
            at += 1
            continue

        point, width = (_BLANK, 1) if byte == _NO_TOKEN else _decode(text, at)
        kind = classes[uint64(point)]
        if in_token and text[uint64(at - 1)] < _ASCII_END:
            previous = classes[text[uint64(at - 1)]]
        if at_spaces_only:
            joins_token = kind & SPACE == 0
        else:
            needed = CONTINUES if in_token else STARTS
            joins_token = kind & needed != 0
        if joins_token:
            for step in range(width):
                out[uint64(size + step)] = text[uint64(at + step)]
            size += width
            at += width
            in_token = True
            previous = kind
            continue

        if in_token:
            is_apostrophe = point in (_APOSTROPHE, _CURLY_APOSTROPHE)
            if is_apostrophe:  # as in don't
                between = LETTER
            elif point in (_STOP, _COMMA):  # as in 3.14
                between = DECIMAL
            else:
                between = 0
            in_token = previous & between != 0 and classes[_decode(text, at + width)[0]] & between != 0
            if not in_token:
                written = _LF
            elif is_apostrophe:
                written = _APOSTROPHE
            else:
                written = point
            out[size] = written
            size += 1
            if in_token:
                at += width
                continue

        if keep_punctuation and kind & PUNCTUATION:
            for step in range(width):
                out[size + step] = text[at + step]
            out[size + width] = _LF
            size += width + 1
        has_text |= kind & SPACE == 0 or byte == _NO_TOKEN
        if point in (_LF, _SOFT_LF, _END):
            has_token |= size > line_start
            if has_token:
                for step in range(len(line_end)):
                    out[size + step] = line_end[step]
                size += len(line_end)
            ends_paragraph = document == _PARAGRAPH and not (has_token or has_text)
            if point == _END or (point == _LF and (document == _LINE or ends_paragraph)):
                out[size] = _LF
                size += 1
            if marks:
                out[size] = END_MARK if point == _END else LINE_MARK
                out[size + 1] = _LF
                size += 2
            has_token = False
            has_text = False
            line_start = size
        at += width

    if in_token:
        out[size] = _LF
        size += 1
    line[0] = has_token or size > line_start
    line[1] = has_text
    return size
