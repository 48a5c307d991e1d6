"""Randomized block Lanczos works on A Aᵀ, a few slabs of 32 columns at a time. Tasks and files are left to a `Space`.

The basis Q is a list of slabs. A step multiplies the oldest slabs that are still waiting, makes the product orthonormal
to Q, and appends it. The projection QᵀAAᵀQ grows by a few small blocks, and its eigenpairs tend to A's singular pairs.

Block Lanczos: Golub and Underwood 1977. From a random start: Musco and Musco 2015.
Thick restarts: Wu and Simon 2000. Orthogonalising twice where once is not enough: Giraud, Langou and Rozložník 2005.
Estimating the loss of orthogonality, to spare passes over the basis: Simon 1984.
"""

import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from tallyvec.kernels.arrays import SLAB, Array
from tallyvec.linalg.lanczos.small_matrices import (
    Convergence,
    ProjectedMatrix,
    RitzPairs,
    judge,
    only_slabs,
    overlap_sizes,
    projected_times,
    rounding_noise,
    whiten,
)

FIRST_CHECK = 512  # columns; a matrix up to this size is decomposed in full
MOST_RESTARTS = 200
_COLUMNS_PER_DIM = 3.5  # the fewest with which a flat spectrum meets the tolerance
_LIKELY_COLUMNS_PER_DIM = 4
_DEPTH = 7  # each further slab in a step adds about this many to the basis that is needed
_COLUMNS_PER_DIM_AND_E_FOLD = 0.4  # this many more cut the error e-fold
_MOST_E_FOLDS = 3.0  # between two checks
_CHECK_SPACING = 16  # a check is costly, so the basis grows by at least one part in this many between two
_KEPT_SPARE = 3  # a restart keeps the wanted slabs, and one in this many of the others
_DRIFT_LEFT = 0.25  # of the rounding noise: any less is not worth removing
_CALM_OVERLAP = 4  # times the rounding noise; a slab that was found to overlap more is measured again in the next step
_MOST_GROWTH = 8  # of an error in one step, for a slab whose overlap is estimated
_NOISE_PER_TOLERANCE = 0.01  # nearer to the rounding noise, every overlap is measured
_SECOND_PASS_FLOOR = 1e-3  # a unit direction that shrinks below this lay inside the basis

logger = logging.getLogger(__name__)

Slab = str  # its name in the space


@dataclass(frozen=True)
class Correction:
    """A correction is the update W ← (W - Q C) T. `Space.measure` also subtracts Q times `drift`, as it reads Q."""

    basis: Sequence[Slab] = ()
    overlap: Array = field(default_factory=lambda: np.zeros((0, SLAB)))  # C
    transform: Array | None = None  # T
    drift: Array | None = None


@dataclass(frozen=True)
class Measured:
    slabs: list[Slab]
    factors: Array  # factorsᵀ factors = WᵀW
    overlap: Array  # QᵀW


@dataclass(frozen=True)
class Estimate:
    """An estimate of QᵀW is used for some slabs of Q, which then need not be read."""

    overlap: Array
    is_used: Array  # for each slab
    shortest: float  # if a direction of W is shorter, normalising it would magnify the estimate's error too much


class Space(Protocol):
    """A space has the operator and the tall matrices for one step. Slabs that are not kept are deleted after it."""

    def draw(self, first: int, count: int) -> list[Slab]:
        """Return slabs of random columns, with zeros in the rows of words without contexts."""

    def multiply(self, slabs: Sequence[Slab]) -> tuple[list[Slab], Array]:
        """Return W = A Aᵀ slabs, and slabsᵀ W."""

    def measure(self, slabs: Sequence[Slab], correction: Correction, basis: Sequence[Slab]) -> Measured:
        """Apply a correction to slabs, and return the result W with WᵀW and QᵀW."""

    def keep(self, slabs: Sequence[Slab], correction: Correction, count: int) -> list[Slab]:
        """Apply a correction to slabs, and keep the first `count` for the basis."""

    def solve(self, projection: ProjectedMatrix, wanted: int) -> RitzPairs: ...

    def rotate(self, basis: Sequence[Slab], vectors: Array, is_final: bool) -> tuple[list[Slab], Array]:
        """Return `basis @ vectors` as slabs to keep, and each column's entry of largest magnitude."""


def slabs_for(columns: float) -> int:
    return math.ceil(columns / SLAB)


def slabs_for_width(width: int) -> int:
    """Return how many more slabs the basis needs when each step multiplies `width` slabs rather than one."""
    return _DEPTH * (width - 1)


def likely_slabs(dims: int, width: int) -> int:
    """Estimate how many slabs the basis has when the default tolerance is met."""
    needed = slabs_for(max(_LIKELY_COLUMNS_PER_DIM * dims, FIRST_CHECK)) + slabs_for_width(width)
    return width * math.ceil(needed / width)


