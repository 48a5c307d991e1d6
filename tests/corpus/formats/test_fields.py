"""Every reader gives each text's number, and the fields that were asked for."""

import datetime
import io
import json
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import reading
from reading import json_window
from sample_files import NESTING, WITH_SCHEMA, page, warc, word, written
from tallyvec.corpus.formats.batches import Batch, Format
from tallyvec.corpus.formats.context import Notes, Skips
from tallyvec.corpus.formats.fields import MISSES_TO_WARN
from tallyvec.corpus.reading.parsing import read_as
from tallyvec.errors import InputError, ReaderMemoryError
from tallyvec.sizes import MB

QUICK = settings(max_examples=20, derandomize=True, deadline=None, phases=[Phase.generate])


def read(name, content, *fields, **options):
    return reading.records(name, content, fields, **options)


def labels_of(*args, **corpus):
    return [label for _, _, label in read(*args, **corpus)]


TEXTS = st.sampled_from([None, "", "a", "b c", "가 나\n다", "long " * 30])
NAMES = st.sampled_from([None, "", "Whig", "민주", "a,b"])
POSTS = st.lists(st.none() | st.fixed_dictionaries({"body": TEXTS, "who": NAMES}), max_size=4)
THREADS = st.fixed_dictionaries({"posts": st.none() | POSTS, "meta": st.none() | st.fixed_dictionaries({"who": NAMES})})
THREAD = pa.schema(
    {
        "meta": pa.struct({"who": pa.string()}),
        "posts": pa.list_(pa.struct({"body": pa.string(), "who": pa.string()})),
    }
)


@pytest.mark.parametrize("suffix", NESTING)
@QUICK
@given(st.lists(THREADS, min_size=1, max_size=8), st.booleans())
def test_a_text_in_a_list_has_its_records_number_and_the_nearest_value_of_each_field(suffix, threads, is_large):
    expected = [
        (" ".join(post["body"].split()), number, (thread["meta"] or {}).get("who") or None, post["who"] or None)
        for number, thread in enumerate(threads, 1)
        for post in filter(None, thread["posts"] or [])
        if post["body"]
    ]
    content = written(suffix, threads, THREAD)
    with json_window(32 if is_large else 1 << 17):
        assert read(f"a.{suffix}", content, "Meta.who", "posts.who", text_field="posts.body") == expected
        assert read(f"a.{suffix}", content, text_field="posts.body") == [each[:2] for each in expected]


@pytest.mark.parametrize("suffix", NESTING)
def test_lists_of_tokens_and_of_documents(suffix):
    records = [{"text": [["a", "b"], [], ["c"]], "y": 1}, {"text": None, "y": 2}, {"text": [None, ["d"]], "y": 3}]
    assert read(f"a.{suffix}", written(suffix, records), "y") == [("a b", 1, "1"), ("c", 1, "1"), ("d", 3, "3")]


@pytest.mark.parametrize("suffix", WITH_SCHEMA)
def test_many_rows_stay_in_step_with_their_labels(suffix):
    rows = range(10_000)
    posts = [[{"body": f"w{row}" if row % 7 else "", "n": row + at} for at in range(row % 3)] for row in rows]
    content = written(suffix, pa.table({"row": rows, "posts": posts}), rows=4500)
    places = [(row, at) for row in rows for at in range(row % 3) if row % 7]
    found = read(f"a.{suffix}", content, "posts.n", "row", text_field="posts.body")
    assert found == [(f"w{row}", row + 1, str(row + at), str(row)) for row, at in places]


@pytest.mark.parametrize("batch", [Batch(["a", "b"], [1], [[1, 2]]), Batch(["a"], [1], [[1, 2]]), Batch(["a"], [1])])
def test_a_reader_that_miscounts_is_stopped(batch):
    with pytest.raises(RuntimeError, match="the reader of a "):
        list(read_as(Format("new", lambda *_: [batch]), [], reading.context(fields=("y",))))


