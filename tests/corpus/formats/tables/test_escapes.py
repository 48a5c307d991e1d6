"""Backslashes and quotes in a table's cells."""

import pytest

from reading import read
from tallyvec import InputError


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (r"one\ntwo\tthree\r\nfour", "one two three four"),
        (r"in C:\\new\nfolder", r"in C:\new folder"),
        (r"costs $5\nor $6 ¯\_(ツ)_/¯", r"costs $5 or $6 ¯\_(ツ)_/¯"),
        (r"in C:\new\table", None),
        (r"\nu and \alpha", None),
        (r"the angle $\theta$", None),
    ],
)
def test_a_tsvs_escapes_are_resolved_and_other_backslashes_stay(cell, expected):
    assert read("a.tsv", f"id\ttext\n1\t{cell}\n2\t\\N\n") == [expected or cell]


def test_a_csv_needs_an_escape_that_starts_no_word():
    assert read("a.csv", "id,text\n1,Good.\\n\\nbut dear\n2,see docs\\notes\n") == ["Good. but dear", r"see docs\notes"]


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        ('1\t"a\nb\tc"\n2\td\n', 2, ["a b c", "d"]),
        ('"a\tb\nc"\t1\nd\t2\n', 1, ["a b c", "d"]),
        ('1\t"a\n2\tb"\n', 2, ['"a', 'b"']),
        ('f3a\t"a\n9c0\tb"\n', 2, ['"a', 'b"']),
        ('ham\t"a\nspam\tb\nham\tc"\n', 2, ['"a', "b", 'c"']),
    ],
)
def test_a_quoted_line_end_and_tab_are_told_from_two_rows_by_the_other_column(content, column, expected):
    assert read("a.tsv", content, header=False, text_field=column) == expected


def test_with_a_header_too():
    assert read("a.tsv", 'id\ttext\n1\t"a\nb\tc"\n') == ["a b c"]


def test_where_that_column_does_not_tell_it_is_an_error():
    with pytest.raises(InputError, match=r"line 1: .*corpus\.quotes: false"):
        read("a.tsv", 'ham\t"a\nspam\tb"\n', header=False, text_field=2)
