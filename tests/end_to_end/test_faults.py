"""A run survives kills, signals, damaged files and failing disks, and ends with the same bits."""

import contextlib
import errno
import gzip
import itertools
import json
import os
import random
import re
import resource
import shutil
import signal
from unittest import mock

import psutil
import pytest

import tallyvec
from helpers import Project, counted, dying_at, results, small_blocks, topic_corpus, wait_until
from svd_checks import saving_every, with_restarts
from tallyvec import retries
from tallyvec.api import upkeep
from tallyvec.corpus.reading import parsing
from tallyvec.errors import BusyError, StorageError
from tallyvec.store import lock
from tallyvec.store.backends.local import LocalBackend
from tallyvec.store.folder import Store

# A tokenizer that stays at work for as long as the file `hold` exists.
HOLDING = """
import os, pathlib, time
def split(line):
    if "wait" in line:
        pathlib.Path("waiting").touch()
        while os.path.exists("hold"):
            time.sleep(0.02)
    return line.split()
"""


def records(keys):
    return [key for key in keys if key.endswith(".done.json")]


@pytest.fixture(autouse=True)
def saving_each_step():
    with saving_every(0):
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run that takes every path: a stream, a transpose, subwords."""
    project = Project(tmp_path_factory.mktemp("finished"))
    project.write("corpus/a.txt.gz", gzip.compress(topic_corpus(2, 5, 20).encode()))
    project.settings |= {"corpus.shard_size": 500, "count.window": [2, 1], "svd.dims": 4, "vectors.subwords": 0.5}
    project.clean = results(project.run())
    return project


@pytest.fixture
def small(finished, tmp_path):
    """That project, with a copy of its output."""
    project = Project(finished.folder)
    project.output = shutil.copytree(finished.output, tmp_path / "out")
    project.settings = finished.settings | {"output": str(project.output)}
    project.clean = finished.clean
    return project


def one_of_each_kind(keys):
    """Return the first of the files whose names differ only in numbers, or all files in a longer search."""
    if "TALLYVEC_EXAMPLES" in os.environ:
        return list(keys)
    return list({re.sub(r"[0-9a-f]{8,}|\d+", "", str(key)): key for key in reversed(keys)}.values())[::-1]


@pytest.mark.slow
def test_a_run_stopped_at_any_write_resumes_to_the_same_result(small):
    shutil.rmtree(small.output)
    with dying_at(lambda *_: False) as writes:
        small.run()
    stops = one_of_each_kind(writes)
    assert len(stops) > 100

    def keep_a_copy(number, key):  # of what a kill before this write would leave
        if key in stops and key not in copies:
            copies[key] = small.output.with_name(f"stop-{number}")
            with contextlib.suppress(shutil.Error):  # scratch files are deleted in the background meanwhile
                shutil.copytree(small.output, copies[key])

    copies = {}
    shutil.rmtree(small.output)
    with dying_at(keep_a_copy):
        small.run({"compute.workers": 1})
    assert len(copies) > 100
    for copy in copies.values():
        shutil.rmtree(small.output)
        copy.rename(small.output)
        before = [str(path.relative_to(small.output)) for path in small.stored()]
        with dying_at(lambda *_: False) as after:
            assert results(small.run()) == small.clean
        assert not set(records(before)) & set(records(after))  # no finished task is done again
        assert not small.stored("*/*/scratch/**/*")


def test_a_run_that_is_killed_again_and_again_still_ends(project):
    project.write("corpus/a.txt", topic_corpus(12, 20, 600))
    project.settings |= {"svd.dims": 20, "svd.tolerance": 1e-4}
    with small_blocks(150), with_restarts(4):
        clean, draw = results(project.run({"output": "clean"})), random.Random(0)
        for attempt in itertools.count():
            assert attempt < 200
            with dying_at(lambda number, _, limit=draw.randint(20, 40): number == limit):  # noqa: B008
                assert results(project.run({"compute.workers": 1 + attempt % 2})) == clean
                break
    assert attempt > 5


def test_a_lower_limit_plans_only_the_stage_that_no_longer_fits(project):
    project.write("corpus/a.txt", topic_corpus())
    clean = counted(project.count({"output": "clean"}))
    with dying_at(lambda _, key: key.endswith("marginals.done.json")):
        project.count()
    plans = {path: path.read_bytes() for path in project.stored("*/*/plan.json")}
    assert counted(project.count({"compute.memory": "410MB"})) == clean
    assert [path.parts[-3] for path, plan in plans.items() if path.read_bytes() != plan] == ["reduce"]


def test_open_and_status_during_an_unfinished_run(small):
    with dying_at(lambda _, key: "/step-2/" in key):
        small.run({"ppmi.smoothing": 0.75})
    assert results(small.open()) == small.clean
    store = Store(str(small.output))
    status = upkeep.status(store)
    assert [status["state"], *(stage["state"] for stage in status["stages"][-3:])] == [
        "interrupted",
        "done",
        "partial",
        "waiting",
    ]
    upkeep.clean(store)
    small.run({"ppmi.smoothing": 0.75})
    assert 0 < small.computed["svd"] < small.tasks["svd"]


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


DAMAGE = {
    "flipped": flip,
    "short": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_any_damaged_file_is_never_read_and_is_named_and_mended(small, damage):
    """Each kind of file meets each kind of damage in some stage, and each file meets one."""
    store = Store(str(small.output))
    files = one_of_each_kind(small.stored())
    kinds = {re.sub(r"^.*(?=\.(done|blob))|\d", "", path.name): path for path in files}
    for path in sorted({*files[list(DAMAGE).index(damage) :: len(DAMAGE)], *kinds.values()}):
        DAMAGE[damage](path)
        with contextlib.suppress(tallyvec.DamagedError):
            assert results(small.open()) == small.clean
        assert [found["file"] for found in upkeep.verify(store)["damaged"]] == [str(path.relative_to(small.output))]
        assert results(small.run()) == small.clean
    assert not upkeep.verify(store)["damaged"]


@pytest.mark.parametrize(
    "pattern", ["tokenize/*/bundles/*.blob", "vocab/*/data.zarr/words/c.0", "vocab/*/data.zarr/counts/zarr.json"]
)
def test_a_run_that_meets_damage_recomputes_it(small, pattern):
    expected = results(small.run({"count.window": 3, "output": "fresh"}))
    flip(small.stored(pattern)[0])
    assert results(small.run({"count.window": 3})) == expected
    assert pattern.partition("/")[0] in small.computed


def test_damage_within_an_interrupted_svd(project):
    project.write("corpus/a.txt", topic_corpus(12, 20, 600))
    project.settings["svd.dims"] = 240
    clean = results(project.run({"output": "clean"}))
    with dying_at(lambda _, key: "/step-5/projection" in key):
        project.run()
    stopped = shutil.copytree(project.output, project.folder / "stopped")
    patterns = ("step-3/slab-0/*.blob", "step-4/after.state.json", "step-4/projection.blob", "step-5/slab-0/*")
    for pattern, damage in itertools.product(patterns, DAMAGE):
        shutil.rmtree(project.output)
        shutil.copytree(stopped, project.output)
        DAMAGE[damage](project.stored(f"svd/*/scratch/*/{pattern}")[0])
        assert results(project.run()) == clean
        assert project.computed["svd"] < project.tasks["svd"] - 10  # it went back a step or two, not to the start


def test_a_full_disk_is_a_clear_error_and_loses_nothing(project):
    project.write("corpus/a.txt", topic_corpus())
    project.settings["svd.dims"] = 70
    project.run({"output": "clean"})
    project.config()
    done = project.cli("run", code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000)))
    assert "The disk is full" in done.stderr
    assert results(project.run()) == results(tallyvec.open(project.folder / "clean"))
    assert "tokenize" not in project.computed
    with mock.patch.object(LocalBackend, "write", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        assert upkeep.clean(Store(str(project.output)))["freed_bytes"] > 0


def test_an_unwritable_output_is_a_clear_error(small):
    small.write("taken", "a file")
    with pytest.raises(StorageError, match=r"taken.*read and write"):
        small.run({"output": "taken/out"})
    denied = mock.patch.object(LocalBackend, "write", side_effect=PermissionError(errno.EACCES, "Permission denied"))
    with denied, pytest.raises(StorageError, match="Permission denied"):
        small.run({"svd.seed": 1})
    assert results(small.open()) == small.clean


def failing_every(period, function, error):
    calls = itertools.count()

    def flaky(*arguments, **options):
        if next(calls) % period == 0:
            raise error
        return function(*arguments, **options)

    return flaky


def test_passing_errors_are_retried_and_bad_input_is_not(small):
    flaky = {
        name: failing_every(9, getattr(LocalBackend, name), OSError(errno.EIO, "I/O")) for name in ("read", "write")
    }
    reads = mock.patch.object(parsing, "utf8_blocks", failing_every(9, parsing.utf8_blocks, TimeoutError()))
    with mock.patch.object(retries, "RETRY_PAUSES", (0, 0, 0)), reads, mock.patch.multiple(LocalBackend, **flaky):
        assert results(small.run({"output": "flaky"})) == small.clean

    bad = small.write("bad.jsonl", "{")
    with (
        mock.patch.object(parsing, "utf8_blocks", wraps=parsing.utf8_blocks) as spy,
        pytest.raises(tallyvec.InputError),
    ):
        small.run({"corpus.paths": str(bad)})
    assert spy.call_count == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "scheduler"),
    [(signal.SIGINT, "threads"), (signal.SIGTERM, "processes"), (signal.SIGKILL, "processes")],
)
def test_a_signal_stops_everything_and_frees_the_folder(project, number, scheduler):
    project.write("holding.py", HOLDING)
    project.write("corpus/a.txt", topic_corpus(lines=50) + "wait\n")
    hold = project.write("hold", "")
    project.settings |= {"tokenize.tokenizer": "holding:split", "corpus.shard_size": 500, "compute.workers": 1}
    project.config({"compute.scheduler": scheduler})
    process = project.start("run")
    try:
        wait_until((project.folder / "waiting").exists)
        status = json.loads(project.cli("status", "out", "--json").stdout)
        assert (status["state"], status["holder"]["pid"], status["stages"][0]["state"]) == (
            "running",
            process.pid,
            "running",
        )
        with pytest.raises(BusyError, match=f"process {process.pid} on"):
            project.run()
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        _, messages = process.communicate(timeout=30)
    finally:
        process.kill()
    if number != signal.SIGKILL:
        assert (process.returncode, "run the same command again" in messages, "Traceback" in messages) == (
            130,
            True,
            False,
        )
    assert bool(children) == (scheduler == "processes")
    wait_until(lambda: not any(map(is_alive, children)), 20)
    hold.unlink()
    with contextlib.chdir(project.folder):
        assert counted(project.count()) == counted(project.count({"output": "clean"}))


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_lease_blocks_until_it_ends_and_its_old_holder_then_stops(tmp_path):
    store, now = Store(f"memory://{tmp_path.name}"), lock.time.time()
    with lock.locked(store, 600) as first:
        with pytest.raises(BusyError, match="its lease ends at"), lock.locked(store):
            pass
        with mock.patch.object(lock.time, "time", return_value=now + 700), lock.locked(store) as second:
            second.check()
            with pytest.raises(BusyError, match="another took it"):
                first.check()
