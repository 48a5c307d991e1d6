"""What the tokenizers need to know of each code point, as a table that is filled a page at a time."""

import string
import unicodedata

import numpy as np

from tallyvec.kernels.arrays import Array

STARTS = 1  # starts a token: a letter, a number or _
CONTINUES = 2  # also marks, ZWJ and ZWNJ
LETTER = 4
DECIMAL = 8
PUNCTUATION = 16
SPACE = 32
UNSTABLE = 64  # NFC may change it, or join it to the character before
UPPER = 128
UNSPACED = 256  # of a script that is written without spaces
IGNORABLE = 512  # str.lower looks past it to choose between the two small sigmas
KNOWN = 1024

# A stream of text has two marks beside the line feed. str.split takes both for whitespace.
DOCUMENT_END = b"\x1e"
RECORD_LINE_END = b"\x1f"  # ends a line inside a record, whatever corpus.document says

SOFT_HYPHEN = "\xad"  # taken out before the text is split

PAGE = 256
CLASSES = np.zeros(0x110000, np.uint16)
_UNSPACED_RANGES = ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF))
_NEVER_CUT = {True: bytes(range(33, 127)), False: (string.ascii_letters + string.digits + "_").encode()}
_MID_WORD = "'.:\xb7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a"


def _classify(point: int) -> int:
    char = chr(point)
    category = unicodedata.category(char)
    starts = category[0] in "LN" or char == "_"
    joins_previous = category[0] == "M" or 0x1160 <= point <= 0x11FF or (point > 0xFFFF and starts)
    return (
        KNOWN
        | STARTS * starts
        | CONTINUES * (starts or category[0] == "M" or char in "\u200c\u200d")
        | LETTER * char.isalpha()
        | DECIMAL * char.isdecimal()
        | PUNCTUATION * (category[0] in "PS")
        | SPACE * char.isspace()
        | UNSTABLE * (joins_previous or not unicodedata.is_normalized("NFC", char))
        | UPPER * (point > 127 and char.lower() != char)
        | UNSPACED * (starts and any(low <= point <= high for low, high in _UNSPACED_RANGES))
        | IGNORABLE * (category in ("Cf", "Sk") or char in _MID_WORD)
    )


def is_punctuation(token: str) -> bool:
    return all(unicodedata.category(char)[0] in "PSC" for char in token)


def learn(pages: Array) -> None:
    """Fill the table for these pages. The whole of it would take seconds."""
    for page in pages[CLASSES[pages * PAGE + PAGE - 1] == 0].tolist():
        points = range(page * PAGE, (page + 1) * PAGE)
        CLASSES[points.start : points.stop] = [_classify(point) for point in points]


def cut_points(data: bytes, at_spaces_only: bool, *, keep_case: bool = True, before_token: bool = False) -> Array:
    """The byte offsets at which UTF-8 text can be cut without changing its tokens.

    `keep_case` leaves out cuts that could change how a sigma is lower-cased.
    `before_token` leaves only cuts that a token is sure to follow.
    """
    if not data.translate(None, _NEVER_CUT[at_spaces_only]):  # the usual giant token: base64, hex, DNA
        return np.zeros(0, np.int64)
    text = data.decode("utf-8", "surrogateescape")
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.int32)
    learn(np.flatnonzero(np.bincount(points // PAGE)))
    broken = (points >= 0xDC80) & (points <= 0xDCFF)  # a byte of a character that `data` holds only in part
    hides_neighbour = broken | (points == ord(SOFT_HYPHEN))  # so assume the neighbour that forbids most cuts
    classes = np.where(hides_neighbour, CONTINUES | DECIMAL, CLASSES[points])
    earlier, last, following = np.append(CONTINUES | DECIMAL, classes)[:-2], classes[:-1], classes[1:]

    allowed = (last & SPACE) > 0
    if not at_spaces_only:
        in_number = np.isin(points[:-1], (ord("."), ord(","))) & (earlier & following & DECIMAL > 0)
        in_word = np.isin(points[:-1], (ord("'"), 0x2019)) & (earlier & following & CONTINUES > 0)
        before_mark = following & (CONTINUES | STARTS) == CONTINUES
        allowed |= (last & (CONTINUES | IGNORABLE * keep_case) == 0) & ~(in_number | in_word | before_mark)
    if before_token:
        allowed &= following & STARTS > 0
    widths = np.where(broken, 1, 1 + np.searchsorted([0x7F, 0x7FF, 0xFFFF], points))
    return np.cumsum(widths)[:-1][allowed]


learn(np.zeros(1, np.int64))
