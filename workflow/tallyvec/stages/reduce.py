"""The reduce stage sums the partial counts into one matrix, a band of rows at a time, in a tree if they are many.

Where an earlier run summed some of the same partial matrices, as with `vocab.words` after the corpus has grown, its
sum takes their place.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallyvec.corpus import growth
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array, Band
from tallyvec.kernels.counting import add_bands
from tallyvec.kernels.sparse import add_column_sums, row_sums
from tallyvec.linalg.column_sums import add_vectors, partial_column_sums
from tallyvec.schema.facts import ReduceFacts
from tallyvec.schema.nodes import CountFacts, CountSource, WordNode
from tallyvec.sizes import MB
from tallyvec.store.arrays.blocks import Edges, balanced_edges, block_count, spans
from tallyvec.store.arrays.dense import load_all, load_vector, save
from tallyvec.store.arrays.matrices import (
    Matrix,
    copy_band,
    read_stacked,
    summed_row_lengths,
    with_metadata,
    write_band,
)
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.layout import NODE_FOLDER, NodeFolder
from tallyvec.store.results import Result, all_present

MOST_FAN_IN = 16
LARGEST_BAND = 100 * MB
_LARGEST_REMOTE_BAND = 250 * MB
_SMALLEST_BAND = 10 * MB
_SMALLEST_REMOTE_TERM = 10 * MB  # of each summed matrix in a band: less is not worth the requests
_FIXED_MEMORY = 25 * MB
_CELL_BYTES = 12
_WORD_BYTES = 40  # in the accumulator, and again for each row of a band
_POINTER_BYTES = 8  # for each row of each summed matrix


@dataclass(frozen=True)
class ReducePlan(Plan):
    band_bytes: int  # of input, in one task
    fan_in: int  # matrices summed at once
    ways: int  # tasks that are worth running at once
    earlier: str = ""  # the folder of an earlier sum of some of the partial matrices

    @staticmethod
    def for_partials(partials: int, cells: int, words: int, allowance: Allowance, store: Store) -> "ReducePlan":
        beside_band = _FIXED_MEMORY + _WORD_BYTES * words
        spare = allowance.memory - beside_band
        band_bytes = min(spare, LARGEST_BAND if store.is_local else _LARGEST_REMOTE_BAND)
        full_row = _CELL_BYTES * words  # a full row of each term must fit
        fan_in = max(2, min(MOST_FAN_IN, spare // full_row, partials))
        smallest = _SMALLEST_BAND if store.is_local else _SMALLEST_REMOTE_TERM * fan_in
        ways = max(1, min(allowance.slots, _CELL_BYTES * cells // smallest))
        return ReducePlan(beside_band + max(band_bytes, fan_in * full_row), band_bytes, fan_in, ways)

    def levels(self, partials: int) -> Iterator[int]:
        """Yield the number of sums at each level of the tree, until they are few enough to be summed at once."""
        while partials > self.fan_in:
            partials = math.ceil(partials / self.fan_in)
            yield partials

    def likely_tasks(self, partials: int, cells: int) -> int:
        """Estimate the tasks of one sum, assuming that every level has the same number of cells."""
        levels = list(self.levels(partials))
        return sum(levels) + 1 + (len(levels) + 1) * block_count(_CELL_BYTES * cells, self.band_bytes, self.ways)


@dataclass(frozen=True)
class SumFacts(ReduceFacts):
    partials: tuple[str, ...] = ()  # the paths of the summed matrices, if other corpora may share them


class Reduce(WordNode[ReducePlan, SumFacts]):
    stage = "reduce"

    def __init__(self, count: CountSource[Any]) -> None:
        super().__init__(count.vocab, count)
        self._count = count
        self.likely_symmetric = count.likely_symmetric

    def matrix(self, work: Work) -> Matrix:
        return Matrix.open(work.store, f"{self.folder.data}/counts", self.vocab.words(work.known))

    def likely_cells(self, known: Known) -> int:
        facts = known.facts(self)
        return facts.cells if facts else self._count.likely_cells(known)

    def min_task_memory(self, known: Known) -> int:
        return _FIXED_MEMORY + (_WORD_BYTES + 2 * _CELL_BYTES) * self.vocab.words(known) + _SMALLEST_BAND

    def forecast(self, forecaster: Forecaster) -> Forecast:
        counted = forecaster.facts(self._count)
        partials = len(counted.partials) if counted else self._count.likely_partials(forecaster)
        cells = self._count.likely_cells(forecaster, partials)
        words = self.vocab.words(forecaster)
        plan = ReducePlan.for_partials(partials, cells, words, forecaster.allowance(self), forecaster.store)
        in_levels = sum(self._count.likely_cells(forecaster, sums) for sums in plan.levels(partials))
        bands = block_count(_CELL_BYTES * (cells + in_levels), plan.band_bytes, plan.ways)
        cuts = sum(plan.levels(partials)) + 1
        if partials == 1 and (tasks := forecaster.forecast(self._count).tasks) > 1:
            cuts, bands = 0, tasks
        column_sums = 0 if self.likely_symmetric else plan.ways
        return Forecast(
            cuts + bands + column_sums + 1,
            disk=int(self.likely_cells(forecaster) * growth.STORED_BYTES_A_COUNT),
            scratch=int(in_levels * growth.STORED_BYTES_A_COUNT),
        )

    def plan(self, work: Work) -> ReducePlan:
        counted = work.facts(self._count)
        words = self.vocab.words(work.known)
        plan = ReducePlan.for_partials(len(counted.partials), counted.cells, words, work.allowance, work.store)
        return replace(plan, earlier=self._earlier_sum(work))

    def revise(self, work: Work, plan: ReducePlan) -> ReducePlan:
        return replace(plan, earlier=self._earlier_sum(work))  # it may have been freed or damaged since

    def execute(self, work: Work, plan: ReducePlan) -> SumFacts:
        counted = work.facts(self._count)
        words = self.vocab.words(work.known)
        terms, path = _terms(work.store, counted, plan.earlier, words), f"{work.data}/counts"
        if len(terms) == 1 and len(spans(counted.rows)) > 1:
            matrix = replace(terms[0], path=path)
            work.meter.expect(len(counted.rows))
            bands = work.run([CopyBand(matrix.band_path(*span), terms[0], *span) for span in spans(matrix.edges)])
        else:
            [(matrix, bands)] = sum_matrices(work, plan, {path: with_metadata(work.store, terms)}, tasks_after=1)
        matrix = replace(matrix, denominator=counted.denominator, symmetric=counted.symmetric)
        matrix.declare(work.store)
        column_sums: tuple[str, ...] = ()
        if not matrix.symmetric:
            costs = np.array([band.cells + 1 for band in bands])
            edges = tuple(matrix.edges[band] for band in balanced_edges(costs, int(costs.sum()), plan.ways))
            column_sums = partial_column_sums(work, matrix, edges, f"{work.scratch}/columns")
        work.run([SaveSums(f"{work.data}/marginals", matrix, work.data, column_sums)])
        return SumFacts(**vars(total_of(bands)), partials=counted.partials if self._count.shares_partials else ())

    def _earlier_sum(self, work: Work) -> str:
        """Return the folder of the whole, stored sum that has the most of these partial matrices and no others."""
        if not self._count.shares_partials:
            return ""
        store, partials = work.store, set(work.facts(self._count).partials)
        paths = (f"{self.stage}/{name}" for name in sorted(store.folders(self.stage)))
        folders = [NodeFolder(path) for path in paths if NODE_FOLDER.fullmatch(path) and path != self.folder.path]
        best, most = "", 0
        for result in filter(None, store.map(lambda folder: Result.find(store, folder), folders)):
            summed = result.facts_as(SumFacts).partials
            is_better = len(summed) > most and partials.issuperset(summed)
            if is_better and all_present(store, result.files, store.listing(result.folder)):
                best, most = result.folder, len(summed)
        return best


def _terms(store: Store, counted: CountFacts, earlier: str, words: int) -> list[Matrix]:
    """Return the matrices to sum: any earlier sum, and the partial matrices that it lacks."""
    if not earlier:
        return counted.matrices(words)
    folder = NodeFolder(earlier)
    summed = set(Result.read(store, folder).facts_as(SumFacts).partials)
    lacking = (matrix for matrix in counted.matrices(words) if matrix.path not in summed)
    return [Matrix.open(store, f"{folder.data}/counts", words), *lacking]


@dataclass(frozen=True)
class SumBand:
    path: str
    terms: tuple[Matrix, ...]
    start: int
    stop: int

    def run(self, context: Context) -> ReduceFacts:
        store = context.store
        words = self.terms[0].columns
        batches = add_bands(*read_stacked(store, self.terms, self.start, self.stop), words)
        cells, sums = write_counts(store, self.path, batches, words)
        save(store, f"{self.path}/sums", sums)
        return ReduceFacts(cells, total=int(sums.sum(dtype=object)))


@dataclass(frozen=True)
class CopyBand:
    """This task takes the place of `SumBand` where the only term is already in bands."""

    path: str
    term: Matrix
    start: int
    stop: int

    def run(self, context: Context) -> ReduceFacts:
        source = self.term.band_path(self.start, self.stop)
        sums = load_vector(context.store, f"{source}/sums", "int64", self.stop - self.start)
        save(context.store, f"{self.path}/sums", sums)
        return ReduceFacts(copy_band(context.store, source, self.path), total=int(sums.sum(dtype=object)))


def write_counts(
    store: Store, path: str, batches: Iterable[Band], words: int, column_sums: Array | None = None
) -> tuple[int, Array]:
    """Store a band of counts, and return its number of cells and its row sums. Add to `column_sums` if given."""
    ones = np.ones(words, np.int64)
    sums = []

    def summed(batch: Band) -> Band:
        sums.append(row_sums(batch, ones))
        if column_sums is not None:
            add_column_sums(batch, ones[: batch.rows], column_sums)
        return batch

    return write_band(store, path, map(summed, batches), "int64"), np.concatenate(sums)


@dataclass(frozen=True)
class CutBands:
    """This task cuts a sum's rows into bands with equally many cells, since a few frequent words have most."""

    path: str
    terms: tuple[Matrix, ...]
    plan: ReducePlan

    def run(self, context: Context) -> Edges:
        costs = summed_row_lengths(context.store, self.terms, 0, self.terms[0].rows)
        costs *= _CELL_BYTES
        costs += _POINTER_BYTES * len(self.terms) + _WORD_BYTES
        return balanced_edges(costs, self.plan.band_bytes, self.plan.ways)


