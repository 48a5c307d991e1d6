"""This module reads subtitles in SRT or WebVTT. The text of each cue is a document."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tallyvec.corpus.decoding import first_invalid, line_batches
from tallyvec.corpus.formats.batches import Format, Record, in_batches
from tallyvec.corpus.formats.context import ReadContext, Remedy, too_large, undecodable
from tallyvec.corpus.formats.web.markup import on_one_line, replaced, with_entities_resolved

_TIME = r"-?\d{1,4}:\d\d?(?::\d\d?)?(?:[,.:]\d{1,6})?"
_TIMES = rf"{_TIME}[ \t]*-->[ \t]*{_TIME}"
_EXACT = r"(?=[\d:]++[,.]\d|\d\d:\d\d:)"  # tells cues from a timetable, which has no seconds
_SETTINGS = r"(?:[ \t]++\w++:\S++)*+[ \t]*+(?![^\r\n])"  # other words after the times would make it a transcript
_START = re.compile(
    rf"WEBVTT(?![^\r\n])|WEBVTT[ \t][^\r\n]*+[\r\n](?s:.*?)-->|(?:\d++\s++)?{_EXACT}{_TIMES}{_SETTINGS}"
)
_TIMING = re.compile(_TIMES.encode() + rb"(?!\S)")
_BROKEN_TIMING = re.compile(rb"\d+:\d\d:\d\d[,.]\d|[^\s:]*+:\S*+\s*-+>\s*\d+:|\d+:\d\S*\s*-->")
_HEADER = re.compile(rb"WEBVTT(?!\S)")
_BLOCK = re.compile(rb"NOTE(?!\S)|(?:STYLE|REGION)$")
_MARKUP = re.compile(
    rb"""
      <rt[.>][^<]*+                                             # a ruby reading
    | </?(?:[bcisuv]|em|font|lang|rt|ruby|span|strong)(?:[.\s][^<>]*+)?>
    | <\d[\d:]*+\.\d{3}>                                        # the time of a word
    | \{(?:\\|[a-z]:)[^{}]*+\}                                  # the overrides of SubStation Alpha and MicroDVD
    | (</?br\s*/?>|\\(?-i:[Nh]))                                # these separate words
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MAYBE_MARKED = re.compile(rb"[<{\\&]")
_WORD_TIME = re.compile(rb"\.\d{3}><c>")
_LINE_GAP = re.compile(rb"(?<! ) ++\n\s*+|\n\s++")  # what removed markup leaves around a line's end

# In rolling captions, as made from speech or for television, each cue first repeats the last lines of the one before.
_SAMPLE_CUES = 100  # that decide whether a file's captions roll
_SAMPLE_BYTES = 1 << 16
_MOST_ROLLING_LINES = 4  # that a screen shows
_FEWEST_REPEATS = 2
_ROLLING_SHARE = 1 / 3  # of the sampled cues


class _Cue(NamedTuple):
    line: int  # where its times stand
    text: bytes  # without markup, and with a line feed between two lines
    has_word_times: bool  # as YouTube's automatic captions have, which roll


