"""The rows of counts as a space of words, and the textbook's sentence, whose dense vectors are orthogonal."""

import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

import oracle
import tallyvec
from helpers import topic_corpus
from tallyvec.cli import app


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sentence") / "run"


@pytest.fixture(scope="module")
def sentence(folder):
    text = "You say goodbye and I say hello."
    settings = {"preset": "textbook", "count": {"window": 1}, "svd": {"dims": 6}}
    return tallyvec.fit([text], **settings, output=str(folder), progress=False)


def test_the_textbooks_cosines_are_those_of_the_counts(sentence, folder):
    assert sentence.similarity("you", "i", space="counts") == pytest.approx(0.5**0.5)
    found = sentence.most_similar("you", topn=5, space="counts")
    assert dict(found[:3]) == pytest.approx(dict.fromkeys(["goodbye", "i", "hello"], 0.5**0.5))
    assert [score for _, score in found[3:]] == [0, 0]
    assert CliRunner().invoke(app, ["similarity", str(folder), "you", "i", "--space", "counts"]).stdout == "0.7071\n"


def test_rounding_is_no_similarity(sentence):
    assert sentence.similarity("you", "i") == 0
    assert sentence.n_similarity(["you"], ["i", "say"]) == 0
    assert np.count_nonzero(sentence.most_similar("you", topn=None)) == 1
    assert sentence.most_similar("i") == [("goodbye", pytest.approx(1))]
    assert [match.word for match in sentence.most_similar_batch(["i", "goodbye"])] == ["goodbye", "i"]


@pytest.mark.parametrize("method", ["3cosadd", "3cosmul"])
def test_rounding_is_no_ranking(sentence, method):
    assert [word for word, _ in sentence.analogy("you", "say", "i", method=method)] == ["goodbye"]
    with pytest.warns(tallyvec.TallyvecWarning, match='space="counts"'):
        assert sentence.analogy("i", "you", "say", method=method) == []
    with pytest.warns(tallyvec.TallyvecWarning, match='space="counts"'):
        assert sentence.most_similar("you") == []


def test_the_report_lists_only_real_neighbours(sentence, tmp_path):
    sentence.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    neighbors = json.loads(re.search(r'"neighbors":(\[.*?\]),"collocates"', page)[1])
    assert [score for listed in neighbors for _, score in listed] == [1, 1]


def test_counts_are_compared_in_a_run_and_in_its_slices(project):
    project.write("corpus/a.txt", topic_corpus(topics=2, lines=40) + "the once\n")
    project.write("corpus/b.txt", topic_corpus(topics=2, lines=40, seed=1) + "the once\n")
    model = project.run({"slices": {"by": "path"}, "vocab.min_count": 2}, until="slicecounts")
    for asked in (model, model.slice(model.slices[0])):
        units = oracle.unit(asked.counts.to_scipy().toarray())
        cosines = dict(zip(model.words, units @ units[model.words.index("t0w0")], strict=True))
        found = dict(asked.most_similar("t0w0", topn=100, space="counts"))
        assert found == pytest.approx({word: cosines[word] for word in asked if word != "t0w0"})
        assert ("once" in found) == (asked is model)
