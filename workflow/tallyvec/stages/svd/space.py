"""The iteration's tall matrices as panels, and each operation on them as a round of tasks."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from tallyvec.engine.cache import Scope
from tallyvec.kernels.arrays import SLAB, Array
from tallyvec.kernels.lanczos import Projection, RitzPairs, combined, extremes
from tallyvec.stages.panels import Panel, within
from tallyvec.stages.parcels import Parcel
from tallyvec.stages.products import Operator, with_cuts
from tallyvec.stages.rounds import Rounds, held
from tallyvec.stages.svd.blocks import FAN_IN, Blocks
from tallyvec.stages.svd.iteration import Correction, Measured, Slab, State
from tallyvec.stages.svd.tasks import Combine, Correct, Draw, Measure, Rotate, Share, Solve
from tallyvec.store.blocks import Edges, spans


@dataclass(frozen=True)
class Problem:
    matrix: Operator
    transpose: Operator
    blocks: Blocks
    u_edges: Edges  # of the blocks in which U is written
    seed: int

    def stored(self, slab: Slab, state: State) -> Panel:
        """A slab of the basis, as a checkpoint has it."""
        return Panel(slab, self.edges(is_final=state.answer is not None), state.dtype, Scope("basis", state.cycle))

    def edges(self, is_final: bool) -> Edges:
        return with_cuts(self.blocks.row_edges, self.u_edges) if is_final else self.blocks.row_edges


def passing_folder(step: str) -> str:
    """For what only this step needs."""
    return f"{step}/passing"


class TaskSpace:
    """For one step, whose files go in the folder `step`."""

    def __init__(self, rounds: Rounds, problem: Problem, step: str, state: State, basis: dict[Slab, Panel]) -> None:
        self.panels = dict(basis)
        self._rounds = rounds
        self._problem = problem
        self._step = step
        self._state = state
        self._edges = problem.blocks.row_edges
        self._numbers = itertools.count()

    def draw(self, first: int, count: int) -> list[Slab]:
        targets = self._passing("random", count)
        matrix = self._problem.matrix.matrix
        tasks = [Draw(*span, within(targets, *span), matrix, self._problem.seed, first) for span in spans(self._edges)]
        return self._named(held(targets, self._edges, self._rounds.run(tasks)))

    def multiply(self, slabs: Sequence[Slab]) -> tuple[list[Slab], Array]:
        multiply = self._rounds.multiply
        factor = self._find(slabs)
        inner, gram = multiply(self._problem.transpose, factor, self._path("inner"), self._edges, measured=True)
        outer, _ = multiply(self._problem.matrix, inner, self._path("outer"), self._edges)
        return self._named(outer), gram

    def measure(self, slabs: Sequence[Slab], correction: Correction, basis: Sequence[Slab]) -> Measured:
        targets = self._passing("pass", len(slabs))
        against = self._find(basis)
        corrections = self._corrections(targets, slabs, correction)
        scope = self._scope_of_shares(len(corrections))
        drift = None if correction.drift is None else correction.drift.astype(self._state.dtype)
        tasks = [Measure(task, within(against, task.start, task.stop), drift, scope) for task in corrections]
        made, shares = zip(*self._rounds.run(tasks), strict=True)
        factors, overlap = np.vsplit(self._add_up(shares), [len(slabs) * SLAB])
        return Measured(self._named(held(targets, self._edges, made)), factors, overlap)

    def keep(self, slabs: Sequence[Slab], correction: Correction, count: int) -> list[Slab]:
        targets = [self._problem.stored(f"{self._step}/slab-{number}", self._state) for number in range(count)]
        made = self._rounds.run(self._corrections(targets, slabs, correction))
        return self._named(held(targets, self._edges, made))

    def solve(self, projection: Projection, wanted: int) -> RitzPairs:
        return self._rounds.run([Solve(self._path("ritz"), projection, wanted)])[0]

    def rotate(self, basis: Sequence[Slab], vectors: Array, is_final: bool) -> tuple[list[Slab], Array]:
        dtype = self._state.dtype
        count = vectors.shape[1] // SLAB
        targets = self._rounds.panels(f"{self._step}/slab", count, self._problem.edges(is_final), dtype)
        sources = self._find(basis)
        at_once = self._problem.blocks.rotated_at_once(dtype)
        slabs = []
        peaks = []
        for first in range(0, count, at_once):
            some = targets[first : first + at_once]
            weights = np.ascontiguousarray(vectors[:, first * SLAB : (first + at_once) * SLAB])
            tasks = [Rotate(*span, within(some, *span), within(sources, *span), weights) for span in spans(self._edges)]
            made, largest = zip(*self._rounds.run(tasks), strict=True)
            slabs += self._named(held(some, self._edges, made))
            peaks.append(extremes(np.array(largest)))
        return slabs, np.concatenate(peaks)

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

    def _add_up(self, shares: Sequence[Share]) -> Array:
        """In a fixed tree, so that the driver gets few however many blocks there are."""
        while len(shares) > FAN_IN:
            parcels = cast("Sequence[Parcel]", shares)
            forks = [tuple(parcels[first : first + FAN_IN]) for first in range(0, len(parcels), FAN_IN)]
            scope = self._scope_of_shares(len(forks))
            shares = self._rounds.run([Combine(self._path("sum"), fork, scope) for fork in forks])
        return combined(cast("Sequence[Array]", shares))

    def _scope_of_shares(self, count: int) -> Scope | None:
        return self._rounds.scope if count > FAN_IN else None

    def _path(self, name: str) -> str:
        return f"{passing_folder(self._step)}/{name}-{next(self._numbers)}"

    def _passing(self, name: str, count: int) -> list[Panel]:
        return self._rounds.panels(self._path(name), count, self._edges, self._state.dtype)

    def _find(self, slabs: Sequence[Slab]) -> list[Panel]:
        return [self.panels[slab] for slab in slabs]

    def _named(self, panels: Sequence[Panel]) -> list[Slab]:
        self.panels |= {panel.path: panel for panel in panels}
        return [panel.path for panel in panels]


def _without_zeros(correction: Correction) -> Correction:
    """The slabs of the basis that it leaves alone need not be read."""
    if not correction.basis:
        return correction
    blocks = correction.overlap.reshape(len(correction.basis), SLAB, -1)
    matters = blocks.any(axis=(1, 2))
    basis = [correction.basis[index] for index in np.flatnonzero(matters).tolist()]
    return replace(correction, basis=basis, overlap=blocks[matters].reshape(-1, blocks.shape[2]))
