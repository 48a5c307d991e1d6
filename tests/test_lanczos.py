"""The iteration by itself, on a dense matrix in memory."""

import numpy as np
import pytest

from tallyvec.kernels.arrays import SLAB
from tallyvec.kernels.lanczos import extremes, gram_factor, random_rows, ritz_pairs
from tallyvec.stages.svd.iteration import Goal, Lanczos, Measured, State


class InMemory:
    solve = staticmethod(ritz_pairs)

    def __init__(self, matrix):
        self.matrix = matrix
        self.slabs = {}

    def hold(self, rows):
        self.slabs[name := str(len(self.slabs))] = rows
        return name

    def joined(self, names):
        return np.hstack([np.zeros((len(self.matrix), 0)), *(self.slabs[name] for name in names)])

    def draw(self, number):
        return self.hold(random_rows(0, number, 0, len(self.matrix)))

    def multiply(self, slab, near):
        product = self.matrix @ (self.matrix.T @ self.slabs[slab])
        return self.hold(product), self.joined(near).T @ product

    def keep(self, slab, correction):
        rows = self.slabs[slab]
        if correction.overlap is not None:
            rows = rows - self.joined(correction.basis) @ correction.overlap
        return self.hold(rows if correction.transform is None else rows @ correction.transform)

    def measure(self, slab, correction, basis):
        rows = self.slabs[name := self.keep(slab, correction)]
        return Measured(name, gram_factor(rows), self.joined(basis).T @ rows)

    def rotate(self, basis, vectors):
        rotated = self.joined(basis) @ vectors
        return [self.hold(slab) for slab in np.hsplit(rotated, rotated.shape[1] // SLAB)], extremes(rotated)


@pytest.mark.parametrize("capacity", [6, 30])
def test_the_iteration_finds_a_known_spectrum(capacity):
    values = 1 / np.sqrt(np.arange(1, 701))
    left, right = (np.linalg.qr(np.random.default_rng(seed).normal(size=(700, 700)))[0] for seed in (0, 1))
    space = InMemory(left * values @ right.T)
    lanczos = Lanczos(Goal(40, 1e-5, 700, 700, capacity), State("float64"))
    while lanczos.state.answer is None:
        lanczos.step(space)
    assert lanczos.state.answer.values == pytest.approx(values[:40], rel=1e-5)
    assert np.abs(space.joined(lanczos.state.basis).T @ left).diagonal()[:40] == pytest.approx(1, abs=1e-3)
    assert (lanczos.state.cycle > 0) == (capacity == 6)
