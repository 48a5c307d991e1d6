import json
import os
import random
import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st

import oracle
from helpers import constants, small_blocks, temporary_project, topic_corpus
from svd_checks import FLOAT32, check_against_numpy, random_corpus
from tallyvec import InputError, TallyvecWarning, UnknownWordError
from tallyvec.kernels.arrays import Band
from tallyvec.kernels.lanczos import random_rows
from tallyvec.kernels.slabs import Product, Strips, add_product, inner_product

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
@given(
    st.integers(2, 70),
    st.integers(1, 120),
    st.integers(0, 99),
    windows,
    ppmi_settings,
    st.integers(1, 80),
    st.integers(5, 60),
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
    [
        *((seed, range(900, 1500), "float64") for seed in range(4)),
        *((seed, range(2100, 2200), "float32") for seed in range(4, 6)),
    ],
)
def test_the_svd_agrees_with_numpy_at_sizes_where_it_iterates(project, seed, sizes, precision):
    if "TALLYVEC_EXAMPLES" in os.environ:
        seed = random.randrange(2**32)
    draw = random.Random(seed)
    words = draw.choice(sizes)
    settings = {
        "count.window": draw.choice([[2, 2], [0, 2], [3, 1]]),
        "ppmi.downsample": draw.choice([None, 1e-2]),
        "ppmi.smoothing": draw.choice([1.0, 0.75]),
        "svd.dims": draw.randint(70, 140),
        "svd.tolerance": draw.choice([0.003, 0.01]),
        "svd.seed": seed,
    }
    print(words, settings)  # shown on a failure
    project.write("corpus/a.txt", random_corpus(words, 6 * words, seed))
    with small_blocks(draw.randint(words // 3, words)):
        model = project.run(settings)

    check_against_numpy(model, settings["svd.dims"], settings["svd.tolerance"])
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
    project.write("corpus/a.txt", random_corpus(1500, 9000))
    with constants(FLOAT32), small_blocks(600):
        model = project.run({"svd.dims": 150, "count.window": window})
    check_against_numpy(model, 150, 0.003)
    assert model.summary["accuracy"] > 1e-6  # it stopped on the tolerance, not by running out of directions


@pytest.mark.slow
def test_the_tolerance_decides_the_accuracy_and_a_small_basis_still_reaches_it(project):
    project.write("corpus/a.txt", random_corpus(1500, 9000))
    with constants(
        {"linalg.lanczos.iteration.FIRST_CHECK": 32, "linalg.lanczos.blocks._capacity": lambda *_: 6} | FLOAT32
    ):
        rough, fine = (project.run({"svd.dims": 50, "svd.tolerance": tolerance}) for tolerance in (0.3, 1e-6))
    check_against_numpy(fine, 50, 1e-6)
    assert 0.003 < np.abs(rough.singular_values / fine.singular_values - 1).max() < 0.3


@pytest.mark.slow
def test_a_value_tied_more_often_than_the_start_is_wide(project):
    islands = "".join(" ".join(f"island{n}word{word}" for word in range(8)) + "\n" for n in range(70))
    project.write("corpus/a.txt", islands + random_corpus(1200, 9000))
    project.settings |= {"svd.dims": 100, "ppmi.downsample": None}
    narrow = FLOAT32 | {"stages.svd.costs.WIDEST": 1}
    with constants(narrow):
        check_against_numpy(project.run(), 100, 0.003)
    with (
        constants(narrow | {"linalg.lanczos.iteration.Lanczos._search_for_ties": lambda *_: False}),
        pytest.raises(AssertionError),
    ):
        check_against_numpy(project.run({"output": "control"}), 100, 0.003)


@pytest.mark.slow
def test_a_matrix_that_is_all_ties(project):
    project.write("corpus/a.txt", "".join(f"left{n} right{n}\n" * 3 + f"one{n} other{n}\n" for n in range(200)))
    check_against_numpy(project.run({"svd.dims": 500, "ppmi.downsample": None}), 500, 0.003)


def test_dims_is_lowered_to_the_rank_of_a_large_matrix(project):
    project.write("corpus/a.txt", "".join(f"hub{n % 5} leaf{n}\n" for n in range(700)))
    with constants(FLOAT32), pytest.warns(TallyvecWarning, match="lowered from 50 to 10"):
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


def test_subwords_follow_their_definition(project):
    project.write("corpus/a.txt", topic_corpus().replace("t1", "자동차").replace("t2", "banana") + "<<<a> t3w\n")
    plain = np.asarray(project.run({"svd.dims": 40}).vectors, np.float64)
    with (
        small_blocks(20),
        constants({"stages.vectors.ngram_matrix.LARGEST_BAND": 30_000, "stages.vectors.ngram_matrix._BATCH_TEXT": 90}),
    ):
        model = project.run({"svd.dims": 40, "vectors.subwords": 0.5})
    directions = [oracle.subword_direction(word, model.words, plain) for word in [*model.words, "자동차w99"]]
    np.testing.assert_allclose(model.vectors, oracle.unit(plain) + 0.5 * np.array(directions[:-1]), atol=1e-5)
    np.testing.assert_allclose(model["자동차w99"], 0.5 * directions[-1], atol=1e-5)
    with pytest.warns(TallyvecWarning, match="from its subwords"):
        assert model.most_similar("자동차w99")[0][0].startswith("자동차")
    with pytest.raises(UnknownWordError):
        model["qqqq"]


@given(
    st.integers(1, 200),
    st.integers(1, 90),
    st.integers(1, 90),
    st.integers(1, 90),
    st.sampled_from(["float32", "float64"]),
)
def test_slab_products_agree_with_numpy_and_strips_change_no_bit(rows, columns, strip, tile, dtype):
    draw = np.random.default_rng(rows)
    matrix = scipy.sparse.random_array((rows, columns), density=0.5, format="csr", dtype=np.float32, rng=draw)
    band, slab = Band(matrix.indptr.astype(np.int64), matrix.indices, matrix.data), draw.random((columns, 32), dtype)
    with constants({"kernels.slabs.STRIP_COLUMNS": strip, "kernels.slabs._CELLS_WORTH_A_STRIP": 0}):
        whole, cut = (Product(make(band, columns), dtype) for make in (Strips.whole, Strips.cut))
    whole.add(slab)
    for start in range(0, columns, tile):
        part = slab[start : start + tile]
        assert cut.needs(len(part)) == bool(matrix[:, start : start + tile].nnz)
        if cut.needs(len(part)):
            cut.add(part)
        else:
            cut.skip(len(part))
    assert np.array_equal(cut.result, whole.result)
    np.testing.assert_allclose(whole.result, matrix @ slab, rtol=1e-5)
    gram = inner_product(whole.result, whole.result)
    np.testing.assert_allclose(gram, whole.result.T @ whole.result, rtol=1e-4)
    add_product(cut.result, whole.result, gram)
    np.testing.assert_allclose(cut.result, whole.result + whole.result @ gram, rtol=1e-4)