@in_batches
def read_subtitles(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    lines = itertools.chain.from_iterable(line_batches(blocks, context.settings.max_record_size))
    return _without_rolling_repeats(_CueParser(context).cues(lines))


class _CueParser:
    """The parser groups lines into cues. A cue runs up to the next one, as real files misplace their blank lines."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._closed: list[_Cue] = []
        self._text = bytearray()
        self._start = 0  # the line of the open cue's times
        self._is_bad = False
        self._in_block = False  # a header, NOTE, STYLE or REGION
        self._after_blank = True
        # A line waits for the next one, which shows whether it is text or the identifier of a cue.
        self._waiting = b""
        self._waiting_number = 0
        self._waiting_is_first = False  # after a blank line

    def cues(self, lines: Iterable[bytes | None]) -> Iterator[_Cue]:
        """Yield the cues of these lines, among which None stands for one that is too long."""
        for number, line in enumerate(lines, 1):
            self._take(number, line)
            while self._closed:
                yield self._closed.pop()
        if not self._is_cue_number_waiting():
            self._keep_waiting_line()
        self._close_cue()
        yield from self._closed

    def _take(self, number: int, raw: bytes | None) -> None:
        if raw is None:
            self._keep_waiting_line()
            self._reject(number, *too_large(self._context.settings).args)
            return
        line = raw.replace(codecs.BOM_UTF8, b"").strip(b" \t\x1a")
        if not line:
            if not self._is_cue_number_waiting():
                self._keep_waiting_line()
            self._in_block = self._in_block and bool(raw)
        elif _TIMING.match(line):
            self._open_cue(number)
        elif self._in_block:
            pass
        elif _BROKEN_TIMING.match(line):
            self._open_cue(number)
            self._reject(number, "the cue's times are not like 00:01:02,500 --> 00:01:04,000")
        elif _HEADER.match(line) or (self._after_blank and _BLOCK.match(line)):
            self._keep_waiting_line()
            self._in_block = True
        else:
            self._keep_waiting_line()
            self._waiting = line
            self._waiting_number = number
            self._waiting_is_first = self._after_blank
        self._after_blank = not raw

    def _is_cue_number_waiting(self) -> bool:
        return self._waiting_is_first and self._waiting.isdigit()

    def _open_cue(self, number: int) -> None:
        if self._waiting_is_first or self._waiting.isdigit():
            self._waiting = b""
        self._keep_waiting_line()
        self._close_cue()
        self._start = number
        self._is_bad = self._in_block = False

    def _keep_waiting_line(self) -> None:
        line, self._waiting = self._waiting, b""
        if not line or self._is_bad:
            return
        if not self._start:
            self._reject(self._waiting_number, "this text stands before any cue's times")
        elif first_invalid(line) is not None:
            self._reject(self._waiting_number, *undecodable(line, self._context.settings))
        elif len(self._text) + len(line) > self._context.settings.max_record_size:
            self._reject(self._start, *too_large(self._context.settings).args)
        else:
            self._text += line + b"\n"

    def _reject(self, number: int, cause: str, remedy: Remedy = "Fix it") -> None:
        if not self._is_bad:
            self._context.bad_record(number, cause, remedy)
        self._is_bad = True
        self._text.clear()

    def _close_cue(self) -> None:
        marked = bytes(self._text)
        self._text.clear()
        text = marked
        if _MAYBE_MARKED.search(marked):
            text = with_entities_resolved(replaced(_MARKUP, lambda markup: b" " if markup[1] else b"", marked))
        if has_markup := text != marked:
            text = replaced(_LINE_GAP, lambda _: b"\n", text)
        if text := text.strip():
            self._closed.append(_Cue(self._start, text, has_markup and _WORD_TIME.search(marked) is not None))


def _without_rolling_repeats(cues: Iterator[_Cue]) -> Iterator[Record]:
    """Yield each cue's line number and text. If the first cues roll, leave out the lines that a cue repeats."""
    sample = []
    size = 0
    for cue in itertools.islice(cues, _SAMPLE_CUES):
        sample.append(cue)
        if (size := size + len(cue.text)) > _SAMPLE_BYTES:
            break
    repeats = sum(old.text != new.text and _repeated(old.text, new.text) > 0 for old, new in itertools.pairwise(sample))
    has_word_times = any(cue.has_word_times for cue in sample)
    is_rolling = has_word_times or repeats >= max(_FEWEST_REPEATS, _ROLLING_SHARE * len(sample))
    shown = b""
    for cue in itertools.chain(sample, cues):
        if new := cue.text[_repeated(shown, cue.text) :] if is_rolling else cue.text:
            yield cue.line, on_one_line(new), {}
        shown = cue.text


def _repeated(before: bytes, text: bytes) -> int:
    """Return how many bytes at the start of a cue repeat the last lines of the cue before.

    If a cue could be a mere repeat or add one line, it adds the line: the same words were said again.
    """
    old = before.rsplit(b"\n", _MOST_ROLLING_LINES)
    new = text.split(b"\n", _MOST_ROLLING_LINES)
    for count in (*range(len(new) - 1, 0, -1), len(new)):
        if old[-count:] == new[:count]:
            return sum(len(line) + 1 for line in new[:count])
    return 0


SUBTITLES = Format("subtitles", read_subtitles, ("srt", "vtt"), start=_START, has_fields=False, slowness=10)
