"""JSON gives the same documents whether a value is parsed whole or streamed, and as JSON Lines does."""

import itertools
import json
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reading import context, json_window, read, texts_of
from tallyvec import InputError
from tallyvec.corpus.formats.context import Skips
from tallyvec.corpus.formats.json.lines import JSONL
from tallyvec.corpus.formats.json.reader import JSON
from tallyvec.sizes import MB

TINY_WINDOW = 16


@pytest.fixture(params=[TINY_WINDOW, 1 << 17])
def window(request):
    with json_window(request.param):
        yield


def read_json(content, **options):
    return read("a.json", content, format="json", **options)


LONG = "some words 😀 and 글 " * 5 + "end"
RECORDS = {
    "plain": ({"id": 1, "text": LONG}, "text", [LONG]),
    "lists": (
        {"d": [{"p": [{"f": "a b"}, {"f": None}, {"f": "c"}]}, {"p": [[{"f": "d"}]]}]},
        "d.p.f",
        ["a b", "c", "d"],
    ),
    "any case": ({"Post": {" BODY": LONG}}, "post.body", [LONG]),
    "the very name": ({"text": LONG, "Text": "no"}, "text", [LONG]),
    "a dotted key": ({"a.b": LONG, "a": {"b": "no"}}, "a.b", [LONG]),
    "an inner dotted key": ({"a": [{"b.c": {"d": LONG}}]}, "a.b.c.d", [LONG]),
    "tokens": ({"text": [None, *LONG.split()]}, "text", [LONG]),
    "lists of tokens": ({"text": [None, ["a", "b"], [], LONG.split()]}, "text", ["a b", LONG]),
    "pandas": ({"id": {"0": 5, "1": 6}, "text": {"0": LONG, "1": None, "2": "b"}}, "text", [LONG, "b"]),
    "not a number": ({"n": [float("nan"), float("-inf")], "text": "a\ud800b\udc80c"}, "text", ["a b c"]),
}


@pytest.mark.parametrize("case", RECORDS)
def test_a_field_means_the_same_in_every_layout(window, case):
    record, field, expected = RECORDS[case]
    line = json.dumps(record)
    assert read("a.jsonl", f"{line}\n{line}", text_field=field) == 2 * expected
    for content in (f"[{line},{line}]", line + line, f"[{line}]\r\n\ufeff{json.dumps(record, indent=2)}\n"):
        assert read_json(content, text_field=field, block_bytes=7) == 2 * expected


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.json", '["a b", null, "c"]', ["a b", "c"]),
        ("a.json", '[[], ["a", "b"], ["c"]]', ["a b", "c"]),
        ("a.json", '[\r\n {"text": "a\tb"}\r\n]'.encode("utf-16"), ["a b"]),
        ("a.json", f'[{{"n": {"9" * 9000}, "m": 1e999, "text": "a"}}]', ["a"]),
        ("a.json", "[]", []),
        ("a.txt", '[{"text": "a b"}]', ["a b"]),
        ("a.txt", '[{"so he said"}]', ['[{"so he said"}]']),
    ],
    ids=range(7),
)
def test_files_as_they_are_saved(name, content, expected):
    assert read(name, content) == expected


BAD = {
    "missing": (b'{"body": "some other words here"}', "no field is named 'text'.*'body'"),
    "number": (b'{"text": 5}', "not a string"),
    "mixed": (b'{"text": ["some words", "and more words", 5]}', "not a string"),
    "object": (b'{"text": {"en": "some words and more words"}}', r"text\.en"),
    "string": (b'"some words and more and more words"', "no JSON object"),
    "large": (b'{"text": "' + "글".encode() * 34 + b'"}', "max_record_size"),
    "many tokens": (b'{"text": [' + b'"a", ' * 50 + b'"a"]}', "max_record_size"),
    "bytes": (b'{"text": "some words \xff and more and more words"}', "not valid UTF-8"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_record_is_an_error_or_a_skip(window, case):
    record, message = BAD[case]
    content = b'[{"text": "a b", "other": "%s"},\n%s,\n{"text": "c"}]' % (b"x" * 200, record)
    with pytest.raises(InputError, match=f"a.json, line 2: .*{message}.*on_bad_record: skip"):
        read_json(content, max_record_size=100)
    skips = Skips()
    assert read_json(content, skips=skips, max_record_size=100) == ["a b", "c"]
    assert skips.count == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"text": "a"},\n{"text": "b"} {"text": "c"}]', "line 2: not valid JSON.*a comma"),
        ('[{"text": "a"},\n\n]', "line 3: not valid JSON"),
        ('[{"text": "a \\x and some more"}]', "a valid escape"),
        ("{'text': 'a'}", "double quotes"),
        ('[{"text": "a"}] more', "an array or an object"),
        ("[" * 100_000, "nested over 200"),
        ('{"text":' + '{"0":' * 100_000, "nested over 200"),
        ('{"other":' + "[" * 100_000, "nested over 200"),
        ('[{"id": 1, "body": "a"}, {"body": "b"}]', "no field is named 'text'.*'id', 'body'"),
        ('[{"0": {"text": "a"}}, {"0": {"text": "b"}}]', 'orient="records"'),
    ],
    ids=range(10),
)
def test_what_cannot_be_skipped(window, content, message):
    with pytest.raises(InputError, match=message):
        read_json(content, skips=Skips())


