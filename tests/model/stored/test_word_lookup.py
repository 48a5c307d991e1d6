"""Looking up a query's words: an unknown word gets its reason, and one that the tokenizer changes gets a warning."""

import warnings

import numpy as np
import pytest

import tallyvec
from helpers import Project, topic_corpus
from tallyvec.model.stored import vocabulary

STEMMER = """
def stems(line):
    return [word.removesuffix("s") for word in line.replace("-", " ").split()]
"""
QUERIES = {
    "vector": lambda model, word: model[word].tolist(),
    "neighbours": lambda model, word: model.most_similar(word),
    "batch": lambda model, word: [match.word for match in model.most_similar_batch([word])],
    "similarity": lambda model, word: model.similarity(word, "the", space="counts"),
    "analogy": lambda model, word: model.analogy("the", word, "t1w1"),
    "index": lambda model, word: model.get_index(word),
    "collocates": lambda model, word: model.collocates(word, "t-score"),
    "pair": lambda model, word: model.pair("the", word),
    "concordance": lambda model, word: model.concordance(word),
    "dispersion": lambda model, word: model.dispersion(word),
    "trend": lambda model, word: model.trend(word),
    "slice's neighbours": lambda model, word: model.slice(model.slices[0]).most_similar(word),
    "slice's collocates": lambda model, word: model.slice(model.slices[0]).collocates(word),
}


@pytest.fixture(scope="module")
def stemmed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("stemmed"))
    project.write("query_stemmer.py", STEMMER)
    project.write("corpus/a.txt", topic_corpus(topics=2, lines=60) + "the hermit\nt0w1ss\n")
    project.write("corpus/b.txt", topic_corpus(topics=2, lines=60, seed=1))
    settings = {"tokenize.tokenizer": "query_stemmer:stems", "slices": {"by": "path"}}
    project.model = project.run(settings | {"svd.dims": 6, "vocab.min_count": 2})
    return project


@pytest.mark.parametrize("query", QUERIES)
def test_the_word_that_answers_is_named_once(stemmed, query):
    expected = QUERIES[query](stemmed.model, "T0W0")  # another case is the same word
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert QUERIES[query](stemmed.model, "t0w0s") == expected
    [warning] = caught
    assert str(warning.message) == "The answer is for 't0w0', which is how the corpus's tokenizer reads 't0w0s'."


def test_an_evaluation_names_such_words(stemmed):
    pairs = stemmed.write("pairs.txt", "t0w0s t0w1 3\nt0w0s t1w1 1\nthe t1w2s 2\n")
    with pytest.warns(tallyvec.TallyvecWarning, match=r"'t0w0s' as 't0w0', 't1w2s' as 't1w2'\.$"):
        assert stemmed.model.evaluate(pairs)["covered"] == 3


def test_a_rare_token_is_found_as_it_is_typed(stemmed):
    assert [hit.word for hit in stemmed.model.concordance("t0w1s")] == ["t0w1s"]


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


def test_a_query_is_normalized(topics):
    assert (topics.model["\u110e\u1161"] == topics.model["차"]).all()
    assert "THE" in topics.model


def test_rare_words_are_found_before_and_after_they_get_a_dict(topics, monkeypatch):
    monkeypatch.setattr(vocabulary, "INDEXED", 5)
    monkeypatch.setattr(vocabulary, "_MOST_SEARCHES", 20)
    model = topics.open()
    assert "t0" not in model
    assert (model[model.words] == np.asarray(model.vectors)).all()
    assert "t0" not in model


def test_an_error_says_how_the_tokenizer_reads_the_word(stemmed, topics):
    for model in (stemmed.model, topics.model):
        with pytest.raises(tallyvec.UnknownWordError, match="splits it into 'covid' and '19'"):
            model.most_similar("COVID-19")
    with pytest.raises(tallyvec.UnknownWordError, match="reads it as 'hermit', and it occurs once"):
        stemmed.model["hermits"]
    with pytest.raises(tallyvec.UnknownWordError, match="reads it as 'the'"):
        topics.model["#the"]
