"""The slicedocuments stage stores each document's slice, and how many documents of each slice contain each word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.corpus import growth
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context, TaskRunner
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.linalg.sorting import PARTITION_MEMORY, KeyHistogram, SortPlan, sort_records
from tallyvec.schema.facts import SliceDocumentFacts
from tallyvec.schema.nodes import WordNode
from tallyvec.stages.contexts.reading import key_counts
from tallyvec.stages.contexts.stage import Contexts
from tallyvec.stages.documents.columns import SLICE_BYTES, SLICE_NUMBERS, read_slice_numbers
from tallyvec.stages.documents.numbering import NumberedPart, numbering_memory
from tallyvec.stages.slices.membership import NO_SLICE, Membership
from tallyvec.stages.slices.stage import Slices
from tallyvec.store.arrays.dense import load_all, save, save_batches
from tallyvec.store.arrays.tables import Records, Table, TableReader

_WRITTEN_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class SliceDocumentPlan(Plan):
    sorting: SortPlan


class SliceDocuments(WordNode[SliceDocumentPlan, SliceDocumentFacts]):
    stage = "slicedocuments"
    reads = "order"

    def __init__(self, contexts: Contexts, slices: Slices) -> None:
        super().__init__(contexts.vocab, slices.source, contexts.documents, contexts, slices)
        self.contexts = contexts
        self.slices = slices

    def lookup_memory(self, known: Known) -> int:
        """Return the bytes in which a task holds every document's slice."""
        facts = known.facts(self.slices)
        return SLICE_BYTES * (sum(facts.documents) + facts.unsliced_documents) if facts else 0

    def min_task_memory(self, known: Known) -> int:
        facts = known.facts(self.slices.source)
        return numbering_memory(facts.parts if facts else ()) + PARTITION_MEMORY + self.lookup_memory(known)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        return Forecast(self.slices.source.likely_parts(forecaster) + forecaster.forecast(self.contexts).tasks // 2 + 2)

    def plan(self, work: Work) -> SliceDocumentPlan:
        sorting = SortPlan.within(work.allowance)
        return SliceDocumentPlan(max(self.min_task_memory(work.known), sorting.task_memory), sorting)

    def execute(self, work: Work, plan: SliceDocumentPlan) -> SliceDocumentFacts:
        contexts, sizes = work.facts(self.contexts), work.facts(self.slices)
        numbered = self.contexts.documents.numbered(work)
        write_slice_numbers(work, numbered, self.slices.membership(work), contexts.documents)

        words = self.vocab.words(work.known)
        whole = DocumentCounts(
            self.contexts.folder.data, contexts.occurrences, work.data, contexts.documents, len(sizes.names), words
        )
        sources = [
            replace(whole, occurrences=replace(whole.occurrences, bands=(band,))) for band in whole.occurrences.bands
        ]
        by_slice = KeyHistogram(1 + np.minimum([growth.distinct_tokens(size) for size in sizes.tokens], words), words)
        table = Table.empty("document_counts", "int64", 1)
        return SliceDocumentFacts(sort_records(work, plan.sorting, table, sources, by_slice, summed=True))


def write_slice_numbers(work: TaskRunner, parts: Sequence[NumberedPart], membership: Membership, size: int) -> None:
    """Store the slice of each of the corpus's `size` documents."""
    tasks = [FindSlices(f"{work.scratch}/slices/part-{at}", part, membership) for at, part in enumerate(parts)]
    work.run(tasks)
    work.run([JoinSlices(f"{work.data}/{SLICE_NUMBERS}", [task.path for task in tasks], size)])


@dataclass(frozen=True)
class FindSlices:
    path: str
    part: NumberedPart
    membership: Membership

    def run(self, context: Context) -> None:
        """Store the number and the slice of each document that starts in the part."""
        segments, numbers = self.part.read(context.store)
        slices = self.membership.of_passages(segments.origins)[segments.passages]
        save(context.store, self.path, np.column_stack([numbers, slices])[int(segments.continues) :].ravel())


@dataclass(frozen=True)
class JoinSlices:
    path: str
    parts: Sequence[str]
    documents: int

    def run(self, context: Context) -> None:
        slices = np.full(self.documents, NO_SLICE, np.int16)
        for pairs in load_all(context.store, self.parts):
            slices[pairs[::2]] = pairs[1::2]
        batches = (slices[start : start + _WRITTEN_AT_ONCE] for start in range(0, len(slices), _WRITTEN_AT_ONCE))
        save_batches(context.store, self.path, "int32", batches)


@dataclass(frozen=True)
class DocumentCounts:
    """This source counts, by slice, the documents that contain each word of a band. A word may span several bands."""

    contexts: str
    occurrences: Table
    data: str
    documents: int
    slices: int
    words: int

    def records(self, context: Context) -> Iterator[Records]:
        slice_of = read_slice_numbers(context.store, self.data, self.documents, self.slices)
        reader = TableReader(context.store, self.contexts, self.occurrences)
        for keys, _ in key_counts(reader, np.array([0]), np.array([self.words * self.documents])):
            words = keys // self.documents  # NumPy vectorizes this, but not divmod
            slices: Array = slice_of[keys - words * self.documents].astype(np.int64)
            cells, counts = np.unique((slices * self.words + words)[slices != NO_SLICE], return_counts=True)
            yield cells, counts[:, None]
