"""Reading Common Crawl's WET files."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reading import context, read, texts_of
from tallyvec.corpus.formats.context import Skips
from tallyvec.corpus.formats.web.wet import WET
from tallyvec.errors import InputError


def record(body, kind="conversion", off_by=0, media_type="text/plain"):
    body = body.encode() if isinstance(body, str) else body
    header = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: https://mill.example/\r\n"
        f"Content-Type: {media_type}\r\nContent-Length: {len(body) + off_by}\r\n\r\n"
    )
    return header.encode() + body + b"\r\n\r\n"


def read_wet(*shards, block_bytes=1 << 19, **settings):
    """Return the documents of some shards, and the number of bad records."""
    skips = Skips()
    documents = []
    for shard in shards:
        blocks = [shard[at : at + block_bytes] for at in range(0, len(shard), block_bytes)]
        documents += texts_of(WET.read(blocks, context(skips=skips, **settings)))
    return documents, skips.count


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


def test_other_text_is_not_taken_for_it():
    assert read("a.txt", "WARC/1.0 is old\n") == ["WARC/1.0 is old"]
