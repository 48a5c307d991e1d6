"""Common Crawl's WET files, HTML pages, and corpus.strip."""

import gzip
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reading import as_documents, read
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.bad_records import Faults, Skips
from tallyvec.corpus.formats.web.stripping import stripped
from tallyvec.corpus.formats.web.wet import WET
from tallyvec.errors import InputError


def record(body, kind="conversion", off_by=0, media_type="text/plain"):
    body = body.encode() if isinstance(body, str) else body
    header = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: https://mill.example/\r\n"
        f"Content-Type: {media_type}\r\nContent-Length: {len(body) + off_by}\r\n\r\n"
    )
    return header.encode() + body + b"\r\n\r\n"


def in_blocks(content, size):
    return [content[at : at + size] for at in range(0, len(content), size)]


def read_wet(*stretches, block_bytes=1 << 19, **settings):
    skips = Skips()
    config = CorpusConfig(paths="a", **settings)
    readers = (WET.read(in_blocks(stretch, block_bytes), config, Faults("a", skips)) for stretch in stretches)
    return as_documents(block for reader in readers for block in reader), skips.count


@pytest.mark.parametrize("name", ["a.warc.wet.gz", "download"])
def test_wet_gives_the_conversion_records(name):
    records = [record("software: a crawler", "warcinfo"), record("the\r\nmill\x1e방아"), record(""), record("flour")]
    assert read(name, b"".join(map(gzip.compress, records))) == ["the mill 방아", "flour"]


def test_a_wet_body_may_quote_a_record():
    body = b"an example:\r\n\r\n" + record("quoted", "response")
    assert read("a.wet", record(body) + record("next")) == [" ".join(body.decode().split()), "next"]


BAD_RECORDS = [
    (record("the miller", off_by=-3), "does not end at its Content-Length of 7"),
    (record("the miller", off_by=9), "does not end at its Content-Length of 19"),
    (record("the miller", off_by=900), "the file ends before"),
    (record("the miller")[:-8], "does not end at"),
    (record("the miller")[:14], "header is broken"),
    (record("the miller").replace(b"Length: 10", b"Length: -1"), "header is broken"),
    (record(b"caf\xe9"), "not valid UTF-8"),
    (record("the miller", "convrsion"), "WARC-Type is 'convrsion'"),
    (record("<p>", media_type="text/html"), "Content-Type is 'text/html'"),
    (record("mill " * 500), "Raise corpus.max_record_size"),
]


@pytest.mark.parametrize(("bad", "message"), BAD_RECORDS, ids=[message for _, message in BAD_RECORDS])
def test_a_bad_wet_record_is_named_or_skipped(bad, message):
    content = record("one") + bad + record("two")
    with pytest.raises(InputError, match=f"a.wet, line 9: .*{message}"):
        read("a.wet", content, max_record_size=2000)
    assert read_wet(content, max_record_size=2000) == (["one", "two"], 1)


def test_no_cut_in_a_wet_record_passes():
    whole = record("the miller")
    for size in range(1, len(whole) - len("\r\n\r\n")):
        assert read_wet(record("one") + whole[:size]) == (["one"], 1)


def test_a_wrong_length_over_the_limit_is_always_an_error():
    with pytest.raises(InputError, match="does not end at"):
        read_wet(record("one", off_by=10**12) + record("two"))


@given(st.lists(st.sampled_from([record("a b"), *(bad for bad, _ in BAD_RECORDS)]), max_size=5), st.integers(1, 300))
def test_wet_is_the_same_from_any_record_on(records, block_bytes):
    whole = read_wet(b"".join(records), block_bytes=block_bytes, max_record_size=2000)
    assert whole == read_wet(*records, max_record_size=2000)


@pytest.mark.parametrize(
    ("kind", "media_type", "name"),
    [*((kind, "application/http", "raw WARC") for kind in ("request", "response", "resource")),
     ("metadata", "application/json", "WAT")],
)  # fmt: skip
def test_other_warc_files_are_refused_by_name(kind, media_type, name):
    with pytest.raises(InputError, match=f"a {name} file.*Use the crawl's WET files"):
        read("crawl", record("", "warcinfo") + record("{}", kind, media_type=media_type), skips=Skips())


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
        (b"<div>" * 10_001, "nested over 10,000 deep"),
        (b"mill " * 20_001, "Raise corpus.max_record_size"),
    ],
    ids=range(5),
)
def test_a_bad_page_is_named_or_skipped(page, message):
    with pytest.raises(InputError, match=message):
        read("a.html", page, max_record_size=100_000)
    skips = Skips()
    assert read("a.html", page, skips=skips, max_record_size=100_000) == []
    assert skips.count == 1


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
