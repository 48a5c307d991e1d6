"""`fit` counts a program's texts as a file's, and `save` keeps any model."""

import gc
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
import tallyvec
from helpers import DATA, counted, dying_at, results, topic_corpus
from tallyvec import ConfigError, DamagedError, InputError
from tallyvec.api import upkeep
from tallyvec.api.spooling import spooled
from tallyvec.errors import BusyError
from tallyvec.store.folder import Store

TEXTS = ["The cat drinks milk.", "The dog\ndrinks water", "차 배 the cat"]
GAPPED = [TEXTS[0], None, *TEXTS[1:]]
TOPICS = topic_corpus().splitlines()


def fit(texts, output=None, **sections):
    usual = {"vocab": {"min_count": 1}, "count": {"window": 2, "weighting": "flat"}, "svd": {"dims": 3}}
    return tallyvec.fit(texts, output, **({"progress": False} | usual | sections))


def count(texts, output=None, **sections):
    return fit(texts, output, until="reduce", **sections)


def expected(texts):
    return oracle.counted(oracle.documents("\n".join(text.replace("\n", " ") for text in texts)), (2, 2), "flat")


def unread():
    pytest.fail("the texts were read")
    yield


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture(scope="module")
def model():
    return fit(TOPICS, name="first")


@pytest.mark.parametrize(
    "texts",
    [
        [float("nan"), pd.NA, np.float32("nan"), *GAPPED],
        (text for text in GAPPED),
        pd.Series(GAPPED, index=["columns", "b", "c", "d"]),
        pd.Series(GAPPED, dtype="string"),
        pd.Series(GAPPED, dtype="category"),
        np.array(TEXTS),
        np.ma.array([*TEXTS, "hidden"], mask=[0, 0, 0, 1]),
        pa.chunked_array([GAPPED[:2], GAPPED[2:]]),
    ],
    ids=lambda texts: type(texts).__name__,
)
def test_every_container_gives_the_same_counts(texts):
    model = count(texts)
    assert counted(model) == expected(TEXTS)
    assert model.summary["documents"] == 3


def test_the_model_equals_that_of_a_file(model, project):
    project.write("corpus/a.txt", topic_corpus())
    of_a_file = project.run({"count.window": 2, "count.weighting": "flat", "svd.dims": 3})
    assert counted(model) == counted(of_a_file)
    assert np.array_equal(model.vectors, of_a_file.vectors)


@settings(max_examples=8)
@given(st.lists(st.text(st.sampled_from('ab é\n\r\0\x1e\x1f\x85\u2028\ufeff\ud800"\\{'), max_size=12), max_size=6))
def test_an_item_is_one_document_whatever_it_holds(texts):
    texts = [*texts, "a b"]
    plain = ["".join(letter if letter in "abé" else " " for letter in text) for text in texts]
    assert counted(count(texts)) == expected(plain)


def test_a_document_may_be_longer_than_a_files_record():
    model = count(["first" + " " * 17_000_000 + "last"])
    assert model.counts.row("first").sum() == 1


@pytest.mark.parametrize("kind", [list, pa.array, lambda lists: pa.array(lists).to_pandas()])
def test_tokens_are_taken_as_they_are(kind):
    lists = [["New York", "U.S.", "!", ""], None, [], ["a\n\tb", " c ", "!"]]
    assert set(count(kind(lists)).words) == {"New_York", "U.S.", "!", "a_b", "c"}


def test_tokenize_overrides_that():
    assert set(count([("New York", "U.S.")], tokenize={"lowercase": True}).words) == {"new_york", "u.s."}


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("a b", "a single string"),
        (b"a b", "is bytes"),
        (Path("a.txt"), "is a path"),
        ({"text": TEXTS}, "is a dict"),
        (pd.DataFrame({"text": TEXTS}), "a whole DataFrame"),
        (pa.table({"text": TEXTS}), "a whole Table"),
        (np.array([TEXTS]).T, r"shape \(3, 1\)"),
        (None, "of type NoneType"),
        (["a b", 7], "item 1 is of type int"),
        ([1.5], "item 0 is of type float"),
        ([b"a b"], "Decode it"),
        ([{"text": "a b"}], "Give the column"),
        ([["a", 1]], "a token of type int"),
        (["a b", None, ["a"]], "item 2 is a list of tokens"),
        ([["a"], "a b"], "item 1 is a string"),
        ([], "holds no text"),
        ([None, " "], "holds no text"),
        (["", "!!"], "^texts gave no token"),
    ],
)
def test_what_is_no_documents_is_refused(texts, message, temporary):
    with pytest.raises(InputError, match=message):
        fit(texts)
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"svd": {"dim": 3}}, "svd.dim"),
        ({"dims": 3}, "dims"),
        ({"corpus": {"paths": "a.txt"}}, "corpus.paths: fit reads no files"),
        ({"corpus": "a.txt"}, "must be a mapping"),
        ({"until": "end"}, "end"),
        ({"vocab": {"stopwords": "absent.txt"}}, "absent.txt"),
        ({"tokenize": {"tokenizer": "absent:split"}}, "absent"),
    ],
)
def test_a_bad_config_is_refused_before_the_texts_are_read(sections, message):
    with pytest.raises((ConfigError, InputError), match=message):
        fit(unread(), **sections)


