"""The window around every token is stored, sorted by word and document. With the vectors, these give any usage."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.config.keys import CountConfig
from tallyvec.corpus import growth
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.usages import token_windows
from tallyvec.linalg.sorting import PARTITION_MEMORY, KeyHistogram, SortPlan, sort_records
from tallyvec.schema.facts import ContextFacts
from tallyvec.schema.nodes import WordNode
from tallyvec.sizes import MB
from tallyvec.stages.count.stage import PartRange, part_ranges
from tallyvec.stages.documents.numbering import NumberedPart, numbering_memory
from tallyvec.stages.documents.stage import Documents
from tallyvec.stages.tokenize.parts import LARGEST_PART
from tallyvec.stages.vocab.stage import Vocab
from tallyvec.store.arrays.blocks import Edges, batch_edges, spans
from tallyvec.store.arrays.dense import load_vector
from tallyvec.store.arrays.tables import Records, Table, selected

MOST_PARTS = 16  # in one task
_WINDOWS_MEMORY = 25 * MB + 8 * LARGEST_PART  # with the ids of a part and of its neighbour
_WORD_BYTES = 90
_BLOCKS_AT_ONCE = 3  # of windows; each batch costs some Python, which holds the GIL
_MOST_KEYS = 2**63


@dataclass(frozen=True)
class ContextPlan(Plan):
    edges: Edges  # in parts
    sorting: SortPlan


class Contexts(WordNode[ContextPlan, ContextFacts]):
    stage = "contexts"
    version = 3
    reads = "order"
    vocab: Vocab

    def __init__(self, documents: Documents, vocab: Vocab, settings: CountConfig) -> None:
        described = settings.model_dump(mode="json", include={"window", "rare_words"})
        super().__init__(vocab, vocab.source, documents, settings=described)
        self.documents = documents
        self._source = vocab.source
        self._settings = settings

    def min_task_memory(self, known: Known) -> int:
        facts = known.facts(self._source)
        reading = max(_WINDOWS_MEMORY, numbering_memory(facts.parts if facts else ()))
        return reading + PARTITION_MEMORY + _WORD_BYTES * self.vocab.words(known)

    def likely_records(self, known: Known) -> int:
        facts = known.facts(self)
        return facts.occurrences.records if facts else self.vocab.likely_tokens(known)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        parts = self._source.likely_parts(forecaster)
        records = self.likely_records(forecaster)
        plan = self._plan_for(np.full(parts, math.ceil(records / parts)), forecaster, forecaster.allowance(self))
        sources = len(spans(plan.edges))
        table = windows_table(self._settings)
        sorting = plan.sorting.forecast(sources, records, table)
        disk = int(records * (table.width + 1) * growth.STORED_BYTES_AN_ID)
        return Forecast(sources + sorting.tasks, disk=disk, scratch=sorting.scratch)

    def plan(self, work: Work) -> ContextPlan:
        lengths = np.array([part.length for part in work.facts(self._source).parts])
        return self._plan_for(lengths, work.known, work.allowance)

    def execute(self, work: Work, plan: ContextPlan) -> ContextFacts:
        documents = work.facts(self.documents).table.records
        words = self.vocab.words(work.known)
        if words * documents >= _MOST_KEYS:
            raise ConfigError(f"{words:,} words in {documents:,} documents are too many. Lower vocab.max_size.")
        numbered = self.documents.numbered(work)
        sources = [
            TokenWindows(own, numbered[own.start : own.stop], documents)
            for own in part_ranges(work, self.vocab, self._settings, plan.edges)
        ]
        by_word = KeyHistogram(load_vector(work.store, f"{self.vocab.folder.data}/counts", "int64", words), documents)
        return ContextFacts(
            documents, sort_records(work, plan.sorting, windows_table(self._settings), sources, by_word)
        )

    def _plan_for(self, lengths: Array, known: Known, allowance: Allowance) -> ContextPlan:
        sorting = SortPlan.within(allowance)
        edges = batch_edges(lengths, LARGEST_PART, MOST_PARTS)
        return ContextPlan(max(self.min_task_memory(known), sorting.task_memory), edges, sorting)


def windows_table(settings: CountConfig) -> Table:
    return Table.empty("occurrences", "int32", sum(settings.window))


@dataclass(frozen=True)
class TokenWindows:
    """This source yields a record for each token of some parts that is in the vocabulary."""

    parts: PartRange
    numbered: Sequence[NumberedPart]  # the same parts
    documents: int
    is_wanted: Array | None = None  # for each word, if not all are

    def records(self, context: Context) -> Iterator[Records]:
        reader = self.parts.reader(context.store)
        settings = self.parts.settings
        block = _BLOCKS_AT_ONCE * windows_table(settings).block
        for number, part in enumerate(self.numbered, self.parts.start):
            documents = part.documents(context.store)
            stream, own = self.parts.read(context.store, reader, number, number + 1)
            for found in token_windows(stream, own, block, documents, self.documents, settings.window, reader.words):
                yield found if self.is_wanted is None else selected(found, self.is_wanted[found[0] // self.documents])
            del stream, documents
