"""Tables hold what tokenizers need to know of characters. They are filled lazily, a page of code points at a time."""

import functools
import re
import string
import unicodedata

import numpy as np

from tallyvec.kernels.arrays import Array

# The classes of a character, as bit flags
STARTS = 1  # may start a token: a letter, a number or _
CONTINUES = 2  # may continue one: those, and also combining marks, ZWJ and ZWNJ
LETTER = 4
DECIMAL = 8
PUNCTUATION = 16
SPACE = 32
UNSTABLE = 64  # NFC replaces it wherever it stands
UPPER = 128  # a capital outside ASCII
UNSPACED = 256  # of a script that is written without spaces
IGNORABLE = 512  # str.lower looks past it to choose between the two small sigmas
KNOWN = 1024  # its entry in the table has been filled
PHONETIC = 2048  # unspaced, and it spells a sound, so that a word takes several: Thai or katakana, not Chinese
HEBREW = 4096
ELL = 8192  # l or L, for Catalan's l·l
EMOJI = 16384
INVISIBLE = 32768
JOINS = 1 << 16  # NFC may compose it with a character before it
JOINABLE = 1 << 17  # NFC may change the text where one of those follows it
SPECIAL_UPPER = 1 << 18  # a capital whose small letter is longer, or on a page that may not be filled
COMBINING_SHIFT = 24  # the bits from here on hold its canonical combining class

# Besides the line feed, the readers' text has these two separators. str.split treats both as whitespace.
DOCUMENT_END = b"\x1e"
RECORD_LINE_END = b"\x1f"  # ends a line inside a record, whatever corpus.document says

# Marks a token of pre-tokenized text, which runs to the next whitespace. Unicode has deprecated this character.
WHOLE_TOKEN = "\U000e0001"

# These are removed before the text is split: the soft hyphen, the Arabic tatweel, the word joiner, the byte-order
# mark, and the directional marks.
SOFT_HYPHEN = "\xad"
INVISIBLE_MARKS = SOFT_HYPHEN + (
    "\u0640\u2060\ufeff\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
)

# Emoji sequences, after Unicode's UTS #51. unicodedata lacks the Emoji property, so these are the blocks that have it.
EMOJI_CHARACTERS = "#*\xa9\xae\u203c\u2049\u2122\u2190-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff"
FLAG_LETTERS = (0x1F1E6, 0x1F1FF)  # these and the following are inclusive ranges
# Variation selectors, the keycap, skin tones, and the tags that name a region's flag.
EMOJI_MODIFIERS = ((0xFE0E, 0xFE0F), (0x20E3, 0x20E3), (0x1F3FB, 0x1F3FF), (0xE0020, 0xE007F))

PAGE = 256
CODE_POINTS = 0x110000
CLASSES = np.zeros(CODE_POINTS, np.uint32)
SMALL_LETTERS = np.zeros(CODE_POINTS, np.uint32)  # each capital's, as UTF-8 with the first byte lowest

# A prefix is a byte of UTF-8 and the low bits of the next. These tables hold the classes that some, and that all, of
# the characters with a prefix have. With them a kernel passes over most text bytewise, where decoding it would take a
# branch that the CPU cannot predict. ASCII and the later bytes of a character count as ordinary letters.
TAIL_BITS = 6  # that each later byte adds to a code point
_TWO_BYTE_PREFIXES = 0xC0 << TAIL_BITS  # from here on, each stands for one character
_THREE_BYTE_PREFIXES = 0xE0 << TAIL_BITS  # and from here on for 64
SOME_WITH_PREFIX = np.full(256 << TAIL_BITS, ~np.uint32(0))
SOME_WITH_PREFIX[:_TWO_BYTE_PREFIXES] = 0
ALL_WITH_PREFIX = ~SOME_WITH_PREFIX

