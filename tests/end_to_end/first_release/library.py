"""A user's program, written for tallyvec's first release: every public function, argument, attribute and config key.

Later releases must run it as it stands. It works in the current folder, which holds corpus.txt and pairs.tsv.
"""

import importlib.util
import math
import warnings
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import tallyvec

STAGES = ["tokenize", "vocab", "count", "reduce", "ppmi", "svd", "vectors"]
WORDS = 73
DIMS = 12
EVERY_KEY = {
    "preset": "default",
    "corpus": {
        "paths": ["corpus.txt"],
        "dataset": None,
        "format": "text",
        "text_field": "text",
        "document": "line",
        "encoding": "utf-8",
        "delimiter": "auto",
        "quotes": True,
        "on_bad_record": "error",
        "max_record_size": "1MB",
        "shard_size": "20KB",
        "storage_options": {},
    },
    "tokenize": {"tokenizer": "words", "lowercase": True, "punctuation": "drop", "line_end_token": None, "pos": None},
    "vocab": {"min_count": 2, "max_size": 1000, "stopwords": ["and"]},
    "count": {"window": [2, 2], "weighting": "flat", "rare_words": "delete"},
    "ppmi": {"marginals": "matrix", "downsample": None, "smoothing": 1.0, "shift": 1.0},
    "svd": {"dims": DIMS, "seed": 1, "tolerance": 0.003},
    "vectors": {"power": 0.5, "subwords": 0.0},
    "compute": {"workers": 2, "memory": "2GB", "scheduler": "threads", "lease": 60},
    "output": "out",
    "storage_options": {},
}
OTHER_VALUES = {
    "corpus.format": ["auto", "jsonl", "csv", "parquet"],
    "corpus.document": ["paragraph", "file"],
    "corpus.on_bad_record": ["skip"],
    "tokenize.tokenizer": ["whitespace"],
    "tokenize.punctuation": ["keep"],
    "tokenize.line_end_token": ["<eos>"],
    "count.weighting": ["harmonic", "linear"],
    "count.rare_words": ["keep_slot"],
    "ppmi.marginals": ["tokens"],
    "vectors.subwords": [0.5],
}


def run_and_open():
    assert tallyvec.run(config=EVERY_KEY, until="reduce", client=None, progress=False).stages == STAGES[:4]
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="2GB", **local) as cluster,
        Client(cluster) as client,
    ):
        assert tallyvec.run(EVERY_KEY, until="ppmi", client=client).stages == STAGES[:5]
    made = tallyvec.run(EVERY_KEY)
    model = tallyvec.open(run=Path("out"), storage_options={})
    assert isinstance(model, tallyvec.Model)
    assert model.words == made.words == tallyvec.open("out", None).words
    return model


def use_other_settings():
    import pandas as pd

    table = pd.DataFrame({"text": Path("corpus.txt").read_text().splitlines()})
    table.to_json("corpus.jsonl", orient="records", lines=True)
    table.to_csv("corpus.csv")
    table.to_parquet("corpus.parquet")
    base = EVERY_KEY | {"output": "other"}
    for key, values in OTHER_VALUES.items():
        section, name = key.split(".")
        for value in values:
            changed = base[section] | {name: value}
            if value in ("jsonl", "csv", "parquet"):
                changed["paths"] = f"corpus.{value}"
            last = "tokenize" if section == "corpus" else section
            model = tallyvec.run(base | {section: changed}, until=last, progress=False)
            assert model.config[section][name] == value
    for preset, weighting in (("textbook", "flat"), ("levy2015", "linear")):
        config = {"preset": preset, "corpus": {"paths": "corpus.txt"}, "output": "other"}
        assert tallyvec.run(config, until="tokenize", progress=False).config["count"]["weighting"] == weighting


def describe(model):
    assert model.stages == STAGES
    assert all(
        settings.keys() - {"storage_options"} <= model.config[name].keys()
        for name, settings in EVERY_KEY.items()
        if settings and isinstance(settings, dict)
    )
    assert model.summary.keys() >= {
        *("files", "documents", "tokens", "skipped_records", "words", "kept_tokens", "coverage"),
        *("counts_nnz", "ppmi_nnz", "dims", "accuracy", "words_without_contexts", "seconds", "versions"),
    }
    assert model.summary["versions"]["tallyvec"] == tallyvec.__version__
    assert len(model) == WORDS
    assert list(model) == model.words
    assert (model.words[0], model.word_counts[0]) == ("the", 900)
    assert "the" in model
    assert "absent" not in model
    assert "Model" in repr(model)


