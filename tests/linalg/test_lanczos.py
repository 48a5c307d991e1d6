"""The iteration by itself, on a dense matrix in memory."""

from unittest import mock

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tallyvec.kernels.arrays import SLAB
from tallyvec.linalg.lanczos import iteration
from tallyvec.linalg.lanczos.iteration import Goal, Lanczos, Measured, State, StepSize
from tallyvec.linalg.lanczos.small_matrices import extremes, gram_factor, random_rows, ritz_pairs


class InMemory:
    solve = staticmethod(ritz_pairs)

    def __init__(self, matrix):
        self.matrix = matrix
        self.slabs = {}
        self.measured = 0  # slabs of the basis

    def hold(self, rows):
        self.slabs[name := str(len(self.slabs))] = rows
        return name

    def joined(self, names):
        return np.hstack([np.zeros((len(self.matrix), 0)), *(self.slabs[name] for name in names)])

    def hold_all(self, columns):
        return [self.hold(slab) for slab in np.hsplit(columns, columns.shape[1] // SLAB)]

    def draw(self, first, count):
        return [self.hold(random_rows(0, number, 0, len(self.matrix))) for number in range(first, first + count)]

    def multiply(self, slabs):
        inner = self.matrix.T @ self.joined(slabs)
        return self.hold_all(self.matrix @ inner), inner.T @ inner

    def corrected(self, slabs, correction):
        rows = self.joined(slabs)
        if correction.basis:
            rows = rows - self.joined(correction.basis) @ correction.overlap
        return rows if correction.transform is None else rows @ correction.transform

    def keep(self, slabs, correction, count):
        return self.hold_all(self.corrected(slabs, correction))[:count]

    def measure(self, slabs, correction, basis):
        self.measured += len(basis)
        rows = self.corrected(slabs, correction)
        if correction.drift is not None:
            rows = rows - self.joined(basis) @ correction.drift
        return Measured(self.hold_all(rows), gram_factor([rows]), self.joined(basis).T @ rows)

    def rotate(self, basis, vectors, is_final):
        rotated = self.joined(basis) @ vectors
        return self.hold_all(rotated), extremes(rotated)


SIZE = 700
LEFT, RIGHT = (np.linalg.qr(np.random.default_rng(seed).normal(size=(SIZE, SIZE)))[0] for seed in (0, 1))
SPECTRA = {
    "flat": np.linspace(1, 0.8, SIZE),
    "tied": np.repeat([3, 2, 1, 0.5], [10, 110, 80, 500]),
    "rank-deficient": np.pad(np.linspace(5, 1, 50), (0, SIZE - 50)),
}


def solve(values, dims, tolerance, sizes):
    space = InMemory(LEFT * values @ RIGHT.T)
    lanczos = Lanczos(Goal(dims, tolerance, SIZE, SIZE, {"float64": sizes}), State("float64"))
    with threadpool_limits(1):  # BLAS's threads crawl on cores that other tests use
        while lanczos.state.answer is None:
            lanczos.step(space)
    return lanczos.state, space.joined(lanczos.state.basis)


@pytest.mark.parametrize("sizes", [StepSize(1, 6), StepSize(1, 30), StepSize(3, 8), StepSize(3, 30)], ids=str)
def test_the_iteration_finds_a_known_spectrum(sizes):
    values = 1 / np.sqrt(np.arange(1, SIZE + 1))
    state, u = solve(values, 40, 1e-5, sizes)
    assert state.answer.values == pytest.approx(values[:40], rel=1e-5)
    assert np.abs(u.T @ LEFT).diagonal()[:40] == pytest.approx(1, abs=1e-3)
    assert (state.cycle > 0) == (sizes.capacity < 30)


@pytest.mark.parametrize("sizes", [StepSize(1, 14), StepSize(2, 14), StepSize(4, 24)], ids=str)
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_the_stated_accuracy_is_true_at_any_width(spectrum, sizes):
    values = SPECTRA[spectrum]
    state, u = solve(values, 128, 0.003, sizes)
    found = np.array(state.answer.values)
    assert len(found) == min(128, np.count_nonzero(values))
    assert np.abs(found / values[: len(found)] - 1).max() <= state.answer.accuracy <= 0.003
    np.testing.assert_allclose((u.T @ u)[: len(found), : len(found)], np.eye(len(found)), atol=1e-8)


def grow_basis(values, width):
    """Return the basis as it is before the final rotation, and how many slabs were measured on the way."""
    space = InMemory(LEFT * values @ RIGHT.T)
    lanczos = Lanczos(Goal(128, 1e-4, SIZE, SIZE, {"float64": StepSize(width, 30)}), State("float64"))
    with threadpool_limits(1):
        while lanczos.state.answer is None:
            basis = list(lanczos.state.basis)
            lanczos.step(space)
    columns = space.joined(basis)
    return columns[:, columns.any(axis=0)], space.measured


SLOW_DECAY = np.sqrt(np.linspace(1, 0, SIZE) + 20 / np.arange(1, SIZE + 1) ** 2)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("values", [SLOW_DECAY, SLOW_DECAY.clip(SLOW_DECAY[300])], ids=["slow decay", "flat tail"])
def test_the_basis_stays_orthonormal_where_overlaps_are_estimated(values, width):
    basis, _ = grow_basis(values, width)
    assert np.abs(basis.T @ basis - np.eye(basis.shape[1])).max() < 200 * np.finfo(float).eps


def test_estimates_spare_reading_the_basis():
    with mock.patch.object(iteration, "_MOST_GROWTH", 0):
        _, without_estimates = grow_basis(SLOW_DECAY, 1)
    assert grow_basis(SLOW_DECAY, 1)[1] < 0.9 * without_estimates
