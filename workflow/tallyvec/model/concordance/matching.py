"""`PartSearch` finds a word, a phrase, or two words within a window, in one part of the tokenized text."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.concordance.scope import Scope
from tallyvec.model.concordance.terms import QueryTerm
from tallyvec.model.stored.run import CountWindow
from tallyvec.model.stored.text import BOUNDARY, StoredText, WordList
from tallyvec.model.stored.vocabulary import Vocabulary

_WINDOW_PLACES_AT_ONCE = 1 << 18


class WordQuery(NamedTuple):
    terms: list[QueryTerm]  # several for a phrase, which has no `other`
    other: QueryTerm | None
    window: CountWindow
    vocabulary: Vocabulary
    width: int  # tokens of context on each side

    def count_in_window(self, words: list[str]) -> Array:
        """Check for each word whether it takes up a slot in a window. The query's own words always do."""
        if self.other is None or not self.window.deletes_rare_words:
            return np.ones(len(words), np.bool_)
        counts = self.vocabulary.contains_each(words)
        for at in np.flatnonzero(~counts).tolist():
            counts[at] = not words[at] or self.terms[0].matches(words[at]) or self.other.matches(words[at])
        return counts


class HitPositions(NamedTuple):
    """These arrays say where some hits are. Each has one value per hit."""

    positions: Array  # of the word or the phrase's first, among the part's ids
    offsets: Array  # from there to the other word, in tokens
    steps: Array  # the same distance in slots of the window, which rare words may not take


class PartSearch:
    """A search covers one part that contains the word.

    A document may continue in the adjacent parts. The tokens there that a hit may reach are called the margins.
    """

    def __init__(self, text: StoredText, number: int, word_list: WordList, query: WordQuery) -> None:
        self._text, self.number, self._word_list, self._query = text, number, word_list, query
        self._own = text.ids(number)
        self.positions = self._positions_of(query.terms[0])
        self.origins = text.origins(number)
        self.slices = text.slices_of(self.origins)  # of each passage

    def passages(self, positions: Array) -> Array:
        return np.searchsorted(self.origins.stops, positions, side="right")

    def segments(self, positions: Array) -> Array:
        """Count the document boundaries before each position."""
        return np.searchsorted(self._own_boundaries, positions)

    def matches(self, files: set[str] | None, scope: Scope) -> Iterator[HitPositions]:
        """Yield the matches within a scope, in the order of the text. If files are given, only those are searched."""
        positions = self.positions
        if files is not None:
            in_files = np.array([source.file in files for source in self.origins.sources], np.bool_)
            positions = positions[in_files[self.origins.source[self.passages(positions)]]]
        positions = scope.within(positions, self.number, self.segments, lambda: self.origins)
        for step, term in enumerate(self._query.terms[1:], 1):  # a boundary matches no term, and ends the ids
            positions = positions[self._is_match(term)[self._ids[positions + self._start + step]]]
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

    def context(self, position: int, offset: int) -> tuple[list[str], list[str], list[str]]:
        """Return the tokens before a hit, its own and those after it: within its document, and as far as `offset`."""
        at = position + self._start
        stop = at + len(self._query.terms)
        width = self._query.width
        before = self._ids[max(0, at - max(width, -offset)) : at].tolist()
        after = self._ids[stop : stop + max(width, offset)].tolist()
        if BOUNDARY in before:
            before = before[len(before) - before[::-1].index(BOUNDARY) :]
        if BOUNDARY in after:
            after = after[: after.index(BOUNDARY)]
        spell = self._words.__getitem__
        return list(map(spell, before)), list(map(spell, self._ids[at:stop].tolist())), list(map(spell, after))

    def _positions_of(self, term: QueryTerm) -> Array:
        ids = term.ids_in(self._word_list)
        return np.flatnonzero(self._own == ids[0] if len(ids) == 1 else self._has_id(ids)[self._own])

    def _has_id(self, ids: Array) -> Array:
        is_among = np.zeros(self._text.parts[self.number].word_starts[-1] + 1, np.bool_)
        is_among[ids] = True
        return is_among

    def _is_match(self, term: QueryTerm) -> Array:
        """Check for each of `_words` whether a term matches it."""
        in_margins = [term.matches(token) for margin in self._margins for token in margin]
        return np.append(self._has_id(term.ids_in(self._word_list)), np.array(in_margins, np.bool_))

    @cached_property
    def _own_boundaries(self) -> Array:
        return np.flatnonzero(self._own == BOUNDARY)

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
        before, after = (np.flatnonzero(list(map(other.matches, margin))) for margin in self._margins)
        own = self._positions_of(other)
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
        unused = self._text.parts[self.number].word_starts[-1] + 1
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
        tokens_needed = self._query.width + len(self._query.terms) - 1
        tokens: list[str] = []
        for number in range(self.number + direction, len(parts) if direction > 0 else -1, direction):
            if not (parts[number].starts_open if direction > 0 else parts[number].ends_open):
                break
            words = self._text.word_list(number).words()
            for found in self._text.ids(number)[::direction]:
                if found == BOUNDARY or (slots_needed <= 0 and len(tokens) >= tokens_needed):
                    return tokens
                tokens.append(words[found])
                slots_needed -= int(self._query.count_in_window(tokens[-1:])[0])
        return tokens
