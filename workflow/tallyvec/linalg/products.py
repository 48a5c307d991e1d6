"""These tasks multiply a sparse matrix by dense slabs of 32 columns, where neither need fit in memory."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tallyvec.engine.task import BlockKey, Context
from tallyvec.kernels.arrays import SLAB, Array, Band, offsets, zero_slab
from tallyvec.kernels.slabs import Product, Strips, add_transposed_product, gram
from tallyvec.linalg.panels import Panel, RowTask, Tile, held_keys
from tallyvec.sizes import MB
from tallyvec.store.arrays.blocks import Edges, balanced_edges, spans
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.folder import Store

TILE_MEMORY = 30 * MB  # the last tile, and the next one both in pieces and whole
CELL_BYTES = 8
LARGEST_BAND = 400 * MB
_POINTER_BYTES = 64  # a row
ROW_WORK = 50 * CELL_BYTES  # a row takes as long as so many more bytes of cells than its memory suggests


def row_bytes(width: int) -> int:
    """Return the memory of a matrix row, without its cells, with its products with `width` slabs."""
    return _POINTER_BYTES + 4 * SLAB * max(2, width)


def band_edges(row_lengths: Array, band_bytes: int, lanes: int, width: int = 1, groups: int = 1) -> Edges:
    """Divide the rows into at least `lanes` sections of about equal work, none larger than `band_bytes`."""
    costs = CELL_BYTES * row_lengths // groups + row_bytes(width)
    bands = math.ceil(lanes / groups)
    work = costs + ROW_WORK
    edges = balanced_edges(work, int(work.sum()), bands)
    if np.add.reduceat(costs, edges[:-1]).max() <= band_bytes:
        return edges
    return balanced_edges(costs, band_bytes, bands)


def with_cuts(edges: Edges, cuts: Edges) -> Edges:
    """Merge two sets of block boundaries."""
    return tuple(sorted({*edges, *cuts}))


@dataclass(frozen=True)
class MatrixSection:
    """A section is the part of a sparse matrix that one task multiplies: a band of rows, in one group of columns.

    Column `j` is in group `j % groups`, so that the groups have about the same number of cells.
    """

    matrix: Matrix
    start: int
    stop: int
    cells: int  # about so many
    group: int = 0
    groups: int = 1
    is_held: bool = False  # in a worker's memory, cut into strips

    @property
    def name(self) -> str:
        return f"{self.matrix.path} {self.start} {self.group}"

    @property
    def columns(self) -> int:
        return len(range(self.group, self.matrix.columns, self.groups))

    @property
    def nbytes(self) -> int:
        """Return its size in memory. The row pointers of its strips add an eighth at most."""
        return (CELL_BYTES * self.cells + 8 * (self.stop - self.start)) * 9 // 8

    def times(self, context: Context, slabs: Sequence[Panel]) -> list[Array]:
        if self.is_held:
            strips = context.inputs[BlockKey(self.name)]
        else:  # cutting strips for one product would cost more than it saves
            strips = Strips.whole(self.read(context.store), self.columns)
        return [_product(strips, slab.tiles(context, self.group, self.groups), slab.dtype) for slab in slabs]

    def read(self, store: Store) -> Band:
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
    """An operator is a sparse matrix with the grid of sections in which it is multiplied."""

    matrix: Matrix
    edges: Edges
    cells: tuple[int, ...]  # in each band
    groups: int = 1

    @classmethod
    def of(cls, matrix: Matrix, row_lengths: Array, edges: Edges, groups: int = 1) -> Self:
        cells = tuple(int(row_lengths[start:stop].sum()) for start, stop in spans(edges))
        return cls(matrix, edges, cells, groups)

    @property
    def sections(self) -> list[MatrixSection]:
        return [
            MatrixSection(self.matrix, *span, cells // self.groups, group, self.groups)
            for span, cells in zip(spans(self.edges), self.cells, strict=True)
            for group in range(self.groups)
        ]


@dataclass(frozen=True)
class LoadSection:
    section: MatrixSection
    path: str

    @property
    def outputs(self) -> list[BlockKey]:
        return [BlockKey(self.section.name)]

    def run(self, context: Context) -> None:
        section = self.section
        context.outputs[BlockKey(section.name)] = Strips.cut(section.read(context.store), section.columns)


@dataclass(frozen=True)
class Multiply(RowTask):
    section: MatrixSection
    slabs: tuple[Panel, ...]
    measured: bool = False

    is_short_lived = True

    @property
    def inputs(self) -> list[BlockKey]:
        section = self.section
        factors = [slab.held_keys(0, slab.edges[-1], section.group, section.groups) for slab in self.slabs]
        return [BlockKey(section.name)] * section.is_held + [part for parts in factors for part in parts]

    def run(self, context: Context) -> Any:
        """Write the product's rows and, if `measured`, return their contribution to its Gram matrix."""
        products = self.section.times(context, self.slabs)
        self.write(context, products)
        return gram(products) if self.measured else None


@dataclass(frozen=True)
class MultiplyStreamed(RowTask):
    """This task computes all of A Aᵀ slabs in one pass over Aᵀ, and holds the slabs and their products meanwhile."""

    transpose: Matrix
    slabs: tuple[Panel, ...]

    @property
    def inputs(self) -> list[BlockKey]:
        return held_keys(self.slabs, self.start, self.stop)

    def run(self, context: Context) -> Array:
        """Write the products, and return slabsᵀ A Aᵀ slabs."""
        slabs = [slab.read(context, self.start, self.stop) for slab in self.slabs]
        products = [zero_slab(len(slab), slab.dtype) for slab in slabs]
        for _, batch in self.transpose.scan(context.store):
            strips = Strips.whole(batch, self.transpose.columns)
            for slab, product in zip(slabs, products, strict=True):
                inner = Product(strips, slab.dtype.name)
                inner.add(slab)
                add_transposed_product(product, batch, inner.result)
        self.write(context, products)
        return gram(slabs, products)


@dataclass(frozen=True)
class AddUp(RowTask):
    """This task adds up, for some rows, the partial products of the groups of columns."""

    terms: tuple[tuple[Panel, ...], ...]  # for each target
    measured: bool

    @property
    def inputs(self) -> list[BlockKey]:
        return [part for terms in self.terms for part in held_keys(terms, self.start, self.stop)]

    def run(self, context: Context) -> Array | None:
        totals = [zero_slab(self.stop - self.start, target.dtype) for target in self.targets]
        for total, terms in zip(totals, self.terms, strict=True):
            for term in terms:
                total += term.read(context, self.start, self.stop)
        self.write(context, totals)
        return gram(totals) if self.measured else None
