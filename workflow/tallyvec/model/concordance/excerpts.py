"""`Excerpts` gives the text that a run of stored tokens came from, with its capitals and punctuation."""

import bisect
import functools
import itertools
import re
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.concordance.restored import RestoredPart, RestoredText
from tallyvec.model.concordance.source_text import Place, SourceText
from tallyvec.model.concordance.token_spans import token_spans
from tallyvec.model.stored.corpus_files import CorpusFiles
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.text import StoredText

_MOST_TOKENS = 1_000_000  # in the lines or the record that an excerpt is cut from
_PARTS_CACHED = 3
_LINES_OF_A_PHRASE = 4  # a joined phrase counts as being on its first line, and may run on into so many more
_MOST_MARKS = 8  # of punctuation that is kept at each end
_OPENING = re.compile(r"(?:(?<!\S)[^\w\s]+)?\Z")
_CLOSING = re.compile(r"(?:[^\w\s]+(?!\S))?")
_SPACES = re.compile(r"\s+")

Extent = tuple[int, int, int]  # the numbers of tokens in a hit's left context, in the hit, and in its right context


class _PartRecords:
    """These are a part's tokens, divided into its lines or records. Positions count from the first part's start."""

    def __init__(self, part: RestoredPart, number: int, start: int) -> None:
        self._number, self._start = number, start
        self._ids, self._words = part.ids, part.words
        self._origins = origins = part.origins
        self.position_of = part.position_of
        is_last = np.append((np.diff(origins.source) != 0) | (np.diff(origins.numbers) != 0), True)
        self._passages = np.flatnonzero(is_last)
        self._edges = start + np.append(0, origins.stops[is_last])

    def around(self, position: int) -> tuple[Place, int]:
        """Return the place of a position, and the end of its tokens, as far as they are in this part."""
        at = int(self._edges.searchsorted(position, side="right")) - 1
        origins, passage = self._origins, self._passages[at]
        source, number = origins.sources[origins.source[passage]], int(origins.numbers[passage])
        return Place(source, number, self._number, int(self._edges[at])), int(self._edges[at + 1])

    def tokens(self, start: int, stop: int) -> list[str]:
        return list(map(self._words.__getitem__, self._ids[max(0, start - self._start) : stop - self._start].tolist()))


class _Aligned(NamedTuple):
    positions: range  # of the tokens of some whole lines, or of a record
    text: str = ""
    spans: Array | None = None  # of those tokens in the text, unless it cannot be had


class Excerpts:
    """Excerpts are quickest in the corpus's order, since each file is then read once."""

    def __init__(self, run: StoredRun, text: StoredText, files: CorpusFiles) -> None:
        self._text = text
        self._settings = run.settings("tokenize")
        self._source = SourceText(run, files)
        restored = RestoredText(run, text)
        self._starts = starts = [0, *itertools.accumulate(restored.lengths)]
        self._part = functools.lru_cache(_PARTS_CACHED)(lambda at: _PartRecords(restored.part(at), at, starts[at]))
        self._latest = _Aligned(range(0))

    def line(self, file: str, part: int, position: int, extent: Extent, marked: int = 0) -> list[str] | None:
        """Return a hit's left context, its own text and its right context, or None if they cannot be had.

        The token at the offset `marked` is put in brackets, unless that is 0.
        """
        if not self._source.has(file):
            return None
        left, own, right = extent
        position = self._starts[part] + self._part(part).position_of(position)
        first, last = position - left, position + own + right - 1
        if first not in self._latest.positions or last not in self._latest.positions:
            self._latest = self._aligned(first, last)
        positions, text, spans = self._latest
        if spans is None:
            return None
        starts, ends = spans[first - positions.start : last + 1 - positions.start].T.tolist()
        opening = _OPENING.search(text, max(0, starts[0] - _MOST_MARKS), starts[0])
        closing = _CLOSING.match(text, ends[-1], ends[-1] + _MOST_MARKS)
        assert opening
        assert closing
        edges = list(itertools.pairwise([opening.start(), starts[left], ends[left + own - 1], closing.end()]))
        pieces = [text[start:stop] for start, stop in edges]
        if marked:
            side = 0 if marked < 0 else 2
            (start, stop), begin, end = edges[side], starts[left + marked], ends[left + marked]
            pieces[side] = f"{text[start:begin]}[{text[begin:end]}]{text[end:stop]}"
        return [_SPACES.sub(" ", piece) for piece in pieces]

    def close(self) -> None:
        self._source.close()

    def _aligned(self, first: int, last: int) -> _Aligned:
        """Read the lines or the record of two positions, and find their tokens in them."""
        start, _ = self._record(first)
        end, stop = self._record(last)
        lines = end.number - start.number + 1
        if self._text.has_phrases and start.source.unit == "line":
            lines += _LINES_OF_A_PHRASE
            if start.position and self._tokens(start.position - 1, start.position) != [""]:
                before, _ = self._record(start.position - 1)  # its last phrase may reach into the next line
                lines += start.number - before.number
                start = before
        positions = range(start.position, stop)
        if len(positions) > _MOST_TOKENS or (text := self._source.read(start, lines)) is None:
            return _Aligned(positions)
        tokens = self._tokens(start.position, stop)
        if line_end := self._settings["line_end_token"]:
            tokens = [token.replace(line_end, "") for token in tokens]
        return _Aligned(positions, text, token_spans(text, tokens, self._settings["tokenizer"]))

    def _record(self, position: int) -> tuple[Place, int]:
        """Return the place of a position and the end of its tokens. They may be in several parts."""
        place, stop = self._around(position)
        while self._is_cut(place.position) and stop - place.position <= _MOST_TOKENS:
            before, _ = self._around(place.position - 1)
            if before[:2] != place[:2]:
                break
            place = before
        while self._is_cut(stop) and stop - place.position <= _MOST_TOKENS:
            after, end = self._around(stop)
            if after[:2] != place[:2]:
                break
            stop = end
        return place, stop

    def _is_cut(self, position: int) -> bool:
        """Tell whether two parts meet at a position."""
        return 0 < position < self._starts[-1] and self._starts[self._part_of(position)] == position

    def _around(self, position: int) -> tuple[Place, int]:
        return self._part(self._part_of(position)).around(position)

    def _part_of(self, position: int) -> int:
        return bisect.bisect_right(self._starts, position) - 1

    def _tokens(self, start: int, stop: int) -> list[str]:
        parts = range(self._part_of(start), self._part_of(stop - 1) + 1)
        return [token for number in parts for token in self._part(number).tokens(start, stop)]
