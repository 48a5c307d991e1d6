"""UTF-8 text is split into tokens, which are written one a line. An empty line is a document boundary."""

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import (
    ALL_WITH_PREFIX,
    CLASSES,
    CONTINUES,
    DECIMAL,
    DOCUMENT_END,
    ELL,
    EMOJI,
    EMOJI_MODIFIERS,
    FLAG_LETTERS,
    HEBREW,
    LETTER,
    PUNCTUATION,
    RECORD_LINE_END,
    SPACE,
    STARTS,
    WHOLE_TOKEN,
)
from tallyvec.kernels.jit import helper, kernel, uint64
from tallyvec.kernels.marks import END_MARK, LINE_MARK
from tallyvec.kernels.utf8 import ASCII_END, BLANK, decode, point_before, prefix_at

NO_TOKEN = b"\xff"  # never in UTF-8; it stands for text that gave no token, so that its line is not taken for blank
_LF = ord("\n")
_END = DOCUMENT_END[0]
_SOFT_LF = RECORD_LINE_END[0]
_NO_TOKEN = NO_TOKEN[0]
_APOSTROPHE = ord("'")
_CURLY_APOSTROPHE = ord("\u2019")
_STOP = ord(".")
_COMMA = ord(",")
_QUOTE = ord('"')
_GERSHAYIM = ord("\u05f4")
_MIDDLE_DOT = ord("\xb7")
_ZWNJ = ord("\u200c")
_ZWJ = ord("\u200d")
_WHOLE_TOKEN = ord(WHOLE_TOKEN)

_DOCUMENTS = ("line", "paragraph", "file")
_LINE = _DOCUMENTS.index("line")
_PARAGRAPH = _DOCUMENTS.index("paragraph")

_SPARE_BYTES = 8  # at the output's end, for the marks of a line that began in an earlier block


class Splitter:
    """A splitter takes consecutive blocks of one stream.

    Each block must be normalised, be given to `normalizing.survey`, and end between tokens.

    With `marks`, a marker word of `kernels.marks` follows each end of a line or record. With `sequences`, emoji
    sequences, Hebrew acronyms and Catalan l·l stay whole, and zero-width joiners are kept only inside words.
    """

    def __init__(
        self,
        *,
        at_spaces_only: bool,
        lower_ascii: bool,
        keep_punctuation: bool,
        document: str,
        line_end: str | None,
        marks: bool = False,
        sequences: bool = True,
    ) -> None:
        self._options = (at_spaces_only, keep_punctuation, _DOCUMENTS.index(document), marks, sequences)
        self._line_end = np.frombuffer(f"{line_end}\n".encode() if line_end else b"", np.uint8)
        self._line = np.zeros(2, np.bool_)  # whether the current line has a token, and whether it has any text
        self._plain = np.arange(256, dtype=np.uint8)  # the output for each byte of a word or a space, or 0
        self._plain[:ASCII_END] = 0
        for byte in range(1, ASCII_END):
            if not CLASSES[byte] & SPACE and (at_spaces_only or CLASSES[byte] & STARTS):
                self._plain[byte] = ord(chr(byte).lower()) if lower_ascii else byte
        self._plain[ord(" ")] = _LF

    def __call__(self, text: bytes) -> Array:
        most_token_bytes = 3 * len(text)  # each byte may be a boundary, and a mark with its line feed
        most_lines = len(text) // 2 + 1
        out = np.empty(most_token_bytes + most_lines * len(self._line_end) + _SPARE_BYTES, np.uint8)
        source = np.frombuffer(text, np.uint8)
        size = _split(source, CLASSES, ALL_WITH_PREFIX, self._plain, *self._options, self._line_end, self._line, out)
        return out[:size]


@helper
def _copy(text: Array, start: int, stop: int, out: Array, size: int) -> int:
    for step in range(stop - start):
        out[uint64(size + step)] = text[uint64(start + step)]
    return size + stop - start


@helper
def _inner_mark(point: int, sequences: bool) -> tuple[int, int]:
    """Return the class that punctuation needs on both sides to stay inside a word, and the byte to write for it."""
    if point in (_APOSTROPHE, _CURLY_APOSTROPHE):  # don't
        return LETTER, _APOSTROPHE
    if point in (_STOP, _COMMA):  # 3.14
        return DECIMAL, point
    if sequences and point in (_QUOTE, _GERSHAYIM):  # Hebrew's acronyms
        return HEBREW, _QUOTE
    if sequences and point == _MIDDLE_DOT:  # Catalan's col·legi; Korean separates words with this dot
        return ELL, 0  # written as it is
    return 0, 0


