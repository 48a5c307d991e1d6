"""Each occurrence of a word, or of two within the window, in its context and in the order of the corpus."""

import functools
import itertools
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tallyvec.errors import warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole
from tallyvec.model.run_view import RunView
from tallyvec.model.stored.corpus_files import changed_since, is_fitted
from tallyvec.model.stored.counts import is_counted
from tallyvec.model.stored.text import StoredText
from tallyvec.model.stored.window import Window
from tallyvec.model.text.dispersion import dispersions
from tallyvec.model.text.hits import Dispersion, Hit
from tallyvec.model.text.matching import Matches, Sought, Stretch
from tallyvec.stages.tokenize.origins import Origins

_PARTS_HELD = 3  # the files of several parts may alternate
_QUICK_TOKENS = 25_000_000  # a pass over so many for one word takes a fraction of a second
_QUICK_PAIRED_TOKENS = 3_000_000


@dataclass(frozen=True)
class _Scene:
    """A part that holds the word."""

    stretch: Stretch
    origins: Origins | None
    slices: Array  # of each passage

    def places(self, files: set[str] | None, slice_number: int | None) -> Array:
        places = self.stretch.places
        if self.origins is None or (files is None and slice_number is None):
            return places
        passages = np.searchsorted(self.origins.stops, places, side="right")
        is_wanted = np.ones(len(places), np.bool_)
        if files is not None:
            is_visited = np.array([source.file in files for source in self.origins.sources], np.bool_)
            is_wanted &= is_visited[self.origins.source[passages]]
        if slice_number is not None:
            is_wanted &= self.slices[passages] == slice_number
        return places[is_wanted]


class Concordance:
    """One search. It holds a few parts at a time, and reads no more of them than the hits asked for need."""

    def __init__(self, view: RunView, word: str, other: str | None, width: int, slice_number: int | None) -> None:
        check_whole(0, width=width)
        stored = view.stored
        self._view = view
        self.text = StoredText(stored)
        self.word = view.vocabulary.token(word)
        self.other = None if other is None else view.vocabulary.token(other)
        self.slice_number = slice_number
        self._sought = Sought(self.word, self.other, Window.of(stored), view.vocabulary, width)
        self._names = stored.slices.names if stored.has_slices else ()
        self._has_files = not is_fitted(stored)
        self._has_origins = self.text.has_origins
        self._scene = functools.lru_cache(_PARTS_HELD)(self._read_scene)
        self._total: int | None = None  # once a pass has come to its end
        if not self._has_origins:
            warn(f"These hits have no places. {self.text.remedy_for_origins()}")
        if change := changed_since(stored):
            warn(f"{change} since the run. The hits and their places are of the corpus as it was.")

    def __iter__(self) -> Iterator[Hit]:
        for scene, matches in self._matches():
            yield from self._hits(scene, matches)

    def total(self) -> int:
        if self._total is None:
            return sum(len(matches.places) for _, matches in self._matches())
        return self._total

    def quick_total(self) -> int | None:
        """None where it would take a pass over much text."""
        if self._total is not None:
            return self._total
        if self.other is None and self.slice_number is None:
            return self._view.vocabulary.occurrences(self.word)
        if self._sought.window.weighting == "flat" and (cell := self.cell()) is not None:
            return int(cell)
        most = _QUICK_TOKENS if self.other is None else _QUICK_PAIRED_TOKENS
        return self.total() if self.text.corpus.tokens <= most else None

    def quick_dispersion(self) -> Dispersion | None:
        if self.other is not None or self.text.corpus.tokens > _QUICK_TOKENS:
            return None
        return dispersions(self._view, [self.word], self.slice_number)[0]

    def cell(self) -> float | None:
        """The pair's count in the whole corpus, where that is what was searched and the run has it."""
        view = self._view
        if self.other is None or self.slice_number is not None or not is_counted(view.stored):
            return None
        if not view.vocabulary.holds([self.word, self.other]).all():
            return None
        return float(view.counts.row(self.word)[view.vocabulary.index(self.other)])

    def chosen(self, topn: int | None, sample: int | None, seed: int) -> Iterator[Hit]:
        """A sample, or else the first hits."""
        check_whole(1, topn=topn, sample=sample)
        check_whole(0, seed=seed)
        if sample is None:
            return itertools.islice(self, topn)
        total = self.total()
        ranks = random.Random(int(seed)).sample(range(total), min(sample, total))
        return self._at(np.array(sorted(ranks), np.int64))

    def _at(self, ranks: Array) -> Iterator[Hit]:
        passed = 0
        for scene, matches in self._matches():
            start, stop = np.searchsorted(ranks, [passed, passed + len(matches.places)])
            yield from self._hits(scene, matches.take(ranks[start:stop] - passed))
            if stop == len(ranks):
                return
            passed += len(matches.places)

    def _matches(self) -> Iterator[tuple[_Scene, Matches]]:
        total = 0
        for number, files in self._visits:
            if scene := self._scene(number):
                for matches in scene.stretch.matches(scene.places(files, self.slice_number)):
                    total += len(matches.places)
                    yield scene, matches
        self._total = total

    @functools.cached_property
    def _visits(self) -> Iterable[tuple[int, set[str] | None]]:
        """Parts, and the files to take from each. One file's parts are in order, but the files are not."""
        numbers = range(len(self.text.parts))
        if self.text.corpus.files == 1 or not self._has_origins:
            return [(number, None) for number in numbers]
        holding = (number for number in numbers if self.text.word_list(number).id_of(self.word))
        shares = {(source.file, number) for number in holding for source in self.text.origins(number).sources}
        runs = itertools.groupby(sorted(shares), key=lambda share: share[1])
        return [(number, {file for file, _ in run}) for number, run in runs]

    def _read_scene(self, number: int) -> _Scene | None:
        word_list = self.text.word_list(number)
        if word_list.id_of(self.word) is None:
            return None
        stretch = Stretch(self.text, number, word_list, self._sought)
        if not self._has_origins:
            return _Scene(stretch, None, np.empty(0))
        origins = self.text.origins(number)
        return _Scene(stretch, origins, self.text.slices_of(origins))

    def _hits(self, scene: _Scene, matches: Matches) -> Iterator[Hit]:
        for place, offset, step in zip(*(map(int, each) for each in matches), strict=True):
            left, right = scene.stretch.context(place, offset)
            pairing = (offset, self._sought.window.weight(step)) if self.other else (None, None)
            yield Hit(left, self.word, right, *self._place(scene, place), *pairing)

    def _place(self, scene: _Scene, place: int) -> tuple[str | None, int | None, int | None, str | None]:
        """The file, the line, the record and the slice."""
        origins = scene.origins
        if origins is None:
            return None, None, None, None
        passage = origins.stops.searchsorted(origins.stops.dtype.type(place), side="right")
        source = origins.sources[origins.source[passage]]
        number = int(origins.numbers[passage])
        name = self._names[scene.slices[passage]] if scene.slices[passage] >= 0 else None
        if not self._has_files:
            return None, None, number, name
        return (source.name, number, None, name) if source.unit == "line" else (source.name, None, number, name)
