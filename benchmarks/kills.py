"""A run that is killed at random, and never given more than a fifth of the time that it needs."""

import random
import subprocess

import numpy as np

import tallyvec
from measure import TALLYVEC, Bench

MOST_KILLS = 300


def kills(bench: Bench) -> None:
    allowed, draw = bench.run(bench.corpus).seconds / 5, random.Random(0)
    command = [*TALLYVEC, "run", str(bench.config(bench.corpus, "killed"))]
    for killed in range(MOST_KILLS):
        try:
            subprocess.run(command, timeout=allowed * draw.uniform(0.4, 1), capture_output=True, check=True)
        except subprocess.TimeoutExpired:  # it was sent SIGKILL
            continue
        clean, resumed = (tallyvec.open(bench.work / name) for name in ("run", "killed"))
        same = (clean.counts.to_scipy() != resumed.counts.to_scipy()).nnz == 0 and np.array_equal(
            clean.vectors, resumed.vectors
        )
        return bench.report(
            f"killed {killed} times, within {allowed:.1f} s each", f"the clean run's bits: {same}", same
        )
    bench.report(f"killed {MOST_KILLS} times, within {allowed:.1f} s each", "it did not end", False)
