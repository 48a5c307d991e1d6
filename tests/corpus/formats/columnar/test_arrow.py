"""Arrow's streams and files: their variants, damage, and batches that are too large."""

import io
import tracemalloc

import pyarrow as pa
import pytest

from columnar_files import ARROW_WRITERS, as_arrow, texts_within
from reading import context, read
from tallyvec import InputError
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.columnar.arrow import ARROW
from tallyvec.errors import ReaderMemoryError
from tallyvec.sizes import MB


@pytest.mark.parametrize("writer", ARROW_WRITERS)
def test_an_empty_table_and_joined_files(writer):
    table = pa.table({"text": ["a", "b", "c"]})
    assert read("a", ARROW_WRITERS[writer](table[:0])) == []
    if "stream" in writer:
        assert read("a", 2 * ARROW_WRITERS[writer](table)) == list("abcabc")
    else:
        with pytest.raises(InputError, match="joined by cat"):
            read("a", 2 * ARROW_WRITERS[writer](table))


def message_ends(stream):
    source = pa.BufferReader(stream)
    return [source.tell() for _ in pa.ipc.MessageReader.open_stream(source)]


@pytest.mark.parametrize("legacy", [False, True])
def test_a_stream_needs_no_end_mark(legacy):
    content = as_arrow(pa.table({"text": ["a", "b", "c"]}), use_legacy_format=legacy)
    assert [read("a.arrow", content[:end]) for end in message_ends(content)] == [[], ["a", "b"], ["a", "b", "c"]]


def test_older_formats_and_prose():
    assert read("a.arrow", as_arrow(pa.table({"text": ["a"]}), use_legacy_format=True)) == ["a"]
    with pytest.raises(InputError, match="Feather 1"):
        read("a.feather", b"FEA1\0\0\0\0")
    assert read("a", "ARROW1 is its mark") == ["ARROW1 is its mark"]


@pytest.mark.parametrize("writer", ARROW_WRITERS)
def test_a_cut_is_refused_and_a_changed_byte_never_crashes(writer):
    content = ARROW_WRITERS[writer](pa.table({"text": [["a", "b"], ["c"]]}))
    ends = message_ends(content) if "stream" in writer else []
    for at in range(0, len(content), 2):
        if at not in ends:
            with pytest.raises(InputError):
                texts_within(content[:at])
        try:
            texts_within(content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :])
        except InputError as error:
            assert str(error).startswith("a")


@pytest.mark.parametrize("writer", ARROW_WRITERS)
def test_a_refusal_names_enough_memory_for_the_largest_batch(writer):
    texts = [
        letter * size for letter, size in zip("abcde", [1, 20_000, 1, 90_000, 30_000], strict=True) for _ in range(10)
    ]
    content = ARROW_WRITERS[writer](pa.table({"text": texts}), rows=10)
    with pytest.raises(ReaderMemoryError, match="Arrow batch of 900") as refusal:
        texts_within(content, MB)
    assert texts_within(content, refusal.value.need) == texts


@pytest.mark.parametrize("writer", ARROW_WRITERS)
def test_a_refusal_names_enough_memory_for_a_dictionary_of_texts(writer):
    texts = [f"{number}".ljust(1000, "x") for number in range(2000)]
    content = ARROW_WRITERS[writer](pa.table({"text": pa.array(texts).dictionary_encode()}), rows=100)
    with pytest.raises(ReaderMemoryError) as refusal:
        texts_within(content, MB, max_record_size=2000)
    assert texts_within(content, refusal.value.need, max_record_size=2000) == texts


def test_the_batches_of_a_stream_are_held_once_and_one_at_a_time():
    content = as_arrow(pa.table({"text": pa.repeat("a" * 100_000, 600)}), rows=300)
    tracemalloc.start()
    texts = sum(len(batch.texts) for batch in ARROW.read(Stream("a", io.BytesIO(content)), context()))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert texts == 600
    assert peak < 50 * MB


def test_a_dictionary_that_grows_counts_toward_the_memory():
    words = pa.array([f"{number}".ljust(20_000, "x") for number in range(60)])
    chunks = [pa.DictionaryArray.from_arrays([number], words[: number + 1]) for number in range(60)]
    content = as_arrow(pa.table({"text": pa.chunked_array(chunks)}), emit_dictionary_deltas=True)
    with pytest.raises(ReaderMemoryError):
        texts_within(content, MB)
    assert texts_within(content, 3 * MB) == words.to_pylist()