@helper
def _joiners_end(text: Array, at: int) -> int:
    while True:
        point, width = decode(text, at)
        if point not in (_ZWNJ, _ZWJ):
            return at
        at += width


@helper
def _emoji_end(text: Array, at: int, classes: Array) -> int:
    """Return the end of the emoji sequence that starts at an offset."""
    first, width = decode(text, at)
    at += width
    point, width = decode(text, at)
    if FLAG_LETTERS[0] <= min(first, point) and max(first, point) <= FLAG_LETTERS[1]:
        at += width
    while True:
        point, width = decode(text, at)
        following, its_width = decode(text, at + width)
        is_modifier = False
        for low, high in EMOJI_MODIFIERS:
            is_modifier |= low <= point <= high
        if is_modifier:
            at += width
        elif point == _ZWJ and classes[following] & EMOJI:
            at += width + its_width
        else:
            return at


@helper
def _whole_token(
    text: Array, at: int, classes: Array, as_written: bool, keep_punctuation: bool, out: Array, size: int
) -> tuple[int, int]:
    """Write the text up to the next whitespace as one token. Return the offsets after it in `text` and in `out`."""
    start = size
    seen = 0
    previous = 0
    while True:
        point, width = decode(text, at)
        kind = classes[uint64(point)]
        if kind & SPACE:
            break
        if point == _CURLY_APOSTROPHE and not as_written and previous & classes[decode(text, at + width)[0]] & STARTS:
            out[size] = _APOSTROPHE
            size += 1
        else:
            size = _copy(text, at, at + width, out, size)
        at += width
        seen |= kind
        previous = kind
    if size > start and (seen & STARTS or as_written or keep_punctuation):
        out[size] = _LF
        return at, size + 1
    return at, start


@kernel
def _split(
    text: Array,
    classes: Array,
    all_with_prefix: Array,
    plain: Array,
    at_spaces_only: bool,
    keep_punctuation: bool,
    document: int,
    marks: bool,
    sequences: bool,
    line_end: Array,
    line: Array,
    out: Array,
) -> int:
    has_token = line[0]
    has_text = line[1]
    at = 0
    size = 0
    line_start = 0
    in_token = False
    while at < len(text):
        byte = text[uint64(at)]
        if plain[byte] and all_with_prefix[prefix_at(text, at)] & STARTS:  # letters and spaces, with no other branch
            is_word = plain[byte] != _LF
            out[uint64(size)] = plain[byte]
            size += is_word | in_token
            in_token = is_word
            at += 1
            continue

        point, width = (BLANK, 1) if byte == _NO_TOKEN else decode(text, at)
        kind = classes[uint64(point)]
        if point == _WHOLE_TOKEN and not in_token:
            start = size
            at, size = _whole_token(text, at + width, classes, at_spaces_only, keep_punctuation, out, size)
            for step in range(start, size):  # lower-cased as any ASCII is
                out[step] = plain[out[step]] or out[step]
            has_text = True
            continue
        if at_spaces_only:
            joins_token = kind & SPACE == 0
        else:
            needed = CONTINUES if in_token else STARTS
            joins_token = kind & needed != 0
            if joins_token and sequences and point in (_ZWNJ, _ZWJ):  # they stay only inside a word
                width = _joiners_end(text, at) - at
                joins_token = classes[decode(text, at + width)[0]] & CONTINUES != 0
        if joins_token:
            size = _copy(text, at, at + width, out, size)
            at += width
            in_token = True
            continue

        if in_token:
            between, written = _inner_mark(point, sequences)
            in_token = between != 0
            if in_token:
                in_token = classes[point_before(text, at)] & classes[decode(text, at + width)[0]] & between != 0
            if in_token and not written:
                size = _copy(text, at, at + width, out, size)
            else:
                out[size] = written if in_token else _LF
                size += 1
            if in_token:
                at += width
                continue

        if keep_punctuation and kind & PUNCTUATION:
            if sequences and kind & EMOJI:
                width = _emoji_end(text, at, classes) - at
            size = _copy(text, at, at + width, out, size)
            out[size] = _LF
            size += 1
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
