"""The sliceppmi stage computes each slice's PPMI from its own counts and word counts.

One task takes several small slices from start to end. Large slices go through the ppmi stage's tasks, band by band.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.config.keys import PpmiConfig
from tallyvec.corpus import growth
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.sparse import add_column_sums, row_sums
from tallyvec.schema.facts import SlicePpmiFacts, slice_group
from tallyvec.schema.nodes import WordNode
from tallyvec.stages.ppmi import Formula, Ppmi, transform_in_bands
from tallyvec.stages.slice_counts.stage import MOST_SLICES_PER_TASK, SliceCounts
from tallyvec.store.arrays.blocks import balanced_edges, batch_edges, spans
from tallyvec.store.arrays.dense import ZarrArray, load_vector, save
from tallyvec.store.folder import Store
from tallyvec.store.upgrade import fingerprinted_settings

TASK_CELLS = 8_000_000  # they are streamed, so this sets a task's time and not its memory
_MARGINALS = 3
_MARGINAL_BYTES = 8


class SlicePpmi(WordNode[Plan, SlicePpmiFacts]):
    stage = "sliceppmi"

    def __init__(self, counts: SliceCounts, whole: Ppmi, settings: PpmiConfig) -> None:
        # The whole corpus's PPMI is an input, so that a run never has slices that were made with other settings.
        described = fingerprinted_settings("ppmi", settings.model_dump(mode="json"))
        super().__init__(counts.vocab, counts, whole, settings=described)
        self._counts = counts
        self._whole = whole
        self._settings = settings

    def min_task_memory(self, known: Known) -> int:
        return self._whole.min_task_memory(known)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        cells = self._counts.likely_cells(forecaster)
        tasks = len(_batches([size for size in cells if size <= TASK_CELLS]))
        tasks += sum(self._whole.tasks_for(math.ceil(size / TASK_CELLS)) for size in cells if size > TASK_CELLS)

        words = self.vocab.words(forecaster)
        sizes = self._counts.slices.likely_tokens(forecaster)
        occurring = sum(min(words, growth.distinct_tokens(tokens)) for tokens in sizes)
        cell_bytes = self._whole.likely_nonzero_share * sum(cells) * growth.STORED_BYTES_A_PPMI_CELL
        return Forecast(tasks, disk=int(cell_bytes + occurring * _MARGINALS * _MARGINAL_BYTES))

    def plan(self, work: Work) -> Plan:
        return Plan(self.min_task_memory(work.known))

    def execute(self, work: Work, plan: Plan) -> SlicePpmiFacts:
        sizes = work.facts(self._counts).cells
        formulas = [
            SliceFormula(counts, self._counts.group(number), f"{work.data}/{slice_group(number)}", self._settings)
            for number, counts in enumerate(self._counts.matrices(work))
        ]
        small = [number for number, size in enumerate(sizes) if size <= TASK_CELLS]
        tasks = [
            TransformSlices(
                f"{work.data}/slices-{small[start]}-{small[stop - 1]}", [formulas[n] for n in small[start:stop]]
            )
            for start, stop in _batches([sizes[number] for number in small])
        ]
        cells = dict(zip(small, (size for outcome in work.run(tasks) for size in outcome), strict=True))

        large = {}
        for number, formula in enumerate(formulas):
            if number not in cells:
                edges = balanced_edges(formula.counts.row_lengths(work.store) + 1, TASK_CELLS)
                large[number] = (formula, edges, f"{work.scratch}/{slice_group(number)}")
        cells |= zip(large, transform_in_bands(work, list(large.values())), strict=True)
        return SlicePpmiFacts(tuple(cells[number] for number in range(len(sizes))))


def _batches(cells: list[int]) -> list[tuple[int, int]]:
    return spans(batch_edges(cells, TASK_CELLS, MOST_SLICES_PER_TASK))


@dataclass(frozen=True)
class SliceFormula(Formula):
    """A slice's marginals are stored only for the words that occur in it, since floats do not compress."""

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
    formulas: list[SliceFormula]

    def run(self, context: Context) -> list[int]:
        """Transform the slices, and return the number of cells in each."""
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
