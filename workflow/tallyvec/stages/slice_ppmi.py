"""The sliceppmi stage stores each slice's marginals. From those and the counts, a model computes any row of its PPMI.

One task takes several small slices. Large slices go through the ppmi stage's tasks, band by band.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.config.keys import PpmiConfig
from tallyvec.corpus import growth
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import NoFacts, Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.sparse import add_column_sums, row_sums
from tallyvec.schema.facts import slice_group
from tallyvec.schema.nodes import WordNode
from tallyvec.stages.ppmi import Formula, Ppmi, save_marginals_in_bands
from tallyvec.stages.slice_counts.stage import MOST_SLICES_PER_TASK, SliceCounts
from tallyvec.store.arrays.blocks import balanced_edges, batch_edges, spans
from tallyvec.store.arrays.dense import load_vector, save
from tallyvec.store.folder import Store
from tallyvec.store.upgrade import fingerprinted_settings

TASK_CELLS = 8_000_000  # they are streamed, so this sets a task's time and not its memory
_MARGINALS = 3
_MARGINAL_BYTES = 8


class SlicePpmi(WordNode[Plan, NoFacts]):
    stage = "sliceppmi"
    version = 2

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
        tasks += sum(self._whole.marginal_tasks(math.ceil(size / TASK_CELLS)) for size in cells if size > TASK_CELLS)

        words = self.vocab.words(forecaster)
        sizes = self._counts.slices.likely_tokens(forecaster)
        occurring = sum(min(words, growth.distinct_tokens(tokens)) for tokens in sizes)
        return Forecast(tasks, disk=occurring * _MARGINALS * _MARGINAL_BYTES)

    def plan(self, work: Work) -> Plan:
        return Plan(self.min_task_memory(work.known))

    def execute(self, work: Work, plan: Plan) -> NoFacts:
        sizes = work.facts(self._counts).cells
        formulas = [
            SliceFormula(counts, self._counts.group(number), f"{work.data}/{slice_group(number)}", self._settings)
            for number, counts in enumerate(self._counts.matrices(work))
        ]
        small = [number for number, size in enumerate(sizes) if size <= TASK_CELLS]
        tasks = [
            SaveSliceMarginals(
                f"{work.data}/slices-{small[start]}-{small[stop - 1]}", [formulas[n] for n in small[start:stop]]
            )
            for start, stop in _batches([sizes[number] for number in small])
        ]
        work.run(tasks)

        large = [
            (
                formula,
                balanced_edges(formula.counts.row_lengths(work.store) + 1, TASK_CELLS),
                f"{work.scratch}/{number}",
            )
            for number, formula in enumerate(formulas)
            if sizes[number] > TASK_CELLS
        ]
        save_marginals_in_bands(work, large)
        return NoFacts()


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


@dataclass(frozen=True)
class SaveSliceMarginals:
    path: str
    formulas: list[SliceFormula]

    def run(self, context: Context) -> None:
        for formula in self.formulas:
            save_slice_marginals(context.store, formula)


def save_slice_marginals(store: Store, formula: SliceFormula) -> None:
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
