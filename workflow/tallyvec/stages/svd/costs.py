"""A cost model predicts the SVD's time and traffic for each way to cut it into tasks, and the fastest is chosen."""

import itertools
import math
from dataclasses import dataclass, replace

from tallyvec.corpus import growth
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Traffic
from tallyvec.kernels.arrays import SLAB
from tallyvec.linalg.dense import VALUE_BYTES
from tallyvec.linalg.lanczos.blocks import FAN_IN, Blocks, MatrixShape, band_bytes, cut, lanes_for, streamed
from tallyvec.linalg.lanczos.iteration import likely_slabs, slabs_for
from tallyvec.linalg.products import CELL_BYTES, row_bytes
from tallyvec.sizes import MB
from tallyvec.store.arrays import dense as arrays

WIDEST = 8  # slabs in a step
_MANY_LANES = 64
_LANES_APART = 1.5
_CELL_SECONDS = 4e-9  # a core's, for a cell times a slab
_DECODE_SECONDS = 1e-8  # for a cell that is read from the store
_ROW_SECONDS = 3e-8  # for a row of one slab times another slab, or times a block
_SOLVE_SECONDS = 1.5e-10  # times the cube of the basis's columns
_CHECKS = 2
_BARRIER_SECONDS = 0.01
_TASK_SECONDS = 0.001  # of the scheduler, which takes one at a time
_READ_SHARE = 0.8  # of the basis, the slabs that a step reads, on average
_DRIFTING_SHARE = 0.6  # and those whose drift is worth removing
_REQUESTS_PER_SECTION = 6  # besides its chunks: three arrays' metadata, the row starts, and a chunk cut at either end


@dataclass(frozen=True)
class Network:
    latency: float  # seconds, for a request to the store
    store_bandwidth: float  # bytes a second, for one process
    peer_bandwidth: float


# Plans are chosen for this one wherever the output is, so that the vectors do not depend on that.
USUAL_NETWORK = Network(0.002, 200 * MB, 1000 * MB)


@dataclass(frozen=True)
class Cost:
    """A cost counts the work and the data of a whole SVD, from which `seconds` predicts its time on a network."""

    traffic: Traffic
    tasks: int
    selections: int  # short tasks that cut out of a result what another worker, or the driver, needs
    busiest: float  # the bytes that pass between workers through the link that carries most, summed over the rounds
    relayed: float  # the bytes of small matrices that pass through the driver
    core_seconds: float
    serial_seconds: float
    slots: int
    processes: int

    def seconds(self, network: Network) -> float:
        traffic = self.traffic
        computing = self.core_seconds / self.slots + self.serial_seconds
        waiting = traffic.requests * network.latency / self.slots
        storing = (traffic.read + traffic.written) / self.processes / network.store_bandwidth
        scheduling = traffic.barriers * _BARRIER_SECONDS + (self.tasks + self.selections) * _TASK_SECONDS
        passing = (self.busiest + self.relayed) / network.peer_bandwidth
        return computing + waiting + storing + passing + scheduling


def choose_blocks(shape: MatrixShape, allowance: Allowance) -> Blocks:
    """Return the blocks that the model finds fastest.

    Steps are narrow if everything stays in memory, and wide if each pass reads the store. Many workers get a grid.
    """
    candidates = [
        cut(shape, replace(allowance, slots=lanes), width, groups)
        for lanes in _lanes_worth_trying(lanes_for(shape, allowance))
        for width in range(1, WIDEST + 1)
        for groups in range(1, math.isqrt(min(allowance.processes, lanes)) + 1)
    ]
    if candidates[0].dtype == "float64":
        return candidates[0]
    if allowance.slots == 1:
        streams = [streamed(shape, blocks, allowance.memory) for blocks in candidates]
        candidates += [blocks for blocks in streams if blocks.task_memory <= allowance.memory]
    without_restarts = [
        blocks
        for blocks in candidates
        if blocks.step_size.width == 1 or blocks.step_size.capacity >= likely_slabs(shape.dims, blocks.step_size.width)
    ]
    return min(without_restarts, key=lambda blocks: cost(shape, blocks, allowance).seconds(USUAL_NETWORK))


def _lanes_worth_trying(most: int) -> list[int]:
    """List the numbers of tasks per round to compare. Too many cost the driver more than they save the workers."""
    fewer = (round(_MANY_LANES * _LANES_APART**power) for power in itertools.count())
    return [most, *itertools.takewhile(lambda lanes: lanes < most, fewer)]


@dataclass(frozen=True)
class _Sizes:
    """These are the sizes of the iteration's arrays in bytes, and the fraction of each that does not fit in memory."""

    slab: int
    slabs: int  # in the basis at the end
    stored_matrix: float
    matrix_missed: float
    temporaries_missed: float
    slabs_cached: float


def _sizes(shape: MatrixShape, blocks: Blocks, allowance: Allowance) -> _Sizes:
    width = blocks.step_size.width
    slab = VALUE_BYTES * SLAB * shape.words
    processes = min(allowance.processes, blocks.lanes)  # each has the spare memory of all its threads, busy or not
    cache = allowance.slots * processes // allowance.processes * max(0, allowance.memory - blocks.task_memory)
    matrix = CELL_BYTES * shape.cells * (1 if shape.symmetric else 2)
    temporaries = blocks.temporary_bytes(blocks.dtype) + blocks.copied_bytes(blocks.dtype, processes)
    if blocks.streamed:  # the matrix is never held, and the temporary panels take the tasks' own memory
        matrix = temporaries = 0
    temporaries_fit = temporaries <= cache
    lasting = min(cache - temporaries * temporaries_fit, matrix + slab * likely_slabs(shape.dims, width))
    return _Sizes(
        slab,
        slabs=min(slabs_for(shape.words), likely_slabs(shape.dims, width)),
        stored_matrix=growth.STORED_BYTES_A_PPMI_CELL * shape.cells,
        matrix_missed=1 if blocks.streamed else max(0, 1 - lasting / matrix),
        temporaries_missed=0 if temporaries_fit else 1,
        slabs_cached=max(0, lasting - matrix) / slab,
    )


