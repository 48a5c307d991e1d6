"""The tasks that build and use the SVD's orthonormal basis, each on one block of rows or on a small matrix."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from tallyvec.kernels import lanczos
from tallyvec.kernels.arrays import SLAB, Array, aligned, zero_slab
from tallyvec.kernels.slabs import add_product
from tallyvec.stages.products import overlap
from tallyvec.store.arrays import load, save
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix
from tallyvec.store.panels import Panel

GROUP = 5  # slabs that a rotation writes at a time
ROTATION_ROW_BYTES = (GROUP + 3) * SLAB * 8


def load_sum(store: Store, paths: Sequence[str]) -> Array:
    """The blocks' shares of a small matrix, added in one fixed order."""
    total = load(store, paths[0])
    for path in paths[1:]:
        total += load(store, path)
    return total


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

    def run(self, store: Store) -> None:
        rows = lanczos.random_rows(self.seed, self.number, self.start, self.stop).astype(self.target.dtype)
        rows[self.matrix.row_lengths(store, self.start, self.stop) == 0] = 0
        self.target.write(store, self.start, rows)


@dataclass(frozen=True)
class Correction:
    """W becomes (W - Q C) T."""

    basis: tuple[Panel, ...] = ()
    overlaps: tuple[str, ...] = ()  # they sum to C
    transform: str | None = None


@dataclass(frozen=True)
class Orthogonalize(RowTask):
    """Corrects a slab. Unless `measure` is None, also stores its Gram factor and its overlap with those slabs."""

    source: Panel
    correction: Correction
    measure: tuple[Panel, ...] | None

    def run(self, store: Store) -> None:
        dtype, correction = self.target.dtype, self.correction
        rows = aligned((self.stop - self.start, SLAB), dtype)
        rows[:] = self.source.read(store, self.start, self.stop)
        if correction.basis:
            coefficients = load_sum(store, correction.overlaps).reshape(-1, SLAB, SLAB)
            for panel, block in zip(correction.basis, coefficients, strict=True):
                if block.any():
                    add_product(rows, panel.read(store, self.start, self.stop), -block)
        if correction.transform:
            rows, untransformed = zero_slab(len(rows), dtype), rows
            add_product(rows, untransformed, load(store, correction.transform))
        self.target.write(store, self.start, rows)
        if self.measure is not None:
            measured = np.vstack([lanczos.gram_factor(rows), overlap(store, self.measure, self.start, rows)])
            save(store, f"{self.path}-measured", measured)


@dataclass(frozen=True)
class Whiten:
    """Joins the blocks' measurements into one correction. It is stored, so that every block gets the very same."""

    path: str
    blocks: tuple[str, ...]
    floor: float
    dtype: str

    def run(self, store: Store) -> Json:
        factors, total = [], np.zeros(1)
        for block in self.blocks:
            measured = load(store, f"{block}-measured")
            factors.append(measured[:SLAB].copy())
            total = total + measured[SLAB:]
        whitening = lanczos.whiten(np.vstack(factors), total, self.floor)
        total = lanczos.worth_removing(total, whitening.transform, self.dtype)
        for name, values in (("overlap", total), ("transform", whitening.transform), ("inverse", whitening.inverse)):
            save(store, f"{self.path}/{name}", values)
        return {"rank": whitening.rank, "final": whitening.final}


@dataclass(frozen=True)
class Ritz:
    """Solves the projected problem, and says how good its answer is."""

    path: str
    projection: str
    places: list[list[int]]
    multiplied: int
    slabs: int
    kept: int
    dims: int
    tolerance: float
    dtype: str

    def run(self, store: Store) -> Json:
        blocks = load(store, self.projection)
        values, vectors, outside = lanczos.ritz_pairs(
            blocks, self.places, self.multiplied, self.slabs, self.kept, self.dtype
        )
        for name, array in (("values", values), ("vectors", vectors), ("outside", outside)):
            save(store, f"{self.path}/{name}", array)
        residuals = np.linalg.norm(outside, axis=0)
        return asdict(lanczos.judge(values, residuals, self.dims, self.tolerance, self.dtype))


@dataclass(frozen=True)
class Rotate:
    """Rows of `basis @ vectors`, for the columns of a few slabs."""

    targets: tuple[Panel, ...]
    first_column: int
    start: int
    stop: int
    basis: tuple[Panel, ...]
    vectors: str

    @property
    def path(self) -> str:
        return self.targets[0].block_path(self.start)

    def run(self, store: Store) -> Json:
        totals = [zero_slab(self.stop - self.start, target.dtype) for target in self.targets]
        vectors = load(store, self.vectors)[:, self.first_column :]
        for index, panel in enumerate(self.basis):
            slab, weights = panel.read(store, self.start, self.stop), vectors[index * SLAB : (index + 1) * SLAB]
            for number, total in enumerate(totals):
                add_product(total, slab, weights[:, number * SLAB : (number + 1) * SLAB])
        for target, total in zip(self.targets, totals, strict=True):
            target.write(store, self.start, total)
        peaks = [lanczos.extremes(total.astype(np.float32, copy=False)) for total in totals]
        return {"extremes": np.concatenate(peaks).tolist()}
