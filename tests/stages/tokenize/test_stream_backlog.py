"""A stream's pieces never pile up on disk, and the run ends however few threads are left for them."""

import contextlib
import gzip
import os
import threading
from unittest import mock

import pytest
from distributed import Client, LocalCluster

from helpers import counted, dying_at, temporary_project, topic_corpus
from tallyvec.api.planning import plan
from tallyvec.config.file import load_config
from tallyvec.stages.tokenize import unpacking

TEXT = topic_corpus(lines=400)
PIECE_BYTES = 500  # for about 30 pieces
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
    """Yields a list that gets their number every millisecond."""
    numbers, has_ended = [], threading.Event()

    def watch():
        while not has_ended.wait(0.001):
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
        ({"workers": 1}, 1, 1),
        ({"workers": 4, "memory": "420MB"}, 1, 2),
        ({"workers": 2}, 2, 1),
        ({"workers": 2}, 2, 2),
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
    assert project.computed["tokenize"] == project.tasks["tokenize"] > 25
    assert counted(project.count()) == expected
    assert "tokenize" not in project.computed


@pytest.mark.slow
def test_one_thread_is_enough_for_a_cluster_that_was_planned_for_four(project, expected):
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
    with dying_at(lambda _, key: key.endswith("ready-20/after.state.json")):
        project.count()
    kept = {path: path.stat().st_mtime_ns for path in project.stored("tokenize/*/done/*")}
    assert len(kept) == 21 - 2  # the first two were left for other tasks
    assert counted(project.count()) == expected
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


@pytest.mark.parametrize("workers", [1, 2])
def test_an_unpacker_that_is_tried_again_stores_no_piece_twice(project, expected, workers):
    write_streams(project)
    store, stored = unpacking._store, []

    def store_or_fail(context, frames, array):
        stored.append(array is not None)
        if len(stored) == 20:
            raise ConnectionResetError
        return store(context, frames, array)

    with mock.patch.object(unpacking, "_store", store_or_fail):
        assert counted(project.count({"compute.workers": workers})) == expected
    assert stored[:40] == [True] * 20 + [False] * 19 + [True]
