"""Workbooks as people keep them: titles, several sheets, merged cells and dates."""

import datetime
import sys

import openpyxl
import pytest

from office_files import opendocument, saved, workbook
from reading import read, records
from tallyvec import ConfigError, InputError
from tallyvec.errors import ReaderMemoryError

each_format = pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
TABLE = [["id", "text"], [1, "a b"], [2, "c d"]]


def rows(suffix, sheets, fields=(), merged=None, **settings):
    return records(f"a.{suffix}", workbook(suffix, sheets, merged), fields, **settings)


@each_format
def test_a_table_below_a_title_keeps_its_values(suffix):
    header = [None, "Text ", "when", "final\nscore"]
    sheet = [
        [None, "Survey, 2020"],
        [],
        header,
        [None, 'a, "b"\nc\\n', datetime.date(2020, 3, 24), 1790],
        [],
        header,
        [None, 42, datetime.datetime(2021, 1, 2, 3, 4, 5), 1.5, "a remark beside the table"],
    ]
    assert rows(suffix, {"one": sheet}, ("when", "final score")) == [
        ('a, "b" c\\n', 4, "2020-03-24", "1790"),
        ("42", 7, "2021-01-02T03:04:05", "1.5"),
    ]


@each_format
def test_every_sheet_with_the_column_is_read_but_no_codebook(suffix):
    codebook = [["variable", "meaning"], ["id", "a number"], ["text", "the answer"], ["age", "in years"]]
    sheets = {"notes": [["Read me"]], "codes": codebook, "2019": TABLE, "none": [], "2020": [["text", "id"], ["e", 3]]}
    assert rows(suffix, sheets, ("id", "sheet")) == [
        ("a b", 2, "1", "2019"),
        ("c d", 3, "2", "2019"),
        ("e", 5, "3", "2020"),
    ]


@each_format
def test_a_merged_field_holds_for_all_its_rows_and_a_merged_text_counts_once(suffix):
    sheet = [["who", "text"], ["Ann", "a"], [None, "b"], [None, "c"], ["Bo", "d"], ["Cy", None]]
    found = rows(suffix, {"one": sheet}, ("who",), merged={(1, 0): 2, (4, 1): 2})
    assert found == [("a", 2, "Ann"), ("b", 3, "Ann"), ("c", 4, None), ("d", 5, "Bo")]


@each_format
def test_without_a_header_columns_count_from_a(suffix):
    assert rows(suffix, {"one": [[None, 7, "a b"]]}, ("2",), header=False, text_field=3) == [("a b", 1, "7")]


@each_format
@pytest.mark.parametrize(
    ("other", "fields", "message"),
    [
        ([["text", "TEXT", "text"], ["a", "b", "c"]], (), "sheet 'two', row 1: 2 fields are named"),
        ([["key", "body"], [1, "a"], [2, "text"]], (), "sheet 'two', row 3: .*look like rows too"),
        ([["text"], ["a"]], ("id",), "sheet 'two': corpus.fields names 'id'"),
    ],
)
def test_a_doubtful_sheet_is_named(suffix, other, fields, message):
    with pytest.raises(InputError, match=message):
        rows(suffix, {"one": TABLE, "two": other}, fields)


@each_format
def test_a_workbook_without_the_column_lists_its_names(suffix):
    with pytest.raises(InputError, match=rf"a\.{suffix}: .*corpus.text_field.*\('id', 'body'\)"):
        rows(suffix, {"one": [["A title"], ["id", "body"], [1, "a"]]})


def test_a_date_before_1900_is_read_or_refused():
    sheets = {"one": [["text", "when"], ["a", datetime.date(1850, 3, 24)], ["b", datetime.date(1950, 3, 24)]]}
    assert rows("ods", sheets, ("when",))[0] == ("a", 2, "1850-03-24")
    with pytest.raises(InputError, match="'when' has dates before 1900"):
        rows("xlsx", sheets, ("when",))


def test_repeated_rows_and_cells_count_and_a_comment_does_not():
    comment = "<office:annotation><text:p>no</text:p></office:annotation>"
    body = (
        "<table:table><table:table-row><table:covered-table-cell/><table:table-cell><text:p>text</text:p>"
        '</table:table-cell></table:table-row><table:table-row table:number-rows-repeated="2">'
        f'<table:table-cell table:number-columns-repeated="2">{comment}<text:p>a</text:p><text:p>b</text:p>'
        "</table:table-cell></table:table-row></table:table>"
    )
    assert records("a.ods", opendocument("spreadsheet", body)) == [("a b", 2), ("a b", 3)]


def test_a_far_cell_is_refused_before_its_grid_is_allocated():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "stray"
    with pytest.raises(ReaderMemoryError, match=r"a\.xlsx: .*far from its table"):
        read("a.xlsx", saved(book), memory=10**10)
    with pytest.raises(ReaderMemoryError, match=r"a\.xls: "):
        read("a.xls", workbook("xls", {"one": [["text"], *[[]] * 9000, [*[None] * 250, "stray"]]}), memory=5 * 10**7)


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ConfigError, match=r"a\.xlsx needs .*\[documents\]"):
        rows("xlsx", {"one": TABLE})
