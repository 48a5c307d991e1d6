"""Subtitles, in SRT or WebVTT: the text of a cue is a document."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import first_invalid, line_batches
from tallyvec.corpus.formats.annotated.captions import Cue, without_rolling_repeats
from tallyvec.corpus.formats.bad_records import Faults, Remedy
from tallyvec.corpus.formats.fields import too_large
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.labels import doubt_labels
from tallyvec.corpus.formats.text.plain import undecodable
from tallyvec.corpus.formats.web.markup import document, on_one_line, replaced, resolved

_TIME = r"-?\d{1,4}:\d\d?(?::\d\d?)?(?:[,.:]\d{1,6})?"
_TIMES = rf"{_TIME}[ \t]*-->[ \t]*{_TIME}"
_EXACT = r"(?=[\d:]++[,.]\d|\d\d:\d\d:)"  # a timetable has no seconds
_SETTINGS = r"(?:[ \t]++\w++:\S++)*+[ \t]*+(?![^\r\n])"  # words after the times make it a transcript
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
    | (</?br\s*/?>|\\(?-i:[Nh]))                                # these part words
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MAYBE_MARKED = re.compile(rb"[<{\\&]")
_WORD_TIME = re.compile(rb"\.\d{3}><c>")
_LINE_GAP = re.compile(rb"(?<! ) ++\n\s*+|\n\s++")  # what removed markup leaves around a line's end
_BATCH_BYTES = 1 << 16


class _Cues:
    """Takes lines, and gathers cues. A cue runs up to the next: some hold blank lines, or lack one at the end."""

    def __init__(self, settings: CorpusConfig, faults: Faults) -> None:
        self.closed: list[Cue] = []
        self._settings = settings
        self._faults = faults
        self._text = bytearray()
        self._start = 0  # the line of the open cue's times
        self._is_bad = False
        self._in_block = False  # a header, NOTE, STYLE or REGION
        self._after_blank = True
        # A line waits for the next, which shows whether it is text or the identifier of a cue.
        self._waiting = b""
        self._waiting_number = 0
        self._waiting_is_first = False  # after a blank line

    def take(self, number: int, raw: bytes | None) -> None:
        if raw is None:
            self._keep_waiting_line()
            self._reject(number, *too_large(self._settings).args)
            return
        line = raw.replace(codecs.BOM_UTF8, b"").strip(b" \t\x1a")
        if not line:
            if not (self._waiting_is_first and self._waiting.isdigit()):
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

    def finish(self) -> None:
        is_bare_number = self._waiting_is_first and self._waiting.isdigit()
        if not is_bare_number:
            self._keep_waiting_line()
        self._close_cue()

    def _open_cue(self, number: int) -> None:
        if self._waiting_is_first or self._waiting.isdigit():
            self._waiting = b""
        self._keep_waiting_line()
        self._close_cue()
        self._start = number
        self._is_bad = False
        self._in_block = False

    def _keep_waiting_line(self) -> None:
        line = self._waiting
        self._waiting = b""
        if not line or self._is_bad:
            return
        if not self._start:
            self._reject(self._waiting_number, "this text stands before any cue's times")
        elif first_invalid(line) is not None:
            self._reject(self._waiting_number, *undecodable(line, self._settings))
        elif len(self._text) + len(line) > self._settings.max_record_size:
            self._reject(self._start, *too_large(self._settings).args)
        else:
            self._text += line + b"\n"

    def _reject(self, number: int, cause: str, remedy: Remedy = "Mend it") -> None:
        if not self._is_bad:
            self._faults.bad_record(number, cause, remedy)
        self._is_bad = True
        self._text.clear()

    def _close_cue(self) -> None:
        marked = bytes(self._text)
        self._text.clear()
        text = resolved(replaced(_MARKUP, _stand_in, marked)) if _MAYBE_MARKED.search(marked) else marked
        if has_markup := text != marked:
            text = replaced(_LINE_GAP, lambda _: b"\n", text)
        if text := text.strip():
            self.closed.append(Cue(self._start, text, has_markup and _WORD_TIME.search(marked) is not None))


def _stand_in(markup: re.Match[bytes]) -> bytes:
    return b" " if markup[1] else b""


def read_subtitles(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    doubt_labels("subtitles", faults)
    for batch in _batches(without_rolling_repeats(_cues(blocks, settings, faults))):
        faults.records([cue.start for cue in batch], None if faults.label_field is None else [None] * len(batch))
        yield b"".join(document(on_one_line(cue.text)) for cue in batch)


def _cues(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[Cue]:
    cues = _Cues(settings, faults)
    lines = itertools.chain.from_iterable(line_batches(blocks, settings.max_record_size))
    for number, line in enumerate(lines, 1):
        cues.take(number, line)
        while cues.closed:
            yield cues.closed.pop()
    cues.finish()
    yield from cues.closed


def _batches(cues: Iterable[Cue]) -> Iterator[list[Cue]]:
    batch = []
    size = 0
    for cue in cues:
        batch.append(cue)
        size += len(cue.text)
        if size > _BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    yield batch


SUBTITLES = Format("subtitles", read_subtitles, ("srt", "vtt"), _START, slowness=10)
