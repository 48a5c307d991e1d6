"""The truncated SVD of the PPMI matrix, to a stated accuracy."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from tallyvec.config import SvdConfig
from tallyvec.engine.known import Forecast, Known, Outlook
from tallyvec.engine.node import Plan
from tallyvec.engine.work import Work
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import SLAB
from tallyvec.stages import growth
from tallyvec.stages.dense import VALUE_BYTES, WordArray
from tallyvec.stages.facts import SvdFacts
from tallyvec.stages.ppmi import Ppmi
from tallyvec.stages.products import Operator, band_edges
from tallyvec.stages.roles import WordNode
from tallyvec.stages.svd.blocks import Blocks, choose_blocks, least_room, matrix_bytes
from tallyvec.stages.svd.checkpoints import LIKELY_COLUMNS_A_DIM, Solver, tasks_a_step
from tallyvec.stages.svd.factors import SignedU
from tallyvec.stages.svd.iteration import FIRST_CHECK, Goal
from tallyvec.stages.svd.space import Problem
from tallyvec.store.arrays import save
from tallyvec.store.blocks import Edges, block_count, spans

_USUAL_DIMS = 500  # before the vocabulary is known, a larger `dims` may yet be lowered
_PASSING_SLABS = 4  # that a step holds besides the basis

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SvdPlan(Plan):
    blocks: Blocks
    band_edges: Edges
    rows_with_cells: int


class Svd(WordNode[SvdPlan, SvdFacts]):
    stage = "svd"
    exact = False

    def __init__(self, ppmi: Ppmi, settings: SvdConfig, name: str | None = None) -> None:
        super().__init__(ppmi.vocab, ppmi, settings=settings.model_dump(mode="json"), name=name)
        self._ppmi = ppmi
        self._settings = settings

    def likely_dims(self, known: Known) -> int:
        if facts := known.facts(self):
            return facts.dims
        return min(self._settings.dims, self.vocab.words(known) or _USUAL_DIMS)

    def least_room(self, known: Known) -> int:
        return least_room(self.vocab.words(known) or None, self.likely_dims(known))

    def forecast(self, outlook: Outlook) -> Forecast:
        words = self.vocab.words(outlook)
        cells = max(1, self._ppmi.likely_cells(outlook))
        blocks = choose_blocks(words, cells, self._settings.dims, outlook.allowance(self))
        u = WordArray(self.folder.data, "u", words, blocks.dims)
        bands = block_count(matrix_bytes(words, cells), blocks.band_bytes, blocks.ways)
        steps = math.ceil(min(words, max(LIKELY_COLUMNS_A_DIM * blocks.dims, FIRST_CHECK)) / SLAB)
        slabs = VALUE_BYTES * words * SLAB * (steps + _PASSING_SLABS) + u.nbytes
        transpose = 0 if self._ppmi.likely_symmetric else int(cells * growth.STORED_BYTES_A_PPMI_CELL)
        return Forecast(
            steps * tasks_a_step(2 * bands, len(spans(blocks.row_edges))) + u.tasks,
            disk=u.nbytes,
            scratch=slabs + transpose,
            cached=slabs + matrix_bytes(words, cells),
        )

    def plan(self, work: Work) -> SvdPlan:
        cells = work.facts(self._ppmi).cells
        if not cells:
            raise InputError(
                "The PPMI matrix is all zeros: no two words occur together more than by chance. "
                "Add text, lower ppmi.shift, or set corpus.document so that a document holds several words."
            )
        lengths = self._ppmi.matrix(work).row_lengths(work.store)
        blocks = choose_blocks(len(lengths), cells, self._settings.dims, work.allowance)
        edges = band_edges(lengths, blocks.band_bytes, blocks.ways)
        logger.info(
            "%s: in %s for %d words; the memory allows %d bands and a basis of %d columns",
            *(self.name, blocks.dtype, len(lengths), len(spans(edges)), blocks.capacity * SLAB),
        )
        return SvdPlan(blocks.task_memory, blocks, edges, int(np.count_nonzero(lengths)))

    def execute(self, work: Work, plan: SvdPlan) -> SvdFacts:
        blocks = plan.blocks
        words = self.vocab.words(work.known)
        matrix = Operator(self._ppmi.matrix(work), plan.band_edges)
        transpose = matrix.transposed(work, f"{work.scratch}/transpose", blocks.band_bytes, blocks.ways)
        problem = Problem(matrix, transpose, blocks.row_edges, self._settings.seed)
        goal = Goal(blocks.dims, self._settings.tolerance, words, plan.rows_with_cells, blocks.capacity)
        solution = Solver(work, problem, goal, blocks.dtype).solve()

        answer = solution.answer
        u = WordArray(work.data, "u", words, len(answer.values))
        u.write(work, SignedU(solution.u, tuple(answer.signs)), self.vocab.folder.data)
        save(work.store, f"{work.data}/singular_values", np.array(answer.values), ["dim"])
        facts = SvdFacts(u.dims, answer.accuracy, solution.precision, words - plan.rows_with_cells)
        work.warnings.extend(self._warnings(facts))
        return facts

    def _warnings(self, facts: SvdFacts) -> list[str]:
        settings = self._settings
        warnings = []
        if facts.dims < settings.dims:
            warnings.append(f"svd.dims is lowered from {settings.dims} to {facts.dims}, the rank of the PPMI matrix.")
        if facts.accuracy > settings.tolerance:
            warnings.append(
                f"The SVD stopped at an accuracy of {facts.accuracy:.2g}, short of svd.tolerance: {settings.tolerance}."
            )
        return warnings
