"""Log-likelihood, t-score and Sketch Engine's logDice are those of whole counts, however the run was weighted."""

import numpy as np
import pytest
import scipy.sparse

import tallyvec
from commands import invoke
from helpers import small_blocks, topic_corpus
from tallyvec.model.collocations import unweighted_counts
from token_parts import parts_of

STATISTICS = [("log-likelihood", "matrix"), ("t-score", "matrix"), ("t-score", "tokens"), ("logdice", "tokens")]


def statistics(model):
    found = [model.collocations(measure, topn=None, marginals=marginals) for measure, marginals in STATISTICS]
    assert all(found)
    return found + [
        model.collocates(word, measure, min_count=2, topn=None, marginals=marginals)
        for word in ("the", "t1w1")
        for measure, marginals in STATISTICS
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"count.window": [0, 3], "count.rare_words": "keep_slot", "corpus.document": "file"},
        {"count.window": [4, 2], "count.weighting": "linear", "phrases": ["t0w0 t0w1"], "corpus.document": "file"},
    ],
)
def test_a_weighted_run_gives_the_statistics_of_a_flat_one(project, settings, monkeypatch):
    for seed, name in enumerate(["a/1.txt", "b/1.txt", "b/2.txt"]):
        text = topic_corpus(topics=2, words=6, lines=12, seed=seed)
        project.write(f"corpus/{name}", text.replace("t0w2", f"rare{seed} t0w2", 1))
    settings = settings | {"vocab.min_count": 2, "slices": {"by": "path"}}
    monkeypatch.setattr(unweighted_counts, "cache_budget", lambda _: 1500)  # so that the matrix takes several passes
    with parts_of(45), small_blocks(4):  # so that documents run over the ends of parts
        flat = project.run(settings | {"count.weighting": "flat", "name": "flat"}, until="slicecounts")
        weighted = project.run(settings, until="slicecounts")
        assert len(project.stored("tokenize/*/bundles/*.blob")) > 4
        assert weighted.collocates("the", "count") != flat.collocates("the", "count")
        assert statistics(weighted) == statistics(flat)
        name = flat.slices[1]
        assert statistics(weighted.slice(name)) == statistics(flat.slice(name))


def test_an_export_has_whole_counts_too(project):
    project.write("corpus/a.txt", "a b c")
    project.count().export(project.folder / "a.csv", word="a", measure="t-score")
    rows = (project.folder / "a.csv").read_text("utf-8-sig").splitlines()[1:]
    assert [float(row.split(",")[2]) for row in rows] == [1, 1]


def test_without_the_tokens_the_error_gives_the_command(project):
    project.write("corpus/a.txt", topic_corpus(lines=60))
    model = project.count()
    wanted, by_default = statistics(model), model.collocates("the")
    model.save(project.folder / "saved")
    invoke("clean", project.output)
    for bare in (project.open(), tallyvec.open(project.folder / "saved")):
        assert bare.collocates("the") == by_default
        assert bare.collocations("pmi")
        with pytest.raises(tallyvec.InputError, match=r"t-score needs whole counts.*tallyvec run CONFIG --until tok"):
            bare.collocates("the", "t-score")
    project.run(until="tokenize")
    assert statistics(project.open()) == wanted


def test_imported_counts_that_are_not_whole_are_refused(project):
    scipy.sparse.save_npz(project.folder / "c.npz", scipy.sparse.csr_array(np.array([[0, 1.5], [1.5, 0]])))
    project.write("words.txt", "a 2\nb 2\n")
    project.settings = {"output": "out", "corpus.counts": "c.npz", "corpus.words": "words.txt"}
    model = project.count()
    assert model.collocates("a")[0].count == 1.5
    with pytest.raises(tallyvec.InputError, match=r"needs whole counts.*count\.weighting=flat"):
        model.collocations("log-likelihood")


def test_a_context_that_avoids_a_word_is_its_last_collocate(project):
    project.write("corpus/a.txt", "a b\n" * 6 + "a c\n" * 6 + "a d\n" + "d e\n" * 150 + "b c\n" * 90 + "a f\n")
    found = project.count({"count.window": 1}).collocates("a", "log-likelihood")
    assert (found[-1].word, found[-1].count < found[-1].expected) == ("d", True)
    assert found[-1].score > found[-2].score > 0