@dataclass(frozen=True)
class StepSize:
    width: int  # slabs that a step multiplies
    capacity: int  # slabs in the basis before it is compressed


@dataclass(frozen=True)
class Goal:
    dims: int
    tolerance: float
    rows: int
    rows_with_cells: int
    step_sizes: dict[str, StepSize]  # by precision, as float64 takes twice the memory

    @property
    def slabs(self) -> int:
        return slabs_for(self.dims)


@dataclass(frozen=True)
class Spectrum:
    values: list[float]
    signs: list[int]
    accuracy: float


@dataclass
class TieSearch:
    """A search looks for further copies of a repeated singular value. One random slab finds at most SLAB of them."""

    value: float
    known_above: int  # values above it when the search began
    products_owed: int  # slabs to multiply before the search is over


@dataclass
class State:
    """The state is all that a checkpoint stores of the iteration, besides the basis and the projection's values."""

    dtype: str
    cycle: int = 0  # counts the times that the basis was replaced
    random_slabs: int = 0  # to draw, in all
    drawn: int = 0
    basis: list[Slab] = field(default_factory=list)
    multiplied: int = 0  # slabs; the rest are waiting
    directions: int | None = 0  # non-zero columns in the basis; unknown once it is compressed
    places: list[tuple[int, int]] = field(default_factory=list)  # of the projection's blocks
    next_check: int = 0
    norm: float = 0.0  # of the operator, at least
    calm: list[int] = field(default_factory=list)  # slabs that hardly overlapped the newest, if all were measured
    search: TieSearch | None = None
    accuracy: float | None = None  # at the last check
    answer: Spectrum | None = None  # once there is one, the basis is U

    @property
    def waiting(self) -> int:
        return len(self.basis) - self.multiplied


_NO_BLOCKS = np.zeros((0, SLAB, SLAB))
_NO_SKEW = np.zeros((0, 0))


