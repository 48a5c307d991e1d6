"""One large compressed file: shared among the workers where it can be, and never begun again from nothing."""

import bz2
import functools
import gzip
import io
import itertools
import json
import lzma
import shutil
import subprocess
import tarfile
import threading
import zipfile
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import constants, counted, dying_at, temporary_project, topic_corpus
from reading import as_documents, read
from tallyvec import ConfigError, InputError, TallyvecWarning
from tallyvec.api.planning import plan
from tallyvec.config.file import load_config
from tallyvec.corpus.containers.zstd_window import zstd
from tallyvec.corpus.files.access import list_corpus
from tallyvec.corpus.formats.bad_records import Notes
from tallyvec.corpus.reading.frames import Cutter, encoded, parsed
from tallyvec.corpus.reading.layouts import layout_of
from tallyvec.corpus.reading.shard_text import Reader
from tallyvec.corpus.reading.shards import Sizes, cut_into_shards
from tallyvec.engine.progress.display import Lines, Progress, Volume
from tallyvec.stages.tokenize import unpacking
from tallyvec.stages.tokenize.tasks import Split, SplitPiece

LINES = topic_corpus(lines=60).splitlines()
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}
WIKI_HEAD = '<mediawiki><siteinfo><namespaces><namespace key="14">Luokka</namespace></namespaces></siteinfo>\n'
PAGE = "<page><title>T</title><ns>0</ns><revision><text>{} [[Luokka:Myllyt]]</text></revision></page>\n"
WET_RECORD = "WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: {}\r\n\r\n{}\r\n\r\n"


def sentence(line):
    return "".join(f"{number}\t{word}" + "\t_" * 8 + "\n" for number, word in enumerate(line.split(), 1)) + "\n"


FILES = {
    "a.jsonl": "".join(json.dumps({"text": line}) + "\r\n" for line in LINES),
    "a.xml": WIKI_HEAD + "".join(map(PAGE.format, LINES)) + "</mediawiki>\n",
    "wiki_00": "".join(f'<doc id="1" url="u" title="T">\n{line}\n</doc>\n' for line in LINES),
    "a.conllu": "".join(map(sentence, LINES)),
    "a.wet": "".join(WET_RECORD.format(len(line), line) for line in LINES),
    "a.json": json.dumps([{"text": line} for line in LINES], indent=1),
    "a.csv": "id,text\n" + "".join(f"1,{line}\n" for line in LINES),
}


def in_streams(content, suffix, size):
    content = content.encode() if isinstance(content, str) else content
    return b"".join(PACKERS[suffix](content[at : at + size]) for at in range(0, len(content), size))


def shards_of(project, size):
    config = load_config(project.config())
    reader = Reader(config.corpus, "words", {})
    files = list_corpus(config).files
    return reader, cut_into_shards(files, Sizes(size, size), lambda file: layout_of(file, reader, 1 << 20))


def text_of(reader, shard):
    """By way of its pieces, if it is a stream."""
    if shard.kind != "stream":
        return list(reader.read(shard, Notes()))
    [file] = shard.files
    with reader.opened(shard, Notes()) as (_, members):
        frames = list(Cutter(reader, file, Notes(), shard.piece_bytes).frames(members))
    pieces = unpacking._pieces(frames)
    stored = (io.BytesIO(b"".join(b"".join(encoded(frame)) for frame in piece)) for piece in pieces)
    return [block for piece in stored for block in parsed(piece, reader, file, Notes())]


def documents_in_shards(project, size):
    reader, shards = shards_of(project, size)
    return as_documents(block for shard in shards for block in text_of(reader, shard))


@given(
    st.sampled_from(list(FILES)),
    st.sampled_from([None, *PACKERS]),
    st.sampled_from([70, 333, 1500, 10**6]),
    st.integers(200, 3000),
)
def test_any_format_in_any_streams_gives_its_documents_in_any_shards(name, suffix, stream_bytes, shard_bytes):
    with temporary_project() as project:
        content = in_streams(FILES[name], suffix, stream_bytes) if suffix else FILES[name]
        project.write(f"corpus/{name}.{suffix}" if suffix else f"corpus/{name}", content)
        assert documents_in_shards(project, shard_bytes) == LINES


@pytest.mark.parametrize("suffix", PACKERS)
def test_several_streams_are_shared_and_one_is_not(project, suffix):
    project.write(f"corpus/a.xml.{suffix}", in_streams(FILES["a.xml"], suffix, 500))
    reader, shards = shards_of(project, 2000)
    assert sum(bool(as_documents(reader.read(shard, Notes()))) for shard in shards) >= 4
    project.write(f"corpus/a.xml.{suffix}", in_streams(FILES["a.xml"], suffix, 10**6))
    assert [shard.kind for shard in shards_of(project, 500)[1]] == ["stream"]


