"""How the SVD's work is cut to fit the memory. Arithmetic only."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.engine.budget import Allowance
from tallyvec.kernels.arrays import SLAB
from tallyvec.linalg.dense import DENSE_BLOCK
from tallyvec.linalg.lanczos.iteration import FIRST_CHECK, Pace, slabs_for, slabs_for_width
from tallyvec.linalg.panels import TILE_ROWS
from tallyvec.linalg.products import CELL_BYTES, LARGEST_BAND, TILE_MEMORY, row_bytes
from tallyvec.linalg.transpose import memory_besides_a_band
from tallyvec.sizes import MB
from tallyvec.store.blocks import Edges, block_count, even_edges

SMALL_MATRIX = 2048  # words; up to here float64 costs nothing worth saving
FAN_IN = 16  # of the tree in which small matrices are added up
_CELLS_WORTH_A_TASK = 500_000
_FEWEST_WAYS = 2  # so that one core and two make the same plan, and so the same vectors
_FIXED_MEMORY = 20 * MB
_PROJECTION_COPIES = 4  # the matrix, its eigenvectors and LAPACK's workspace
_WORD_BYTES = 40  # for planning the bands
_SLABS_A_WANTED_SLAB = 5  # in a full basis, where the memory allows
_FEWEST_SLABS_IF_ROOM = 24
_SPARE_SLABS = 2
_SLABS_IN_PASSING = 3  # that a task on a block of rows holds while it reads, besides those that it works on
_LEAST_ROW_BYTES = 2048  # for such a task, so that a rotation makes several slabs at once
_UNEVEN_GROUPS = 1.25  # the most that a group of columns is taken to hold, against its even share of the cells


@dataclass(frozen=True)
class Shape:
    words: int
    cells: int
    dims: int
    symmetric: bool


@dataclass(frozen=True)
class Blocks:
    dims: int
    ways: int
    groups: int  # of columns, into which each band is cut
    band_bytes: int  # of one group
    row_edges: Edges
    dtype: str
    paces: dict[str, Pace]
    task_memory: int
    streamed: bool = False  # whether one task holds the slabs whole, and reads the matrix past them

    @property
    def pace(self) -> Pace:
        return self.paces[self.dtype]

    @property
    def row_blocks(self) -> int:
        return len(self.row_edges) - 1

    def rotated_at_once(self, dtype: str) -> int:
        slab = int(np.diff(self.row_edges).max()) * SLAB * np.dtype(dtype).itemsize
        return (self.task_memory - _FIXED_MEMORY) // slab - _SLABS_IN_PASSING

    @property
    def transposed_band_bytes(self) -> int:
        return min(self.band_bytes, self.task_memory - memory_besides_a_band(self.row_edges[-1]))

    def passing_bytes(self, dtype: str) -> int:
        """What a step's tasks pass on: two products, in parts where there are groups, and their correction."""
        parts = 1 if self.groups == 1 else self.groups + 1
        return (2 * parts + 1) * self._block_bytes(dtype)

    def copied_bytes(self, dtype: str, processes: int) -> int:
        """What the processes' own copies of their groups of a step's two factors take."""
        return 2 * processes * self._block_bytes(dtype) // self.groups if processes > 1 else 0

    def _block_bytes(self, dtype: str) -> int:
        return self.row_edges[-1] * SLAB * self.paces[dtype].width * np.dtype(dtype).itemsize

    def tasks_a_step(self, sections: int) -> int:
        """`sections` are those of the matrix and of its transpose together."""
        return sections + self.row_blocks * (2 if self.groups == 1 else 4)

    def likely_sections(self, shape: Shape) -> int:
        if self.streamed:
            return 1
        band = band_bytes(shape, self.pace.width, self.groups)
        return self.groups * block_count(band, self.band_bytes, math.ceil(self.ways / self.groups))


