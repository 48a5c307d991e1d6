"""A record's written text still has the documents that a run dropped as duplicates, such as a chat's first message.

They are put back among the stored tokens before those are matched with that text.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.text import BOUNDARY, StoredText
from tallyvec.stages.tokenize.origins import Origins


class RestoredPart(NamedTuple):
    ids: Array
    words: list[str]
    origins: Origins
    insertions: Array  # for each token that was put back, the position of the stored id that it stands before

    def position_of(self, stored: int) -> int:
        return stored + int(self.insertions.searchsorted(stored, "right"))


class RestoredText:
    def __init__(self, run: StoredRun, text: StoredText) -> None:
        self._text = text
        self._dropped = [0] * len(text.parts)  # by part, the number of ids
        if "duplicates" in run.stages:
            self._before, self._after = StoredText(run, as_read=True), StoredText(run, joined=False)
            self._dropped = [a.length - b.length for a, b in zip(self._before.parts, self._after.parts, strict=True)]
        self.lengths = [part.length + dropped for part, dropped in zip(text.parts, self._dropped, strict=True)]

    def part(self, number: int) -> RestoredPart:
        if not self._dropped[number]:
            return _as_stored(self._text, number)
        before = _as_stored(self._before, number)
        if not self._after.parts[number].tokens:
            return before
        own = _as_stored(self._text, number)
        # Neither dropping nor joining moves a boundary or a passage, so those correspond in all three texts.
        is_dropped = _segment_lengths(self._after.ids(number)) == 0
        lengths = _segment_lengths(before.ids)
        tokens = before.ids[before.ids != BOUNDARY][np.repeat(is_dropped, lengths)]
        insertions = np.repeat(_segment_stops(own.ids)[is_dropped], lengths[is_dropped])
        stops = own.origins.stops + before.origins.stops - self._after.origins(number).stops
        ids = np.insert(own.ids, insertions, tokens + len(own.words))
        return RestoredPart(ids, own.words + before.words, replace(own.origins, stops=stops), insertions)


def _as_stored(text: StoredText, number: int) -> RestoredPart:
    return RestoredPart(text.ids(number), text.word_list(number).words(), text.origins(number), np.empty(0, np.int64))


def _segment_stops(ids: Array) -> Array:
    return np.append(np.flatnonzero(ids == BOUNDARY), len(ids))


def _segment_lengths(ids: Array) -> Array:
    return np.diff(_segment_stops(ids), prepend=-1) - 1
