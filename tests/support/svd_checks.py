"""Corpora, layouts and checks that the SVD's tests share."""

import contextlib
import random
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from helpers import small_blocks
from tallyvec.linalg.lanczos import blocks, iteration, solver, space
from tallyvec.stages.svd import stage


def in_float32():
    """Make the SVD of a small matrix use float32, as that of a large one does."""
    return mock.patch.object(blocks, "SMALL_MATRIX", 0)


def in_several_lanes():
    """Make the SVD of a small matrix worth sharing among workers."""
    return mock.patch.object(blocks, "_CELLS_WORTH_A_TASK", 1000)


@contextlib.contextmanager
def with_restarts(slabs):
    """Limit the basis to so many slabs."""
    with mock.patch.object(iteration, "FIRST_CHECK", 32), mock.patch.object(blocks, "_capacity", lambda *_: slabs):
        yield


def saving_every(seconds):
    return mock.patch.multiple(solver, SOONEST_SAVE=seconds, LATEST_SAVE=seconds)


def random_corpus(words, lines, seed=0):
    draw = random.Random(seed)
    return "".join(
        " ".join(f"w{int(words * draw.random() ** 2)}" for _ in range(draw.randint(1, 7))) + "\n" for _ in range(lines)
    )


@threadpool_limits.wrap(1)  # BLAS's threads crawl on cores that other tests use
def check_against_numpy(model, dims, tolerance):
    matrix, values, u = model.ppmi.to_scipy().toarray(), model.singular_values, np.asarray(model.u, np.float64)
    exact = np.linalg.svd(matrix, compute_uv=False)
    assert len(values) == min(dims, (exact > 1e-6 * exact[0]).sum())
    assert np.abs(values / exact[: len(values)] - 1).max() <= model.summary["accuracy"] <= tolerance
    np.testing.assert_allclose(u.T @ u, np.eye(len(values)), atol=1e-5)
    assert (
        np.linalg.norm(matrix @ (matrix.T @ u) - u * values**2, axis=0)
        <= 2 * tolerance * values**2 + 1e-6 * exact[0] ** 2
    ).all()
    assert (u[np.abs(u).argmax(axis=0), np.arange(len(values))] > 0).all()
    assert not u[~matrix.any(axis=1)].any()


@contextlib.contextmanager
def layout(width, groups=1, streamed=False):
    def choose(shape, allowance):
        cut = blocks.cut(shape, allowance, width, groups)
        return blocks.streamed(shape, cut, allowance.memory) if streamed else cut

    chosen = mock.patch.object(stage, "choose_blocks", choose)
    with chosen, mock.patch.object(space, "FAN_IN", 2), in_float32(), small_blocks(200):
        yield
