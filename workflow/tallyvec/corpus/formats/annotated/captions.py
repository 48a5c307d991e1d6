"""Rolling captions, as made from speech or for television: each cue first repeats the last lines of the one before."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_SAMPLE_CUES = 100
_SAMPLE_BYTES = 1 << 16
_MOST_ROLLING_LINES = 4  # that a screen shows
_FEWEST_REPEATS = 2
_ROLLING_SHARE = 1 / 3  # of the cues


class Cue(NamedTuple):
    start: int  # the line of its times
    text: bytes  # without markup, and with a line feed between two lines
    has_word_times: bool = False  # as YouTube's captions have, which roll


def without_rolling_repeats(cues: Iterator[Cue]) -> Iterator[Cue]:
    """The cues with only their new lines, if the first of them roll. Other subtitles keep what is said twice."""
    sample = list(_sample(cues))
    repeats = sum(
        before.text != cue.text and _repeated(before.text, cue.text) > 0 for before, cue in itertools.pairwise(sample)
    )
    is_rolling = repeats >= max(_FEWEST_REPEATS, _ROLLING_SHARE * len(sample)) or any(
        cue.has_word_times for cue in sample
    )
    shown = b""
    for cue in itertools.chain(sample, cues):
        if new := cue.text[_repeated(shown, cue.text) :] if is_rolling else cue.text:
            yield Cue(cue.start, new)
        shown = cue.text


def _sample(cues: Iterable[Cue]) -> Iterator[Cue]:
    size = 0
    for cue in itertools.islice(cues, _SAMPLE_CUES):
        yield cue
        size += len(cue.text)
        if size > _SAMPLE_BYTES:
            return


def _repeated(before: bytes, text: bytes) -> int:
    """How many bytes at the start of a cue repeat the last lines of the one before.

    Where either would fit, the cue is taken to add a line, as it does when the same thing is said again.
    """
    old = before.rsplit(b"\n", _MOST_ROLLING_LINES)
    new = text.split(b"\n", _MOST_ROLLING_LINES)
    for count in (*range(len(new) - 1, 0, -1), len(new)):
        if old[-count:] == new[:count]:
            return sum(len(line) + 1 for line in new[:count])
    return 0