def read_arrays(model):
    assert model["the"].shape == model.singular_values.shape == (DIMS,)
    assert np.array_equal(model[model.words[:2]], model.vectors[:2])
    assert np.allclose(model.vectors, model.u * model.singular_values**0.5)
    for view in (model.vectors, model.u, model.v):
        whole = np.asarray(view)
        assert (view.shape, view.ndim, view.dtype, len(view)) == ((WORDS, DIMS), 2, np.float32, WORDS)
        assert np.array_equal(view.T, whole.T)
        assert np.allclose(list(view), whole, atol=1e-6)
        assert np.allclose(view[[3, 1], :2], whole[[3, 1], :2], atol=1e-6)
        assert [(first, len(rows)) for first, rows in view.blocks(stop=5)] == [(0, 5)]
        assert np.allclose(view.to_dask().compute(), whole, atol=1e-6)
    for matrix in (model.counts, model.ppmi):
        whole = matrix.to_scipy()
        assert (matrix.shape, matrix.nnz, matrix.dtype) == ((WORDS, WORDS), whole.nnz, np.float64)
        assert np.array_equal(matrix.row(word="the"), whole.toarray()[0])
        assert sum(rows.nnz for _, rows in matrix.blocks()) == whole.nnz
        assert (matrix.to_dask().compute() != whole).nnz == 0


def query(model):
    for space in ("vectors", "ppmi"):
        [(word, cosine)] = model.most_similar("t0w0", None, 1, space=space)
        assert word.startswith("t0")
        assert math.isclose(model.similarity(w1="t0w0", w2=word, space=space), cosine, abs_tol=1e-5)
        found = model.most_similar(positive=["t0w1", "t1w0"], negative=["t0w0"], topn=3, restrict_vocab=60, space=space)
        assert found == model.analogy("t0w0", "t0w1", "t1w0", 3, method="3cosadd", restrict_vocab=60, space=space)
    assert model.analogy(a="t0w0", b="t0w1", c="t1w0", topn=1, method="3cosmul")[0][0].startswith("t1")

    for measure in ("npmi", "log-likelihood", "logdice", "t-score", "count"):
        assert len(model.collocates("t0w0", measure, topn=3)) == 3
    best = model.collocates(word="t0w0", measure="pmi", min_count=2, topn=None)[0]
    assert tuple(best) == (best.word, best.score, best.count, best.expected)
    working = model.pair(word="t0w0", context=best.word, topn=2)
    assert working.keys() >= {"word", "context", "pmi", "ppmi", "adjusted"}
    assert [list(shared) for shared in working["shared_contexts"]] == [["context", "ppmi"]] * 2
    bits = tallyvec.pmi(
        pair_count=working["count"], x_count=working["row_sum"], y_count=working["column_sum"], total=working["total"]
    )
    assert math.isclose(bits, best.score)
    assert tallyvec.pmi([1, 2], 2, 2, 4).tolist() == [0, 1]

    scores = model.evaluate(dataset=Path("pairs.tsv"), restrict_vocab=WORDS)
    assert scores.keys() >= {"dataset", "kind", "items", "covered", "coverage", "words", "spearman", "pearson"}
    assert scores["spearman"] > 0.5
    Path("questions.txt").write_text(": topics\nt0w0 t0w1 t1w0 t1w1\n")
    assert model.evaluate("questions.txt").keys() >= {"3cosadd", "3cosmul", "sections"}


def share(model):
    from matplotlib.figure import Figure

    for kind in ("word2vec", "word2vec-binary", "npy", "parquet", "projector", "npz", "mtx", "glove", "csv"):
        assert all(Path(name).stat().st_size for name in model.export(f"exported.{kind}", kind))
    assert np.array_equal(np.load("exported.npy"), model.vectors)
    written = model.export(path=Path("ppmi.npz"), format="npz", what="ppmi", overwrite=True)
    assert written == ["ppmi.npz", "ppmi.words.txt"]
    model.export("collocates.csv", "csv", word="the", measure="pmi", min_count=1, topn=3)
    assert len(Path("collocates.csv").read_text().splitlines()) == 4
    assert model.report(path="page.html", words=["the", "t0w0"], overwrite=True) == "page.html"

    ax = Figure().subplots()
    assert model.plot(words=["the", "t0w0"], dims=(0, 1), ax=ax) is ax
    assert len(model.plot(["the", "t0w0", "t1w0"]).texts) == 3
    if importlib.util.find_spec("gensim"):
        assert model.to_gensim().index_to_key == model.words
        assert model.evaluate("wordsim353")["items"] == 353


def handle_errors(model):
    for error, builtin, mistake in (
        (tallyvec.ConfigError, ValueError, lambda: tallyvec.run(EVERY_KEY | {"unknown": 1})),
        (tallyvec.InputError, ValueError, lambda: tallyvec.open("nowhere")),
        (tallyvec.UnknownWordError, KeyError, lambda: model["absent"]),
    ):
        with pytest.raises(error) as caught:
            mistake()
        assert isinstance(caught.value, builtin)
        assert isinstance(caught.value, tallyvec.TallyvecError)
        assert caught.value.exit_code == 2
    damage = tallyvec.DamagedError(key="a file", reason="a cause")
    assert (damage.key, damage.reason, damage.exit_code) == ("a file", "a cause", 1)
    with pytest.warns(tallyvec.TallyvecWarning):
        tallyvec.run(EVERY_KEY | {"svd": {"dims": 500}, "output": "other"}, progress=False)


if __name__ == "__main__":
    warnings.filterwarnings("error", category=DeprecationWarning, module="__main__")
    model = run_and_open()
    for use in (describe, read_arrays, query, share, handle_errors):
        use(model)
    use_other_settings()
