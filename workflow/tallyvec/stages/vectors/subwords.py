"""Each word's weighted sum of its n-grams' vectors, without ever holding those vectors.

With M marking which words hold each n-gram and n = M's row sums, the sums are Mᵀ diag(log(V / n) / n) M X for the unit
vectors X. That is BᵀB X with B = diag(sqrt(log(V / n) / n)) M: two sparse products for each slab of X.
"""

import math
from dataclasses import dataclass

from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import SLAB, unit_rows
from tallyvec.stages import panels
from tallyvec.stages.panels import Panel, write_side_by_side
from tallyvec.stages.products import Operator, StoreProduct, band_edges, with_cuts
from tallyvec.stages.svd.factors import ScaledU
from tallyvec.stages.transpose import transposed
from tallyvec.stages.vectors.ngram_matrix import SubwordPlan
from tallyvec.store.blocks import Edges, even_edges, spans
from tallyvec.store.matrices import Matrix


def ngram_sums(work: Work, plan: SubwordPlan, matrix: Matrix, vectors: ScaledU, edges: Edges) -> list[Panel]:
    """The sums as slabs, or none where no two words share an n-gram. `edges` are those of the vectors' blocks."""
    if not matrix.rows:
        return []
    flipped = transposed(work, matrix, f"{work.scratch}/transpose", plan.band_bytes, plan.ways)
    holders = Operator(matrix, band_edges(matrix.row_lengths(work.store), plan.band_bytes, plan.ways))
    held = Operator(flipped, band_edges(flipped.row_lengths(work.store), plan.band_bytes, plan.ways))

    units = tuple(Panel(f"{work.scratch}/unit-{n}", edges, "float32") for n in range(math.ceil(vectors.dims / SLAB)))
    bands = len(spans(holders.edges)) + len(spans(held.edges))
    work.meter.expect(2 * len(spans(edges)) + len(units) * bands)
    work.run([WriteUnits(units, *span, vectors) for span in spans(edges)])
    sums = []
    for number, slab in enumerate(units):
        inner = _products(holders, slab, f"{work.scratch}/mean-{number}", even_edges(matrix.rows, panels.TILE_ROWS))
        outer = _products(held, inner[0].target, f"{work.scratch}/sum-{number}", edges)
        if work.ledger.all_finished([task.path for task in outer]):
            work.meter.done += len(inner)
        else:
            work.run(inner)
        work.run(outer)
        work.ledger.retire(inner[0].target.path)
        sums.append(outer[0].target)
    return sums


def _products(operator: Operator, slab: Panel, path: str, cuts: Edges) -> list[StoreProduct]:
    target = Panel(path, with_cuts(operator.edges, cuts), slab.dtype)
    return [StoreProduct(section, slab, target) for section in operator.sections]


@dataclass(frozen=True)
class WriteUnits:
    slabs: tuple[Panel, ...]
    start: int
    stop: int
    vectors: ScaledU

    @property
    def path(self) -> str:
        return self.slabs[0].piece_path(self.start)

    def run(self, context: Context) -> None:
        write_side_by_side(
            context, self.slabs, self.start, unit_rows(self.vectors.read(context.store, self.start, self.stop))
        )
