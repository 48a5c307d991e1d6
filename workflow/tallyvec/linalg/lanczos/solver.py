"""The solver runs the iteration as tasks. It chooses what stays in memory, and when to save a checkpoint."""

import logging
import math
import time
from dataclasses import replace

from tallyvec.engine.work import Work
from tallyvec.linalg.lanczos.checkpoints import Checkpoints
from tallyvec.linalg.lanczos.iteration import Goal, Lanczos, Slab, Spectrum, State, likely_slabs
from tallyvec.linalg.lanczos.space import Problem, TaskSpace, temporary_folder
from tallyvec.linalg.lanczos.tasks import Load, Save
from tallyvec.linalg.panels import Panel, within
from tallyvec.linalg.rounds import Rounds
from tallyvec.store.arrays.blocks import spans

# Seconds between checkpoints. Within these bounds, the interval is a multiple of the time that the last one took.
SOONEST_SAVE = 3.0
LATEST_SAVE = 30.0
_WORK_PER_SAVE = 20
_WORK_PER_RELOAD = 10  # the same for reading the basis back, but at least LATEST_SAVE apart

logger = logging.getLogger(__name__)


class Solver:
    def __init__(self, work: Work, problem: Problem, goal: Goal) -> None:
        self._work = work
        self._problem = problem
        self._goal = goal
        self._held = work.dispatcher.held
        self._checkpoints = Checkpoints(work, problem, goal)
        self._tasks_before = work.meter.done
        self._step = max(self._checkpoints.begun(), default=-1)  # the last that was begun
        self._lanczos = Lanczos(goal, State(problem.blocks.dtype))
        if found := self._checkpoints.restore():
            self._lanczos, tasks = found
            work.meter.done += tasks
            logger.info("going on from the checkpoint with %d slabs", len(self._lanczos.state.basis))
        if self._lanczos.state.answer is None:
            work.ledger.discard(f"{work.data}/u")
        self._saved: set[Slab] = set(self._lanczos.state.basis)
        self._next_save = 0.0  # at once, so that even a run that is stopped every few seconds makes progress
        self._next_reload = time.monotonic() + LATEST_SAVE

    def solve(self) -> tuple[Spectrum, tuple[Panel, ...]]:
        """Return the singular values with their accuracy, and U as slabs."""
        self._work.dispatcher.executor.rebalance()
        while (state := self._lanczos.state).answer is None:
            self._advance()
        return state.answer, tuple(self._basis())

    def _advance(self) -> None:
        """Do one step, and save a checkpoint if one is due.

        Dask computes a lost result again from its inputs, however far back they go. So no file may be deleted while a
        held array descends from it: the basis is released, and later read back, before any of its files goes.
        """
        started = time.monotonic()
        self._show_progress()
        self._step += 1
        folder = self._checkpoints.folder(self._step)
        rounds, basis_limit = self._share_memory()
        self._load(rounds, basis_limit)
        before = self._lanczos.state
        cycle, basis = before.cycle, set(before.basis)
        self._lanczos.step(TaskSpace(rounds, self._problem, folder, before, basis_limit))

        state = self._lanczos.state
        outdated = basis - set(state.basis)
        self._held.release(temporary_folder(folder), *outdated)
        self._work.ledger.retire(temporary_folder(folder))
        executor = self._work.dispatcher.executor
        have_workers_changed = state.answer is None and executor.rebalance()
        has_restarted = state.cycle != cycle
        end_of_next_step = 2 * time.monotonic() - started
        if have_workers_changed or has_restarted or end_of_next_step >= self._next_save:
            self._save(rounds)
            # On a cluster, reading the basis back also limits the steps that a lost worker costs. After a restart, it
            # frees the old slabs that share a task's result with a kept one.
            if has_restarted or (executor.is_cluster and (outdated or time.monotonic() >= self._next_reload)):
                self._held.release(*state.basis)
            self._work.ledger.retire(*outdated)
        if have_workers_changed:
            logger.info("the workers have changed, so the matrix and the basis are distributed again")
            self._held.clear()

    def _share_memory(self) -> tuple[Rounds, int]:
        """Return a step's rounds, and the memory that its temporary panels leave for the matrix and the basis."""
        work, blocks, dtype = self._work, self._problem.blocks, self._lanczos.state.dtype
        capacity = work.dispatcher.capacity(work.task_memory, blocks.lanes)
        if blocks.streamed:  # the tasks' own memory has room for the temporary panels
            return Rounds(work, blocks.lanes, capacity + blocks.temporary_bytes(dtype)), capacity
        workers = work.dispatcher.lanes_by_worker(blocks.lanes)
        limit = capacity - blocks.copied_bytes(dtype, len(workers))
        if blocks.temporary_bytes(dtype) > limit:
            return Rounds(work, blocks.lanes, limit=0), capacity
        return Rounds(work, blocks.lanes, limit), limit - blocks.temporary_bytes(dtype)

    def _load(self, rounds: Rounds, limit: int) -> None:
        """Read as much of the matrix into memory as fits, and then of the basis."""
        if not self._problem.blocks.streamed:
            rounds.load(self._problem.transpose, limit)
            rounds.load(self._problem.matrix, limit)
        stored = (replace(slab, is_held=True) for slab in self._basis() if not slab.is_held)
        if admitted := [slab for slab in stored if self._held.admit(slab.path, slab.nbytes, limit)]:
            self._saved.update(panel.path for panel in admitted)
            started = time.monotonic()
            rounds.run([Load(*span, within(admitted, *span)) for span in spans(self._problem.blocks.row_edges)])
            now = time.monotonic()
            self._next_reload = now + max(LATEST_SAVE, _WORK_PER_RELOAD * (now - started))

    def _save(self, rounds: Rounds) -> None:
        started = time.monotonic()
        held = (replace(slab, is_held=False) for slab in self._basis() if slab.is_held)
        if unsaved := [slab for slab in held if slab.path not in self._saved]:
            rounds.run([Save(*span, within(unsaved, *span)) for span in spans(self._problem.blocks.row_edges)])
        self._checkpoints.write(self._step, self._lanczos, self._work.meter.done - self._tasks_before)
        self._saved = set(self._lanczos.state.basis)
        now = time.monotonic()
        self._next_save = now + min(LATEST_SAVE, max(SOONEST_SAVE, _WORK_PER_SAVE * (now - started)))

    def _basis(self) -> list[Panel]:
        state = self._lanczos.state
        return [replace(self._problem.stored(slab, state), is_held=slab in self._held) for slab in state.basis]

    def _show_progress(self) -> None:
        state = self._lanczos.state
        sizes = self._lanczos.step_size
        last_slab = self._lanczos.next_check
        if state.accuracy is None:
            last_slab = max(last_slab, min(sizes.capacity, likely_slabs(self._goal.dims, sizes.width)))
        else:
            self._work.meter.note = f"within {state.accuracy:.2%}"
        problem = self._problem
        sections = len(problem.matrix.sections) + len(problem.transpose.sections)
        steps = math.ceil((last_slab - state.multiplied) / sizes.width)
        self._work.meter.expect(problem.blocks.tasks_per_step(sections) * (steps + 1))