SEOUL = datetime.datetime(2020, 1, 1, 3, 4, 5, tzinfo=ZoneInfo("Asia/Seoul"))
COLUMNS = {
    "whole": ([1790, None, -3], ["1790", None, "-3"]),
    "long": ([2**62 + 1, 0, 1], [str(2**62 + 1), "0", "1"]),
    "float": ([0.25, float("nan"), 1e22], ["0.25", None, str(10**22)]),
    "truth": ([True, False, None], ["true", "false", None]),
    "string": (["007", "", "NA"], ["007", None, "NA"]),
    "category": (pd.Categorical(["x", None, "y"], ["y", "x"]), ["x", None, "y"]),
}
DATES = {
    "day": ([datetime.date(1790, 1, 8), None, None], ["1790-01-08", None, None]),
    "zoned": ([None, SEOUL, None], [None, "2020-01-01T03:04:05+09:00", None]),
    "naive": ([SEOUL.replace(tzinfo=None, microsecond=5000), None, None], ["2020-01-01T03:04:05.005000", None, None]),
}


@pytest.mark.parametrize("suffix", ["csv", *NESTING])
def test_the_same_frame_gives_the_same_labels_in_every_format(suffix):
    columns = COLUMNS if "json" in suffix else COLUMNS | DATES
    frame = pd.DataFrame({"text": ["a", "b", "c"]} | {name: values for name, (values, _) in columns.items()})
    if suffix == "csv":
        content = frame.to_csv()
    elif "json" in suffix:
        content = frame.to_json(orient="records", lines=suffix == "jsonl")
    else:
        content = written(suffix, pa.Table.from_pandas(frame))
    found = [labels for _, _, *labels in read(f"a.{suffix}", content, *map(str.upper, columns))]
    assert list(zip(*found, strict=True)) == [tuple(labels) for _, labels in columns.values()]


@pytest.mark.parametrize("suffix", WITH_SCHEMA)
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([0.1, None], pa.float32()), "0.1"),
        (pa.array([Decimal("1790.00"), None]), "1790"),
        (pa.array([10**9 + 1, None], pa.timestamp("ns")), "1970-01-01T00:00:01"),
        (pa.array([datetime.time(1, 2), None]), "01:02:00"),
        (pa.array([1790, None]).dictionary_encode(), "1790"),
        (pa.array(["민주".encode(), None]), "민주"),
        (pa.array(["x", None], pa.string_view()), "x"),
        (pa.nulls(2), None),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_arrows_types(suffix, values, expected):
    try:
        content = written(suffix, pa.table({"y": values, "text": ["a", "b"]}))
    except pa.ArrowNotImplementedError:
        pytest.skip("this version of pyarrow cannot write the type")
    assert labels_of(f"a.{suffix}", content, "y") == [expected, None]


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
def test_a_long_number_is_not_rounded(suffix):
    assert labels_of(f"a.{suffix}", written(suffix, [{"text": "a", "y": 10**25 + 1}]), "y") == [str(10**25 + 1)]


@pytest.mark.parametrize("suffix", NESTING)
@pytest.mark.parametrize(("value", "words"), [([["x"]], "a list"), ({"name": "x"}, "an object.*as with y.name")])
def test_a_field_holds_no_nested_list_and_no_object(suffix, value, words):
    with pytest.raises(InputError, match=f"a.{suffix}.*the field 'y' gives {words}"):
        read(f"a.{suffix}", written(suffix, [{"text": "a", "y": value}]), "y")


def test_a_column_that_is_too_short_is_not_taken_for_a_list():
    with pytest.raises(InputError, match="not in step with the texts"):
        read("a.json", json.dumps({"text": ["a b", "c d", "e f"], "y": [1, 2]}), "y", format="json")


def test_a_period_is_not_taken_for_its_count_from_1970():
    frame = pd.DataFrame({"text": ["a"], "y": pd.period_range("2020", periods=1, freq="Y")})
    with pytest.raises(InputError, match=r"pandas.period.*astype\(str\)"):
        read("a.parquet", frame.to_parquet(), "y")


