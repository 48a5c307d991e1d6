"""Values from the textbook, and the data sets. PTB and the State of the Union are checked where they are cached."""

import functools
import hashlib
import http.server
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import tallyvec
from helpers import ROOT, cells
from tallyvec.corpus.files import datasets
from tallyvec.corpus.files.datasets import cache_folder

USERS_PTB = cache_folder() / "ptb.train.txt"  # before the tests get a cache of their own
USERS_ADDRESSES = cache_folder() / "sotu.jsonl"  # 1790 to 2021, from stdlib-js/datasets-sotu, with `year` and `text`


def test_the_textbooks_sentence(project):
    project.write("corpus/a.txt", "You say goodbye and I say hello.")
    with pytest.warns(tallyvec.TallyvecWarning, match="lowered from 100 to 6"):
        model = project.run({"preset": "textbook", "count.window": 1})
    ppmi = [model.ppmi.row(a)[model.words.index(b)] for a, b in (("you", "say"), ("say", "goodbye"), ("hello", "."))]
    assert ppmi == pytest.approx([1.807, 0.807, 2.807], abs=5e-4)
    assert model.singular_values == pytest.approx([3.168, 3.168, 2.703, 2.703, 1.514, 1.514], abs=5e-4)
    assert model.similarity("goodbye", "i") == pytest.approx(1)


def test_the_textbooks_pmi_example(project):
    assert [tallyvec.pmi(10, 1000, 20, 10_000), tallyvec.pmi(5, 20, 10, 10_000)] == pytest.approx(
        [2.32, 7.97], abs=5e-3
    )
    assert tallyvec.pmi(0, 1, 1, 2) == -np.inf
    lines = {"the car": 10, "car drive": 5, "the": 990, "car": 5, "drive": 5, "other": 8970}
    project.write("corpus/a.txt", "".join(f"{line}\n" * times for line, times in lines.items()))
    model = project.run({"preset": "textbook", "ppmi.marginals": "tokens"}, until="ppmi")
    assert [model.pair("car", other)["ppmi"] for other in ("the", "drive")] == pytest.approx([2.32, 7.97], abs=5e-3)


@pytest.mark.slow
@pytest.mark.skipif(not USERS_PTB.exists(), reason="PTB is not in the cache")
def test_ptb(tmp_path, monkeypatch):
    monkeypatch.setenv("TALLYVEC_CACHE", str(USERS_PTB.parent))
    model = tallyvec.run({"preset": "textbook", "corpus": {"dataset": "ptb"}, "output": tmp_path})
    counts, ppmi = model.counts.to_scipy(), model.ppmi.to_scipy()
    assert (model.word_counts.sum(), len(model), counts.nnz, counts.sum()) == (929_589, 10_000, 962_242, 3_718_350)
    assert (ppmi.nnz, ppmi.sum()) == (834_067, pytest.approx(3_182_970.09, abs=0.1))
    assert [model.pair("new", "york")[key] for key in ("count", "ppmi")] == pytest.approx([949, 6.3605], abs=1e-4)
    assert model.singular_values[[0, 1, 2, 49, 99]] == pytest.approx(
        [641.535, 301.380, 265.532, 116.957, 107.406], 3e-3
    )
    nearest = {"you": "i we", "year": "month quarter", "car": "luxury auto", "toyota": "motor nissan"}
    for word, expected in nearest.items():
        assert set(expected.split()) <= dict(model.most_similar(word, topn=5)).keys()


@pytest.mark.slow
@pytest.mark.skipif(not USERS_ADDRESSES.exists(), reason="the State of the Union is not in the cache")
def test_the_state_of_the_union(project):
    project.settings = {"corpus.paths": str(USERS_ADDRESSES), "output": "out", "count.weighting": "flat"}
    model = project.run({"slices": {"by": "year", "edges": [1790, 1900, 1946, 2022]}, "svd.dims": 100})
    early, late = model.slice(1790), model.slice(1946)
    assert (early.tokens, late.tokens) == (906_710, 482_717)
    assert {"courage", "activity", "zeal", "vigor"} <= dict(early.most_similar("energy")).keys()
    assert {"atomic", "renewable", "sources", "solar"} <= dict(late.most_similar("energy", topn=20)).keys()
    keywords = {row.word: row for row in model.keywords(1946, 1790, topn=None)}
    first = [(row.word, round(row.score)) for row in keywords.values()][:3]
    assert first == [("we", 9482), ("our", 2004), ("world", 1773)]
    assert keywords["tonight"][1:4] == (pytest.approx(1248, abs=1), 590, 0)


@pytest.mark.slow
def test_the_root_config_runs_the_sample(project):
    project.cli("init")
    assert (project.folder / "config.yaml").read_text() == (ROOT / "config.yaml").read_text()
    model = tallyvec.run(project.folder / "config.yaml", progress=False)
    assert 500_000 < model.summary["tokens"] < 2_000_000
    assert "matrices" in dict(model.most_similar("matrix"))
    assert {"exception", "errors"} & dict(model.most_similar("error")).keys()


def test_ptb_is_downloaded_once_and_checked(project, monkeypatch):
    monkeypatch.setenv("TALLYVEC_CACHE", str(project.folder / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served = project.write("site/ptb.txt", " N <unk> \n a \n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served.parent)
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    project.settings |= {"corpus.paths": None, "corpus.dataset": "ptb", "preset": "textbook", "count.window": [0, 1]}

    with mock.patch.object(datasets, "PTB_URL", f"http://127.0.0.1:{server.server_port}/ptb.txt"):
        with pytest.raises(tallyvec.InputError, match="hash is wrong"):
            project.count()
        with mock.patch.object(datasets, "PTB_SHA256", hashlib.sha256(served.read_bytes()).hexdigest()):
            assert set(cells(project.count())) == {("N", "<unk>"), ("<unk>", "<eos>"), ("<eos>", "a"), ("a", "<eos>")}
            server.shutdown()
            server.server_close()
            project.count()
            assert not project.computed
            Path(project.folder / "cache/ptb.train.txt").unlink()
            with pytest.raises(tallyvec.InputError, match=r"cannot be downloaded.*put it at .*cache/ptb\.train\.txt"):
                project.count()
