"""Parquet is read within a task's memory, however its rows are spread over pages."""

import datetime
import io
import re
import struct
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from columnar_files import as_parquet, texts_within
from helpers import COMMAND
from reading import records
from tallyvec import ConfigError, InputError
from tallyvec.corpus.formats.columnar import parquet_memory
from tallyvec.corpus.formats.columnar.parquet import PARQUET
from tallyvec.corpus.formats.columnar.parquet_pages import ChunkPages
from tallyvec.errors import ReaderMemoryError
from tallyvec.sizes import MB

SHORT = [f"row {number}" for number in range(3000)]
LONG = [f"{number} " + "long " * 20_000 for number in range(40)]


def parquet(texts, kind=None, nullable=True, **options):
    """Return a file whose text follows a struct that has a field of the same name."""
    meta = pa.field("meta", pa.struct([("text", pa.int8()), ("b", pa.int8())]))
    schema = pa.schema([meta, pa.field("text", kind or pa.string(), nullable)])
    return as_parquet(pa.table({"meta": [None] * len(texts), "text": texts}, schema), **options)


def last_column(content):
    file = io.BytesIO(content)
    metadata = pq.read_metadata(file)
    column = metadata.num_columns - 1
    return ChunkPages(file, metadata.row_group(0).column(column), metadata.schema.column(column))


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize("nullable", [False, True])
def test_pages_and_their_longest_value_are_known(compression, version, use_dictionary, nullable):
    texts = [*SHORT[:99], "x" * 777, None if nullable else ""]
    options = {"compression": compression, "data_page_version": version, "use_dictionary": use_dictionary}
    content = parquet(texts, nullable=nullable, **options)
    pages = last_column(content)
    assert sum(page.values for page in pages if not page.is_dictionary) == len(texts)
    assert pages.longest_value(next(iter(pages))) == 777
    assert texts_within(content) == texts[:-1]


def with_the_older_lz4(values, frames):
    """pyarrow cannot write this codec. So compress a page in place, and change the codec's number in the footer."""
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False, "store_schema": False}
    content = as_parquet(pa.table({"text": values}), data_page_version="1.0", **options)
    [page] = last_column(content)
    data = content[page.start : page.start + page.size]
    packed = pa.compress(data, "lz4_raw", asbytes=True)
    if frames:
        step = -(-len(data) // frames)
        parts = [data[at : at + step] for at in range(0, len(data), step)]
        blocks = [(len(part), pa.compress(part, "lz4_raw", asbytes=True)) for part in parts]
        packed = b"".join(struct.pack(">II", size, len(block)) + block for size, block in blocks)

    def field(size):  # a Thrift field that holds a number of two bytes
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
    assert texts_within(content) == texts


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_dates_keep_their_year(store_schema):
    dates = [datetime.datetime(year, 3, 4, 5) for year in (1600, 1969, 2400)]
    table = pa.table({"text": ["a", "b", "c"], "date": dates})
    content = as_parquet(table, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert [label for *_, label in records("a", content, fields=("date",))] == [date.isoformat() for date in dates]


LAYOUTS = {
    "one page": (SHORT + LONG, {"use_dictionary": False}),
    "a repeated entry": (SHORT + LONG[:1] * 100, {}),
    "categorical": (SHORT + LONG[:1] * 100, {"kind": pa.dictionary(pa.int32(), pa.string())}),
    "shared prefixes": (
        SHORT + LONG[:1] * 100,
        {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_long_rows_after_short_ones_are_read_a_few_at_a_time(layout):
    """This fails if pyarrow's reader stops heeding `set_batch_size` between batches, which it does not document."""
    texts, options = LAYOUTS[layout]
    assert texts_within(parquet(texts, **options), 6 * MB) == texts


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (SHORT + LONG, {"use_dictionary": False}, "page of 4"),
        (SHORT + LONG, {}, "page of 4"),
        ([*SHORT, "long " * 200_000], {"use_dictionary": False}, "page of 1"),
        ([["a"], ["b" * 10_000] * 300], {}, "row of lists"),
        ([["a"], ["b" * 10_000] * 300], {"use_dictionary": False, "write_batch_size": 1, "data_page_size": 1}, "row"),
    ],
    ids=["page", "dictionary", "one giant row", "lists", "lists over many pages"],
)
def test_what_cannot_fit_is_refused_with_the_memory_that_would_do(values, options, cause):
    content = as_parquet(pa.table({"text": values}), **options)
    with pytest.raises(ReaderMemoryError, match=f"a Parquet {cause}") as refusal:
        texts_within(content, 3 * MB)
    expected = [value if isinstance(value, str) else " ".join(value) for value in values]
    assert texts_within(content, refusal.value.need) == expected


def test_no_changed_byte_or_cut_gives_other_text_where_pages_have_checksums():
    texts = ["one two", "three", None, "four five", "six"]
    content = as_parquet(pa.table({"text": texts}), row_group_size=3, write_page_checksum=True, store_schema=False)

    def is_misread(damaged):
        try:
            return texts_within(damaged, form=PARQUET) != list(filter(None, texts))
        except InputError:
            return False

    def changed(at, mask):
        return content[:at] + bytes([content[at] ^ mask]) + content[at + 1 :]

    assert not is_misread(content)
    assert [at for at in range(len(content)) if is_misread(content[:at])] == []
    assert [(at, mask) for at in range(len(content)) for mask in (1, 2, 0xFF) if is_misread(changed(at, mask))] == []


@pytest.mark.parametrize("shard_size", ["1MB", "1GB"])
def test_fewer_tasks_run_at_once_for_a_large_page_and_then_it_is_refused(project, monkeypatch, shard_size):
    project.write("corpus/a.parquet", parquet(SHORT + LONG, use_dictionary=False, compression="none"))
    project.write("corpus/0.txt", "first")
    project.settings |= {"corpus.shard_size": shard_size, "corpus.max_record_size": "300KB"}
    monkeypatch.setattr(parquet_memory, "PAGE_WEIGHT", 150)  # as if its page took 600 MB
    with pytest.raises(ConfigError, match=r"a\.parquet, row 1: a Parquet page of 4.*compute\.memory") as error:
        project.run({"compute.memory": "1GB"}, until="vocab")
    model = project.run({"compute.memory": re.search(r"would do is ([\d.]+\w+)", str(error.value))[1]}, until="vocab")
    assert model.summary["documents"] == len(SHORT) + 41
    assert model.words[0] == "long"
    assert model.word_counts[0] == 40 * 20_000


# A child inherits its parent's peak, so a small process starts the run and reports.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
def test_a_page_of_240_mb_is_read_within_760(project):
    short = pa.repeat("row", 19_900)  # pyarrow ends a page at 20,000 rows, and the long ones must share it
    long = pa.array(f"{number} word".ljust(4 * MB) for number in range(60))
    pq.write_table(
        pa.table({"text": pa.concat_arrays([short, long])}), project.folder / "a.parquet", use_dictionary=False
    )
    project.config({"corpus.paths": "a.parquet", "compute.memory": "760MB", "vocab.min_count": 20})
    command = [sys.executable, "-c", MEASURE, *COMMAND, "run", "--until", "vocab"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.split()[-1]) < 760 * MB
    assert project.open().word_counts.tolist() == [19_900, 60]
