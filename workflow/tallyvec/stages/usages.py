"""The usages stage stores the mean of each word's usages in each slice, and each slice's centre.

A usage is a word's mean context vector in one document, and a word's vector in a slice is its mean less the centre.
Usages are too many to store, so they are computed from the stored windows whenever they are needed.
"""

import math
from collections.abc import Iterator, Sequence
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
from tallyvec.linalg.dense import DENSE_BLOCK, VALUE_BYTES, WordArray
from tallyvec.linalg.sorting import PARTITION_MEMORY, KeyHistogram, SortPlan, sort_records
from tallyvec.schema.facts import UsageFacts
from tallyvec.schema.nodes import WordNode
from tallyvec.sizes import MB
from tallyvec.stages.contexts.reading import window_batches
from tallyvec.stages.contexts.stage import Contexts
from tallyvec.stages.slices.stage import Slices
from tallyvec.stages.vectors.centring import Centred, centred
from tallyvec.stages.vectors.stage import Vectors
from tallyvec.store.arrays.blocks import Edges, balanced_edges, block_count, even_edges, spans
from tallyvec.store.arrays.dense import ZarrArray, load, load_vector, save
from tallyvec.store.arrays.tables import Records, Table, TableReader
from tallyvec.store.folder import Store

MOST_COLUMNS = 1 << 16  # in one task; memory is the real limit
MOST_NEIGHBOURS = 50_000_000  # in one task: a few seconds' work
_NEIGHBOURS_WORTH_A_TASK = 5_000_000
_LEAST_COLUMNS = 8
_FIXED_MEMORY = 40 * MB + PARTITION_MEMORY
_WORD_BYTES = 57  # besides its row
_BLOCK_MEMORY = 4 * DENSE_BLOCK
_SLICES_PER_TASK = 32
_CONTEXT_VECTORS = "context_vectors"


@dataclass(frozen=True)
class UsagePlan(Plan):
    columns: Edges
    sorting: SortPlan


