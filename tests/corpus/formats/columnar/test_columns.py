"""Arrow's two formats, and nested columns in them and in Parquet."""

import gzip
import io
import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reading import as_documents, read
from tallyvec import InputError
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.bad_records import Faults, Skips
from tallyvec.corpus.formats.columnar.arrow import is_arrow, read_arrow
from tallyvec.corpus.formats.columnar.parquet import read_parquet
from tallyvec.corpus.memory_limit import NoRoomError
from tallyvec.sizes import GB, MB


def ipc(table, new=pa.ipc.new_stream, rows=2, **options):
    out = io.BytesIO()
    with new(out, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return out.getvalue()


def parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


def blocks(content, room=GB, **settings):
    config = CorpusConfig(paths="a", **settings)
    if content.startswith(b"PAR1"):
        return read_parquet(io.BytesIO(content), config, Faults("a", None), room)
    return read_arrow(Stream("a", io.BytesIO(content)), config, Faults("a", None), room)


ARROW = {
    "stream": ipc,
    "packed stream": lambda table, **options: ipc(table, compression="zstd", **options),
    "file": lambda table, **options: ipc(table, pa.ipc.new_file, **options),
    "feather": lambda table, **options: ipc(table, pa.ipc.new_file, compression="lz4", **options),
}
WRITERS = ARROW | {
    "gzip": lambda table: gzip.compress(ipc(table, pa.ipc.new_file)),
    "parquet": parquet,
    "small pages": lambda table: parquet(table, data_page_size=1, write_batch_size=1, use_dictionary=False),
    "pages of version 2": lambda table: parquet(table, data_page_version="2.0", row_group_size=2),
}
CATEGORY = pa.dictionary(pa.int32(), pa.string())
TOKENS = [["a", None, "b"], None, [], ["c"], ["d", "e"]]
NESTED = [[{"n": 1, "P": [{"f": "a b"}, None, {"f": "c"}]}, None], None, [{"n": 2, "P": [{"f": "d e"}]}]]
COLUMNS = {
    "strings": (["a b", None, "c", "", "d e"], None, "x"),
    "views": (["a b", None, "c", "", "d e"], pa.string_view(), "x"),
    "categories": (["a b", None, "c", "", "d e"], CATEGORY, "x"),
    "struct": ([{"n": 1, "f": "a b"}, None, {"f": "c"}, {"f": "d e"}], None, "x.f"),
    "dotted": ([{"a": {"b": "no"}, "a.b": text} for text in ("a b", "c", "d e")], None, "x.a.b"),
    "lists of structs": (NESTED, None, "X.p.f"),
    "tokens": (TOKENS, None, "x"),
    "large tokens": (TOKENS, pa.large_list(pa.large_string()), "x"),
    "token views": (TOKENS, pa.list_(pa.string_view()), "x"),
    "token categories": (TOKENS, pa.list_(CATEGORY), "x"),
    "pairs": ([["a", "b"], ["c", None], ["d", "e"]], pa.list_(pa.string(), 2), "x"),
    "lists of tokens": ([TOKENS[:4], None, TOKENS[4:]], None, "x"),
    "tokens in structs": ([[{"t": tokens} for tokens in TOKENS]], None, "x.t"),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("column", COLUMNS)
def test_a_column_is_reached_by_its_dotted_name(writer, column):
    values, kind, field = COLUMNS[column]
    before = pa.array(
        [[("k", {"a": 1, "b": "no"})]] * len(values), pa.map_(pa.string(), pa.array([{"a": 1, "b": ""}]).type)
    )
    table = pa.table({"before": before, "x": pa.array(values, kind)})
    try:
        content = WRITERS[writer](table)
    except pa.ArrowNotImplementedError:
        pytest.skip("this version of pyarrow cannot write such a column")
    assert read("unnamed", content, text_field=field) == ["a b", "c", "d e"]


@pytest.mark.parametrize("writer", ["stream", "parquet"])
@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("y", "no field.*'x'"),
        ("x.q", "no field.*('n', 'P'|'P', 'n')"),
        ("x.P", r"x\.P\.f"),
        ("x.n", "not text"),
        ("x.n.m", "no field 'm'"),
    ],
)
def test_a_wrong_field_is_explained(writer, field, message):
    with pytest.raises(InputError, match=message):
        read("a", WRITERS[writer](pa.table({"x": NESTED})), text_field=field)


