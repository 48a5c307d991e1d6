"""The usages stage stores the mean of each word's usages in each slice, and each slice's centre.

A usage is a word's mean context vector in one document, and a word's vector in a slice is its mean less the centre.
Usages are too many to store, so they are computed from the stored windows whenever they are needed.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.config.keys import Config
from tallyvec.corpus import growth
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array, aligned
from tallyvec.kernels.slice_means import slice_means
from tallyvec.kernels.usages import mean_rows
from tallyvec.linalg.dense import VALUE_BYTES, WordArray
from tallyvec.linalg.sorting import PARTITION_MEMORY, KeyHistogram, SortPlan, sort_records
from tallyvec.schema.facts import UsageFacts
from tallyvec.schema.nodes import WordNode
from tallyvec.sizes import MB
from tallyvec.stages.context_vectors import ContextVectors
from tallyvec.stages.contexts.reading import window_batches
from tallyvec.stages.documents.columns import read_slice_numbers
from tallyvec.stages.slices.documents import SliceDocuments
from tallyvec.store.arrays.blocks import Edges, balanced_edges, block_count, even_edges, spans
from tallyvec.store.arrays.dense import ZarrArray, load_vector, save
from tallyvec.store.arrays.tables import Records, Table, TableReader

MOST_COLUMNS = 1 << 16  # in one task; memory is the real limit
MOST_NEIGHBOURS = 50_000_000  # in one task: a few seconds' work
_NEIGHBOURS_WORTH_A_TASK = 5_000_000
LEAST_COLUMNS = 8
_FIXED_MEMORY = 50 * MB + PARTITION_MEMORY
_WORD_BYTES = 57  # besides its row
_SLICES_PER_TASK = 32


@dataclass(frozen=True)
class UsagePlan(Plan):
    columns: Edges
    sorting: SortPlan


class SliceUsages(WordNode[UsagePlan, UsageFacts]):
    stage = "usages"
    version = 3

    def __init__(self, documents: SliceDocuments, vectors: ContextVectors, config: Config) -> None:
        super().__init__(documents.vocab, documents.contexts, documents.slices, documents, vectors)
        self._documents = documents
        self._contexts = documents.contexts
        self._slices = documents.slices
        self._vectors = vectors
        self._config = config

    def min_task_memory(self, known: Known) -> int:
        return self._memory(known, LEAST_COLUMNS)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        array = self._vectors.likely_array(forecaster)
        plan = self._plan_for(array, forecaster, forecaster.allowance(self))
        records = self._contexts.likely_records(forecaster)
        tokens = self._slices.likely_tokens(forecaster)
        cells = int(self._histogram(tokens, array.words).sizes.sum())
        sources = block_count(records, *self._task_size(records, plan))
        sorts = [plan.sorting.forecast(sources, cells, _means_table(*span)) for span in spans(plan.columns)]
        centring = math.ceil(len(tokens) / _SLICES_PER_TASK)
        return Forecast(
            sum(sort.tasks + centring for sort in sorts),
            disk=VALUE_BYTES * cells * array.dims,
            scratch=sum(sort.scratch for sort in sorts),
        )

    def plan(self, work: Work) -> UsagePlan:
        return self._plan_for(self._vectors.array(work), work.known, work.allowance)

    def execute(self, work: Work, plan: UsagePlan) -> UsageFacts:
        array = self._vectors.array(work)
        counts = load_vector(work.store, f"{self.vocab.folder.data}/counts", "int64", array.words)
        contexts, tokens = work.facts(self._contexts), work.facts(self._slices).tokens
        by_words = [
            SliceMeans(
                self._contexts.folder.data,
                contexts.occurrences.part(start * contexts.documents, stop * contexts.documents),
                self._documents.folder.data,
                contexts.documents,
                len(tokens),
                array,
                work.facts(self._vectors).weights,
                self._config.vocab.min_count,
                words=range(start, stop),
            )
            for start, stop in spans(balanced_edges(counts, *self._task_size(int(counts.sum()), plan)))
        ]
        histogram = self._histogram(tokens, array.words)
        means = []
        for start, stop in spans(plan.columns):
            sources = [replace(source, columns=range(start, stop)) for source in by_words]
            means.append(sort_records(work, plan.sorting, _means_table(start, stop), sources, histogram))
        centres = [_centres(work, table, len(tokens), array.words) for table in means]
        save(work.store, f"{work.data}/centres", np.hstack(centres), ["slice", "dim"])
        return UsageFacts(tuple(means))

    def _memory(self, known: Known, columns: int) -> int:
        by_word = self.vocab.words(known) * (_WORD_BYTES + VALUE_BYTES * columns)
        return _FIXED_MEMORY + by_word + self._documents.lookup_memory(known)

    def _plan_for(self, array: WordArray, known: Known, allowance: Allowance) -> UsagePlan:
        fitting = (allowance.memory - self._memory(known, 0)) // (VALUE_BYTES * array.words)
        columns = even_edges(array.dims, min(MOST_COLUMNS, max(LEAST_COLUMNS, fitting)))
        sorting = SortPlan.within(allowance)
        widest = int(np.diff(columns).max())
        return UsagePlan(max(sorting.task_memory, self._memory(known, widest)), columns, sorting)

    def _task_size(self, tokens: int, plan: UsagePlan) -> tuple[int, int]:
        """Return the most tokens in one task, and how many tasks are worth running at once."""
        width = sum(self._config.count.window)
        ways = min(plan.sorting.ways, 1 + tokens * width // _NEIGHBOURS_WORTH_A_TASK)
        return max(1, MOST_NEIGHBOURS // width), ways

    def _histogram(self, tokens: Sequence[int], words: int) -> KeyHistogram:
        kept = [growth.kept_words(size, self._config.vocab) for size in tokens]
        return KeyHistogram(np.minimum(kept, words), words)


def _means_table(start: int, stop: int) -> Table:
    return Table.empty(f"means/columns-{start}-{stop}", "float32", stop - start)


@dataclass(frozen=True)
class SliceMeans:
    """This source yields the mean usage of each of `words` in each slice, restricted to `columns`.

    It skips a word in a slice where the word is rarer than `min_count`, or has no neighbour with a vector.
    """

    contexts: str
    occurrences: Table
    slice_documents: str
    documents: int
    slices: int
    vectors: WordArray
    weights: tuple[float, ...]
    min_count: int
    words: range
    columns: range = range(0)

    def records(self, context: Context) -> Iterator[Records]:
        store, array = context.store, self.vectors.array
        stored = ZarrArray.open(store, array.path).expecting("float32", array.shape)
        rows, has_vector = some_columns(stored.chunks(store), array.shape[0], self.columns)
        slice_of = read_slice_numbers(store, self.slice_documents, self.documents, self.slices)
        reader = TableReader(store, self.contexts, self.occurrences)
        batches = window_batches(reader, np.arange(self.words.start, self.words.stop), self.documents, len(rows), 1)
        return slice_means(batches, np.array(self.weights), slice_of, rows, has_vector, self.min_count)


def some_columns(blocks: Iterable[Array], words: int, columns: range) -> tuple[Array, Array]:
    """Return some columns of the context vectors, and whether each word has a vector in any column."""
    rows = aligned((words, len(columns)), np.float32)
    has_vector = np.empty(words, bool)
    own = slice(0, 0)
    for block in blocks:
        own = slice(own.stop, own.stop + len(block))
        rows[own] = block[:, columns.start : columns.stop]
        has_vector[own] = block.any(axis=1)
    return rows, has_vector


def _centres(work: Work, means: Table, slices: int, words: int) -> Array:
    tasks = []
    for start, stop in spans(even_edges(slices, _SLICES_PER_TASK)):
        path = f"{work.scratch}/{means.name}/centres-{start}"
        tasks.append(SliceCentres(path, work.data, means.part(start * words, stop * words), words, start, stop))
    return np.concatenate(work.run(tasks), dtype=np.float32)


@dataclass(frozen=True)
class SliceCentres:
    path: str
    data: str
    means: Table
    words: int
    start: int
    stop: int

    def run(self, context: Context) -> list[list[float]]:
        """Return each slice's mean over the words that have a vector there."""
        centres = np.zeros((self.stop - self.start, self.means.width))
        reader = TableReader(context.store, self.data, self.means)
        records = reader.between(self.start * self.words, self.stop * self.words)
        for slices, _, means in mean_rows((keys // self.words, rows) for keys, rows in records):
            centres[slices - self.start] = means
        return centres.tolist()
