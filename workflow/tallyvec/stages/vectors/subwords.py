"""The `mean` method sums each word's weighted n-gram vectors, without ever holding all of those in memory.

With M marking which words hold each n-gram and n = M's row sums, the sums are Mᵀ diag(log(V / n) / n) M X for the unit
vectors X. That is BᵀB X with B = diag(sqrt(log(V / n) / n)) M: two sparse products for each slab of X.
"""

import math
from dataclasses import dataclass

from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import SLAB, unit_rows, zero_slab
from tallyvec.linalg import panels
from tallyvec.linalg.panels import Panel, RowTask
from tallyvec.linalg.products import Multiply, Operator, band_edges, with_cuts
from tallyvec.linalg.rounds import Rounds
from tallyvec.linalg.transpose import transposed
from tallyvec.stages.svd.factors import ScaledU
from tallyvec.stages.vectors.ngram_matrix import SubwordPlan
from tallyvec.store.arrays.blocks import Edges, even_edges, spans
from tallyvec.store.arrays.matrices import Matrix


def ngram_sums(work: Work, plan: SubwordPlan, matrix: Matrix, vectors: ScaledU, edges: Edges) -> list[Panel]:
    """Return the sums as slabs, or no slab if no two words share an n-gram. `edges` bound the vectors' blocks."""
    if not matrix.rows:
        return []
    transpose = transposed(work, matrix, f"{work.scratch}/transpose", plan.band_bytes, plan.lanes)
    rounds = Rounds(work, plan.lanes, limit=0)  # the products are stored, so that they outlast this run
    by_ngram, by_word = (_operator(rounds, plan, each) for each in (matrix, transpose))

    units = tuple(Panel(f"{work.scratch}/unit-{n}", edges, "float32") for n in range(math.ceil(vectors.dims / SLAB)))
    bands = len(spans(by_ngram.edges)) + len(spans(by_word.edges))
    work.meter.expect(2 * len(spans(edges)) + len(units) * bands)
    work.run([WriteUnits(*span, units, vectors) for span in spans(edges)])
    tiles = even_edges(matrix.rows, panels.TILE_ROWS)
    sums = []
    for number, slab in enumerate(units):
        means = Panel(f"{work.scratch}/mean-{number}", with_cuts(by_ngram.edges, tiles), slab.dtype)
        sums.append(Panel(f"{work.scratch}/sum-{number}", with_cuts(by_word.edges, edges), slab.dtype))
        inner = _products(rounds, by_ngram, slab, means)
        outer = _products(rounds, by_word, means, sums[-1])
        if work.ledger.all_finished([task.path for task in outer]):
            work.meter.done += len(inner)
        else:
            work.run(inner)
        work.run(outer)
        work.ledger.retire(means.path)
    work.dispatcher.held.clear()
    return sums


def _operator(rounds: Rounds, plan: SubwordPlan, matrix: Matrix) -> Operator:
    work = rounds.work
    lengths = matrix.row_lengths(work.store)
    operator = Operator.of(matrix, lengths, band_edges(lengths, plan.band_bytes, plan.lanes))
    rounds.load(operator, work.dispatcher.capacity(work.task_memory, plan.lanes))
    return operator


def _products(rounds: Rounds, operator: Operator, slab: Panel, target: Panel) -> list[Multiply]:
    return [Multiply(part.start, part.stop, (target,), part, (slab,)) for part in rounds.sections(operator)]


@dataclass(frozen=True)
class WriteUnits(RowTask):
    """This task writes some unit vectors to slabs, and fills the last slab with zeros."""

    vectors: ScaledU

    def run(self, context: Context) -> None:
        rows = unit_rows(self.vectors.read(context.store, self.start, self.stop))
        for index, target in enumerate(self.targets):
            columns = rows[:, index * SLAB :][:, :SLAB]
            slab = zero_slab(len(rows), target.dtype)
            slab[:, : columns.shape[1]] = columns
            target.write(context, self.start, slab)
