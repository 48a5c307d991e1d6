"""Sparse matrices times slabs, where neither need fit in memory. The SVD and the subwords both rest on this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.cache import Scope
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import SLAB, Array
from tallyvec.kernels.slabs import Product, Strips, inner_product
from tallyvec.sizes import MB
from tallyvec.stages.panels import Panel
from tallyvec.stages.transpose import transposed
from tallyvec.store.arrays import save
from tallyvec.store.blocks import Edges, balanced_edges, even_edges, spans
from tallyvec.store.matrices import Matrix

TILE_ROWS = 65_536  # 8 MB of a float32 slab, which stays in the CPU's last cache
TILE_MEMORY = 40 * MB
CELL_BYTES = 8
ROW_BYTES = 320  # in memory, and near enough in time: a row costs what 40 cells do
LARGEST_BAND = 400 * MB


def band_edges(row_lengths: Array, band_bytes: int, ways: int) -> Edges:
    return balanced_edges(CELL_BYTES * row_lengths + ROW_BYTES, band_bytes, ways)


@dataclass(frozen=True)
class Operator:
    """A matrix, and the bands in which it is multiplied."""

    matrix: Matrix
    edges: Edges

    def times(self, slab: Panel, path: str, scope: Scope | None, against: Sequence[Panel] = ()) -> list["Multiply"]:
        target = Panel(path, self.edges, slab.dtype, scope)
        return [Multiply(self.matrix, slab, target, start, stop, tuple(against)) for start, stop in spans(self.edges)]

    def transposed(self, work: Work, path: str, band_bytes: int, ways: int) -> "Operator":
        if self.matrix.symmetric:
            return self
        flipped = transposed(work, self.matrix, path, band_bytes, ways)
        return Operator(flipped, band_edges(flipped.row_lengths(work.store), band_bytes, ways))


def overlap(context: Context, basis: Sequence[Panel], start: int, rows: Array) -> Array:
    """These rows' share of `basisᵀ @ slab`."""
    shares = np.zeros((len(basis), SLAB, SLAB))
    for low, high in spans(even_edges(len(rows), TILE_ROWS)):
        for share, panel in zip(shares, basis, strict=True):
            share += inner_product(panel.read(context, start + low, start + high), rows[low:high])
    return shares.reshape(-1, SLAB)


@dataclass(frozen=True)
class Multiply:
    matrix: Matrix
    slab: Panel
    target: Panel
    start: int
    stop: int
    against: tuple[Panel, ...]  # the result's overlap with these is measured while it is at hand

    @property
    def path(self) -> str:
        return self.target.block_path(self.start)

    @property
    def overlap_path(self) -> str:
        return f"{self.path}-overlap"

    def run(self, context: Context) -> None:
        product = Product(self._strips(context), self.slab.dtype)
        for low, high in spans(even_edges(self.matrix.columns, TILE_ROWS)):
            product.add(self.slab.read(context, low, high))
        self.target.write(context, self.start, product.result)
        if self.against:
            save(context.store, self.overlap_path, overlap(context, self.against, self.start, product.result))

    def _strips(self, context: Context) -> Strips:
        """Cutting a band into strips pays only where the cache keeps them."""
        scope = ("matrix", 0)
        key = f"{self.matrix.path} {self.start}"
        columns = self.matrix.columns
        if cached := context.cache.get(scope, key):
            return cached
        band = self.matrix.read(context.store, self.start, self.stop)
        kept = context.cache.keep(scope, key, band.nbytes * 9 // 8, lambda: Strips.cut(band, columns))
        return kept or Strips.whole(band, columns)
