"""The iteration's tall matrices as panels in the store, and each operation on them as a round of tasks."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import SLAB, Array
from tallyvec.kernels.lanczos import Projection, RitzPairs, extremes
from tallyvec.stages.panels import Panel
from tallyvec.stages.products import Operator
from tallyvec.stages.svd.iteration import Correction, Measured, Slab, State
from tallyvec.stages.svd.tasks import GROUP, Draw, Orthogonalize, Rotate, Solve
from tallyvec.store.arrays import load
from tallyvec.store.blocks import Edges, spans


@dataclass(frozen=True)
class Problem:
    matrix: Operator
    transpose: Operator
    row_edges: Edges
    seed: int


@dataclass(frozen=True)
class StepFolder:
    scratch: str
    number: int

    @property
    def path(self) -> str:
        return f"{self.scratch}/step-{self.number}"

    @property
    def passing(self) -> str:
        """What only this step needs."""
        return f"{self.path}/passing"


class StoredSpace:
    def __init__(self, work: Work, problem: Problem, step: StepFolder, state: State) -> None:
        self.receipts: dict[Slab, Slab] = {}  # for each slab that was kept, the one whose tasks wrote it
        self._work = work
        self._problem = problem
        self._step = step
        self._dtype = state.dtype
        self._cycle = state.cycle
        self._passing: dict[Slab, Panel] = {}
        self._passes = itertools.count()

    def panels(self, slabs: Sequence[Slab]) -> tuple[Panel, ...]:
        return tuple(self._passing.get(slab) or self._kept(slab) for slab in slabs)

    def draw(self, number: int) -> Slab:
        target = self._temporary("random")
        problem = self._problem
        self._work.run([Draw(target, *span, problem.matrix.matrix, problem.seed, number) for span in self._blocks])
        return target.path

    def multiply(self, slab: Slab, near: Sequence[Slab]) -> tuple[Slab, Array]:
        scope = ("step", self._step.number)
        inner = self._problem.transpose.times(self._kept(slab), f"{self._step.passing}/inner", scope)
        self._work.run(inner)
        outer = self._problem.matrix.times(inner[0].target, f"{self._step.passing}/outer", scope, self.panels(near))
        self._work.run(outer)
        product = outer[0].target
        self._passing[product.path] = product
        return product.path, np.asarray(sum(load(self._work.store, task.overlap_path) for task in outer))

    def measure(self, slab: Slab, correction: Correction, basis: Sequence[Slab]) -> Measured:
        target = self._temporary(f"pass-{next(self._passes)}")
        factors = []
        overlap = np.zeros((len(basis) * SLAB, SLAB))
        for task in self._orthogonalize(target, slab, correction, self.panels(basis)):
            measured = load(self._work.store, task.measured_path)
            factors.append(measured[:SLAB].copy())
            overlap += measured[SLAB:]
        return Measured(target.path, np.vstack(factors), overlap)

    def keep(self, slab: Slab, correction: Correction) -> Slab:
        target = self._kept(f"{self._step.path}/slab")
        self._orthogonalize(target, slab, correction, None)
        self.receipts[target.path] = target.path
        return target.path

    def solve(self, projection: Projection, wanted: int) -> RitzPairs:
        task = Solve(f"{self._step.passing}/ritz", projection, wanted)
        self._work.run([task])
        return RitzPairs(*(load(self._work.store, f"{task.path}/{name}") for name in ("values", "vectors", "outside")))

    def rotate(self, basis: Sequence[Slab], vectors: Array) -> tuple[list[Slab], Array]:
        slabs = [f"{self._step.path}/slab-{number}" for number in range(vectors.shape[1] // SLAB)]
        targets = [Panel(slab, self._problem.row_edges, self._dtype) for slab in slabs]
        tasks = [
            Rotate(
                tuple(targets[first : first + GROUP]),
                *span,
                self.panels(basis),
                vectors[:, first * SLAB : (first + GROUP) * SLAB],
            )
            for span in self._blocks
            for first in range(0, len(slabs), GROUP)
        ]
        peaks = np.concatenate(self._work.run(tasks)).reshape(len(self._blocks), -1)
        self.receipts |= {slab: slabs[number - number % GROUP] for number, slab in enumerate(slabs)}
        return slabs, extremes(peaks)

    @property
    def _blocks(self) -> list[tuple[int, int]]:
        return spans(self._problem.row_edges)

    def _kept(self, slab: Slab) -> Panel:
        return Panel(slab, self._problem.row_edges, self._dtype, ("basis", self._cycle))

    def _temporary(self, name: str) -> Panel:
        panel = Panel(f"{self._step.passing}/{name}", self._problem.row_edges, self._dtype, ("step", self._step.number))
        self._passing[panel.path] = panel
        return panel

    def _orthogonalize(
        self, target: Panel, slab: Slab, correction: Correction, measure: tuple[Panel, ...] | None
    ) -> list[Orthogonalize]:
        [source] = self.panels([slab])
        basis = self.panels(correction.basis)
        tasks = [
            Orthogonalize(target, *span, source, basis, correction.overlap, correction.transform, measure)
            for span in self._blocks
        ]
        self._work.run(tasks)
        return tasks
