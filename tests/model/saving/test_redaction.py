"""Saved models, pickles, reports and exports hold no rare token, document or local path."""

import json
import os
import pickle
import random
import re
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
import zarr

import tallyvec
from helpers import Project, results, topic_corpus
from reports import data_of
from tallyvec import ConfigError, InputError, TallyvecWarning, UnknownWordError
from tallyvec.api import upkeep
from tallyvec.store.folder import Store

FOLDER = "hiddenfolder"
# A rare token, the words of a rare phrase, two stop words, an entry of the phrases, a slice's label and a record's key.
SECRETS = ("4111111111111111", "ignatz", "wobbe", "zebedee", "quill", "loner", "straylabel", "oddkey")
TEXTS = [*topic_corpus(lines=300).splitlines(), "card 4111111111111111 of zebedee", *["t0w0 ignatz wobbe"] * 2]
SETTINGS = {
    "vocab": {"min_count": 5, "stopwords": ["the", "zebedee", "mr quill"]},
    "phrases": ["t0w0 t0w1", "t1w0 t1w1", "ignatz wobbe", "loner", "x y"],
    "svd": {"dims": 4},
}
TEXTS += ["t2w0 t0w0 t0w1 t2w1"] * 6

TEXT_TYPES = ("uint8", "string")

pytestmark = pytest.mark.filterwarnings("ignore::tallyvec.TallyvecWarning")


def decoded(folder):
    """Return every file's name and bytes, and the decompressed values of every array of text, as one string."""
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    found = [str(path.relative_to(folder)).encode() + path.read_bytes() for path in files]
    for path in files:
        if path.name == "zarr.json" and json.loads(path.read_text()).get("data_type") in TEXT_TYPES:
            values = zarr.open_array(path.parent, mode="r")[:]
            found.append(values.tobytes() if values.dtype == np.uint8 else " ".join(values).encode())
    return b"\n".join(found).decode("latin-1")


def folder_of(model):
    return re.search("at (.*?), ", repr(model))[1]


