"""The svd stage computes the truncated SVD of the PPMI matrix, to a stated accuracy."""

import logging
from dataclasses import dataclass

import numpy as np

from tallyvec.config.keys import SvdConfig
from tallyvec.corpus import growth
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.work import Work
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import SLAB, Array
from tallyvec.linalg.dense import VALUE_BYTES, WordArray
from tallyvec.linalg.lanczos.blocks import Blocks, MatrixShape, min_task_memory
from tallyvec.linalg.lanczos.iteration import Goal, likely_slabs, slabs_for
from tallyvec.linalg.products import CELL_BYTES, Operator, band_edges
from tallyvec.linalg.transpose import transposed
from tallyvec.schema.facts import SvdFacts
from tallyvec.schema.nodes import WordNode
from tallyvec.stages.ppmi import Ppmi
from tallyvec.stages.svd.costs import choose_blocks, cost
from tallyvec.stages.svd.factors import SignedU
from tallyvec.store.arrays.blocks import Edges, spans
from tallyvec.store.arrays.dense import save
from tallyvec.store.arrays.matrices import Matrix

_USUAL_DIMS = 500  # before the vocabulary is known, a larger `dims` may yet be lowered
_TEMPORARY_SLABS = 4  # that a step holds besides the basis, for each that it multiplies

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SvdPlan(Plan):
    blocks: Blocks
    band_edges: Edges
    rows_with_cells: int


class Svd(WordNode[SvdPlan, SvdFacts]):
    stage = "svd"
    version = 2
    exact = False
    holds_arrays = True

    def __init__(self, ppmi: Ppmi, settings: SvdConfig) -> None:
        super().__init__(ppmi.vocab, ppmi, settings=settings.model_dump(mode="json"))
        self._ppmi = ppmi
        self._settings = settings

    def likely_dims(self, known: Known) -> int:
        if facts := known.facts(self):
            return facts.dims
        return min(self._settings.dims, self.vocab.words(known) or _USUAL_DIMS)

    def min_task_memory(self, known: Known) -> int:
        return min_task_memory(self.vocab.words(known) or None, self.likely_dims(known))

    def forecast(self, forecaster: Forecaster) -> Forecast:
        words = self.vocab.words(forecaster)
        cells = max(1, self._ppmi.likely_cells(forecaster))
        shape = MatrixShape(words, cells, min(self._settings.dims, words), self._ppmi.likely_symmetric)
        allowance = forecaster.allowance(self)
        blocks = choose_blocks(shape, allowance)
        expected = cost(shape, blocks, allowance)
        u = WordArray(self.folder.data, "u", words, blocks.dims)
        width = blocks.step_size.width
        basis = min(slabs_for(words), likely_slabs(blocks.dims, width))
        slabs = VALUE_BYTES * words * SLAB * (basis + _TEMPORARY_SLABS * width) + u.nbytes
        transpose = 0 if shape.symmetric else int(cells * growth.STORED_BYTES_A_PPMI_CELL)
        return Forecast(
            expected.tasks + u.tasks,
            disk=u.nbytes,
            scratch=slabs + transpose,
            cached=slabs + CELL_BYTES * cells * (1 if shape.symmetric else 2),
            traffic=expected.traffic,
        )

    def plan(self, work: Work) -> SvdPlan:
        cells = work.facts(self._ppmi).cells
        if not cells and self._ppmi.is_root:
            raise InputError(
                "The matrix is all zeros: no two words occur together. "
                "Add text, or set corpus.document so that a document holds several words."
            )
        if not cells:
            raise InputError(
                "The PPMI matrix is all zeros: no two words occur together more than by chance. "
                "Add text, lower ppmi.shift, or set corpus.document so that a document holds several words."
            )
        matrix = self._ppmi.matrix(work)
        lengths = matrix.row_lengths(work.store)
        words = len(lengths)
        shape = MatrixShape(words, cells, min(self._settings.dims, words), matrix.symmetric)
        blocks = choose_blocks(shape, work.allowance)
        edges = _band_edges(lengths, blocks)
        logger.info(
            "%s: in %s for %d words, %d columns a step; the memory allows %d by %d sections and a basis of %d columns",
            *(self.name, blocks.dtype, words, blocks.step_size.width * SLAB),
            *(len(spans(edges)), blocks.groups, blocks.step_size.capacity * SLAB),
        )
        return SvdPlan(blocks.task_memory, blocks, edges, int(np.count_nonzero(lengths)))

    def execute(self, work: Work, plan: SvdPlan) -> SvdFacts:
        # A run that has nothing to do is spared these imports.
        from tallyvec.linalg.lanczos.solver import Solver
        from tallyvec.linalg.lanczos.space import Problem

        blocks = plan.blocks
        words = self.vocab.words(work.known)
        matrix = transpose = _operator(work, self._ppmi.matrix(work), blocks, plan.band_edges)
        if not matrix.matrix.symmetric:
            path = f"{work.scratch}/transpose"
            stored = transposed(work, matrix.matrix, path, blocks.transposed_band_bytes, blocks.lanes)
            transpose = _operator(work, stored, blocks)
        u_edges = WordArray(work.data, "u", words, blocks.dims).edges
        problem = Problem(matrix, transpose, blocks, u_edges, self._settings.seed)
        goal = Goal(blocks.dims, self._settings.tolerance, words, plan.rows_with_cells, blocks.step_sizes)
        answer, slabs = Solver(work, problem, goal).solve()

        u = WordArray(work.data, "u", words, len(answer.values))
        u.write(work, SignedU(slabs, tuple(answer.signs)), self.vocab.folder.data, reads=slabs)
        save(work.store, f"{work.data}/singular_values", np.array(answer.values), ["dim"])
        facts = SvdFacts(u.dims, answer.accuracy, slabs[0].dtype, words - plan.rows_with_cells)
        work.warnings.extend(self._warnings(facts))
        return facts

    def _warnings(self, facts: SvdFacts) -> list[str]:
        settings = self._settings
        warnings = []
        if facts.dims < settings.dims:
            matrix = "root matrix" if self._ppmi.is_root else "PPMI matrix"
            warnings.append(f"svd.dims is lowered from {settings.dims} to {facts.dims}, the rank of the {matrix}.")
        if facts.accuracy > settings.tolerance:
            warnings.append(
                f"The SVD stopped at an accuracy of {facts.accuracy:.2g}, short of svd.tolerance: {settings.tolerance}."
            )
        return warnings


def _operator(work: Work, matrix: Matrix, blocks: Blocks, edges: Edges | None = None) -> Operator:
    lengths = matrix.row_lengths(work.store)
    return Operator.of(matrix, lengths, edges or _band_edges(lengths, blocks), blocks.groups)


def _band_edges(row_lengths: Array, blocks: Blocks) -> Edges:
    if blocks.streamed:
        return (0, len(row_lengths))
    return band_edges(row_lengths, blocks.band_bytes, blocks.lanes, blocks.step_size.width, blocks.groups)