def sum_matrices(
    work: Work, plan: ReducePlan, terms_by_path: Mapping[str, Sequence[Matrix]], tasks_after: int = 0
) -> list[tuple[Matrix, list[ReduceFacts]]]:
    """Sum the terms for each path, and return each sum with the facts of its bands. The caller writes their metadata.

    `tasks_after` is the number of tasks that the stage runs afterwards, for its progress.
    """
    left = dict(terms_by_path)
    level = 0
    while counts := {path: math.ceil(len(own) / plan.fan_in) for path, own in left.items() if len(own) > plan.fan_in}:
        groups = [left[path][first::count] for path, count in counts.items() for first in range(count)]
        by_path = {f"{work.scratch}/sum-{level}-{number}": terms for number, terms in enumerate(groups)}
        sums = (matrix for matrix, _ in _sum_at_once(work, plan, by_path, tasks_after))
        left |= {path: list(itertools.islice(sums, count)) for path, count in counts.items()}
        level += 1
    return _sum_at_once(work, plan, left, tasks_after)


def _sum_at_once(
    work: Work, plan: ReducePlan, terms_by_path: Mapping[str, Sequence[Matrix]], tasks_after: int
) -> list[tuple[Matrix, list[ReduceFacts]]]:
    cuts = [
        CutBands(f"{work.scratch}/cut-{work.folder.block_name(path)}", tuple(terms), plan)
        for path, terms in terms_by_path.items()
    ]
    matrices, tasks = [], []
    for path, cut, edges in zip(terms_by_path, cuts, work.run(cuts), strict=True):
        words = cut.terms[0].columns
        if edges[:1] != (0,) or edges[-1] != words or any(start >= stop for start, stop in spans(edges)):
            raise InvalidFileError(work.folder.receipt(cut.path), "it does not hold the edges of bands")
        matrices.append(matrix := Matrix(path, edges, words, "int64"))
        tasks += [SumBand(matrix.band_path(*span), cut.terms, *span) for span in spans(edges)]
    work.meter.expect(len(tasks) + tasks_after)
    outcomes = iter(work.run(tasks))
    return [(matrix, [next(outcomes) for _ in spans(matrix.edges)]) for matrix in matrices]


def total_of(bands: Sequence[ReduceFacts]) -> ReduceFacts:
    return ReduceFacts(sum(band.cells for band in bands), sum(band.total for band in bands))


@dataclass(frozen=True)
class SaveSums:
    """This task stores the whole matrix's row sums and column sums in the group `data`."""

    path: str
    matrix: Matrix
    data: str
    column_sums: tuple[str, ...]  # the paths of partial sums

    def run(self, context: Context) -> None:
        store = context.store
        matrix = self.matrix
        bands = load_all(store, (f"{matrix.band_path(*span)}/sums" for span in spans(matrix.edges)))
        rows = np.concatenate(list(bands))
        columns = rows if matrix.symmetric else add_vectors(store, self.column_sums)
        save(store, f"{self.data}/row_sums", rows, ["word"])
        save(store, f"{self.data}/column_sums", columns, ["word"])
