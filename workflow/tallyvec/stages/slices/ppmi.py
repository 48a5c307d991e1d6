"""Each slice's own PPMI, from its own counts and word counts.

A task takes several small slices from start to end. The large ones share the rounds of the ppmi stage's tasks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.config.keys import PpmiConfig
from tallyvec.engine.node import Plan
from tallyvec.engine.outlook import Forecast, Known, Outlook
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.sparse import add_column_sums, row_sums
from tallyvec.stages.ppmi import Formula, Marginals, Ppmi, RowSums, WriteBand, column_shares_of, rows_by_path
from tallyvec.stages.shared import growth
from tallyvec.stages.shared.facts import SlicePpmiFacts, slice_group
from tallyvec.stages.shared.roles import WordNode
from tallyvec.stages.slices.counts import MOST_SLICES_A_TASK, SliceCounts
from tallyvec.store.arrays import ZarrArray, load_vector, save
from tallyvec.store.blocks import balanced_edges, spans
from tallyvec.store.folder import Store
from tallyvec.store.upgrade import fingerprinted_settings

TASK_CELLS = 8_000_000  # they are streamed, so this sets a task's time and not its memory
_MARGINALS = 3
_STORED_BYTES_A_MARGINAL = 8


class SlicePpmi(WordNode[Plan, SlicePpmiFacts]):
    stage = "sliceppmi"

    def __init__(self, counts: SliceCounts, whole: Ppmi, settings: PpmiConfig) -> None:
        """The whole's PPMI is an input, so that a run never holds slices that were made with other settings."""
        described = fingerprinted_settings("ppmi", settings.model_dump(mode="json"))
        super().__init__(counts.vocab, counts, whole, settings=described)
        self._counts = counts
        self._whole = whole
        self._settings = settings

    def least_room(self, known: Known) -> int:
        return self._whole.least_room(known)

    def forecast(self, outlook: Outlook) -> Forecast:
        cells = self._counts.likely_cells(outlook)
        tasks = len(_batches([size for size in cells if size <= TASK_CELLS]))
        passes = 2 if self._settings.marginals == "matrix" else 1
        tasks += sum(passes * math.ceil(size / TASK_CELLS) + 1 for size in cells if size > TASK_CELLS)

        words = self.vocab.words(outlook)
        sizes = self._counts.slices.likely_tokens(outlook)
        occurring = sum(min(words, growth.distinct_tokens(tokens)) for tokens in sizes)
        kept = 1 if self._whole.is_root else growth.POSITIVE_SHARE
        disk = kept * sum(cells) * growth.STORED_BYTES_A_PPMI_CELL + occurring * _MARGINALS * _STORED_BYTES_A_MARGINAL
        return Forecast(tasks, disk=int(disk))

    def plan(self, work: Work) -> Plan:
        return Plan(self.least_room(work.known))

    def execute(self, work: Work, plan: Plan) -> SlicePpmiFacts:
        sizes = work.facts(self._counts).cells
        formulas = [
            SliceFormula(counts, self._counts.group(number), f"{work.data}/{slice_group(number)}", self._settings)
            for number, counts in enumerate(self._counts.matrices(work))
        ]
        small = [number for number, size in enumerate(sizes) if size <= TASK_CELLS]
        large = {number: formulas[number] for number, size in enumerate(sizes) if size > TASK_CELLS}
        tasks = [
            TransformSlices(
                f"{work.data}/slices-{small[start]}-{small[stop - 1]}",
                tuple(formulas[number] for number in small[start:stop]),
            )
            for start, stop in _batches([sizes[number] for number in small])
        ]
        cells = dict(zip(small, (size for outcome in work.run(tasks) for size in outcome), strict=True))
        cells |= self._transform_large(work, large)
        return SlicePpmiFacts(tuple(cells[number] for number in range(len(sizes))))

    def _transform_large(self, work: Work, formulas: dict[int, "SliceFormula"]) -> dict[int, int]:
        """Returns each one's number of cells."""
        matrices = {}
        sums: list[RowSums] = []
        marginals = []
        for number, formula in formulas.items():
            scratch = f"{work.scratch}/{slice_group(number)}"
            edges = balanced_edges(formula.counts.row_lengths(work.store) + 1, TASK_CELLS)
            matrices[number] = formula.result(edges)
            summed = spans(edges) if self._settings.marginals == "matrix" else []
            own = [RowSums(f"{scratch}/sums-{start}-{stop}", formula, start, stop) for start, stop in summed]
            sums += own
            shares = column_shares_of(work, formula, f"{scratch}/columns")
            marginals.append(Marginals(f"{formula.data}/marginals", formula, rows_by_path(own), shares))
        work.run(sums)
        work.run(marginals)

        bands = [
            (number, WriteBand(matrix.band_path(*span), formulas[number], *span))
            for number, matrix in matrices.items()
            for span in spans(matrix.edges)
        ]
        cells = dict.fromkeys(formulas, 0)
        for (number, _), size in zip(bands, work.run([task for _, task in bands]), strict=True):
            cells[number] += size
        work.store.map(lambda matrix: matrix.declare(work.store), matrices.values())
        return cells


def _batches(cells: Sequence[int]) -> list[tuple[int, int]]:
    """Runs of small slices, each for one task. Even an empty slice costs its files."""
    least = math.ceil(TASK_CELLS / MOST_SLICES_A_TASK)
    return spans(balanced_edges(np.maximum(np.array(cells, np.int64), least), TASK_CELLS))


@dataclass(frozen=True)
class SliceFormula(Formula):
    """Its marginals are one array, with a row only for each word that the slice has: floats do not compress."""

    def frequencies(self, store: Store) -> Array:
        return load_vector(store, f"{self.vocabulary}/word_counts", "int64", self.counts.rows)

    def save_marginals(self, store: Store, marginals: Sequence[Array]) -> None:
        occurring = np.flatnonzero(self.frequencies(store))
        save(store, f"{self.data}/marginals", np.column_stack([values[occurring] for values in marginals]))

    def load_marginals(self, store: Store) -> Sequence[Array]:
        occurring = np.flatnonzero(self.frequencies(store))
        stored = ZarrArray.open(store, f"{self.data}/marginals").expecting("float64", (len(occurring), _MARGINALS))
        marginals = np.zeros((_MARGINALS, self.counts.rows))
        marginals[:, occurring] = stored.read(store).T
        return list(marginals)


@dataclass(frozen=True)
class TransformSlices:
    path: str
    formulas: tuple[SliceFormula, ...]

    def run(self, context: Context) -> list[int]:
        """Returns each one's number of cells."""
        return [_transform(context.store, formula) for formula in self.formulas]


def _transform(store: Store, formula: SliceFormula) -> int:
    counts = formula.counts
    k = formula.kept_share(store)
    rows = np.zeros(counts.rows)
    columns = np.zeros(counts.rows)
    for first, batch in counts.scan(store) if formula.settings.marginals == "matrix" else ():
        own = slice(first, first + batch.rows)
        rows[own] = row_sums(batch, k)
        if not counts.symmetric:
            add_column_sums(batch, k[own], columns)
    r, c = formula.marginals(store, k, lambda: rows, lambda: columns)
    formula.save_marginals(store, (k, r, c))

    matrix = formula.result((0, counts.rows))
    cells = formula.write_rows(store, matrix.band_path(0, counts.rows), 0, counts.rows, (k, r, c.copy()))
    matrix.declare(store)
    return cells
