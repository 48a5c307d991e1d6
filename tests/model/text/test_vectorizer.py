"""`TallyVectorizer` behaves as scikit-learn expects of a transformer."""

import gc
import importlib
import sys
import tempfile

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils import get_tags

import tallyvec
from tallyvec.sklearn import TallyVectorizer

THEMES = [["the", "cat", "dog", "milk", "bone", "purrs", "barks"], ["the", "king", "queen", "land", "crown", "reigns"]]
LABELS = [0, 1] * 40
TEXTS = [" ".join(np.random.default_rng(seed).choice(THEMES[label], 6)) for seed, label in enumerate(LABELS)]


@pytest.fixture(scope="module")
def fitted():
    return TallyVectorizer(dims=4).fit(TEXTS)


def test_a_clone_has_the_parameters_and_no_model(fitted):
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).transform(TEXTS)
    with pytest.raises(NotFittedError):
        clone(fitted).get_feature_names_out()
    assert get_tags(fitted).input_tags.string


def test_parameters_reach_the_config_and_are_left_unchanged():
    settings = {"count": {"weighting": "linear"}}
    config = TallyVectorizer(2, window=1, min_count=3, preset="textbook", settings=settings).fit(TEXTS).model_.config
    assert (config["count"]["window"], config["count"]["weighting"]) == ([1, 1], "linear")
    assert (config["vocab"]["min_count"], config["vectors"]["power"]) == (3, 0)
    assert settings == {"count": {"weighting": "linear"}}


@pytest.mark.parametrize("settings", [{"svd": {"dims": 3}}, {"output": "out"}, {"svd": 3}])
def test_settings_that_conflict_are_refused(settings):
    with pytest.raises(tallyvec.ConfigError, match="settings"):
        TallyVectorizer(settings=settings).fit(TEXTS)


def test_a_generator_is_read_once(fitted):
    rows = clone(fitted).fit_transform(text for text in [None, *TEXTS])
    assert np.array_equal(rows, fitted.transform([None, *TEXTS]))


def test_token_lists_are_transformed_as_they_were_fitted(fitted):
    lists = [[f"{word}," for word in text.split()] for text in TEXTS]
    rows = TallyVectorizer(dims=4, settings={"tokenize": {"tokenizer": "words"}}).fit_transform(lists)
    assert np.array_equal(rows, fitted.transform(TEXTS))


def test_a_low_rank_still_gives_every_feature():
    vectorizer = TallyVectorizer(dims=50)
    with pytest.warns(tallyvec.TallyvecWarning, match="lowered from 50"):
        rows = vectorizer.fit_transform(TEXTS)
    assert rows.shape[1] == len(vectorizer.get_feature_names_out()) == 50
    assert rows[:, 0].all()
    assert not rows[:, 12:].any()


def test_a_column_transformer_gives_a_named_frame(fitted):
    table = pd.DataFrame({"text": TEXTS, "label": LABELS}, index=range(100, 180))
    columns = ColumnTransformer([("words", clone(fitted), "text")], remainder="passthrough")
    frame = columns.set_output(transform="pandas").fit_transform(table)
    assert list(frame.columns) == [*(f"words__tallyvectorizer{n}" for n in range(4)), "remainder__label"]
    assert frame.index.equals(table.index)
    assert np.array_equal(frame.iloc[:, :4], fitted.transform(TEXTS))


def test_a_grid_search_finds_a_classifier():
    pipeline = make_pipeline(TallyVectorizer(), Normalizer(), LogisticRegression())
    search = GridSearchCV(pipeline, {"tallyvectorizer__dims": [2, 4]}, cv=2, error_score="raise").fit(TEXTS, LABELS)
    assert search.predict(["A dog barks.", "The queen reigns."]).tolist() == [0, 1]


def test_a_pickle_works_once_the_original_and_its_folder_are_gone(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    original = clone(fitted).fit(TEXTS)
    joblib.dump(original, tmp_path / "vectorizer.joblib")
    del original
    gc.collect()
    assert [path.name for path in tmp_path.iterdir()] == ["vectorizer.joblib"]
    assert np.array_equal(joblib.load(tmp_path / "vectorizer.joblib").transform(TEXTS), fitted.transform(TEXTS))


def test_without_scikit_learn_the_extra_is_named(monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "sklearn"]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "tallyvec.sklearn")
    with pytest.raises(tallyvec.ConfigError, match=r"pip install '\.\[sklearn\]'"):
        importlib.import_module("tallyvec.sklearn")
