"""Removing HTML and URLs from text with corpus.strip."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reading import as_documents, read
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.context import Skips
from tallyvec.corpus.formats.web.stripping import stripped


def in_blocks(content, size):
    return [content[at : at + size] for at in range(0, len(content), size)]


def clean(blocks, is_plain=False, strip=("urls", "html"), **settings):
    config = CorpusConfig(paths="a", strip=list(strip), **settings)
    return b"".join(stripped(blocks, config, is_plain))


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("the miller<br />grinds &amp; sings https://mill.example/ab12", "the miller grinds & sings"),
        ("<P>a<B>b</B></P><a\x1fhref='x>y' download>c</a><td nowrap>d<img alt=it's>", "ab c d"),
        ("a<script>if (x<y) z()\x1f</script>b<!-- <p>no -->c<o:p></o:p>", "abc"),
        ("the <script> tag and <!-- more", "the tag and more"),
        ("&lt;b&gt; &amp;amp; a&#30;b&#10;c&nbsp d &#x1F600;", "<b> &amp; a b c d 😀"),
        ("[a](http://x.example/p_(q))b WWW.x.example/?a=1&amp;b=2 <ftp://x.example>", "[a]( )b < >"),
        ("http://x.example/Москва a http://x.example/서울_(시) b http://t.example/x1你好", "a b 你好"),
        ("http://x.example&nbsp;a http://x.example<br>b http://x.example\x1fc", "a b c"),
    ],
)
def test_strip_cleans_a_record(text, cleaned):
    assert as_documents([clean([text.encode() + b"\x1e"])]) == [cleaned]


@pytest.mark.parametrize(
    "text",
    ["a < b > c", "<3 you >:(", "AT&T; salt&notes; R&D", "a<b and c>d", "<me@x.example>", "awww.so.cute http://"],
)
def test_strip_leaves_prose(text):
    assert clean([text.encode()]) == text.encode()


def test_strip_does_only_what_is_asked():
    text = b"<b>a</b> http://x.example"
    assert [clean([text], strip=strip) for strip in ([], ["html"], ["urls"])] == [
        text,
        b"a http://x.example",
        b"<b>a</b>  ",
    ]


def test_no_tag_reaches_across_records():
    assert as_documents([clean([b"a <a b='\x1ec'> <style>d\x1ee</style>\x1e"])]) == ["a <a b='", "c'> d", "e"]


@given(st.integers(1, 60))
def test_strip_keeps_paragraphs(block_bytes):
    text = b"a<br><br>b\n<hr>\n&nbsp;\nhttp://x.example\nc&#10;&#10;d\n\n \n<i>e</i>"
    lines = clean(in_blocks(text, block_bytes), is_plain=True).decode().split("\n")
    assert [line.split() for line in lines] == [["a", "b"], ["c", "d"], [], [], ["e"]]


@given(st.integers(50, 5000))
def test_strip_takes_a_line_of_any_length(block_bytes):
    text = b'a <a href="x">b</a> http://x.example ' * 200 + b"<br>" * 600 + b"\nc\n"
    lines = clean(in_blocks(text, block_bytes), is_plain=True, max_record_size=1000).splitlines()
    assert [line.split() for line in lines] == [[b"a", b"b"] * 200, [b"c"]]


@pytest.mark.parametrize(
    "piece", ["<!--", "<script>", "<a b='", "<a b=\"' ", "<a b ", "&#9", "www.a", "http://(", "<b></i>"]
)
def test_time_is_linear_in_unfinished_markup(piece):
    text = piece * 30_000
    start = time.process_time()
    clean([text.encode()])
    read("a.html", text, skips=Skips())
    assert time.process_time() - start < 3
