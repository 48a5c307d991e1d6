"""Each stage's measured peak, against its stored plan and against the limit."""

import json
import subprocess
import sys

import numpy as np
import pytest

from helpers import SUPPORT, Project

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

STAGES = ["tokenize", "vocab", "count", "reduce", "ppmi", "svd", "vectors"]
# The least that is accepted. Room that a plan leaves free is used as a cache, so the SVD must plan for all of it here.
LIMIT = 400_000_000
NO_LIMIT = 100 * LIMIT
WORDS = 20_000
LINE_TOKENS = 1000
SETTINGS = {
    "count.window": 10,
    "ppmi.downsample": None,
    "svd.dims": 8,
    "svd.tolerance": 0.5,
    "compute.workers": 1,  # so that a stage's peak is one task's
    "compute.scheduler": "threads",
}


def write_corpus(project, lines):
    """Words at random: nearly every pair is a cell of its own, so a little text makes a large matrix."""
    ids = np.random.default_rng(0).integers(WORDS, size=(lines, LINE_TOKENS))
    project.write("corpus/a.txt", "".join(" ".join(f"w{word}" for word in line) + "\n" for line in ids.tolist()))


def measure(folder, limit):
    """For each stage: the bytes `planned`, `allocated` and `resident`."""
    warm_up = Project(folder / "warm-up")
    write_corpus(warm_up, lines=3)
    project = Project(folder)
    write_corpus(project, lines=1150)
    configs = [warm_up.config(SETTINGS), project.config(SETTINGS | {"compute.memory": limit})]
    command = [sys.executable, SUPPORT / "measure_stages.py", *configs, *STAGES]
    peaks = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for stage in STAGES:
        [plan] = project.stored(f"{stage}/*/plan.json")
        peaks[stage]["planned"] = json.loads(plan.read_text())["plan"]["task_memory"]
    print(peaks)
    return peaks


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    return measure(tmp_path_factory.mktemp("limited"), LIMIT)


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_stays_within_its_plan_and_the_limit(limited, stage):
    assert 0 < limited[stage]["allocated"] <= limited[stage]["planned"]
    assert limited[stage]["resident"] <= LIMIT


def test_without_the_limit_the_same_run_breaks_those_plans(limited, tmp_path):
    """The control: the limit binds, and the measurement sees a budget that is not kept."""
    free = measure(tmp_path, NO_LIMIT)
    assert {stage for stage in STAGES if free[stage]["allocated"] > limited[stage]["planned"]} >= {"reduce", "svd"}
    assert free["vectors"]["resident"] > LIMIT
