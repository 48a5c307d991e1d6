"""`vectors.subword_method: ridge`, against the exact regression."""

import contextlib
import shutil
import tracemalloc
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
import xarray
from hypothesis import given
from hypothesis import strategies as st

import oracle
import tallyvec
from helpers import Project, dying_at, topic_corpus
from tallyvec import ConfigError, TallyvecWarning, UnknownWordError
from tallyvec.api import planning
from tallyvec.config.file import load_config
from tallyvec.engine.budget import Allowance
from tallyvec.kernels import ridge
from tallyvec.kernels.arrays import Band
from tallyvec.linalg import dense
from tallyvec.sizes import MB
from tallyvec.stages.vectors import ngram_matrix
from tallyvec.stages.vectors import ridge as ridge_tasks
from tallyvec.stages.vectors.ridge import solver_memory, solver_width
from tallyvec.store.arrays import dense as arrays
from tallyvec.store.arrays import matrices

QUALITY = {"preset": "quality"}


@contextlib.contextmanager
def row_blocks():
    with mock.patch.object(arrays, "CHUNK_BYTES", 4000), mock.patch.object(dense, "DENSE_BLOCK", 5000):
        yield


@contextlib.contextmanager
def many_blocks():
    """Solve four columns at a time, and read the n-grams from the store in many small bands."""
    with (
        mock.patch.multiple(ngram_matrix, LARGEST_BAND=60_000, _BATCH_TEXT=90),
        mock.patch.multiple(ridge_tasks, SLAB=4, CELL_BYTES=10**9),
        mock.patch.object(matrices, "SCAN_CELLS", 100),
    ):
        yield


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """`bananaw0` is very frequent, `bananaw77` and `hermit` have no contexts, and `the` shares no n-gram."""
    project = Project(tmp_path_factory.mktemp("ridge"))
    text = topic_corpus().replace("t1", "자동차").replace("t2", "banana")
    project.write("corpus/a.txt", text + "bananaw77\nhermit\nbananas t0w0\n" + "bananaw0 t3w3\n" * 200)
    project.settings["svd.dims"] = 37
    project.plain = np.asarray(project.run().vectors, np.float64)
    with row_blocks():
        project.model = project.run(QUALITY)
    return project


def directions(project, asked):
    return oracle.ridge_directions(asked, project.model.words, project.model.word_counts, project.plain)


def test_the_vectors_follow_their_definition(fitted):
    model = fitted.model
    expected = oracle.centred(fitted.plain) + 2 * directions(fitted, model.words)
    np.testing.assert_allclose(model.vectors, expected, atol=2e-4)
    lengths = [np.linalg.norm(model[word]) for word in ("the", "bananaw77", "hermit")]
    assert lengths == pytest.approx([1, 2, 0], abs=1e-5)


def test_an_unseen_word_gets_the_fitted_part(fitted):
    unseen = ["자동차w99", "bananana", "t3w1x"]
    found = [fitted.model[word.upper()] for word in unseen]
    np.testing.assert_allclose(found, 2 * directions(fitted, unseen), atol=2e-4)
    with pytest.raises(UnknownWordError):
        fitted.model["qqqq"]


def test_xarray_reads_the_coefficients(fitted):
    [path] = fitted.output.glob("vectors/*/data.zarr/ngram_coefficients")
    stored = xarray.open_zarr(path.parent, consolidated=False).ngram_coefficients
    assert stored.sel(word="bananas").shape == (37,)


def rerun_of(fitted, project):
    shutil.copytree(fitted.folder, project.folder, dirs_exist_ok=True)
    shutil.rmtree(project.output / "vectors")
    project.settings = fitted.settings | QUALITY
    return project


def test_another_plan_that_is_killed_and_resumed_gives_the_same_bits(fitted, project):
    rerun_of(fitted, project)
    with row_blocks(), many_blocks():
        with dying_at(lambda _, key: key.endswith("columns-20.done.json")) as before:
            project.run({"compute.workers": 1})
        with dying_at(lambda *_: False) as after:
            model = project.run()
    first, second = ([key for key in keys if "/columns-" in key] for keys in (before, after))
    assert first
    assert second
    assert len(first + second) == 10  # each block of columns is solved once
    assert np.asarray(model.vectors).tobytes() == np.asarray(fitted.model.vectors).tobytes()
    assert not project.stored("*/*/scratch/**/*")


