"""Parquet is read within a task's room, however its rows are spread over pages."""

import datetime
import io
import re
import struct
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import COMMAND, constants
from tallyvec import ConfigError, InputError
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.columnar.parquet import read_parquet
from tallyvec.corpus.formats.columnar.parquet_pages import longest_value, pages_of
from tallyvec.corpus.formats.text.plain import documents
from tallyvec.corpus.memory_limit import NoRoomError
from tallyvec.sizes import GB, MB

SETTINGS = CorpusConfig(paths="a")
SHORT = [f"row {number}" for number in range(3000)]


def parquet(texts, kind=None, nullable=True, **options):
    schema = pa.schema([("meta", pa.struct([("text", pa.int8()), ("b", pa.int8())])), ("text", kind or pa.string())])
    schema = schema.set(1, schema.field(1).with_nullable(nullable))
    out = io.BytesIO()
    pq.write_table(pa.table({"meta": [None] * len(texts), "text": texts}, schema), out, **options)
    return out.getvalue()


def read(content, room=GB):
    return read_parquet(io.BytesIO(content), SETTINGS, Faults("a.parquet", None), room)


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize("nullable", [False, True])
def test_pages_and_their_longest_value_are_known(compression, version, use_dictionary, nullable):
    texts = [*SHORT[:99], "x" * 777, None if nullable else ""]
    options = {"compression": compression, "data_page_version": version, "use_dictionary": use_dictionary}
    file = io.BytesIO(parquet(texts, nullable=nullable, **options))
    chunk = pq.read_metadata(file).row_group(0).column(2)
    pages = list(pages_of(file, chunk))
    assert sum(page.rows for page in pages) == len(texts)
    assert longest_value(file, pages[0], chunk.compression, nullable) == 777
    assert b"".join(read(file.getvalue())) == documents([text for text in texts if text])


