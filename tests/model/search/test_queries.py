import json
import random
import sys
from unittest import mock

import numpy as np
import pytest
from nltk.metrics import BigramAssocMeasures

import oracle
import tallyvec
from helpers import Project, constants, topic_corpus


@pytest.fixture(scope="module")
def blocked(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("blocked"))
    project.write("corpus/a.txt", topic_corpus())
    with constants({"store.arrays.CHUNK_BYTES": 1024, "stages.reduce.LARGEST_BAND": 4000}):
        return project.run({"svd.dims": 12, "count.window": [3, 1], "count.weighting": "flat"})


def assert_same_ranking(found, expected, tolerance=1e-5):
    assert [word for word, _ in found] == [word for word, _ in expected]
    assert [score for _, score in found] == pytest.approx([score for _, score in expected], abs=tolerance)


@pytest.mark.parametrize("space", ["vectors", "ppmi"])
def test_queries_agree_with_gensim(blocked, space):
    gensim_models = pytest.importorskip("gensim.models")
    keyed = blocked.to_gensim()
    if space == "ppmi":
        keyed = gensim_models.KeyedVectors(len(blocked))
        keyed.add_vectors(blocked.words, blocked.ppmi.to_scipy().toarray())
    a, b, c = "t0w1", "t0w2", "t3w4"
    with constants({"store.matrices.SCAN_CELLS": 100}):
        assert_same_ranking(blocked.most_similar(a, space=space), keyed.most_similar(a))
        assert_same_ranking(
            blocked.most_similar(a, restrict_vocab=50, topn=3, space=space),
            keyed.most_similar(a, restrict_vocab=50, topn=3),
        )
        assert_same_ranking(blocked.analogy(a, b, c, space=space), keyed.most_similar([b, c], [a]))
        assert_same_ranking(
            blocked.analogy(a, b, c, 3, method="3CosMul", space=space), keyed.most_similar_cosmul([b, c], [a], 3), 5e-3
        )
    assert blocked.similarity(a, c, space=space) == pytest.approx(keyed.similarity(a, c), abs=1e-6)
    assert {word[:2] for word, _ in blocked.most_similar(a, space=space)} == {"t0"}


@pytest.mark.parametrize(
    "key",
    [3, -1, slice(5, 60), slice(None, None, -7), [70, 2, 2], (4, 1), (slice(3), [0, 2]), ([1, 50], [0, 3]), (..., 1)],
)
def test_stored_arrays_index_as_numpys_do(topics, key):
    for view in (topics.model.vectors, topics.model.v):
        np.testing.assert_allclose(view[key], np.asarray(view)[key], atol=1e-7)


def test_to_dask(blocked):
    assert (blocked.vectors.to_dask().compute() == np.asarray(blocked.vectors)).all()
    assert blocked.counts.to_dask().npartitions > 1
    assert (blocked.counts.to_dask().compute() != blocked.counts.to_scipy()).nnz == 0


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("t0w111", r"does not occur.*Near spellings: .*t0w11"),
        ("t0w1 t0w2", "one by one, or set phrases"),
        ("AND", "stop word"),
        ("once", r"once, below vocab\.min_count: 2"),
    ],
)
def test_an_unknown_word_gets_its_reason(topics, word, message):
    with pytest.raises(KeyError, match=message):
        topics.model.most_similar(word)


def test_a_query_is_normalised_and_rare_words_are_found(topics):
    with constants({"model.stored.vocabulary.INDEXED": 5}):
        model = topics.open()
        assert (model[model.words] == np.asarray(model.vectors)).all()
        assert (model["\u110e\u1161"] == model["차"]).all()
        assert ("THE" in model, "t0" in model) == (True, False)


def test_collocations_agree_with_nltk(blocked):
    counts, row, nltk = blocked.counts.to_scipy().toarray(), blocked.words.index("t1w1"), BigramAssocMeasures
    measures = {
        "pmi": nltk.pmi,
        "npmi": lambda pair, sums, total: nltk.pmi(pair, sums, total) / -np.log2(pair / total),
        "log-likelihood": nltk.likelihood_ratio,
        "logDice": lambda *table: 14 + np.log2(nltk.dice(*table)),
        "t-score": nltk.student_t,
        "count": lambda pair, *_: pair,
    }
    for name, measure in measures.items():
        tables = {
            word: (counts[row, j], (counts[row].sum(), counts[:, j].sum()), counts.sum())
            for j, word in enumerate(blocked.words)
        }
        found = blocked.collocates("t1w1", name, min_count=20, topn=None)
        assert {c.word: c.score for c in found} == pytest.approx(
            {w: measure(*t) for w, t in tables.items() if t[0] >= 20}
        )
        assert 2 < len(found) < 13
        assert [c.score for c in found] == sorted((c.score for c in found), reverse=True)


