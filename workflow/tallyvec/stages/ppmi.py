"""Counts C to positive pointwise mutual information in bits, or with `transform: root` to scaled square roots.

    k = min(1, sqrt(t * sum(f) / f))             how much of each word is kept by downsampling
    D[i, j] = k[i] * C[i, j] * k[j]
    PPMI[i, j] = max(0, log2(D[i, j] * sum(c**a) / (r[i] * c[j]**a * shift)))
    root[i, j] = sqrt(D[i, j]) / (r[i] * c[j]**a)**0.25

r and c are the row and column sums of D, or with `marginals: tokens` both are k * f.
"""

import math
from dataclasses import dataclass

import numpy as np

from tallyvec.config import PpmiConfig
from tallyvec.engine.budget import Allowance
from tallyvec.engine.known import Forecast, Known, Outlook
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.sparse import positive_log_ratios, root_ratios, row_sums
from tallyvec.sizes import MB
from tallyvec.stages import growth
from tallyvec.stages.column_sums import add_vectors, column_shares
from tallyvec.stages.facts import PpmiFacts
from tallyvec.stages.reduce import Reduce
from tallyvec.stages.roles import WordNode
from tallyvec.store.arrays import load_all, load_vector, save
from tallyvec.store.blocks import Edges, balanced_edges, block_count, spans
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix, write_band

BAND_CELLS = 16_000_000  # a band is streamed, so this sets a task's time and not its memory
COLUMN_SHARE_CELLS = 64_000_000  # a constant, so that the column sums have the same bits for any plan
_CELLS_WORTH_A_TASK = 1_000_000
_CELLS_WORTH_A_REMOTE_TASK = 3_000_000
_FIXED_MEMORY = 60 * MB
_WORD_BYTES = 88


@dataclass(frozen=True)
class PpmiPlan(Plan):
    edges: Edges


class Ppmi(WordNode[PpmiPlan, PpmiFacts]):
    stage = "ppmi"

    def __init__(self, reduce: Reduce, settings: PpmiConfig, name: str | None = None) -> None:
        described = settings.described()
        if reduce.vocab.may_lack_counts:  # then downsampling that was asked for is refused, and the default is not
            described["asked_to_downsample"] = "downsample" in settings.model_fields_set
        super().__init__(reduce.vocab, reduce, settings=described, name=name)
        self._reduce = reduce
        self._settings = settings

    def matrix(self, work: Work) -> Matrix:
        return Matrix.open(work.store, f"{self.folder.data}/ppmi", self.vocab.words(work.known))

    def likely_cells(self, known: Known) -> int:
        facts = known.facts(self)
        kept = 1 if self.is_root else growth.POSITIVE_SHARE
        return facts.cells if facts else math.ceil(kept * self._reduce.likely_cells(known))

    @property
    def is_root(self) -> bool:
        return self._settings.transform == "root"

    @property
    def likely_symmetric(self) -> bool:
        return self._reduce.likely_symmetric and self._settings.smoothing == 1

    def least_room(self, known: Known) -> int:
        return _FIXED_MEMORY + _WORD_BYTES * self.vocab.words(known)

    def forecast(self, outlook: Outlook) -> Forecast:
        cells = self._reduce.likely_cells(outlook)
        bands = block_count(cells, BAND_CELLS, _ways(cells, outlook.allowance(self), outlook.store))
        sums_columns = self._settings.marginals == "matrix" and not self._reduce.likely_symmetric
        shares = block_count(cells, COLUMN_SHARE_CELLS) if sums_columns else 0
        return Forecast(
            self._tasks(bands) + shares, disk=int(self.likely_cells(outlook) * growth.STORED_BYTES_A_PPMI_CELL)
        )

    def plan(self, work: Work) -> PpmiPlan:
        lengths = self._reduce.matrix(work).row_lengths(work.store)
        edges = balanced_edges(lengths + 1, BAND_CELLS, _ways(int(lengths.sum()), work.allowance, work.store))
        return PpmiPlan(self.least_room(work.known), edges)

    def execute(self, work: Work, plan: PpmiPlan) -> PpmiFacts:
        if not work.facts(self.vocab).has_word_counts:
            self._do_without_word_counts(work)
        bands = spans(plan.edges)
        counts = self._reduce.matrix(work)
        formula = Formula(counts, self.vocab.folder.data, work.data, self._settings)
        shares = () if counts.symmetric or self._settings.marginals == "tokens" else _column_shares(work, formula)
        work.meter.expect(self._tasks(len(bands)))
        summed = bands if self._settings.marginals == "matrix" else []
        sums = [RowSums(f"{work.scratch}/rows-{start}-{stop}", formula, start, stop) for start, stop in summed]
        work.run(sums)
        work.run([Marginals(f"{work.data}/marginals", formula, tuple(task.path for task in sums), shares)])

        symmetric = counts.symmetric and self._settings.smoothing == 1
        ppmi = Matrix(f"{work.data}/ppmi", plan.edges, counts.columns, "float32", symmetric=symmetric)
        cells = work.run([WriteBand(ppmi.band_path(start, stop), formula, start, stop) for start, stop in bands])
        ppmi.declare(work.store)
        return PpmiFacts(sum(cells))

    def _do_without_word_counts(self, work: Work) -> None:
        settings = self._settings
        lack = "needs the words' frequencies, and the files of corpus.counts and corpus.words give none"
        remedy = "Put each word's count after it in corpus.words"
        if settings.marginals == "tokens":
            raise ConfigError(f"ppmi.marginals: tokens {lack}. {remedy}, or set ppmi.marginals: matrix.")
        if not settings.downsample:
            return
        if "downsample" in settings.model_fields_set:
            raise ConfigError(
                f"ppmi.downsample (yours, or the preset's) {lack}. {remedy}, or set ppmi.downsample: null."
            )
        work.warnings.append(
            f"ppmi.downsample {lack}, so the matrix's row sums stand in for them. "
            f"{remedy}, or set ppmi.downsample: null."
        )

    def _tasks(self, bands: int) -> int:
        passes = 2 if self._settings.marginals == "matrix" else 1
        return passes * bands + 1


