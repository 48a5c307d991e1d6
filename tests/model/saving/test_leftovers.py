"""Saved and exported files are synced, and what a killed or failed call leaves behind is cleared away."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import fsspec
import pytest

import tallyvec
from helpers import dying_at, results
from tallyvec import InputError
from tallyvec.api import upkeep
from tallyvec.errors import BusyError
from tallyvec.store.folder import Store
from tallyvec.store.lock import locked

QUICK = {"vocab": {"min_count": 1}, "until": "vocab", "progress": False}


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot sync a folder")
@pytest.mark.parametrize("call", ["export", "report", "save"])
def test_files_and_new_folders_are_synced(call, topics, tmp_path, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    getattr(topics.model, call)(tmp_path / "new/deep/x.npy")
    assert {path.stat().st_ino for path in (tmp_path, *tmp_path.rglob("*"))} <= synced


@contextlib.contextmanager
def stuck(program, temporary):
    """Run a program until it calls `wait()`, and kill it at the end of the block."""
    start = "import sys, tallyvec\ndef wait():\n    print(flush=True)\n    sys.stdin.read()\n"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen([sys.executable, "-c", start + program], env=environment, **pipes) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


def test_what_a_killed_call_left_goes_with_the_next_but_not_before(topics, tmp_path, monkeypatch):
    temporary, output, exports = folders = [tmp_path / name for name in ("temporary", "output", "exports")]
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    program = f"""
from tallyvec.model.export.files import creating
def texts(then):
    yield "ignatz " * 9000
    then()
with creating({str(exports / "x.csv")!r}, False) as file:
    file.write(b"ignatz " * 9000)
    tallyvec.fit(texts(lambda: tallyvec.fit(texts(wait), {str(output)!r})))
"""

    def call_again():
        tallyvec.fit(["a b"], output, **QUICK)
        topics.model.export(exports / "y.csv")
        return [
            any(b"ignatz" in path.read_bytes() for path in folder.rglob("*") if path.is_file()) for folder in folders
        ]

    with stuck(program, temporary):
        assert all(call_again())
    assert not any(call_again())
    assert [*temporary.iterdir(), *exports.iterdir(), *output.glob(".*")] == [exports / "y.csv"]


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_texts_go_after_a_failure_and_those_of_a_killed_fit_go_too(is_remote, tmp_path):
    output = f"memory://{tmp_path.name}/w[1]" if is_remote else str(tmp_path / "w[1]")
    files, root = fsspec.url_to_fs(output)
    killed = f"tallyvec-texts-{'0' * 32}.jsonl"

    def texts():
        return [path for path in files.ls(root, detail=False) if "tallyvec-texts" in path]

    Store(output).write(killed, b"ignatz")
    with pytest.raises(InputError, match="min_count"):
        tallyvec.fit(["a b"], output, progress=False)
    assert not texts()
    Store(output).write(killed, b"ignatz")
    upkeep.clean(Store(output))
    assert not texts()


def test_a_half_saved_folder_is_cleared_by_the_next_save_unless_one_is_running(topics, blocked, tmp_path):
    with dying_at(lambda number, key: key.startswith("svd")):
        blocked.model.save(tmp_path)
    half = set(tmp_path.glob("*/**/*.*"))
    with locked(Store(str(tmp_path))), pytest.raises(BusyError):
        topics.model.save(tmp_path)
    assert half
    assert all(map(Path.exists, half))
    assert results(tallyvec.open(topics.model.save(tmp_path))) == results(topics.model)
    assert not any(map(Path.exists, half))
    assert [path.name for path in tmp_path.glob("tallyvec*")] == ["tallyvec-run.json"]


def test_a_remote_copy_does_not_name_this_machine(topics, tmp_path):
    files, root = fsspec.url_to_fs(topics.model.save(f"memory://{tmp_path.name}/w[1]"))
    assert [path for path in files.find(root) if "/tallyvec-" in path] == [f"{root}/tallyvec-run.json"]
