"""These kernels lower-case UTF-8, and find the few words in it that only Python can normalise."""

from dataclasses import dataclass

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import (
    CLASSES,
    COMBINING_SHIFT,
    INVISIBLE,
    JOINABLE,
    JOINS,
    PAGE,
    PHONETIC,
    SMALL_LETTERS,
    SOME_WITH_PREFIX,
    SPACE,
    UNSPACED,
    UNSTABLE,
    UPPER,
    fill_pages,
)
from tallyvec.kernels.jit import kernel, uint64
from tallyvec.kernels.utf8 import BLANK, decode, point_before, prefix_at

_SURVEYED = UNSTABLE | JOINS | INVISIBLE | UPPER | UNSPACED | 0xFF << COMBINING_SHIFT
_SIGMA = ord("Σ")
_DOTTED_I = ord("İ")
_SMALLEST_GAP = 200  # bytes between two spans; Python normalises fewer in the time that another call takes


@dataclass(frozen=True)
class CharacterSurvey:
    spans: Array  # the start and stop of each run of words that is left to Python, as offsets
    capitals: int  # outside ASCII
    dotted: int  # those of them that are İ
    unspaced: int  # characters of scripts that are written without spaces
    phonetic: int  # those of them that spell sounds
    runs: int  # of unspaced characters


def survey(text: bytes, special: int = 0) -> CharacterSurvey:
    """Report which kinds of character valid UTF-8 contains, and add them to the tables of characters.

    The spans cover every word that may not be in NFC, has a character of the `special` classes, or has a capital sigma
    that may be final. They end at white space, which neither NFC nor `str.lower` looks across.
    """
    spans = np.empty((len(text) // _SMALLEST_GAP + 1, 2), np.int64)
    while True:
        unknown = np.zeros(len(CLASSES) // PAGE, np.bool_)
        source = np.frombuffer(text, np.uint8)
        found, *counts = _survey(source, CLASSES, SOME_WITH_PREFIX, UNSTABLE | special, unknown, spans)
        if not unknown.any():
            return CharacterSurvey(spans[:found], *counts)
        fill_pages(np.flatnonzero(unknown))


def lowered(text: bytes) -> bytes:
    """Lower-case the capitals outside ASCII in a text that was surveyed, and whose spans are in lower case already."""
    out = np.empty(len(text), np.uint8)
    size = _lower(np.frombuffer(text, np.uint8), CLASSES, SOME_WITH_PREFIX, SMALL_LETTERS, out)
    return out[:size].tobytes()


@kernel
def _survey(
    text: Array, classes: Array, some_with_prefix: Array, special: int, unknown: Array, spans: Array
) -> tuple[int, int, int, int, int, int]:
    found = 0
    capitals = 0
    dotted = 0
    unspaced = 0
    phonetic = 0
    runs = 0
    run_end = -1
    span_end = -_SMALLEST_GAP
    for at in range(len(text)):
        if not some_with_prefix[prefix_at(text, at)] & _SURVEYED:
            continue
        point, width = decode(text, at)
        kind = classes[uint64(point)]
        if kind == 0:
            unknown[point // PAGE] = True
        capitals += kind & UPPER != 0
        dotted += point == _DOTTED_I
        if kind & UNSPACED:
            unspaced += 1
            phonetic += kind & PHONETIC != 0
            runs += at != run_end
            run_end = at + width

        needs_python = kind & special != 0
        combining_class = kind >> COMBINING_SHIFT
        if kind & JOINS or combining_class or point == _SIGMA:  # NFC's quick check, from Unicode's UAX #15
            previous = classes[uint64(point_before(text, at))]
            needs_python |= (kind & JOINS != 0) & (previous & JOINABLE != 0)
            needs_python |= 0 < combining_class < previous >> COMBINING_SHIFT
            needs_python |= (point == _SIGMA) & (previous & SPACE == 0)
        if needs_python and at >= span_end:
            start = at
            while start and text[start - 1] > BLANK:
                start -= 1
            if start - span_end >= _SMALLEST_GAP:
                spans[found, 0] = start
                found += 1
            span_end = at
            while span_end < len(text) and text[span_end] > BLANK:
                span_end += 1
            spans[found - 1, 1] = span_end
    return found, capitals, dotted, unspaced, phonetic, runs


@kernel
def _lower(text: Array, classes: Array, some_with_prefix: Array, small_letters: Array, out: Array) -> int:
    at = 0
    size = 0
    while at < len(text):
        if some_with_prefix[prefix_at(text, at)] & UPPER:
            point, width = decode(text, at)
            if classes[uint64(point)] & UPPER:
                letter = np.int64(small_letters[uint64(point)])
                while letter:
                    out[uint64(size)] = letter & 0xFF
                    size += 1
                    letter >>= 8
                at += width
                continue
        out[uint64(size)] = text[uint64(at)]
        size += 1
        at += 1
    return size
