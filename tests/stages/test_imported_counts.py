"""Runs that start from a co-occurrence matrix."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import oracle
import tallyvec
from helpers import Project, constants, results, temporary_project, topic_corpus
from tallyvec.api import planning, upkeep
from tallyvec.config.file import load_config
from tallyvec.store.folder import Store

GLOVE = np.dtype("i4,i4,f8")


def importing(project, counts, words):
    project.settings = {"corpus.counts": str(counts), "corpus.words": str(words), "output": "out", "svd.dims": 6}
    return project


@pytest.fixture(scope="module", params=[[5, 5], [3, 1]])
def original(tmp_path_factory, request):
    project = Project(tmp_path_factory.mktemp("original"))
    project.write("corpus/a.txt", topic_corpus())
    return project.run({"svd.dims": 6, "count.window": request.param})


@pytest.mark.parametrize(("name", "kind"), [("c.npz", "npz"), ("c.mtx.gz", "mtx"), ("c.bin", "glove")])
def test_an_export_comes_back_to_the_bit(original, project, name, kind):
    importing(project, *original.export(project.folder / name, kind))
    assert [row["name"] for row in planning.plan(load_config(project.config()), None)["stages"]][:2] == [
        "vocab",
        "count",
    ]
    with constants({"stages.imported.LARGEST_PIECE": 40}):
        model = project.run()
    assert results(model) == results(original)
    assert model.collocates("t0w0") == original.collocates("t0w0")
    with pytest.raises(tallyvec.UnknownWordError, match="Near spellings"):
        model["t0w00"]

    upkeep.clean(Store(str(project.output)))
    assert not project.stored("cells/**/*")
    project.run({"ppmi.shift": 2})
    assert list(project.computed) == ["ppmi", "svd", "vectors"]


values = st.floats(1e-3, 1e4) | st.sampled_from([1.0, 0.2, 1 / 3])


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5), values), min_size=1), st.booleans(), st.integers(1, 9))
def test_shuffled_and_repeated_cells_are_summed(cells, mirrored, piece):
    cells = cells + [(column, row, value) for row, column, value in cells] if mirrored else cells
    expected = np.zeros((5, 5))
    for row, column, value in cells:
        expected[row - 1, column - 1] += value
    with temporary_project() as project, constants({"stages.imported.LARGEST_PIECE": piece}):
        project.write("c.bin", np.array(cells, GLOVE).tobytes())
        project.write("words.txt", "a 9\nb 7\nc 5\nd 3\ne 1\n")
        model = importing(project, "c.bin", "words.txt").run(until="ppmi")
        np.testing.assert_allclose(model.counts.to_scipy().toarray(), expected, rtol=1e-8)
        np.testing.assert_allclose(model.ppmi.to_scipy().toarray(), oracle.ppmi(expected, model.word_counts), atol=1e-5)


@pytest.fixture
def bare(project):
    """Somebody's matrix, with no word counts."""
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
        (np.ones((3, 4)), r"c\.npz.*3.*4"),
        (np.ones((4, 4)), r"c\.npz.*4.*3 words"),
        (np.diag([1, -1, 1]), r"c\.npz.*is -1"),
        (np.diag([1, np.nan, 1]), r"c\.npz.*is nan"),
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
