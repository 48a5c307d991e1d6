"""The tasks that build and use the basis, each on one block of rows or on a small matrix."""

from dataclasses import dataclass, field

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.kernels import lanczos
from tallyvec.kernels.arrays import SLAB, Array, aligned, zero_slab
from tallyvec.kernels.slabs import add_product
from tallyvec.stages.panels import Panel
from tallyvec.stages.products import overlap
from tallyvec.store.arrays import save
from tallyvec.store.matrices import Matrix

GROUP = 5  # slabs that a rotation writes at a time
ROTATION_ROW_BYTES = (GROUP + 3) * SLAB * 8


@dataclass(frozen=True)
class RowTask:
    target: Panel
    start: int
    stop: int

    @property
    def path(self) -> str:
        return self.target.block_path(self.start)


@dataclass(frozen=True)
class Draw(RowTask):
    """Random rows. Those of words without contexts are zero, and stay so in all that is built from them."""

    matrix: Matrix
    seed: int
    number: int

    def run(self, context: Context) -> None:
        rows = lanczos.random_rows(self.seed, self.number, self.start, self.stop).astype(self.target.dtype)
        rows[self.matrix.row_lengths(context.store, self.start, self.stop) == 0] = 0
        self.target.write(context, self.start, rows)


@dataclass(frozen=True)
class Orthogonalize(RowTask):
    """W becomes (W - Q C) T. Unless `measure` is None, it also stores its Gram factor and its overlap with those."""

    source: Panel
    basis: tuple[Panel, ...]
    coefficients: Array | None = field(repr=False)
    transform: Array | None = field(repr=False)
    measure: tuple[Panel, ...] | None

    @property
    def measured_path(self) -> str:
        return f"{self.path}-measured"

    def run(self, context: Context) -> None:
        rows = aligned((self.stop - self.start, SLAB), self.target.dtype)
        rows[:] = self.source.read(context, self.start, self.stop)
        if self.coefficients is not None:
            for panel, block in zip(self.basis, self.coefficients.reshape(-1, SLAB, SLAB), strict=True):
                if block.any():
                    add_product(rows, panel.read(context, self.start, self.stop), -block)
        if self.transform is not None:
            untransformed = rows
            rows = zero_slab(len(rows), self.target.dtype)
            add_product(rows, untransformed, self.transform)
        self.target.write(context, self.start, rows)
        if self.measure is not None:
            measured = np.vstack([lanczos.gram_factor(rows), overlap(context, self.measure, self.start, rows)])
            save(context.store, self.measured_path, measured)


@dataclass(frozen=True)
class Solve:
    """The projected problem. It is a task so that its memory counts toward the limit."""

    path: str
    projection: lanczos.Projection = field(repr=False)
    wanted: int

    def run(self, context: Context) -> None:
        for name, array in vars(lanczos.ritz_pairs(self.projection, self.wanted)).items():
            save(context.store, f"{self.path}/{name}", array)


@dataclass(frozen=True)
class Rotate:
    """Rows of `basis @ vectors`, for the columns of a few slabs."""

    targets: tuple[Panel, ...]
    start: int
    stop: int
    basis: tuple[Panel, ...]
    vectors: Array = field(repr=False)

    @property
    def path(self) -> str:
        return self.targets[0].block_path(self.start)

    def run(self, context: Context) -> list[float]:
        """Returns each column's entry of largest magnitude."""
        totals = [zero_slab(self.stop - self.start, target.dtype) for target in self.targets]
        for index, panel in enumerate(self.basis):
            slab = panel.read(context, self.start, self.stop)
            weights = self.vectors[index * SLAB : (index + 1) * SLAB]
            for number, total in enumerate(totals):
                add_product(total, slab, weights[:, number * SLAB : (number + 1) * SLAB])
        for target, total in zip(self.targets, totals, strict=True):
            target.write(context, self.start, total)
        return np.concatenate([lanczos.extremes(total.astype(np.float32, copy=False)) for total in totals]).tolist()
