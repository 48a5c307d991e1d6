"""Runs that start from a co-occurrence matrix."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import oracle
import tallyvec
from helpers import Project, results, topic_corpus
from tallyvec.api import planning, upkeep
from tallyvec.config.file import load_config
from tallyvec.stages import imported
from tallyvec.store.folder import Store

GLOVE = np.dtype("i4,i4,f8")


def importing(project, counts, words):
    project.settings = {"corpus.counts": str(counts), "corpus.words": str(words), "output": "out", "svd.dims": 6}
    return project


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """Runs on one text, with a symmetric window and with one that is not."""
    models = {}
    for window in ((5, 5), (3, 1)):
        project = Project(tmp_path_factory.mktemp("original"))
        project.write("corpus/a.txt", topic_corpus(lines=300))
        models[window] = project.run({"svd.dims": 6, "count.window": window})
    return models


@pytest.mark.parametrize(
    ("name", "kind", "window"), [("c.npz", "npz", (3, 1)), ("c.mtx.gz", "mtx", (5, 5)), ("c.bin", "glove", (3, 1))]
)
def test_an_export_comes_back_to_the_bit(originals, project, monkeypatch, name, kind, window):
    original = originals[window]
    importing(project, *original.export(project.folder / name, kind))
    stages = planning.plan(load_config(project.config()), None)["stages"]
    assert [stage["name"] for stage in stages[:2]] == ["vocab", "count"]
    monkeypatch.setattr(imported, "_MOST_CELLS_A_TASK", 300)
    model = project.run()
    assert results(model) == results(original)
    assert model.collocates("t0w0") == original.collocates("t0w0")
    with pytest.raises(tallyvec.UnknownWordError, match="Near spellings"):
        model["t0w00"]

    upkeep.clean(Store(str(project.output)))
    assert not project.stored("cells/**/*")
    project.run({"ppmi.shift": 2})
    assert list(project.computed) == ["ppmi", "svd", "vectors"]


@pytest.mark.parametrize(
    ("size", "mirrored", "cells_a_task"), [(1, False, 1), (3, True, 1), (40, False, 9), (30, True, 3)]
)
def test_shuffled_and_repeated_cells_are_summed(project, monkeypatch, size, mirrored, cells_a_task):
    rng = np.random.default_rng(size)
    values = rng.choice([1.0, 0.2, 1 / 3, *10 ** rng.uniform(-3, 4, 5)], size)
    cells = list(zip(*rng.integers(1, 6, (2, size)), values, strict=True))
    cells = cells + [(column, row, value) for row, column, value in cells] if mirrored else cells
    expected = np.zeros((5, 5))
    for row, column, value in cells:
        expected[row - 1, column - 1] += value
    monkeypatch.setattr(imported, "_MOST_CELLS_A_TASK", cells_a_task)
    project.write("c.bin", np.array(cells, GLOVE).tobytes())
    project.write("words.txt", "a 9\nb 7\nc 5\nd 3\ne 1\n")
    model = importing(project, "c.bin", "words.txt").run(until="ppmi")
    np.testing.assert_allclose(model.counts.to_scipy().toarray(), expected, rtol=1e-8)
    np.testing.assert_allclose(model.ppmi.to_scipy().toarray(), oracle.ppmi(expected, model.word_counts), atol=1e-5)


@pytest.fixture
def bare(project):
    """A project with a matrix that has no word counts."""
    project.write("words.txt", "Seoul\nb\nc\n")
    project.matrix = np.array([[0, 4, 1], [4, 0, 2], [1, 2, 0.0]])
    scipy.sparse.save_npz(project.folder / "c.npz", scipy.sparse.csr_array(project.matrix))
    return importing(project, "c.npz", "words.txt")


def test_without_word_counts(bare):
    model = bare.run({"ppmi.downsample": None}, until="ppmi")
    assert model.ppmi.row("Seoul") == pytest.approx(oracle.ppmi(bare.matrix, np.ones(3), downsample=None)[0])
    with pytest.warns(tallyvec.TallyvecWarning, match="row sums stand in"):
        assert bare.run(until="ppmi").word_counts.tolist() == [5, 6, 3]
    for setting in ({"ppmi.marginals": "tokens"}, {"ppmi.downsample": 1e-4}):
        with pytest.raises(tallyvec.ConfigError, match="needs the words' frequencies"):
            bare.run(setting)


@pytest.mark.parametrize(
    "setting",
    [{"count.window": 2}, {"tokenize.lowercase": False}, {"vocab.min_count": 5}, {"corpus.document": "file"}],
)
def test_a_setting_that_needs_the_text_is_refused(bare, setting):
    with pytest.raises(tallyvec.ConfigError, match=f"{next(iter(setting))} needs the text"):
        bare.run(setting)


def test_row_sums_stand_in_at_any_scale_and_are_never_exported(bare):
    assert bare.count().collocates("b", "t-score")[0].count == 4  # whole counts, so no warning
    scipy.sparse.save_npz(bare.folder / "c.npz", scipy.sparse.csr_array(bare.matrix / 1000))
    model = bare.count()
    assert model.word_counts / model.word_counts.sum() == pytest.approx(np.array([5, 6, 3]) / 14)
    assert "word_counts" not in np.load(model.export(bare.folder / "again.npz")[0])


def test_a_preset_gives_its_later_settings(bare):
    assert bare.run({"preset": "textbook"}, until="ppmi").config["ppmi"]["downsample"] is None


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.diag([1, -1, 1]), r"c\.npz.*is -1"),
        (np.zeros((3, 3)), r"c\.npz holds no count"),
        (np.diag([1e30, 1, 1]), r"c\.npz: the counts sum to over"),
    ],
)
def test_a_bad_matrix_is_refused(bare, matrix, message):
    scipy.sparse.save_npz(bare.folder / "c.npz", scipy.sparse.csr_array(matrix))
    with pytest.raises(tallyvec.InputError, match=message):
        bare.count()


def test_counts_that_lose_digits_get_a_warning(bare):
    scipy.io.mmwrite(bare.folder / "c.mtx", scipy.sparse.coo_array(np.diag([1e15, 1e-9, 1])))
    with pytest.warns(tallyvec.TallyvecWarning, match="range so widely"):
        bare.count({"corpus.counts": "c.mtx"})


def test_a_changed_matrix_is_read_again(bare):
    bare.count()
    scipy.sparse.save_npz(bare.folder / "c.npz", scipy.sparse.csr_array(2 * bare.matrix))
    assert bare.count().counts.row("Seoul").tolist() == [0, 8, 2]
