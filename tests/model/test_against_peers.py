"""Neighbours and evaluation agree with gensim, association measures with NLTK, and `pair` with brute force."""

import json
import random
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from nltk.metrics import BigramAssocMeasures

import oracle
import tallyvec
from helpers import small_blocks, topic_corpus
from tallyvec import errors

pytestmark = pytest.mark.filterwarnings("ignore:Call to deprecated `init_sims`")  # within gensim


@pytest.fixture
def model(blocked):
    return blocked.model


def assert_same_ranking(found, expected, tolerance=1e-5):
    assert [word for word, _ in found] == [word for word, _ in expected]
    assert [score for _, score in found] == pytest.approx([score for _, score in expected], abs=tolerance)


@pytest.mark.parametrize("space", ["vectors", "ppmi"])
def test_queries_agree_with_gensim(model, space):
    gensim_models = pytest.importorskip("gensim.models")
    keyed = model.to_gensim()
    if space == "ppmi":
        keyed = gensim_models.KeyedVectors(len(model))
        keyed.add_vectors(model.words, model.ppmi.to_scipy().toarray())
    a, b, c = "t0w1", "t0w2", "t3w4"
    with small_blocks(10):
        assert_same_ranking(model.most_similar(a, space=space), keyed.most_similar(a))
        assert_same_ranking(
            model.most_similar(a, restrict_vocab=50, topn=3, space=space),
            keyed.most_similar(a, restrict_vocab=50, topn=3),
        )
        assert_same_ranking(model.analogy(a, b, c, space=space), keyed.most_similar([b, c], [a]))
        assert_same_ranking(
            model.analogy(a, b, c, 3, method="3CosMul", space=space), keyed.most_similar_cosmul([b, c], [a], 3), 5e-3
        )
    assert model.similarity(a, c, space=space) == pytest.approx(keyed.similarity(a, c), abs=1e-6)
    assert {word[:2] for word, _ in model.most_similar(a, space=space)} == {"t0"}


def test_collocations_agree_with_nltk(model):
    counts, row, nltk = model.counts.to_scipy().toarray(), model.words.index("t1w1"), BigramAssocMeasures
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
            for j, word in enumerate(model.words)
        }
        found = model.collocates("t1w1", name, min_count=20, topn=None)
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
    project.write("corpus/a.txt", topic_corpus(topics=3, words=5, lines=90))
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


def test_evaluation_agrees_with_gensim(model, project):
    pytest.importorskip("gensim")
    draw, keyed, words = random.Random(0), model.to_gensim(), [*model.words, "absent"]
    pairs = "".join(f"{a}\t{b.upper()}\t{draw.random():.2f}\n" for a, b in (draw.sample(words, 2) for _ in range(300)))
    path = project.write("pairs.tsv", "# rated at random\nWord 1\tWord 2\tScore\n" + pairs)
    pearson, spearman, missing = keyed.evaluate_word_pairs(path, restrict_vocab=60)
    for file in (path, project.write("excel.csv", "\ufeff" + pairs.replace("\t", ";").replace(".", ","))):
        result = model.evaluate(file, restrict_vocab=60)
        assert [result[key] for key in ("pearson", "spearman", "coverage")] == pytest.approx(
            [pearson[0], spearman[0], 1 - missing / 100], abs=1e-4
        )

    questions = [[f"t{t}w{n}" for t in draw.sample(range(6), 2) for n in draw.sample(range(12), 2)] for _ in range(400)]
    path = project.write("questions.txt", ": planted\n" + "\n".join(map(" ".join, questions)))
    accuracy, sections = keyed.evaluate_word_analogies(path, restrict_vocab=60)
    result = model.evaluate(path, restrict_vocab=60)
    assert (result["3cosadd"], result["covered"]) == (
        pytest.approx(accuracy),
        len(sections[0]["correct"] + sections[0]["incorrect"]),
    )
    hits = [model.analogy(*q[:3], 1, method="3cosmul")[0][0] == q[3] for q in questions[:60]]
    assert (
        0
        < model.evaluate(project.write("few.txt", "\n".join(map(" ".join, questions[:60]))))["3cosmul"]
        == np.mean(hits)
    )


def test_evaluation_by_name(topics):
    pytest.importorskip("gensim")
    sizes = [topics.model.evaluate(name)["items"] for name in ("wordsim353", "simlex999", "google")]
    assert sizes == [353, 999, 19_544]


def test_evaluation_of_a_bad_file(topics, project):
    with pytest.raises(tallyvec.InputError, match=r"bad\.txt, line 2"):
        topics.model.evaluate(project.write("bad.txt", "a b 1\na b\na b 2"))


@pytest.mark.parametrize(("python", "remedy"), [((3, 13), r"pip install '\.\[gensim\]'"), ((3, 14), r"Python 3\.13")])
def test_a_missing_gensim_gets_a_remedy_that_works_on_this_python(topics, monkeypatch, python, remedy):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    monkeypatch.setattr(errors, "sys", SimpleNamespace(version_info=python))
    with pytest.raises(tallyvec.ConfigError, match=remedy):
        topics.model.to_gensim()