_EMOJI = re.compile(f"[{EMOJI_CHARACTERS}]")
_PHONETIC = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u30a0-\u30ff\uff66-\uff9f]")
_HAN_OR_HIRAGANA = re.compile("[\u3005\u3040-\u309f\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
_INSIDE_WORDS = [ord(char) for char in "'\u2019\"\u05f4\xb7"]
_JAMO = range(0x1100, 0x1200)  # Hangul's letters, which NFC joins into syllables
_JOINING_JAMO = range(0x1160, 0x1200)  # the vowels and final consonants
_UNIFORM_PAGES = (range(0x4E, 0xA0), range(0xAC, 0xD7))  # ideographs, and Hangul's syllables
_COMPOSITES_END = 0x20000  # Unicode's later planes have no character that is composed of two
_LAST_OF_WIDTH = (0x7F, 0x7FF, 0xFFFF)  # the last code points that take 1, 2 and 3 bytes of UTF-8
_LAST_BMP = 0xFFFF
_FIRST_ESCAPE = 0xDC80  # "surrogateescape" gives these for bytes that do not decode
_LAST_ESCAPE = 0xDCFF
_WORD_BYTES = (string.ascii_letters + string.digits + "_").encode()
_VISIBLE_BYTES = _WORD_BYTES + string.punctuation.encode()
_MID_WORD = "'.:\xb7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a"


@functools.cache
def _composing() -> tuple[set[str], set[str]]:
    """Return the first and the second characters of the pairs that NFC composes."""
    decomposable = filter(unicodedata.decomposition, map(chr, range(_COMPOSITES_END)))
    mappings = (unicodedata.decomposition(char) for char in decomposable if unicodedata.is_normalized("NFC", char))
    pairs = [[chr(int(digits, 16)) for digits in mapping.split()] for mapping in mappings if "<" not in mapping]
    firsts, seconds = zip(*pairs, strict=True)
    return {*firsts, *map(chr, _JAMO)}, {*seconds, *map(chr, _JOINING_JAMO)}


def _composition_classes(char: str) -> int:
    if ord(char) < PAGE:  # the first page is filled at import, and has no marks, so it is spared the search
        return JOINABLE
    firsts, seconds = _composing()
    decomposed = unicodedata.normalize("NFD", char)
    combining_class = unicodedata.combining(char)
    return (
        UNSTABLE * (not unicodedata.is_normalized("NFC", char))
        | JOINS * (decomposed[0] in seconds)
        | JOINABLE * (char in firsts or decomposed != char or combining_class > 0)
        | combining_class << COMBINING_SHIFT
    )


def _small_letter(char: str) -> str:
    return "i" if char == "İ" else char.lower()


def _case_classes(char: str) -> int:
    small = _small_letter(char)
    if char.isascii() or small == char:
        return 0
    is_special = len(small.encode()) > len(char.encode()) or ord(small[0]) // PAGE not in (0, ord(char) // PAGE)
    return UPPER | SPECIAL_UPPER * is_special


def _classify(point: int) -> int:
    char = chr(point)
    category = unicodedata.category(char)
    starts = category[0] in "LN" or char == "_"
    is_phonetic = bool(_PHONETIC.match(char)) and (starts or category[0] == "M")
    return (
        KNOWN
        | STARTS * starts
        | CONTINUES * (starts or category[0] == "M" or char in "\u200c\u200d")
        | LETTER * char.isalpha()
        | DECIMAL * char.isdecimal()
        | PUNCTUATION * (category[0] in "PS")
        | SPACE * char.isspace()
        | _composition_classes(char)
        | _case_classes(char)
        | UNSPACED * (is_phonetic or (starts and bool(_HAN_OR_HIRAGANA.match(char))))
        | PHONETIC * is_phonetic
        | HEBREW * ("\u05d0" <= char <= "\u05ea")
        | ELL * (char in "lL")
        | EMOJI * (category[0] in "PS" and bool(_EMOJI.match(char)))
        | INVISIBLE * (char in INVISIBLE_MARKS)
        | IGNORABLE * (category in ("Cf", "Sk") or char in _MID_WORD)
    )


def is_punctuation(token: str) -> bool:
    """Return whether a token has no letter or number. Marks count as punctuation, since an emoji may carry one."""
    return all(unicodedata.category(char)[0] in "PSCM" for char in token)


def fill_pages(pages: Array) -> None:
    """Fill the tables for these pages. Filling them whole would take seconds."""
    for page in pages.tolist():
        points = range(page * PAGE, (page + 1) * PAGE)
        if CLASSES[points[-1]]:
            continue
        classes = np.empty(PAGE, np.uint32)
        is_uniform = any(page in uniform for uniform in _UNIFORM_PAGES)
        classes[:] = _classify(points.start) if is_uniform else [_classify(point) for point in points]
        for point in (points.start + np.flatnonzero(classes & UPPER)).tolist():
            SMALL_LETTERS[point] = int.from_bytes(_small_letter(chr(point)).encode(), "little")
        CLASSES[points.start : points.stop] = classes  # from here on, other threads take the page for filled
        _fill_prefixes(points.start, classes)


def _fill_prefixes(start: int, classes: Array) -> None:
    """Fill the tables of prefixes from a page's classes. Characters of four bytes are always decoded."""
    if start > _LAST_BMP:
        return
    if start <= _LAST_OF_WIDTH[1]:
        first, groups = _TWO_BYTE_PREFIXES + start, classes[:, None]
    else:
        first, groups = _THREE_BYTE_PREFIXES + (start >> TAIL_BITS), classes.reshape(-1, 1 << TAIL_BITS)
    SOME_WITH_PREFIX[first : first + len(groups)] = np.bitwise_or.reduce(groups, axis=1)
    ALL_WITH_PREFIX[first : first + len(groups)] = np.bitwise_and.reduce(groups, axis=1)


def cut_points(data: bytes, at_spaces_only: bool, *, keep_case: bool = True, before_token: bool = False) -> Array:
    """Return the byte offsets at which UTF-8 text can be cut without changing its tokens.

    `keep_case` leaves out cuts that could change how a sigma is lower-cased.
    `before_token` keeps only the cuts that are directly followed by a token.
    """
    at_spaces_only = at_spaces_only or WHOLE_TOKEN.encode() in data
    never_cut = _VISIBLE_BYTES if at_spaces_only else _WORD_BYTES
    if not data.translate(None, never_cut):  # the usual giant token: base64, hex, DNA
        return np.zeros(0, np.int64)
    text = data.decode("utf-8", "surrogateescape")
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.int32)
    fill_pages(np.flatnonzero(np.bincount(points // PAGE)))
    broken = (points >= _FIRST_ESCAPE) & (points <= _LAST_ESCAPE)  # a byte of a character that `data` cuts through
    hides_neighbour = broken | (CLASSES[points] & INVISIBLE > 0)  # assume the neighbour that forbids most cuts
    classes = np.where(hides_neighbour, CONTINUES | DECIMAL, CLASSES[points])
    # Each cut lies between `last` and `following`.
    earlier = np.append(CONTINUES | DECIMAL, classes)[:-2]
    last = classes[:-1]
    following = classes[1:]

    allowed = (last & SPACE) > 0
    if not at_spaces_only:
        in_number = np.isin(points[:-1], (ord("."), ord(","))) & (earlier & following & DECIMAL > 0)
        in_word = np.isin(points[:-1], _INSIDE_WORDS) & (earlier & following & CONTINUES > 0)
        before_mark = following & (CONTINUES | STARTS) == CONTINUES
        in_emoji = np.any([(points >= low) & (points <= high) for low, high in (FLAG_LETTERS, *EMOJI_MODIFIERS)], 0)
        binding = CONTINUES | IGNORABLE if keep_case else CONTINUES
        allowed |= (last & binding == 0) & ~(in_number | in_word | before_mark | in_emoji[1:])
    if before_token:
        allowed &= following & STARTS > 0
    widths = np.where(broken, 1, 1 + np.searchsorted(_LAST_OF_WIDTH, points))
    return np.cumsum(widths)[:-1][allowed]


fill_pages(np.zeros(1, np.int64))
