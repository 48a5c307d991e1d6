"""These functions recognise prose that is wrapped at a fixed width, from a file's first characters."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

import msgspec

from tallyvec.corpus.decoding import lines_of

_SAMPLE_RUNS = 4  # spread over the file's first characters, since a book starts with its title and contents
_RUN_LINES = 40
_WIDTHS = range(30, 161)
_LONGEST_WORD = 20  # a longer run without a space is a URL, or a script that breaks between any two letters
_WIDTH_QUANTILE = 0.9  # some lines overrun the margin
_LEAST_TEXT = 0.2  # the share of the characters that must be in lines which break off a sentence
_LEAST_RUNNING_ON = 0.35  # the share of the long lines that must do so: about 0.75 in English, and 0.55 in German
_FILLED_SHARE = 0.85
_FEWEST_LINES = 4  # near the margin; fewer are enough only if no line ends elsewhere
_FEWEST_UNPUNCTUATED = 20  # a few headlines may have one length by chance
_EVEN_SHARE = 0.75  # of the lines, that have one number of words
_RAGGEDNESS = 0.2  # how far from the margin a line may end, as a share of the width
_RAGGED_SHARE = 0.65
_LONGEST_VERSE = 55  # characters in a line
_LONGEST_ENDING = 4  # characters: a full stop, and the quotes and brackets after it
_LINES_PER_SENTENCE = 12  # at most, on average

_MARGIN = " \t\u3000\x1f>"  # what may stand before a line's first word; a mail quotes with >
_SENTENCE_END = re.compile(r"""[.!?…。！？؟।]["'\u201d\u2019»«)\]」』_*]*$""")
_SENTENCE_START = re.compile(r"""[.!?؟।。！？](?:(?<=[。！？])|["'\u201d\u2019»«)]*+ ++)(\S)""")  # within a line


class LineBreak(msgspec.Struct, frozen=True, gc=False):
    """A line break stands between these two lines of text."""

    line: str
    after: str

    @property
    def runs_on(self) -> bool:
        """Tell whether the break is within a sentence: the next line starts in lower case, unlike verse or a list."""
        start = self.after.lstrip(_MARGIN)
        is_lower = start[:1].isalpha() and (not start[0].isupper() or self.line.isupper())
        return is_lower and not ends_sentence(self.line)

    def is_forced(self, width: int) -> bool:
        """Return whether the next word would not have fitted on the line."""
        word = self.after.lstrip(_MARGIN)[:_LONGEST_WORD].partition(" ")[0]
        return len(self.line) + 1 + len(word) > width


def ends_sentence(line: str) -> bool:
    return not line[-1:].isalnum() and _SENTENCE_END.search(line[-_LONGEST_ENDING:]) is not None


def wrap_width(head: str) -> int | None:
    """Return the width at which the text is wrapped, or None if its lines are sentences, paragraphs or verse."""
    runs = _sample(head)
    lines = list(itertools.chain(*runs))
    size = len("".join(lines))
    if sum([length for length in map(len, lines) if length > _WIDTHS.stop]) > (1 - _RAGGED_SHARE) * size:
        return None
    pairs = [pair for run in runs for pair in itertools.pairwise(run)]
    breaks = [LineBreak(line, after) for line, after in pairs if line and after]
    running_on = [each for each in breaks if each.runs_on]
    lengths = sorted(len(each.line) for each in running_on)
    if not lengths or sum(lengths) < _LEAST_TEXT * size:
        return None
    width = lengths[int(_WIDTH_QUANTILE * len(lengths))]
    long_lines = sum(len(each.line) >= (1 - _RAGGEDNESS) * width for each in breaks)
    if width not in _WIDTHS or len(running_on) < _LEAST_RUNNING_ON * long_lines:
        return None
    at_ends = sum(map(ends_sentence, lines))
    within = [start for start in _SENTENCE_START.findall("\n".join(lines)) if not start.islower()]
    # The less punctuation there is to judge by, the straighter the margin must be.
    if not at_ends or _LINES_PER_SENTENCE * (at_ends + len(within)) < len(running_on):
        is_wrapped = _is_filled(running_on, width, _FEWEST_UNPUNCTUATED) and _has_uneven_word_counts(running_on)
    elif width < _LONGEST_VERSE and len(within) < max(at_ends / 2, _FEWEST_LINES):
        is_wrapped = _is_filled(running_on, width, _FEWEST_LINES)
    else:
        is_wrapped = _is_ragged(running_on, lines, width)
    return width if is_wrapped or _has_capitals_only_within(breaks, within) else None


def _sample(head: str) -> list[list[str]]:
    """Return a few runs of consecutive lines, spread over the text."""
    lines = lines_of(head)
    if len(lines) <= _SAMPLE_RUNS * _RUN_LINES:
        return [list(map(str.rstrip, lines))]
    starts = ((2 * run + 1) * len(lines) // (2 * _SAMPLE_RUNS) - _RUN_LINES // 2 for run in range(_SAMPLE_RUNS))
    return [[line.rstrip() for line in lines[start : start + _RUN_LINES]] for start in starts]


def _is_filled(running_on: Sequence[LineBreak], width: int, fewest: int) -> bool:
    """Return whether lines end where the next word would not fit, as when a program wraps them."""
    full = sum(each.is_forced(width) and len(each.line) <= (1 + _RAGGEDNESS) * width for each in running_on)
    return full >= max(fewest, _FILLED_SHARE * len(running_on))


def _has_uneven_word_counts(running_on: Sequence[LineBreak]) -> bool:
    """Return whether lines differ in their number of words. In generated text, they often all have the same."""
    counts = Counter(each.line.count(" ") for each in running_on)
    return max(counts.values()) < _EVEN_SHARE * len(running_on)


def _has_capitals_only_within(breaks: Sequence[LineBreak], sentence_starts: Sequence[str]) -> bool:
    """Return whether sentences start with capitals but most lines do not, which shows prose with any margin."""
    lower = sum(each.after.lstrip()[0].islower() for each in breaks)
    capitals = sum(map(str.isupper, sentence_starts))
    return lower > _RAGGED_SHARE * len(breaks) and capitals >= max(_FEWEST_LINES, len(breaks) / _LINES_PER_SENTENCE)


def _is_ragged(running_on: Sequence[LineBreak], lines: Sequence[str], width: int) -> bool:
    """Return whether lines end near the margin, as a typist's do, or those of a page in a proportional font."""
    lengths = [len(each.line) for each in running_on]
    near_margin = [length for length in lengths if abs(length - width) <= _RAGGEDNESS * width]
    # In a script without case, any line that lacks a full stop seems to run on, so most of them must reach the margin.
    is_caseless = not any(each.after.lstrip(_MARGIN)[0].islower() for each in running_on)
    if is_caseless and len(near_margin) < max(2, _RAGGED_SHARE * len(running_on)):
        return False
    past_margin = sum(len(line) for line in lines if len(line) > (1 + _RAGGEDNESS) * width)
    share = _RAGGED_SHARE if len(near_margin) >= _FEWEST_LINES else 1
    return sum(near_margin) >= share * (sum(lengths) + past_margin)
