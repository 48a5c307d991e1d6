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
CODE_POINTS = 0x110000
CLASSES = np.zeros(CODE_POINTS, np.uint16)
_UNSPACED_RANGES = ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF))
_JOINING_JAMO = range(0x1160, 0x1200)  # Hangul's vowels and final consonants, which NFC joins into syllables
_LAST_OF_WIDTH = (0x7F, 0x7FF, 0xFFFF)  # the last code points that take 1, 2 and 3 bytes of UTF-8
_LAST_BMP = 0xFFFF
_FIRST_ESCAPE = 0xDC80  # "surrogateescape" gives these for bytes that do not decode
_LAST_ESCAPE = 0xDCFF
_WORD_BYTES = (string.ascii_letters + string.digits + "_").encode()
_VISIBLE_BYTES = _WORD_BYTES + string.punctuation.encode()
_MID_WORD = "'.:\xb7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a"


def _classify(point: int) -> int:
    char = chr(point)
    category = unicodedata.category(char)
    starts = category[0] in "LN" or char == "_"
    joins_previous = category[0] == "M" or point in _JOINING_JAMO or (point > _LAST_BMP and starts)
    return (
        KNOWN
        | STARTS * starts
        | CONTINUES * (starts or category[0] == "M" or char in "\u200c\u200d")
        | LETTER * char.isalpha()
        | DECIMAL * char.isdecimal()
        | PUNCTUATION * (category[0] in "PS")
        | SPACE * char.isspace()
        | UNSTABLE * (joins_previous or not unicodedata.is_normalized("NFC", char))
        | UPPER * (not char.isascii() and char.lower() != char)
        | UNSPACED * (starts and any(low <= point <= high for low, high in _UNSPACED_RANGES))
        | IGNORABLE * (category in ("Cf", "Sk") or char in _MID_WORD)
    )


def is_punctuation(token: str) -> bool:
    return all(unicodedata.category(char)[0] in "PSC" for char in token)


def learn(pages: Array) -> None:
    """Fill the table for these pages. The whole of it would take seconds."""
    is_unknown = CLASSES[pages * PAGE + PAGE - 1] == 0
    for page in pages[is_unknown].tolist():
        points = range(page * PAGE, (page + 1) * PAGE)
        CLASSES[points.start : points.stop] = [_classify(point) for point in points]


def cut_points(data: bytes, at_spaces_only: bool, *, keep_case: bool = True, before_token: bool = False) -> Array:
    """The byte offsets at which UTF-8 text can be cut without changing its tokens.

    `keep_case` leaves out cuts that could change how a sigma is lower-cased.
    `before_token` leaves only cuts that a token is sure to follow.
    """
    never_cut = _VISIBLE_BYTES if at_spaces_only else _WORD_BYTES
    if not data.translate(None, never_cut):  # the usual giant token: base64, hex, DNA
        return np.zeros(0, np.int64)
    text = data.decode("utf-8", "surrogateescape")
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.int32)
    learn(np.flatnonzero(np.bincount(points // PAGE)))
    broken = (points >= _FIRST_ESCAPE) & (points <= _LAST_ESCAPE)  # a byte of a character that `data` cuts through
    hides_neighbour = broken | (points == ord(SOFT_HYPHEN))  # so assume the neighbour that forbids most cuts
    classes = np.where(hides_neighbour, CONTINUES | DECIMAL, CLASSES[points])
    # Each cut lies between `last` and `following`.
    earlier = np.append(CONTINUES | DECIMAL, classes)[:-2]
    last = classes[:-1]
    following = classes[1:]

    allowed = (last & SPACE) > 0
    if not at_spaces_only:
        in_number = np.isin(points[:-1], (ord("."), ord(","))) & (earlier & following & DECIMAL > 0)
        in_word = np.isin(points[:-1], (ord("'"), ord("\u2019"))) & (earlier & following & CONTINUES > 0)
        before_mark = following & (CONTINUES | STARTS) == CONTINUES
        binding = CONTINUES | IGNORABLE if keep_case else CONTINUES
        allowed |= (last & binding == 0) & ~(in_number | in_word | before_mark)
    if before_token:
        allowed &= following & STARTS > 0
    widths = np.where(broken, 1, 1 + np.searchsorted(_LAST_OF_WIDTH, points))
    return np.cumsum(widths)[:-1][allowed]


learn(np.zeros(1, np.int64))