class Lanczos:
    """The iteration is advanced by calling `step` until its state has an answer."""

    def __init__(self, goal: Goal, state: State, blocks: Array = _NO_BLOCKS, skew: Array = _NO_SKEW) -> None:
        self.goal = goal
        self.state = state
        self.blocks = blocks  # of the projection, at `state.places`
        self.skew = skew  # the last columns of QᵀQ - I

    @property
    def step_size(self) -> StepSize:
        return self.goal.step_sizes[self.state.dtype]

    @property
    def next_check(self) -> int:
        """Return how many slabs are multiplied before convergence is next checked."""
        columns = max(FIRST_CHECK, int(_COLUMNS_PER_DIM * self.goal.dims))
        soonest = columns // SLAB + slabs_for_width(self.step_size.width)
        return self.state.next_check or min(self.step_size.capacity, soonest)

    def step(self, space: Space) -> None:
        state = self.state
        state.random_slabs = max(state.random_slabs, self.step_size.width)
        if state.drawn < state.random_slabs:
            self._draw(space)
        elif state.waiting and state.multiplied < self.next_check:
            self._extend(space)
        else:
            self._assess(space)

    def _draw(self, space: Space) -> None:
        state = self.state
        count = min(self.step_size.width, state.random_slabs - state.drawn)
        floor = rounding_noise(state.dtype, math.sqrt(self.goal.rows))
        self._append(space, space.draw(state.drawn, count), Correction(), floor)
        state.drawn += count

    def _extend(self, space: Space) -> None:
        state = self.state
        first = state.multiplied
        stop = min(first + self.step_size.width, len(state.basis), self.step_size.capacity)
        product, column = space.multiply(state.basis[first:stop])
        if others := state.basis[stop:]:
            measured = space.measure(product, Correction(), others)
            column = np.vstack([column, measured.overlap])
        state.norm = max(state.norm, float(np.abs(column).max()))

        # In exact arithmetic the product overlaps only these slabs. The rest is rounding, which `_append` removes.
        earlier, above = self._above(first, stop)
        overlap = np.vstack([above, column])
        near = Correction(earlier + state.basis[first:], overlap)
        estimate = None
        if not others and self.skew.shape[1] >= len(overlap):
            drift = self._drift(overlap)
            size = np.abs(column.diagonal()).mean()  # near enough that of what is new in the product
            matters = overlap_sizes(drift, np.eye(len(column))) > rounding_noise(state.dtype, size) * _DRIFT_LEFT
            near = replace(near, drift=only_slabs(drift, matters))
            estimate = self._estimate(drift, near.basis, above, column)
        remainder = self._append(space, product, near, rounding_noise(state.dtype, state.norm), estimate)
        self._record(first, np.vstack([column, remainder]))
        state.multiplied = stop
        if state.search:
            state.search.products_owed -= stop - first

    def _above(self, first: int, stop: int) -> tuple[list[Slab], Array]:
        """Return the earlier slabs that the products of `first:stop` overlap, and by symmetry those overlaps."""
        found = dict(zip(self.state.places, self.blocks, strict=True))
        earlier = sorted({column for row, column in found if first <= row < stop})
        above = np.zeros((len(earlier), SLAB, stop - first, SLAB))
        for (index, column), row in itertools.product(enumerate(earlier), range(first, stop)):
            if (row, column) in found:
                above[index, :, row - first] = found[row, column].T
        return [self.state.basis[column] for column in earlier], above.reshape(-1, (stop - first) * SLAB)

    def _drift(self, overlap: Array) -> Array:
        """Predict a product's remaining overlap with the basis, once its overlap with the last slabs is removed.

        The operator magnifies the basis's slight loss of orthogonality, by a recurrence that Simon (1984) gives.
        Removing that while measuring saves a second pass over the basis. Whatever it misses is measured, so it need not
        be exact.
        """
        near, width = overlap.shape
        return projected_times(self.state.places, self.blocks, self.skew[:, -width:]) - self.skew[:, -near:] @ overlap

    def _estimate(self, drift: Array, near: Sequence[Slab], above: Array, column: Array) -> Estimate | None:
        """Choose the slabs for which the predicted drift can stand in for a measurement.

        Their overlaps were measured in the last step and will be again in the next, so an error grows for one step
        only. It grows by about the ratio of the operator's norm on the slab to the length of what is new in a product.
        """
        state = self.state
        older = [slab for slab in state.calm if state.basis[slab] not in near]
        if not older or not len(above) or rounding_noise(state.dtype, 1) > _NOISE_PER_TOLERANCE * self.goal.tolerance:
            return None
        length = np.linalg.norm(above, -2)  # the shortest that was new in the last step
        found = dict(zip(state.places, self.blocks, strict=True))
        norms = np.linalg.eigvalsh([found[slab, slab] for slab in older])[:, -1]
        is_used = np.zeros(len(state.basis), bool)
        is_used[older] = np.maximum(norms, np.linalg.norm(column, 2)) < _MOST_GROWTH * length
        return Estimate(drift, is_used, float(length) / 2) if is_used.any() else None

    def _measure(self, space: Space, slabs: list[Slab], correction: Correction, estimate: Estimate | None) -> Measured:
        basis = self.state.basis
        if estimate is None or correction.drift is None:
            return space.measure(slabs, correction, tuple(basis))
        rows = np.repeat(~estimate.is_used, SLAB)
        others = tuple(itertools.compress(basis, ~estimate.is_used))
        measured = space.measure(slabs, replace(correction, drift=correction.drift[rows]), others)
        if np.linalg.norm(measured.factors, -2) < estimate.shortest:
            return space.measure(measured.slabs, Correction(), tuple(basis))
        overlap = estimate.overlap.copy()
        overlap[rows] = measured.overlap
        return replace(measured, overlap=overlap)

    def _note_skew(self, left: Array) -> None:
        """Record the loss of orthogonality. `left` is the newest slabs' overlap with the slabs before them."""
        before, added = left.shape
        older = self.skew[:, -self.step_size.width * SLAB :] if len(self.skew) == before else np.zeros((before, 0))
        mirrored = left[before - older.shape[1] :].T
        self.skew = np.block([[older, left], [mirrored, np.zeros((added, added))]])

    def _record(self, first: int, columns: Array) -> None:
        """Add to the projection the columns from slab `first` on, whose rows begin at that slab too."""
        grid = columns.reshape(len(columns) // SLAB, SLAB, -1, SLAB).swapaxes(1, 2)
        lower = [(row, column) for row, column in np.ndindex(grid.shape[:2]) if row >= column]
        self.state.places += [(first + row, first + column) for row, column in lower]
        self.blocks = np.concatenate([self.blocks, [grid[place] for place in lower]])

    def _append(
        self, space: Space, slabs: list[Slab], correction: Correction, floor: float, estimate: Estimate | None = None
    ) -> Array:
        """Orthonormalise slabs against the basis and append them. Return B, where their remainder is the new Q B."""
        state = self.state
        basis = tuple(state.basis)
        remainder = np.eye(len(slabs) * SLAB)
        noise = rounding_noise(state.dtype, 1)
        is_calm = np.full(len(basis), estimate is None)
        while True:
            measured = self._measure(space, slabs, correction, estimate)
            whitening = whiten(measured.factors, measured.overlap, floor)
            sizes = overlap_sizes(measured.overlap, whitening.transform)
            is_small = sizes < _CALM_OVERLAP * noise
            is_calm &= is_small
            matters = sizes > noise
            if estimate:  # a small overlap is not worth reading a slab for
                matters &= ~(estimate.is_used & is_small)
            overlap = only_slabs(measured.overlap, matters)
            correction = Correction(basis, overlap, whitening.transform)
            remainder = whitening.inverse @ remainder
            slabs = measured.slabs
            floor, estimate = _SECOND_PASS_FLOOR, None
            if whitening.final:
                break
        state.calm = np.flatnonzero(is_calm).tolist()
        if added := slabs_for(whitening.rank):
            state.basis += space.keep(slabs, correction, added)
            self._note_skew((measured.overlap - overlap) @ whitening.transform[:, : added * SLAB])
        if state.directions is not None:
            state.directions += whitening.rank
        return remainder[: added * SLAB]

    def _assess(self, space: Space) -> None:
        """Solve the projected problem, and then finish, restart or choose when to check next."""
        state = self.state
        goal = self.goal
        capacity = self.step_size.capacity
        kept = min(state.multiplied, goal.slabs + (capacity - goal.slabs) // _KEPT_SPARE)
        projection = ProjectedMatrix(self.blocks, state.places, state.multiplied, len(state.basis), state.dtype)
        pairs = space.solve(projection, kept * SLAB)
        verdict = judge(pairs.values, pairs.residuals, goal.dims, goal.tolerance, state.dtype)
        state.accuracy = verdict.accuracy
        logger.info("within %.2g after %d columns", verdict.accuracy, state.multiplied * SLAB)
        if verdict.needs_float64:
            logger.info("starting again in float64, as the smallest value is too small for float32")
            self.state = State("float64", cycle=state.cycle + 1)
            self.blocks, self.skew = _NO_BLOCKS, _NO_SKEW
            return

        is_searching = state.waiting and self._products_owed > 0
        is_settled = verdict.converged and not is_searching and not self._search_for_ties(pairs, verdict)
        if is_settled or state.cycle > MOST_RESTARTS:
            self._finish(space, pairs, verdict)
            return
        if state.multiplied >= capacity:
            logger.info("compressing the basis to %d columns, as it is full", kept * SLAB)
            self._compress(space, pairs, kept)
        state.next_check = min(capacity, state.multiplied + self._products_to_next_check(verdict))

    @property
    def _products_owed(self) -> int:
        return self.state.search.products_owed if self.state.search else 0

    def _products_to_next_check(self, verdict: Convergence) -> int:
        e_folds = min(_MOST_E_FOLDS, math.log(verdict.accuracy / self.goal.tolerance))
        likely = math.ceil(_COLUMNS_PER_DIM_AND_E_FOLD * self.goal.dims * e_folds / SLAB)
        return max(1, likely, self._products_owed, self.state.waiting, self.state.multiplied // _CHECK_SPACING)

    def _search_for_ties(self, pairs: RitzPairs, verdict: Convergence) -> bool:
        """Ask for more random slabs if copies of a value may be missing, unless the last search found none."""
        state = self.state
        values = pairs.values[: self.goal.dims]
        if verdict.tie is None or state.directions == self.goal.rows_with_cells:
            return False
        if state.search and np.count_nonzero(values > state.search.value) <= state.search.known_above:
            return False
        added = min(state.random_slabs, self.goal.slabs)
        logger.info("drawing %d more random columns, as %d values are tied", added * SLAB, SLAB)
        state.random_slabs += added
        known_above = int(np.count_nonzero(values > verdict.tie))
        state.search = TieSearch(verdict.tie, known_above, verdict.depth * (state.waiting + added))
        return True

    def _compress(self, space: Space, pairs: RitzPairs, kept: int) -> None:
        """Do a thick restart: the best Ritz vectors replace the multiplied slabs, and the waiting slabs stay."""
        state = self.state
        rotated, _ = space.rotate(state.basis[: state.multiplied], pairs.vectors[:, : kept * SLAB], is_final=False)
        waiting = state.basis[state.multiplied :]
        diagonal = [np.diag(values) for values in pairs.values.reshape(kept, SLAB)]
        below = pairs.outside.reshape(len(waiting), SLAB, kept, SLAB).swapaxes(1, 2).reshape(-1, SLAB, SLAB)
        self.blocks = np.concatenate([diagonal, below])
        state.places = [(column, column) for column in range(kept)]
        state.places += [(kept + row, column) for row in range(len(waiting)) for column in range(kept)]
        state.basis = rotated + waiting
        state.multiplied = kept
        self.skew = _NO_SKEW
        state.directions = None
        state.cycle += 1

    def _finish(self, space: Space, pairs: RitzPairs, verdict: Convergence) -> None:
        state = self.state
        columns = slabs_for(verdict.rank) * SLAB
        state.basis, peaks = space.rotate(state.basis[: state.multiplied], pairs.vectors[:, :columns], is_final=True)
        signs = np.where(peaks < 0, -1, 1)[: verdict.rank]
        state.answer = Spectrum(np.sqrt(pairs.values[: verdict.rank]).tolist(), signs.tolist(), verdict.accuracy)
