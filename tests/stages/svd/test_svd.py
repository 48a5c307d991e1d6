"""The PPMI and its SVD, against NumPy."""

import json
import os
import random
import warnings
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import oracle
from helpers import small_blocks, temporary_project
from svd_checks import check_against_numpy, in_float32, random_corpus, with_restarts
from tallyvec import InputError, TallyvecWarning, UnknownWordError
from tallyvec.linalg.lanczos.iteration import Lanczos
from tallyvec.linalg.lanczos.small_matrices import random_rows
from tallyvec.stages.svd import costs

FULL_DECOMPOSITION_ACCURACY = 1e-6  # only rounding is left


ppmi_settings = st.fixed_dictionaries(
    {
        "marginals": st.sampled_from(["matrix", "tokens"]),
        "downsample": st.sampled_from([None, 1e-2, 1e-4]),
        "smoothing": st.sampled_from([1.0, 0.75]),
        "shift": st.sampled_from([1, 0.5, 2]),
    }
)
windows = st.sampled_from([[2, 2], [0, 1], [3, 1]])


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(
    st.integers(2, 70),
    st.integers(1, 120),
    st.integers(0, 99),
    windows,
    ppmi_settings,
    st.integers(1, 80),
    st.integers(10, 60),
)
def test_ppmi_and_svd_agree_with_numpy_in_any_blocks(words, lines, seed, window, ppmi, dims, rows):
    with temporary_project() as project, small_blocks(rows):
        project.write("corpus/a.txt", random_corpus(words, lines, seed))
        project.settings |= {"count.window": window, "svd.dims": dims} | {f"ppmi.{k}": v for k, v in ppmi.items()}
        model = project.run(until="ppmi")
        expected = oracle.ppmi(model.counts.to_scipy().toarray(), model.word_counts, **ppmi)
        np.testing.assert_allclose(model.ppmi.to_scipy().toarray(), expected, rtol=1e-6, atol=1e-11)
        assume(model.ppmi.nnz)

        with warnings.catch_warnings(record=True) as lowered:
            warnings.filterwarnings("always", "svd.dims is lowered", TallyvecWarning)
            model = project.run()
        assert any(warning.category is TallyvecWarning for warning in lowered) == (model.summary["dims"] < dims)
        check_against_numpy(model, dims, 0.003)
        np.testing.assert_allclose(model.vectors, np.asarray(model.u) * model.singular_values**0.5, rtol=1e-6)
        np.testing.assert_allclose(model.v * model.singular_values, expected.T @ model.u, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "sizes", "precision"),
    [(0, range(900, 1000), "float64"), (1, range(900, 1000), "float64"), (4, range(2100, 2200), "float32")],
)
def test_the_svd_agrees_with_numpy_at_sizes_where_it_iterates(project, seed, sizes, precision):
    if "TALLYVEC_EXAMPLES" in os.environ:
        seed = random.randrange(2**32)
    draw = random.Random(seed)
    words = draw.choice(sizes)
    chosen = {
        "count.window": draw.choice([[2, 2], [0, 2], [3, 1]]),
        "ppmi.downsample": draw.choice([None, 1e-2]),
        "ppmi.smoothing": draw.choice([1.0, 0.75]),
        "svd.dims": draw.randint(70, 140),
        "svd.tolerance": draw.choice([0.003, 0.01]),
        "svd.seed": seed,
    }
    print(words, chosen)  # shown on a failure
    project.write("corpus/a.txt", random_corpus(words, 6 * words, seed))
    with small_blocks(draw.randint(words // 3, words)):
        model = project.run(chosen)

    check_against_numpy(model, chosen["svd.dims"], chosen["svd.tolerance"])
    assert model.summary["accuracy"] > FULL_DECOMPOSITION_ACCURACY, "it did not stop on the tolerance"
    [result] = project.stored("svd/*/result.json")
    assert json.loads(result.read_text())["facts"]["precision"] == precision


def test_a_small_matrix_is_decomposed_in_full(project):
    """The control for the test above."""
    project.write("corpus/a.txt", random_corpus(400, 2400))
    assert project.run({"svd.dims": 100}).summary["accuracy"] <= FULL_DECOMPOSITION_ACCURACY


@pytest.mark.slow
@pytest.mark.parametrize("window", [3, [0, 3]])
def test_a_large_flat_spectrum_in_float32(project, window):
    project.write("corpus/a.txt", random_corpus(1100, 6600))
    with in_float32(), small_blocks(450):
        model = project.run({"svd.dims": 150, "count.window": window})
    check_against_numpy(model, 150, 0.003)
    assert model.summary["accuracy"] > 1e-6  # it stopped on the tolerance, not by running out of directions


@pytest.mark.slow
def test_the_tolerance_decides_the_accuracy_and_a_small_basis_still_reaches_it(project):
    project.write("corpus/a.txt", random_corpus(700, 4200))
    with with_restarts(6), in_float32():
        rough, fine = (project.run({"svd.dims": 50, "svd.tolerance": tolerance}) for tolerance in (0.3, 1e-6))
    check_against_numpy(fine, 50, 1e-6)
    assert 0.003 < np.abs(rough.singular_values / fine.singular_values - 1).max() < 0.3


@pytest.mark.slow
def test_a_value_tied_more_often_than_the_start_is_wide(project):
    islands = "".join(" ".join(f"island{n}word{word}" for word in range(8)) + "\n" for n in range(70))
    project.write("corpus/a.txt", islands + random_corpus(1200, 9000))
    project.settings |= {"svd.dims": 100, "ppmi.downsample": None}
    with in_float32(), mock.patch.object(costs, "WIDEST", 1):
        check_against_numpy(project.run(), 100, 0.003)
        with mock.patch.object(Lanczos, "_search_for_ties", lambda *_: False), pytest.raises(AssertionError):
            check_against_numpy(project.run({"output": "control"}), 100, 0.003)


@pytest.mark.slow
def test_a_matrix_that_is_all_ties(project):
    project.write("corpus/a.txt", "".join(f"left{n} right{n}\n" * 3 + f"one{n} other{n}\n" for n in range(200)))
    check_against_numpy(project.run({"svd.dims": 500, "ppmi.downsample": None}), 500, 0.003)


def test_dims_is_lowered_to_the_rank_of_a_large_matrix(project):
    project.write("corpus/a.txt", "".join(f"hub{n % 5} leaf{n}\n" for n in range(700)))
    with in_float32(), pytest.warns(TallyvecWarning, match="lowered from 50 to 10"):
        model = project.run({"svd.dims": 50})
    check_against_numpy(model, 50, 0.003)
    np.testing.assert_allclose(model.u * model.singular_values @ model.v.T, model.ppmi.to_scipy().toarray(), atol=1e-4)


@pytest.mark.slow
def test_another_plan_gives_the_same_ppmi_and_nearly_the_same_vectors(project):
    project.write("corpus/a.txt", random_corpus(900, 4000))
    project.settings |= {"svd.dims": 10, "count.window": [2, 1]}
    whole = project.run({"output": "whole"})
    with small_blocks(250):
        blocked = project.run()
    assert (whole.ppmi.to_scipy() != blocked.ppmi.to_scipy()).nnz == 0
    np.testing.assert_allclose(blocked.vectors, whole.vectors, atol=1e-5)
    assert (random_rows(1, 2, 0, 9)[4:] == random_rows(1, 2, 4, 9)).all()


def test_a_word_without_contexts_has_a_zero_vector_and_queries_say_so(topics):
    assert not topics.model["hermit"].any()
    assert np.isfinite(topics.model.vectors).all()
    assert "hermit" not in dict(topics.model.most_similar("the", topn=1000))
    with pytest.raises(UnknownWordError, match=r"no contexts.*zero vector"):
        topics.model.most_similar("hermit")


def test_an_empty_ppmi_matrix_is_explained(project):
    project.write("corpus/a.txt", "a\nb\n")
    with pytest.raises(InputError, match="PPMI matrix is all zeros"):
        project.run()
