"""Pickles of earlier releases load and answer, and new pickles name only places that will not move.

data/pickles.zip was made by release 4e69eb8, from 80 short documents in two slices. It has a run folder without its
tokens, the pickles, and in expected.json what that release answered. vectors.pickle is its pickle of `model.vectors`.
"""

import json
import pickle
import pickletools
import zipfile
from pathlib import Path

import pytest

import tallyvec
from helpers import DATA
from tallyvec import results

STABLE = {"tallyvec.results", "tallyvec.model.model", "tallyvec.model.pickling", "tallyvec.sklearn"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pickles")
    zipfile.ZipFile(DATA / "pickles.zip").extractall(folder)
    return folder


@pytest.fixture
def load(folder, monkeypatch):
    monkeypatch.chdir(folder)  # the pickles name their run folder by a relative path
    return lambda name: pickle.loads((folder / f"{name}.pickle").read_bytes())


def test_results_keep_their_types_and_fields(load):
    found = load("results")
    scores, pair = found.pop("scores"), found.pop("pair")
    assert (scores["covered"], pair["context"]) == (3, "barn0")
    released = "Neighbor Match Collocate Collocation Keyword WordChange Rate Likeness Hit Dispersion"
    assert {type(rows[0]) for rows in found.values()} == {getattr(results, name) for name in released.split()}
    assert found["changes"][0].word == found["dispersion"][0].word == found["hits"][0].word == "mouse"
    assert (found["rates"][1].slice, found["similarities"][0].other) == ("2010", "barn0")


def test_an_opened_model_and_a_slice_answer_as_they_did(load):
    model, part, found = load("opened"), load("slice"), load("results")
    assert dict(model.most_similar("mouse", topn=2)) == pytest.approx(dict(found["neighbors"]))
    assert model.collocates("mouse", topn=2) == found["collocates"]
    assert [row[:5] for row in model.keywords(1990, 2010, 2)] == [row[:5] for row in found["keywords"]]
    assert part.name == "1990"
    assert part.similarity("mouse", "barn0") == pytest.approx(found["similarities"][0].similarity)


def test_a_models_vectors_read_the_same_rows(load):
    vectors = pickle.loads(Path(__file__).with_name("vectors.pickle").read_bytes())
    assert vectors[:].tolist() == load("opened").vectors[:].tolist()


def test_a_temporary_model_answers_as_it_did_and_can_be_saved(load, folder, tmp_path):
    expected = json.loads((folder / "expected.json").read_text())["fitted"]
    model = load("fitted")
    assert model["mouse"].tolist() == tallyvec.open(model.save(tmp_path))["mouse"].tolist() == expected


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_a_vectorizer_gives_the_features_that_it_did(load, folder):
    expected = json.loads((folder / "expected.json").read_text())["vectorizer"]
    assert load("vectorizer").transform(["barn0 mouse"])[0].tolist() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("name", ["opened", "slice", "fitted", "vectorizer", "results"])
def test_a_new_pickle_names_only_stable_places(load, name):
    old = load(name)
    pickled = pickle.dumps(old)
    strings = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    named = {text for text in strings if text.startswith("tallyvec.")}
    assert named and named <= STABLE
    assert type(pickle.loads(pickled)) is type(old)
