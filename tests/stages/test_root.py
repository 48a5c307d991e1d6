"""`ppmi.transform: root` follows its definition."""

import numpy as np
import pytest

import oracle
from helpers import Project, topic_corpus
from run_folders import command
from tallyvec import ConfigError, InputError
from tallyvec.stages import ppmi
from tallyvec.store.arrays import matrices

ROOT = {"ppmi.transform": "root"}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("root"))
    project.write("corpus/a.txt", topic_corpus(3, 8, 120) + "hermit\n")
    project.settings |= ROOT | {"svd.dims": 5}
    return project


@pytest.mark.parametrize("window", [[5, 5], [2, 0]])
@pytest.mark.parametrize("settings", [{}, {"smoothing": 0.75, "downsample": 0.03}, {"marginals": "tokens"}])
def test_cells_values_and_working_follow_the_definition(corpus, window, settings, monkeypatch):
    monkeypatch.setattr(ppmi, "BAND_CELLS", 100)
    monkeypatch.setattr(matrices, "SCAN_CELLS", 40)
    model = corpus.run({"count.window": window} | {f"ppmi.{key}": value for key, value in settings.items()})
    expected = oracle.root(model.counts.to_scipy().toarray(), model.word_counts, **settings)
    found = model.ppmi.to_scipy().toarray()
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert np.array_equal(found, found.T) == (window == [5, 5] and "smoothing" not in settings)
    np.testing.assert_allclose(model.singular_values, np.linalg.svd(expected, compute_uv=False)[:5], rtol=1e-5)

    i, j = map(model.words.index, ("t0w1", "the"))
    working = model.pair("t0w1", "the")
    assert working["transform"] == "root"
    assert (working["ppmi"], working["adjusted"]["root"]) == pytest.approx((expected[i, j],) * 2)
    assert model.pair("hermit", "the")["adjusted"]["root"] == 0
    cosine = oracle.unit(expected[i]) @ oracle.unit(expected[j])
    assert model.similarity("t0w1", "the", space="ppmi") == pytest.approx(cosine, rel=1e-5)


def test_the_pair_command_shows_the_root(corpus):
    model = corpus.run()
    shown = command("pair", corpus.output, "t0w1", "the").stdout
    [line] = [line for line in shown.splitlines() if line.startswith("root =")]
    counts = model.counts.to_scipy().toarray()
    i, j = map(model.words.index, ("t0w1", "the"))
    expected = [oracle.root(counts, model.word_counts, downsample=t)[i, j] for t in (None, 1e-4)]
    assert [float(value) for value in line.split()[-2:]] == pytest.approx(expected, abs=1e-3)
    assert "PMI" not in shown
    assert "shift" not in shown


def test_a_shift_is_refused(corpus):
    with pytest.raises(ConfigError, match="transform: root takes none"):
        corpus.run({"ppmi.shift": 5})


def test_an_empty_matrix_is_explained(project):
    project.write("corpus/a.txt", "a\nb\n")
    with pytest.raises(InputError, match=r"no two words occur together\. Add text, or"):
        project.run(ROOT)