def test_collocates_need_only_counts_and_give_those_that_the_measure_used(project):
    project.write("corpus/a.txt", "a b c")
    model = project.count()
    assert [c.count for c in model.collocates("a", "count")] == [1, 0.5]
    assert [c.count for c in model.collocates("a", "t-score")] == [1, 1]


def test_pair_shows_the_working(project):
    project.write("corpus/a.txt", topic_corpus())
    plain = project.count().pair("t1w1", "t1w2")
    with pytest.warns(tallyvec.TallyvecWarning, match="lowered from 300"):
        model = project.run({"ppmi.smoothing": 0.75, "ppmi.shift": 2})
    working, counts = model.pair("t1w1", "t1w2"), model.counts.to_scipy().toarray()
    i, j = model.words.index("t1w1"), model.words.index("t1w2")
    expected = [counts[i, j], counts[i].sum(), counts[:, j].sum(), counts.sum()]
    assert [working[key] for key in ("count", "row_sum", "column_sum", "total")] == pytest.approx(expected)
    assert plain["ppmi"] == pytest.approx(working["pmi"]) == tallyvec.pmi(*expected)
    ppmi = oracle.ppmi(counts, model.word_counts, smoothing=0.75, shift=2)
    assert (working["ppmi"], working["adjusted"]["pmi"]) == pytest.approx((ppmi[i, j],) * 2)
    assert working["shared_contexts"][0]["context"] == model.words[np.minimum(ppmi[i], ppmi[j]).argmax()]
    assert json.loads(json.dumps(model.pair("t1w1", "t2w2"), allow_nan=False))["pmi"] is None


def test_evaluation_agrees_with_gensim(blocked, project):
    pytest.importorskip("gensim")
    draw, keyed, words = random.Random(0), blocked.to_gensim(), [*blocked.words, "absent"]
    pairs = "".join(f"{a}\t{b.upper()}\t{draw.random():.2f}\n" for a, b in (draw.sample(words, 2) for _ in range(300)))
    path = project.write("pairs.tsv", "# rated at random\nWord 1\tWord 2\tScore\n" + pairs)
    pearson, spearman, missing = keyed.evaluate_word_pairs(path, restrict_vocab=60)
    for file in (path, project.write("excel.csv", "\ufeff" + pairs.replace("\t", ";").replace(".", ","))):
        result = blocked.evaluate(file, restrict_vocab=60)
        assert [result[key] for key in ("pearson", "spearman", "coverage")] == pytest.approx(
            [pearson[0], spearman[0], 1 - missing / 100], abs=1e-4
        )

    questions = [
        [f"t{t}w{n}" for t in draw.sample(range(6), 2) for n in draw.sample(range(12), 2)] for _ in range(1500)
    ]
    path = project.write("questions.txt", ": planted\n" + "\n".join(map(" ".join, questions)))
    accuracy, sections = keyed.evaluate_word_analogies(path, restrict_vocab=60)
    result = blocked.evaluate(path, restrict_vocab=60)
    assert (result["3cosadd"], result["covered"]) == (
        pytest.approx(accuracy),
        len(sections[0]["correct"] + sections[0]["incorrect"]),
    )
    hits = [blocked.analogy(*q[:3], 1, method="3cosmul")[0][0] == q[3] for q in questions[:100]]
    assert (
        0
        < blocked.evaluate(project.write("few.txt", "\n".join(map(" ".join, questions[:100]))))["3cosmul"]
        == np.mean(hits)
    )


def test_evaluation_by_name(topics):
    pytest.importorskip("gensim")
    assert [topics.model.evaluate(name)["items"] for name in ("wordsim353", "simlex999", "google")] == [
        353,
        999,
        19_544,
    ]


def test_evaluation_of_a_bad_file(topics, project):
    with pytest.raises(tallyvec.InputError, match=r"bad\.txt, line 2"):
        topics.model.evaluate(project.write("bad.txt", "a b 1\na b\na b 2"))


@pytest.mark.parametrize(("python", "remedy"), [((3, 13), r"pip install '\.\[gensim\]'"), ((3, 14), r"Python 3\.13")])
def test_a_missing_gensim_gets_a_remedy_that_works_on_this_python(topics, monkeypatch, python, remedy):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    monkeypatch.setattr("tallyvec.errors.sys", mock.Mock(version_info=python))
    with pytest.raises(tallyvec.ConfigError, match=remedy):
        topics.model.to_gensim()
