"""These kernels rewrite UTF-8 by one language's rules, before it is split: they replace letters, and find elisions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import CLASSES, CONTINUES, LETTER, SPACE, WHOLE_TOKEN
from tallyvec.kernels.jit import helper, kernel, uint64
from tallyvec.kernels.utf8 import BLANK, decode, point_before

_STRAIGHT = ord("'")
_MODIFIER_APOSTROPHE = ord("\u02bc")  # Unicode counts it as a letter, but some keyboards and publishers type it for '
_APOSTROPHES = (_STRAIGHT, ord("\u2019"), _MODIFIER_APOSTROPHE)
_OPENING_QUOTE = ord("\u2018")
_WHOLE_TOKEN = ord(WHOLE_TOKEN)
_MARK = tuple(f" {WHOLE_TOKEN}".encode())
_VOWELS = tuple(map(ord, "aeiouàèéìíòóùú"))
_SILENT_H = ord("h")
_SMALL = 0x20  # the bit by which the capitals of Latin-1 differ from its small letters, in UTF-8 too
_KEY_BYTES = 7
_MOST_GROWTH = 4  # the two bytes of l' become eight

_IS_NOTABLE = np.zeros(256, np.bool_)  # the first bytes of the apostrophes and of the mark of a whole token
_IS_NOTABLE[[chr(point).encode()[0] for point in (*_APOSTROPHES, _WHOLE_TOKEN)]] = True


def with_letters_replaced(text: bytes, letters: Mapping[str, str]) -> bytes:
    """Replace some letters by others. All of them must take two bytes in UTF-8."""
    replacements = np.zeros(1 << 16, np.uint16)
    for old, new in letters.items():
        replacements[int.from_bytes(old.encode())] = int.from_bytes(new.encode())
    out = np.frombuffer(text, np.uint8).copy()
    _replace_pairs(out, replacements)
    return out.tobytes()


@dataclass(frozen=True)
class Elisions:
    """These are the short words of a language that an apostrophe joins to their neighbours."""

    words: tuple[str, ...]  # that stand before the apostrophe
    enclitics: tuple[str, ...] = ()  # that stand after a vowel and the apostrophe
    any_word: bool = False  # whether any word may lose its last vowel before another vowel

    def marked(self, text: bytes) -> bytes:
        """Mark each elided word, with a straight apostrophe, as a whole token. The text must have been surveyed."""
        out = np.empty(_MOST_GROWTH * len(text), np.uint8)
        size = _mark(np.frombuffer(text, np.uint8), CLASSES, _IS_NOTABLE, *self._keys, self.any_word, out)
        return out[:size].tobytes()

    @cached_property
    def _keys(self) -> tuple[Array, Array]:
        return _keys_of(self.words), _keys_of(self.enclitics)


def _keys_of(words: Iterable[str]) -> Array:
    """Return the numbers that `_is_listed` makes of words."""
    return np.array([int.from_bytes(bytes(byte | _SMALL for byte in word.encode())) for word in words], np.int64)


@kernel
def _replace_pairs(text: Array, replacements: Array) -> None:
    for at in range(len(text) - 1):
        new = replacements[uint64(text[uint64(at)] << 8 | text[uint64(at + 1)])]
        if new:
            text[at], text[at + 1] = new >> 8, new & 0xFF


@helper
def _is_listed(text: Array, start: int, stop: int, keys: Array) -> bool:
    if stop - start > _KEY_BYTES:
        return False
    key = 0
    for at in range(start, stop):
        key = key << 8 | text[at] | _SMALL
    is_listed = False
    for each in keys:
        is_listed |= each == key
    return is_listed


@helper
def _in_word(point: int, classes: Array) -> bool:
    return classes[point] & CONTINUES != 0 and point not in _APOSTROPHES


@helper
def _word_start(text: Array, at: int, classes: Array) -> int:
    while _in_word(point_before(text, at), classes):
        at -= 1
        while text[at] >> 6 == 0b10:  # a later byte of a character
            at -= 1
    return at


@helper
def _word_end(text: Array, at: int, classes: Array) -> int:
    while True:
        point, width = decode(text, at)
        if not _in_word(point, classes):
            return at
        at += width


@helper
def _is_elided(text: Array, start: int, at: int, after: int, classes: Array, words: Array, any_word: bool) -> bool:
    """Tell whether the word from `start` is elided, given that its apostrophe lies between `at` and `after`."""
    last, following = point_before(text, at), decode(text, after)[0]
    if _is_listed(text, start, at, words):
        before = point_before(text, start)
        is_quoted = before in _APOSTROPHES or before == _OPENING_QUOTE  # as the letter is in: the option 'd'
        return _in_word(following, classes) or not is_quoted
    ends_in_consonant = classes[last] & LETTER != 0 and last | _SMALL not in _VOWELS
    return any_word and ends_in_consonant and (following | _SMALL in _VOWELS or following | _SMALL == _SILENT_H)


@helper
def _write(text: Array, start: int, stop: int, out: Array, size: int) -> int:
    for step in range(stop - start):
        out[uint64(size + step)] = text[uint64(start + step)]
    return size + stop - start


@helper
def _write_mark(out: Array, size: int) -> int:
    for step, byte in enumerate(_MARK):
        out[size + step] = byte
    return size + len(_MARK)


@kernel
def _mark(
    text: Array, classes: Array, is_notable: Array, words: Array, enclitics: Array, any_word: bool, out: Array
) -> int:
    at = 0
    size = 0
    whole_until = 0  # the end of the last token that came marked as whole
    joined_at = -1  # the end of the last apostrophe that stayed inside a word, as in rock'n'roll
    split_at = -1  # the end of the last enclitic
    while at < len(text):
        byte = text[uint64(at)]
        point, width = decode(text, at) if is_notable[byte] else (0, 1)
        if point not in _APOSTROPHES:
            if point == _WHOLE_TOKEN and at >= whole_until:
                whole_until = at
                while whole_until < len(text) and not classes[decode(text, whole_until)[0]] & SPACE:
                    whole_until += decode(text, whole_until)[1]
            out[uint64(size)] = byte
            size += 1
            at += 1
            continue

        after = at + width
        start = at if at == split_at else _word_start(text, at, classes)
        may_split = start < at and at >= whole_until
        if may_split and start != joined_at and _is_elided(text, start, at, after, classes, words, any_word):
            size = _write(text, start, at, out, _write_mark(out, size - (at - start)))
            out[size], out[size + 1] = _STRAIGHT, BLANK
            size += 2
        elif (
            may_split
            and point_before(text, at) | _SMALL in _VOWELS
            and _is_listed(text, after, _word_end(text, after, classes), enclitics)
        ):
            size = _write_mark(out, size)
            out[size] = _STRAIGHT
            split_at = _word_end(text, after, classes)
            size = _write(text, after, split_at, out, size + 1)
            out[size] = BLANK
            size += 1
            after = split_at
        else:
            is_inside = start < at and _in_word(decode(text, after)[0], classes)
            joined_at = after if is_inside else joined_at
            if at < whole_until or point == _MODIFIER_APOSTROPHE:  # the splitter straightens the others
                out[size] = _STRAIGHT
                size += 1
            else:
                size = _write(text, at, after, out, size)
        at = after
    return size
