"""The partial counts summed into one matrix, a band of rows at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallyvec.engine.budget import Allowance
from tallyvec.engine.known import Forecast, Known, Outlook
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array, Band
from tallyvec.kernels.counting import add_bands
from tallyvec.kernels.sparse import add_column_sums, row_sums
from tallyvec.sizes import MB
from tallyvec.stages import growth
from tallyvec.stages.facts import ReduceFacts
from tallyvec.stages.roles import CountSource, WordNode, partial_matrix
from tallyvec.store.arrays import load, save
from tallyvec.store.blocks import balanced_edges, block_count, spans
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix, write_band

MOST_FAN_IN = 16
LARGEST_BAND = 100 * MB
_SMALLEST_BAND = 10 * MB
_FIXED_MEMORY = 25 * MB
_CELL_BYTES = 12
_WORD_BYTES = 40  # in the accumulator, and again for each row of a band
_POINTER_BYTES = 8  # for each row of each term


@dataclass(frozen=True)
class ReducePlan(Plan):
    band_bytes: int  # of input, in one task
    fan_in: int  # matrices summed at once
    ways: int  # tasks to keep busy

    @staticmethod
    def for_partials(partials: int, cells: int, words: int, allowance: Allowance) -> "ReducePlan":
        beside_band = _FIXED_MEMORY + _WORD_BYTES * words
        spare = allowance.room - beside_band
        band_bytes = min(spare, LARGEST_BAND)
        full_row = _CELL_BYTES * words  # one of each term must fit
        fan_in = max(2, min(MOST_FAN_IN, spare // full_row, partials))
        ways = max(1, min(allowance.slots, _CELL_BYTES * cells // _SMALLEST_BAND))
        return ReducePlan(beside_band + max(band_bytes, fan_in * full_row), band_bytes, fan_in, ways)

    def levels(self, partials: int) -> Iterator[int]:
        """How many sums each level leaves, while they are too many to sum at once."""
        while partials > self.fan_in:
            partials = math.ceil(partials / self.fan_in)
            yield partials


class Reduce(WordNode[ReducePlan, ReduceFacts]):
    stage = "reduce"

    def __init__(self, count: CountSource[Any], name: str | None = None) -> None:
        super().__init__(count.vocab, count, name=name)
        self._count = count
        self.likely_symmetric = count.likely_symmetric

    def matrix(self, work: Work) -> Matrix:
        return Matrix.open(work.store, f"{self.folder.data}/counts", self.vocab.words(work.known))

    def likely_cells(self, known: Known) -> int:
        facts = known.facts(self)
        return facts.cells if facts else self._count.likely_cells(known)

    def least_room(self, known: Known) -> int:
        return _FIXED_MEMORY + (_WORD_BYTES + 2 * _CELL_BYTES) * self.vocab.words(known) + _SMALLEST_BAND

    def forecast(self, outlook: Outlook) -> Forecast:
        partials = self._count.likely_partials(outlook)
        cells = self._count.likely_cells(outlook, partials)
        plan = ReducePlan.for_partials(partials, cells, self.vocab.words(outlook), outlook.allowance(self))
        in_levels = sum(self._count.likely_cells(outlook, sums) for sums in plan.levels(partials))
        return Forecast(
            block_count(_CELL_BYTES * (cells + in_levels), plan.band_bytes, plan.ways) + 1,
            disk=int(self.likely_cells(outlook) * growth.STORED_BYTES_A_COUNT),
            scratch=int(in_levels * growth.STORED_BYTES_A_COUNT),
        )

    def plan(self, work: Work) -> ReducePlan:
        counted = work.facts(self._count)
        words = self.vocab.words(work.known)
        return ReducePlan.for_partials(len(counted.partials), counted.cells, words, work.allowance)

    def execute(self, work: Work, plan: ReducePlan) -> ReduceFacts:
        counted = work.facts(self._count)
        terms = [partial_matrix(path, self.vocab.words(work.known)) for path in counted.partials]
        for level, groups in enumerate(plan.levels(len(terms))):
            sums = [_Sum.of(work, plan, terms[n::groups], f"{work.scratch}/sum-{level}-{n}") for n in range(groups)]
            work.run([task for each in sums for task in each.tasks])
            terms = [each.matrix for each in sums]

        whole = _Sum.of(work, plan, terms, f"{work.data}/counts")
        matrix = replace(whole.matrix, denominator=counted.denominator, symmetric=counted.symmetric)
        work.meter.expect(len(whole.tasks) + 1)
        bands = work.run(whole.tasks)
        matrix.declare(work.store)
        work.run([Marginals(f"{work.data}/marginals", matrix, work.data)])
        return ReduceFacts(sum(band.cells for band in bands), sum(band.total for band in bands))


@dataclass(frozen=True)
class SumBand:
    path: str
    terms: tuple[Matrix, ...]
    start: int
    stop: int

    def run(self, context: Context) -> ReduceFacts:
        store = context.store
        words = self.terms[0].columns
        indptrs = np.zeros((len(self.terms), self.stop - self.start + 1), np.int64)
        size = 0
        for term, indptr in zip(self.terms, indptrs, strict=True):
            np.cumsum(term.row_lengths(store, self.start, self.stop), out=indptr[1:])
            indptr += size
            size = int(indptr[-1])
        indices = np.empty(size, np.int32)
        data = np.empty(size, np.int64)
        for term, (first, last) in zip(self.terms, indptrs[:, [0, -1]], strict=True):
            term.read(store, self.start, self.stop, out=(indices[first:last], data[first:last]))

        ones = np.ones(words, np.int64)
        sums: list[Array] = []

        def batches() -> Iterator[Band]:
            for batch in add_bands(indptrs, indices, data, words):
                sums.append(row_sums(batch, ones))
                yield batch

        cells = write_band(store, self.path, batches(), "int64")
        save(store, f"{self.path}/sums", np.concatenate(sums))
        return ReduceFacts(cells, total=sum(int(batch.sum(dtype=object)) for batch in sums))


@dataclass(frozen=True)
class _Sum:
    matrix: Matrix
    tasks: list[SumBand]

    @staticmethod
    def of(work: Work, plan: ReducePlan, terms: Sequence[Matrix], path: str) -> "_Sum":
        """Bands are balanced by their cells, since a few frequent words hold most of them."""
        words = terms[0].columns
        costs = np.full(words, _POINTER_BYTES * len(terms) + _WORD_BYTES, np.int64)
        for term in terms:
            costs += _CELL_BYTES * term.row_lengths(work.store)
        matrix = Matrix(path, balanced_edges(costs, plan.band_bytes, plan.ways), words, "int64")
        return _Sum(matrix, [SumBand(matrix.band_path(*span), tuple(terms), *span) for span in spans(matrix.edges)])


def column_sums(store: Store, matrix: Matrix, row_weights: Array) -> Array:
    """One pass in row order, so that the sums have the same bits for any bands."""
    sums = np.zeros(matrix.columns, row_weights.dtype)
    for first, batch in matrix.scan(store):
        add_column_sums(batch, row_weights[first : first + batch.rows], sums)
    return sums


@dataclass(frozen=True)
class Marginals:
    path: str
    matrix: Matrix
    data: str

    def run(self, context: Context) -> None:
        store = context.store
        matrix = self.matrix
        rows = np.concatenate([load(store, f"{matrix.band_path(*span)}/sums") for span in spans(matrix.edges)])
        columns = rows if matrix.symmetric else column_sums(store, matrix, np.ones(matrix.rows, np.int64))
        save(store, f"{self.data}/row_sums", rows, ["word"])
        save(store, f"{self.data}/column_sums", columns, ["word"])