def least_room(words: int | None, dims: int) -> int:
    """`words` is None while the vocabulary is unknown."""
    projection = _projection_bytes(_capacity(dims, words, 0), "float64")
    return max(projection, 2 * TILE_MEMORY + _WORD_BYTES * (words or 0))


def ways_for(shape: Shape, allowance: Allowance) -> int:
    return min(max(_FEWEST_WAYS, allowance.slots), math.ceil(shape.cells / _CELLS_WORTH_A_TASK))


def cut(shape: Shape, allowance: Allowance, width: int, groups: int) -> Blocks:
    """The blocks for steps of `width` slabs, and bands in `groups` groups of columns, that keep every slot busy."""
    room = allowance.room
    words = shape.words
    ways = ways_for(shape, allowance)
    excess = _UNEVEN_GROUPS if groups > 1 else 1
    full_row = CELL_BYTES * words + row_bytes(width)
    even_share = band_bytes(shape, width, groups) // math.ceil(ways / groups) + full_row
    band = min(int((room - TILE_MEMORY) / excess), LARGEST_BAND, even_share)

    # A correction holds its slabs twice, and the slabs of the last two steps.
    per_row = max(_LEAST_ROW_BYTES, 4 * SLAB * (4 * width + _SLABS_IN_PASSING))
    most_rows = min(TILE_ROWS, (room - _FIXED_MEMORY) // per_row)
    rows = math.ceil(words / (ways * math.ceil(words / (ways * most_rows))))

    dtype = "float64" if words <= SMALL_MATRIX else "float32"
    paces = {dtype: _pace(shape, room, width, dtype)}
    needs = (band * excess + TILE_MEMORY, rows * per_row + _FIXED_MEMORY, 3 * DENSE_BLOCK)
    transposing = 0 if shape.symmetric else min(room, band + memory_besides_a_band(words))
    task_memory = int(max(*needs, transposing, _projection_bytes(paces[dtype].capacity, dtype)))
    paces.setdefault("float64", _pace(shape, task_memory, max(1, width // 2), "float64"))
    task_memory = max(task_memory, _projection_bytes(paces["float64"].capacity, "float64"))
    return Blocks(shape.dims, ways, groups, band, even_edges(words, rows), dtype, paces, task_memory)


def streamed(shape: Shape, blocks: Blocks) -> Blocks:
    """With one task at a time, bands would only make it read the slabs more often."""
    slabs = 2 * row_bytes(blocks.pace.width) * shape.words  # and their products
    return replace(blocks, streamed=True, task_memory=max(blocks.task_memory, slabs + TILE_MEMORY))


def band_bytes(shape: Shape, width: int = 1, groups: int = 1) -> int:
    """Of one group of columns, over all the rows."""
    return CELL_BYTES * shape.cells // groups + row_bytes(width) * shape.words


def _pace(shape: Shape, room: int, width: int, dtype: str) -> Pace:
    cell_bytes = _PROJECTION_COPIES * np.dtype(dtype).itemsize
    fitting = math.isqrt((room - _FIXED_MEMORY) // cell_bytes) // SLAB
    ample = max(_SLABS_A_WANTED_SLAB * slabs_for(shape.dims), _FEWEST_SLABS_IF_ROOM) + slabs_for_width(width)
    return Pace(width, _capacity(shape.dims, shape.words, min(fitting, ample)))


def _projection_bytes(slabs: int, dtype: str) -> int:
    return _PROJECTION_COPIES * np.dtype(dtype).itemsize * (slabs * SLAB) ** 2 + _FIXED_MEMORY


def _capacity(dims: int, words: int | None, wanted: int) -> int:
    """At least twice the dimensions, or restarts would gain too little. More than hold every word are never used."""
    capacity = max(wanted, 2 * slabs_for(dims) + _SPARE_SLABS, slabs_for(FIRST_CHECK) + _SPARE_SLABS)
    return min(capacity, slabs_for(words) + _SPARE_SLABS) if words else capacity
