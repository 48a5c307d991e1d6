"""The ppmi stage turns the counts C into positive pointwise mutual information in bits, or into scaled square roots.

    k = min(1, sqrt(t * sum(f) / f))             how much of each word is kept by downsampling
    D[i, j] = k[i] * C[i, j] * k[j]
    PPMI[i, j] = max(0, log2(D[i, j] * sum(c**a) / (r[i] * c[j]**a * shift)))
    root[i, j] = sqrt(D[i, j]) / (r[i] * c[j]**a)**0.25

r and c are the row and column sums of D, or with `marginals: tokens` both are k * f.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tallyvec.config.keys import PpmiConfig
from tallyvec.corpus import growth
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.sparse import positive_log_ratios, root_ratios, row_sums
from tallyvec.linalg.column_sums import add_vectors, partial_column_sums
from tallyvec.schema.facts import PpmiFacts
from tallyvec.schema.nodes import WordNode
from tallyvec.schema.ppmi import PpmiMarginals, ratio_factors
from tallyvec.sizes import MB
from tallyvec.stages.reduce import Reduce
from tallyvec.store.arrays.blobs import read_blobs, write_blob
from tallyvec.store.arrays.blocks import Edges, balanced_edges, block_count, largest_block, spans
from tallyvec.store.arrays.dense import load_all, load_vector, save
from tallyvec.store.arrays.matrices import Matrix, with_metadata, write_band
from tallyvec.store.folder import Store
from tallyvec.store.upgrade import fingerprinted_settings

BAND_CELLS = 16_000_000  # a band is streamed, so this sets a task's time and not its memory
COLUMN_SUM_CELLS = 64_000_000  # in one task; a constant, so that the sums have the same bits for any plan
_CELLS_WORTH_A_TASK = 1_000_000
_CELLS_WORTH_A_REMOTE_TASK = 3_000_000
_UNEVEN_REMOTE_BANDS = 1.3  # how much larger a band may be, if that lets it match a band of the counts
_FIXED_MEMORY = 60 * MB
_WORD_BYTES = 88
_MARGINALS = ("kept_share", "row_marginals", "column_marginals")


@dataclass(frozen=True)
class PpmiPlan(Plan):
    edges: Edges


class Ppmi(WordNode[PpmiPlan, PpmiFacts]):
    stage = "ppmi"

    def __init__(self, reduce: Reduce, settings: PpmiConfig) -> None:
        described = fingerprinted_settings("ppmi", settings.model_dump(mode="json"))
        if reduce.vocab.may_lack_counts:  # without counts, explicit downsampling is an error, and the default a warning
            described["asked_to_downsample"] = "downsample" in settings.model_fields_set
        super().__init__(reduce.vocab, reduce, settings=described)
        self._reduce = reduce
        self._settings = settings
        self.is_root = settings.transform == "root"
        self._likely_nonzero_share = 1 if self.is_root else growth.POSITIVE_SHARE
        self.likely_symmetric = reduce.likely_symmetric and settings.smoothing == 1

    def matrix(self, work: Work) -> Matrix:
        return Matrix.open(work.store, f"{self.folder.data}/ppmi", self.vocab.words(work.known))

    def likely_cells(self, known: Known) -> int:
        facts = known.facts(self)
        return facts.cells if facts else math.ceil(self._likely_nonzero_share * self._reduce.likely_cells(known))

    def min_task_memory(self, known: Known) -> int:
        return _FIXED_MEMORY + _WORD_BYTES * self.vocab.words(known)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        cells = self._reduce.likely_cells(forecaster)
        bands = block_count(cells, BAND_CELLS, _ways(cells, forecaster.allowance(self), forecaster.store))
        sums_columns = self._settings.marginals == "matrix" and not self._reduce.likely_symmetric
        column_tasks = block_count(cells, COLUMN_SUM_CELLS) if sums_columns else 0
        disk = int(self.likely_cells(forecaster) * growth.STORED_BYTES_A_PPMI_CELL)
        return Forecast(self.marginal_tasks(bands) + column_tasks + bands, disk=disk)

    def plan(self, work: Work) -> PpmiPlan:
        counts = self._reduce.matrix(work)
        lengths = counts.row_lengths(work.store)
        costs = lengths + 1
        edges = balanced_edges(costs, BAND_CELLS, _ways(int(lengths.sum()), work.allowance, work.store))
        is_even = largest_block(costs, counts.edges) <= _UNEVEN_REMOTE_BANDS * largest_block(costs, edges)
        if not work.store.is_local and is_even and len(counts.edges) <= len(edges):
            edges = counts.edges  # then no two tasks fetch the same chunk
        return PpmiPlan(self.min_task_memory(work.known), edges)

    def execute(self, work: Work, plan: PpmiPlan) -> PpmiFacts:
        if not work.facts(self.vocab).has_word_counts:
            self._check_settings_without_word_counts(work)
        elif self.vocab.may_lack_counts:
            self._check_imported_word_counts(work)
        [counts] = with_metadata(work.store, [self._reduce.matrix(work)])
        formula = Formula(counts, self.vocab.folder.data, work.data, self._settings)
        symmetric = counts.symmetric and self._settings.smoothing == 1
        result = Matrix(f"{work.data}/ppmi", plan.edges, counts.columns, "float32", symmetric=symmetric)
        bands = [WriteBand(result.band_path(*span), formula.for_rows(*span), *span) for span in spans(plan.edges)]
        save_marginals_in_bands(work, [(formula, plan.edges, work.scratch)], tasks_after=len(bands))
        cells = sum(work.run(bands))
        result.declare(work.store)
        return PpmiFacts(cells)

    def _check_imported_word_counts(self, work: Work) -> None:
        """Refuse a word that has co-occurrences but the count 0. Only a word without any, as of `vocab.words`, may."""
        data = self._reduce.folder.data
        counts, rows, columns = load_all(
            work.store, (f"{self.vocab.folder.data}/counts", f"{data}/row_sums", f"{data}/column_sums")
        )
        if len(wrong := np.flatnonzero((counts == 0) & ((rows > 0) | (columns > 0)))):
            raise InputError(
                f"Word {wrong[0] + 1:,} of corpus.words has the count 0, but corpus.counts has cells for it. "
                "Give each word its count in the corpus, or give no counts."
            )

    def _check_settings_without_word_counts(self, work: Work) -> None:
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

    def marginal_tasks(self, bands: int) -> int:
        """Return the number of tasks for the marginals of this many bands, apart from those that sum the columns."""
        return 1 + (bands if self._settings.marginals == "matrix" else 0)


def _ways(cells: int, allowance: Allowance, store: Store) -> int:
    worth_a_task = _CELLS_WORTH_A_TASK if store.is_local else _CELLS_WORTH_A_REMOTE_TASK
    return min(allowance.slots, math.ceil((cells + 1) / worth_a_task))


@dataclass(frozen=True)
class Formula:
    """A formula applies the settings to one matrix of counts, and stores the results in the group `data`."""

    counts: Matrix
    vocabulary: str
    data: str
    settings: PpmiConfig

    def for_rows(self, start: int, stop: int) -> Self:
        return replace(self, counts=self.counts.for_rows(start, stop))

    def frequencies(self, store: Store) -> Array:
        return load_vector(store, f"{self.vocabulary}/counts", "int64", self.counts.rows)

    def kept_share(self, store: Store) -> Array:
        """Return k, the share of each word's tokens that downsampling keeps."""
        f = self.frequencies(store)
        t = self.settings.downsample
        if not t:
            return np.ones(len(f))
        return np.minimum(1, np.sqrt(np.divide(t * f.sum(), f, out=np.ones(len(f)), where=f > 0)))

    def marginals(
        self, store: Store, k: Array, row_sums: Callable[[], Array], column_sums: Callable[[], Array]
    ) -> tuple[Array, Array]:
        """Return r and c. `row_sums` gives `C @ k` and `column_sums` gives `k @ C`; each is called only if needed."""
        if self.settings.marginals == "tokens":
            kept = k * self.frequencies(store)
            return kept, kept
        r = k * row_sums() / self.counts.denominator
        return r, r if self.counts.symmetric else k * column_sums() / self.counts.denominator

    def save_marginals(self, store: Store, marginals: Sequence[Array]) -> None:
        for name, values in zip(_MARGINALS, marginals, strict=True):
            save(store, f"{self.data}/{name}", values, ["word"])

    def load_marginals(self, store: Store) -> PpmiMarginals:
        names = _MARGINALS[:2] if self.counts.symmetric else _MARGINALS  # then c is r
        k, r, *c = load_all(store, (f"{self.data}/{name}" for name in names), "float64", self.counts.rows)
        return PpmiMarginals(k, r, c[0] if c else r.copy())


