"""A matrix's columns are summed by tasks that each read some rows. The same blocks always give the same bits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.sparse import add_column_sums
from tallyvec.store.arrays.blocks import Edges, spans
from tallyvec.store.arrays.dense import load_all, save
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.folder import Store

FAN_IN = 16

RowWeights = Callable[[Store], Array]


def partial_column_sums(
    work: Work, matrix: Matrix, edges: Edges, path: str, *, of_cells: bool = False, weights: RowWeights | None = None
) -> tuple[str, ...]:
    """Store a few vectors that add up to the column sums, and return their paths. `of_cells` counts cells instead."""
    tasks: Sequence[SumColumns | AddVectors] = [
        SumColumns(f"{path}/rows-{start}-{stop}", matrix, start, stop, of_cells, weights)
        for start, stop in spans(edges)
    ]
    level = 0
    while True:
        work.run(tasks)
        sums = tuple(task.path for task in tasks)
        if len(sums) <= FAN_IN:
            return sums
        tasks = [AddVectors(f"{path}/sum-{level}-{at}", sums[at : at + FAN_IN]) for at in range(0, len(sums), FAN_IN)]
        level += 1


def add_vectors(store: Store, paths: Sequence[str]) -> Array:
    vectors = load_all(store, paths)
    total = next(vectors)
    for vector in vectors:
        total += vector
    return total


@dataclass(frozen=True)
class SumColumns:
    path: str
    matrix: Matrix
    start: int
    stop: int
    of_cells: bool
    weights: RowWeights | None

    def run(self, context: Context) -> None:
        weights = self.weights(context.store) if self.weights else None
        sums = np.zeros(self.matrix.columns, np.int64 if weights is None else weights.dtype)
        for first, batch in self.matrix.scan(context.store, self.start, self.stop):
            if self.of_cells:
                np.add.at(sums, batch.indices, 1)
            elif weights is None:
                add_column_sums(batch, np.ones(batch.rows, np.int64), sums)
            else:
                add_column_sums(batch, weights[first : first + batch.rows], sums)
        save(context.store, self.path, sums)


@dataclass(frozen=True)
class AddVectors:
    path: str
    terms: tuple[str, ...]

    def run(self, context: Context) -> None:
        save(context.store, self.path, add_vectors(context.store, self.terms))
