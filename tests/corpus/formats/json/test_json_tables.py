"""A table in JSON gives a document a row, in each layout that pandas writes."""

import json

import pandas as pd
import pytest

from reading import read, records
from tallyvec import InputError

TEXTS = ["the miller grinds", None, "yes", "the baker buys flour"]
LONG = "long " * 60_000 + "end"  # too large to be parsed in one piece
ORIENTS = ["columns", "index", "records", "split", "table", "list"]


def frame(texts):
    rows = range(len(texts))
    return pd.DataFrame({"id": [f"r{row}" for row in rows], "text": texts, "year": [1990 + row for row in rows]})


def written(rows, orient, indent=None):
    if orient != "list":
        return rows.to_json(orient=orient, indent=indent)
    columns = json.loads(rows.to_json())
    return json.dumps({name: list(column.values()) for name, column in columns.items()}, indent=indent)


@pytest.mark.parametrize("orient", ORIENTS)
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("texts", [TEXTS, [LONG, *TEXTS], [*TEXTS, LONG]], ids=["short", "long first", "long last"])
def test_each_row_is_a_document(orient, indent, texts):
    assert read("a.json", written(frame(texts), orient, indent)) == list(filter(None, texts))


@pytest.mark.parametrize("orient", ORIENTS)
def test_each_row_has_its_own_number_and_fields(orient):
    found = records("a.json", written(frame(TEXTS), orient), ("year", "id"))
    assert found == [(text, row + 1, str(1990 + row), f"r{row}") for row, text in enumerate(TEXTS) if text]


@pytest.mark.parametrize("orient", ["values", "index"])
def test_a_series(orient):
    assert read("a.json", pd.Series(TEXTS).to_json(orient=orient)) == list(filter(None, TEXTS))


def test_rows_by_their_ids():
    assert read("a.json", frame(TEXTS).set_index("id").to_json(orient="index")) == list(filter(None, TEXTS))


@pytest.mark.parametrize("columns", [["id", "text"], ["id", "text", "year"]])
def test_rows_without_names_are_refused_until_their_column_is_given(columns):
    content = frame(TEXTS)[columns].to_json(orient="values")
    with pytest.raises(InputError, match=r"corpus\.header: false and corpus\.text_field: 2"):
        read("a.json", content)
    assert read("a.json", content, header=False, text_field=2) == list(filter(None, TEXTS))


@pytest.mark.parametrize(
    ("name", "value", "field", "expected"),
    [
        ("a.json", {"text": ["in", "Paris", "we", "eat"]}, "text", ["in Paris we eat"]),
        ("a.jsonl", {"text": ["a b", "c d"]}, "text", ["a b c d"]),
        ("a.json", [{"text": ["a b", "c d"]}], "text", ["a b c d"]),
        ("a.json", {"text": {"0": ["a b", "c d"]}}, "text", ["a b c d"]),
        (
            "a.json",
            {"text": ["磨坊主人每天磨小麦", "面包师傅每天买面粉"]},
            "text",
            ["磨坊主人每天磨小麦", "面包师傅每天买面粉"],
        ),
        ("a.json", {"1990": "a b", "text": "c d"}, "text", ["c d"]),
        ("a.json", {"columns": ["a b"], "text": "c d"}, "text", ["c d"]),
        ("a.json", {"0": {"0": "a b", "1": "c d"}}, "0", ["a b", "c d"]),
        ("a.json", {"schema": {"fields": []}, "data": [{"text": "a b"}]}, "data.text", ["a b"]),
    ],
    ids=range(9),
)
def test_what_only_resembles_such_a_layout(name, value, field, expected):
    assert read(name, json.dumps(value), text_field=field) == expected