def test_the_forecast_counts_the_tasks(fitted, project):
    forecaster = planning.plan(load_config(rerun_of(fitted, project).config()), None)
    project.run()
    assert forecaster["stages"][-1]["tasks"] == project.tasks["vectors"]


@pytest.mark.slow
def test_a_cluster_gives_the_same_bits(fitted, project):
    with row_blocks():
        model = rerun_of(fitted, project).run({"compute.cluster": {"kind": "local", "jobs": 1, "cores": 2}})
    assert "vectors" in project.computed
    assert np.asarray(model.vectors).tobytes() == np.asarray(fitted.model.vectors).tobytes()


@pytest.mark.parametrize("text", ["a b c\nb d\nd e a\n", "xxxxa xxxxb xxxxc\nxxxxb xxxxd\n"])
def test_without_a_telling_ngram_the_vectors_are_only_centred(project, text):
    """No n-gram is shared, or every word has all that are."""
    project.write("corpus/a.txt", text)
    project.settings |= {"svd.dims": 4, "ppmi.downsample": None}
    plain = np.asarray(project.run().vectors, np.float64)
    model = project.run(QUALITY)
    np.testing.assert_allclose(model.vectors, oracle.centred(plain), atol=1e-5)
    with pytest.raises(UnknownWordError):
        model["xxxxz"]


def test_vectors_that_centring_would_erase_are_refused(project):
    project.write("corpus/a.txt", topic_corpus(1))
    with pytest.raises(ConfigError, match=r"all point the same way\. Raise svd\.dims"):
        project.run(QUALITY | {"svd.dims": 1, "ppmi.transform": "root"})


def test_ridge_without_a_weight_is_refused(project):
    with pytest.raises(ConfigError, match=r"does nothing while vectors\.subwords is 0"):
        project.run({"vectors.subword_method": "ridge"})


def test_row_sums_stand_in_for_missing_word_counts(fitted, project):
    counts = project.folder / "c.npz"
    scipy.sparse.save_npz(counts, fitted.model.counts.to_scipy())
    words = project.write("words.txt", "\n".join(fitted.model.words))
    config = {"corpus": {"counts": counts, "words": words}, "ppmi": {"downsample": None}, "svd": {"dims": 6}}
    with pytest.warns(TallyvecWarning, match="ridge needs the words' frequencies"):
        model = tallyvec.run(config | QUALITY | {"output": project.output}, progress=False)
    plain = np.asarray(model.u) * model.singular_values**0.5
    expected = oracle.centred(plain) + 2 * oracle.ridge_directions(model.words, model.words, model.word_counts, plain)
    np.testing.assert_allclose(model.vectors, expected, atol=2e-4)


def band_of(matrix):
    return Band(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32))


@given(st.integers(1, 12), st.integers(0, 15), st.integers(1, 40), st.integers(0, 99))
def test_the_solver_agrees_with_a_direct_one(words, ngrams, width, seed):
    draw = np.random.default_rng(seed)
    full = draw.random((ngrams, words)) * (draw.random((ngrams, words)) < 0.3)
    slack = draw.uniform(1, 5, words).astype(np.float32)
    target = draw.normal(size=(words, width)).astype(np.float32)
    target[:, 0] = 0  # a column that is solved from the start
    expected = np.linalg.solve(full.T @ full + np.diag(slack), target)
    bands = [band_of(scipy.sparse.csr_array(half)) for half in np.array_split(full, 2)]
    solution, product = ridge.solve(lambda: bands, slack, 1 + slack, target, 20)
    np.testing.assert_allclose(solution, expected, atol=1e-5)
    np.testing.assert_allclose(product, full.T @ full @ expected, atol=1e-4)


def test_the_solver_holds_no_more_than_is_planned():
    slack = np.ones(50_000, np.float32)
    ridge.solve(list, slack[:1], slack[:1], np.ones((1, 8), np.float32), 1)  # loads the kernels
    tracemalloc.start()
    ridge.solve(list, slack, slack, np.ones((len(slack), 8), np.float32), 2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak <= solver_memory(len(slack), 8) - solver_memory(0, 8)


@given(st.integers(1, 10**8), st.integers(1, 1000), st.integers(0, 10**10), st.integers(1, 200))
def test_a_task_fits_wherever_the_mean_does(words, dims, spare, slots):
    room = 80 * MB + 120 * words + spare
    assert solver_memory(words, solver_width(words, dims, Allowance(room, slots))) <= room
