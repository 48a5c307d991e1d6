"""A grid is a temporary float32 matrix, which some tasks take by blocks of rows and others by blocks of columns."""

from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array, aligned
from tallyvec.store.arrays.blobs import read_blobs, write_blob
from tallyvec.store.arrays.blocks import Edges, spans

_DTYPE = np.dtype(np.float32)


@dataclass(frozen=True)
class Grid:
    """A grid has a file for each block of rows in each block of columns. Every method takes one whole block."""

    path: str
    row_edges: Edges
    column_edges: Edges

    def rows(self, context: Context, start: int, stop: int) -> Array:
        rows = np.empty((stop - start, self.column_edges[-1]), _DTYPE)
        _fill(context, self._across(start, rows))
        return rows

    def columns(self, context: Context, start: int, stop: int) -> Array:
        columns = aligned((self.row_edges[-1], stop - start), _DTYPE)
        _fill(context, self._down(start, columns))
        return columns

    def write_rows(self, context: Context, start: int, rows: Array) -> None:
        _write(context, self._across(start, rows))

    def write_columns(self, context: Context, start: int, columns: Array) -> None:
        _write(context, self._down(start, columns))

    def _across(self, row: int, rows: Array) -> dict[str, Array]:
        return {self._piece_path(row, low): rows[:, low:high] for low, high in spans(self.column_edges)}

    def _down(self, column: int, columns: Array) -> dict[str, Array]:
        return {self._piece_path(low, column): columns[low:high] for low, high in spans(self.row_edges)}

    def _piece_path(self, row: int, column: int) -> str:
        return f"{self.path}/piece-{row}-{column}"


def _fill(context: Context, pieces: dict[str, Array]) -> None:
    stored = read_blobs(context.store, {path: piece.size for path, piece in pieces.items()}, _DTYPE)
    for piece, values in zip(pieces.values(), stored, strict=True):
        piece[:] = values.reshape(piece.shape)


def _write(context: Context, pieces: dict[str, Array]) -> None:
    for path, piece in pieces.items():
        write_blob(context.store, path, piece)
