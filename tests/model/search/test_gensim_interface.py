"""Code written for gensim's KeyedVectors gives gensim's answers."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallyvec

pytestmark = pytest.mark.filterwarnings("ignore:Call to deprecated `init_sims`")  # within gensim

A, B, C = "t0w1", "t0w2", "t3w4"
DIMS = 12
VECTOR = np.linspace(-1, 2, DIMS, dtype=np.float32)
UNIT = VECTOR / np.linalg.norm(VECTOR)


@pytest.fixture(scope="module")
def both(blocked):
    pytest.importorskip("gensim")
    model = blocked.model
    assert np.ptp(np.linalg.norm(model.vectors[:], axis=1)) > 0.01
    return model, model.to_gensim()


def assert_same(found, expected):
    if isinstance(expected, list) and expected and isinstance(expected[0], tuple):
        assert [word for word, _ in found] == [word for word, _ in expected]
        assert dict(found) == pytest.approx(dict(expected), rel=2e-5, abs=2e-6)
    elif isinstance(expected, np.ndarray):
        assert (found.shape, found.dtype) == (expected.shape, np.float32)
        np.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-6)
    elif isinstance(expected, float | np.floating):
        assert found == pytest.approx(expected, abs=2e-6)
    else:
        assert found == expected


class Indexer:
    def most_similar(self, vector, topn):
        return vector[:topn]


CALLS = [
    lambda kv: (kv.key_to_index, kv.index_to_key, kv.vector_size, len(kv)),
    lambda kv: [key in kv for key in (A, "absent", 0, np.int64(5), -1, len(kv), None, 1.5)],
    lambda kv: [kv.has_index_for(A), kv.get_index(A), kv.get_index(3), kv.get_index("absent", -1)],
    lambda kv: kv[3],
    lambda kv: kv[[A, 7, A, np.int32(60)]],
    lambda kv: kv[np.array([50, 2])],
    lambda kv: kv.get_vector(A),
    lambda kv: kv.get_vector(4, norm=True),
    lambda kv: kv.get_normed_vectors(),
    lambda kv: kv.get_mean_vector([A, "absent", C]),
    lambda kv: kv.get_mean_vector([A, VECTOR, 3], [2, -1, 0.5], False, True),
    lambda kv: kv.get_mean_vector(["absent"]),
    lambda kv: kv.most_similar(5),
    lambda kv: kv.most_similar(VECTOR),
    lambda kv: kv.most_similar(np.arange(DIMS)),
    lambda kv: kv.most_similar(kv[[A, C]]),
    lambda kv: kv.most_similar(negative=A),
    lambda kv: kv.most_similar([A, VECTOR, (C, 2), [VECTOR, -0.3], 9], [(B, 0.5), 4]),
    lambda kv: kv.most_similar(kv.most_similar(A, topn=3)),
    lambda kv: kv.most_similar(A, topn=None),
    lambda kv: kv.most_similar(A, topn=None, restrict_vocab=30),
    lambda kv: kv.most_similar(A, None, None, 25, 47),
    lambda kv: kv.most_similar(A, None, 5, 25, 47, 30),
    lambda kv: kv.most_similar(A, clip_start=1000),
    lambda kv: kv.most_similar(A, topn=0),
    lambda kv: kv.most_similar([A, C], indexer=Indexer()),
    lambda kv: kv.similar_by_word(A, 3, 40),
    lambda kv: kv.similar_by_key(key=A),
    lambda kv: kv.similar_by_vector(kv[A].astype(np.float64), topn=4),
    lambda kv: kv.most_similar_cosmul([B, C], [A]),
    lambda kv: kv.most_similar_cosmul(A, topn=None),
    lambda kv: kv.most_similar_cosmul([VECTOR, A], [UNIT]),
    lambda kv: kv.doesnt_match([A, C, B, "t0w3"]),
    lambda kv: kv.n_similarity([A, B, "absent", A], [C, 3]),
    lambda kv: kv.similarity(A, 3),
    lambda kv: kv.distance(A, C),
    lambda kv: kv.distances(A),
    lambda kv: kv.distances(VECTOR, [C, A, 2]),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: f"line {call.__code__.co_firstlineno}")
def test_a_call_gives_gensims_answer(both, call):
    model, keyed = both
    assert_same(call(model.wv), call(keyed))


def test_the_arguments_are_gensims(both):
    model, keyed = both
    shared = [name for name in dir(type(keyed)) if name[0] != "_" and inspect.isfunction(getattr(type(model), name, 0))]
    assert len(shared) >= 15
    for name in set(shared) - {"save"}:
        ours, theirs = (inspect.signature(getattr(each, name)).parameters.values() for each in both)
        positional = [(each.name, each.default) for each in ours if each.kind != each.KEYWORD_ONLY]
        assert positional == [(each.name, each.default) for each in theirs], name


@settings(max_examples=settings().max_examples // 2)
@given(
    terms=st.dictionaries(st.integers(0, 60), st.sampled_from([-2, -1, 0.25, 1, 3]), min_size=1, max_size=4),
    start=st.integers(0, 80),
    end=st.integers(0, 80),
    topn=st.integers(1, 80),
)
def test_any_weights_and_range(both, terms, start, end, topn):
    found, expected = (each.most_similar(list(terms.items()), [], topn, start, end) for each in both)
    assert [score for _, score in found] == pytest.approx([score for _, score in expected], abs=2e-6)
    model, keyed = both
    cosines = keyed.most_similar(list(terms.items()), topn=None)
    assert dict(found) == pytest.approx({word: cosines[model.get_index(word)] for word, _ in found}, abs=2e-6)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda kv: kv["zzz"], KeyError),
        (lambda kv: kv[[A, -1]], KeyError),
        (lambda kv: kv.get_vector(len(kv)), KeyError),
        (lambda kv: kv.get_index("zzz"), KeyError),
        (lambda kv: kv.key_to_index["zzz"], KeyError),
        (lambda kv: kv.most_similar([A, ("zzz", 2)]), KeyError),
        (lambda kv: kv.most_similar_cosmul("zzz"), KeyError),
        (lambda kv: kv.distances(A, ["zzz"]), KeyError),
        (lambda kv: kv.get_mean_vector(["zzz"], ignore_missing=False), KeyError),
        (lambda kv: kv.get_mean_vector([A], [1, 2]), ValueError),
        (lambda kv: kv.most_similar(), ValueError),
        (lambda kv: kv.most_similar_cosmul(negative=A), ValueError),
        (lambda kv: kv.doesnt_match(["zzz"]), ValueError),
        (lambda kv: kv.n_similarity([], [A]), ZeroDivisionError),
    ],
)
def test_a_call_fails_as_in_gensim(both, call, error):
    for each in both:
        with pytest.raises(error):
            call(each)


def test_words_that_are_left_out_get_a_warning(both):
    model, keyed = both
    with pytest.warns(tallyvec.TallyvecWarning, match="left out: 'zzz'"):
        assert model.doesnt_match([A, "zzz", C, B]) == keyed.doesnt_match([A, "zzz", C, B])
    with pytest.warns(tallyvec.TallyvecWarning, match="no word with a vector"):
        assert model.n_similarity([A], ["zzz"]) == keyed.n_similarity([A], ["zzz"])


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        (VECTOR[:5], r"shape \(12,\), and this one has \(5,\)"),
        (VECTOR * np.nan, "NaN"),
        (VECTOR * 0, "zero vector"),
        (np.full(DIMS, 1e200), "too large"),
        (np.full(DIMS, 1e-200), "too small"),
        (VECTOR * 1j, "real numbers"),
    ],
)
def test_a_bad_vector_is_refused(topics, vector, message):
    model = topics.model
    for call in (model.most_similar, model.most_similar_cosmul, model.most_similar_batch):
        with pytest.raises(tallyvec.ConfigError, match=message):
            call([vector])
    with pytest.raises(tallyvec.ConfigError, match=message):
        model.distances(vector)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model.most_similar(A, A), ValueError, "cancel"),
        (lambda model: model.most_similar([(A, np.nan)]), ValueError, "finite"),
        (lambda model: model.most_similar([(A, B)]), ValueError, "weight"),
        (lambda model: model.most_similar(A, topn=-1), ValueError, "topn"),
        (lambda model: model.most_similar(A, topn=2.5), ValueError, "topn"),
        (lambda model: model.most_similar_cosmul([(A, 2)]), ValueError, "no weights"),
        (lambda model: model.most_similar(VECTOR.tolist()), TypeError, "NumPy vectors"),
        (lambda model: model.most_similar(b"\1"), TypeError, "bytes"),
        (lambda model: model[b"\1"], TypeError, "bytes"),
        (lambda model: model[VECTOR], TypeError, "float32"),
        (lambda model: model[[True, False]], TypeError, "bool"),
        (lambda model: model.get_vector("hermit", norm=True), KeyError, "zero vector"),
    ],
)
def test_a_bad_argument_is_refused(topics, call, error, message):
    with pytest.raises(error, match=message):
        call(topics.model)


def test_a_zero_vector_has_no_score(topics):
    model = topics.model
    assert np.flatnonzero(np.isnan(model.most_similar(A, topn=None))).tolist() == [model.get_index("hermit")]
