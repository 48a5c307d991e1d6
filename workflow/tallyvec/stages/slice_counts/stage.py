"""Each slice's co-occurrences are counted over the whole corpus's vocabulary.

The ids are first split by slice, and then counted in segments. Most slices are a single segment, whose counts are
final, and a task takes several of those. The segments of a larger slice give partial matrices, which are summed.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.config.keys import CountConfig
from tallyvec.corpus import growth
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.counting import count_rows, tally, window_weights
from tallyvec.linalg.column_sums import AddVectors
from tallyvec.schema.facts import ReduceFacts, SliceCountFacts, slice_group
from tallyvec.schema.nodes import WordNode, partial_matrix
from tallyvec.sizes import MB
from tallyvec.stages.count import stage as count
from tallyvec.stages.reduce import Reduce, ReducePlan, sum_matrices, total_of, write_counts
from tallyvec.stages.slice_counts.streams import SplitBySlice, StreamSegment, cut_streams
from tallyvec.stages.slices.stage import Slices
from tallyvec.stages.vocab.stage import Vocab
from tallyvec.store.arrays.blocks import Edges, batch_edges, largest_block, spans
from tallyvec.store.arrays.dense import save
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.folder import Store

MOST_SLICES_PER_TASK = 32
_PART_MEMORY = 95 * MB  # for a part's origins, in the worst case that each document is one token
_ID_BYTES = 4
_SUM_BYTES = 32  # for each word: its three sums, and a weight of 1
_VECTORS = ("word_counts", "row_sums", "column_sums")
_STORED_ROW_BYTES = 1  # of a slice, for its pointer and its sums: most are zero


@dataclass(frozen=True)
class SliceCountPlan(Plan):
    edges: Edges  # in parts, for the tasks that split them by slice
    longest: int  # the most ids in a segment
    ways: int  # tasks that are worth running at once
    reduce: ReducePlan

    def batches(self, lengths: list[int]) -> list[tuple[int, int]]:
        """Group small slices of these lengths into tasks."""
        return spans(batch_edges(lengths, self.longest, MOST_SLICES_PER_TASK, self.ways))


class SliceCounts(WordNode[SliceCountPlan, SliceCountFacts]):
    stage = "slicecounts"
    vocab: Vocab

    def __init__(self, slices: Slices, vocab: Vocab, whole: Reduce, settings: CountConfig) -> None:
        # The whole corpus's counts are an input, so that a run never has slices that were counted with other settings.
        super().__init__(vocab, vocab.source, slices, whole, settings=settings.model_dump(mode="json"))
        self.slices = slices
        self.likely_symmetric = whole.likely_symmetric
        self._whole = whole
        self._settings = settings

    def group(self, number: int) -> str:
        return f"{self.folder.data}/{slice_group(number)}"

    def matrices(self, work: Work) -> list[Matrix]:
        words = self.vocab.words(work.known)
        numbers = range(len(work.facts(self).cells))
        return work.store.map(lambda number: Matrix.open(work.store, f"{self.group(number)}/counts", words), numbers)

    def likely_cells(self, known: Known) -> list[int]:
        """Return the known or estimated number of cells in each slice."""
        if facts := known.facts(self):
            return list(facts.cells)
        reach = sum(self._settings.window)
        return [growth.cells(tokens * reach, self.vocab.words(known)) for tokens in self.slices.likely_tokens(known)]

    def min_task_memory(self, known: Known) -> int:
        return max(self._base_memory(known) + _PART_MEMORY, self._whole.min_task_memory(known))

    def forecast(self, forecaster: Forecaster) -> Forecast:
        tokens = self.slices.likely_tokens(forecaster)
        parts = self.slices.source.likely_parts(forecaster)
        lengths = np.full(parts, math.ceil(self.vocab.likely_tokens(forecaster) / parts))
        plan = self._plan_for(lengths, forecaster, forecaster.allowance(self), forecaster.store)
        words = self.vocab.words(forecaster)

        tasks = len(plan.edges) - 1 + len(plan.batches([size for size in tokens if size <= plan.longest]))
        in_partials = 0
        for size in (size for size in tokens if size > plan.longest):
            segments = math.ceil(size / plan.longest)
            cells = segments * growth.cells(size * sum(self._settings.window) / segments, words)
            tasks += segments + plan.reduce.likely_tasks(segments, cells) + len(_VECTORS)
            in_partials += cells
        disk = sum(self.likely_cells(forecaster)) * growth.STORED_BYTES_A_COUNT
        disk += len(tokens) * words * _STORED_ROW_BYTES
        scratch = sum(tokens) * growth.STORED_BYTES_AN_ID + in_partials * growth.STORED_BYTES_A_COUNT
        return Forecast(tasks, disk=int(disk), scratch=int(scratch))

    def plan(self, work: Work) -> SliceCountPlan:
        lengths = np.array([part.length for part in work.facts(self.slices.source).parts])
        return self._plan_for(lengths, work.known, work.allowance, work.store)

    def execute(self, work: Work, plan: SliceCountPlan) -> SliceCountFacts:
        edition = work.known.result(self.slices.source).edition  # another edition may number its parts differently
        work = replace(work, scratch=f"{work.scratch}/{edition}")
        words = self.vocab.words(work.known)
        membership = self.slices.membership(work)
        splitting = [
            SplitBySlice(f"{work.scratch}/parts-{own.start}-{own.stop}", own, membership)
            for own in count.part_ranges(work, self.vocab, self._settings, plan.edges)
        ]
        paths = [task.path for task in splitting]
        segments = cut_streams(paths, work.run(splitting), plan.longest, self._settings.window, words)
        small = {number: each[0] for number, each in enumerate(segments) if len(each) == 1}
        large = {number: each for number, each in enumerate(segments) if len(each) > 1}
        counted = self._count_small(work, plan, small, words) | self._count_large(work, plan, large, words)

        left, right = self._settings.window
        *_, denominator = window_weights(left, right, self._settings.weighting)
        matrices = [replace(each, denominator=denominator, symmetric=left == right) for each, _ in counted.values()]
        work.store.map(lambda matrix: matrix.declare(work.store), matrices)
        sizes = [counted[number][1] for number in range(len(segments))]
        return SliceCountFacts(tuple(size.cells for size in sizes), tuple(size.total for size in sizes))

    def _count_small(
        self, work: Work, plan: SliceCountPlan, segments: dict[int, StreamSegment], words: int
    ) -> dict[int, tuple[Matrix, ReduceFacts]]:
        numbers = list(segments)
        matrices = [Matrix(f"{self.group(number)}/counts", (0, words), words, "int64") for number in numbers]
        jobs = [
            (segments[n], each.band_path(0, words), self.group(n)) for n, each in zip(numbers, matrices, strict=True)
        ]
        tasks = [
            CountSegments(f"{work.data}/slices-{numbers[start]}-{numbers[stop - 1]}", jobs[start:stop], self._settings)
            for start, stop in plan.batches([each.length for each in segments.values()])
        ]
        sizes = [size for outcome in work.run(tasks) for size in outcome]
        return dict(zip(numbers, zip(matrices, sizes, strict=True), strict=True))

    def _count_large(
        self, work: Work, plan: SliceCountPlan, segments: dict[int, list[StreamSegment]], words: int
    ) -> dict[int, tuple[Matrix, ReduceFacts]]:
        counting: list[CountSegments] = []
        adding: list[AddVectors] = []
        terms = {}
        for number, own in segments.items():
            group = self.group(number)
            paths = [f"{work.scratch}/{slice_group(number)}/partial-{at}" for at in range(len(own))]
            counting += [CountSegments(p, [(each, p, p)], self._settings) for p, each in zip(paths, own, strict=True)]
            adding += [AddVectors(f"{group}/{name}", tuple(f"{path}/{name}" for path in paths)) for name in _VECTORS]
            terms[f"{group}/counts"] = [partial_matrix(path, words) for path in paths]
        work.run(counting)
        work.run(adding)
        sums = sum_matrices(work, plan.reduce, terms)
        return {number: (matrix, total_of(bands)) for number, (matrix, bands) in zip(segments, sums, strict=True)}

    def _base_memory(self, known: Known) -> int:
        return count.base_memory(self.vocab, known) + _SUM_BYTES * self.vocab.words(known)

    def _plan_for(self, lengths: Array, known: Known, allowance: Allowance, store: Store) -> SliceCountPlan:
        base = self._base_memory(known)
        tokens = int(lengths.sum())
        ways = count.ways_for(tokens, allowance, store)
        fitting = max(1, min((allowance.memory - base) // count.TOKEN_BYTES, count.most_tokens(self._settings)))
        longest = min(fitting, max(1, math.ceil(tokens / ways)))

        # _PART_MEMORY includes the part that a task is splitting, so one part always fits.
        held = max(1, min((allowance.memory - base - _PART_MEMORY) // _ID_BYTES, fitting))
        edges = batch_edges(lengths, held, count.MOST_PARTS, ways)
        splitting = _PART_MEMORY + _ID_BYTES * min(held, largest_block(lengths, edges))

        partials = math.ceil(tokens / longest)
        cells = self._whole.likely_cells(known)
        reduce = ReducePlan.for_partials(partials, cells, self.vocab.words(known), allowance, store)
        summing = reduce.task_memory if partials > 1 else 0
        memory = max(base + max(splitting, count.TOKEN_BYTES * longest), summing)
        return SliceCountPlan(memory, edges, longest, ways, reduce)


@dataclass(frozen=True)
class CountSegments:
    path: str
    jobs: list[tuple[StreamSegment, str, str]]  # a segment, the path for its cells, and the group for its _VECTORS
    settings: CountConfig

    def run(self, context: Context) -> list[ReduceFacts]:
        return [self._count(context.store, *job) for job in self.jobs]

    def _count(self, store: Store, segment: StreamSegment, band: str, group: str) -> ReduceFacts:
        words = segment.words
        stream, own = segment.read(store)
        occurrences = np.zeros(words + 2, np.int64)  # the last two count rare words and document boundaries
        tally(stream[own.start : own.stop], occurrences)
        left, right = self.settings.window
        *weights, _ = window_weights(left, right, self.settings.weighting)
        columns = None if left == right else np.zeros(words, np.int64)
        cells, rows = write_counts(store, band, count_rows(stream, own, words, *weights), words, columns)
        # With a symmetric window, the row sums of all of a slice's segments add up to its column sums too.
        vectors = (occurrences[:words], rows, rows if columns is None else columns)
        for name, vector in zip(_VECTORS, vectors, strict=True):
            save(store, f"{group}/{name}", vector)
        return ReduceFacts(cells, int(rows.sum()))
