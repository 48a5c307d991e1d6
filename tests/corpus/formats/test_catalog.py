"""Which format a file is taken to be in."""

import io

import pytest

from reading import read
from tallyvec import InputError
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.catalog import format_of

LONG = '{"text": "' + "a " * 50_000 + '"}\n'


def found(name, content, **settings):
    content = content.encode() if isinstance(content, str) else content
    return format_of(Stream(name, io.BytesIO(content)), CorpusConfig(paths=name, **settings)).name


@pytest.mark.parametrize("name", ["a.json", "a.jsonl.gz"])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "jsonl"),
        ('{"text": "a"}', "jsonl"),
        ('{"text": "a"}\r\n{"text": "b"}', "jsonl"),
        ('{"text": "a",\n{"text": "b"}\n', "jsonl"),
        ('{"text": "a\n{"text": "b\n', "jsonl"),
        ('[1]\nbroken\n{"text": "b"}\n', "jsonl"),
        pytest.param(LONG * 2, "jsonl", id="long lines"),
        ('[{"text": "a"}]', "json"),
        ('[\n{"text": "a"},\n{"text": "b"}\n]', "json"),
        ('{"data": [\n{"text": "a"},\n{"text": "b"}\n]}', "json"),
        ('{\n  "text": "a"\n}\n{\n  "text": "b"\n}', "json"),
        ('{"text": "a"}{"text": "b"}', "json"),
    ],
)
def test_json_is_told_from_json_lines_by_its_lines(name, content, expected):
    assert found(name, content) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_one_long_object_is_streamed(encoding):
    assert found("a.json", LONG.encode(encoding)) == "json"


def test_a_setting_wins_and_a_table_without_a_header_needs_no_name():
    assert found("a.html", "<!DOCTYPE html>", format="text") == "text"
    assert found("sentences.txt", "1\ta b\n", header=False) == "csv"


def test_rtf_is_refused_by_name_and_a_binary_warc_is_known():
    with pytest.raises(InputError, match=r"a\.txt is RTF"):
        found("a.txt", "{\\rtf1\\ansi a b}")
    assert found("a.gz", b"WARC/1.0\r\n" + bytes(100)) == "wet"


@pytest.mark.parametrize("text", ["<html> is the root", '[{"citation": needed}] it said', "00:01:02 --> 00:01:05 hi"])
def test_prose_that_starts_like_a_format_is_text(text):
    assert found("a.txt", text) == "text"


def test_what_only_looks_like_a_tag_or_is_escaped_twice():
    assert read("wiki_00", '<doc id="1" url="u" title="T">\na<b and c>d\n</doc>\n') == ["a<b and c>d"]
    assert read("a.jsonl", '{"text": "a&amp;nbsp;b &amp;#38; c"}', strip="html") == ["a b & c"]
