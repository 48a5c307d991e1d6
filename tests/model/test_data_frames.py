"""Every list of results goes into pandas with named columns, and a slice or group takes gensim's names."""

import random

import numpy as np
import pandas as pd
import pytest

import tallyvec


@pytest.fixture(scope="module")
def model():
    draw, words = random.Random(0), list("abcdefghijkl")
    texts = [" ".join(draw.choices(words + ["whig"] * (number % 2), k=12)) for number in range(200)]
    table = pd.DataFrame({"text": texts, "party": ["Tory", "Whig"] * 100, "year": np.arange(200) // 4})
    return tallyvec.fit(table, corpus={"fields": ["year"]}, slices={"by": "party"}, svd={"dims": 4}, progress=False)


@pytest.mark.parametrize(
    ("query", "column"),
    [
        (lambda model: model.most_similar("a"), "score"),
        (lambda model: model.most_similar_batch(["a", "b"]), "rank"),
        (lambda model: model.analogy("a", "b", "c"), "score"),
        (lambda model: model.collocates("a"), "expected"),
        (lambda model: model.collocations(), "second"),
        (lambda model: model.iter_collocations(), "second"),
        (lambda model: model.keywords("Whig"), "p"),
        (lambda model: model.changes("Whig", "Tory"), "excess"),
        (lambda model: model.trend("a"), "rate"),
        (lambda model: model.trend("a", "b"), "similarity"),
        (lambda model: model.concordance("a"), "year"),
        (lambda model: model.iter_concordance("a"), "left"),
        (lambda model: model.dispersion(["a"]), "dp"),
        (lambda model: model.documents(), "party"),
        (lambda model: model.usages("a"), "year"),
        (lambda model: model.usages("a").documents, "year"),
        (lambda model: model.regress("a", ["party", "year"]), "size"),
        (lambda model: model.axis("a", "b").project(["c"]), "low"),
        (lambda model: model.axis("a", "b").trend(["c"]), "score"),
    ],
)
def test_a_result_makes_a_data_frame(model, query, column):
    frame = pd.DataFrame(query(model))
    assert frame[column].tolist() == [getattr(row, column) for row in query(model)] != []


@pytest.mark.parametrize("name", ["Tory", "party=Tory"])
def test_gensims_names_pass_over_the_words_that_a_slice_lacks(model, name):
    side = model.slice(name).wv
    assert side.key_to_index.keys() == set(model.words) - {"whig"}
    assert all(side.index_to_key[row] == word for word, row in side.key_to_index.items())
    assert np.array_equal(side.vectors[side.get_index("a")], side.get_vector("a"))
    assert (side.has_index_for("whig"), side.get_index("whig", -1)) == (False, -1)
    with pytest.raises(tallyvec.UnknownWordError, match="absent"):
        side.get_index("whig")
    assert side.n_similarity(["a", "whig"], ["b"]) == pytest.approx(side.similarity("a", "b"), abs=1e-6)
    assert side.distances("a", ["b"])[0] == pytest.approx(side.distance("a", "b"), abs=1e-6)
    with pytest.warns(tallyvec.TallyvecWarning, match="whig"):
        assert side.doesnt_match(["a", "b", "c", "whig"]) == side.to_gensim().doesnt_match(["a", "b", "c"])
