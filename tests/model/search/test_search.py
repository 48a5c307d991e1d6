"""Searches give the same results from memory and from the store, singly and in batches, in blocks of any size."""

import os
import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallyvec.engine import machine
from tallyvec.kernels.arrays import unit_rows
from tallyvec.model.search import cosine, neighbors, ranking, rows
from tallyvec.store.arrays.dense import ZarrArray

A, B, C = "t0w1", "t0w2", "t3w4"


@pytest.fixture
def rows_read():
    """The number of rows in each read of a matrix."""
    sizes, read = [], ZarrArray.read

    def counting(array, *arguments, **options):
        found = read(array, *arguments, **options)
        sizes.extend([len(found)] * (found.ndim == 2))
        return found

    with mock.patch.object(ZarrArray, "read", counting):
        yield sizes


def memory_of(size):
    return mock.patch.object(machine, "available_memory", return_value=size)


def answers(model):
    return [
        *(model.most_similar(word, topn=100) for word in model.words[:3]),
        model.most_similar(A, clip_start=7, clip_end=33),
        model.analogy(A, B, C, method="3cosmul", restrict_vocab=42),
        model.most_similar_batch([A, C]),
        model.most_similar(A, topn=None).tolist(),
        model[[C, A, 0]].tolist(),
    ]


def test_vectors_are_held_from_the_second_search_if_they_fit(blocked, rows_read, monkeypatch):
    held, streamed = blocked.open(), blocked.open()
    size = len(held) * 13 * 4
    with memory_of(2 * size):
        for _ in range(2):
            rows_read.clear()
            held.most_similar(A)
            assert sum(rows_read) >= len(held)
    rows_read.clear()
    monkeypatch.setattr(cosine, "_NUMBERS_PER_THREAD", 100)
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    expected = answers(held)
    assert not rows_read
    monkeypatch.undo()
    with memory_of(2 * size - 2):
        assert answers(streamed) == expected
    assert sum(rows_read) > 3 * len(held)
    assert max(rows_read) < 10


def test_the_runs_memory_limits_what_is_held(blocked, rows_read, monkeypatch):
    model = blocked.open()
    monkeypatch.setattr(rows, "CACHE_SHARE", 1e-6)  # 1 kB of the run's 1 GB
    with memory_of(10**15):
        answers(model)
    assert sum(rows_read) > 3 * len(model)


def test_held_vectors_are_neither_changed_nor_pickled(blocked):
    model = blocked.open()
    expected = answers(model)
    model[A][:] = 0
    model[[A, C]][:] = 0
    assert answers(model) == expected
    assert model[A].tobytes() not in pickle.dumps(model)
    assert answers(pickle.loads(pickle.dumps(model))) == expected


@pytest.mark.parametrize(
    ("entry", "folder", "files", "prefix"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current"), ""),
        ("4:memory:/job", "memory/job", ("memory.limit_in_bytes", "memory.usage_in_bytes"), "total_"),
    ],
)
def test_available_memory_is_what_a_cgroup_has_left(project, entry, folder, files, prefix):
    project.write("proc/self/cgroup", entry)
    project.write(f"sys/fs/cgroup/{folder}/{files[0]}", str(10**12))
    project.write(f"sys/fs/cgroup/{folder}/{files[1]}", str(10**12 - 1000))
    project.write(f"sys/fs/cgroup/{folder}/memory.stat", f"{prefix}inactive_file 200\n{prefix}active_file 30\n")
    assert machine.available_memory(project.folder) == 1230


@pytest.mark.parametrize("space", ["vectors", "ppmi"])
def test_a_batch_answers_as_single_queries_do(blocked, space, monkeypatch):
    model = blocked.open()
    vector = model[C] if space == "vectors" else model.ppmi.row(C)
    queries = [*model.words[:6], [B, C, (A, -1)], vector, 3, A, A]
    monkeypatch.setattr(neighbors, "_QUERIES_PER_PRODUCT", 3)
    monkeypatch.setattr(neighbors, "_MOST_QUERIES_PER_PASS", 7)
    found = model.most_similar_batch(iter(queries), 4, restrict_vocab=50, space=space)
    assert found == [
        (query if isinstance(query, str) else place, rank, word, score)
        for place, query in enumerate(queries)
        for rank, (word, score) in enumerate(model.most_similar(query, topn=4, restrict_vocab=50, space=space), 1)
    ]
    assert model.most_similar_batch([]) == []


def test_a_batch_is_one_pass(blocked, rows_read, monkeypatch):
    model = blocked.open()
    monkeypatch.setattr(neighbors, "_QUERIES_PER_PRODUCT", 3)
    with memory_of(0):
        assert len(model.most_similar_batch(np.ones((20, 12)), 2)) == 40
    assert sum(rows_read) == len(model)


@given(
    signs=st.lists(st.tuples(st.integers(-1, 1), st.integers(-1, 1)), min_size=1, max_size=30),
    block=st.integers(1, 9),
    most=st.integers(1, 20),
    topn=st.integers(1, 12),
)
def test_ties_go_to_the_first_row_in_any_blocks(signs, block, most, topn):
    matrix = np.array(signs, np.float32)
    blocks = [(first, matrix[first : first + block]) for first in range(0, len(matrix), block)]
    with mock.patch.object(ranking, "_MOST_SCORES", most):
        best, scores = ranking.best_rows(blocks, np.eye(2, dtype=np.float32), lambda x: x, np.array([[0], [1]]), topn)
    for axis in (0, 1):
        ranked = sorted((-row[axis] / np.hypot(*row), n) for n, row in enumerate(signs) if any(row) and n != axis)
        assert best[axis][scores[axis] > -np.inf].tolist() == [n for _, n in ranked[:topn]]


@pytest.mark.parametrize(("block", "queries"), [(1000, 1), (1000, 20), (37, 1), (37, 20)])
def test_rows_that_only_rounding_tells_apart_have_one_order(block, queries, monkeypatch):
    monkeypatch.setattr(cosine, "_NUMBERS_PER_THREAD", 10_000)
    draw = np.random.default_rng(0)
    matrix = (draw.normal(size=301) + 1e-6 * draw.normal(size=(1000, 301))).astype(np.float32)
    units = unit_rows(matrix[:queries] + draw.normal(size=(queries, 301))).astype(np.float32)
    found = ranking.Ranking(np.zeros((queries, 0), np.int64), 10, np.float32)
    for each in cosine.with_lengths((first, matrix[first : first + block]) for first in range(0, 1000, block)):
        found.add_cosines(each, units)
    [whole] = cosine.with_lengths([(0, matrix)])
    for unit, best, scores in zip(units, *found.result(), strict=True):
        one_by_one = np.array([np.vecdot(row, unit) for row in matrix]) / whole.lengths
        assert best.tolist() == np.argsort(-one_by_one, kind="stable")[:10].tolist()
        assert scores.tolist() == one_by_one[best].tolist()
