"""The SVD's matrix and basis are divided into blocks that fit the memory. Nothing is read or written here."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.engine.budget import Allowance
from tallyvec.kernels.arrays import SLAB
from tallyvec.linalg.dense import DENSE_BLOCK
from tallyvec.linalg.lanczos.iteration import FIRST_CHECK, StepSize, slabs_for, slabs_for_width
from tallyvec.linalg.panels import TILE_ROWS
from tallyvec.linalg.products import CELL_BYTES, LARGEST_BAND, ROW_WORK, TILE_MEMORY, row_bytes
from tallyvec.linalg.transpose import memory_besides_a_band
from tallyvec.sizes import MB
from tallyvec.store.arrays.blocks import Edges, block_count, even_edges

SMALL_MATRIX = 2048  # words; up to here float64 costs nothing worth saving
FAN_IN = 16  # of the tree in which small matrices are added up
_CELLS_WORTH_A_TASK = 500_000
_FEWEST_LANES = 2  # so that one core and two make the same plan, and so the same vectors
_FIXED_MEMORY = 20 * MB
_PROJECTION_COPIES = 4  # the matrix, its eigenvectors and LAPACK's workspace
_WORD_BYTES = 40  # for planning the bands
_BASIS_PER_WANTED_SLAB = 5  # in a full basis, where the memory allows
_MIN_AMPLE_SLABS = 24
_SPARE_SLABS = 2
_BUFFER_SLABS = 3  # that a task on a block of rows holds while it reads, besides those that it works on
_LEAST_ROW_BYTES = 2048  # for such a task, so that a rotation makes several slabs at once
_UNEVEN_GROUPS = 1.25  # the most that a group of columns is taken to hold, against its even share of the cells


@dataclass(frozen=True)
class MatrixShape:
    words: int
    cells: int
    dims: int
    symmetric: bool


@dataclass(frozen=True)
class Blocks:
    """This is an SVD's layout: how the matrix and the basis are cut among tasks, and how wide a step is."""

    dims: int
    lanes: int  # tasks in a round
    groups: int  # of columns, into which each band is cut
    band_bytes: int  # of one group
    row_edges: Edges  # of the basis's blocks
    dtype: str
    step_sizes: dict[str, StepSize]
    task_memory: int
    streamed: bool = False  # whether one task holds the slabs whole, and reads the matrix past them once a step

    @property
    def step_size(self) -> StepSize:
        return self.step_sizes[self.dtype]

    @property
    def row_blocks(self) -> int:
        return len(self.row_edges) - 1

    def rotated_at_once(self, dtype: str) -> int:
        """Return how many slabs of the rotated basis one task can make."""
        slab = int(np.diff(self.row_edges).max()) * SLAB * np.dtype(dtype).itemsize
        return (self.task_memory - _FIXED_MEMORY) // slab - _BUFFER_SLABS

    @property
    def transposed_band_bytes(self) -> int:
        return min(self.band_bytes, self.task_memory - memory_besides_a_band(self.row_edges[-1]))

    def temporary_bytes(self, dtype: str) -> int:
        """Return the size of a step's temporary panels: two products, their partial sums, and a correction."""
        if self.streamed:  # the first product is never whole
            return 2 * self._block_bytes(dtype)
        parts = 1 if self.groups == 1 else self.groups + 1
        return (2 * parts + 1) * self._block_bytes(dtype)

    def copied_bytes(self, dtype: str, processes: int) -> int:
        """Return the size of the copies that the processes make of a step's two factors."""
        return 2 * processes * self._block_bytes(dtype) // self.groups if processes > 1 else 0

    def _block_bytes(self, dtype: str) -> int:
        return self.row_edges[-1] * SLAB * self.step_sizes[dtype].width * np.dtype(dtype).itemsize

    def tasks_per_step(self, sections: int) -> int:
        """Count a step's tasks. `sections` counts those of both the matrix and its transpose."""
        return (1 if self.streamed else sections) + self.row_blocks * (2 if self.groups == 1 else 4)

    def likely_sections(self, shape: MatrixShape) -> int:
        if self.streamed:
            return 1
        band = band_bytes(shape, self.step_size.width, self.groups)
        return self.groups * block_count(band, self.band_bytes, math.ceil(self.lanes / self.groups))


def min_task_memory(words: int | None, dims: int) -> int:
    """Return the least memory of a task. `words` is None while the vocabulary is unknown."""
    projection = _projection_bytes(_capacity(dims, words, 0), "float64")
    return max(projection, 2 * TILE_MEMORY + _WORD_BYTES * (words or 0))