@dataclass(frozen=True)
class RowSums:
    """This task stores some rows of `C @ k`, from which `SaveMarginals` makes r."""

    path: str
    formula: Formula
    start: int
    stop: int

    def run(self, context: Context) -> None:
        store = context.store
        k = self.formula.kept_share(store)
        batches = self.formula.counts.scan(store, self.start, self.stop)
        write_blob(store, self.path, *(row_sums(batch, k) for _, batch in batches))


@dataclass(frozen=True)
class SaveMarginals:
    path: str
    formula: Formula
    row_sums: dict[str, int]  # the rows of each blob, by its path
    column_sums: tuple[str, ...]  # the paths of partial sums

    def run(self, context: Context) -> None:
        store = context.store
        k = self.formula.kept_share(store)
        r, c = self.formula.marginals(
            store,
            k,
            row_sums=lambda: np.concatenate(list(read_blobs(store, self.row_sums, np.dtype(np.float64)))),
            column_sums=lambda: add_vectors(store, self.column_sums),
        )
        self.formula.save_marginals(store, (k, r, c))


@dataclass(frozen=True)
class WriteBand:
    path: str
    formula: Formula
    start: int
    stop: int

    def run(self, context: Context) -> int:
        """Write the band, and return its number of cells."""
        store, counts, settings = context.store, self.formula.counts, self.formula.settings
        by_row, by_column, scale = ratio_factors(
            self.formula.load_marginals(store),
            counts.denominator,
            settings.transform,
            settings.smoothing,
            settings.shift,
        )
        transform = root_ratios if settings.transform == "root" else positive_log_ratios
        batches = (
            transform(batch, by_row[first : first + batch.rows], by_column, scale)
            for first, batch in counts.scan(store, self.start, self.stop)
        )
        return write_band(store, self.path, batches, "float32")


