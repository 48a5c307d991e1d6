"""What a word adds to a usage in which it is a neighbour: its centred unit vector, times its share in downsampling."""

from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array, unit_rows, unit_rows_above_noise
from tallyvec.linalg.dense import WordArray
from tallyvec.stages.vectors.centring import UnitSum
from tallyvec.store.arrays import load
from tallyvec.store.blocks import spans


def write_context_vectors(work: Work, out: WordArray, vectors: str, vocabulary: str, threshold: float | None) -> None:
    """`threshold` is the count above which a word is downsampled. The blocks follow from the shape alone."""
    shares = work.run([SumVectors(f"{work.scratch}/sums/rows-{span[0]}", vectors, *span) for span in spans(out.edges)])
    mean = np.sum([share.total for share in shares], axis=0) / max(1, sum(share.words for share in shares))
    out.write(work, _Weighted(vectors, tuple(mean.tolist()), f"{vocabulary}/counts", threshold), vocabulary=None)


@dataclass(frozen=True)
class SumVectors:
    path: str
    vectors: str
    start: int
    stop: int

    def run(self, context: Context) -> UnitSum:
        rows = unit_rows(load(context.store, self.vectors, self.start, self.stop))
        return UnitSum(rows.sum(axis=0, dtype=np.float64).tolist(), int(rows.any(axis=1).sum()))


@dataclass(frozen=True)
class _Weighted:
    vectors: str
    mean: tuple[float, ...]
    counts: str
    threshold: float | None

    def rows(self, context: Context, start: int, stop: int) -> Array:
        rows = unit_rows(load(context.store, self.vectors, start, stop))
        np.subtract(rows, np.array(self.mean, np.float32), out=rows, where=rows.any(axis=1, keepdims=True))
        rows = unit_rows_above_noise(rows)
        if self.threshold:
            rows *= np.minimum(1, np.sqrt(self.threshold / load(context.store, self.counts, start, stop)))[:, None]
        return rows
