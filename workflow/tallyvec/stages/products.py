"""Sparse matrices times slabs, where neither need fit in memory. The SVD and the subwords both rest on this."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.cache import Scope
from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import SLAB, Array, Band, offsets, zero_slab
from tallyvec.kernels.slabs import Product, Strips, gram
from tallyvec.sizes import MB
from tallyvec.stages.panels import Panel, Tile
from tallyvec.stages.parcels import Holder
from tallyvec.store.blocks import Edges, balanced_edges, spans
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix

TILE_MEMORY = 30 * MB  # the last tile, and the next one both in pieces and whole
CELL_BYTES = 8
LARGEST_BAND = 400 * MB
_POINTER_BYTES = 64  # a row
_MATRIX = Scope("matrix")


def row_bytes(width: int) -> int:
    """What a row takes, with its products with `width` float32 slabs or one in float64. Near enough in time, too."""
    return _POINTER_BYTES + 4 * SLAB * max(2, width)


def band_edges(row_lengths: Array, band_bytes: int, ways: int, width: int = 1, groups: int = 1) -> Edges:
    costs = CELL_BYTES * row_lengths // groups + row_bytes(width)
    return balanced_edges(costs, band_bytes, math.ceil(ways / groups))


def with_cuts(edges: Edges, cuts: Edges) -> Edges:
    return tuple(sorted({*edges, *cuts}))


@dataclass(frozen=True)
class Section:
    """A band's cells in one group of columns. Columns are dealt to the groups in turn, which evens out their cells."""

    matrix: Matrix
    start: int
    stop: int
    group: int = 0
    groups: int = 1

    def times(self, context: Context, slabs: Sequence[Panel], scope: Scope | None) -> list[Array]:
        strips = self._strips(context)
        return [_product(strips, slab.tiles(context, self.group, self.groups, scope), slab.dtype) for slab in slabs]

    def _strips(self, context: Context) -> Strips:
        """Cutting a band into strips pays only where the cache keeps them."""
        key = f"{self.matrix.path} {self.start} {self.group}"
        columns = len(range(self.group, self.matrix.columns, self.groups))
        if cached := context.cache.get(_MATRIX, key):
            return cached
        band = self._read(context.store)
        kept = context.cache.keep(_MATRIX, key, band.nbytes * 9 // 8, lambda: Strips.cut(band, columns))
        return kept or Strips.whole(band, columns)

    def _read(self, store: Store) -> Band:
        if self.groups == 1:
            return self.matrix.read(store, self.start, self.stop)
        most = int(self.matrix.row_lengths(store, self.start, self.stop).sum())  # pages never written take no memory
        indptr = np.zeros(self.stop - self.start + 1, np.int64)
        indices = np.empty(most, np.int32)
        data = np.empty(most, self.matrix.dtype)
        for first, batch in self.matrix.scan(store, self.start, self.stop):
            is_own = batch.indices % self.groups == self.group
            pointers = indptr[first - self.start :][: batch.rows + 1]
            pointers[:] = pointers[0] + offsets(is_own)[batch.indptr]
            indices[pointers[0] : pointers[-1]] = batch.indices[is_own] // self.groups
            data[pointers[0] : pointers[-1]] = batch.data[is_own]
        return Band(indptr, indices[: indptr[-1]], data[: indptr[-1]])


@dataclass(frozen=True)
class StreamedSection(Section):
    """For a band that is larger than the slabs: those are held in memory, and it is read a few rows at a time."""

    def times(self, context: Context, slabs: Sequence[Panel], scope: Scope | None) -> list[Array]:
        factors = [[tile.held() for tile in slab.tiles(context, self.group, self.groups, scope)] for slab in slabs]
        results = [zero_slab(self.stop - self.start, slab.dtype) for slab in slabs]
        for first, batch in self.matrix.scan(context.store, self.start, self.stop):
            strips = Strips.whole(batch, self.matrix.columns)
            for result, tiles in zip(results, factors, strict=True):
                result[first - self.start :][: batch.rows] = _product(strips, tiles, result.dtype.name)
        return results


def _product(strips: Strips, tiles: Iterable[Tile], dtype: str) -> Array:
    product = Product(strips, dtype)
    for tile in tiles:
        if product.needs(tile.rows):
            product.add(tile.load())
        else:
            product.skip(tile.rows)
    return product.result


@dataclass(frozen=True)
class Operator:
    """A matrix, and the grid of sections in which it is multiplied."""

    matrix: Matrix
    edges: Edges
    groups: int = 1
    streamed: bool = False

    @property
    def sections(self) -> list[Section]:
        groups = range(self.groups)
        kind = StreamedSection if self.streamed else Section
        return [kind(self.matrix, *span, group, self.groups) for span in spans(self.edges) for group in groups]


@dataclass(frozen=True)
class Made:
    """Where a task left its rows of each slab, and their share of the slabs' Gram matrix if that was asked for."""

    holders: tuple[Holder, ...]
    gram: Array | None = None

    @staticmethod
    def of(context: Context, targets: Sequence[Panel], start: int, slabs: Sequence[Array], measured: bool) -> "Made":
        holders = tuple(target.write(context, start, slab) for target, slab in zip(targets, slabs, strict=True))
        return Made(holders, gram(slabs) if measured else None)


@dataclass(frozen=True)
class Multiply:
    section: Section
    slabs: tuple[Panel, ...]
    targets: tuple[Panel, ...]
    measured: bool

    @property
    def path(self) -> str:
        return self.targets[0].piece_path(self.section.start)

    def run(self, context: Context) -> Made:
        products = self.section.times(context, self.slabs, self.targets[0].scope)
        return Made.of(context, self.targets, self.section.start, products, self.measured)


@dataclass(frozen=True)
class AddUp:
    """Rows of the sum of the products of each group of columns."""

    start: int
    stop: int
    terms: tuple[tuple[Panel, ...], ...]  # for each target
    targets: tuple[Panel, ...]
    measured: bool

    @property
    def path(self) -> str:
        return self.targets[0].piece_path(self.start)

    def run(self, context: Context) -> Made:
        totals = [zero_slab(self.stop - self.start, target.dtype) for target in self.targets]
        for total, terms in zip(totals, self.terms, strict=True):
            for term in terms:
                total += term.read(context, self.start, self.stop)
        return Made.of(context, self.targets, self.start, totals, self.measured)


@dataclass(frozen=True)
class StoreProduct:
    """A band times one slab, for a product that outlasts the run that makes it."""

    section: Section
    slab: Panel
    target: Panel

    @property
    def path(self) -> str:
        return self.target.piece_path(self.section.start)

    def run(self, context: Context) -> None:
        [product] = self.section.times(context, [self.slab], None)
        self.target.write(context, self.section.start, product)