def save_marginals_in_bands(work: Work, jobs: Sequence[tuple[Formula, Edges, str]], tasks_after: int = 0) -> None:
    """Store formulas' marginals, with a task for each band. A job also has its bands' edges and its scratch folder.

    `tasks_after` is the number of tasks that the stage runs afterwards, for its progress.
    """
    sums: list[RowSums] = []
    marginals = []
    for formula, edges, scratch in jobs:
        summed = spans(edges) if formula.settings.marginals == "matrix" else []
        own = [RowSums(f"{scratch}/sums-{span[0]}-{span[1]}", formula.for_rows(*span), *span) for span in summed]
        sums += own
        bare = formula.for_rows(0, 0)  # without the bands' metadata, to keep the other tasks small
        columns: tuple[str, ...] = ()
        if summed and not formula.counts.symmetric:
            rows = balanced_edges(formula.counts.row_lengths(work.store) + 1, COLUMN_SUM_CELLS)
            columns = partial_column_sums(work, bare.counts, rows, f"{scratch}/columns", weights=bare.kept_share)
        lengths = {task.path: task.stop - task.start for task in own}
        marginals.append(SaveMarginals(f"{formula.data}/marginals", bare, lengths, columns))
    work.meter.expect(len(sums) + len(marginals) + tasks_after)
    work.run(sums)
    work.run(marginals)
