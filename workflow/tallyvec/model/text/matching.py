"""Finding a word, or two within a window, in one part of the text."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.text import EDGE, StoredText, WordList
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.model.stored.window import Window

_WINDOW_PLACES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Sought:
    word: str
    other: str | None
    window: Window
    vocabulary: Vocabulary
    width: int  # tokens of context on each side

    @property
    def skips_rare_words(self) -> bool:
        return self.other is not None and self.window.deletes_rare_words

    def take_places(self, words: list[str]) -> Array:
        """For each word, whether it takes a place in a window. The two that are sought do, however rare."""
        if not self.skips_rare_words:
            return np.ones(len(words), np.bool_)
        is_sought = np.fromiter(map({"", self.word, self.other}.__contains__, words), np.bool_, len(words))
        return self.vocabulary.holds(words) | is_sought


class Matches(NamedTuple):
    """Each array has a value a hit."""

    places: Array  # of the word, among the part's ids
    offsets: Array  # in tokens, from there to the other word
    steps: Array  # and in the window's places

    def take(self, wanted: Array | slice) -> "Matches":
        return Matches(*(each[wanted] for each in self))


class Stretch:
    """A part that holds the word, with as much of the parts beside it as its windows and contexts reach."""

    def __init__(self, text: StoredText, number: int, word_list: WordList, sought: Sought) -> None:
        self._text = text
        self._number = number
        self._word_list = word_list
        self._sought = sought
        self._own = text.ids(number)
        self.places = np.flatnonzero(self._own == word_list.id_of(sought.word))

    def matches(self, places: Array) -> Iterator[Matches]:
        """Those at some of the word's places, in the order of the text."""
        if self._sought.other is None:
            none = np.broadcast_to(0, len(places))
            yield Matches(places, none, none)
            return
        if not len(self._others):
            return
        edges, is_shared = self._documents
        places = places[is_shared[np.searchsorted(edges, places + self._start)]]
        steps = np.array(self._sought.window.steps)
        at_once = max(1, _WINDOW_PLACES_AT_ONCE // len(steps))
        for start in range(0, len(places), at_once):
            yield self._pairs(places[start : start + at_once], steps)

    def context(self, place: int, offset: int) -> tuple[str, str]:
        """The tokens before and after a place, far enough to show the one at `offset`."""
        at = place + self._start
        width = self._sought.width
        before = self._ids[max(0, at - max(width, -offset)) : at].tolist()
        after = self._ids[at + 1 : at + 1 + max(width, offset)].tolist()
        if EDGE in before:
            before = before[len(before) - before[::-1].index(EDGE) :]
        if EDGE in after:
            after = after[: after.index(EDGE)]
        spell = self._words.__getitem__
        return " ".join(map(spell, before)), " ".join(map(spell, after))

    def _pairs(self, places: Array, steps: Array) -> Matches:
        slots, is_edge, is_other = self._slots
        own = np.searchsorted(slots, places + self._start)
        around = (own[:, None] + steps).clip(0, len(slots) - 1)  # both ends are edges
        is_cut = is_edge[around]
        left = self._sought.window.left
        for side in (is_cut[:, :left][:, ::-1], is_cut[:, left:]):  # each from the word outwards
            np.logical_or.accumulate(side, axis=1, out=side)
        rows, columns = np.nonzero(is_other[around] & ~is_cut)
        return Matches(places[rows], slots[around[rows, columns]] - slots[own[rows]], steps[columns])

    @cached_property
    def _slots(self) -> tuple[Array, Array, Array]:
        """The documents with both words, as they were counted: each token's place, the edges and the other word."""
        edges, is_shared = self._documents
        places = np.flatnonzero(np.repeat(is_shared, np.diff(edges, prepend=-1)))
        ids = self._ids[places]
        takes_place = np.zeros(len(self._words), np.bool_)
        takes_place[ids] = True
        present = np.flatnonzero(takes_place)
        takes_place[present] = self._sought.take_places([self._words[at] for at in present.tolist()])
        slots = np.insert(places[takes_place[ids]], 0, 0)  # the first edge
        is_other = np.zeros(len(self._ids), np.bool_)
        is_other[self._others] = True
        return slots, self._ids[slots] == EDGE, is_other[slots]

    @cached_property
    def _documents(self) -> tuple[Array, Array]:
        """The edges, and for each whether the document that it ends has both words."""
        edges = np.flatnonzero(self._ids == EDGE)
        has_word, has_other = np.zeros((2, len(edges)), np.bool_)
        has_word[np.searchsorted(edges, self.places + self._start)] = True
        has_other[np.searchsorted(edges, self._others)] = True
        return edges, has_word & has_other

    @cached_property
    def _others(self) -> Array:
        """The other word's places, in the margins too."""
        other = self._sought.other
        assert other
        before, after = (np.flatnonzero([token == other for token in margin]) for margin in self._margins)
        found = self._word_list.id_of(other)
        own = np.empty(0, np.int64) if found is None else np.flatnonzero(self._own == found)
        return np.concatenate([1 + before, self._start + own, self._start + len(self._own) + after])

    @cached_property
    def _words(self) -> list[str]:
        """By id. Each token of the margins has an id of its own."""
        before, after = self._margins
        return [*self._word_list.words(), *before, *after]

    @cached_property
    def _ids(self) -> Array:
        before, after = self._margins
        unused = self._text.parts[self._number].word_starts[-1] + 1
        borrowed = np.arange(unused, unused + len(before) + len(after), dtype=np.int32)
        edge = np.array([EDGE], np.int32)
        return np.concatenate([edge, borrowed[: len(before)], self._own, borrowed[len(before) :], edge])

    @cached_property
    def _start(self) -> int:
        """Of the part's own ids."""
        return 1 + len(self._margins[0])

    @cached_property
    def _margins(self) -> tuple[list[str], list[str]]:
        """The tokens from other parts that come before and after, where the word's document runs on."""
        window = self._sought.window
        is_first = self._own[: self.places[0]].all()
        is_last = self._own[self.places[-1] :].all()
        before = self._beyond(-1, window.left)[::-1] if is_first else []
        after = self._beyond(1, window.right) if is_last else []
        return before, after

    def _beyond(self, direction: int, reach: int) -> list[str]:
        """Going outwards: enough for a context, and for `reach` places of a window."""
        parts = self._text.parts
        lacking = 0 if self._sought.other is None else reach
        tokens: list[str] = []
        for number in range(self._number + direction, len(parts) if direction > 0 else -1, direction):
            if not (parts[number].starts_open if direction > 0 else parts[number].ends_open):
                break
            words = self._text.word_list(number).words()
            for found in self._text.ids(number)[::direction]:
                if found == EDGE or (lacking <= 0 and len(tokens) >= self._sought.width):
                    return tokens
                tokens.append(words[found])
                lacking -= int(self._sought.take_places(tokens[-1:])[0])
        return tokens