def leaks(text):
    return {secret for secret in (*SECRETS, FOLDER, tempfile.gettempdir() + os.sep) if secret in text}


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A sliced run whose every path is absolute, and whose warnings quote its input."""
    project = Project(tmp_path_factory.mktemp(FOLDER))
    draw = random.Random(0)
    records = [{"text": text, "year": draw.choice([1900, 2000])} for text in TEXTS]
    records += [{"text": "t0w0", "year": "straylabel"}, {"oddkey": 1}]
    corpus = project.write("corpus/a.jsonl", "\n".join(map(json.dumps, records)))
    project.settings |= {
        "corpus.paths": [{"path": str(corpus), "encoding": "utf-8"}],
        "corpus.exclude": [f"{project.folder}/corpus/none*"],
        "corpus.on_bad_record": "skip",
        "vocab.min_count": 5,
        "vocab.stopwords": str(project.write("stop.txt", "\n".join(SETTINGS["vocab"]["stopwords"]))),
        "phrases": {"file": str(project.write("phrases.txt", "\n".join(SETTINGS["phrases"])))},
        "slices": {"by": "year", "pattern": r"^\d+$"},
        "svd.dims": 4,
        "output": str(project.output),
    }
    with warnings.catch_warnings(action="ignore", category=TallyvecWarning):
        project.model = project.run()
    return project


@pytest.fixture(scope="module")
def by_path(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp(FOLDER))
    for seed, name in enumerate(("old/a.txt", "new/a.txt")):
        project.write(f"corpus/{name}", topic_corpus(topics=2, words=5, lines=40, seed=seed))
    project.settings |= {"corpus.paths": str(project.folder / "corpus"), "slices.by": "path", "svd.dims": 4}
    project.model = project.run()
    return project


def test_the_search_finds_the_secrets_in_the_run_folder(private):
    kept = (private.output / stage for stage in ("vocab", "slices"))
    assert leaks("".join(map(decoded, kept))) >= {*SECRETS, FOLDER} - {"oddkey"}


@pytest.mark.parametrize("documents", [False, True])
def test_a_saved_model_holds_no_secret_and_gives_the_same_numbers(private, documents, tmp_path):
    saved = tallyvec.open(private.model.save(tmp_path, documents=documents))
    assert leaks(decoded(tmp_path)) == ({"straylabel"} if documents else set())  # a field's value
    assert (tmp_path / "contexts").exists() == documents
    assert results(saved) == results(private.model)
    assert saved.summary == private.model.summary
    assert np.array_equal(saved.slice(1900).vectors, private.model.slice(1900).vectors)
    assert saved.tokenize("t0w0 t0w1 ignatz wobbe") == ["t0w0_t0w1", "ignatz", "wobbe"]
    assert not upkeep.verify(Store(str(tmp_path)))["damaged"]
    with pytest.raises(UnknownWordError, match="stop word"):
        saved["the"]
    with pytest.raises(UnknownWordError, match="saved model does not record"):
        saved["ignatz"]


def test_changes_and_trend_need_the_documents(private, tmp_path):
    with pytest.warns(TallyvecWarning, match="rebuild the documents"):
        kept = tallyvec.open(private.model.save(tmp_path / "kept", documents=True))
    assert kept.changes(1900, 2000, min_documents=5) == private.model.changes(1900, 2000, min_documents=5)
    assert kept.trend("t1w3") == private.model.trend("t1w3")

    bare = tallyvec.open(kept.save(tmp_path / "bare"))
    for ask in (
        lambda: bare.changes(1900, 2000),
        lambda: bare.trend("t1w3"),
        lambda: bare.save(tmp_path / "again", documents=True),
    ):
        with pytest.raises(InputError, match="documents=True"):
            ask()
    [tested] = data_of(Path(bare.report(tmp_path / "page.html")))["slices"]["changes"].values()
    assert "documents=True" in tested["refusal"]
    with pytest.raises(ConfigError, match="already holds"):
        private.model.save(tmp_path / "kept")


def test_a_run_that_stopped_early_is_saved_without_its_text(private, tmp_path):
    project = Project(private.folder)
    project.settings = private.settings | {"output": str(tmp_path / "run")}
    for until in ("tokenize", "phrases", "slices", "count", "contexts"):
        model = project.run(until=until)
        assert tallyvec.open(model.save(tmp_path / until)).summary == model.summary
        assert not leaks(decoded(tmp_path / until))


def test_a_pickle_holds_no_secret():
    pickled = pickle.dumps(tallyvec.fit(TEXTS, progress=False, **SETTINGS))
    assert not leaks(pickled.decode("latin-1"))
    copy = pickle.loads(pickled)
    unpacked = decoded(folder_of(copy))
    assert "t0w0_t0w1" in unpacked
    assert not leaks(unpacked)


def test_a_pickled_vectorizer_holds_no_secret_and_gives_the_same_features(tmp_path):
    from tallyvec.sklearn import TallyVectorizer

    texts = [*TEXTS, *["t3w3 wobbe"] * 2]
    vectorizer = TallyVectorizer(4, min_count=9, phrases={"min_count": 2, "threshold": 0.1, "passes": 2}).fit(texts)
    copy = pickle.loads(pickle.dumps(vectorizer))
    assert not leaks(pickle.dumps(vectorizer).decode("latin-1") + decoded(folder_of(copy.model_)))
    assert np.array_equal(copy.transform(texts), vectorizer.transform(texts))


def test_a_phrase_stays_where_a_frequent_one_is_built_on_it(tmp_path):
    texts = [*topic_corpus(lines=100).splitlines(), *["new york city"] * 12, *["ignatz wobbe"] * 3]
    phrases = {"min_count": 3, "threshold": 0.8, "passes": 2}
    model = tallyvec.fit(texts, vocab={"min_count": 6}, phrases=phrases, until="vocab", progress=False)
    assert model.tokenize("new york city ignatz wobbe") == ["new_york_city", "ignatz_wobbe"]
    with pytest.warns(TallyvecWarning, match="leaves out the phrases"):
        saved = tallyvec.open(model.save(tmp_path))
    assert saved.tokenize("new york city ignatz wobbe") == ["new_york_city", "ignatz", "wobbe"]


def test_a_report_holds_no_secret(private, tmp_path):
    page = Path(private.model.report(tmp_path / "page.html"))
    assert not leaks(page.read_text("utf-8"))
    assert any("a.jsonl, line" in warning for warning in data_of(page)["warnings"])


def test_a_sweeps_name_and_warnings_about_settings_hold_no_secret(project, tmp_path_factory):
    folder = tmp_path_factory.mktemp(FOLDER)
    (folder / "stop.txt").write_text("ignatz-wobbe")
    project.write("corpus/a.txt", "\n".join(TEXTS))
    project.settings["vocab.min_count"] = 5
    archive = shutil.make_archive(folder / "corpus", "zip", project.folder / "corpus")
    config = project.config({"corpus.paths": archive, "corpus.exclude": [f"{folder}/none*"], "svd.dims": 4})
    [row] = tallyvec.sweep(config, {"vocab.stopwords": [f"{folder}/stop.txt"]}, progress=False)
    model = tallyvec.open(project.output, name=row["name"])
    page = Path(model.report(folder / "out/page.html"))
    model.save(folder / "out/saved")
    assert not leaks(decoded(folder / "out"))
    assert {warning.partition(":")[0] for warning in data_of(page)["warnings"]} == {"corpus.exclude", "vocab.stopwords"}
    assert tallyvec.open(folder / "out/saved").config["name"] == "vocab.stopwords=stop.txt"


def test_exports_hold_no_path(private, tmp_path):
    for format in ("word2vec", "npy", "parquet", "projector", "npz", "mtx", "glove", "csv"):
        private.model.export(tmp_path / format, format)
    assert not leaks(decoded(tmp_path))


def test_slices_by_path_keep_only_the_folders_that_tell_them_apart(by_path, tmp_path):
    model = by_path.model
    saved = tallyvec.open(model.save(tmp_path / "saved"))
    page = Path(model.report(tmp_path / "page.html"))
    assert not leaks(decoded(tmp_path))
    assert list(saved.slices) == data_of(page)["slices"]["names"] == ["new/a.txt", "old/a.txt"]
    assert np.array_equal(saved.slice(model.slices[1]).vectors, model.slice("old/a.txt").vectors)


def test_running_the_config_in_a_saved_folder_brings_back_the_documents(by_path, tmp_path):
    again = by_path.run({"output": by_path.model.save(tmp_path)})
    assert again.trend("t1w3") == by_path.model.trend("t1w3")
    assert "svd" not in by_path.computed


def test_a_word_list_is_never_taken_from_another_file(private, tmp_path):
    part = private.model.slice(1900)
    assert len(np.load(part.export(tmp_path / "x.npy")[0])) < len(private.model)
    part.export(tmp_path / "y.bin", "glove")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, first in (("x.npz", "x.npy"), ("x.mtx.gz", "x.npy"), ("y.npy", "y.bin")):
        with pytest.raises(ConfigError, match=f"names the rows of {first}"):
            part.export(tmp_path / name, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    part.export(tmp_path / "x.csv")
    private.model.export(tmp_path / "x.npy")  # the list is this file's alone
    private.model.export(tmp_path / "x.npz")
    with_counts = Path(private.model.export(tmp_path / "x.bin", "glove")[1])
    assert with_counts.name == "x.bin.words.txt"
    assert with_counts.read_text().split()[1::2] == list(map(str, private.model.word_counts))
    assert (tmp_path / "x.words.txt").read_text().split() == private.model.words
