"""The tasks that build and use the basis, each on one block of rows or on small matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tallyvec.engine.cache import Scope
from tallyvec.engine.task import Context
from tallyvec.kernels import lanczos
from tallyvec.kernels.arrays import SLAB, Array, aligned, zero_slab
from tallyvec.kernels.slabs import add_products, inner_product
from tallyvec.stages.panels import Panel
from tallyvec.stages.parcels import Parcel, receive, send
from tallyvec.stages.products import Made
from tallyvec.store.blobs import write_blob
from tallyvec.store.blocks import spans
from tallyvec.store.matrices import Matrix

Share = Array | Parcel  # of a measurement: a Gram factor, with an overlap below it


@dataclass(frozen=True)
class RowTask:
    start: int
    stop: int
    targets: tuple[Panel, ...]

    @property
    def path(self) -> str:
        return self.targets[0].piece_path(self.start)

    def _zeros(self) -> list[Array]:
        return [zero_slab(self.stop - self.start, target.dtype) for target in self.targets]

    def _write(self, context: Context, slabs: Sequence[Array]) -> Made:
        return Made.of(context, self.targets, self.start, slabs, measured=False)


@dataclass(frozen=True)
class Draw(RowTask):
    """Random rows. Those of words without contexts are zero, and stay so in all that is built from them."""

    matrix: Matrix
    seed: int
    first: int  # the number of the first slab

    def run(self, context: Context) -> Made:
        is_empty = self.matrix.row_lengths(context.store, self.start, self.stop) == 0
        slabs = self._zeros()
        for number, slab in enumerate(slabs, self.first):
            slab[:] = lanczos.random_rows(self.seed, number, self.start, self.stop)
            slab[is_empty] = 0
        return self._write(context, slabs)


@dataclass(frozen=True)
class Correct(RowTask):
    """W becomes (W - Q C) T."""

    sources: tuple[Panel, ...]  # W
    basis: tuple[Panel, ...]  # Q
    overlap: Array = field(repr=False)  # C
    transform: Array | None = field(repr=False)  # T

    def run(self, context: Context) -> Made:
        return self._write(context, self.corrected(context, {}))

    def corrected(self, context: Context, at_hand: dict[str, Array]) -> list[Array]:
        slabs = [aligned((self.stop - self.start, SLAB), source.dtype) for source in self.sources]
        for slab, source in zip(slabs, self.sources, strict=True):
            slab[:] = self.rows_of(source, context, at_hand)
        for index, panel in enumerate(self.basis):
            add_products(slabs, self.rows_of(panel, context, at_hand), -self.overlap[index * SLAB :][:SLAB])
        if self.transform is None:
            return slabs
        transformed = self._zeros()
        for index, slab in enumerate(slabs):
            add_products(transformed, slab, self.transform[index * SLAB :][:SLAB])
        return transformed

    def rows_of(self, panel: Panel, context: Context, at_hand: dict[str, Array]) -> Array:
        return at_hand[panel.path] if panel.path in at_hand else panel.read(context, self.start, self.stop)


@dataclass(frozen=True)
class Measure:
    """Corrects rows, and measures them against the basis while they are at hand."""

    correct: Correct
    basis: tuple[Panel, ...]
    drift: Array | None = field(repr=False)
    scope: Scope | None  # given where other tasks add up the shares

    @property
    def path(self) -> str:
        return f"{self.correct.path}-measured"

    def run(self, context: Context) -> tuple[Made, Share]:
        correct = self.correct
        near = correct.basis[-2 * len(correct.sources) :]  # all of them, except in a second pass or after a restart
        at_hand = {panel.path: correct.rows_of(panel, context, {}) for panel in near}
        slabs = correct.corrected(context, at_hand)
        overlaps = []
        for index, panel in enumerate(self.basis):
            rows = correct.rows_of(panel, context, at_hand)
            if self.drift is not None and (drift := self.drift[index * SLAB :][:SLAB]).any():
                add_products(slabs, rows, -drift)
            overlaps.append(np.hstack([inner_product(rows, slab) for slab in slabs]))
        share = np.vstack([lanczos.gram_factor(slabs), *overlaps])
        made = Made.of(context, correct.targets, correct.start, slabs, measured=False)
        return made, _handed_on(context, self.path, share, self.scope)


@dataclass(frozen=True)
class Combine:
    """A fork of the tree in which the shares of a measurement are added up."""

    path: str
    shares: tuple[Parcel, ...]
    scope: Scope | None

    def run(self, context: Context) -> Share:
        shares = (receive(context, [(parcel, slice(None))])[0] for parcel in self.shares)
        return _handed_on(context, self.path, lanczos.combined(shares), self.scope)


def _handed_on(context: Context, path: str, share: Array, scope: Scope | None) -> Share:
    if scope is None:
        return share
    return Parcel(path, share.shape, share.dtype.name, scope, send(context, {path: share}, scope))


@dataclass(frozen=True)
class Solve:
    """The projected problem. It is a task so that its memory counts toward the limit."""

    path: str
    projection: lanczos.Projection = field(repr=False)
    wanted: int

    def run(self, _context: Context) -> lanczos.RitzPairs:
        return lanczos.ritz_pairs(self.projection, self.wanted)


@dataclass(frozen=True)
class Rotate(RowTask):
    """Rows of `basis @ vectors`."""

    basis: tuple[Panel, ...]
    vectors: Array = field(repr=False)

    def run(self, context: Context) -> tuple[Made, Array]:
        """Also returns each column's entry of largest magnitude."""
        totals = self._zeros()
        for index, panel in enumerate(self.basis):
            add_products(totals, panel.read(context, self.start, self.stop), self.vectors[index * SLAB :][:SLAB])
        peaks = np.concatenate([lanczos.extremes(total.astype(np.float32, copy=False)) for total in totals])
        return self._write(context, totals), peaks


@dataclass(frozen=True)
class Save(RowTask):
    """Puts in the store those pieces that are only in memory."""

    def run(self, context: Context) -> None:
        for panel in self.targets:
            for span, holder in zip(spans(panel.edges), panel.holders, strict=True):
                if holder:
                    write_blob(context.store, panel.piece_path(span[0]), panel.read(context, *span))
