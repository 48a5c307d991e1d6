"""These classes give the rows of U, the left singular vectors, as the SVD writes them and as later stages read them."""

from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array
from tallyvec.linalg.panels import Panel, read_side_by_side
from tallyvec.store.arrays.dense import load
from tallyvec.store.folder import Store

_NOISE = 1e-7  # a row of U this short belongs to a part of the matrix that no kept dimension describes


@dataclass(frozen=True)
class SignedU:
    """This is U in the solver's final slabs, with each column's sign fixed and rows of mere rounding set to zero."""

    slabs: tuple[Panel, ...]
    signs: tuple[int, ...]

    def rows(self, context: Context, start: int, stop: int) -> Array:
        rows = read_side_by_side(context, self.slabs, start, stop, "float32")[:, : len(self.signs)]
        rows = rows * np.array(self.signs, np.float32)
        rows[np.einsum("ij,ij->i", rows, rows) < _NOISE**2] = 0
        return rows


@dataclass(frozen=True)
class ScaledU:
    """This is U * S**power, read from the stage's result."""

    data: str
    dims: int
    power: float

    def read(self, store: Store, start: int, stop: int) -> Array:
        rows = load(store, f"{self.data}/u", start, stop)
        rows *= (load(store, f"{self.data}/singular_values") ** self.power).astype(np.float32)
        return rows
