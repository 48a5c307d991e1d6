"""A concordance lists the occurrences of a word, a phrase or a pair, with their contexts."""

import contextlib
import functools
import heapq
import itertools
import operator
import random
from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tallyvec.errors import ConfigError, warn
from tallyvec.model.arguments import check_whole, choose
from tallyvec.model.concordance.dispersion import dispersion
from tallyvec.model.concordance.hit_rows import make_hit
from tallyvec.model.concordance.matching import HitPositions, PartSearch, WordQuery
from tallyvec.model.concordance.scope import Scope
from tallyvec.model.concordance.sorting import SORTS, sort_key, sorted_hits
from tallyvec.model.concordance.terms import searches_joined_text, terms_of
from tallyvec.model.documents.rows import column_names
from tallyvec.model.groups.sides import SideArgument
from tallyvec.model.stored.corpus_files import CorpusFiles, is_fitted
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.text import StoredText
from tallyvec.results import Dispersion, Hit

if TYPE_CHECKING:
    from tallyvec.model.concordance.excerpts import Excerpts

_FIRST_PAGE = 20  # hits; up to here, only their own files are checked for changes in a corpus of many
_NOT_WRITTEN = (None, None, None)
_HITS_AT_ONCE = 4096  # whose fields are looked up together
_PARTS_CACHED = 3  # the files of several parts may alternate
_QUICK_TOKENS = 25_000_000  # a pass over this many for one word takes a fraction of a second
_QUICK_PAIRED_TOKENS = 3_000_000

Matches = tuple[PartSearch, HitPositions]


