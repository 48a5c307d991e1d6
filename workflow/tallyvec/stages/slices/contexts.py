"""The window around every token of the slices, word by word. With the vectors, these give any word's usages."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.config.keys import CountConfig
from tallyvec.engine.budget import Allowance
from tallyvec.engine.node import Plan
from tallyvec.engine.outlook import Forecast, Known, Outlook
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array, offsets
from tallyvec.kernels.counting import EDGE
from tallyvec.kernels.usages import windows
from tallyvec.sizes import MB
from tallyvec.stages.count import IdReader
from tallyvec.stages.shared import growth
from tallyvec.stages.shared.facts import SliceFacts
from tallyvec.stages.shared.roles import WordNode
from tallyvec.stages.slices.numbering import NO_DOCUMENT, Lengths, NumberedPart, numbered_parts
from tallyvec.stages.slices.sorting import DEALING_MEMORY, SortPlan, Spread, new_table, sort_records, summed_by_key
from tallyvec.stages.slices.stage import Slices
from tallyvec.stages.slices.usage_facts import ContextFacts
from tallyvec.stages.tokenize.parts import LARGEST_PART, Part, read_parts
from tallyvec.stages.vocab import Vocab
from tallyvec.store.arrays import load_vector
from tallyvec.store.blocks import Edges, balanced_edges, spans
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.tables import Records, Table, TableReader

MOST_PARTS = 16  # in one task
_FIXED_MEMORY = 25 * MB + DEALING_MEMORY + 8 * LARGEST_PART  # with the ids of a part and of its neighbour
_WORD_BYTES = 90
_CENSUS_MEMORY = 45 * MB
_DOCUMENT_BYTES = 70  # in a part's census
_MOST_KEYS = 2**63
_SMALL_TABLES_TASKS = 3  # for each task that gathers windows


@dataclass(frozen=True)
class ContextPlan(Plan):
    edges: Edges  # in parts
    sorting: SortPlan


class Contexts(WordNode[ContextPlan, ContextFacts]):
    stage = "contexts"
    version = 2

    def __init__(self, slices: Slices, vocab: Vocab, settings: CountConfig) -> None:
        described = settings.model_dump(mode="json", include={"window", "rare_words"})
        super().__init__(vocab, vocab.source, slices, settings=described)
        self._slices = slices
        self._source = vocab.source
        self._settings = settings
        self._occurrences = new_table("occurrences", "int32", sum(settings.window))

    def least_room(self, known: Known) -> int:
        facts = known.facts(self._source)
        documents = max((part.documents for part in facts.parts), default=0) if facts else 0
        return max(_FIXED_MEMORY + _WORD_BYTES * self.vocab.words(known), _CENSUS_MEMORY + _DOCUMENT_BYTES * documents)

    def likely_records(self, known: Known) -> int:
        if facts := known.facts(self):
            return sum(band.records for band in facts.occurrences.bands)
        sizes = known.facts(self._slices)
        return math.ceil((_sliced_share(sizes) if sizes else 1) * self.vocab.likely_tokens(known))

    def forecast(self, outlook: Outlook) -> Forecast:
        parts = self._source.likely_parts(outlook)
        records = self.likely_records(outlook)
        plan = self._plan_for(np.full(parts, math.ceil(records / parts)), outlook, outlook.allowance(self))
        sources = len(spans(plan.edges))
        sorting = plan.sorting.forecast(sources, records, self._occurrences)
        disk = int(records * (self._occurrences.width + 1) * growth.STORED_BYTES_AN_ID)
        return Forecast(parts + sorting.tasks + _SMALL_TABLES_TASKS * sources, disk=disk, scratch=sorting.scratch)

    def plan(self, work: Work) -> ContextPlan:
        lengths = np.array([part.length for part in work.facts(self._source).parts])
        return self._plan_for(lengths, work.known, work.allowance)

    def execute(self, work: Work, plan: ContextPlan) -> ContextFacts:
        sizes = work.facts(self._slices)
        firsts = tuple(offsets(np.array(sizes.documents)).tolist())
        documents = firsts[-1]
        words = self.vocab.words(work.known)
        if words * documents >= _MOST_KEYS:
            raise ConfigError(f"{words:,} words in {documents:,} documents are too many. Lower vocab.max_size.")
        parts = work.facts(self._source).parts
        numbered = numbered_parts(work, parts, self._slices.membership(work))

        vocabulary = self.vocab.folder.data
        gathered = [
            Windows(
                self._source.folder,
                dict(enumerate(numbered[start:stop], start)),
                {at: parts[at] for at in range(max(0, start - 1), min(stop + 1, len(parts)))},
                len(parts),
                vocabulary,
                self._settings,
                documents,
                self._occurrences.block,
            )
            for start, stop in spans(plan.edges)
        ]
        counts = load_vector(work.store, f"{vocabulary}/counts", "int64", words)
        by_word = Spread(_sliced_share(sizes) * counts, documents)
        occurrences = sort_records(work, plan.sorting, self._occurrences, gathered, by_word)

        def summed(name: str, width: int, sources: Sequence[Lengths | Holders], spread: Spread) -> Table:
            return sort_records(work, plan.sorting, new_table(name, "int64", width), sources, spread, summed=True)

        measured = [Lengths(numbered[start:stop]) for start, stop in spans(plan.edges)]
        lengths = summed("lengths", 2, measured, Spread(np.array([documents]), documents))
        holders = [Holders(work.data, replace(occurrences, bands=(band,)), firsts, words) for band in occurrences.bands]
        by_slice = Spread(np.array([1 + min(words, growth.distinct_tokens(size)) for size in sizes.tokens]), words)
        return ContextFacts(firsts, occurrences, lengths, summed("document_counts", 1, holders, by_slice))

    def _plan_for(self, lengths: Array, known: Known, allowance: Allowance) -> ContextPlan:
        sorting = SortPlan.within(allowance)
        edges = balanced_edges(np.maximum(lengths, LARGEST_PART // MOST_PARTS), LARGEST_PART)
        return ContextPlan(max(self.least_room(known), sorting.task_memory), edges, sorting)


def _sliced_share(sizes: SliceFacts) -> float:
    return sum(sizes.tokens) / (sum(sizes.tokens) + sizes.unsliced_tokens)


@dataclass(frozen=True)
class Windows:
    """A record for each token of some parts that is in the vocabulary and in a slice."""

    tokenized: NodeFolder
    own: dict[int, NumberedPart]  # by number, as are the next
    near: dict[int, Part]  # its own, and one on each side
    parts: int  # in the corpus
    vocabulary: str
    settings: CountConfig
    documents: int
    block: int

    def records(self, context: Context) -> Iterator[Records]:
        reader = IdReader(context.store, self.vocabulary, self.settings.rare_words)
        for number, part in self.own.items():
            if len(part.firsts):
                stream, own = self._stream(context.store, reader, number)
                yield from self._windows(stream, own, part.documents(context.store), reader.words)
                del stream

    def _stream(self, store: Store, reader: IdReader, number: int) -> tuple[Array, range]:
        """A part's ids with all that their windows reach, and where its own lie."""
        left, right = self.settings.window
        part = self.near[number]
        before = reader.halo(self._parts(store, reversed(range(number))), left, backwards=True)
        after = reader.halo(self._parts(store, range(number + 1, self.parts)), right, backwards=False)
        stream = np.empty(len(before) + part.length + len(after), np.int32)
        stream[: len(before)] = before
        end = len(before) + reader.read_all([part], stream[len(before) :])
        stream[end : end + len(after)] = after
        return stream, range(len(before), end)

    def _windows(self, stream: Array, own: range, documents: Array, words: int) -> Iterator[Records]:
        stretch = 0
        for start in own[:: self.block]:
            ids = stream[start : min(own.stop, start + self.block)]
            stretches = stretch + np.cumsum(ids == EDGE)
            stretch = stretches[-1]
            holders = documents[stretches]
            at = np.flatnonzero((ids != EDGE) & (ids < words) & (holders != NO_DOCUMENT))
            keys = ids[at].astype(np.int64) * self.documents + holders[at]
            yield keys, windows(stream, start + at, *self.settings.window, words)

    def _parts(self, store: Store, numbers: Iterable[int]) -> Iterator[Part]:
        """The list of them all grows with the corpus, so it is read only where a window reaches that far."""
        listed = functools.cache(lambda: read_parts(store, self.tokenized))
        return (self.near.get(at) or listed()[at] for at in numbers)


@dataclass(frozen=True)
class Holders:
    """How many documents of each slice hold each word of a band. A word may have records from several."""

    data: str
    occurrences: Table
    firsts: tuple[int, ...]
    words: int

    def records(self, context: Context) -> Iterator[Records]:
        [band] = self.occurrences.bands
        last = -1
        for keys, _ in TableReader(context.store, self.data, self.occurrences).between(band.low, band.high):
            words, documents = np.divmod(keys[np.diff(keys, prepend=last) != 0], self.firsts[-1])
            last = keys[-1]
            slices = np.searchsorted(self.firsts, documents, "right") - 1
            yield summed_by_key(slices * self.words + words, np.ones((len(words), 1), np.int64))