def test_common_crawl_is_shared_at_its_members_and_never_inside_a_record(project):
    quoting = f"before\r\n\r\n{WET_RECORD.format(5, 'inner')}after"
    bodies = [*LINES[:20], quoting] * 3
    records = (WET_RECORD.format(len(body), body).encode() for body in bodies)
    project.write("corpus/a.warc.wet.gz", b"".join(map(gzip.compress, records)))
    assert {shard.kind for shard in shards_of(project, 100)[1]} == {"span"}
    assert documents_in_shards(project, 100) == [" ".join(body.split()) for body in bodies]


@pytest.mark.skipif(not shutil.which("xz"), reason="Python cannot write several blocks")
def test_the_blocks_of_one_xz_stream_are_shared(project):
    blocks = subprocess.check_output(["xz", "--block-size=400"], input=FILES["a.jsonl"].encode())
    project.write("corpus/a.jsonl.xz", blocks + bytes(8) + blocks)
    assert {shard.kind for shard in shards_of(project, 900)[1]} == {"span"}
    assert documents_in_shards(project, 900) == LINES * 2


def test_a_zips_members_are_shared_and_a_large_one_is_a_stream(project):
    with zipfile.ZipFile(project.write("corpus/a.zip", b""), "w") as archive:
        archive.writestr("folder/", "")
        for number, line in enumerate(LINES):
            archive.writestr(f"{number}.html", f"<p>{line}</p>")
        archive.writestr("large.jsonl", FILES["a.jsonl"])
    kinds = [shard.kind for shard in shards_of(project, 500)[1]]
    assert kinds.count("entries") > 3 and kinds[-1] == "stream"
    assert documents_in_shards(project, 500) == LINES * 2


