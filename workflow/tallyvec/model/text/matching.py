"""`PartSearch` finds a word, or two words within a window, in one part of the tokenized text."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.run import CountWindow
from tallyvec.model.stored.text import BOUNDARY, StoredText, WordList
from tallyvec.model.stored.vocabulary import Vocabulary

_WINDOW_PLACES_AT_ONCE = 1 << 18


class WordQuery(NamedTuple):
    word: str
    other: str | None
    window: CountWindow
    vocabulary: Vocabulary
    width: int  # tokens of context on each side

    def count_in_window(self, words: list[str]) -> Array:
        """Check for each word whether it takes up a slot in a window. The query's own words always do."""
        if self.other is None or not self.window.deletes_rare_words:
            return np.ones(len(words), np.bool_)
        is_sought = np.fromiter(map({"", self.word, self.other}.__contains__, words), np.bool_, len(words))
        return self.vocabulary.contains_each(words) | is_sought


class HitPositions(NamedTuple):
    """These arrays say where some hits are. Each has one value per hit."""

    positions: Array  # of the word, among the part's ids
    offsets: Array  # from there to the other word, in tokens
    steps: Array  # the same distance in slots of the window, which rare words may not take


class PartSearch:
    """A search covers one part that contains the word.

    A document may continue in the adjacent parts. The tokens there that a hit may reach are called the margins.
    """

    def __init__(self, text: StoredText, number: int, word_list: WordList, query: WordQuery) -> None:
        self._text, self._number, self._word_list, self._query = text, number, word_list, query
        self._own = text.ids(number)
        self.positions = np.flatnonzero(self._own == word_list.id_of(query.word))
        self.origins = text.origins(number)
        self.slices = text.slices_of(self.origins)  # of each passage

    def matches(self, files: set[str] | None, slice_number: int | None) -> Iterator[HitPositions]:
        """Yield the matches in the order of the text. If files or a slice are given, only those are searched."""
        positions = self.positions
        if files is not None or slice_number is not None:
            in_files = np.array([files is None or source.file in files for source in self.origins.sources], np.bool_)
            is_wanted = in_files[self.origins.source] & (slice_number is None or self.slices == slice_number)
            positions = positions[is_wanted[np.searchsorted(self.origins.stops, positions, side="right")]]
        if self._query.other is None:
            yield HitPositions(positions, *np.broadcast_to(0, (2, len(positions))))
            return
        if not len(self._others):
            return
        boundaries, is_shared = self._documents
        positions = positions[is_shared[np.searchsorted(boundaries, positions + self._start)]]
        steps = np.array(self._query.window.steps)
        at_once = max(1, _WINDOW_PLACES_AT_ONCE // len(steps))
        for start in range(0, len(positions), at_once):
            yield self._pairs(positions[start : start + at_once], steps)

    def context(self, position: int, offset: int) -> tuple[str, str]:
        """Return the tokens around a position, within its document and far enough to include `offset`."""
        at = position + self._start
        width = self._query.width
        before = self._ids[max(0, at - max(width, -offset)) : at].tolist()
        after = self._ids[at + 1 : at + 1 + max(width, offset)].tolist()
        if BOUNDARY in before:
            before = before[len(before) - before[::-1].index(BOUNDARY) :]
        if BOUNDARY in after:
            after = after[: after.index(BOUNDARY)]
        spell = self._words.__getitem__
        return " ".join(map(spell, before)), " ".join(map(spell, after))

    def _pairs(self, positions: Array, steps: Array) -> HitPositions:
        slots, is_boundary, is_other = self._slots
        own = np.searchsorted(slots, positions + self._start)
        around = (own[:, None] + steps).clip(0, len(slots) - 1)  # both ends are boundaries
        is_cut = is_boundary[around]
        left = self._query.window.left
        for side in (is_cut[:, :left][:, ::-1], is_cut[:, left:]):  # each from the word outwards
            np.logical_or.accumulate(side, axis=1, out=side)
        rows, columns = np.nonzero(is_other[around] & ~is_cut)
        return HitPositions(positions[rows], slots[around[rows, columns]] - slots[own[rows]], steps[columns])

    @cached_property
    def _slots(self) -> tuple[Array, Array, Array]:
        """Return the positions of the window slots in documents with both words, and masks for boundary and other."""
        boundaries, is_shared = self._documents
        positions = np.flatnonzero(np.repeat(is_shared, np.diff(boundaries, prepend=-1)))
        ids = self._ids[positions]
        takes_slot = np.zeros(len(self._words), np.bool_)
        takes_slot[ids] = True
        present = np.flatnonzero(takes_slot)
        takes_slot[present] = self._query.count_in_window([self._words[at] for at in present.tolist()])
        slots = np.insert(positions[takes_slot[ids]], 0, 0)  # the first boundary
        is_other = np.zeros(len(self._ids), np.bool_)
        is_other[self._others] = True
        return slots, self._ids[slots] == BOUNDARY, is_other[slots]

    @cached_property
    def _documents(self) -> tuple[Array, Array]:
        """Return the boundaries' positions, and for each whether the document that it ends has both words."""
        boundaries = np.flatnonzero(self._ids == BOUNDARY)
        has_word, has_other = np.zeros((2, len(boundaries)), np.bool_)
        has_word[np.searchsorted(boundaries, self.positions + self._start)] = True
        has_other[np.searchsorted(boundaries, self._others)] = True
        return boundaries, has_word & has_other

    @cached_property
    def _others(self) -> Array:
        """Return the other word's positions, including those in the margins."""
        other = self._query.other
        assert other
        before, after = (np.flatnonzero([token == other for token in margin]) for margin in self._margins)
        found = self._word_list.id_of(other)
        own = np.empty(0, np.int64) if found is None else np.flatnonzero(self._own == found)
        return np.concatenate([1 + before, self._start + own, self._start + len(self._own) + after])

    @cached_property
    def _words(self) -> list[str]:
        """Return the words by id. Each token of the margins gets an id of its own."""
        before, after = self._margins
        return [*self._word_list.words(), *before, *after]

    @cached_property
    def _ids(self) -> Array:
        """Return the part's ids between its margins, with a boundary at each end."""
        before, after = self._margins
        unused = self._text.parts[self._number].word_starts[-1] + 1
        borrowed = np.arange(unused, unused + len(before) + len(after), dtype=np.int32)
        end = np.array([BOUNDARY], np.int32)
        return np.concatenate([end, borrowed[: len(before)], self._own, borrowed[len(before) :], end])

    @cached_property
    def _start(self) -> int:
        return 1 + len(self._margins[0])  # where the part's own ids start in `_ids`

    @cached_property
    def _margins(self) -> tuple[list[str], list[str]]:
        """Return the tokens before and after the part, where a document with the word continues there."""
        window = self._query.window
        is_first = self._own[: self.positions[0]].all()
        is_last = self._own[self.positions[-1] :].all()
        before = self._margin(-1, window.left)[::-1] if is_first else []
        after = self._margin(1, window.right) if is_last else []
        return before, after

    def _margin(self, direction: int, reach: int) -> list[str]:
        """Read outwards from the part, far enough for a context and for `reach` slots of a window."""
        parts = self._text.parts
        slots_needed = 0 if self._query.other is None else reach
        tokens: list[str] = []
        for number in range(self._number + direction, len(parts) if direction > 0 else -1, direction):
            if not (parts[number].starts_open if direction > 0 else parts[number].ends_open):
                break
            words = self._text.word_list(number).words()
            for found in self._text.ids(number)[::direction]:
                if found == BOUNDARY or (slots_needed <= 0 and len(tokens) >= self._query.width):
                    return tokens
                tokens.append(words[found])
                slots_needed -= int(self._query.count_in_window(tokens[-1:])[0])
        return tokens
