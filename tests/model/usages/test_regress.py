"""Usages and their regression, against brute force."""

import csv
import datetime
import itertools
import json
import pickle
import random
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import oracle
import tallyvec
from commands import invoke, json_of
from helpers import Project
from tallyvec.errors import ConfigError, InputError, TallyvecWarning, UnknownWordError
from tallyvec.model.change import units as unit_module
from tallyvec.model.stored import usages as stored_usages
from tallyvec.model.usages import reader, regression, terms, word_usages

TOPICS = {"farm": ["barn", "cow", "hay", "goat", "sheep"], "office": ["desk", "screen", "file", "clerk", "memo"]}
WORDS = [*TOPICS["farm"], *TOPICS["office"]]
AUTHORS = 12
SETTINGS = {"count.window": 3, "ppmi.downsample": None, "svd.dims": 6}


def made_up_records():
    """The sense of "mouse" depends on the author's party. That of "cat" depends on nothing."""
    draw = random.Random(0)
    for number in range(360):
        author, topic = draw.randrange(AUTHORS), draw.choice(list(TOPICS))
        party, year = ["farm", "office"][author % 2], draw.randrange(1990, 2020)
        words = [*draw.choices(TOPICS[topic], k=7), draw.choice(WORDS), "cat"]
        words += ["mouse"] * draw.randint(1, 2) * (topic == party)
        yield {
            "text": " ".join(draw.sample(words, len(words))),
            "id": f"d{number}",
            "author": f"a{author}",
            "party": party,
            "year": year,
            "age": 2020 - year,
            "stamp": 10**12 + year,
            "rating": str(year % 11),
            "day": f"{year}-01-01",
            "written": f"{year}년 1월 1일",
            "short": f"{year % 100:02}.01.01",
            "decade": f"{year // 10}0s",
            "genre": draw.choice(["poem", "essay", "Essay ", "letter", None]),
            "wing": "lone" if author == 3 else party,
            "is_first": int(author == 0),
            "is_odd": year % 2 == 1,
            "tags": [party],
            "land": "here",
            "early": 1 if number < 100 else None,
            "late": None if number < 100 else number,
        }


RECORDS = list(made_up_records())
FIELDS = [name for name in RECORDS[0] if name != "text"]


def run_on(folder, records, **settings):
    project = Project(folder)
    project.write("corpus/a.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    return project.run(SETTINGS | settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regress")
    run_on(folder, RECORDS, **{"corpus.fields": FIELDS})
    return folder / "out"


@pytest.fixture(scope="module")
def model(folder):
    return tallyvec.open(folder)


def true_usages(model, word, records=RECORDS):
    """Return the records that have a word, with their numbers, and its usages."""
    context = dict(zip(model.words, oracle.centred(np.asarray(model.vectors, np.float64)), strict=True))
    found, vectors = [], []
    for number, record in enumerate(records):
        tokens = record["text"].split()
        if places := [place for place, token in enumerate(tokens) if token == word]:
            near = [(abs(i - j), token) for i in places for j, token in enumerate(tokens) if 0 < abs(i - j) <= 3]
            vectors.append(sum(context[token] / distance for distance, token in near) / len(places))
            found.append(record | {"document": number, "count": len(places)})
    return found, np.array(vectors)


def true_figures(model, word, columns, unit, records=RECORDS, with_p=False):
    """Return each column's size or, over all signs, its p. `columns` gives None for a record that is left out."""
    found, vectors = true_usages(model, word, records)
    kept = [at for at, record in enumerate(found) if columns(record) is not None]
    design, vectors = np.array([[1, *columns(found[at])] for at in kept], float), vectors[kept]
    stored, first_unit = model.usages(word).vectors[kept], {}
    units = [first_unit.setdefault(row.tobytes(), unit(found[at])) for at, row in zip(kept, stored, strict=True)]
    members = np.array([[each == name for each in units] for name in set(units)])
    figures = []
    for column in range(1, design.shape[1]):
        weights = np.linalg.pinv(design)[column]
        used = np.delete(design, column, axis=1) if with_p else design
        shares = (members * weights) @ (vectors - used @ np.linalg.pinv(used) @ vectors)
        length = np.sum((weights @ vectors) ** 2)
        if with_p:
            signs = np.array(list(itertools.product([-1, 1], repeat=len(shares))))
            figures.append(np.mean(np.sum((signs @ shares) ** 2, axis=1) >= length * (1 - 1e-9)))
        else:
            figures.append(length - np.sum(shares**2) * len(shares) / (len(shares) - 1))
    return figures


