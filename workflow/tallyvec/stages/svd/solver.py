"""Running the iteration as tasks: saving it now and then, and going back when a worker takes its part away."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tallyvec.engine.cache import PASSING, Scope
from tallyvec.engine.peers import LostError
from tallyvec.engine.work import Work
from tallyvec.stages.panels import Panel, within
from tallyvec.stages.rounds import Rounds
from tallyvec.stages.svd.checkpoints import Checkpoints
from tallyvec.stages.svd.iteration import Answer, Goal, Lanczos, Slab, State, likely_slabs
from tallyvec.stages.svd.space import Problem, TaskSpace, passing_folder
from tallyvec.stages.svd.tasks import Save
from tallyvec.store.blocks import spans

T = TypeVar("T")

SOONEST_SAVE = 3.0  # seconds after the last
LATEST_SAVE = 30.0
_WORK_A_SAVE = 20  # between those two, this many times as long as the last one took
_MOST_LOSSES = 3  # in a row; then the workers may be unable to reach each other at all

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Solution:
    answer: Answer
    u: tuple[Panel, ...]
    precision: str


class Solver:
    def __init__(self, work: Work, problem: Problem, goal: Goal) -> None:
        self._work = work
        self._problem = problem
        self._goal = goal
        self._checkpoints = Checkpoints(work, problem, goal)
        self._tasks_before = work.meter.done
        self._step = max(self._checkpoints.begun(), default=-1)  # the last that was begun
        self._losses = 0  # since the last checkpoint
        self._go_back()

    def solve(self, use: Callable[[Solution], T]) -> T:
        """`use` is called while the workers still hold the solution, and again if one of them is lost meanwhile."""
        while True:
            try:
                while (state := self._lanczos.state).answer is None:
                    self._advance()
                return use(Solution(state.answer, tuple(self._basis.values()), state.dtype))
            except LostError as error:
                self._losses += 1
                logger.info("%s Going back to the last checkpoint.", error)
                if self._losses == _MOST_LOSSES:
                    logger.warning("%s The SVD goes on through the output folder, which is slower.", error)
                self._go_back()

    def _go_back(self) -> None:
        work = self._work
        self._lanczos = Lanczos(self._goal, State(self._problem.blocks.dtype))
        work.meter.done = self._tasks_before
        if found := self._checkpoints.go_back():
            self._lanczos, tasks = found
            work.meter.done += tasks
            logger.info("going on from the checkpoint with %d slabs", len(self._lanczos.state.basis))
        if self._lanczos.state.answer is None:
            work.ledger.discard(f"{work.data}/u")
        self._basis = self._stored_basis()
        self._saved = set(self._basis)
        self._next_save = 0.0  # at once, so that even a run that is stopped every few seconds gets on

    def _advance(self) -> None:
        started = time.monotonic()
        self._show_progress()
        self._step += 1
        folder = self._checkpoints.folder(self._step)
        ways = self._problem.blocks.ways
        rounds = Rounds(self._work, ways, Scope(PASSING, self._step), direct=self._losses < _MOST_LOSSES)
        cycle = self._lanczos.state.cycle
        space = TaskSpace(rounds, self._problem, folder, self._lanczos.state, self._basis)
        self._lanczos.step(space)

        state = self._lanczos.state
        outdated = self._basis.keys() - set(state.basis)
        self._basis = {slab: space.panels[slab] for slab in state.basis}
        next_step_ends = 2 * time.monotonic() - started
        if state.cycle != cycle or next_step_ends >= self._next_save:  # a new cycle empties the caches
            self._save(rounds)
            self._work.ledger.retire(*outdated)
        self._work.ledger.retire(passing_folder(folder))

    def _save(self, rounds: Rounds) -> None:
        started = time.monotonic()
        if unsaved := [panel for slab, panel in self._basis.items() if slab not in self._saved and any(panel.holders)]:
            rounds.run([Save(*span, within(unsaved, *span)) for span in spans(self._problem.blocks.row_edges)])
        self._checkpoints.write(self._step, self._lanczos, self._work.meter.done - self._tasks_before)
        self._saved = set(self._basis)
        self._forget_holders()
        if rounds.direct:
            self._losses = 0
        now = time.monotonic()
        self._next_save = now + min(LATEST_SAVE, max(SOONEST_SAVE, _WORK_A_SAVE * (now - started)))

    def _forget_holders(self) -> None:
        """A worker that takes over a home then reads its rows once. Only what all are about to fetch stays put."""
        state = self._lanczos.state
        if state.answer is None:
            stored = self._stored_basis()
            waiting = {slab: self._basis[slab] for slab in state.basis[state.multiplied :]}
            self._basis = stored | {slab: panel for slab, panel in waiting.items() if panel.scope == stored[slab].scope}

    def _stored_basis(self) -> dict[Slab, Panel]:
        state = self._lanczos.state
        return {slab: self._problem.stored(slab, state) for slab in state.basis}

    def _show_progress(self) -> None:
        state = self._lanczos.state
        pace = self._lanczos.pace
        last_slab = self._lanczos.next_check
        if state.accuracy is None:
            last_slab = max(last_slab, min(pace.capacity, likely_slabs(self._goal.dims, pace.width)))
        else:
            self._work.meter.note = f"within {state.accuracy:.2%}"
        problem = self._problem
        sections = len(problem.matrix.sections) + len(problem.transpose.sections)
        steps = math.ceil((last_slab - state.multiplied) / pace.width)
        self._work.meter.expect(problem.blocks.tasks_a_step(sections) * (steps + 1))