def with_the_older_lz4(values, frames):
    """pyarrow cannot write it. So an uncompressed page is packed in place, and the codec's number is changed."""
    out = io.BytesIO()
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False, "store_schema": False}
    pq.write_table(pa.table({"text": values}), out, data_page_version="1.0", **options)
    [page] = pages_of(out, pq.read_metadata(out).row_group(0).column(0))
    content = out.getvalue()
    data = content[page.start : page.start + page.size]
    packed = pa.compress(data, "lz4_raw", asbytes=True)
    if frames:
        step = -(-len(data) // frames)
        parts = [data[at : at + step] for at in range(0, len(data), step)]
        blocks = [(len(part), pa.compress(part, "lz4_raw", asbytes=True)) for part in parts]
        packed = b"".join(struct.pack(">II", size, len(block)) + block for size, block in blocks)

    def field(size):  # Thrift's, for a number of two bytes
        assert 64 <= size < 8192
        return bytes([0x15, 2 * size & 0x7F | 0x80, 2 * size >> 7])

    header = content[: page.start].replace(2 * field(page.size), field(page.size) + field(len(packed)))
    footer, changes = re.subn(rb"(text|element)\x15\x00\x16", b"\\1\x15\x0a\x16", content[page.start + page.size :])
    assert changes == 1
    return header + packed.ljust(page.size, b"\0") + footer


@pytest.mark.parametrize("frames", [0, 1, 3], ids=["bare", "as Hadoop frames it", "several frames"])
@pytest.mark.parametrize("in_lists", [False, True])
def test_the_older_lz4_is_read(frames, in_lists):
    texts = [f"the same long start of row {number}" for number in range(100)]
    content = with_the_older_lz4([text.split() for text in texts] if in_lists else texts, frames)
    assert b"".join(read(content)) == documents(texts)


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_dates_keep_their_year(project, store_schema):
    dates = [datetime.datetime(year, 3, 4, 5) for year in (1600, 1969, 2400)]
    table = pa.table({"text": ["a b", "c d", "e f"], "date": dates})
    path = project.write("corpus/a.parquet", b"")
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    project.run({"slices.by": "date"}, until="slicecounts")
    assert list(project.open().slices) == [date.isoformat() for date in dates]


def long_rows(count=40):
    return [f"{number} " + "long " * 50_000 for number in range(count)]


LAYOUTS = {
    "one page": (SHORT + long_rows(), {"use_dictionary": False}),
    "a repeated entry": (SHORT + long_rows(1) * 200, {}),
    "categorical": (SHORT + long_rows(1) * 200, {"kind": pa.dictionary(pa.int32(), pa.string())}),
    "shared prefixes": (
        SHORT + long_rows(1) * 200,
        {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_long_rows_after_short_ones_are_read_a_few_at_a_time(layout):
    texts, options = LAYOUTS[layout]
    content = parquet(texts, **options)
    before = pa.total_allocated_bytes()
    blocks = []
    for block in read(content, room=16 * MB):
        assert pa.total_allocated_bytes() - before < 16 * MB
        assert len(block) < 2 * MB
        blocks.append(block)
    assert b"".join(blocks) == documents(texts)


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_a_page_that_cannot_fit_is_refused_with_a_room_that_does(use_dictionary):
    content = parquet(SHORT + long_rows(), use_dictionary=use_dictionary)
    with pytest.raises(NoRoomError) as refusal:
        list(read(content, room=5 * MB))
    assert b"".join(read(content, refusal.value.need)) == documents(SHORT + long_rows())


def test_one_giant_row_among_short_ones_is_foreseen():
    with pytest.raises(NoRoomError):
        list(read(parquet([*SHORT, "long " * 2_000_000], use_dictionary=False), room=16 * MB))


def test_no_changed_byte_or_cut_gives_other_text_where_pages_have_checksums():
    texts = ["one two", "three", None, "four five", "six"]
    out = io.BytesIO()
    pq.write_table(pa.table({"text": texts}), out, row_group_size=3, write_page_checksum=True, store_schema=False)
    content = out.getvalue()

    def is_misread(damaged):
        try:
            return b"".join(read(damaged)) != documents([text for text in texts if text])
        except InputError:
            return False

    def changed(at, mask):
        return content[:at] + bytes([content[at] ^ mask]) + content[at + 1 :]

    assert not is_misread(content)
    assert [at for at in range(len(content)) if is_misread(content[:at])] == []
    assert [(at, mask) for at in range(len(content)) for mask in (1, 2, 0xFF) if is_misread(changed(at, mask))] == []


@pytest.mark.parametrize("shard_size", ["1MB", "1GB"])
def test_fewer_tasks_run_at_once_for_a_large_page_and_then_it_is_refused(project, shard_size):
    project.write("corpus/a.parquet", parquet(SHORT + long_rows(), use_dictionary=False, compression="none"))
    project.write("corpus/0.txt", "first")
    project.settings |= {"corpus.shard_size": shard_size, "corpus.max_record_size": "300KB"}
    with constants({"corpus.formats.columnar.parquet_batches._PAGE_WEIGHT": 60}):  # as if its page took 600 MB
        with pytest.raises(ConfigError, match=r"a\.parquet, row 1: a Parquet page of 10 MB.*compute\.memory") as error:
            project.count({"compute.memory": "1GB"})
        model = project.count({"compute.memory": re.search(r"would do is (\w+)", str(error.value))[1]})
    assert model.summary["documents"] == len(SHORT) + 41
    assert model.words[0] == "long"
    assert model.word_counts[0] == 40 * 50_000


# A child inherits its parent's peak, so a small process starts the run and reports.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
def test_a_page_of_400_mb_is_read_within_900(project):
    short = pa.array(f"row {number}" for number in range(600_000))
    long = pa.array(f"{number} word".ljust(4 * MB) for number in range(100))
    pq.write_table(pa.table({"text": pa.concat_arrays([short, long])}), project.folder / "a.parquet")
    project.config({"corpus.paths": "a.parquet", "compute.memory": "900MB", "vocab.min_count": 50})
    command = [sys.executable, "-c", MEASURE, *COMMAND, "run", "--until", "vocab"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.split()[-1]) < 900 * MB
    assert project.open().word_counts.tolist() == [600_000, 100]