def test_no_cut_goes_unnoticed(window):
    content = json.dumps([{"n": 12.5, "text": LONG}, {"text": ["a", "b"]}])
    for stop in range(1, len(content)):
        with pytest.raises(InputError, match="not valid JSON"):
            read_json(content[:stop], skips=Skips())


def test_a_better_name_that_comes_too_late_is_an_error():
    content = json.dumps({"Text": LONG, "text": "a"})
    assert read_json(content) == ["a"]
    with json_window(TINY_WINDOW), pytest.raises(InputError, match="both 'Text' and 'text'"):
        read_json(content)


def test_several_arrays_of_single_words_are_refused_and_those_of_texts_are_read():
    with pytest.raises(InputError, match=r"line 2: .*Put them in one array"):
        read_json('["a", "b"]\n["c"]')
    assert read_json('["a b", "c d"]\n["e f"]') == ["a b", "c d", "e f"]


@pytest.mark.parametrize(
    "odd", ["", "{", '{"text": ["x"], "n": 1}', '{"Text": "x", "N": 1}', '{"text": "x", "n": 1.5}']
)
@pytest.mark.parametrize("block_size", [1, 2, 3, 9])
def test_json_lines_give_the_same_records_whichever_share_a_block_with_an_odd_one(odd, block_size):
    lines = [json.dumps({"text": f"é {n}", "n": n}) for n in range(9)]
    lines[4] = odd
    blocks = ["".join(f"{line}\n" for line in lines[at : at + block_size]).encode() for at in range(0, 9, block_size)]
    reading = replace(context(on_bad_record="skip"), fields=("n",))
    batches = JSONL.read(blocks, reading)
    found = [row for texts, numbers, [values] in batches for row in zip(numbers, texts, values, strict=True)]
    assert [row for row in found if row[0] != 5] == [(n + 1, f"é {n}", n) for n in range(9) if n != 4]
    assert [text for number, text, _ in found if number == 5] == ["x"] * ('"x"' in odd)
    assert (reading.notes.skips.count, reading.notes.warnings) == (odd == "{", {})


def test_an_array_in_json_lines_names_the_format():
    with pytest.raises(InputError, match=r"line 2: .*corpus\.format: json"):
        read("a.jsonl", '{"text": "a"}\n[{"text": "b"}]')


def test_neither_a_large_object_nor_a_giant_string_is_held():
    paragraphs = itertools.repeat(b'{"form": "%s"},' % (b"word " * 2000), 1000)
    giant = itertools.repeat(b"x" * 100_000, 100)
    blocks = itertools.chain([b'{"document": [{"paragraph": ['], paragraphs, [b'{"form": "'], giant, [b'"}]}]}'])
    skips = Skips()
    options = context(skips=skips, text_field="document.paragraph.form", max_record_size="100KB")
    tracemalloc.start()
    count = sum(len(batch.texts) for batch in JSON.read(blocks, options))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, skips.oversized) == (1000, 1)
    assert peak < 3 * MB


VALUES = st.recursive(
    st.none() | st.integers(0, 99) | st.text('a é😀"\\\n', max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "0"]), inner),
    max_leaves=8,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(VALUES, st.sampled_from(["a", "a.a", "a.b"]), st.booleans(), st.integers(TINY_WINDOW, 40))
def test_streaming_a_value_equals_parsing_it(value, field, is_ascii, size):
    content = json.dumps([{"a": None}, {"a": value}], ensure_ascii=is_ascii).encode()

    def outcome():
        skips = Skips()
        return texts_of(JSON.read([content], context(skips=skips, text_field=field, max_record_size=40))), skips.count

    whole = outcome()
    with json_window(size):
        assert outcome() == whole
