"""Which documents a group has, and that it answers as a slice of them does."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
import tallyvec
from commands import invoke, json_of
from grouped import PARTIES, RECORDS, grouped_project
from helpers import cells, small_blocks
from reports import write_report
from tallyvec import ConfigError, InputError, TallyvecWarning, UnknownWordError
from tallyvec.corpus.fields.conditions import Condition
from tallyvec.kernels import counting
from tallyvec.model.groups.spelling import parsed, spelled

UNUSUAL = {
    "count.window": [3, 1],
    "count.weighting": "linear",
    "count.rare_words": "keep_slot",
    "ppmi.transform": "root",
}


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    return grouped_project(tmp_path_factory.mktemp("grouped"), {"slices.by": "party"})


@pytest.mark.parametrize(
    ("conditions", "name", "holds"),
    [
        ({"party": "whig"}, "party=whig", lambda r: r["party"] == "Whig"),
        ({"party": ["Whig", PARTIES[2]]}, 'party="Free, Soil"|Whig', lambda r: r["party"] != "Tory"),
        ({"year": (1810, 1820)}, "year=1810..1820", lambda r: 1810 <= r["year"] < 1820),
        ({"year": (1830, None)}, "year=1830..", lambda r: r["year"] >= 1830),
        ({"year": np.array([1801, 1900])}, "year=1801|1900", lambda r: r["year"] == 1801),
        ({"day": (None, datetime.date(2020, 3, 15))}, "day=..2020-03-15", lambda r: r["day"] < "2020-03"),
        ({"tags": "trade"}, "tags=trade", lambda r: "trade" in r["tags"]),
        ({"home town": None}, 'home town=""', lambda r: "home town" not in r),
        ({"home town": np.nan}, 'home town=""', lambda r: "home town" not in r),
        ({"home town": pd.NA}, 'home town=""', lambda r: "home town" not in r),
        ({"year": (1830, np.inf)}, "year=1830..", lambda r: r["year"] >= 1830),
        ({"party": "Tory", "year": 1807}, "party=Tory,year=1807", lambda r: (r["party"], r["year"]) == ("Tory", 1807)),
    ],
)
def test_a_group_has_the_counts_of_the_records_that_match(grouped, conditions, name, holds):
    model = grouped.model
    texts = [record["text"].split() for record in RECORDS if holds(record)]
    words, counts, pairs = oracle.counted([[word for word in text if word in model] for text in texts])
    for group in (model.where(**conditions), model.where(conditions), model.where(name), model.slice(name)):
        assert (group.name, group.documents, group.tokens) == (name, len(texts), sum(map(len, texts)))
    assert group.word_counts[[model.words.index(word) for word in words]].tolist() == counts
    assert cells(group) == pytest.approx(pairs)


def answers(side):
    arrays = side.word_counts, side.counts.to_scipy().toarray(), side.ppmi.to_scipy().toarray(), side.vectors[:]
    neighbors = [side.most_similar("t0w1", space=space) for space in ("vectors", "ppmi", "counts")]
    return [array.tobytes() for array in arrays], list(side), neighbors, side.pair("the", "t1w1"), side.collocations()


@pytest.mark.parametrize("settings", [{}, UNUSUAL])
def test_a_group_with_a_slices_documents_has_its_bits(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(counting, "BATCH_CELLS", 1)
    with small_blocks(1):
        model = grouped_project(tmp_path, {"slices.by": "party"} | settings).model
        whig, tory = model.where(party="Whig"), model.where(party="Tory")
        assert answers(whig) == answers(model.slice("Whig"))
    for measure in ("log-likelihood", "t-score"):
        for marginals in ("matrix", "tokens"):
            expected = model.slice("Tory").collocates("the", measure, marginals=marginals)
            assert tory.collocates("the", measure, marginals=marginals) == expected
    assert model.keywords(whig, tory) == model.keywords("Whig", "Tory")
    assert model.changes(whig, "party=Tory") == model.changes("Whig", "Tory")


def test_a_word_in_more_windows_than_are_read_at_once_is_counted_whole():
    ids = np.array([[1, -1], [1, 2], [0, 0], [2, -1]], np.int32)
    words = np.array([1, 1, 1, 3])
    bands = counting.count_windows(zip(words[:, None], ids[:, None], strict=True), 5, np.array([10, 1]))
    rows = [
        dict(zip(band.indices[low:high].tolist(), band.data[low:high].tolist(), strict=True))
        for band in bands
        for low, high in zip(band.indptr, band.indptr[1:], strict=False)
    ]
    assert rows == [{}, {0: 11, 1: 20, 2: 1}, {}, {2: 10}, {}]


def test_a_group_in_which_no_word_has_a_vector_says_so(project):
    project.write("corpus/a.csv", "id,text\n0,a b c\n1,a b d\n2,b a c\n3,zz\n")
    model = project.run({"corpus.fields": ["id"], "vocab.min_count": 2, "svd.dims": 2, "ppmi.downsample": None})
    for number, cause in ((0, "too rare in the group 'id=0'"), (3, "absent from the group 'id=3'")):
        group = model.where(id=number)
        with pytest.raises(UnknownWordError, match=cause):
            group.most_similar("a")
        assert not len(group)
        assert not group.vectors[:].any()
        assert bool(group.collocations(topn=None)) == (number == 0)


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({}, "at least one condition"),
        ({"parti": "Whig"}, "no field 'parti'. It keeps .*'party'"),
        ({"party": "Whigs"}, "is empty: no document has party=Whigs. The field has values such as 'Whig'"),
        ({"year": (1900, 2000)}, r"no document has year=1900\.\.2000. The field has values such as '180"),
        ({"party": "Whig", "tags": "war"}, r"none meets all of party=Whig \(120\), tags=war \(240\)"),
        ({"party": ("Tory", "Whig")}, "several values as a list"),
        ({"year": (1820, 1810)}, "empty range"),
        ({"party": "so"}, r"values such as 'Free, Soil'\.$"),
        ("year=1810-1820", r"A range is written as year=LOW\.\.HIGH"),
        ("year>=1810", "there is no `>=`"),
        ("party=Free, Soil", "' Soil' is not a field"),
        ("party=Whig,party=Tory", "names 'party' twice"),
        ("party=", "a value of 'party' is missing"),
        ("year=1..2..3", "Cannot read the group"),
    ],
)
def test_a_mistake_is_explained(grouped, conditions, message):
    with pytest.raises(ConfigError, match=message):
        grouped.model.where(conditions)


def test_a_value_without_its_field_is_explained(grouped):
    with pytest.raises(ConfigError, match=r"No slice is named '1807'.*FIELD=VALUE with one of .*year"):
        grouped.model.keywords(1807)


def test_a_misspelt_value_in_a_list_gets_a_warning(grouped):
    with pytest.warns(TallyvecWarning, match="no document has party=Tori. The field has values such as 'Tory'"):
        assert grouped.model.where(party=["Whig", "Tori"]).documents == 120


def test_a_run_without_slices_takes_groups_and_refuses_another_models(grouped, tmp_path):
    model = grouped_project(tmp_path).model
    assert answers(model.slice("party=Whig")) == answers(grouped.model.slice("Whig"))
    with pytest.raises(ConfigError, match="Name a group by its fields"):
        model.slice("Whig")
    with pytest.raises(ConfigError, match="group of another model"):
        model.keywords(grouped.model.where(party="Whig"), "party=Tory")


@given(st.text('a .,|="\n', min_size=1), st.lists(st.text('a .,|="\n'), min_size=1, max_size=3))
def test_any_name_and_values_survive_their_spelling(field, values):
    text = f"{spelled(Condition(field, tuple(values)))},x=-1.5.."
    assert parsed(text) == {field: values if len(values) > 1 else values[0], "x": ("-1.5", None)}


def test_commands_take_a_group_for_a_slice(grouped, tmp_path):
    group = "party=Whig,year=1800..1840"
    found = [json_of("neighbors", grouped.output, "the", "--slice", name) for name in ("Whig", group)]
    assert found[0] == found[1]
    for name, side in (("slice.txt", "Whig"), ("group.txt", group)):
        invoke("export", grouped.output, tmp_path / name, "--slice", side)
    assert (tmp_path / "group.txt").read_bytes() == (tmp_path / "slice.txt").read_bytes()


def test_a_report_compares_groups_as_it_does_slices(grouped, tmp_path):
    model = grouped.model
    named = {"slices": ["Tory", "Whig"], "groups": [model.slice("Tory"), model.where(party="Whig")]}
    slices, groups = (write_report(model, tmp_path / key, {}, slices=each)["slices"] for key, each in named.items())
    assert (groups["names"], groups["has_groups"], slices["has_groups"]) == (["Tory", "party=Whig"], True, False)
    assert groups["changes"]["0,1"] == slices["changes"]["1,2"]
    assert groups["keywords"]["1,0"] == slices["keywords"]["2,1"]
    assert groups["counts"]["by_slice"] == slices["counts"]["by_slice"][1:]
    with pytest.raises(ConfigError, match="are in both"):
        model.report(tmp_path / "overlap", slices=["Whig", "year=1800..1810"])


def test_a_group_is_pickled_as_its_conditions(grouped):
    group = grouped.model.where({"home town": "Bath"}, party=[PARTIES[2], "Whig"], year=(1801, None))
    restored = pickle.loads(pickle.dumps(group))
    assert (repr(restored), answers(restored)) == (repr(group), answers(group))


def test_a_group_of_a_temporary_model_is_pickled_with_its_arrays_and_no_documents():
    table = pytest.importorskip("pandas").DataFrame(RECORDS)
    model = tallyvec.fit(table, corpus={"fields": ["party"]}, svd={"dims": 6}, progress=False)
    group = model.where(party="Whig")
    content, expected = pickle.dumps(group), answers(group)
    del model, group
    assert b"Tory" not in content
    restored = pickle.loads(pickle.dumps(pickle.loads(content)))
    assert (restored.name, restored.documents, answers(restored)) == ("party=Whig", 120, expected)
    with pytest.raises(InputError, match="documents=True"):
        restored.collocates("the", "t-score")
