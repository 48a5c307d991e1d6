"""UTF-8 text to tokens, written a token a line. An empty line is a document's edge."""

from dataclasses import dataclass

import numpy as np
from numba import uint64

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import (
    CLASSES,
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

NO_TOKEN = b"\xff"  # not in UTF-8: stands for text that gave no token, so that its line is not blank
_LF, _END, _SOFT_LF, _NO_TOKEN = 10, DOCUMENT_END[0], RECORD_LINE_END[0], NO_TOKEN[0]
_LINE, _PARAGRAPH, _FILE = range(3)
_APOSTROPHE, _CURLY_APOSTROPHE, _STOP, _COMMA = map(ord, "'\u2019.,")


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
        self, *, at_spaces_only: bool, lower_ascii: bool, keep_punctuation: bool, document: str, line_end: str | None
    ) -> None:
        self._rules = (at_spaces_only, keep_punctuation, ("line", "paragraph", "file").index(document))
        self._line_end = np.frombuffer(f"{line_end}\n".encode() if line_end else b"", np.uint8)
        self._line = np.zeros(2, np.bool_)  # whether the open line has a token, and whether it has any text
        self._plain = np.zeros(256, np.uint8)  # what to write for the bytes that need no look at their neighbours
        for byte in range(1, 128):
            if not CLASSES[byte] & SPACE and (at_spaces_only or CLASSES[byte] & STARTS):
                self._plain[byte] = ord(chr(byte).lower()) if lower_ascii else byte
        self._plain[ord(" ")] = _LF

    def __call__(self, text: bytes) -> Array:
        out = np.empty(2 * len(text) + (len(text) // 2 + 1) * len(self._line_end) + 8, np.uint8)
        source = np.frombuffer(text, np.uint8)
        return out[: _split(source, CLASSES, self._plain, *self._rules, self._line_end, self._line, out)]


@helper
def _decode(text: Array, at: int) -> tuple[int, int]:
    """The code point at an offset and its width. A space past the end, or for a byte that starts none."""
    if at >= len(text):
        return 32, 1
    lead = np.int64(text[at])
    if lead < 0x80:
        return lead, 1  # type: ignore[return-value]
    width = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if at + width > len(text):
        return 32, 1
    point = lead & (0x7F >> width)
    for step in range(1, width):
        point = point << 6 | text[uint64(at + step)] & 0x3F
    return (point, width) if point < 0x110000 else (32, 1)  # type: ignore[return-value]


@kernel
def _survey(text: Array, classes: Array, unknown: Array) -> tuple[int, int]:
    seen = unspaced = at = 0
    while at < len(text):
        if text[uint64(at)] < 0x80:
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
    line_end: Array,
    line: Array,
    out: Array,
) -> int:
    has_token, has_text = line[0], line[1]
    at = size = line_start = previous = 0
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

        point, width = (32, 1) if byte == _NO_TOKEN else _decode(text, at)
        kind = classes[uint64(point)]
        if in_token and text[uint64(at - 1)] < 0x80:
            previous = classes[text[uint64(at - 1)]]
        if (kind & SPACE == 0) if at_spaces_only else (kind & (CONTINUES if in_token else STARTS) != 0):
            for step in range(width):
                out[uint64(size + step)] = text[uint64(at + step)]
            size, at, in_token, previous = size + width, at + width, True, kind
            continue

        if in_token:
            is_apostrophe = point in (_APOSTROPHE, _CURLY_APOSTROPHE)
            between = LETTER if is_apostrophe else DECIMAL if point in (_STOP, _COMMA) else 0
            in_token = previous & between != 0 and classes[_decode(text, at + width)[0]] & between != 0
            out[size] = _LF if not in_token else _APOSTROPHE if is_apostrophe else point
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
            if point == _END or (point == _LF and ((document == _LINE and has_token) or ends_paragraph)):
                out[size] = _LF
                size += 1
            has_token, has_text, line_start = False, False, size
        at += width

    if in_token:
        out[size] = _LF
        size += 1
    line[0], line[1] = has_token or size > line_start, has_text
    return size