def lanes_for(shape: MatrixShape, allowance: Allowance) -> int:
    """Return how many tasks a round should have."""
    return min(max(_FEWEST_LANES, allowance.slots), math.ceil(shape.cells / _CELLS_WORTH_A_TASK))


def cut(shape: MatrixShape, allowance: Allowance, width: int, groups: int) -> Blocks:
    """Choose blocks that keep every slot busy, for steps of `width` slabs and `groups` groups of columns."""
    memory = allowance.memory
    words = shape.words
    lanes = lanes_for(shape, allowance)
    excess = _UNEVEN_GROUPS if groups > 1 else 1
    full_row = CELL_BYTES * words + row_bytes(width)
    even_share = (band_bytes(shape, width, groups) + ROW_WORK * words) // math.ceil(lanes / groups) + full_row
    band = min(int((memory - TILE_MEMORY) / excess), LARGEST_BAND, even_share)

    per_row = _correction_row_bytes(width)
    most_rows = min(TILE_ROWS, (memory - _FIXED_MEMORY) // per_row)
    rows = math.ceil(words / (lanes * math.ceil(words / (lanes * most_rows))))

    dtype = "float64" if words <= SMALL_MATRIX else "float32"
    step_sizes = {dtype: _step_sizes(shape, memory, width, dtype)}
    needs = (band * excess + TILE_MEMORY, rows * per_row + _FIXED_MEMORY, 3 * DENSE_BLOCK)
    transposing = 0 if shape.symmetric else min(memory, band + memory_besides_a_band(words))
    task_memory = int(max(*needs, transposing, _projection_bytes(step_sizes[dtype].capacity, dtype)))
    step_sizes.setdefault("float64", _step_sizes(shape, task_memory, max(1, width // 2), "float64"))
    task_memory = max(task_memory, _projection_bytes(step_sizes["float64"].capacity, "float64"))
    return Blocks(shape.dims, lanes, groups, band, even_edges(words, rows), dtype, step_sizes, task_memory)


def streamed(shape: MatrixShape, blocks: Blocks, memory: int) -> Blocks:
    """Change the blocks for a single slot, which keeps the slabs in memory and reads the whole matrix past them.

    The other tasks take fewer rows, so that the step's temporary panels can stay in the room of those slabs.
    """
    slabs = 2 * row_bytes(blocks.step_size.width) * shape.words  # and their products
    per_row = _correction_row_bytes(blocks.step_size.width)
    most_rows = min(blocks.row_edges[1], (max(memory - slabs, TILE_MEMORY) - _FIXED_MEMORY) // per_row)
    task_memory = max(blocks.task_memory, slabs + max(TILE_MEMORY, most_rows * per_row + _FIXED_MEMORY))
    return replace(blocks, streamed=True, row_edges=even_edges(shape.words, most_rows), task_memory=task_memory)


def _correction_row_bytes(width: int) -> int:
    """Return a correction's memory for each row. It holds its slabs twice, and the slabs of the last two steps."""
    return max(_LEAST_ROW_BYTES, 4 * SLAB * (4 * width + _BUFFER_SLABS))


def band_bytes(shape: MatrixShape, width: int = 1, groups: int = 1) -> int:
    """Return the memory that all the rows take in one group of columns."""
    return CELL_BYTES * shape.cells // groups + row_bytes(width) * shape.words


def _step_sizes(shape: MatrixShape, memory: int, width: int, dtype: str) -> StepSize:
    cell_bytes = _PROJECTION_COPIES * np.dtype(dtype).itemsize
    fitting = math.isqrt((memory - _FIXED_MEMORY) // cell_bytes) // SLAB
    ample = max(_BASIS_PER_WANTED_SLAB * slabs_for(shape.dims), _MIN_AMPLE_SLABS) + slabs_for_width(width)
    return StepSize(width, _capacity(shape.dims, shape.words, min(fitting, ample)))


def _projection_bytes(slabs: int, dtype: str) -> int:
    return _PROJECTION_COPIES * np.dtype(dtype).itemsize * (slabs * SLAB) ** 2 + _FIXED_MEMORY


def _capacity(dims: int, words: int | None, wanted: int) -> int:
    """Return the basis's size in slabs: at least twice the dimensions, or restarts would gain too little."""
    capacity = max(wanted, 2 * slabs_for(dims) + _SPARE_SLABS, slabs_for(FIRST_CHECK) + _SPARE_SLABS)
    return min(capacity, slabs_for(words) + _SPARE_SLABS) if words else capacity
