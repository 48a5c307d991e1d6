"""Searches from memory and from the store, batches, and how results and models show in a notebook."""

import pickle
import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallyvec
from helpers import DATA, Project, constants, topic_corpus
from tallyvec.engine.machine import available_memory
from tallyvec.model.search.cosine import best_rows
from tallyvec.store.arrays import ZarrArray

A, B, C = "t0w1", "t0w2", "t3w4"


@pytest.fixture(scope="module")
def blocked(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("search"))
    project.write("corpus/a.txt", topic_corpus() + "hermit\n")
    with constants({"store.arrays.CHUNK_BYTES": 256}):
        project.run({"svd.dims": 12, "compute.memory": "1GB", "name": "<b>&"})
    return project


@pytest.fixture
def rows_read():
    """The rows of each read of a matrix."""
    sizes, read = [], ZarrArray.read

    def counting(array, *arguments, **options):
        rows = read(array, *arguments, **options)
        sizes.extend([len(rows)] * (rows.ndim == 2))
        return rows

    with mock.patch.object(ZarrArray, "read", counting):
        yield sizes


def memory_of(size):
    return constants({"engine.machine.available_memory": lambda: size})


def answers(model):
    return [
        *(model.most_similar(word, topn=100) for word in model.words[:5]),
        model.most_similar(A, clip_start=7, clip_end=33),
        model.analogy(A, B, C, method="3cosmul", restrict_vocab=42),
        model.most_similar_batch([A, C]),
        model[[C, A, 0]].tolist(),
    ]


def test_vectors_are_held_from_the_second_search_if_they_fit(blocked, rows_read):
    held, streamed = blocked.open(), blocked.open()
    size = len(held) * 13 * 4
    with memory_of(2 * size):
        held.most_similar(A)
        assert not held._space().rows._cache
        held.most_similar(A)
    rows_read.clear()
    with constants({"model.search.cosine._BLOCKS_PER_THREAD": 1}), mock.patch("os.cpu_count", return_value=3):
        expected = answers(held)
    assert not rows_read
    with memory_of(2 * size - 2):
        assert answers(streamed) == expected
    assert sum(rows_read) > 5 * len(held)
    assert max(rows_read) < 10


def test_the_runs_memory_limits_what_is_held(blocked, rows_read):
    model = blocked.open()
    with memory_of(10**15), constants({"model.search.rows.CACHE_SHARE": 1e-6}):  # 1 kB of the run's 1 GB
        answers(model)
    assert sum(rows_read) > 5 * len(model)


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
    assert available_memory(project.folder) == 1230


@pytest.mark.parametrize("space", ["vectors", "ppmi"])
def test_a_batch_answers_as_single_queries_do(blocked, space):
    model = blocked.open()
    vector = model[C] if space == "vectors" else model.ppmi.row(C)
    queries = [*model.words[:6], [B, C, (A, -1)], vector, 3, A, A]
    with constants({"model.search.neighbors._QUERIES_PER_PRODUCT": 3, "model.search.neighbors._MOST_QUERIES_PER_PASS": 7}):
        found = model.most_similar_batch(iter(queries), 4, restrict_vocab=50, space=space)
    assert found == [
        (query if isinstance(query, str) else place, rank, word, pytest.approx(score, abs=1e-6))
        for place, query in enumerate(queries)
        for rank, (word, score) in enumerate(model.most_similar(query, topn=4, restrict_vocab=50, space=space), 1)
    ]
    assert model.most_similar_batch([]) == []


def test_a_batch_is_one_pass(blocked, rows_read):
    model = blocked.open()
    with memory_of(0), constants({"model.search.neighbors._QUERIES_PER_PRODUCT": 3}):
        assert len(model.most_similar_batch(np.ones((20, 12)), 2)) == 40
    assert sum(rows_read) == len(model)


@given(
    signs=st.lists(st.tuples(st.integers(-1, 1), st.integers(-1, 1)), min_size=1, max_size=30),
    block=st.integers(1, 9),
    most=st.integers(1, 20),
    fewest=st.integers(1, 20),
    topn=st.integers(1, 12),
)
def test_ties_go_to_the_first_row_in_any_blocks(signs, block, most, fewest, topn):
    rows = np.array(signs, np.float32)
    blocks = [(first, rows[first : first + block]) for first in range(0, len(rows), block)]
    sizes = {"_MOST_SCORES": most, "_FEWEST_SCORES": fewest, "_ONE_THREAD_NUMBERS": 6}
    with constants({f"model.search.cosine.{name}": size for name, size in sizes.items()}):
        best, scores = best_rows(blocks, np.eye(2, dtype=np.float32), lambda x: x, np.array([[0], [1]]), topn)
    for axis in (0, 1):
        ranked = sorted((-row[axis] / np.hypot(*row), n) for n, row in enumerate(signs) if any(row) and n != axis)
        assert best[axis][scores[axis] > -np.inf].tolist() == [n for _, n in ranked[:topn]]


def test_rare_words_are_found_before_and_after_they_get_a_dict(blocked):
    with constants({"model.stored.vocabulary.INDEXED": 5, "model.stored.vocabulary._MOST_SEARCHES": 20}):
        model = blocked.open()
        assert [model.get_index(word) for word in model.words] == list(range(len(model)))
        assert "t0" not in model


def test_rows_go_into_a_data_frame(blocked):
    model = blocked.open()
    found = model.most_similar(A)
    plain = [(word, score) for word, score in found]
    assert (found, repr(found)) == (plain, repr(plain))
    assert list(pd.DataFrame(found)) == list(pd.DataFrame(model.analogy(A, B, C))) == ["word", "score"]
    assert list(pd.DataFrame(model.collocates(A))) == ["word", "score", "count", "expected"]
    assert list(pd.DataFrame(model.most_similar_batch(pd.Series([A])))) == ["query", "rank", "word", "score"]


def test_a_model_shows_itself_without_reading_an_array(blocked):
    model = blocked.open()
    with mock.patch.object(ZarrArray, "open", side_effect=AssertionError):
        line, table = repr(model), model._repr_html_()
    assert f"{len(model)} words, 12 dimensions, {model.summary['tokens']:,} tokens, up to vectors" in line
    assert "&lt;b&gt;&amp;" in table
    assert "<b>" not in table


def test_partial_imported_and_deleted_runs_show_themselves(project):
    project.write("corpus/a.txt", "a b c a")
    assert repr(project.run(until="tokenize")).endswith(", 4 tokens, up to tokenize>")
    counts, words = project.count().export(project.folder / "counts.npz", "npz")
    project.settings = {"corpus.counts": str(counts), "corpus.words": str(words), "output": "out"}
    imported = project.count()
    assert repr(imported).endswith(", 3 words, up to reduce>")
    assert "counted pairs" in imported._repr_html_()
    assert "window" not in imported._repr_html_()
    deleted = project.open()
    shutil.rmtree(project.output)
    assert "reduce" in deleted._repr_html_()


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_folder_shows_itself(version, tmp_path):
    shutil.unpack_archive(DATA / f"format-{version}.zip", tmp_path)
    model = tallyvec.open(tmp_path)
    assert "7 words" in repr(model)
    assert "count.window" in model._repr_html_()