def test_a_generators_own_error_is_passed_on_and_leaves_nothing(tmp_path):
    def failing():
        yield "a b"
        raise ConnectionError("the database went away")

    with pytest.raises(ConnectionError):
        fit(failing(), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_same_texts_reuse_work_and_others_never_do(is_remote, tmp_path, capsys):
    output = f"memory://{tmp_path.name}/out" if is_remote else str(tmp_path)
    count(TEXTS, output)
    assert counted(count(iter(GAPPED), output, progress=True)) == expected(TEXTS)
    assert capsys.readouterr().err.count("reused") == 4
    others = [text.replace("cat", "cow") for text in TEXTS]  # of the same size
    assert counted(count(others, output)) == counted(tallyvec.open(output)) == expected(others)
    files, root = fsspec.url_to_fs(output)
    assert not files.glob(f"{root}/*texts*")
    files.rm(root, recursive=True)


def test_a_refused_fit_leaves_the_holders_texts(tmp_path):
    with spooled(TEXTS, Store(str(tmp_path)), lease_seconds=60) as spool:
        for texts in (TEXTS, ["x y"]):
            with pytest.raises(BusyError):
                count(texts, tmp_path)
        assert list(tmp_path.glob("*texts*")) == [Path(spool.location)]


def test_the_folder_lasts_as_long_as_a_view(temporary):
    model = fit(TOPICS)
    whole = np.asarray(model.vectors)
    vectors = model.vectors
    counts = model.counts
    del model
    gc.collect()
    assert np.array_equal(vectors, whole)
    del vectors
    gc.collect()
    assert counts.to_scipy().nnz
    del counts
    gc.collect()
    assert not list(temporary.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_folder_outlasts_a_forked_child_but_not_the_program(temporary):
    program = """
import os, sys, tallyvec
model = tallyvec.fit(["a b c"] * 5, until="vocab", progress=False)
if not os.fork():
    sys.exit()
os.wait()
print(model.words)
"""
    environment = os.environ | {"TMPDIR": str(temporary)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout == "['a', 'b', 'c']\n", done.stderr
    assert not list(temporary.iterdir())


def test_a_pickle_holds_a_temporary_model_and_names_any_other(topics):
    model = fit(TOPICS)
    before = results(model)
    pickled = pickle.dumps(model)
    del model
    gc.collect()
    assert results(pickle.loads(pickled)) == before
    assert len(pickle.dumps(topics.open())) < len(pickled) / 3


def test_a_pickle_does_not_grow_with_use(topics):
    model = topics.open()
    unused = len(pickle.dumps(model))
    rows = model.embed(list(model.key_to_index))
    assert len(pickle.dumps(model)) == unused
    assert np.array_equal(pickle.loads(pickle.dumps(model)).embed(model.words), rows)


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_saved_model_is_a_whole_run_folder(is_remote, model, tmp_path):
    path = f"memory://{tmp_path.name}/kept" if is_remote else str(tmp_path)
    model.save(path)
    model.save(path)  # as when a notebook's cell is run again
    assert results(tallyvec.open(path)) == results(tallyvec.open(path, name="first")) == results(model)
    assert tallyvec.open(path).summary == model.summary
    assert not upkeep.verify(Store(path))["damaged"]
    assert {stage["state"] for stage in upkeep.status(Store(path))["stages"]} == {"done", "cleaned"}
    assert upkeep.clean(Store(path))["files"] == 0


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_folders_model_is_saved(version, tmp_path):
    shutil.unpack_archive(DATA / f"format-{version}.zip", tmp_path / "old")
    old = tallyvec.open(tmp_path / "old")
    assert results(tallyvec.open(old.save(tmp_path / "new"))) == results(old)
    assert not upkeep.verify(Store(str(tmp_path / "new")))["damaged"]


def test_a_run_that_stopped_early_is_saved(tmp_path):
    assert tallyvec.open(fit(TEXTS, until="tokenize").save(tmp_path)).summary["documents"] == 3


def test_saving_replaces_nothing(model, tmp_path):
    notes = tmp_path / "own/deep/notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    count(TEXTS).save(tmp_path / "other")
    before = sorted(tmp_path.rglob("*"))
    for path in (notes, tmp_path / "own", tmp_path / "other"):
        with pytest.raises(ConfigError, match="new or empty"):
            model.save(path)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("last", ["result.json", "tallyvec-run.json"])
def test_an_interrupted_save_does_not_open_and_can_be_repeated(last, model, tmp_path):
    with dying_at(lambda number, key: key.endswith(last)) as written:
        model.save(tmp_path)
    assert written
    with pytest.raises(InputError, match=r"half saved.*Save the model there again"):
        tallyvec.open(tmp_path)
    assert results(tallyvec.open(model.save(tmp_path))) == results(model)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"0" * path.stat().st_size)])
def test_damage_is_not_saved(harm, model, tmp_path):
    copy = tallyvec.open(model.save(tmp_path / "copy"))
    harm(next(tmp_path.glob("copy/vectors/*/data.zarr/vectors/c.*")))
    with pytest.raises(DamagedError):
        copy.save(tmp_path / "again")
    assert not list(tmp_path.glob("again/*"))
