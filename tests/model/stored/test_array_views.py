"""Stored matrices behave as arrays do, whether their rows are cached in memory or not."""

import numpy as np
import pytest

from helpers import small_blocks, topic_corpus
from tallyvec.model.stored import context_vectors
from tallyvec.model.stored.arrays import DenseView


@pytest.mark.parametrize(
    "key",
    [3, -1, slice(5, 60), slice(None, None, -7), [70, 2, 2], (4, 1), (slice(3), [0, 2]), ([1, 50], [0, 3]), (..., 1)],
)
def test_a_view_is_indexed_as_a_numpy_array_is(blocked, key):
    for view in (blocked.model.vectors, blocked.model.v):
        np.testing.assert_allclose(view[key], np.asarray(view)[key], atol=1e-7)


def test_views_become_dask_arrays(blocked, project):
    assert (blocked.model.vectors.to_dask().compute() == np.asarray(blocked.model.vectors)).all()
    project.write("corpus/a.txt", topic_corpus(topics=2, lines=40))
    with small_blocks(3):
        counts = project.count().counts
    assert counts.to_dask().npartitions > 1
    assert (counts.to_dask().compute() != counts.to_scipy()).nnz == 0


@pytest.mark.parametrize("rows_that_fit", [0, 18, 100])
def test_context_vectors_are_the_same_however_few_fit_in_memory(rows_that_fit, monkeypatch):
    draw = np.random.default_rng(0)
    vectors = draw.random((40, 6), np.float32)
    monkeypatch.setattr(context_vectors, "cache_budget", lambda _: vectors[0].nbytes * rows_that_fit)
    monkeypatch.setattr(context_vectors, "SPARE_BYTES", 1)
    monkeypatch.setattr(context_vectors, "_MAPPED_BYTES", vectors[:5].nbytes)
    cache = context_vectors.ContextVectorCache(
        DenseView(vectors.shape, 7, lambda start, stop: vectors[start:stop]), None
    )
    for _ in range(4):
        windows = draw.integers(len(vectors), size=(9, 4))
        found = [(keys, rows[ids]) for keys, ids, rows in cache.for_windows(np.arange(9), windows)]
        keys, rows = map(np.concatenate, zip(*found, strict=True))
        assert keys.tolist() == list(range(9))
        np.testing.assert_array_equal(rows, vectors[windows])
