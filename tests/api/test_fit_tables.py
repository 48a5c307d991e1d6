"""`fit` takes a table, keeps its columns' types, and gives the model of a file with the same rows."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest

import tallyvec
from helpers import counted
from tallyvec import ConfigError, InputError

COLUMNS = {
    "body": ["the cat drinks milk", None, "the dog drinks water", "!!", "the dog chases the cat"],
    "party": ["farm", "farm", None, "office", "office"],
    "year": [1990, 1991, 1992, 1993, None],
    "code": ["007", "1", "2", "3", "2020-01-01"],
    "share": [0.1, 0.2, None, 0.4, float("inf")],
    "won": [True, False, False, True, None],
    "day": [datetime.date(2020, 1, day) for day in range(1, 6)],
    "sent": [datetime.datetime(2020, 1, 1, hour, 30) for hour in range(4)] + [None],
    "tags": [["a", "b"], ["a"], ["c"], ["a"], None],
}
FIELDS = list(COLUMNS)[1:]
KEPT = [0, 2, 4]  # the rows that have tokens
ARROW = pa.table(COLUMNS | {"share": pa.array(COLUMNS["share"], pa.float32()), "unused": [b"\xff"] * 5})


def fit(table, output=None, *, until=None, slices=None, progress=False, **corpus):
    settings = {"vocab": {"min_count": 1}, "svd": {"dims": 2}, "corpus": {"text_field": "body", **corpus}}
    return tallyvec.fit(table, output, until=until, slices=slices, progress=progress, **settings)


def polars():
    return pytest.importorskip("polars").from_arrow(ARROW)


def hugging_face():
    return pytest.importorskip("datasets").Dataset(ARROW)


TABLES = {
    "pandas": lambda: ARROW.to_pandas(integer_object_nulls=True).set_index("party"),
    "pandas with Arrow's types": lambda: ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas with nullable types": lambda: pd.DataFrame(COLUMNS).convert_dtypes().astype({"party": "category"}),
    "Arrow": lambda: pa.concat_tables([ARROW[:2], ARROW[2:]]),
    "Arrow reader": lambda: ARROW.to_reader(2),
    "Arrow dataset": lambda: pyarrow.dataset.dataset(ARROW),
    "Polars": polars,
    "lazy Polars": lambda: polars().lazy(),
    "Hugging Face": lambda: hugging_face().with_format("numpy"),
    "Hugging Face stream": lambda: hugging_face().to_iterable_dataset(),
    "mapped Hugging Face stream": lambda: hugging_face().to_iterable_dataset().map(lambda row: {"more": 1}),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.mark.parametrize("kind", TABLES)
def test_every_table_keeps_its_values_and_types(kind, folder):
    rows = fit(TABLES[kind](), folder, fields=FIELDS).documents()
    assert [(row.file, row.line, row.record) for row in rows] == [(None, None, at + 1) for at in KEPT]
    for name in FIELDS:
        expected = [COLUMNS[name][at] for at in KEPT]
        expected = [tuple(value) if isinstance(value, list) else value for value in expected]
        found = [row[name] for row in rows]
        assert found == (pytest.approx(expected) if name == "share" and "mapped" in kind else expected)
        assert list(map(type, found)) == list(map(type, expected))


def test_a_table_gives_the_model_of_a_file(project):
    frame = pd.DataFrame(COLUMNS)
    project.write("corpus/a.csv", frame.to_csv())
    where = {"year": {"from": 1990, "to": 1993}}
    of_a_file = project.run(
        {"corpus.text_field": "body", "corpus.where": where, "vocab.min_count": 1, "count.window": 5}
        | {"count.weighting": "harmonic", "svd.dims": 2}
    )
    model = fit(frame, where=where)
    assert counted(model) == counted(of_a_file)
    assert model.summary["documents"] == 2


def test_slicing_by_a_kept_column_reuses_the_model(tmp_path):
    frame = pd.DataFrame(COLUMNS).fillna({"party": "farm"})
    fit(frame, tmp_path, fields=["year", "party"])
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*/result.json")}
    model = fit(frame[frame.columns[::-1]], tmp_path, fields=["party", "year"], slices={"by": "party"})
    assert model.slices == ["farm", "office"]
    assert before and {path: path.stat().st_mtime_ns for path in before} == before
    changed = fit(frame.assign(party="all"), tmp_path, fields=["party", "year"])
    assert {row.party for row in changed.documents()} == {"all"}


def test_unusual_columns():
    frame = pd.DataFrame(
        {
            "Body": [["New York", "is"], ["is", "big"]],
            "meta": [{"year": np.int64(1990)}, {"year": 2000}],
            7: [2**70, decimal.Decimal("1.5")],
            "month": pd.period_range("2020-01", periods=2, freq="M"),
            "sent": pd.to_datetime(["2020-01-01T10:00:00.000000001+09:00", None]),
        }
    )
    model = fit(frame, fields=["meta.year", "7", "month", "sent"])
    assert set(model.words) == {"New_York", "is", "big"}
    sent = datetime.datetime.fromisoformat("2020-01-01T10:00+09:00")
    assert [row[5:] for row in model.documents()] == [(2**70, 1990, "2020-01", sent), (1.5, 2000, "2020-02", None)]


def test_the_text_may_be_nested():
    assert set(fit(pa.table({"a": [{"b": "x y"}, None]}), text_field="a.b", until="vocab").words) == {"x", "y"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text_field": "text"}, r"corpus.text_field: the table has no column 'text'.*'body', 'party'"),
        ({"fields": ["yeer"]}, "corpus.fields: the table has no column 'yeer'"),
        ({"where": {"yeer": 1}}, "corpus.where: the table has no column 'yeer'"),
        ({"slices": {"by": "yeer"}}, "slices.by: the table has no column 'yeer'"),
        ({"slices": {"by": "year", "unit": "name"}}, "slices.unit: the table has no column 'name'"),
        ({"slices": {"by": "path"}}, "no file names"),
    ],
)
def test_a_missing_column_is_refused_before_any_row_is_read(settings, message):
    reader = ARROW.to_reader()
    with pytest.raises(ConfigError, match=message):
        fit(reader, **settings)
    assert reader.read_all() == ARROW


def test_bad_columns_are_named():
    with pytest.raises(ConfigError, match="2 fields are named 'body'"):
        fit(pd.DataFrame([["a", "b"]], columns=["body", "body"]))
    with pytest.raises(InputError, match="The column 'year': item 0 is of type int"):
        fit(ARROW, text_field="year")
    with pytest.raises(InputError, match="The column 'took' holds a value of type Timedelta"):
        fit(pd.DataFrame({"body": ["a b"], "took": [pd.Timedelta(1)]}), fields=["took"])
    with pytest.raises(InputError, match=r"^texts, row 2: the field 'meta' gives an object.*as with meta\.year\.$"):
        fit(pa.table({"body": ["a", "b"], "meta": [None, {"year": 1}]}), fields=["meta"])
    with pytest.raises(InputError, match="holds no text"):
        fit(ARROW[:0])