def _ways(cells: int, allowance: Allowance, store: Store) -> int:
    worth_a_task = _CELLS_WORTH_A_TASK if store.is_local else _CELLS_WORTH_A_REMOTE_TASK
    return min(allowance.slots, math.ceil((cells + 1) / worth_a_task))


@dataclass(frozen=True)
class Formula:
    counts: Matrix
    vocabulary: str
    data: str
    settings: PpmiConfig

    def frequencies(self, store: Store) -> Array:
        return load_vector(store, f"{self.vocabulary}/counts", "int64", self.counts.rows)

    def kept_share(self, store: Store) -> Array:
        f = self.frequencies(store)
        t = self.settings.downsample
        return np.minimum(1, np.sqrt(t * f.sum() / f)) if t else np.ones(len(f))


@dataclass(frozen=True)
class RowSums:
    path: str
    formula: Formula
    start: int
    stop: int

    def run(self, context: Context) -> None:
        store = context.store
        k = self.formula.kept_share(store)
        batches = self.formula.counts.scan(store, self.start, self.stop)
        save(store, self.path, np.concatenate([row_sums(batch, k) for _, batch in batches]))


def _column_shares(work: Work, formula: Formula) -> tuple[str, ...]:
    edges = balanced_edges(formula.counts.row_lengths(work.store) + 1, COLUMN_SHARE_CELLS)
    return column_shares(work, formula.counts, edges, f"{work.scratch}/columns", weights=formula.kept_share)


@dataclass(frozen=True)
class Marginals:
    path: str
    formula: Formula
    row_sums: tuple[str, ...]
    column_shares: tuple[str, ...]

    def run(self, context: Context) -> None:
        store = context.store
        counts = self.formula.counts
        k = self.formula.kept_share(store)
        if self.formula.settings.marginals == "tokens":
            r = c = k * self.formula.frequencies(store)
        else:
            r = k * np.concatenate(list(load_all(store, self.row_sums))) / counts.denominator
            c = r if counts.symmetric else k * add_vectors(store, self.column_shares) / counts.denominator
        for name, values in (("kept_share", k), ("row_marginals", r), ("column_marginals", c)):
            save(store, f"{self.formula.data}/{name}", values, ["word"])


@dataclass(frozen=True)
class WriteBand:
    path: str
    formula: Formula
    start: int
    stop: int

    def run(self, context: Context) -> int:
        """Returns the number of cells."""
        store = context.store
        counts = self.formula.counts
        settings = self.formula.settings
        paths = [f"{self.formula.data}/{name}" for name in ("kept_share", "row_marginals", "column_marginals")]
        k, r, c = load_all(store, paths, "float64", counts.rows)
        c **= settings.smoothing
        if settings.transform == "root":
            np.sqrt(r, out=r)
            np.sqrt(c, out=c)
            transform = root_ratios
            scale = 1 / counts.denominator
        else:
            transform = positive_log_ratios
            scale = float(c.sum()) / (settings.shift * counts.denominator)
        by_row, by_column = (np.divide(k, sums, out=sums, where=sums > 0) for sums in (r, c))
        batches = (
            transform(batch, by_row[first : first + batch.rows], by_column, scale)
            for first, batch in counts.scan(store, self.start, self.stop)
        )
        return write_band(store, self.path, batches, "float32")