def party_and_year(record):
    return [record["party"] == "office", record["year"]]


def author(record):
    return record["author"]


def sizes(rows):
    return pytest.approx([row.size for row in rows], rel=1e-4)


def test_usages_are_each_documents_mean_context(model):
    usages, (found, vectors) = model.usages("mouse"), true_usages(model, "mouse")
    table = pd.DataFrame(usages.documents)
    for column in ("document", "count", "author", "year"):
        assert table[column].tolist() == [record[column] for record in found]
    np.testing.assert_allclose(usages.vectors, vectors, atol=1e-5)

    of_farm = model.usages("mouse", slice="party=farm")
    np.testing.assert_array_equal(of_farm.vectors, usages.vectors[table["party"] == "farm"])
    assert len(of_farm) == (table["party"] == "farm").sum()


def test_usages_go_into_a_data_frame_and_a_pickle(model):
    usages = model.usages("mouse")
    copy = pickle.loads(pickle.dumps(usages))
    assert pd.DataFrame(copy).equals(pd.DataFrame(usages.documents)) and repr(copy) == repr(usages)
    np.testing.assert_array_equal(np.vstack([rows for _, rows in copy.blocks()]), model.usages("mouse").vectors)


def test_a_group_that_lacks_the_word_has_no_usages(model):
    number = next(at for at, record in enumerate(RECORDS) if "mouse" not in record["text"])
    usages = model.usages("mouse", slice=f"id=d{number}")
    assert list(usages) == [] and usages.vectors.shape == (0, 6)


def test_many_usages_are_mapped_from_a_file(model):
    with (
        mock.patch.object(word_usages, "MOST_LOADED_BYTES", 100),
        mock.patch.object(stored_usages, "PIECE_DOCUMENTS", 7),
    ):
        vectors = model.usages("cat").vectors
    assert isinstance(vectors, np.memmap)
    np.testing.assert_array_equal(vectors, model.usages("cat").vectors)


def test_a_run_without_fields_has_usages_but_nothing_to_regress_on(tmp_path):
    model = run_on(tmp_path, RECORDS[:60])
    found, vectors = true_usages(model, "mouse", RECORDS[:60])
    assert [row.line for row in model.usages("mouse").documents] == [record["document"] + 1 for record in found]
    np.testing.assert_allclose(model.usages("mouse").vectors, vectors, atol=1e-5)
    with pytest.raises(ConfigError, match=r"no field 'party'.*corpus\.fields"):
        model.regress("mouse", ["party"])


@pytest.mark.parametrize("word", ["mouse", "cat"])
def test_sizes_and_p_are_as_defined(model, word):
    rows = model.regress(word, ["party", "year"], unit="author", flips=19_999)
    assert [(row.term, row.baseline, row.units) for row in rows] == [("party=office", "farm", 12), ("year", None, 12)]
    assert true_figures(model, word, party_and_year, author) == sizes(rows)
    exact = true_figures(model, word, party_and_year, author, with_p=True)
    assert [row.p for row in rows] == pytest.approx(exact, abs=0.012)


