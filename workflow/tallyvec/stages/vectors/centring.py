"""To centre vectors, normalise them, subtract their mean, and normalise again. Zero vectors are left out."""

from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context, TaskRunner
from tallyvec.kernels.arrays import Array, unit_rows, unit_rows_above_noise
from tallyvec.stages.svd.factors import ScaledU
from tallyvec.store.arrays.blocks import Edges, spans
from tallyvec.store.arrays.dense import ZarrArray


@dataclass(frozen=True)
class Centred:
    plain: ScaledU | ZarrArray
    mean: tuple[float, ...]

    def rows(self, context: Context, start: int, stop: int) -> Array:
        rows = unit_rows(self.plain.read(context.store, start, stop))
        np.subtract(rows, np.array(self.mean, np.float32), out=rows, where=rows.any(axis=1, keepdims=True))
        return unit_rows_above_noise(rows)


def centred(work: TaskRunner, plain: ScaledU | ZarrArray, edges: Edges) -> Centred:
    """Compute the mean. `edges` depend only on the vectors' shape, so it has the same bits for any plan."""
    shares = work.run([SumUnits(f"{work.scratch}/sums/rows-{span[0]}", plain, *span) for span in spans(edges)])
    mean = np.sum([share.total for share in shares], axis=0) / max(1, sum(share.words for share in shares))
    return Centred(plain, tuple(mean.tolist()))


@dataclass(frozen=True)
class UnitSum:
    total: list[float]
    words: int  # those whose vectors are not zero


@dataclass(frozen=True)
class SumUnits:
    path: str
    plain: ScaledU | ZarrArray
    start: int
    stop: int

    def run(self, context: Context) -> UnitSum:
        rows = unit_rows(self.plain.read(context.store, self.start, self.stop))
        return UnitSum(rows.sum(axis=0, dtype=np.float64).tolist(), int(rows.any(axis=1).sum()))
