"""Finding the text in the nested columns of Parquet and Arrow files."""

import gzip
import itertools

import pyarrow as pa
import pytest

from columnar_files import ARROW_WRITERS, as_arrow, as_parquet, texts_within
from reading import read, records
from tallyvec import InputError
from tallyvec.corpus.formats.context import Skips
from tallyvec.sizes import MB

WRITERS = ARROW_WRITERS | {
    "gzip": lambda table: gzip.compress(as_arrow(table, pa.ipc.new_file)),
    "parquet": as_parquet,
    "small pages": lambda table: as_parquet(table, data_page_size=1, write_batch_size=1, use_dictionary=False),
    "pages of version 2": lambda table: as_parquet(table, data_page_version="2.0", row_group_size=2),
}
CATEGORY = pa.dictionary(pa.int32(), pa.string())
TOKENS = [["a", None, "b"], None, [], ["c"], ["d", "e"]]
NESTED = [[{"n": 1, "P": [{"f": "a b"}, None, {"f": "c"}]}, None], None, [{"n": 2, "P": [{"f": "d e"}]}]]
COLUMNS = {
    "strings": (["a b", None, "c", "", "d e"], None, "x"),
    "views": (["a b", None, "c", "", "d e"], pa.string_view(), "x"),
    "categories": (["a b", None, "c", "", "d e"], CATEGORY, "x"),
    "struct": ([{"n": 1, "f": "a b"}, None, {"f": "c"}, {"f": "d e"}], None, "x.f"),
    "dotted": ([{"a": {"b": "no"}, "a.b": text} for text in ("a b", "c", "d e")], None, "x.a.b"),
    "lists of structs": (NESTED, None, "X.p.f"),
    "tokens": (TOKENS, None, "x"),
    "large tokens": (TOKENS, pa.large_list(pa.large_string()), "x"),
    "token views": (TOKENS, pa.list_(pa.string_view()), "x"),
    "token categories": (TOKENS, pa.list_(CATEGORY), "x"),
    "pairs": ([["a", "b"], ["c", None], ["d", "e"]], pa.list_(pa.string(), 2), "x"),
    "lists of tokens": ([TOKENS[:4], None, TOKENS[4:]], None, "x"),
    "tokens in structs": ([[{"t": tokens} for tokens in TOKENS]], None, "x.t"),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("column", COLUMNS)
def test_a_column_is_reached_by_its_dotted_name(writer, column):
    values, kind, field = COLUMNS[column]
    before = pa.array(
        [[("k", {"a": 1, "b": "no"})]] * len(values), pa.map_(pa.string(), pa.array([{"a": 1, "b": ""}]).type)
    )
    table = pa.table({"before": before, "x": pa.array(values, kind)})
    try:
        content = WRITERS[writer](table)
    except pa.ArrowNotImplementedError:
        pytest.skip("this version of pyarrow cannot write such a column")
    assert read("unnamed", content, text_field=field) == ["a b", "c", "d e"]


@pytest.mark.parametrize("writer", ["stream", "parquet"])
@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("y", "no field.*'x'"),
        ("x.q", "no field.*('n', 'P'|'P', 'n')"),
        ("x.P", r"x\.P\.f"),
        ("x.n", "not text"),
        ("x.n.m", "no field 'm'"),
    ],
)
def test_a_wrong_field_is_explained(writer, field, message):
    with pytest.raises(InputError, match=message):
        read("a", WRITERS[writer](pa.table({"x": NESTED})), text_field=field)


@pytest.mark.parametrize("writer", ["file", "parquet"])
@pytest.mark.parametrize(("bad", "message"), [([b"\xff"], "UTF-8"), ([b"long"] * 3, "over"), ([b""] * 20, "over")])
def test_a_bad_text_names_its_row_and_costs_only_itself(writer, bad, message):
    content = WRITERS[writer](pa.table({"text": [[[b"a"], [b"b"]], None, [], [[b"c"], bad, [b"d"]]]}))
    with pytest.raises(InputError, match=f"row 4: .*{message}"):
        read("a", content, max_record_size=10)
    skips = Skips()
    assert read("a", content, skips=skips, max_record_size=10) == list("abcd")
    assert skips.count == 1


@pytest.mark.parametrize("writer", ["stream", "feather", "parquet", "small pages"])
def test_several_fields_are_read_at_once(writer):
    content = WRITERS[writer](pa.table({"row": ["r1", "r2", "r3"], "x": NESTED}))
    found = records("a", content, fields=("x.n", "row", "x.P.f"), text_field="x.P.f")
    assert found == [("a b", 1, "1", "r1", "a b"), ("c", 1, "1", "r1", "c"), ("d e", 3, "2", "r3", "d e")]


@pytest.mark.parametrize("writer", ["parquet", "arrow"])
def test_long_lists_of_a_repeated_entry_are_decoded_a_few_at_a_time(writer):
    counts = [1] * 2000 + [5] * 40
    tokens = pa.DictionaryArray.from_arrays([0] * 2000 + [1] * 200, ["a", "b" * 50_000])
    table = pa.table({"text": pa.ListArray.from_arrays([0, *itertools.accumulate(counts)], tokens)})
    content = as_parquet(table, store_schema=False) if writer == "parquet" else as_arrow(table, rows=None)
    assert texts_within(content, 5 * MB) == ["a"] * 2000 + [" ".join(["b" * 50_000] * 5)] * 40