@pytest.mark.parametrize(
    ("name", "content", "numbers"),
    [
        ("a.jsonl", '{"text":"a","y":1}\n\n{"text":[["x"],["x"]],"y":[[]]}\nx\n{"text":"b","y":2}', [1, 5]),
        ("a.json", b'[{"text":"a","y":1},{"text":"x","y":{}},{"text":"x","y":"\xff"},{"text":"b","y":2}]', [1, 4]),
        ("a.csv", 'A title\ny,text\n1,"a\n"\n\nx\nx,x,x\ny,text\n2,b\n', [3, 9]),
        ("a.arrow", written("arrow", pa.table({"text": [*b"a x \xff b".split()], "y": b"1 \xff 0 2".split()})), [1, 4]),
    ],
    ids=["jsonl", "json", "csv", "arrow"],
)
def test_skipped_records_keep_their_numbers(name, content, numbers):
    skips = Skips()
    assert read(name, content, "y", skips=skips) == [("a", numbers[0], "1"), ("b", numbers[1], "2")]
    assert skips.count == 2


@pytest.mark.parametrize("suffix", ["csv", *WITH_SCHEMA])
def test_a_missing_column_is_an_error(suffix):
    content = "text,party\na,b\n" if suffix == "csv" else written(suffix, [{"text": "a", "party": "b"}])
    with pytest.raises(InputError, match=rf"a.{suffix}: corpus.fields names 'year'.*'text', 'party'"):
        read(f"a.{suffix}", content, "year")
    with pytest.raises(InputError, match=r"by: path, pattern: 'year=\(\[\^/\]\+\)'"):
        read(f"data/year=2020/a.{suffix}", content, "year")


def test_without_a_header_the_label_is_a_columns_number():
    table = {"header": False, "text_field": "2"}
    assert read("a.tsv", "x\ta\ny\tb\n", "1", **table) == [("a", 1, "x"), ("b", 2, "y")]
    for by in ("3", "0", "party"):
        with pytest.raises(InputError, match=r"corpus.fields takes a column's number, from 1 to 2"):
            read("a.tsv", "x\ta\ny\tb\n", by, **table)


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
@pytest.mark.parametrize(("misses", "hits", "warnings"), [(3, 0, 1), (3, 1, 0), (MISSES_TO_WARN, 1, 1)])
def test_a_key_that_the_first_records_lack_gets_a_warning(suffix, misses, hits, warnings):
    notes = Notes()
    records = [{"text": "a", "date": 1}] * misses + [{"text": "a", "year": 1}] * hits
    assert labels_of(f"a.{suffix}", written(suffix, records), "year", notes=notes) == [None] * misses + ["1"] * hits
    assert ["'text', 'date'" in words for words in notes.warnings] == [True] * warnings


@pytest.mark.parametrize("characters", [32, 1 << 17])
def test_json_counts_records_however_it_is_laid_out(characters):
    long = "word " * 20
    records = [{"text": long, "y": 1}, None, {"y": 2, "text": long}]
    expected = [(long.strip(), 1, "1"), (long.strip(), 3, "2")]
    with json_window(characters):
        assert (
            read("a.json", json.dumps({"data": records}), "data.y", text_field="data.text", format="json") == expected
        )
        assert (
            labels_of("a.json", json.dumps({"d": records, "y": 9}), "y", text_field="d.text", format="json")
            == ["9"] * 2
        )
        joined = json.dumps([*records, None]) + json.dumps(records[0]) + json.dumps(records)
        assert [number for _, number in read("a.json", joined, format="json")] == [1, 3, 5, 6, 8]
        columns = pd.DataFrame({"text": [long, None, long], "y": [1, 5, 2]}).to_json()
        assert read("a.json", columns, "y", format="json") == expected


def test_texts_do_not_wait_for_their_label_without_end():
    content = json.dumps({"data": [{"text": "word " * 2000, "y": 1}] * 500})
    with pytest.raises(InputError, match=r"of texts before any 'y'.*whole path"):
        read("a.json", content, "y", text_field="data.text", format="json", max_record_size="1MB")


