"""A run records its timings, choices, repairs and retries, also those of tasks in other processes."""

import json
import logging

import pytest

from helpers import cells, topic_corpus
from run_folders import command

SECRET = "dummy-secret-77c1"
FLAKY = """
import os
def split(line):
    if line == "a b" and not os.path.exists({flag!r}):
        open({flag!r}, "w").close()
        raise TimeoutError({secret!r})
    return line.split()
"""


@pytest.fixture
def verbose_run(project, monkeypatch, caplog):
    """Return a function that runs a config with -v and returns the log. What -v sets is undone afterwards."""
    monkeypatch.setattr(logging.getLogger("tallyvec"), "handlers", [])
    caplog.set_level(logging.NOTSET, "tallyvec")
    return lambda changes, *options: command("run", project.config(changes), "-v", *options).stderr


def test_each_receipt_holds_seconds_and_memory(topics):
    receipts = [json.loads(path.read_text()) for path in topics.stored("*/*/done/**/*.json")]
    assert len(receipts) >= 7
    assert all(0 < receipt["seconds"] < 600 and 10**7 < receipt["memory"] < 10**11 for receipt in receipts)


def test_the_log_explains_choices_and_repairs(project, verbose_run):
    project.write("corpus/a.txt", topic_corpus(3, 8, 100))
    project.settings["compute.workers"] = None
    assert "INFO" not in command("run", project.config(), "--until", "reduce").stderr
    chunk = project.stored("reduce/**/data/c.0")[0]
    chunk.write_bytes(chunk.read_bytes()[::-1])
    log = verbose_run({}, "--until", "ppmi")
    for expected in ("memory: auto is", "workers: auto is", "release the GIL", "vocab: reused", "repairing"):
        assert expected in log


@pytest.mark.slow
def test_another_process_gives_the_same_counts_and_its_retry_reaches_the_log(project, verbose_run):
    project.write("corpus/a.txt", topic_corpus(3, 8, 100) + "a b\n")
    project.write("flaky.py", FLAKY.format(flag=str(project.folder / "failed"), secret=SECRET))
    changes = {"tokenize.tokenizer": "flaky:split", "corpus.shard_size": "1KB"}
    log = verbose_run(changes | {"compute.scheduler": "processes", "compute.workers": 1}, "--until", "reduce")
    assert ("failed (TimeoutError): trying again" in log, SECRET in log) == (True, False)
    assert cells(project.open()) == cells(project.count({"output": "threads"}))
