"""`fit` counts a program's texts as it would a file's, and its temporary folder lasts as long as it is needed."""

import gc
import os
import pickle
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oracle
import tallyvec
from helpers import counted, results, topic_corpus
from tallyvec import ConfigError, InputError
from tallyvec.errors import BusyError
from tallyvec.model.temporary import TemporaryFolder
from tallyvec.store import lock
from tallyvec.store.folder import Store
from tallyvec.store.layout import FIT_TEXTS_PREFIX

TEXTS = ["The cat drinks milk.", "The dog\ndrinks water", "차 배 the cat"]
GAPPED = [TEXTS[0], None, *TEXTS[1:]]
TOPICS = topic_corpus(3, 8, 100).splitlines()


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
    gc.freeze()  # so that `gc.collect` need not walk all that the other tests have imported
    yield folder
    gc.unfreeze()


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
    project.write("corpus/a.txt", topic_corpus(3, 8, 100))
    of_a_file = project.run({"count.window": 2, "count.weighting": "flat", "svd.dims": 3})
    assert counted(model) == counted(of_a_file)
    assert np.array_equal(model.vectors, of_a_file.vectors)


def test_an_item_is_one_document_whatever_it_holds():
    draw = random.Random(0)
    letters = 'aabb é\n\r\0\x1e\x1f\x85\u2028\ufeff\ud800"\\{'
    texts = ["".join(draw.choices(letters, k=draw.randrange(13))) for _ in range(200)]
    plain = ["".join(letter if letter in "abé" else " " for letter in text.replace("\ufeff", "")) for text in texts]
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
    assert counted(count(iter(TEXTS), output, progress=True)) == expected(TEXTS)
    assert capsys.readouterr().err.count("reused") == 4
    others = [text.replace("cat", "cow") for text in TEXTS]  # of the same size
    assert counted(count(others, output)) == counted(tallyvec.open(output)) == expected(others)
    files, root = fsspec.url_to_fs(output)
    assert not files.glob(f"{root}/*texts*")
    files.rm(root, recursive=True)


def test_a_refused_fit_leaves_the_holders_texts(tmp_path):
    holders = tmp_path / f"{FIT_TEXTS_PREFIX}{'0' * 32}.jsonl"
    holders.touch()
    with lock.locked(Store(str(tmp_path))), pytest.raises(BusyError):
        count(TEXTS, tmp_path)
    assert list(tmp_path.glob("*texts*")) == [holders]
    count(TEXTS, tmp_path)
    assert not list(tmp_path.glob("*texts*"))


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


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_folder_outlasts_a_forked_child_but_not_the_program(temporary):
    program = f"""
import os, sys
from {TemporaryFolder.__module__} import TemporaryFolder
folder = TemporaryFolder()
if not os.fork():
    sys.exit()
os.wait()
print(os.path.isdir(folder.path))
"""
    environment = os.environ | {"TMPDIR": str(temporary)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr
    assert not list(temporary.iterdir())


def test_a_pickle_holds_a_temporary_model_and_names_any_other(topics, temporary):
    model = fit(TOPICS)
    before = results(model)
    pickled = pickle.dumps(model)
    del model
    gc.collect()
    assert results(pickle.loads(pickled)) == before
    assert len(pickle.dumps(topics.open())) < len(pickled) / 2


def test_a_pickle_does_not_grow_with_use(topics):
    model = topics.open()
    unused = len(pickle.dumps(model))
    rows = model.embed(list(model.key_to_index))
    assert len(pickle.dumps(model)) == unused
    assert np.array_equal(pickle.loads(pickle.dumps(model)).embed(model.words), rows)


def test_fit_refuses_slices_before_it_reads():
    texts = iter(["a b"])
    with pytest.raises(tallyvec.ConfigError, match=r"no fields\. Give it the whole table"):
        tallyvec.fit(texts, slices={"by": "party"})
    assert list(texts) == ["a b"]
