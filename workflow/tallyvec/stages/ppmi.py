"""Stage 5: counts C to positive pointwise mutual information, in bits.

    k = min(1, sqrt(t * sum(f) / f))             how much of each word is kept by downsampling
    D[i, j] = k[i] * C[i, j] * k[j]
    PPMI[i, j] = max(0, log2(D[i, j] * sum(c**a) / (r[i] * c[j]**a * shift)))

r and c are the row and column sums of D, or with `marginals: tokens` both are k * f.
"""

import math
from dataclasses import dataclass

import numpy as np

from tallyvec.config import PpmiConfig
from tallyvec.engine.stage import Stage, Work
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.sparse import positive_log_ratios, row_sums
from tallyvec.sizes import MB
from tallyvec.stages.reduce import column_sums
from tallyvec.store.arrays import load, load_vector, save
from tallyvec.store.blocks import balanced_edges, spans
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix, write_band

BAND_CELLS = 16_000_000  # a band is streamed, so this sets a task's time and not its memory
_CELLS_WORTH_A_TASK = 1_000_000


class Ppmi(Stage):
    name, inputs = "ppmi", ("vocab", "reduce")

    def least_room(self, words: int) -> int:
        return 60 * MB + 88 * words

    def plan(self, work: Work) -> Json:
        lengths = Matrix.open(work.store, f"{work.inputs['reduce'].data}/counts", work.words).row_lengths(work.store)
        parts = min(work.slots, math.ceil((lengths.sum() + 1) / _CELLS_WORTH_A_TASK))
        return {"edges": balanced_edges(lengths + 1, BAND_CELLS, parts), "task_memory": self.least_room(work.words)}

    def execute(self, work: Work, plan: Json) -> Json:
        settings, bands = self.config.ppmi, spans(plan["edges"])
        counts = Matrix.open(work.store, f"{work.inputs['reduce'].data}/counts", work.words)
        formula = Formula(counts, work.inputs["vocab"].data, work.data, settings)
        summed = bands if settings.marginals == "matrix" else []
        sums = [RowSums(f"{work.scratch}/sums-{start}", formula, start, stop) for start, stop in summed]
        work.expected = len(sums) + 1 + len(bands)
        work.run(sums)
        work.run([Marginals(f"{work.data}/marginals", formula, tuple(task.path for task in sums))])

        symmetric = counts.symmetric and settings.smoothing == 1
        ppmi = Matrix(f"{work.data}/ppmi", tuple(plan["edges"]), work.words, "float32", symmetric=symmetric)
        outcomes = work.run([PpmiBand(ppmi.band_path(start, stop), formula, start, stop) for start, stop in bands])
        ppmi.declare(work.store)
        return {"cells": sum(outcome["cells"] for outcome in outcomes)}


@dataclass(frozen=True)
class Formula:
    counts: Matrix
    vocabulary: str
    data: str
    settings: PpmiConfig

    def frequencies(self, store: Store) -> Array:
        return load_vector(store, f"{self.vocabulary}/counts", "int64", self.counts.rows)

    def kept_share(self, store: Store) -> Array:
        f, t = self.frequencies(store), self.settings.downsample
        return np.minimum(1, np.sqrt(t * f.sum() / f)) if t else np.ones(len(f))


@dataclass(frozen=True)
class RowSums:
    path: str
    formula: Formula
    start: int
    stop: int

    def run(self, store: Store) -> None:
        k = self.formula.kept_share(store)
        batches = self.formula.counts.scan(store, self.start, self.stop)
        save(store, self.path, np.concatenate([row_sums(batch, k) for _, batch in batches]))


@dataclass(frozen=True)
class Marginals:
    path: str
    formula: Formula
    row_sums: tuple[str, ...]

    def run(self, store: Store) -> None:
        counts, k = self.formula.counts, self.formula.kept_share(store)
        if self.formula.settings.marginals == "tokens":
            r = c = k * self.formula.frequencies(store)
        else:
            r = k * np.concatenate([load(store, path) for path in self.row_sums]) / counts.denominator
            c = r if counts.symmetric else k * column_sums(store, counts, k) / counts.denominator
        for name, values in (("kept_share", k), ("row_marginals", r), ("column_marginals", c)):
            save(store, f"{self.formula.data}/{name}", values, ["word"])


@dataclass(frozen=True)
class PpmiBand:
    path: str
    formula: Formula
    start: int
    stop: int

    def run(self, store: Store) -> Json:
        counts, settings = self.formula.counts, self.formula.settings
        k, r, c = (
            load_vector(store, f"{self.formula.data}/{name}", "float64", counts.rows)
            for name in ("kept_share", "row_marginals", "column_marginals")
        )
        c **= settings.smoothing
        scale = float(c.sum()) / (settings.shift * counts.denominator)
        by_row, by_column = (np.divide(k, sums, out=sums, where=sums > 0) for sums in (r, c))
        batches = (
            positive_log_ratios(batch, by_row[first : first + batch.rows], by_column, scale)
            for first, batch in counts.scan(store, self.start, self.stop)
        )
        return {"cells": write_band(store, self.path, batches, "float32")}
