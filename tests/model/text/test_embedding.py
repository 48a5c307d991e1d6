"""A document's vector is the weighted mean of its words' vectors, however long it is."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallyvec
from tallyvec.model.text import embedding, tokenizing

THEMES = [["the", "cat", "dog", "milk", "bone", "purrs", "barks"], ["the", "king", "queen", "land", "crown", "reigns"]]
LABELS = [0, 1] * 40
TEXTS = [" ".join(np.random.default_rng(seed).choice(THEMES[label], 6)) for seed, label in enumerate(LABELS)]


@pytest.fixture(scope="module")
def model():
    return tallyvec.fit(TEXTS, svd={"dims": 4}, progress=False)


def weighted_mean(model, tokens):
    shares = dict(zip(model.words, model.word_counts / model.word_counts.sum(), strict=True))
    rows = [model[token] * 1e-3 / (1e-3 + shares[token]) for token in tokens if token in shares]
    return np.mean(rows, axis=0) if rows else np.zeros(4)


@given(st.lists(st.none() | st.lists(st.sampled_from([*THEMES[0], *THEMES[1], "unknown"]), max_size=8), max_size=6))
def test_a_row_is_the_weighted_mean_in_any_batch(model, documents):
    texts = [None if tokens is None else "\n".join(tokens).upper() for tokens in documents]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedding, "WORDS_AT_ONCE", 3)
        rows = model.embed(texts)
        patch.setattr(embedding, "BATCH_CHARACTERS", 10)
        assert np.array_equal(model.embed(iter(documents)), rows)
    assert (rows.shape, rows.dtype, rows.flags.writeable) == ((len(texts), 4), np.float32, True)
    for row, tokens in zip(rows, documents, strict=True):
        assert row == pytest.approx(weighted_mean(model, tokens or ()), abs=1e-7)


def test_a_long_text_is_cleaned_and_joined_as_a_short_one(monkeypatch):
    text = "<p class='a b'>The cat</p> purrs\r\nat the <!-- king --> QUEEN's crown, http://dog.example/milk é " * 9
    model = tallyvec.fit(
        [text, *TEXTS], corpus={"strip": ["html", "urls"]}, phrases=["the cat purrs"], svd={"dims": 4}, progress=False
    )
    texts = ["the dog", text, None, text, "the king"]
    tokens, rows = model.tokenize(text), model.embed(texts)
    assert tokens[:4] == ["the_cat_purrs", "at", "the", "queen's"]
    monkeypatch.setattr(tokenizing, "CHARACTERS_AT_ONCE", 11)
    assert model.tokenize(text) == tokens
    assert np.array_equal(model.embed(texts), rows)


@pytest.mark.slow
@pytest.mark.parametrize("as_given", [" ".join, list])
def test_a_long_document_is_never_held_as_strings(model, as_given, monkeypatch):
    monkeypatch.setattr(tokenizing, "CHARACTERS_AT_ONCE", tokenizing.CHARACTERS_AT_ONCE // 4)
    monkeypatch.setattr(tokenizing, "TOKENS_AT_ONCE", tokenizing.TOKENS_AT_ONCE // 4)
    tokens = [*THEMES[0], "Crown"]
    document = as_given(tokens * 50_000)  # as strings, these take 23 MB
    expected = model.embed([as_given(tokens)])
    tracemalloc.start()
    try:
        rows = model.embed([document])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert rows == pytest.approx(expected, abs=1e-7)
    assert peak < 12e6


def test_tokens_get_the_corpus_case_but_are_not_split(model):
    rows = model.embed([["Cat"], ["cat"], ["cat,dog"], float("nan")])
    assert np.array_equal(rows[0], rows[1])
    assert rows.any(axis=1).tolist() == [True, True, False, False]


def test_a_list_that_a_generator_reuses_is_read_as_it_was(model):
    def reused(tokens):
        for word in THEMES[0][:2]:
            tokens[:] = [word]
            yield tokens

    assert np.array_equal(model.embed(reused([])), model.embed([[word] for word in THEMES[0][:2]]))


def test_a_single_string_is_refused(model):
    with pytest.raises(tallyvec.InputError, match="single string"):
        model.embed("the cat")
