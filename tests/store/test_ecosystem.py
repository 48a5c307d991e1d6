"""A run as Zarr, xarray and a log show it."""

import json
import logging
import warnings

import numpy as np
import pytest
import xarray
import zarr

from helpers import constants, topic_corpus

SECRET = "dummy-secret-77c1"
FLAKY = """
import os
def split(line):
    if line == "a b" and not os.path.exists({flag!r}):
        open({flag!r}, "w").close()
        raise TimeoutError({secret!r})
    return line.split()
"""


def test_zarr_walks_every_result_without_a_warning(topics):
    folders = list(topics.output.glob("*/*/data.zarr"))
    assert len(folders) == 7
    for folder in folders:
        with warnings.catch_warnings(action="error"):
            group = zarr.open_group(folder, mode="r")
            members = dict(group.members(max_depth=None))
            assert repr(group.tree())
        assert {folder / name / "zarr.json" for name in members} == set(folder.glob("*/**/zarr.json"))


def test_xarray_selects_a_row_by_its_word(project):
    project.write("corpus/a.txt", topic_corpus() + "car 차 the\n")
    with constants({"store.labels.LABELS_IN_A_CHUNK": 10}):
        model = project.run({"svd.dims": 8})
    vectors, svd = (
        xarray.open_zarr(next(project.output.glob(f"{stage}/*/data.zarr")), consolidated=False)
        for stage in ("vectors", "svd")
    )
    assert vectors.word.values.tolist() == model.words
    assert np.array_equal(vectors.vectors.sel(word="car"), model["car"])
    assert np.array_equal(svd.u.sel(word="차"), model.u[model.words.index("차")])


def test_each_receipt_holds_seconds_and_memory(topics):
    receipts = [json.loads(path.read_text()) for path in topics.stored("*/*/done/**/*.json")]
    assert len(receipts) >= 7
    assert all(0 < receipt["seconds"] < 600 and 10**7 < receipt["memory"] < 10**11 for receipt in receipts)


def test_the_log_explains_choices_and_repairs(project, caplog):
    project.write("corpus/a.txt", topic_corpus())
    project.settings |= {"compute.workers": None, "svd.dims": 4}
    project.count()
    chunk = project.stored("reduce/**/data/c.0")[0]
    chunk.write_bytes(chunk.read_bytes()[::-1])
    with caplog.at_level(logging.INFO, "tallyvec"):
        project.run()
    for expected in (
        "memory: auto is",
        "workers: auto is",
        "as its tasks release the GIL",
        "vocab: reused",
        "repairing",
    ):
        assert expected in caplog.text


@pytest.mark.slow
def test_a_retry_in_another_process_reaches_the_log(project):
    project.write("corpus/a.txt", "a b")
    project.write("flaky.py", FLAKY.format(flag=str(project.folder / "failed"), secret=SECRET))
    project.config({"tokenize.tokenizer": "flaky:split", "compute.scheduler": "processes", "compute.workers": 1})
    log = project.cli("run", "-v", "--until", "tokenize").stderr
    assert ("failed (TimeoutError): trying again" in log, SECRET in log) == (True, False)
    assert "INFO" not in project.cli("run", "--until", "tokenize").stderr