@pytest.mark.parametrize("writer", ["file", "parquet"])
@pytest.mark.parametrize(("bad", "message"), [([b"\xff"], "UTF-8"), ([b"long"] * 3, "over"), ([b""] * 20, "over")])
def test_a_bad_text_names_its_row_and_costs_only_itself(writer, bad, message):
    content = WRITERS[writer](pa.table({"text": [[[b"a"], [b"b"]], None, [], [[b"c"], bad, [b"d"]]]}))
    with pytest.raises(InputError, match=f"row 4: .*{message}"):
        read("a", content, max_record_size=10)
    skips = Skips()
    assert read("a", content, skips=skips, max_record_size=10) == list("abcd")
    assert skips.count == 1


@pytest.mark.parametrize("writer", ARROW)
def test_an_empty_table_and_joined_files(writer):
    table = pa.table({"text": ["a", "b", "c"]})
    assert read("a", ARROW[writer](table[:0])) == []
    if "stream" in writer:
        assert read("a", 2 * ARROW[writer](table)) == list("abcabc")
    else:
        with pytest.raises(InputError, match="joined by cat"):
            read("a", 2 * ARROW[writer](table))


def message_ends(stream):
    source = pa.BufferReader(stream)
    return [source.tell() for _ in pa.ipc.MessageReader.open_stream(source)]


@pytest.mark.parametrize("legacy", [False, True])
def test_a_stream_needs_no_end_mark(legacy):
    content = ipc(pa.table({"text": ["a", "b", "c"]}), use_legacy_format=legacy)
    assert [read("a.arrow", content[:end]) for end in message_ends(content)] == [[], ["a", "b"], ["a", "b", "c"]]


def test_older_formats_and_prose():
    assert read("a.arrow", ipc(pa.table({"text": ["a"]}), use_legacy_format=True)) == ["a"]
    with pytest.raises(InputError, match="Feather 1"):
        read("a.feather", b"FEA1\0\0\0\0")
    assert not is_arrow(b"ARROW1 is its mark")


@pytest.mark.parametrize("writer", ARROW)
def test_a_cut_is_refused_and_a_changed_byte_never_crashes(writer):
    content = ARROW[writer](pa.table({"text": [["a", "b"], ["c"]]}))
    for at in range(0, len(content), 2):
        if "stream" not in writer or at not in message_ends(content):
            with pytest.raises(InputError):
                list(blocks(content[:at]))
        try:
            list(blocks(content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]))
        except InputError as error:
            assert str(error).startswith("a")


@pytest.mark.parametrize("writer", ARROW)
def test_a_batch_that_cannot_fit_is_refused_with_a_room_that_does(writer):
    texts = ["a"] * 10 + ["b" * 200_000] * 10 + ["c" * 400_000] * 10
    content = ARROW[writer](pa.table({"text": texts}), rows=10)
    with pytest.raises(NoRoomError, match="Arrow batch of 4") as refusal:
        list(blocks(content, MB))
    assert as_documents(blocks(content, refusal.value.need)) == texts


@pytest.mark.parametrize("writer", [parquet, lambda table: ipc(table, rows=None)], ids=["parquet", "arrow"])
def test_long_lists_of_a_repeated_entry_are_spelled_out_a_few_at_a_time(writer):
    counts = [1] * 2000 + [5] * 100
    tokens = pa.DictionaryArray.from_arrays([0] * 2000 + [1] * 500, ["a", "b" * 100_000])
    table = pa.table({"text": pa.ListArray.from_arrays([0, *itertools.accumulate(counts)], tokens)})
    content = parquet(table, store_schema=False) if writer is parquet else writer(table)
    before = pa.total_allocated_bytes()
    size = 0
    for block in blocks(content, 16 * MB):
        assert pa.total_allocated_bytes() - before < 8 * MB
        size += len(block)
    assert size == 2000 * 2 + 500 * 100_001


def test_a_parquet_row_that_cannot_fit_is_foreseen():
    content = parquet(pa.table({"text": [[{"f": "a"}], [{"f": "b" * 10_000}] * 500]}))
    with pytest.raises(NoRoomError, match="row of lists") as refusal:
        list(blocks(content, 4 * MB, text_field="text.f"))
    assert len(as_documents(blocks(content, refusal.value.need, text_field="text.f"))) == 501