def test_a_planted_effect_is_found_with_the_words_at_its_ends(model):
    [row] = model.regress("mouse", "party", unit="author", topn=3)
    assert row.p < 0.01 and len(row.near_high) == len(row.near_low) == 3
    assert set(row.near_high) < set(TOPICS["office"]) and set(row.near_low) < set(TOPICS["farm"])
    assert model.regress("mouse", "party", unit="author", topn=0) == [row._replace(near_high=[], near_low=[])]
    assert pd.DataFrame([row])["size"].tolist() == [row.size]


def test_default_units_and_very_many(model):
    rows = model.regress("mouse", ["party", "year"])
    assert true_figures(model, "mouse", party_and_year, lambda record: record["document"] * 25 // 360) == sizes(rows)
    rows = model.regress("cat", ["party", "year"], unit="id")
    assert rows[0].units > 300
    assert true_figures(model, "cat", party_and_year, lambda record: record["id"]) == sizes(rows)


def test_categories_ignore_case_and_a_missing_value_leaves_its_document_out(model):
    def columns(record):
        return record["genre"] and [record["genre"] == "letter", record["genre"] == "poem", record["is_odd"]]

    rows = model.regress("cat", ["genre", "is_odd"], unit="author")
    assert [row.term.lower() for row in rows] == ["genre=letter", "genre=poem", "is_odd=true"]
    assert rows[0].documents == sum(record["genre"] is not None for record in RECORDS)
    assert true_figures(model, "cat", columns, author) == sizes(rows)


@pytest.mark.parametrize(
    ("field", "number"),
    [
        ("stamp", lambda record: record["year"]),
        ("rating", lambda record: int(record["rating"])),
        ("day", lambda record: datetime.date(record["year"], 1, 1).toordinal() / 365.2425 - 2000),
    ],
)
def test_large_numbers_numerals_and_dates_are_one_term(model, field, number):
    rows = model.regress("cat", [field], unit="author")
    assert [row.term for row in rows] == [field]
    assert true_figures(model, "cat", lambda record: [number(record)], author) == sizes(rows)


def test_dates_are_read_as_slices_read_them_but_longer_periods_are_categories(model, tmp_path):
    expected = [row.size for row in model.regress("cat", "day", unit="author")]
    assert expected == sizes(model.regress("cat", "written", unit="author"))
    assert [row.term for row in model.regress("cat", "decade", unit="author")] == ["decade=2000s", "decade=2010s"]
    with pytest.raises(InputError, match=r"'short' holds dates.*slices\.date_format"):
        model.regress("cat", "short", unit="author")
    slices = {"by": "short", "every": "decade", "date_format": "%y.%m.%d", "unit": "author"}
    assert expected == sizes(run_on(tmp_path, RECORDS, slices=slices).regress("cat", "short"))


def test_a_regression_within_a_group(model):
    rows = model.regress("mouse", ["party", "year"], unit="author", slice="year=2000..2020")
    later = true_figures(model, "mouse", lambda each: party_and_year(each) if each["year"] >= 2000 else None, author)
    assert later == sizes(rows)


def test_pieces_and_passes_change_nothing(model):
    whole = model.regress("cat", ["genre", "late"], unit="author")
    with (
        mock.patch.object(stored_usages, "PIECE_DOCUMENTS", 40),
        mock.patch.object(reader, "PIECE_DOCUMENTS", 3),
        mock.patch.object(regression, "SUMS_BYTES", 1),
    ):
        rows = model.regress("cat", ["genre", "late"], unit="author")
    assert [row.size for row in whole] == sizes(rows)
    assert [row._replace(size=0) for row in rows] == [row._replace(size=0) for row in whole]


def test_with_too_many_usages_to_remember_a_sample_gives_the_noise(model):
    [whole] = model.regress("mouse", "party", unit="author")
    with mock.patch.object(unit_module, "MOST_USAGES", 100):
        [row] = model.regress("mouse", "party", unit="author")
    assert row.size != whole.size and row.size == pytest.approx(whole.size, rel=0.03)
    assert row.p < 0.01 and row.near_high == whole.near_high


def test_reprints_are_no_new_evidence_and_the_configs_unit_is_the_default(tmp_path):
    records = RECORDS[:120] + [record | {"author": f"copy of {record['author']}"} for record in RECORDS[:120]]
    model = run_on(tmp_path, records, slices={"by": "party", "unit": "author"})
    rows = model.regress("cat", "party")
    assert rows[0].units == AUTHORS
    assert true_figures(model, "cat", lambda record: party_and_year(record)[:1], author, records) == sizes(rows)


def test_a_value_in_a_single_unit_gets_no_small_p(model):
    with pytest.warns(TallyvecWarning, match="single unit.*: wing=lone"):
        rows = model.regress("mouse", "wing", unit="author")
    assert [row.p == 1 for row in rows] == [True, False]
    assert true_figures(
        model, "mouse", lambda each: [each["wing"] == "lone", each["wing"] == "office"], author
    ) == sizes(rows)


@pytest.mark.parametrize(
    ("fields", "options", "error", "message"),
    [
        (["sex"], {}, ConfigError, "no field 'sex'.*'party'"),
        (["party"], {"unit": "sex"}, ConfigError, "no field 'sex'"),
        ([], {}, ConfigError, "one field or more"),
        (["year", "year"], {}, ConfigError, "collinear: 'year' is given twice"),
        (["year", "party", "age"], {}, InputError, "collinear.*'age' follows from 'year', so"),
        (["party", "author"], {}, InputError, "collinear.*follows from 'party', so"),
        (["land"], {}, InputError, "'land' has the same value.*collinear"),
        (["early"], {}, InputError, "'early' has the same value"),
        (["party"], {"slice": "party=farm"}, InputError, "same value in all documents of the group"),
        (["early", "late"], {}, InputError, "None of the documents that have 'cat' has a value"),
        (["tags"], {}, InputError, "'tags' holds lists"),
        (["id"], {}, InputError, f"'id' has too many values.*{terms.MOST_TERMS}"),
        (["year"], {"unit": "party"}, InputError, "too few units: .* are in 2,"),
        (["author"], {"unit": "author"}, InputError, "too few units to test 'author'"),
        (["is_first"], {"unit": "author"}, InputError, "too few units to test 'is_first'"),
        (["year"], {"flips": 0}, ConfigError, "flips must be at least 1"),
    ],
)
def test_a_regression_that_cannot_be_made_says_why(model, fields, options, error, message):
    with pytest.raises(error, match=message):
        model.regress("cat", fields, **options)


def test_an_unknown_word(model):
    with pytest.raises(UnknownWordError, match="zebra"):
        model.regress("zebra", "party")


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_regress_command(model, folder, tmp_path):
    rows = model.regress("mouse", ["party", "year"], unit="author")
    command = ("regress", folder, "mouse", "party", "year", "--unit", "author")
    assert json_of(*command) == [row._asdict() for row in rows]
    printed = invoke(*command)
    assert f"{rows[1].size:.3g}" in printed.stdout and ", ".join(rows[0].near_low) in printed.stdout
    assert "in 12 units" in printed.stderr
    invoke(*command, "--csv", tmp_path / "terms.csv")
    assert [float(row["size"]) for row in read_csv(tmp_path / "terms.csv")] == [row.size for row in rows]


def test_the_usages_command(model, folder, tmp_path):
    usages = model.usages("mouse")
    assert len(invoke("usages", folder, "mouse").stdout.splitlines()) == 21
    assert [row["dim_0"] for row in json_of("usages", folder, "mouse", "-n", 3)] == usages.vectors[:3, 0].tolist()
    invoke("usages", folder, "mouse", "--csv", tmp_path / "usages.csv")
    rows = read_csv(tmp_path / "usages.csv")
    assert [row["author"] for row in rows] == [row.author for row in usages.documents]
    assert [[float(row[f"dim_{dim}"]) for dim in range(6)] for row in rows] == usages.vectors.tolist()
