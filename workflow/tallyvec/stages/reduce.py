"""Stage 4: the shards' counts summed into one matrix, a band of rows at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.engine.stage import Stage, Work
from tallyvec.kernels.arrays import Array, Band
from tallyvec.kernels.counting import add_bands
from tallyvec.kernels.sparse import add_column_sums, row_sums
from tallyvec.sizes import MB
from tallyvec.stages.count import run_matrix
from tallyvec.store.arrays import load, save
from tallyvec.store.blocks import balanced_edges, spans
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix, write_band

CELL_BYTES = 12
MOST_FAN_IN = 16
LARGEST_BAND, _SMALLEST_BAND = 100 * MB, 10 * MB
_WORD_BYTES, _FIXED_MEMORY = 40, 25 * MB


def band_room(room: int, words: int) -> tuple[int, int]:
    """The bytes of input that a task takes, and from how many matrices: a single row of each must fit."""
    spare = room - _FIXED_MEMORY - _WORD_BYTES * words
    return min(spare, LARGEST_BAND), min(MOST_FAN_IN, max(2, spare // (CELL_BYTES * words)))


class Reduce(Stage):
    name, inputs = "reduce", ("count",)

    def settings(self) -> Json:
        return {}

    def least_room(self, words: int) -> int:
        return _FIXED_MEMORY + (_WORD_BYTES + 2 * CELL_BYTES) * words + _SMALLEST_BAND

    def plan(self, work: Work) -> Json:
        band_bytes, fan_in = band_room(work.room, work.words)
        counted = work.inputs["count"].facts
        fan_in = min(fan_in, max(2, len(counted["runs"])))
        parts = max(1, min(work.slots, CELL_BYTES * counted["cells"] // _SMALLEST_BAND))
        memory = _FIXED_MEMORY + _WORD_BYTES * work.words + max(band_bytes, fan_in * CELL_BYTES * work.words)
        return {"band_bytes": band_bytes, "fan_in": fan_in, "parts": parts, "task_memory": memory}

    def execute(self, work: Work, plan: Json) -> Json:
        counted = work.inputs["count"].facts
        matrices, level = [run_matrix(path, work.words) for path in counted["runs"]], 0
        while len(matrices) > plan["fan_in"]:
            groups = math.ceil(len(matrices) / plan["fan_in"])
            sums = [
                _plan_sum(work, plan, matrices[n::groups], f"{work.scratch}/sum-{level}-{n}") for n in range(groups)
            ]
            work.run([task for _, tasks in sums for task in tasks])
            matrices, level = [matrix for matrix, _ in sums], level + 1

        matrix, tasks = _plan_sum(work, plan, matrices, f"{work.data}/counts")
        matrix = replace(matrix, denominator=counted["denominator"], symmetric=counted["symmetric"])
        work.expected = work.tasks + len(tasks) + 1
        outcomes = work.run(tasks)
        matrix.declare(work.store)
        work.run([Marginals(f"{work.data}/marginals", matrix, work.data)])
        return {key: sum(outcome[key] for outcome in outcomes) for key in ("cells", "total")}


def _plan_sum(work: Work, plan: Json, terms: Sequence[Matrix], path: str) -> tuple[Matrix, list["SumBand"]]:
    """Bands are balanced by their cells, since a few frequent words hold most of them."""
    costs = np.full(work.words, 8 * len(terms) + 40, np.int64)
    for term in terms:
        costs += CELL_BYTES * term.row_lengths(work.store)
    total = Matrix(path, balanced_edges(costs, plan["band_bytes"], plan["parts"]), work.words, "int64")
    return total, [
        SumBand(total.band_path(start, stop), tuple(terms), start, stop) for start, stop in spans(total.edges)
    ]


@dataclass(frozen=True)
class SumBand:
    path: str
    terms: tuple[Matrix, ...]
    start: int
    stop: int

    def run(self, store: Store) -> Json:
        words = self.terms[0].columns
        indptrs = np.zeros((len(self.terms), self.stop - self.start + 1), np.int64)
        size = 0
        for term, indptr in zip(self.terms, indptrs, strict=True):
            np.cumsum(term.row_lengths(store, self.start, self.stop), out=indptr[1:])
            indptr += size
            size = int(indptr[-1])
        indices, data = np.empty(size, np.int32), np.empty(size, np.int64)
        for term, (first, last) in zip(self.terms, indptrs[:, [0, -1]], strict=True):
            term.read(store, self.start, self.stop, out=(indices[first:last], data[first:last]))

        ones, sums = np.ones(words, np.int64), list[Array]()

        def batches() -> Iterator[Band]:
            for batch in add_bands(indptrs, indices, data, words):
                sums.append(row_sums(batch, ones))
                yield batch

        cells = write_band(store, self.path, batches(), "int64")
        save(store, f"{self.path}/sums", np.concatenate(sums))
        return {"cells": cells, "total": sum(int(batch.sum(dtype=object)) for batch in sums)}


def column_sums(store: Store, matrix: Matrix, row_weights: Array) -> Array:
    """One pass in row order, so that the sums have the same bits for any bands."""
    sums = np.zeros(matrix.columns, row_weights.dtype)
    for first, batch in matrix.scan(store):
        add_column_sums(batch, row_weights[first : first + batch.rows], sums)
    return sums


@dataclass(frozen=True)
class Marginals:
    path: str
    matrix: Matrix
    data: str

    def run(self, store: Store) -> None:
        matrix = self.matrix
        rows = np.concatenate([load(store, f"{matrix.band_path(*span)}/sums") for span in spans(matrix.edges)])
        columns = rows if matrix.symmetric else column_sums(store, matrix, np.ones(matrix.rows, np.int64))
        save(store, f"{self.data}/row_sums", rows, ["word"])
        save(store, f"{self.data}/column_sums", columns, ["word"])