def cost(shape: MatrixShape, blocks: Blocks, allowance: Allowance) -> Cost:
    sizes = _sizes(shape, blocks, allowance)
    width = blocks.step_size.width
    groups = blocks.groups
    steps = math.ceil(sizes.slabs / width)
    sections = blocks.likely_sections(shape)
    slots = min(allowance.slots, blocks.lanes)
    processes = min(allowance.processes, blocks.lanes)

    # The matrix: each group of columns reads its whole band, once if it stays in memory.
    first_reads = 1 if shape.symmetric else 2
    matrix_reads = steps if blocks.streamed else first_reads + (2 * steps - first_reads) * sizes.matrix_missed
    matrix_bytes = matrix_reads * groups * sizes.stored_matrix
    matrix_chunks = groups * CELL_BYTES * shape.cells / arrays.CHUNK_BYTES
    matrix_requests = matrix_reads * (matrix_chunks + sections * _REQUESTS_PER_SECTION)

    # Slabs, counted whole: those that pass between tasks, the basis, and U.
    parts = 1 if groups == 1 else groups + 1
    spilled = sizes.slabs * (2 * parts + 1) * sizes.temporaries_missed
    spilled_reads = sizes.slabs * 2 * (sections + parts) * sizes.temporaries_missed
    uncached = max(0, sizes.slabs - sizes.slabs_cached)
    rotations = math.ceil(slabs_for(shape.dims) / blocks.rotated_at_once(blocks.dtype))
    basis_reads = uncached * (_READ_SHARE * (uncached / width + 1) / 2 + rotations + blocks.streamed)
    slabs_read = spilled_reads + basis_reads
    slabs_written = spilled + sizes.slabs
    u_bytes = VALUE_BYTES * shape.words * shape.dims

    tree = math.ceil(math.log(blocks.row_blocks, FAN_IN)) - 1 if blocks.row_blocks > FAN_IN else 0
    products = 2 * sizes.slabs * (1 - sizes.temporaries_missed)
    exchanged, busiest = _exchange(shape, blocks, processes)
    traffic = Traffic(
        requests=int(matrix_requests + (slabs_read + slabs_written) * blocks.row_blocks + u_bytes / arrays.CHUNK_BYTES),
        read=int(matrix_bytes + slabs_read * sizes.slab),
        written=int(slabs_written * sizes.slab + u_bytes),
        exchanged=int(products * exchanged * sizes.slab),
        barriers=(steps + 1) * ((4 if groups == 1 else 6) - blocks.streamed + tree) + _CHECKS + rotations,
    )
    passes = _READ_SHARE + _DRIFTING_SHARE
    slab_products = sizes.slabs * (sizes.slabs / 2 * passes + 5 * width + slabs_for(shape.dims))
    cell_seconds = 2 * sizes.slabs * _CELL_SECONDS + matrix_reads * groups * _DECODE_SECONDS
    return Cost(
        traffic,
        tasks=(steps + 1) * blocks.tasks_per_step(2 * sections),
        selections=steps * _selections(blocks, sections) if processes > 1 and products else 0,
        busiest=products * busiest * sizes.slab,
        relayed=steps * _relayed(blocks, sections, sizes.slabs) if processes > 1 else 0,
        core_seconds=cell_seconds * shape.cells + slab_products * shape.words * _ROW_SECONDS,
        serial_seconds=_CHECKS * _SOLVE_SECONDS * (sizes.slabs * SLAB) ** 3,
        slots=slots,
        processes=processes,
    )


def _selections(blocks: Blocks, sections: int) -> int:
    """Count a step's selections: each group's rows of two factors, the rows of two products, and the reports."""
    return 2 * (blocks.groups * blocks.row_blocks + sections) + 2 * blocks.row_blocks * (1 + (blocks.groups > 1))


def _relayed(blocks: Blocks, sections: int, slabs: int) -> float:
    """Return the bytes that pass through the driver in a step: small matrices to each block of rows, and back."""
    width = blocks.step_size.width
    column = VALUE_BYTES * SLAB * SLAB * width  # for one slab of the basis
    square = 2 * column * width  # in float64
    grams = sections if blocks.groups == 1 else blocks.row_blocks
    return blocks.row_blocks * (column * (slabs / 2 + 2 * width) + square) + grams * square


def _exchange(shape: MatrixShape, blocks: Blocks, processes: int) -> tuple[float, float]:
    """Return how many slabs one product sends between processes: in all, and through the busiest link."""
    groups = blocks.groups
    elsewhere = 1 - 1 / processes
    groups_a_process = groups // math.gcd(groups, processes)
    factor = min(groups_a_process, math.ceil(blocks.lanes / processes)) / groups
    # Rare words have short rows, so the last band holds more than its share of them.
    width = blocks.step_size.width
    section = band_bytes(shape, width, groups) * groups / blocks.likely_sections(shape)
    most_rows = min(1.0, section / (row_bytes(width) * shape.words))
    if groups == 1:
        # The second factor is fetched by every process from those that made it, and the product by those of its rows.
        return elsewhere * (processes + 0.5), elsewhere * (1 + most_rows * (processes + 1)) / 2
    return elsewhere * (processes * factor + groups), elsewhere * (factor + max(most_rows, groups / processes))
