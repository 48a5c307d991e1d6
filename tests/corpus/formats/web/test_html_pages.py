"""Reading the visible text of HTML pages, in their own encodings."""

import pytest

from reading import read
from tallyvec.corpus.formats.context import Skips
from tallyvec.errors import InputError


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<title>no</title><style>p{}</style><p>A <b>mill</b>er<p>grinds<br>the&nbsp;rye", "A miller grinds the rye"),
        ("<script>if (a<b) x = '<p>no'</script>a<!-- <p>no -->b<template><p>no</template>", "ab"),
        ("<table><tr><td>a<td>b</table><ul><li>c<li>d</ul>e</br>f</p>g", "a b c d e f g"),
        ("<div hidden><div>no</div>no</div>a <i style='color:red; display: none'>no</i>b", "a b"),
        ("<p hidden>no<section>a</section><ul><li hidden>no<li>b</ul>", "a b"),
        ("<body style='display:none'><input hidden>a <embed hidden>b", "a b"),
        ("<head><title>no</title><main>a</main></html>b", "a b"),
        ("caf&eacute; &#48169;&#xC544; &amp;lt; a < b <3 AT&T&#30;x", "café 방아 &lt; a < b <3 AT&T x"),
        ("<ruby>漢<rp>(</rp><rt>かん</rt><rp>)</rp>字<rt>じ</rt></ruby>", "漢字"),
        ("<p><font>a" * 3000, " ".join("a" * 3000)),
    ],
    ids=range(10),
)  # fmt: skip
def test_a_page_gives_its_visible_text(page, text):
    assert read("a.html", page) == [text]


@pytest.mark.parametrize("page", ["", " \n", "<!-- no -->", "<html><body></body></html>", "\ufeff"])
def test_an_empty_page_is_no_document(page):
    assert read("a.htm", page) == []


@pytest.mark.parametrize("start", ["\n<!DOCTYPE html>", "<HTML lang=en>", '<?xml version="1.0"?>\n<!-- a --><html>'])
def test_a_page_is_known_by_its_start(start):
    assert read("index", f"{start}<p>a</p>\n<p>b</p>") == ["a b"]


def test_other_text_is_not_taken_for_a_page():
    assert read("a.txt", "<htmlx>\n") == ["<htmlx>"]


@pytest.mark.parametrize(
    ("head", "text", "encoding"),
    [
        ("<meta charset=euc-kr>", "똠방각하", "cp949"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-1">', "œuvre", "cp1252"),
        ("<!-- <meta charset=koi8-r> --><meta charset='windows-1251'>", "мельник", "cp1251"),
        ('<?xml version="1.0" encoding="Shift_JIS"?>', "①水車", "cp932"),
        ("<meta charset=gb2312>", "磨坊𠀀", "gb18030"),
        ("<meta charset=latin1>", "café", "utf-8"),
        ("<meta charset=latin1>", "café", "utf-16"),
    ],
)
def test_a_page_is_read_in_its_own_encoding(head, text, encoding):
    assert read("a.html", f"{head}<p>{text}".encode(encoding)) == [text]


def test_the_configured_encoding_wins_over_a_page():
    assert read("a.html", "<meta charset=latin1>мельник".encode("cp1251"), encoding="cp1251") == ["мельник"]


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (b"<p>a\n<p>caf\xe9", "line 2: the bytes are not valid UTF-8.*corpus.encoding"),
        (b"<meta charset=nonsense>caf\xe9", "not valid UTF-8"),
        (b"<meta charset=euc-kr>\n\xff\xff", "line 2: .*not valid cp949, which the page declares"),
        (b"<!-- caf\xe9 -->", "not valid UTF-8"),
        (b"<div>" * 10_001, "nested over 10,000 deep"),
        (b"mill " * 20_001, "Raise corpus.max_record_size"),
    ],
    ids=range(6),
)
def test_a_bad_page_is_named_or_skipped(page, message):
    with pytest.raises(InputError, match=message):
        read("a.html", page, max_record_size=100_000)
    skips = Skips()
    assert read("a.html", page, skips=skips, max_record_size=100_000) == []
    assert skips.count == 1
