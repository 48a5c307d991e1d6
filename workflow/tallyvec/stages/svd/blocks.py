"""How the SVD's work is cut to fit the memory. Arithmetic only."""

import math
from dataclasses import dataclass

from tallyvec.engine.budget import Allowance
from tallyvec.kernels.arrays import SLAB
from tallyvec.sizes import MB
from tallyvec.stages.dense import DENSE_BLOCK
from tallyvec.stages.products import CELL_BYTES, LARGEST_BAND, ROW_BYTES, TILE_MEMORY, TILE_ROWS
from tallyvec.stages.svd.iteration import FIRST_CHECK
from tallyvec.stages.svd.tasks import ROTATION_ROW_BYTES
from tallyvec.store.blocks import Edges, even_edges

SMALL_MATRIX = 2048  # words; up to here float64 costs nothing worth saving
_CELLS_WORTH_A_TASK = 500_000
_FEWEST_WAYS = 2  # so that one core and two make the same plan, and so the same vectors
_FIXED_MEMORY = 20 * MB
_PROJECTION_CELL_BYTES = 32  # the matrix, its eigenvectors and LAPACK's workspace
_WORD_BYTES = 40  # for planning the bands
_SLABS_A_WANTED_SLAB = 5  # in a full basis, where the memory allows
_FEWEST_SLABS_IF_ROOM = 24
_SPARE_SLABS = 2


@dataclass(frozen=True)
class Blocks:
    dims: int
    ways: int
    band_bytes: int
    row_edges: Edges
    capacity: int  # slabs in the basis before it is compressed
    dtype: str
    task_memory: int


def least_room(words: int | None, dims: int) -> int:
    """`words` is None while the vocabulary is unknown."""
    projection = _projection_bytes(_capacity(dims, words, 0))
    return max(projection, 2 * TILE_MEMORY + _WORD_BYTES * (words or 0))


def choose_blocks(words: int, cells: int, dims: int, allowance: Allowance) -> Blocks:
    room = allowance.room
    dims = min(dims, words)
    ways = min(max(_FEWEST_WAYS, allowance.slots), math.ceil(cells / _CELLS_WORTH_A_TASK))
    full_row = CELL_BYTES * words + ROW_BYTES
    band_bytes = min(room - TILE_MEMORY, LARGEST_BAND, matrix_bytes(words, cells) // ways + full_row)

    most_rows = min(TILE_ROWS, (room - _FIXED_MEMORY) // ROTATION_ROW_BYTES)
    rows = math.ceil(words / (ways * math.ceil(words / (ways * most_rows))))
    fitting = math.isqrt((room - _FIXED_MEMORY) // _PROJECTION_CELL_BYTES) // SLAB
    capacity = _capacity(dims, words, min(fitting, max(_SLABS_A_WANTED_SLAB * _slabs(dims), _FEWEST_SLABS_IF_ROOM)))
    task_memory = max(
        band_bytes + TILE_MEMORY,
        rows * ROTATION_ROW_BYTES + _FIXED_MEMORY,
        _projection_bytes(capacity),
        3 * DENSE_BLOCK,
    )
    dtype = "float64" if words <= SMALL_MATRIX else "float32"
    return Blocks(dims, ways, band_bytes, even_edges(words, rows), capacity, dtype, task_memory)


def matrix_bytes(words: int, cells: int) -> int:
    return CELL_BYTES * cells + ROW_BYTES * words


def _slabs(columns: int) -> int:
    return math.ceil(columns / SLAB)


def _projection_bytes(slabs: int) -> int:
    return _PROJECTION_CELL_BYTES * (slabs * SLAB) ** 2 + _FIXED_MEMORY


def _capacity(dims: int, words: int | None, wanted: int) -> int:
    """At least twice the dimensions, or restarts would gain too little. More than hold every word are never used."""
    capacity = max(wanted, 2 * _slabs(dims) + _SPARE_SLABS, _slabs(FIRST_CHECK) + _SPARE_SLABS)
    return min(capacity, _slabs(words) + _SPARE_SLABS) if words else capacity
