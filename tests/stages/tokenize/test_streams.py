"""A stream is tokenized while it is unpacked, in pieces that never pile up on disk and survive an interruption."""

import bz2
import contextlib
import functools
import gzip
import itertools
import json
import os
import shutil
import threading
from unittest import mock

import pytest

from helpers import counted, dying_at, temporary_project, topic_corpus
from tallyvec import ConfigError, TallyvecWarning
from tallyvec.api.planning import plan
from tallyvec.config.file import load_config
from tallyvec.corpus.containers.decompression import zstd
from tallyvec.corpus.reading.pieces import PieceCutter
from tallyvec.stages.tokenize import unpacking
from tallyvec.stages.tokenize.tasks import TokenizePiece

TEXT = topic_corpus(lines=240)
LINES = topic_corpus(lines=60).splitlines()
JSONL = "".join(json.dumps({"text": line}) + "\r\n" for line in LINES)
PIECE_BYTES = 500  # for about 20 pieces
SLOW_TOKENIZER = "import time\n\ndef split(line):\n    time.sleep(0.001)\n    return line.split()\n"


@pytest.fixture(scope="module")
def expected():
    with temporary_project() as project:
        project.write("corpus/a.txt", TEXT)
        return counted(project.count())


def write_streams(project, streams=1):
    lines = TEXT.splitlines(keepends=True)
    for number in range(streams):
        project.write(f"corpus/{number}.txt.gz", gzip.compress("".join(lines[number::streams]).encode()))
    project.write("slowly.py", SLOW_TOKENIZER)
    project.settings |= {"corpus.shard_size": PIECE_BYTES, "tokenize.tokenizer": "slowly:split"}


@contextlib.contextmanager
def pieces_on_disk(project):
    """Yield a list that gets the number of stored pieces every few milliseconds."""
    numbers, has_ended = [], threading.Event()

    def watch():
        while not has_ended.wait(0.004):
            for folder in project.output.glob("tokenize/*"):
                with contextlib.suppress(FileNotFoundError):
                    pieces = list((folder / "scratch/pieces").iterdir())
                    numbers.append(sum(bool(os.listdir(piece)) for piece in pieces))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield numbers
    finally:
        has_ended.set()
        watcher.join()


@pytest.mark.parametrize(
    ("compute", "slots", "streams"),
    [
        ({"workers": 4, "memory": "420MB"}, 1, 2),
        ({"workers": 2}, 2, 2),
        ({"workers": 2}, 2, 1),
        pytest.param({"workers": 2, "scheduler": "processes"}, 2, 1, marks=pytest.mark.slow),
    ],
)
def test_the_pieces_on_disk_are_as_few_as_planned(project, expected, compute, slots, streams):
    write_streams(project, streams)
    changes = {"compute": compute}
    planned = plan(load_config(project.config(changes)), "tokenize")["stages"][0]
    with pieces_on_disk(project) as numbers:
        project.run(changes, until="tokenize")
    most = 2 * slots + min(slots, streams)
    assert (planned["at_once"], planned["scratch"]) == (slots, most * PIECE_BYTES)
    assert 2 * slots <= max(numbers) <= most
    assert project.computed["tokenize"] == project.tasks["tokenize"] > 15
    assert counted(project.count()) == expected
    assert "tokenize" not in project.computed


@pytest.mark.slow
def test_one_thread_is_enough_for_a_cluster_that_was_planned_for_four(project, expected):
    from distributed import Client, LocalCluster

    write_streams(project)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="1GB", **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
        pieces_on_disk(project) as numbers,
    ):
        project.run({"compute.workers": 4}, until="tokenize", client=client)
    assert 8 <= max(numbers) <= 9
    assert counted(project.count()) == expected


def test_pieces_that_the_unpacker_tokenized_survive_an_interruption(project, expected):
    write_streams(project)
    project.settings |= {"compute.workers": 1}
    with dying_at(lambda _, key: key.endswith("ready-12/after.state.json")):
        project.count()
    kept = {path: path.stat().st_mtime_ns for path in project.stored("tokenize/*/done/*")}
    assert len(kept) == 13 - 2  # the first two were left for other tasks
    assert counted(project.count()) == expected
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


@pytest.mark.parametrize("workers", [1, 2])
def test_an_unpacker_that_is_tried_again_stores_no_piece_twice(project, expected, workers):
    write_streams(project)
    store, stored = unpacking._store, []

    def store_or_fail(context, piece, array):
        stored.append(array is not None)
        if len(stored) == 12:
            raise ConnectionResetError
        return store(context, piece, array)

    with mock.patch.object(unpacking, "_store", store_or_fail):
        assert counted(project.count({"compute.workers": workers})) == expected
    assert stored[:24] == [True] * 12 + [False] * 11 + [True]


@pytest.mark.parametrize("stream_bytes", [300, 10**6])
def test_a_run_that_is_stopped_again_and_again_keeps_what_it_finished(project, stream_bytes):
    text = topic_corpus(lines=140)
    project.write("plain.txt", text)
    clean = counted(project.count({"corpus.paths": "plain.txt", "output": "clean"}))
    starts = range(0, len(text), stream_bytes)
    project.write("corpus/a.txt.bz2", b"".join(bz2.compress(text[at : at + stream_bytes].encode()) for at in starts))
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
    project.write("corpus/a.jsonl.gz", gzip.compress(JSONL.encode() * 3))
    has_begun = threading.Event()
    store, split = unpacking._store, TokenizePiece.run
    waits = []

    def store_slowly(*arguments):
        waits.append(len(waits) < 2 or has_begun.wait(30))
        return store(*arguments)

    with (
        mock.patch.object(unpacking, "_store", store_slowly),
        mock.patch.object(TokenizePiece, "run", functools.wraps(split)(lambda *args: has_begun.set() or split(*args))),
    ):
        model = project.run({"corpus.shard_size": 1000, "compute.workers": 2}, until="tokenize")
    assert len(waits) > 5 and all(waits)
    assert model.summary["documents"] == 3 * len(LINES)


def test_a_piece_that_is_cut_differently_is_tokenized_again(project):
    project.write("corpus/a.jsonl.gz", gzip.compress(JSONL.encode()))
    project.settings |= {"corpus.shard_size": 400, "compute.workers": 1}
    clean = counted(project.count({"output": "clean"}))
    with dying_at(lambda _, key: "-4-" in key):
        project.count()
    planned = plan(load_config(project.config()), "tokenize")["stages"][0]
    assert planned["reused"] < planned["tasks"]
    shutil.rmtree(next(project.output.glob("tokenize/*/scratch")))
    with mock.patch.object(unpacking, "PieceCutter", lambda *args: PieceCutter(*args[:-1], piece_bytes=900)):
        assert counted(project.count()) == clean


def test_skips_are_counted_over_the_pieces(project):
    project.write("corpus/a.jsonl.gz", gzip.compress((JSONL + "broken\n").encode() * 3))
    with pytest.warns(TallyvecWarning, match=r"(?s)Skipped 3 bad.*line 61:.*line 122:.*line 183:"):
        project.count({"corpus.shard_size": 500, "corpus.on_bad_record": "skip"})


def long_window(content):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(content) + packer.flush()


def test_a_long_zstd_window_takes_only_what_it_fills(project):
    project.write("corpus/a.jsonl.zst", long_window(JSONL.encode()))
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
