"""The iteration's operations on tall matrices are carried out here, as rounds of tasks on panels."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.kernels.arrays import SLAB, Array
from tallyvec.linalg.lanczos.blocks import FAN_IN, Blocks
from tallyvec.linalg.lanczos.iteration import Correction, Measured, Slab, State
from tallyvec.linalg.lanczos.small_matrices import ProjectedMatrix, RitzPairs, combined, extremes
from tallyvec.linalg.lanczos.tasks import Combine, Correct, Draw, Measure, Rotate, Solve
from tallyvec.linalg.panels import Panel, within
from tallyvec.linalg.products import MultiplyStreamed, Operator, with_cuts
from tallyvec.linalg.rounds import Rounds
from tallyvec.store.arrays.blocks import Edges, spans


@dataclass(frozen=True)
class Problem:
    matrix: Operator
    transpose: Operator
    blocks: Blocks
    u_edges: Edges  # of the blocks in which U is written
    seed: int

    def stored(self, slab: Slab, state: State) -> Panel:
        """Return the panel in which a checkpoint stores a slab of the basis."""
        return Panel(slab, self.edges(is_final=state.answer is not None), state.dtype)

    def edges(self, is_final: bool) -> Edges:
        return with_cuts(self.blocks.row_edges, self.u_edges) if is_final else self.blocks.row_edges


def temporary_folder(step: str) -> str:
    """Return the folder for the files that only this step needs."""
    return f"{step}/passing"


class TaskSpace:
    """This is the `Space` of one step, whose files go in the folder `step`.

    New slabs of the basis stay in memory while all held arrays take less than `basis_limit`.
    """

    def __init__(self, rounds: Rounds, problem: Problem, step: str, state: State, basis_limit: int) -> None:
        self._rounds = rounds
        self._held = rounds.work.dispatcher.held
        self._problem = problem
        self._step = step
        self._state = state
        self._basis_limit = basis_limit
        self._edges = problem.blocks.row_edges
        self._made: dict[Slab, Panel] = {}
        self._numbers = itertools.count()

    def draw(self, first: int, count: int) -> list[Slab]:
        targets = self._temporary("random", count)
        matrix = self._problem.matrix.matrix
        seed = self._problem.seed
        self._rounds.start([Draw(*span, within(targets, *span), matrix, seed, first) for span in spans(self._edges)])
        return self._named(targets)

    def multiply(self, slabs: Sequence[Slab]) -> tuple[list[Slab], Array]:
        factor = self._find(slabs)
        if self._problem.blocks.streamed:
            outer = self._temporary("outer", len(slabs))
            task = MultiplyStreamed(0, self._edges[-1], tuple(outer), self._problem.transpose.matrix, tuple(factor))
            return self._named(outer), self._rounds.run([task])[0]
        multiply = self._rounds.multiply
        if not self._rounds.limit and self._rounds.work.allowance.processes > 1:
            factor = [replace(panel, is_held=False) for panel in factor]  # no worker has room for a copy of it all
        inner, gram = multiply(self._problem.transpose, factor, self._path("inner"), self._edges, measured=True)
        outer, _ = multiply(self._problem.matrix, inner, self._path("outer"), self._edges)
        return self._named(outer), gram()

    def measure(self, slabs: Sequence[Slab], correction: Correction, basis: Sequence[Slab]) -> Measured:
        targets = self._temporary("pass", len(slabs))
        against = self._find(basis)
        corrections = self._corrections(targets, slabs, correction)
        drift = None if correction.drift is None else correction.drift.astype(self._state.dtype)
        shape = (len(slabs) + len(basis)) * SLAB, len(slabs) * SLAB
        shares, pieces = self._shares(len(corrections), shape)
        tasks: list[Measure | Combine] = [
            Measure(task, within(against, task.start, task.stop), drift, piece)
            for task, piece in zip(corrections, pieces, strict=True)
        ]
        while shares:  # they are added in a fixed tree, so that the driver gets few however many blocks there are
            self._rounds.start(tasks)
            edges = shares.edges
            some = [replace(shares, edges=edges[at : at + FAN_IN + 1]) for at in range(0, len(edges) - 1, FAN_IN)]
            shares, pieces = self._shares(len(some), shape)
            tasks = [Combine(self._path("sum"), own, piece) for own, piece in zip(some, pieces, strict=True)]
        factors, overlap = np.vsplit(combined(self._rounds.run(tasks)), [len(slabs) * SLAB])
        return Measured(self._named(targets), factors, overlap)

    def keep(self, slabs: Sequence[Slab], correction: Correction, count: int) -> list[Slab]:
        # Dask could not compute a lost slab again from this step's files, which are deleted when it ends.
        limit = 0 if self._rounds.has_stored else self._basis_limit + self._held.size(temporary_folder(self._step))
        targets = replace(self._rounds, limit=limit).panels(f"{self._step}/slab", count, self._edges, self._state.dtype)
        self._rounds.start(self._corrections(targets, slabs, correction))
        return self._named(targets)

    def solve(self, projection: ProjectedMatrix, wanted: int) -> RitzPairs:
        return self._rounds.run([Solve(self._path("ritz"), projection, wanted)])[0]

    def rotate(self, basis: Sequence[Slab], vectors: Array, is_final: bool) -> tuple[list[Slab], Array]:
        dtype = self._state.dtype
        count = vectors.shape[1] // SLAB
        rounds = self._rounds
        if self._problem.blocks.streamed:  # the room for temporary panels is then the tasks' own, which they need here
            rounds = replace(rounds, limit=self._basis_limit)
        targets = rounds.panels(f"{self._step}/slab", count, self._problem.edges(is_final), dtype)
        sources = self._find(basis)
        at_once = self._problem.blocks.rotated_at_once(dtype)
        peaks = []
        for first in range(0, count, at_once):
            some = targets[first : first + at_once]
            weights = np.ascontiguousarray(vectors[:, first * SLAB : (first + at_once) * SLAB])
            tasks = [Rotate(*span, within(some, *span), within(sources, *span), weights) for span in spans(self._edges)]
            peaks.append(extremes(np.array(self._rounds.run(tasks))))
        return self._named(targets), np.concatenate(peaks)

    def _corrections(self, targets: Sequence[Panel], slabs: Sequence[Slab], correction: Correction) -> list[Correct]:
        correction = _without_zeros(correction)
        sources = self._find(slabs)
        basis = self._find(correction.basis)
        overlap = correction.overlap.astype(self._state.dtype)
        transform = correction.transform
        return [
            Correct(*span, within(targets, *span), within(sources, *span), within(basis, *span), overlap, transform)
            for span in spans(self._edges)
        ]

    def _shares(self, count: int, shape: tuple[int, int]) -> tuple[Panel | None, Sequence[Panel | None]]:
        """Make a panel with a block for each task's partial result, unless so few can go straight to the driver."""
        if count <= FAN_IN:
            return None, [None] * count
        rows, columns = shape
        edges = tuple(range(0, rows * count + 1, rows))
        shares = self._rounds.placed(Panel(self._path("shares"), edges, "float64", columns=columns))
        return shares, [shares.within(*span) for span in spans(edges)]

    def _path(self, name: str) -> str:
        return f"{temporary_folder(self._step)}/{name}-{next(self._numbers)}"

    def _temporary(self, name: str, count: int) -> list[Panel]:
        return self._rounds.panels(self._path(name), count, self._edges, self._state.dtype)

    def _find(self, slabs: Sequence[Slab]) -> list[Panel]:
        basis = (replace(self._problem.stored(slab, self._state), is_held=slab in self._held) for slab in slabs)
        return [self._made.get(panel.path, panel) for panel in basis]

    def _named(self, panels: Sequence[Panel]) -> list[Slab]:
        self._made |= {panel.path: panel for panel in panels}
        return [panel.path for panel in panels]


def _without_zeros(correction: Correction) -> Correction:
    """Drop the slabs of the basis whose coefficients are all zero, so that they are not read."""
    if not correction.basis:
        return correction
    blocks = correction.overlap.reshape(len(correction.basis), SLAB, -1)
    matters = blocks.any(axis=(1, 2))
    basis = [correction.basis[index] for index in np.flatnonzero(matters).tolist()]
    return replace(correction, basis=basis, overlap=blocks[matters].reshape(-1, blocks.shape[2]))
