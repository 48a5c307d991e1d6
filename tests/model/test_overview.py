"""How models and results are shown at a prompt and in a notebook."""

import shutil

import pandas as pd

import tallyvec


def test_rows_go_into_a_data_frame(blocked):
    model = blocked.model
    found = model.most_similar("t0w1")
    plain = [(word, score) for word, score in found]
    assert (found, repr(found)) == (plain, repr(plain))
    assert list(pd.DataFrame(found)) == list(pd.DataFrame(model.analogy("t0w1", "t0w2", "t3w4"))) == ["word", "score"]
    assert list(pd.DataFrame(model.collocates("t0w1"))) == ["word", "score", "count", "expected"]
    assert list(pd.DataFrame(model.most_similar_batch(pd.Series(["t0w1"])))) == ["query", "rank", "word", "score"]


def test_a_model_shows_itself_without_reading_an_array(blocked, tmp_path):
    copy = shutil.copytree(blocked.output, tmp_path / "copy", ignore=shutil.ignore_patterns("data.zarr"))
    model = tallyvec.open(copy)
    assert f"{len(model)} words, 12 dimensions, {model.summary['tokens']:,} tokens, up to vectors" in repr(model)
    assert "&lt;b&gt;&amp;" in model._repr_html_()
    assert "<b>" not in model._repr_html_()


def test_partial_imported_and_deleted_runs_show_themselves(project):
    project.write("corpus/a.txt", "a b c a")
    assert repr(project.run(until="tokenize")).endswith(", 4 tokens, up to tokenize>")
    counts, words = project.count().export(project.folder / "counts.npz", "npz")
    project.settings = {"corpus.counts": str(counts), "corpus.words": str(words), "output": "out"}
    imported = project.count()
    assert repr(imported).endswith(", 3 words, up to reduce>")
    assert "counted pairs" in imported._repr_html_()
    assert "window" not in imported._repr_html_()
    deleted = project.open()
    shutil.rmtree(project.output)
    assert "reduce" in deleted._repr_html_()