class Usages(WordNode[UsagePlan, UsageFacts]):
    stage = "usages"
    version = 2

    def __init__(self, contexts: Contexts, slices: Slices, vectors: Vectors, config: Config) -> None:
        super().__init__(contexts.vocab, contexts, slices, vectors, settings={"downsample": config.ppmi.downsample})
        self._contexts = contexts
        self._slices = slices
        self._vectors = f"{vectors.folder.data}/vectors"
        self._config = config

    def min_task_memory(self, known: Known) -> int:
        return max(_BLOCK_MEMORY, self._memory(known, _LEAST_COLUMNS))

    def forecast(self, forecaster: Forecaster) -> Forecast:
        words = max(1, self.vocab.words(forecaster))
        array = WordArray(self.folder.data, _CONTEXT_VECTORS, words, min(words, self._config.svd.dims))
        plan = self._plan_for(array, forecaster, forecaster.allowance(self))
        records = self._contexts.likely_records(forecaster)
        tokens = self._slices.likely_tokens(forecaster)
        cells = int(self._histogram(tokens, array.words).sizes.sum())
        sources = block_count(records, *self._task_size(records, plan))
        sorts = [plan.sorting.forecast(sources, cells, _means_table(*span)) for span in spans(plan.columns)]
        centring = math.ceil(len(tokens) / _SLICES_PER_TASK)
        return Forecast(
            2 * (array.tasks - 1) + sum(sort.tasks + centring for sort in sorts),
            disk=array.nbytes + VALUE_BYTES * cells * array.dims,
            scratch=sum(sort.scratch for sort in sorts),
        )

    def plan(self, work: Work) -> UsagePlan:
        return self._plan_for(self._array(work), work.known, work.allowance)

    def execute(self, work: Work, plan: UsagePlan) -> UsageFacts:
        config = self._config
        array = self._array(work)
        vocabulary = self.vocab.folder.data
        counts = load_vector(work.store, f"{vocabulary}/counts", "int64", array.words)
        threshold = config.ppmi.downsample and config.ppmi.downsample * int(counts.sum())
        vectors = ZarrArray.open(work.store, self._vectors)
        unit_vectors = centred(work, vectors, array.edges)
        array.write(work, _ContextVectors(unit_vectors, f"{vocabulary}/counts", threshold), vocabulary=None)

        # The weights are harmonic for any count.weighting, as users choose flat ones only to get whole counts.
        weights = tuple(1 / distance for side in config.count.window for distance in range(1, side + 1))
        contexts = work.facts(self._contexts)
        by_words = [
            SliceMeans(
                self._contexts.folder.data,
                contexts.occurrences.part(start * contexts.documents, stop * contexts.documents),
                contexts.firsts,
                array,
                weights,
                config.vocab.min_count,
                words=range(start, stop),
            )
            for start, stop in spans(balanced_edges(counts, *self._task_size(int(counts.sum()), plan)))
        ]
        histogram = self._histogram(work.facts(self._slices).tokens, array.words)
        means = []
        for start, stop in spans(plan.columns):
            sources = [replace(source, columns=range(start, stop)) for source in by_words]
            means.append(sort_records(work, plan.sorting, _means_table(start, stop), sources, histogram))
        centres = [_centres(work, table, len(histogram.sizes), array.words) for table in means]
        save(work.store, f"{work.data}/centres", np.hstack(centres), ["slice", "dim"])
        return UsageFacts(weights, tuple(means))

    def _array(self, work: Work) -> WordArray:
        return WordArray(work.data, _CONTEXT_VECTORS, *ZarrArray.open(work.store, self._vectors).shape)

    def _memory(self, known: Known, columns: int) -> int:
        return _FIXED_MEMORY + self.vocab.words(known) * (_WORD_BYTES + VALUE_BYTES * columns)

    def _plan_for(self, array: WordArray, known: Known, allowance: Allowance) -> UsagePlan:
        fitting = (allowance.memory - self._memory(known, 0)) // (VALUE_BYTES * array.words)
        columns = even_edges(array.dims, min(MOST_COLUMNS, max(_LEAST_COLUMNS, fitting)))
        sorting = SortPlan.within(allowance)
        widest = int(np.diff(columns).max())
        return UsagePlan(max(_BLOCK_MEMORY, sorting.task_memory, self._memory(known, widest)), columns, sorting)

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
class _ContextVectors:
    """A neighbour adds its centred unit vector to a usage, times the share of its tokens that downsampling keeps."""

    centred: Centred
    counts: str
    threshold: float | None  # the count above which a word is downsampled

    def rows(self, context: Context, start: int, stop: int) -> Array:
        rows = self.centred.rows(context, start, stop)
        if self.threshold:
            rows *= np.minimum(1, np.sqrt(self.threshold / load(context.store, self.counts, start, stop)))[:, None]
        return rows


@dataclass(frozen=True)
class SliceMeans:
    """This source yields the mean usage of each of `words` in each slice, restricted to `columns`.

    It skips a word in a slice where the word is rarer than `min_count`, or has no neighbour with a vector.
    """

    data: str
    occurrences: Table
    firsts: tuple[int, ...]
    vectors: WordArray
    weights: tuple[float, ...]
    min_count: int
    words: range
    columns: range = range(0)

    def records(self, context: Context) -> Iterator[Records]:
        rows, has_vector = self._rows(context.store)
        reader = TableReader(context.store, self.data, self.occurrences)
        wanted = np.arange(self.words.start, self.words.stop)
        batches = window_batches(reader, wanted, self.firsts[-1], *rows.shape)
        return slice_means(batches, np.array(self.weights), np.array(self.firsts), rows, has_vector, self.min_count)

    def _rows(self, store: Store) -> tuple[Array, Array]:
        """Return the context vectors' own columns, and whether each word has a vector in any column."""
        rows = aligned((self.vectors.words, len(self.columns)), np.float32)
        has_vector = np.empty(len(rows), bool)
        stored = ZarrArray.open(store, self.vectors.array.path).expecting("float32", self.vectors.array.shape)
        for start, chunk in zip(range(0, len(rows), stored.chunk_rows), stored.chunks(store), strict=True):
            own = slice(start, start + len(chunk))
            rows[own] = chunk[:, self.columns.start : self.columns.stop]
            has_vector[own] = chunk.any(axis=1)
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
