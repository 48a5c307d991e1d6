"""Tables whose text is in a numbered column."""

import pytest

from reading import read
from tallyvec import InputError
from tallyvec.corpus.formats.context import Notes, Skips

SENTENCES = ['"Well, he said.', 'It is, I think, so."', '"Yes," she said; no', 'a 5" nail, bent', '"Open, still']
LEIPZIG = "".join(f"{number}\t{text}\n" for number, text in enumerate(SENTENCES, 1))


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        (LEIPZIG, 2, SENTENCES),
        (LEIPZIG.replace("\n", "\r\n\r\n").encode("utf-16"), 2, SENTENCES),
        ("1\ta, b\n2\tc, d", 2, ["a, b", "c, d"]),
        ('1\t"a\nb"\n2\t"c\td"\n', 2, ["a b", "c d"]),
        ('2,"a,\nb"\n2,c; d\n2,c; d\n', 2, ["a, b", "c; d", "c; d"]),
        ("a, b;1\nc;0\n", 1, ["a, b", "c"]),
        ("1|x|a b\n", 3, ["a b"]),
        ("a b\nc, d\ne\n", 1, ["a b", "c, d", "e"]),
        ("", 2, []),
    ],
    ids=range(9),
)
def test_the_delimiter_is_found_and_every_row_is_read(content, column, expected):
    assert read("a.csv", content, header=False, text_field=column) == expected


@pytest.mark.parametrize(
    ("content", "field", "message"),
    [
        (LEIPZIG, "text", "a column's number, from 1, and not 'text'"),
        (LEIPZIG, 0, "from 1"),
        (LEIPZIG, 3, "is 3, but the table has 2 columns"),
        ("a b\n", 2, "has one column"),
        ("1;a, b\n2;c, d\n", 2, "Set corpus.delimiter"),
    ],
    ids=range(5),
)
def test_a_column_that_cannot_be_told_is_an_error(content, field, message):
    with pytest.raises(InputError, match=message):
        read("a.csv", content, header=False, text_field=field, skips=Skips())


def test_a_ragged_row_is_a_bad_record_even_at_the_top():
    content = "1,a,b\n2,c\n3,d\n"
    with pytest.raises(InputError, match="line 1: the row has 3 fields and the top rows 2"):
        read("a.csv", content, header=False, text_field=2)
    assert read("a.csv", content, header=False, text_field=2, skips=Skips()) == ["c", "d"]


@pytest.mark.parametrize("content", [LEIPZIG, "7,a b\n8,c\n", "2,a b\n1,c\n"], ids=range(3))
def test_a_number_without_such_a_header_names_the_setting(content):
    with pytest.raises(InputError, match=r"corpus\.header: false"):
        read("a.csv", content, text_field=2)


@pytest.mark.parametrize(
    ("content", "field", "has_warning"),
    [
        ("0,1,2\nx,y,a b\n", 2, False),
        (",0,1\n0,x,a b\n", 1, False),
        ("id,2020\n1,a b\n", 2020, False),
        ("id,2\n1,a b\n", 2, True),
    ],
)
def test_a_header_may_name_a_column_by_a_number(content, field, has_warning):
    notes = Notes()
    assert read("a.csv", content, text_field=field, notes=notes) == ["a b"]
    assert ["corpus.header: false" in words for words in notes.warnings] == [True] * has_warning
