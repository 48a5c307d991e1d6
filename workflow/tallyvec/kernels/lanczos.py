"""The small dense steps of block Lanczos on A Aᵀ. docs/method.md gives the whole method."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from tallyvec.kernels.arrays import SLAB, Array

RANK_FLOOR = 1e-6  # of the largest singular value: PPMI is float32, so anything smaller is its rounding
_BUFFER_ROWS = 1024
_MAX_OVERLAP, _MAX_CONDITION = 0.1, 50.0  # beyond either, one pass of orthogonalisation is not enough


def rounding_noise(dtype: str, largest: float) -> float:
    """The size of the rounding error in a product with an operator of this norm."""
    return 8 * float(np.finfo(dtype).eps) * largest


def random_rows(seed: int, slab: int, start: int, stop: int) -> Array:
    """Rows of a random slab. A row is the same whichever block asks for it."""
    generator = np.random.Philox(key=np.array([seed, slab], np.uint64), counter=start * SLAB // 4)
    return np.random.Generator(generator).uniform(-1, 1, (stop - start, SLAB))


def gram_factor(slabs: Sequence[Array]) -> Array:
    """A square R with RᵀR = WᵀW, for slabs W side by side, as accurate as they are themselves."""
    if slabs[0].dtype == np.float64:
        return _triangle(np.hstack(slabs))
    starts = range(0, len(slabs[0]), _BUFFER_ROWS)
    pieces = (np.hstack([slab[start : start + _BUFFER_ROWS] for slab in slabs], dtype=np.float64) for start in starts)
    values, vectors = np.linalg.eigh(sum(piece.T @ piece for piece in pieces))
    return np.sqrt(values.clip(0))[:, None] * vectors.T


def combined(shares: Iterable[Array]) -> Array:
    """One measurement from those of blocks of rows. Each is a Gram factor, with an overlap below it."""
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
    transform: Array  # (W - Q C) @ transform has orthonormal columns, then zero columns
    inverse: Array
    rank: int
    final: bool  # false where rounding calls for another pass


def whiten(factors: Array, overlap: Array, floor: float) -> Whitening:
    """How to make slabs W orthonormal, from their Gram factor and C = QᵀW. Directions below `floor` go."""
    _, lengths, directions = np.linalg.svd(factors, full_matrices=False)
    rank = int((lengths > max(floor, lengths[0] * 1e-15)).sum())
    transform, inverse = directions[:rank].T / lengths[:rank], lengths[:rank, None] * directions[:rank]
    inside = overlap @ transform
    final = rank == 0 or (np.linalg.norm(inside) < _MAX_OVERLAP and lengths[0] < _MAX_CONDITION * lengths[rank - 1])
    if final and rank:
        shortening = np.linalg.cholesky(np.eye(rank) - inside.T @ inside).T  # what taking Q C away leaves
        transform, inverse = transform @ np.linalg.inv(shortening), shortening @ inverse
    spare = factors.shape[1] - rank
    return Whitening(np.pad(transform, ((0, 0), (0, spare))), np.pad(inverse, ((0, spare), (0, 0))), rank, bool(final))


def worth_removing(overlap: Array, transform: Array, negligible: float) -> Array:
    """The overlap, with zeros for the slabs with which that of the transformed columns is negligible."""
    blocks = overlap.reshape(-1, SLAB, len(transform))
    matters = np.abs(blocks @ transform).max(axis=(1, 2)) > negligible
    return (blocks * matters[:, None, None]).reshape(overlap.shape)


def projected_times(places: Sequence[tuple[int, int]], blocks: Array, columns: Array) -> Array:
    """The projection times some columns, given the blocks of its lower triangle."""
    stacked = columns.reshape(-1, SLAB, columns.shape[1])
    product = np.zeros_like(stacked)
    for (row, column), block in zip(places, blocks, strict=True):
        product[row] += block @ stacked[column]
        if row != column:
            product[column] += block.T @ stacked[row]
    return product.reshape(columns.shape)


@dataclass(frozen=True)
class Projection:
    """QᵀAAᵀQ, for the columns of the slabs that have been multiplied."""

    blocks: Array  # the non-zero blocks of its lower triangle
    places: list[tuple[int, int]]  # their slab rows and columns
    multiplied: int
    slabs: int
    dtype: str


@dataclass(frozen=True)
class RitzPairs:
    values: Array  # falling
    vectors: Array
    outside: Array  # each one's residual, in the waiting slabs

    @property
    def residuals(self) -> Array:
        return np.linalg.norm(self.outside, axis=0)


def ritz_pairs(projection: Projection, wanted: int) -> RitzPairs:
    """The largest eigenvalues of the projected operator, and their vectors (Rayleigh-Ritz)."""
    multiplied = projection.multiplied
    size = multiplied * SLAB
    projected = np.zeros((size, size), projection.dtype, order="F")
    outside = np.zeros(((projection.slabs - multiplied) * SLAB, size))
    for (row, column), block in zip(projection.places, projection.blocks, strict=True):
        target, top = (projected, row * SLAB) if row < multiplied else (outside, row * SLAB - size)
        target[top : top + SLAB, column * SLAB : (column + 1) * SLAB] = block
    unused = np.flatnonzero(projected.diagonal() == 0)  # zero columns of the basis must not mix with true null vectors
    projected[unused, unused] = -projected.diagonal().max()
    values, vectors = scipy.linalg.eigh(projected, lower=True, overwrite_a=True, driver="evd")
    vectors = np.ascontiguousarray(vectors[:, ::-1][:, :wanted])
    return RitzPairs(values[::-1][:wanted].astype(np.float64), vectors, outside @ vectors)


@dataclass(frozen=True)
class Verdict:
    rank: int  # how many of the wanted values are above the rank floor
    accuracy: float  # each of them is within this share of a true singular value
    converged: bool
    needs_float64: bool
    tie: float | None  # there may be more values above this than were found
    depth: int  # products after which a new random slab would show them


def judge(values: Array, residuals: Array, dims: int, tolerance: float, dtype: str) -> Verdict:
    """Read Ritz values (squared singular values) and their residual norms."""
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
        blur = 2 * residual + 4 * noise
        if values[at] - values[at + SLAB - 1] > blur or smallest >= values[at] * (1 - 2 * tolerance):
            continue
        if residual > max(4 * noise, (values[at] - smallest) / 20):
            converged = False  # too blurred to call a tie, and a few more steps cost less than a search
        else:
            tie = float(values[at + SLAB - 1] - blur)
            # A hidden copy grows as a Chebyshev polynomial does, and has to outgrow a millionfold disadvantage.
            depth = 2 + math.ceil(math.log(1e6) / math.acosh(2 * values[at] / max(smallest, floor) - 1))
    return Verdict(
        rank=rank,
        accuracy=max(float(((residuals[:rank] + noise) / (2 * values[:rank])).max()), 1e-7),  # float32 is stored
        converged=converged,
        needs_float64=bool(dtype != "float64" and noise > tolerance * smallest),
        tie=tie,
        depth=depth,
    )


def extremes(rows: Array) -> Array:
    """Each column's entry of largest magnitude: the first, of equals."""
    highest, lowest = rows.max(axis=0), rows.min(axis=0)
    result = np.where(highest >= -lowest, highest, lowest)
    for column in np.flatnonzero(highest == -lowest):
        result[column] = rows[np.abs(rows[:, column]).argmax(), column]
    return result
