"""A concordance lists the occurrences of a word, or of a pair, with their contexts and in the corpus's order."""

import functools
import heapq
import itertools
import random
from collections.abc import Iterator

import numpy as np

from tallyvec.errors import warn
from tallyvec.model.arguments import check_whole
from tallyvec.model.stored.corpus_files import CorpusFiles, is_fitted
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.text import StoredText
from tallyvec.model.text.dispersion import dispersion
from tallyvec.model.text.matching import HitPositions, PartSearch, WordQuery
from tallyvec.results import Dispersion, Hit

_FIRST_PAGE = 20  # hits; up to here, only their own files are checked for changes in a corpus of many
_PARTS_CACHED = 3  # the files of several parts may alternate
_QUICK_TOKENS = 25_000_000  # a pass over this many for one word takes a fraction of a second
_QUICK_PAIRED_TOKENS = 3_000_000


class Concordance(Iterator[Hit]):
    """A concordance iterates over the hits of one search, and reads no more of the text than it must."""

    def __init__(self, run: StoredRun, word: str, other: str | None, width: int, slice: str | float | None) -> None:
        check_whole(0, width=width)
        self._run, self._slice = run, slice
        self._slice_number = None if slice is None else run.slice_number(slice)
        self._text = StoredText(run)
        self._word = run.vocabulary.token(word)
        self._other = None if other is None else run.vocabulary.token(other)
        self._query = WordQuery(self._word, self._other, run.window, run.vocabulary, width)
        self._has_files = not is_fitted(run)
        self._part = functools.lru_cache(_PARTS_CACHED)(self._read_part)
        self._files_to_search = functools.cache(self._read_files)
        self._unread = itertools.chain.from_iterable(itertools.starmap(self._hits, self._matches()))
        self._total: int | None = None  # known once a pass has reached the end
        self._corpus = CorpusFiles(run)
        self._is_checked = False  # every file has been looked at, or a change has been found
        self._given = 0  # hits
        if self._corpus.is_worth_checking():
            self._check_files()

    def __next__(self) -> Hit:
        hit = next(self._unread, None)
        self._given += 1
        if hit is None or self._given > _FIRST_PAGE:  # a complete answer depends on every file
            self._check_files()
        if hit is None:
            raise StopIteration
        return hit

    def sample(self, size: int, seed: int = 0) -> Iterator[Hit]:
        """Yield hits that are drawn at random from all of them, in the order of the corpus."""
        check_whole(1, sample=size)
        total = self.total() or 0
        ranks = np.array(sorted(random.Random(int(seed)).sample(range(total), min(size, total))), np.int64)
        passed = 0
        for part, matches in self._matches():
            start, stop = np.searchsorted(ranks, [passed, passed + len(matches.positions)])
            yield from self._hits(part, HitPositions(*(array[ranks[start:stop] - passed] for array in matches)))
            if stop == len(ranks):
                return
            passed += len(matches.positions)

    def total(self, *, quick: bool = False) -> int | None:
        """Return the number of hits. With `quick`, return None where counting would take a pass over much text."""
        if not quick:
            self._check_files()
        if self._total is not None:
            return self._total
        if quick and self._other is None and self._slice is None:
            return self._run.vocabulary.occurrences(self._word)
        if quick and self._run.window.weighting == "flat" and (count := self.pair_count()) is not None:
            return int(count)
        if quick and self._text.corpus.tokens > (_QUICK_TOKENS if self._other is None else _QUICK_PAIRED_TOKENS):
            return None
        return sum(len(matches.positions) for _, matches in self._matches())

    def quick_dispersion(self) -> Dispersion | None:
        """Return the word's dispersion, or None for a pair or where that would take a pass over much text."""
        is_quick = self._other is None and self._text.corpus.tokens <= _QUICK_TOKENS
        return dispersion(self._run, self._word, self._slice) if is_quick else None

    def pair_count(self) -> float | None:
        """Return the two words' cell of the counts, if the search is for a pair in the whole corpus and it has one."""
        run = self._run
        if self._other is None or self._slice is not None or "reduce" not in run.stages:
            return None
        has_cell = run.vocabulary.contains_each([self._word, self._other]).all()
        return float(run.counts.row(self._word)[run.vocabulary.index(self._other)]) if has_cell else None

    def _matches(self) -> Iterator[tuple[PartSearch, HitPositions]]:
        total = 0
        for number, files in self._reading_order():
            if part := self._part(number):
                for matches in part.matches(files, self._slice_number):
                    total += len(matches.positions)
                    yield part, matches
        self._total = total

    def _reading_order(self) -> Iterator[tuple[int, set[str] | None]]:
        """Yield the parts to read, with the files to take from each, so that hits come in the order of the files."""
        numbers = range(len(self._text.parts))
        if self._text.corpus.files == 1:
            yield from ((number, None) for number in numbers)
            return

        def entries(number: int) -> Iterator[tuple[str, int, bool]]:
            yield self._text.parts[number].first_file, number, False  # the part is not opened before this comes up
            yield from ((file, number, True) for file in self._files_to_search(number))

        for number, group in itertools.groupby(heapq.merge(*map(entries, numbers)), key=lambda entry: entry[1]):
            if files := {file for file, _, is_searched in group if is_searched}:
                yield number, files

    def _read_files(self, number: int) -> list[str]:
        """Return the sorted names of a part's files, or none if it lacks the word."""
        has_word = self._text.word_list(number).id_of(self._word)
        return sorted({source.file for source in self._text.origins(number).sources}) if has_word else []

    def _read_part(self, number: int) -> PartSearch | None:
        word_list = self._text.word_list(number)
        return PartSearch(self._text, number, word_list, self._query) if word_list.id_of(self._word) else None

    def _hits(self, part: PartSearch, matches: HitPositions) -> Iterator[Hit]:
        origins, weight = part.origins, self._query.window.weight
        for position, offset, step in zip(*(map(int, each) for each in matches), strict=True):
            left, right = part.context(position, offset)
            passage = origins.stops.searchsorted(origins.stops.dtype.type(position), side="right")
            source, number = origins.sources[origins.source[passage]], int(origins.numbers[passage])
            self._check_files(only=source.file)
            file = source.name if self._has_files else None
            line, record = (number, None) if file and source.unit == "line" else (None, number)
            slice = self._run.slices.names[part.slices[passage]] if part.slices[passage] >= 0 else None
            pairing = (offset, weight(step)) if self._other else (None, None)
            yield Hit(left, self._word, right, file, line, record, slice, *pairing)

    def _check_files(self, only: str | None = None) -> None:
        """Warn, at most once, if any file of the corpus, or this one, has changed since the run."""
        if self._is_checked:
            return
        change = self._corpus.any_change() if only is None else self._corpus.change_in(only)
        self._is_checked = only is None or change is not None
        if change:
            warn(f"{change} since the run. The hits and their line numbers are of the corpus as it was.")


def chosen_hits(search: Concordance, topn: int | None, sample: int | None, seed: int) -> list[Hit]:
    """Return a random sample of a search's hits, or else the first `topn`."""
    check_whole(1, topn=topn)
    check_whole(0, seed=seed)
    return list(itertools.islice(search, topn) if sample is None else search.sample(sample, seed))