def test_the_labels_pages_count_toward_the_memory():
    file = io.BytesIO()
    pq.write_table(pa.table({"text": ["a", "b"], "y": ["x" * 3 * MB, "z"]}), file)
    memory = 8 * MB
    assert len(read("a.parquet", file.getvalue(), memory=memory)) == 2
    with pytest.raises(ReaderMemoryError) as refusal:
        read("a.parquet", file.getvalue(), "y", memory=memory)
    assert labels_of("a.parquet", file.getvalue(), "y", memory=refusal.value.need) == ["x" * 3 * MB, "z"]


PAGES = page("A &amp; B", 0, 1, "a") + page("Talk:A", 1, 2, "x") + page("C", 0, 3, "b")
DUMP = f'<mediawiki version="0.11">\n{PAGES}</mediawiki>'
EXTRACTED = '<doc id="1" url="u?a=1" title="A &amp; "B"">\na\n</doc>\n<doc id="2" url="v" title="C">\nb\n</doc>\n'
CRAWL = (
    warc("warcinfo", "x")
    + warc("conversion", "a\n", "WARC-Date: 2020-01-02T03:04:05Z\r\nWARC-Identified-Content-Language: kor,eng\r\n")
    + warc("conversion", "b", "WARC-Target-URI:\r\n http://b.example/\r\n")
)
TREEBANK = f"# sent_id = s=1\n# genre = news\n{word(1, 'a')}\n\n{word('1-2', 'x')}{word(1, 'b')}"
CUES = (
    "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:00:03,000 --> 00:00:04,000\n\n3\n00:00:05,000 --> 00:00:06,000\nb\n"
)


@pytest.mark.parametrize(
    ("name", "content", "lines", "fields"),
    [
        (
            "a.xml",
            DUMP,
            [2, 12],
            {
                "Title": ["A & B", "C"],
                "ns": ["0", "0"],
                "id": ["1", "3"],
                "timestamp": ["2001-01-02T03:04:05Z", "2003-01-02T03:04:05Z"],
            },
        ),
        ("wiki_00", EXTRACTED, [1, 4], {"id": ["1", "2"], "url": ["u?a=1", "v"], "title": ['A & "B"', "C"]}),
        (
            "a.wet",
            CRAWL,
            [7, 16],
            {
                "warc-date": ["2020-01-02T03:04:05Z", None],
                "language": ["kor,eng", None],
                "WARC-Target-URI": [None, "http://b.example/"],
            },
        ),
        ("a.conllu", TREEBANK, [1, 6], {"sent_id": ["s=1", None], "genre": ["news", None]}),
        ("b.conllu", f"{word(1, 'a')}# y = 2\n{word(1, 'b')}", [1, 2], {"y": [None, "2"]}),
        ("a.srt", CUES, [2, 9], {}),
    ],
    ids=["mediawiki", "wikiextractor", "wet", "conllu", "joined conllu", "subtitles"],
)
def test_a_document_of_many_lines_has_the_number_of_its_first_and_all_its_fields(name, content, lines, fields):
    notes = Notes()
    assert read(name, content, *fields, notes=notes) == list(zip("ab", lines, *fields.values(), strict=True))
    assert read(name, content) == list(zip("ab", lines, strict=True))
    assert not notes.warnings


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("wiki_00", EXTRACTED, "'id', 'url', 'title'"),
        ("a.wet", CRAWL, "'WARC-Type', 'WARC-Date'"),
        ("a.conllu", TREEBANK, "'sent_id', 'genre'"),
        ("a.srt", CUES, "slices.by: path"),
        ("a.html", "<p>a", "slices.by: path"),
    ],
    ids=["wikiextractor", "wet", "conllu", "subtitles", "html"],
)
def test_a_field_that_is_not_there_gets_a_warning(name, content, words):
    notes = Notes()
    assert labels_of(name, content, "y", notes=notes)[-1] is None
    [warning] = notes.warnings
    assert words in warning


def test_a_dump_has_four_fields():
    with pytest.raises(InputError, match=r"corpus.fields names 'year'.*'title', 'ns', 'id', 'timestamp'"):
        read("a.xml", DUMP, "year")
