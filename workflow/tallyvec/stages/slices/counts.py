"""Each slice's own counts, over the whole corpus's vocabulary.

The ids are dealt by slice, and each slice is counted in stretches. Most slices are one stretch, whose counts are
final, and a task takes several of those. A larger slice's stretches give partials, which are summed.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.config.keys import CountConfig
from tallyvec.engine.budget import Allowance
from tallyvec.engine.node import Plan
from tallyvec.engine.outlook import Forecast, Known, Outlook
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array, Band
from tallyvec.kernels.counting import count_rows, tally, window_weights
from tallyvec.kernels.sparse import add_column_sums, row_sums
from tallyvec.linalg.column_sums import AddVectors
from tallyvec.sizes import MB
from tallyvec.stages import count
from tallyvec.stages.reduce import Reduce, ReducePlan, sum_matrices
from tallyvec.stages.shared import growth
from tallyvec.stages.shared.facts import ReduceFacts, SliceCountFacts, slice_group
from tallyvec.stages.shared.roles import WordNode, partial_matrix
from tallyvec.stages.slices.stage import Slices
from tallyvec.stages.slices.streams import DealParts, Streams, Stretch
from tallyvec.stages.vocab import Vocab
from tallyvec.store.arrays import save
from tallyvec.store.blocks import Edges, balanced_edges, even_edges, largest_block, spans
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix, write_band

MOST_SLICES_A_TASK = 32
_PART_MEMORY = 95 * MB  # beside what a count task has: a part's origins, with a passage for every other id
_ID_BYTES = 4
_SUM_BYTES = 32  # a word: its three sums, and a weight of 1
_VECTORS = ("word_counts", "row_sums", "column_sums")
_STORED_BYTES_A_ROW = 1  # of a slice, for its pointer and its sums: most are zero


@dataclass(frozen=True)
class SliceCountPlan(Plan):
    edges: Edges  # in parts, for dealing
    longest: int  # the ids in a stretch
    ways: int
    reduce: ReducePlan


class SliceCounts(WordNode[SliceCountPlan, SliceCountFacts]):
    stage = "slicecounts"

    def __init__(self, slices: Slices, vocab: Vocab, whole: Reduce, settings: CountConfig) -> None:
        """The whole's counts are an input, so that a run never holds slices that were counted with other settings."""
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
        """In each slice."""
        if facts := known.facts(self):
            return list(facts.cells)
        reach = sum(self._settings.window)
        return [growth.cells(tokens * reach, self.vocab.words(known)) for tokens in self.slices.likely_tokens(known)]

    def least_room(self, known: Known) -> int:
        return max(self._beside_ids(known) + _PART_MEMORY, self._whole.least_room(known))

    def forecast(self, outlook: Outlook) -> Forecast:
        tokens = self.slices.likely_tokens(outlook)
        parts = self.slices.source.likely_parts(outlook)
        lengths = np.full(parts, math.ceil(self.vocab.likely_tokens(outlook) / parts))
        plan = self._plan_for(lengths, outlook, outlook.allowance(self), outlook.store)
        words = self.vocab.words(outlook)

        tasks = len(plan.edges) - 1 + len(_batches([size for size in tokens if size <= plan.longest], plan))
        in_partials = 0
        for size in (size for size in tokens if size > plan.longest):
            stretches = math.ceil(size / plan.longest)
            cells = stretches * growth.cells(size * sum(self._settings.window) / stretches, words)
            tasks += stretches + plan.reduce.likely_tasks(stretches, cells) + len(_VECTORS)
            in_partials += cells
        disk = sum(self.likely_cells(outlook)) * growth.STORED_BYTES_A_COUNT + len(tokens) * words * _STORED_BYTES_A_ROW
        scratch = sum(tokens) * growth.STORED_BYTES_AN_ID + in_partials * growth.STORED_BYTES_A_COUNT
        return Forecast(tasks, disk=int(disk), scratch=int(scratch))

    def plan(self, work: Work) -> SliceCountPlan:
        lengths = np.array([part.length for part in work.facts(self.slices.source).parts])
        return self._plan_for(lengths, work.known, work.allowance, work.store)

    def execute(self, work: Work, plan: SliceCountPlan) -> SliceCountFacts:
        edition = work.known.result(self.slices.source).edition  # part numbers hold within one
        work = replace(work, scratch=f"{work.scratch}/{edition}")
        streams = self._deal(work, plan)
        words = self.vocab.words(work.known)
        stretches = [
            streams.stretches(number, spans(even_edges(length, plan.longest)), self._settings.window)
            for number, length in enumerate(streams.lengths)
        ]
        small = {number: each[0] for number, each in enumerate(stretches) if len(each) == 1}
        large = {number: each for number, each in enumerate(stretches) if len(each) > 1}
        counted = self._count_small(work, plan, small, words) | self._count_large(work, plan, large, words)

        left, right = self._settings.window
        *_, denominator = window_weights(left, right, self._settings.weighting)
        matrices = [replace(each, denominator=denominator, symmetric=left == right) for each, _ in counted.values()]
        work.store.map(lambda matrix: matrix.declare(work.store), matrices)
        sizes = [counted[number][1] for number in range(len(stretches))]
        return SliceCountFacts(tuple(size.cells for size in sizes), tuple(size.total for size in sizes))

    def _deal(self, work: Work, plan: SliceCountPlan) -> Streams:
        parts = work.facts(self.slices.source).parts
        tasks = [
            DealParts(
                f"{work.scratch}/parts-{start}-{stop}",
                tuple(parts[start:stop]),
                start > 0 and parts[start - 1].ends_open,
                self.slices.membership(work),
                self.vocab.folder.data,
                self._settings.rare_words,
            )
            for start, stop in spans(plan.edges)
        ]
        return Streams([task.path for task in tasks], work.run(tasks))

    def _count_small(
        self, work: Work, plan: SliceCountPlan, stretches: dict[int, Stretch], words: int
    ) -> dict[int, tuple[Matrix, ReduceFacts]]:
        numbers = list(stretches)
        matrices = [Matrix(f"{self.group(number)}/counts", (0, words), words, "int64") for number in numbers]
        shares = [
            _Share(stretches[number], matrix.band_path(0, words), self.group(number))
            for number, matrix in zip(numbers, matrices, strict=True)
        ]
        tasks = [
            CountStretches(
                f"{work.data}/slices-{numbers[start]}-{numbers[stop - 1]}",
                tuple(shares[start:stop]),
                words,
                self._settings,
            )
            for start, stop in _batches([share.stretch.length for share in shares], plan)
        ]
        sizes = [size for outcome in work.run(tasks) for size in outcome]
        return dict(zip(numbers, zip(matrices, sizes, strict=True), strict=True))

    def _count_large(
        self, work: Work, plan: SliceCountPlan, stretches: dict[int, list[Stretch]], words: int
    ) -> dict[int, tuple[Matrix, ReduceFacts]]:
        paths = {
            number: [f"{work.scratch}/{slice_group(number)}/partial-{at}" for at in range(len(each))]
            for number, each in stretches.items()
        }
        work.run(
            [
                CountStretches(path, (_Share(stretch, path, path),), words, self._settings)
                for number, each in stretches.items()
                for path, stretch in zip(paths[number], each, strict=True)
            ]
        )
        work.run(
            [
                AddVectors(f"{self.group(number)}/{name}", tuple(f"{path}/{name}" for path in partials))
                for number, partials in paths.items()
                for name in _VECTORS
            ]
        )
        terms = {
            f"{self.group(number)}/counts": [partial_matrix(path, words) for path in partials]
            for number, partials in paths.items()
        }
        return dict(zip(paths, sum_matrices(work, plan.reduce, terms), strict=True))

    def _beside_ids(self, known: Known) -> int:
        return count.beside_tokens(self.vocab, known) + _SUM_BYTES * self.vocab.words(known)

    def _plan_for(self, lengths: Array, known: Known, allowance: Allowance, store: Store) -> SliceCountPlan:
        beside = self._beside_ids(known)
        tokens = int(lengths.sum())
        ways = count.ways_for(tokens, allowance, store)
        fitting = max(1, min((allowance.room - beside) // count.TOKEN_BYTES, count.most_tokens(self._settings)))
        longest = min(fitting, max(1, math.ceil(tokens / ways)))

        # The part that a task is dealing is within _PART_MEMORY, so one always fits.
        held = max(1, min((allowance.room - beside - _PART_MEMORY) // _ID_BYTES, fitting))
        edges = balanced_edges(np.maximum(lengths, held // count.MOST_PARTS), held, ways)
        dealing = _PART_MEMORY + _ID_BYTES * min(held, largest_block(lengths, edges))

        partials = math.ceil(tokens / longest)
        cells = self._whole.likely_cells(known)
        reduce = ReducePlan.for_partials(partials, cells, self.vocab.words(known), allowance, store)
        summing = reduce.task_memory if partials > 1 else 0
        memory = max(beside + max(dealing, count.TOKEN_BYTES * longest), summing)
        return SliceCountPlan(memory, edges, longest, ways, reduce)


def _batches(lengths: Sequence[int], plan: SliceCountPlan) -> list[tuple[int, int]]:
    """Runs of small slices, each for one task. Even an empty slice costs its files."""
    least = math.ceil(plan.longest / MOST_SLICES_A_TASK)
    return spans(balanced_edges(np.maximum(np.array(lengths, np.int64), least), plan.longest, plan.ways))


@dataclass(frozen=True)
class _Share:
    stretch: Stretch
    band: str  # where its cells go
    group: str  # and its _VECTORS


@dataclass(frozen=True)
class CountStretches:
    path: str
    shares: tuple[_Share, ...]
    words: int
    settings: CountConfig

    def run(self, context: Context) -> list[ReduceFacts]:
        return [self._count(context.store, share) for share in self.shares]

    def _count(self, store: Store, share: _Share) -> ReduceFacts:
        stream, own = share.stretch.read(store, self.words)
        occurrences = np.zeros(self.words + 2, np.int64)  # with a place for an empty slot, and the last for an edge
        tally(stream[own.start : own.stop], occurrences)
        left, right = self.settings.window
        *weights, _ = window_weights(left, right, self.settings.weighting)
        ones = np.ones(self.words, np.int64)
        by_batch: list[Array] = []
        columns = np.zeros(self.words, np.int64)

        def batches() -> Iterator[Band]:
            for batch in count_rows(stream, own, self.words, *weights):
                by_batch.append(row_sums(batch, ones))
                if left != right:
                    add_column_sums(batch, ones[: batch.rows], columns)
                yield batch

        cells = write_band(store, share.band, batches(), "int64")
        rows = np.concatenate(by_batch)
        # With an even window, the rows of all of a slice's stretches sum to its columns too.
        vectors = (occurrences[: self.words], rows, rows if left == right else columns)
        for name, vector in zip(_VECTORS, vectors, strict=True):
            save(store, f"{share.group}/{name}", vector)
        return ReduceFacts(cells, int(rows.sum()))
