"""The whole corpus's pairs, and marginals from tokens, are compared with brute force and with NLTK."""

import math
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.collocations import BigramCollocationFinder
from nltk.metrics import BigramAssocMeasures

import oracle
import tallyvec
from commands import json_of
from helpers import Project, cells, small_blocks, temporary_project, topic_corpus
from tallyvec.model.collocations import queries

MEASURES = ("pmi", "npmi", "log-likelihood", "logdice", "t-score", "count")


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Its topics meet at the ends of the lines, less often than by chance."""
    project = Project(tmp_path_factory.mktemp("mixed"))
    project.write("corpus/a.txt", topic_corpus(topics=3, words=6, lines=90))
    project.model = project.count({"corpus.document": "file", "count.weighting": "flat", "count.window": 2})
    return project


def scores(found):
    return {(pair.first, pair.second): pair.score for pair in found}


@pytest.mark.parametrize("measure", MEASURES)
def test_pairs_come_once_and_are_the_collocates_above_chance(mixed, measure, monkeypatch):
    model = mixed.model
    rank = {word: number for number, word in enumerate(model.words)}
    rows = [(word, *each) for word in rank for each in model.collocates(word, measure, min_count=3, topn=None)]
    wanted = [row for row in rows if rank[row[0]] <= rank[row[1]] and row[3] > row[4]]
    wanted.sort(key=lambda row: (-row[2], rank[row[0]], rank[row[1]]))
    assert any(row[3] < row[4] for row in rows)
    assert any(row[0] == row[1] for row in wanted)
    monkeypatch.setattr(queries, "SCORED_AT_ONCE", 7)
    with small_blocks(5):
        for topn in (None, 1, 25):
            assert model.collocations(measure, min_count=3, topn=topn) == wanted[:topn]


def test_bigrams_with_token_marginals_are_nltks(project):
    tokens = topic_corpus(lines=60).split()
    project.write("corpus/a.txt", " ".join(tokens))
    model = project.count({"count.window": [0, 1], "count.rare_words": "keep_slot", "vocab.min_count": 5})
    finder = BigramCollocationFinder.from_words(tokens)
    finder.apply_word_filter(lambda word: word not in model)
    nltk = BigramAssocMeasures
    attracted = {pair for pair, bits in finder.score_ngrams(nltk.pmi) if bits > 1e-9}
    assert any(a != b and (b, a) in attracted for a, b in attracted)
    for name, measure in {
        "pmi": nltk.pmi,
        "log-likelihood": nltk.likelihood_ratio,
        "t-score": nltk.student_t,
        "logdice": lambda *table: 14 + math.log2(nltk.dice(*table)),
    }.items():
        wanted = {pair: score for pair, score in finder.score_ngrams(measure) if pair in attracted}
        assert scores(model.collocations(name, topn=None, marginals="tokens")) == pytest.approx(wanted)


@settings(max_examples=8)
@given(
    st.lists(st.lists(st.sampled_from("aaaabbc"), min_size=1, max_size=9), min_size=1, max_size=5),
    st.sampled_from([(1, 1), (3, 3), (0, 2), (4, 1)]),
    st.sampled_from(["flat", "harmonic", "linear"]),
)
def test_token_marginals_give_a_sound_table(docs, window, weighting):
    docs = [*docs, ["a", "b"]]
    words, counts, pairs = oracle.counted(docs, window, weighting)
    *_, whole = oracle.counted(docs, window, "flat")
    count = dict(zip(words, counts, strict=True))
    span = sum(oracle.weight(weighting, step + 1, side) for side in window for step in range(side))
    with temporary_project() as project, warnings.catch_warnings():
        warnings.simplefilter("ignore", tallyvec.TallyvecWarning)  # a word may have no contexts
        warnings.simplefilter("error", RuntimeWarning)
        project.write("corpus/a.txt", "\n".join(map(" ".join, docs)))
        model = project.count({"count.window": list(window), "count.weighting": weighting})
        found = {
            m: {(w, c.word): c for w in words for c in model.collocates(w, m, marginals="tokens")} for m in MEASURES
        }
    for (a, b), cell in pairs.items():
        expected = float(span * count[a] * count[b] / sum(counts))
        assert found["pmi"][a, b][1:] == pytest.approx((math.log2(cell / expected), cell, expected))
        assert found["logdice"][a, b].score == pytest.approx(14 + math.log2(2 * whole[a, b] / (count[a] + count[b])))
        assert -1e-9 <= found["log-likelihood"][a, b].score < math.inf
        assert abs(found["npmi"][a, b].score) <= 1 + 1e-9


def test_imported_counts(mixed, project):
    mixed.model.export(project.folder / "m.bin", "glove")
    imported = {"corpus.counts": "m.bin", "corpus.words": "m.words.txt"}
    project.settings = {"output": "out"}
    model = project.count(imported)
    for marginals in ("matrix", "tokens"):
        wanted = scores(mixed.model.collocations(marginals=marginals))
        assert scores(model.collocations(marginals=marginals)) == pytest.approx(wanted)
    assert all(0 < pair.score < math.inf for pair in model.collocations("log-likelihood", marginals="tokens"))
    with pytest.raises(tallyvec.InputError, match="has no text"):
        model.concordance("the")

    project.write("m.words.txt", "\n".join(mixed.model.words))
    bare = project.count(imported)
    assert cells(bare) == cells(model)
    with pytest.raises(tallyvec.ConfigError, match="needs each word's count"):
        bare.collocates("the", marginals="tokens")


def test_the_commands(mixed):
    options = ["--measure", "pmi", "--marginals", "tokens", "--min-count", "9", "-n", "3"]
    asked = {"measure": "pmi", "marginals": "tokens", "min_count": 9, "topn": 3}
    for command, *words in (["collocations"], ["collocates", "the"]):
        printed = json_of(command, mixed.output, *words, *options)
        assert printed == [row._asdict() for row in getattr(mixed.model, command)(*words, **asked)]
    with pytest.raises(tallyvec.ConfigError, match="matrix, tokens"):
        mixed.model.collocations(marginals="words")
