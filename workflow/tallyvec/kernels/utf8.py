"""These functions check UTF-8, and read its characters inside kernels."""

from typing import Any

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import CODE_POINTS, TAIL_BITS
from tallyvec.kernels.jit import helper, kernel, uint64

ASCII_END = 0x80
BLANK = ord(" ")
_TWO_BYTE_LEAD = 0xC0  # the least byte that starts a character of that width
_THREE_BYTE_LEAD = 0xE0
_FOUR_BYTE_LEAD = 0xF0
_LEAD_MASK = 0x7F  # shifted right by the width, it keeps the first byte's share of the code point
_TAIL_MASK = (1 << TAIL_BITS) - 1
_PADDING = b"   "  # as long as a character's tail, so that every byte has the neighbours that it is checked with


def is_utf8(data: bytes) -> bool:
    """Return whether `data.decode()` would succeed. This is many times as fast, and does not hold the GIL."""
    return not _has_errors(np.frombuffer(b"".join([_PADDING, data, _PADDING]), np.uint8))


@kernel
def _has_errors(text: Array) -> bool:
    """Apply table 3-7 of the Unicode Standard. The loop has no branch, so it is compiled to vector instructions."""
    errors = np.uint8(0)
    for at in range(len(text) - 3):
        third, second, last, byte = text[at], text[at + 1], text[at + 2], text[at + 3]
        needs_tail = (last >= _TWO_BYTE_LEAD) | (second >= _THREE_BYTE_LEAD) | (third >= _FOUR_BYTE_LEAD)
        is_overlong = (byte & 0xFE == 0xC0) | (last == 0xE0) & (byte < 0xA0) | (last == 0xF0) & (byte < 0x90)
        is_surrogate = (last == 0xED) & (byte >= 0xA0)
        is_too_high = (byte > 0xF4) | (last == 0xF4) & (byte >= 0x90)
        errors = np.uint8(errors | (needs_tail != _is_tail(byte)) | is_overlong | is_surrogate | is_too_high)
    return errors != 0


@helper
def _is_tail(byte: int) -> bool:
    return byte & _TWO_BYTE_LEAD == ASCII_END


@helper
def decode(text: Array, at: int) -> tuple[int, int]:
    """Return the code point at an offset and its width in bytes. Past the end, or if invalid, it is a space."""
    if at >= len(text):
        return BLANK, 1
    lead = np.int64(text[at])
    if lead < ASCII_END:
        return lead, 1  # type: ignore[return-value]
    if lead < _THREE_BYTE_LEAD:
        width = 2
    elif lead < _FOUR_BYTE_LEAD:
        width = 3
    else:
        width = 4
    if at + width > len(text):
        return BLANK, 1
    point = lead & (_LEAD_MASK >> width)
    for step in range(1, width):
        point = point << TAIL_BITS | text[uint64(at + step)] & _TAIL_MASK
    return (point, width) if point < CODE_POINTS else (BLANK, 1)  # type: ignore[return-value]


@helper
def point_before(text: Array, at: int) -> int:
    """Return the code point that ends at an offset. Before the start, it is a space."""
    at -= 1
    while at >= 0 and _is_tail(text[at]):
        at -= 1
    return decode(text, at)[0] if at >= 0 else BLANK


@helper
def prefix_at(text: Array, at: int) -> Any:
    """Return the index of the two bytes at an offset in the tables of prefixes of `kernels.characters`."""
    following = text[uint64(min(at + 1, len(text) - 1))]
    return uint64(text[uint64(at)] << TAIL_BITS | following & _TAIL_MASK)
