"""The window around every token of the slices is stored, sorted by word. With the vectors, these give any usage."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.config.keys import CountConfig
from tallyvec.corpus import growth
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array, offsets
from tallyvec.kernels.usages import token_windows
from tallyvec.linalg.sorting import PARTITION_MEMORY, KeyHistogram, SortPlan, sort_records, summed_by_key
from tallyvec.schema.facts import ContextFacts, SliceFacts
from tallyvec.schema.nodes import WordNode
from tallyvec.sizes import MB
from tallyvec.stages.contexts.numbering import DocumentLengths, NumberedPart, numbered_parts
from tallyvec.stages.count import PartRange, part_ranges
from tallyvec.stages.slices.stage import Slices
from tallyvec.stages.tokenize.parts import LARGEST_PART
from tallyvec.stages.vocab import Vocab
from tallyvec.store.arrays.blocks import Edges, batch_edges, spans
from tallyvec.store.arrays.dense import load_vector
from tallyvec.store.arrays.tables import Records, Table, TableReader
from tallyvec.store.folder import InvalidFileError
from tallyvec.store.layout import metadata_key

MOST_PARTS = 16  # in one task
_FIXED_MEMORY = 25 * MB + PARTITION_MEMORY + 8 * LARGEST_PART  # with the ids of a part and of its neighbour
_WORD_BYTES = 90
_INDEXING_MEMORY = 45 * MB
_DOCUMENT_BYTES = 70  # while a part's documents are indexed
_KEYS_AT_ONCE = 1 << 17
_BLOCKS_AT_ONCE = 3  # of windows; each batch costs some Python, which holds the GIL
_MOST_KEYS = 2**63
_SMALL_TABLES_TASKS = 3  # those for `lengths` and `document_counts`, for each task that gathers windows


@dataclass(frozen=True)
class ContextPlan(Plan):
    edges: Edges  # in parts
    sorting: SortPlan


class Contexts(WordNode[ContextPlan, ContextFacts]):
    stage = "contexts"
    version = 2
    vocab: Vocab

    def __init__(self, slices: Slices, vocab: Vocab, settings: CountConfig) -> None:
        described = settings.model_dump(mode="json", include={"window", "rare_words"})
        super().__init__(vocab, vocab.source, slices, settings=described)
        self._slices = slices
        self._source = vocab.source
        self._settings = settings
        self._occurrences = Table.empty("occurrences", "int32", sum(settings.window))

    def min_task_memory(self, known: Known) -> int:
        facts = known.facts(self._source)
        documents = max((part.documents for part in facts.parts), default=0) if facts else 0
        indexing = _INDEXING_MEMORY + _DOCUMENT_BYTES * documents
        return max(indexing, _FIXED_MEMORY + _WORD_BYTES * self.vocab.words(known))

    def likely_records(self, known: Known) -> int:
        if facts := known.facts(self):
            return sum(band.records for band in facts.occurrences.bands)
        sizes = known.facts(self._slices)
        return math.ceil((_sliced_share(sizes) if sizes else 1) * self.vocab.likely_tokens(known))

    def forecast(self, forecaster: Forecaster) -> Forecast:
        parts = self._source.likely_parts(forecaster)
        records = self.likely_records(forecaster)
        plan = self._plan_for(np.full(parts, math.ceil(records / parts)), forecaster, forecaster.allowance(self))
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
        numbered = numbered_parts(work, work.facts(self._source).parts, self._slices.membership(work))

        gathered = [
            TokenWindows(own, numbered[own.start : own.stop], documents, _BLOCKS_AT_ONCE * self._occurrences.block)
            for own in part_ranges(work, self.vocab, self._settings, plan.edges)
        ]
        counts = load_vector(work.store, f"{self.vocab.folder.data}/counts", "int64", words)
        by_word = KeyHistogram(_sliced_share(sizes) * counts, documents)
        occurrences = sort_records(work, plan.sorting, self._occurrences, gathered, by_word)

        measured = [DocumentLengths(numbered[start:stop]) for start, stop in spans(plan.edges)]
        evenly = KeyHistogram(np.array([documents]), documents)
        lengths = sort_records(work, plan.sorting, Table.empty("lengths", "int64", 2), measured, evenly, summed=True)

        counted = [
            DocumentCounts(work.data, replace(occurrences, bands=(band,)), firsts, words) for band in occurrences.bands
        ]
        by_slice = KeyHistogram(1 + np.minimum([growth.distinct_tokens(size) for size in sizes.tokens], words), words)
        table = Table.empty("document_counts", "int64", 1)
        document_counts = sort_records(work, plan.sorting, table, counted, by_slice, summed=True)
        return ContextFacts(firsts, occurrences, lengths, document_counts)

    def _plan_for(self, lengths: Array, known: Known, allowance: Allowance) -> ContextPlan:
        sorting = SortPlan.within(allowance)
        edges = batch_edges(lengths, LARGEST_PART, MOST_PARTS)
        return ContextPlan(max(self.min_task_memory(known), sorting.task_memory), edges, sorting)


def _sliced_share(sizes: SliceFacts) -> float:
    return sum(sizes.tokens) / (sum(sizes.tokens) + sizes.unsliced_tokens)


@dataclass(frozen=True)
class TokenWindows:
    """This source yields a record for each token of some parts that is in the vocabulary and in a slice."""

    parts: PartRange
    numbered: Sequence[NumberedPart]  # the same parts
    documents: int
    block: int

    def records(self, context: Context) -> Iterator[Records]:
        reader = self.parts.reader(context.store)
        window = self.parts.settings.window
        for number, part in enumerate(self.numbered, self.parts.start):
            if len(part.firsts):
                stream, own = self.parts.read(context.store, reader, number, number + 1)
                documents = part.documents(context.store)
                if len(documents) <= np.count_nonzero(stream[own.start : own.stop] < 0):  # the kernel checks no bounds
                    raise InvalidFileError(metadata_key(f"{part.path}/group"), "it lacks some of the part's documents")
                yield from token_windows(stream, own, self.block, documents, self.documents, window, reader.words)
                del stream


@dataclass(frozen=True)
class DocumentCounts:
    """This source counts, by slice, the documents that contain each word of a band. A word may span several bands."""

    data: str
    occurrences: Table
    firsts: tuple[int, ...]
    words: int

    def records(self, context: Context) -> Iterator[Records]:
        [band] = self.occurrences.bands
        last = -1
        chunks = TableReader(context.store, self.data, self.occurrences).keys(band)
        for keys in (chunk[at : at + _KEYS_AT_ONCE] for chunk in chunks for at in range(0, len(chunk), _KEYS_AT_ONCE)):
            distinct = keys.compress(np.diff(keys, prepend=last) != 0)
            last = keys[-1]
            words = distinct // self.firsts[-1]  # NumPy vectorizes this, but not divmod
            slices = np.searchsorted(self.firsts, distinct - words * self.firsts[-1], "right") - 1
            yield summed_by_key(slices * self.words + words, np.ones((len(words), 1), np.int64))
