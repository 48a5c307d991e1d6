"""Documents' vectors, from a model and from the scikit-learn transformer."""

import gc
import subprocess
import sys
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils import get_tags

import tallyvec
from helpers import constants
from tallyvec.sklearn import TallyVectorizer

THEMES = [["the", "cat", "dog", "milk", "bone", "purrs", "barks"], ["the", "king", "queen", "land", "crown", "reigns"]]
LABELS = [0, 1] * 40
TEXTS = [" ".join(np.random.default_rng(seed).choice(THEMES[label], 6)) for seed, label in enumerate(LABELS)]


@pytest.fixture(scope="module")
def fitted():
    return TallyVectorizer(dims=4).fit(TEXTS)


def weighted_mean(model, tokens):
    shares = dict(zip(model.words, model.word_counts / model.word_counts.sum(), strict=True))
    rows = [model[token] * 1e-3 / (1e-3 + shares[token]) for token in tokens if token in shares]
    return np.mean(rows, axis=0) if rows else np.zeros(4)


@given(st.lists(st.none() | st.lists(st.sampled_from([*THEMES[0], *THEMES[1], "unknown"]), max_size=8), max_size=6))
def test_a_row_is_the_weighted_mean_in_any_batch(fitted, documents):
    model = fitted.model_
    texts = [None if tokens is None else "\n".join(tokens).upper() for tokens in documents]
    with constants({"model.text.embedding.WORDS_AT_ONCE": 3}):
        rows = model.embed(texts)
        with constants({"model.text.embedding.BATCH_CHARACTERS": 10}):
            assert np.array_equal(model.embed(iter(documents)), rows)
    assert (rows.shape, rows.dtype, rows.flags.writeable) == ((len(texts), 4), np.float32, True)
    for row, tokens in zip(rows, documents, strict=True):
        assert row == pytest.approx(weighted_mean(model, tokens or ()), abs=1e-7)


def test_a_long_text_is_cleaned_and_joined_as_a_short_one():
    text = "<p class='a b'>The cat</p> purrs\r\nat the <!-- king --> QUEEN's crown, http://dog.example/milk é " * 9
    model = tallyvec.fit(
        [text, *TEXTS], corpus={"strip": ["html", "urls"]}, phrases=["the cat purrs"], svd={"dims": 4}, progress=False
    )
    texts = ["the dog", text, None, text, "the king"]
    tokens, rows = model.tokenize(text), model.embed(texts)
    assert tokens[:4] == ["the_cat_purrs", "at", "the", "queen's"]
    with constants({"model.text.tokenizing.CHARACTERS_AT_ONCE": 11}):
        assert model.tokenize(text) == tokens
        assert np.array_equal(model.embed(texts), rows)


@pytest.mark.slow
@pytest.mark.parametrize("as_given", [" ".join, list])
def test_a_long_document_is_never_held_as_strings(fitted, as_given):
    tokens = [*THEMES[0], "Crown"]
    document = as_given(tokens * 150_000)  # as strings, these take 70 MB
    expected = fitted.transform([as_given(tokens)])
    tracemalloc.start()
    try:
        rows = fitted.model_.embed([document])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert rows == pytest.approx(expected, abs=1e-7)
    assert peak < 30e6


def test_tokens_get_the_corpus_case_but_are_not_split(fitted):
    rows = fitted.model_.embed([["Cat"], ["cat"], ["cat,dog"], float("nan")])
    assert np.array_equal(rows[0], rows[1])
    assert rows.any(axis=1).tolist() == [True, True, False, False]


def test_a_single_string_is_refused(fitted):
    with pytest.raises(tallyvec.InputError, match="single string"):
        fitted.model_.embed("the cat")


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


@pytest.mark.slow
def test_a_pickle_works_in_another_process_once_the_original_is_gone(fitted, tmp_path):
    original = clone(fitted).fit(TEXTS)
    joblib.dump(original, tmp_path / "vectorizer.joblib")
    del original
    gc.collect()
    program = "import joblib; print(joblib.load('vectorizer.joblib').transform(['the cat']).tolist())"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == str(fitted.transform(["the cat"]).tolist()), done.stderr


def test_without_scikit_learn_the_extra_is_named():
    program = "import sys; sys.modules['sklearn'] = None; import tallyvec; print('imported'); tallyvec.sklearn"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "imported\n"
    assert "pip install '.[sklearn]'" in done.stderr
