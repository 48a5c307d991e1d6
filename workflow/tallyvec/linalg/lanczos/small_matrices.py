"""These are the small dense steps of block Lanczos on A Aᵀ, where Q is the orthonormal basis and W a new block."""

import math
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from tallyvec.kernels.arrays import SLAB, Array

RANK_FLOOR = 1e-6  # of the largest singular value: PPMI is float32, so anything smaller is its rounding
_BUFFER_ROWS = 1024
_MAX_OVERLAP, _MAX_CONDITION = 0.1, 50.0  # beyond either, one pass of orthogonalisation is not enough

_scipy_lock = threading.Lock()


def rounding_noise(dtype: str, largest: float) -> float:
    """Return the size of the rounding error in a product with an operator whose norm is `largest`."""
    return 8 * float(np.finfo(dtype).eps) * largest


def random_rows(seed: int, slab: int, start: int, stop: int) -> Array:
    """Return some rows of a random slab. A row's values do not depend on which other rows are asked for."""
    generator = np.random.Philox(key=np.array([seed, slab], np.uint64), counter=start * SLAB // 4)
    return np.random.Generator(generator).uniform(-1, 1, (stop - start, SLAB))


def gram_factor(slabs: Sequence[Array]) -> Array:
    """Return a square R with RᵀR = WᵀW, to the slabs' own precision, where W is the slabs side by side."""
    if slabs[0].dtype == np.float64:
        return _triangle(np.hstack(slabs))
    starts = range(0, len(slabs[0]), _BUFFER_ROWS)
    pieces = (np.hstack([slab[start : start + _BUFFER_ROWS] for slab in slabs], dtype=np.float64) for start in starts)
    values, vectors = np.linalg.eigh(sum(piece.T @ piece for piece in pieces))
    return np.sqrt(values.clip(0))[:, None] * vectors.T


def combined(shares: Iterable[Array]) -> Array:
    """Combine the results of blocks of rows. Each is a Gram factor of W, stacked on the overlap QᵀW."""
    shares = iter(shares)
    total = next(shares).copy()
    width = total.shape[1]
    for share in shares:
        total[:width] = _triangle(np.vstack([total[:width], share[:width]]))
        total[width:] += share[width:]
    return total


def _triangle(rows: Array) -> Array:
    return np.pad(np.linalg.qr(rows, mode="r"), ((0, max(0, rows.shape[1] - len(rows))), (0, 0)))


@dataclass(frozen=True)
class Whitening:
    """A whitening is a transform that makes a block's columns orthonormal."""

    transform: Array  # (W - Q C) @ transform has orthonormal columns, then zero columns
    inverse: Array
    rank: int
    final: bool  # false where rounding calls for another pass


def whiten(factors: Array, overlap: Array, floor: float) -> Whitening:
    """Find the transform for W from its Gram factor and C = QᵀW. Directions shorter than `floor` are dropped."""
    _, lengths, directions = np.linalg.svd(factors, full_matrices=False)
    rank = int((lengths > max(floor, lengths[0] * 1e-15)).sum())
    transform, inverse = directions[:rank].T / lengths[:rank], lengths[:rank, None] * directions[:rank]
    inside = overlap @ transform
    final = rank == 0 or (np.linalg.norm(inside) < _MAX_OVERLAP and lengths[0] < _MAX_CONDITION * lengths[rank - 1])
    if final and rank:
        shortening = np.linalg.cholesky(np.eye(rank) - inside.T @ inside).T  # corrects for subtracting Q C
        transform, inverse = transform @ np.linalg.inv(shortening), shortening @ inverse
    spare = factors.shape[1] - rank
    return Whitening(np.pad(transform, ((0, 0), (0, spare))), np.pad(inverse, ((0, spare), (0, 0))), rank, bool(final))


def only_slabs(overlap: Array, is_wanted: Array) -> Array:
    """Return the overlap QᵀW with zeros for the slabs of Q that are not wanted."""
    return overlap * np.repeat(is_wanted, SLAB)[:, None]


def overlap_sizes(overlap: Array, transform: Array) -> Array:
    """Return, for each slab of Q, the largest entry of the overlap QᵀW after the transform."""
    return np.abs(overlap.reshape(-1, SLAB, len(transform)) @ transform).max(axis=(1, 2))


def projected_times(places: Sequence[tuple[int, int]], blocks: Array, columns: Array) -> Array:
    """Multiply some columns by the projected operator, given the blocks of its lower triangle."""
    stacked = columns.reshape(-1, SLAB, columns.shape[1])
    product = np.zeros_like(stacked)
    for (row, column), block in zip(places, blocks, strict=True):
        product[row] += block @ stacked[column]
        if row != column:
            product[column] += block.T @ stacked[row]
    return product.reshape(columns.shape)


@dataclass(frozen=True)
class ProjectedMatrix:
    """The projected matrix is the operator QᵀAAᵀQ, over the slabs of Q that have been multiplied."""

    blocks: Array  # the non-zero blocks of its lower triangle
    places: list[tuple[int, int]]  # their slab rows and columns
    multiplied: int
    slabs: int
    dtype: str


@dataclass(frozen=True)
class RitzPairs:
    values: Array  # in descending order
    vectors: Array
    outside: Array  # their residuals, in terms of the slabs that have not been multiplied yet

    @property
    def residuals(self) -> Array:
        return np.linalg.norm(self.outside, axis=0)


def ritz_pairs(projection: ProjectedMatrix, wanted: int) -> RitzPairs:
    """Return the largest eigenvalues of the projected operator, and their vectors (Rayleigh-Ritz)."""
    multiplied = projection.multiplied
    size = multiplied * SLAB
    projected = np.zeros((size, size), projection.dtype, order="F")
    outside = np.zeros(((projection.slabs - multiplied) * SLAB, size))
    for (row, column), block in zip(projection.places, projection.blocks, strict=True):
        target, top = (projected, row * SLAB) if row < multiplied else (outside, row * SLAB - size)
        target[top : top + SLAB, column * SLAB : (column + 1) * SLAB] = block
    unused = np.flatnonzero(projected.diagonal() == 0)  # zero columns of the basis must not mix with true null vectors
    projected[unused, unused] = -projected.diagonal().max()
    values, vectors = _eigenpairs(projected)
    vectors = np.ascontiguousarray(vectors[:, ::-1][:, :wanted])
    return RitzPairs(values[::-1][:wanted].astype(np.float64), vectors, outside @ vectors)


def _eigenpairs(lower: Array) -> tuple[Array, Array]:
    """Decompose a symmetric matrix in place and in its own precision. NumPy would copy it into float64."""
    import scipy.linalg

    # SciPy has a BLAS of its own, which may have been loaded after the run limited the threads.
    with _scipy_lock, threadpool_limits(1, "blas"):
        return scipy.linalg.eigh(lower, lower=True, overwrite_a=True, driver="evd")


@dataclass(frozen=True)
class Convergence:
    rank: int  # how many of the wanted values are above the rank floor
    accuracy: float  # a bound on their relative error as singular values
    converged: bool
    needs_float64: bool
    tie: float | None  # if set, a repeated value above this may have more copies than were found
    depth: int  # the number of products after which a new random slab would reveal them


def judge(values: Array, residuals: Array, dims: int, tolerance: float, dtype: str) -> Convergence:
    """Decide from the Ritz values (squared singular values) and their residual norms whether to stop iterating."""
    values, residuals = values[:dims], residuals[:dims]
    noise, floor = rounding_noise(dtype, values[0]), RANK_FLOOR**2 * values[0]
    rank = int((values > floor).sum())
    converged = bool((residuals[:rank] <= np.maximum(2 * tolerance * values[:rank] - noise, noise)).all())
    converged &= bool((residuals[rank:] <= floor).all())
    smallest = values[-1] if rank == dims else 0.0

    # A random slab finds a repeated value at most SLAB times, so that many ties may hide more.
    tie, depth = None, 0
    for at in range(min(rank - SLAB + 1, dims - SLAB)):
        residual = residuals[at : at + SLAB].max()
        uncertainty = 2 * residual + 4 * noise
        if values[at] - values[at + SLAB - 1] > uncertainty or smallest >= values[at] * (1 - 2 * tolerance):
            continue
        if residual > max(4 * noise, (values[at] - smallest) / 20):
            converged = False  # too uncertain to call a tie, and more steps cost less than a new random slab
        else:
            tie = float(values[at + SLAB - 1] - uncertainty)
            # A hidden copy grows as a Chebyshev polynomial does, and has to outgrow a millionfold disadvantage.
            depth = 2 + math.ceil(math.log(1e6) / math.acosh(2 * values[at] / max(smallest, floor) - 1))
    return Convergence(
        rank=rank,
        accuracy=max(float(((residuals[:rank] + noise) / (2 * values[:rank])).max()), 1e-7),  # float32 is stored
        converged=converged,
        needs_float64=bool(dtype != "float64" and noise > tolerance * smallest),
        tie=tie,
        depth=depth,
    )


def extremes(rows: Array) -> Array:
    """Return each column's entry of largest magnitude, taking the first if there is a tie."""
    highest, lowest = rows.max(axis=0), rows.min(axis=0)
    result = np.where(highest >= -lowest, highest, lowest)
    for column in np.flatnonzero(highest == -lowest):
        result[column] = rows[np.abs(rows[:, column]).argmax(), column]
    return result