def test_a_tar_of_small_and_large_files_in_any_encoding(project):
    files = {"a.html": b"<p>first</p>", "b.xml": FILES["a.xml"].encode("utf-16"), "c.csv": FILES["a.csv"].encode()}
    with tarfile.open(project.write("corpus/a.tar.gz", b""), "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    assert documents_in_shards(project, 300) == ["first", *LINES, *LINES]


@pytest.mark.parametrize("suffix", PACKERS)
def test_no_flipped_byte_in_a_shared_file_goes_unseen(project, suffix):
    content = in_streams("\n".join(LINES[:12]), suffix, 150)
    project.settings |= {"corpus.encoding": "utf-8", "corpus.format": "text"}
    expected = read("a", "\n".join(LINES[:12]))
    refused = 0
    for at in range(0, len(content), 5):
        project.write(f"corpus/a.{suffix}", content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            assert documents_in_shards(project, 400) == expected
        except InputError as error:
            assert f"a.{suffix}" in str(error)
            refused += 1
    assert refused > len(content) / 10


@pytest.mark.parametrize("stream_bytes", [200, 10**6])
def test_a_bad_record_has_its_line_in_the_whole_file(project, stream_bytes):
    project.write("corpus/a.jsonl.gz", in_streams(FILES["a.jsonl"] + "broken\n" + FILES["a.jsonl"], "gz", stream_bytes))
    with pytest.raises(InputError, match=r"a\.jsonl\.gz, line 61:"):
        documents_in_shards(project, 300)


@pytest.mark.parametrize("stream_bytes", [300, 10**6])
def test_a_run_that_is_stopped_again_and_again_keeps_what_it_finished(project, stream_bytes):
    text = topic_corpus(lines=200)
    project.write("plain.txt", text)
    clean = counted(project.count({"corpus.paths": "plain.txt", "output": "clean"}))
    project.write("corpus/a.txt.bz2", in_streams(text, "bz2", stream_bytes))
    project.settings |= {"corpus.shard_size": 600}
    receipts = []
    for attempt in itertools.count():
        assert attempt < 50
        started = len(receipts)

        def after_three_shards(_, key, started=started):
            is_receipt = key.startswith("tokenize") and key.endswith(".done.json") and "/done/" in key
            if is_receipt and len(receipts) < started + 3:
                return receipts.append(key)
            return is_receipt

        with dying_at(after_three_shards):
            assert counted(project.count()) == clean
            break
    assert attempt >= 3
    assert len(receipts) - len(set(receipts)) <= 1  # the unpacking's own, at most
    assert not project.stored("*/*/scratch/**/*")


def test_tokenizing_begins_while_a_stream_is_unpacked(project):
    project.write("corpus/a.jsonl.gz", gzip.compress(FILES["a.jsonl"].encode() * 9))
    has_begun = threading.Event()
    store, split = unpacking._store, SplitPiece.run
    waits = []

    def store_slowly(*arguments):
        waits.append(len(waits) < 2 or has_begun.wait(30))
        return store(*arguments)

    with (
        mock.patch.object(unpacking, "_store", store_slowly),
        mock.patch.object(SplitPiece, "run", functools.wraps(split)(lambda *args: has_begun.set() or split(*args))),
    ):
        model = project.run({"corpus.shard_size": 1000, "compute.workers": 2}, until="tokenize")
    assert len(waits) > 5 and all(waits)
    assert model.summary["documents"] == 9 * len(LINES)


def test_a_piece_that_comes_out_otherwise_is_tokenized_again(project):
    project.write("corpus/a.jsonl.gz", gzip.compress(FILES["a.jsonl"].encode()))
    project.settings |= {"corpus.shard_size": 400, "compute.workers": 1}
    clean = counted(project.count({"output": "clean"}))
    with dying_at(lambda _, key: "-4-" in key):
        project.count()
    planned = plan(load_config(project.config()), "tokenize")["stages"][0]
    assert planned["reused"] < planned["tasks"]
    shutil.rmtree(next(project.output.glob("tokenize/*/scratch")))
    with mock.patch.object(unpacking, "Cutter", lambda *args: Cutter(*args[:-1], piece_bytes=900)):
        assert counted(project.count()) == clean


def test_skips_are_counted_over_the_pieces(project):
    project.write("corpus/a.jsonl.gz", gzip.compress((FILES["a.jsonl"] + "broken\n").encode() * 3))
    with pytest.warns(TallyvecWarning, match=r"(?s)Skipped 3 bad.*line 61:.*line 122:.*line 183:"):
        project.count({"corpus.shard_size": 500, "corpus.on_bad_record": "skip"})


def long_window(content):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(content) + packer.flush()


def test_a_long_zstd_window_takes_only_what_it_fills(project):
    project.write("corpus/a.jsonl.zst", long_window(FILES["a.jsonl"].encode()))
    assert project.count({"compute.memory": "500MB"}).summary["documents"] == len(LINES)


@pytest.mark.slow
def test_a_long_zstd_window_counts_toward_the_limit(project):
    record = json.dumps({"text": "a b", "padding": "x" * 100_000}).encode() + b"\n"
    project.write("corpus/a.jsonl.zst", long_window(record * 2500))
    project.settings |= {"corpus.shard_size": 10_000_000, "compute.workers": 2}
    with pytest.raises(
        ConfigError, match=r"a\.jsonl\.zst: its zstd window of 2\.15 GB.*would do is (2\d+)MB"
    ) as refusal:
        project.count({"compute.memory": "500MB"})
    enough = str(refusal.value).partition("would do is ")[2].partition(".")[0]
    assert project.count({"compute.memory": enough}).summary["documents"] == 2500


def test_progress_is_in_bytes_and_moves_within_a_task(project):
    project.write("corpus/a.txt", "a b\n" * 1000)
    seen = []
    has_moved = threading.Event()
    split = Split.run

    def update(_self, _node, _done, _total, _computed, _note, volume):
        seen.append(volume)
        if volume == Volume(4000, 1000, 0):
            has_moved.set()

    def slow(task, context):
        context.tell_share(0.25)
        has_moved.wait(30)
        return split(task, context)

    with (
        constants({"engine.progress.running_tasks.WORD_SECONDS": 0}),
        mock.patch.object(Progress, "update", update),
        mock.patch.object(Split, "run", functools.wraps(split)(slow)),
    ):
        project.run(until="tokenize")
    assert has_moved.is_set() and seen[-1] == Volume(4000, 4000, 0)


def test_the_time_left_goes_by_this_runs_bytes(capsys):
    lines = Lines()
    with mock.patch("time.monotonic", return_value=100):
        lines.update("tokenize", 5, 10, 0, "", Volume(90_000_000, 20_000_000, 20_000_000))
    with mock.patch("time.monotonic", return_value=110):
        lines.update("tokenize", 5, 10, 0, "", Volume(90_000_000, 30_000_000, 20_000_000))
    assert capsys.readouterr().err == "tokenize 5/10 tasks, 30 MB of 90 MB read, 1 MB/s, 0:01:00 left\n"


def test_an_archive_leaves_out_what_a_folder_would(project):
    with zipfile.ZipFile(project.write("corpus/a.zip", b""), "w") as archive:
        archive.writestr("ds/guide.pdf", "%PDF-1.4")
        archive.writestr("ds/README.md", "about it")
        archive.writestr("ds/dataset_info.json", "{}")
        archive.writestr("ds/part-00000.jsonl", '{"text": "a b"}')
        archive.writestr("ds/test.jsonl", '{"text": "c d"}')
    with pytest.raises(InputError, match=r"guide\.pdf is a binary file.*corpus\.exclude"):
        project.count()
    for exclude, words in ((["*.pdf"], "abcd"), (["*.pdf", "test*"], "ab")):
        with pytest.warns(TallyvecWarning, match=r"a\.zip holds a dataset's metadata"):
            assert set(project.count({"corpus.exclude": exclude}).words) == set(words)
