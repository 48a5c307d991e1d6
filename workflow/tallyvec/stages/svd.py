"""Stage 6: the truncated SVD of the PPMI matrix, to a stated accuracy."""

import math
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.stage import Stage, Work
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import SLAB
from tallyvec.sizes import MB
from tallyvec.stages.basis import ROTATION_ROW_BYTES
from tallyvec.stages.krylov import FIRST_CHECK, Krylov
from tallyvec.stages.products import CELL_BYTES, LARGEST_BAND, ROW_BYTES, TILE_MEMORY, TILE_ROWS, Operator, band_edges
from tallyvec.store.arrays import ZarrArray, load, save
from tallyvec.store.blocks import even_edges, spans
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix
from tallyvec.store.panels import Panel, read_side_by_side

DENSE_BLOCK = 20 * MB  # of U or of the vectors, in one task
SMALL_MATRIX = 2048  # words; up to here float64 costs nothing worth saving
_CELLS_WORTH_A_TASK = 500_000
_PROJECTION_CELL_BYTES = 32  # the matrix, its eigenvectors and LAPACK's workspace
_USUAL_DIMS = 500  # before the vocabulary is known, a larger `dims` may yet be lowered
_NOISE = 1e-7  # a row of U this short belongs to a part of the matrix that no kept dimension describes


def _slabs(columns: int) -> int:
    return math.ceil(columns / SLAB)


def _projection_bytes(slabs: int) -> int:
    return _PROJECTION_CELL_BYTES * (slabs * SLAB) ** 2 + 20 * MB


def _capacity(dims: int, words: int, wanted: int) -> int:
    """Slabs in the basis before it is compressed. Two more than hold every word are never used."""
    return min(max(wanted, 2 * _slabs(dims) + 2, _slabs(FIRST_CHECK) + 2), _slabs(words) + 2)


def choose_blocks(words: int, cells: int, dims: int, room: int, slots: int) -> Json:
    dims = min(dims, words)
    # Never fewer than two parts, so that one core and two make the same plan, and so the same vectors.
    parts = min(max(2, slots), math.ceil(cells / _CELLS_WORTH_A_TASK))
    whole = CELL_BYTES * cells + ROW_BYTES * words
    band_bytes = min(room - TILE_MEMORY, LARGEST_BAND, whole // parts + CELL_BYTES * words + ROW_BYTES)
    rows = min(TILE_ROWS, (room - 20 * MB) // ROTATION_ROW_BYTES)
    rows = math.ceil(words / (parts * math.ceil(words / (parts * rows))))
    fitting = math.isqrt((room - _projection_bytes(0)) // _PROJECTION_CELL_BYTES) // SLAB
    capacity = _capacity(dims, words, min(fitting, max(5 * _slabs(dims), 24)))
    needs = (
        band_bytes + TILE_MEMORY,
        rows * ROTATION_ROW_BYTES + 20 * MB,
        _projection_bytes(capacity),
        3 * DENSE_BLOCK,
    )
    return {
        "dims": dims,
        "parts": parts,
        "band_bytes": band_bytes,
        "row_edges": even_edges(words, rows),
        "capacity": capacity,
        "dtype": "float64" if words <= SMALL_MATRIX else "float32",
        "task_memory": max(needs),
    }


def dense_blocks(array: ZarrArray) -> list[tuple[int, int]]:
    """Row blocks of whole chunks, so that no two tasks write one file."""
    return spans(even_edges(array.shape[0], DENSE_BLOCK // (4 * array.shape[1]), array.chunk_rows))


class Svd(Stage):
    name, inputs, exact = "svd", ("ppmi",), False

    def least_room(self, words: int) -> int:
        dims = min(self.config.svd.dims, words or _USUAL_DIMS)
        return max(_projection_bytes(_capacity(dims, words or 10**9, 0)), 2 * TILE_MEMORY + 40 * words)

    def plan(self, work: Work) -> Json:
        cells = work.inputs["ppmi"].facts["cells"]
        if not cells:
            raise InputError(
                "The PPMI matrix is all zeros: no two words occur together more than by chance. "
                "Add text, lower ppmi.shift, or set corpus.document so that a document holds several words."
            )
        lengths = Matrix.open(work.store, f"{work.inputs['ppmi'].data}/ppmi", work.words).row_lengths(work.store)
        plan = choose_blocks(work.words, cells, self.config.svd.dims, work.room, work.slots)
        return plan | {
            "band_edges": band_edges(lengths, plan["band_bytes"], plan["parts"]),
            "rows_with_cells": int(np.count_nonzero(lengths)),
        }

    def execute(self, work: Work, plan: Json) -> Json:
        settings = self.config.svd
        matrix = Operator(
            Matrix.open(work.store, f"{work.inputs['ppmi'].data}/ppmi", work.words), tuple(plan["band_edges"])
        )
        transpose = matrix.transposed(work, f"{work.scratch}/transpose", plan["band_bytes"], plan["parts"])
        slabs, answer = Krylov(work, plan, settings, matrix, transpose).solve()

        dims, accuracy = len(answer["values"]), answer["accuracy"]
        u = ZarrArray.plan(f"{work.data}/u", (work.words, dims), "float32")
        written = work.run([WriteU(u, *span, tuple(slabs), tuple(answer["signs"])) for span in dense_blocks(u)])
        u.declare(work.store, "".join(block["checksums"] for block in written), ["word", "dim"])
        save(work.store, f"{work.data}/singular_values", np.array(answer["values"]), ["dim"])

        warnings = []
        if dims < settings.dims:
            warnings.append(f"svd.dims is lowered from {settings.dims} to {dims}, the rank of the PPMI matrix.")
        if accuracy > settings.tolerance:
            warnings.append(
                f"The SVD stopped at an accuracy of {accuracy:.2g}, short of svd.tolerance: {settings.tolerance}."
            )
        silent = work.words - plan["rows_with_cells"]
        facts = {"dims": dims, "accuracy": accuracy, "precision": answer["precision"], "words_without_contexts": silent}
        return facts | {"warnings": warnings}


@dataclass(frozen=True)
class WriteU:
    u: ZarrArray
    start: int
    stop: int
    slabs: tuple[Panel, ...]
    signs: tuple[int, ...]

    @property
    def path(self) -> str:
        return f"{self.u.path}/rows-{self.start}-{self.stop}"

    def run(self, store: Store) -> Json:
        rows = read_side_by_side(store, self.slabs, self.start, self.stop, "float32")[:, : len(self.signs)]
        rows = rows * np.array(self.signs, np.float32)
        rows[np.einsum("ij,ij->i", rows, rows) < _NOISE**2] = 0
        return {"checksums": self.u.write(store, self.start, rows)}


@dataclass(frozen=True)
class ScaledU:
    """U * S**power, read by rows."""

    svd: str
    power: float

    def read(self, store: Store, start: int, stop: int) -> np.ndarray:
        rows = load(store, f"{self.svd}/u", start, stop)
        rows *= (load(store, f"{self.svd}/singular_values") ** self.power).astype(np.float32)
        return rows
