"""These tasks build and use the basis Q, from new slabs W. Each works on one block of rows, or on small matrices."""

from dataclasses import dataclass, field, replace

import numpy as np

from tallyvec.engine.task import BlockKey, Context
from tallyvec.kernels.arrays import SLAB, Array, aligned, zero_slab
from tallyvec.kernels.slabs import add_products, inner_product
from tallyvec.linalg.lanczos import small_matrices
from tallyvec.linalg.panels import Panel, RowTask, held_keys
from tallyvec.store.arrays.blocks import spans
from tallyvec.store.arrays.matrices import Matrix


def _zeros(task: RowTask) -> list[Array]:
    return [zero_slab(task.stop - task.start, target.dtype) for target in task.targets]


@dataclass(frozen=True)
class Draw(RowTask):
    """This task draws random rows. Those of words without contexts are zero, and stay zero in all that follows."""

    matrix: Matrix
    seed: int
    first: int  # the number of the first slab

    def run(self, context: Context) -> None:
        is_empty = self.matrix.row_lengths(context.store, self.start, self.stop) == 0
        slabs = _zeros(self)
        for number, slab in enumerate(slabs, self.first):
            slab[:] = small_matrices.random_rows(self.seed, number, self.start, self.stop)
            slab[is_empty] = 0
        self.write(context, slabs)


@dataclass(frozen=True)
class Correct(RowTask):
    """This task replaces some rows of W with those of (W - Q C) T."""

    sources: tuple[Panel, ...]  # W
    basis: tuple[Panel, ...]  # Q
    overlap: Array = field(repr=False)  # C
    transform: Array | None = field(repr=False)  # T

    @property
    def inputs(self) -> list[BlockKey]:
        return held_keys(self.sources + self.basis, self.start, self.stop)

    def run(self, context: Context) -> None:
        self.write(context, self.corrected(context, {}))

    def corrected(self, context: Context, loaded: dict[str, Array]) -> list[Array]:
        slabs = [aligned((self.stop - self.start, SLAB), source.dtype) for source in self.sources]
        for slab, source in zip(slabs, self.sources, strict=True):
            slab[:] = self.rows_of(source, context, loaded)
        for index, panel in enumerate(self.basis):
            add_products(slabs, self.rows_of(panel, context, loaded), -self.overlap[index * SLAB :][:SLAB])
        if self.transform is None:
            return slabs
        transformed = _zeros(self)
        for index, slab in enumerate(slabs):
            add_products(transformed, slab, self.transform[index * SLAB :][:SLAB])
        return transformed

    def rows_of(self, panel: Panel, context: Context, loaded: dict[str, Array]) -> Array:
        return loaded[panel.path] if panel.path in loaded else panel.read(context, self.start, self.stop)


@dataclass(frozen=True)
class Measure:
    """This task corrects some rows of W and, while they are in memory, computes their part of WᵀW and of QᵀW.

    Its partial result is a factor of the first, with the second below it.
    """

    correct: Correct
    basis: tuple[Panel, ...]
    drift: Array | None = field(repr=False)
    share: Panel | None  # the block for its partial result, if `Combine` adds those up. Otherwise it is returned.

    @property
    def path(self) -> str:
        return self.correct.path

    @property
    def targets(self) -> tuple[Panel, ...]:
        return (*self.correct.targets, self.share) if self.share else self.correct.targets

    @property
    def inputs(self) -> list[BlockKey]:
        return self.correct.inputs + held_keys(self.basis, self.correct.start, self.correct.stop)

    @property
    def outputs(self) -> list[BlockKey]:
        return self.correct.outputs + (self.share.held_keys(*self.share.edges) if self.share else [])

    def run(self, context: Context) -> Array | None:
        correct = self.correct
        near = correct.basis[-2 * len(correct.sources) :]  # all of them, except in a second pass or after a restart
        loaded = {panel.path: correct.rows_of(panel, context, {}) for panel in near}
        slabs = correct.corrected(context, loaded)
        overlaps = []
        for index, panel in enumerate(self.basis):
            rows = correct.rows_of(panel, context, loaded)
            if self.drift is not None and (drift := self.drift[index * SLAB :][:SLAB]).any():
                add_products(slabs, rows, -drift)
            overlaps.append(np.hstack([inner_product(rows, slab) for slab in slabs]))
        correct.write(context, slabs)
        return _write_or_return(context, np.vstack([small_matrices.gram_factor(slabs), *overlaps]), self.share)


@dataclass(frozen=True)
class Combine:
    """This task adds up partial results of `Measure`, which are the blocks of a panel."""

    path: str
    shares: Panel
    total: Panel | None  # as `Measure.share`

    @property
    def targets(self) -> tuple[Panel, ...]:
        return (self.total,) if self.total else ()

    @property
    def inputs(self) -> list[BlockKey]:
        return self.shares.held_keys(self.shares.edges[0], self.shares.edges[-1])

    @property
    def outputs(self) -> list[BlockKey]:
        return self.total.held_keys(*self.total.edges) if self.total else []

    def run(self, context: Context) -> Array | None:
        shares = (self.shares.read(context, *span) for span in spans(self.shares.edges))
        return _write_or_return(context, small_matrices.combined(shares), self.total)


def _write_or_return(context: Context, share: Array, target: Panel | None) -> Array | None:
    if target is None:
        return share
    target.write(context, target.edges[0], share)
    return None


@dataclass(frozen=True)
class Solve:
    """The projected eigenproblem is solved in a task, so that its memory counts toward the limit."""

    path: str
    projection: small_matrices.ProjectedMatrix = field(repr=False)
    wanted: int

    targets = ()

    def run(self, _context: Context) -> small_matrices.RitzPairs:
        return small_matrices.ritz_pairs(self.projection, self.wanted)


@dataclass(frozen=True)
class Rotate(RowTask):
    """This task computes some rows of `basis @ vectors`."""

    basis: tuple[Panel, ...]
    vectors: Array = field(repr=False)

    @property
    def inputs(self) -> list[BlockKey]:
        return held_keys(self.basis, self.start, self.stop)

    def run(self, context: Context) -> Array:
        """Write the rows, and return each column's entry of largest magnitude."""
        totals = _zeros(self)
        for index, panel in enumerate(self.basis):
            add_products(totals, panel.read(context, self.start, self.stop), self.vectors[index * SLAB :][:SLAB])
        self.write(context, totals)
        return np.concatenate([small_matrices.extremes(total.astype(np.float32, copy=False)) for total in totals])


class _Copy(RowTask):
    @property
    def sources(self) -> list[Panel]:
        return [replace(target, is_held=not target.is_held) for target in self.targets]

    @property
    def inputs(self) -> list[BlockKey]:
        return held_keys(self.sources, self.start, self.stop)

    def run(self, context: Context) -> None:
        for source, target in zip(self.sources, self.targets, strict=True):
            for start, stop in spans(target.edges):
                target.write(context, start, source.read(context, start, stop))


class Save(_Copy):
    """This task copies some rows of panels from memory to the store."""


class Load(_Copy):
    """This task copies some rows of panels from the store to memory."""
