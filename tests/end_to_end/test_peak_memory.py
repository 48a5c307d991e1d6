"""Each stage's measured peak, against its stored plan and against the limit."""

import importlib
import json
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

from helpers import SUPPORT, Project
from tallyvec import stages
from tallyvec.engine.node import Node
from tallyvec.sizes import MB

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

# Each stage has the least limit that it accepts. Otherwise the SVD would use the free memory as a cache.
TOKENS = ["tokenize", "duplicates", "phrases"]
WHOLE = dict.fromkeys([*TOKENS, "vocab", "count", "reduce", "ppmi", "svd", "vectors"], 400 * MB)
BY_DOCUMENT = ["documents", "contexts", "contextvectors"]
BY_SLICE = ["slices", "slicecounts", "sliceppmi", "slicedocuments", "usages"]
FROM_TEXT = WHOLE | dict.fromkeys([*BY_DOCUMENT, *BY_SLICE], 450 * MB)
FROM_COUNTS = {"words": 400 * MB, "cells": 400 * MB}
NODES = {"words": "vocab", "cells": "count"}
WORDS = 20_000
LINE_TOKENS = 1000
SETTINGS = {
    "ppmi.downsample": None,
    "svd.dims": 8,
    "svd.tolerance": 0.5,
    "compute.workers": 1,  # so that a stage's peak is one task's
    "compute.scheduler": "threads",
}


def with_text(project, lines):
    """Draw words at random. Nearly every pair is then a cell of its own, so a little text makes a large matrix."""
    ids = np.random.default_rng(0).integers(WORDS, size=(lines, LINE_TOKENS)).tolist()
    for name, half in {"a": ids[::2], "b": ids[1::2]}.items():
        project.write(f"corpus/{name}/text.txt", "".join(" ".join(f"w{word}" for word in line) + "\n" for line in half))
    return {"corpus.duplicates": "drop", "count.window": 10, "phrases": "auto", "slices": {"by": "path"}}


def with_counts(project, lines):
    cells = 5 * lines * LINE_TOKENS
    places = np.random.default_rng(0).integers(WORDS, size=(2, cells), dtype=np.int32)
    matrix = scipy.sparse.coo_array((np.ones(cells), tuple(places)), (WORDS, WORDS))
    project.write("words.txt", "".join(f"w{word}\n" for word in range(WORDS)))
    scipy.sparse.save_npz(project.folder / "counts.npz", matrix, compressed=False)
    project.settings = {"output": "out"}
    return {"corpus.counts": "counts.npz", "corpus.words": "words.txt"}


def measure(folder, write_input, limits):
    """Return the bytes `planned`, `allocated` and `resident`, for each stage."""
    warm_up, project = Project(folder / "warm-up"), Project(folder)
    configs = [each.config(write_input(each, lines) | SETTINGS) for each, lines in ((warm_up, 4), (project, 1150))]
    nodes = [f"{NODES.get(stage, stage)}={limit}" for stage, limit in limits.items()]
    done = subprocess.run([sys.executable, SUPPORT / "measure_stages.py", *configs, *nodes], stdout=subprocess.PIPE)
    peaks = dict(zip(limits, json.loads(done.stdout), strict=True))
    for stage, peak in peaks.items():
        [plan] = project.stored(f"{stage}/*/plan.json")
        peak["planned"] = json.loads(plan.read_text())["plan"]["task_memory"]
    return peaks


def check(peaks, limits):
    print(peaks)
    assert [stage for stage, peak in peaks.items() if not 0 < peak["allocated"] <= peak["planned"]] == []
    assert [stage for stage, peak in peaks.items() if peak["resident"] > limits[stage]] == []


def test_each_stage_from_text_stays_within_its_plan_and_the_limit(tmp_path):
    limited = measure(tmp_path / "limited", with_text, FROM_TEXT)
    check(limited, FROM_TEXT)

    # The control shows that the limit binds, and that the measurement sees a plan that is not kept.
    free = measure(tmp_path / "free", with_text, dict.fromkeys(["count", "svd"], 40_000 * MB))
    assert all(peak["allocated"] > limited[stage]["planned"] for stage, peak in free.items())
    assert free["svd"]["resident"] > FROM_TEXT["svd"]


def test_each_stage_from_counts_stays_within_its_plan_and_the_limit(tmp_path):
    check(measure(tmp_path, with_counts, FROM_COUNTS), FROM_COUNTS)


def test_no_stage_goes_unmeasured():
    for module in pkgutil.walk_packages(stages.__path__, "tallyvec.stages."):
        importlib.import_module(module.name)

    def stages_of(kind):
        own = {kind.stage} if hasattr(kind, "stage") and kind.__module__.startswith("tallyvec") else set()
        return own.union(*map(stages_of, kind.__subclasses__()))

    assert stages_of(Node) == {*FROM_TEXT, *FROM_COUNTS}