class Concordance(Iterator[Hit]):
    """A concordance iterates over the hits of one search, and reads no more of the text than it must."""

    def __init__(
        self,
        run: StoredRun,
        word: str,
        other: str | None,
        width: int,
        slice: SideArgument | None,
        sort: str | None,
        written: bool,
    ) -> None:
        check_whole(0, width=width)
        self._run, self._written = run, written
        self._sort = None if sort is None else choose("sort", sort, SORTS)
        self._text = StoredText(run)
        terms = terms_of(word, run.vocabulary)
        others = [] if other is None else terms_of(other, run.vocabulary)
        if others and len(terms + others) > 2:
            raise ConfigError(
                f"A window lies around one token, so {word!r} and {other!r} cannot be searched for as a pair. "
                "Search for the phrase alone, or give one of its words."
            )
        if self._text.has_phrases and not (others or searches_joined_text(terms)):
            self._text = StoredText(run, joined=False)
        self._query = WordQuery(terms, others[0] if others else None, run.window, run.vocabulary, width)
        are_tokens = len(terms) == 1 and not any(term.is_pattern for term in terms + others)
        self._tokens = [term.text for term in terms + others] if are_tokens else []  # whose counts are stored
        self._scope = Scope(run, self._text, slice)
        self._columns = column_names(Hit._fields, self._scope.fields)
        self._has_files = not is_fitted(run)
        self._part = functools.lru_cache(_PARTS_CACHED)(self._read_part)
        self._files_to_search = functools.cache(self._read_files)
        self._unread = self._ordered(self._hits(self._matches()))
        self._total: int | None = None  # known once a pass has reached the end
        self._corpus = CorpusFiles(run)
        self._is_checked = False  # every file has been looked at, or a change has been found
        if self._corpus.is_worth_checking():
            self._check_files()

    def __next__(self) -> Hit:
        return next(self._unread)

    @property
    def columns(self) -> tuple[str, ...]:
        """Return the names of a hit's columns: those of `Hit`, and then the fields."""
        return self._columns

    def select(
        self, topn: int | None = None, sample: int | None = None, seed: int = 0, *, brackets: bool = False
    ) -> Iterator[Hit]:
        """Yield a random `sample` of the hits, or else the first `topn`. With `brackets`, the other word is in [ ]."""
        check_whole(1, topn=topn, sample=sample)
        check_whole(0, seed=seed)
        matches = self._matches()
        if sample:
            total = self.total() or 0
            matches = self._at_ranks(random.Random(int(seed)).sample(range(total), min(sample, total)))
        elif topn and self._sort:  # only these few need their fields and their text
            self._check_files()
            ranked = heapq.nsmallest(topn, enumerate(self._sort_keys(self._sort)), key=operator.itemgetter(1))
            matches = self._at_ranks(rank for rank, _ in ranked)
        return self._ordered(self._hits(matches, brackets), None if sample else topn)

    def sample(self, size: int, seed: int = 0) -> Iterator[Hit]:
        """Yield hits that are drawn at random from all of them, in the concordance's order."""
        return self.select(sample=size, seed=seed)

    def total(self, *, quick: bool = False) -> int | None:
        """Return the number of hits. With `quick`, return None where counting would take a pass over much text."""
        if not quick:
            self._check_files()
        if self._total is not None:
            return self._total
        if quick and len(self._tokens) == 1 and self._scope.side is None:
            return self._run.vocabulary.occurrences(self._tokens[0])
        if quick and self._run.window.weighting == "flat" and (count := self.pair_count()) is not None:
            return int(count)
        if quick and self._text.corpus.tokens > (_QUICK_PAIRED_TOKENS if self._query.other else _QUICK_TOKENS):
            return None
        return sum(len(matches.positions) for _, matches in self._matches())

    def quick_dispersion(self) -> Dispersion | None:
        """Return the dispersion of a search for one token, unless that would take a pass over much text."""
        is_quick = len(self._tokens) == 1 and self._text.corpus.tokens <= _QUICK_TOKENS
        return dispersion(self._run, self._tokens[0], self._scope.side) if is_quick else None

    def pair_count(self) -> float | None:
        """Return the two words' cell of the counts, if the search is for a pair in the whole corpus and it has one."""
        run = self._run
        if len(self._tokens) != 2 or self._scope.side is not None or "reduce" not in run.stages:
            return None
        word, other = self._tokens
        has_cell = run.vocabulary.contains_each(self._tokens).all()
        return float(run.counts.row(word)[run.vocabulary.index(other)]) if has_cell else None

    def _matches(self) -> Iterator[Matches]:
        total = 0
        for number, files in self._reading_order():
            if part := self._part(number):
                for matches in part.matches(files, self._scope):
                    total += len(matches.positions)
                    yield part, matches
        self._total = total

    def _at_ranks(self, chosen: Iterable[int]) -> Iterator[Matches]:
        """Yield the matches that have these numbers in the order of the corpus."""
        ranks = np.array(sorted(chosen), np.int64)
        passed = 0
        for part, matches in self._matches():
            start, stop = np.searchsorted(ranks, [passed, passed + len(matches.positions)])
            yield part, HitPositions(*(array[ranks[start:stop] - passed] for array in matches))
            if stop == len(ranks):
                return
            passed += len(matches.positions)

    def _sort_keys(self, sort: str) -> Iterator[str]:
        for part, matches in self._matches():
            for position, offset in zip(map(int, matches.positions), map(int, matches.offsets), strict=True):
                left, _, right = part.context(position, offset)
                yield sort_key(sort, left, right)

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
        has_word = self._query.terms[0].ids_in(self._text.word_list(number)).size
        return sorted({source.file for source in self._text.origins(number).sources}) if has_word else []

    def _read_part(self, number: int) -> PartSearch | None:
        word_list = self._text.word_list(number)
        has_word = self._query.terms[0].ids_in(word_list).size
        return PartSearch(self._text, number, word_list, self._query) if has_word else None

    def _ordered(self, keyed: Generator[tuple[str, Hit], None, None], topn: int | None = None) -> Iterator[Hit]:
        with contextlib.closing(keyed):  # it may hold a corpus file open
            first = itertools.islice(keyed, topn)
            yield from sorted_hits(first) if self._sort else (hit for _, hit in first)

    def _hits(self, found: Iterable[Matches], brackets: bool = False) -> Generator[tuple[str, Hit], None, None]:
        """Yield each match's key for sorting, and its hit."""
        matches = itertools.chain.from_iterable(itertools.starmap(self._described, found))
        with self._excerpts() as excerpts:
            for count, (part, position, offset, step, passage, fields) in enumerate(matches, 1):
                source, number = part.origins.sources[part.origins.source[passage]], int(part.origins.numbers[passage])
                self._check_files(only=source.file if count <= _FIRST_PAGE else None)
                left, own, right = part.context(position, offset)
                key = sort_key(self._sort, left, right) if self._sort else ""
                marked = offset if brackets else 0
                extent = len(left), len(own), len(right)
                written = excerpts.line(source.file, part.number, position, extent, marked) if excerpts else None
                if marked:
                    side, at = (left, marked) if marked < 0 else (right, marked - 1)
                    side[at] = f"[{side[at]}]"
                file = source.name if self._has_files else None
                place = (file, number, None) if file and source.unit == "line" else (file, None, number)
                name = self._run.slices.names[part.slices[passage]] if part.slices[passage] >= 0 else None
                pairing = (offset, self._query.window.weight(step)) if self._query.other else (None, None)
                values = (
                    *map(" ".join, (left, own, right)),
                    *place,
                    name,
                    *pairing,
                    *(written or _NOT_WRITTEN),
                    *fields,
                )
                yield key, make_hit(self._columns, values)
        self._check_files()  # a complete answer depends on every file

    def _described(self, part: PartSearch, matches: HitPositions) -> Iterator[tuple[Any, ...]]:
        """Yield each match's part, position, offset, step, passage and fields."""
        for start in range(0, len(matches.positions), _HITS_AT_ONCE):
            positions, offsets, steps = (array[start : start + _HITS_AT_ONCE] for array in matches)
            columns = (array.tolist() for array in (positions, offsets, steps, part.passages(positions)))
            yield from zip(itertools.repeat(part), *columns, self._scope.values(positions, part.number, part.segments))

    def _excerpts(self) -> contextlib.AbstractContextManager["Excerpts | None"]:
        if not (self._written and self._has_files):
            return contextlib.nullcontext()
        from tallyvec.model.concordance.excerpts import Excerpts

        return contextlib.closing(Excerpts(self._run, self._text, self._corpus))

    def _check_files(self, only: str | None = None) -> None:
        """Warn, at most once, if any file of the corpus, or this one, has changed since the run."""
        if self._is_checked:
            return
        change = self._corpus.any_change() if only is None else self._corpus.change_in(only)
        self._is_checked = only is None or change is not None
        if change:
            warn(f"{change} since the run. The hits and their line numbers are of the corpus as it was.")
