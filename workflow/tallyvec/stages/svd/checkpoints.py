"""Running the iteration with a checkpoint after every step, and going on from the last that is whole."""

import itertools
import logging
import math
from dataclasses import dataclass

from tallyvec.engine.work import Work
from tallyvec.errors import DamagedError
from tallyvec.stages.panels import Panel
from tallyvec.stages.svd.iteration import Answer, Goal, Lanczos, Slab, State
from tallyvec.stages.svd.space import Problem, StepFolder, StoredSpace
from tallyvec.store.arrays import load, save
from tallyvec.store.blocks import spans
from tallyvec.store.layout import checkpoint_key, folders_above
from tallyvec.store.typed import read_typed, write_typed

LIKELY_COLUMNS_A_DIM = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    state: State
    tasks: int  # done by then
    receipts: dict[Slab, Slab]  # for each slab of the basis, the one whose tasks wrote it


@dataclass(frozen=True)
class Solution:
    answer: Answer
    u: tuple[Panel, ...]
    precision: str


def tasks_a_step(bands: int, blocks: int) -> int:
    """`bands` are those of the matrix and of its transpose together."""
    return bands + 2 * blocks


class Solver:
    def __init__(self, work: Work, problem: Problem, goal: Goal, dtype: str) -> None:
        self._work = work
        self._problem = problem
        self._lanczos = Lanczos(goal, State(dtype))
        self._receipts: dict[Slab, Slab] = {}
        self._steps = 0
        self._tasks_before = work.meter.done

    def solve(self) -> Solution:
        self._resume()
        while (state := self._lanczos.state).answer is None:
            self._step()
        return Solution(state.answer, self._space().panels(state.basis), state.dtype)

    def _folder(self, number: int) -> StepFolder:
        return StepFolder(self._work.scratch, number)

    def _space(self) -> StoredSpace:
        return StoredSpace(self._work, self._problem, self._folder(self._steps), self._lanczos.state)

    def _step(self) -> None:
        work = self._work
        folder = self._folder(self._steps)
        space = self._space()
        self._show_progress()
        self._lanczos.step(space)

        state = self._lanczos.state
        outdated = self._receipts.keys() - set(state.basis)
        receipts = self._receipts | space.receipts
        self._receipts = {slab: receipts[slab] for slab in state.basis}
        save(work.store, f"{folder.path}/projection", self._lanczos.blocks)
        checkpoint = Checkpoint(state, work.meter.done - self._tasks_before, self._receipts)
        write_typed(work.store, checkpoint_key(folder.path), checkpoint)
        work.ledger.retire(folder.passing, *outdated)
        self._steps += 1

    def _show_progress(self) -> None:
        state = self._lanczos.state
        goal = self._lanczos.goal
        last_step = self._lanczos.next_check
        if state.accuracy is None:
            last_step = max(last_step, min(goal.capacity, LIKELY_COLUMNS_A_DIM * goal.slabs))
        else:
            self._work.meter.note = f"within {state.accuracy:.2%}"
        blocks = len(spans(self._problem.row_edges))
        bands = len(spans(self._problem.matrix.edges)) + len(spans(self._problem.transpose.edges))
        closing = blocks * (1 + math.ceil(goal.slabs / LIKELY_COLUMNS_A_DIM))
        self._work.meter.expect(tasks_a_step(bands, blocks) * (last_step - state.multiplied) + closing)

    def _resume(self) -> None:
        """Go back to the last checkpoint whose files are all there, and keep the finished tasks of the next step."""
        work = self._work
        folders = {folder for key in work.ledger.present for folder in folders_above(key)}
        begun = list(itertools.takewhile(lambda step: step.path in folders, map(self._folder, itertools.count())))
        if restored := next(filter(self._restore, reversed(begun)), None):
            self._steps = restored.number + 1
            logger.info("going on from the checkpoint after step %d", self._steps)
        is_in_flight = self._folder(self._steps).passing in folders
        work.ledger.discard(*(step.path for step in begun[self._steps + is_in_flight :]))
        if self._lanczos.state.answer is None:
            work.ledger.discard(f"{work.data}/u")

    def _restore(self, step: StepFolder) -> bool:
        work = self._work
        try:
            checkpoint = read_typed(work.store, checkpoint_key(step.path), Checkpoint)
            blocks = load(work.store, f"{step.path}/projection")
        except DamagedError:
            return False
        writers = self._space().panels(sorted(set(checkpoint.receipts.values())))
        starts = self._problem.row_edges[:-1]
        if not work.ledger.all_finished([panel.block_path(start) for panel in writers for start in starts]):
            return False
        self._lanczos = Lanczos(self._lanczos.goal, checkpoint.state, blocks)
        self._receipts = checkpoint.receipts
        work.meter.done += checkpoint.tasks
        return True
