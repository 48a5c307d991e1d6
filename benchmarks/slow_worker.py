"""Tokenizing and counting on four Dask workers, of which one runs at a quarter of the others' speed.

The workers are stopped and continued in a fast cycle. Each gets a fixed share of a core, small enough that they do not
compete, so that the others gain nothing when one is slowed.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from distributed import Client

from corpora import repeated
from measure import Bench
from scaling import cluster_of
from tallyvec.api.running import run_config
from tallyvec.config.file import load_config
from tallyvec.engine.attempt import NodeReport
from tallyvec.sizes import MB

EQUAL = (1, 1, 1, 1)
UNEQUAL = (1, 1, 1, 0.25)
TEXT_BYTES = 1200 * MB
MOST_AGAINST_IDEAL = 1.3
_STAGES = ("tokenize", "count")
_CYCLE_SECONDS = 0.1
_CORE_SHARE = 0.5  # of a worker at full speed. They take turns in pairs, so two cores are enough.


def slow_worker(bench: Bench) -> None:
    copies = round(TEXT_BYTES / bench.corpus.stat().st_size) or 1
    corpus = repeated(bench.corpus, bench.work / "slow-worker.txt", copies)
    with cluster_of(len(EQUAL)) as client:
        _run(bench, bench.corpus, client)  # loads the kernels
        pids = list(client.run(os.getpid).values())
        with _throttled(pids, EQUAL):
            equal = _run(bench, corpus, client)
        with _throttled(pids, UNEQUAL):
            unequal = _run(bench, corpus, client)
    corpus.unlink()

    for stage in _STAGES:
        figures = f"{equal[stage].seconds:.1f} s at equal speed, {unequal[stage].seconds:.1f} s with a slow worker"
        bench.report(f"{stage}, in {unequal[stage].tasks} tasks", figures)
    ideal = sum(equal[stage].seconds for stage in _STAGES) * sum(EQUAL) / sum(UNEQUAL)
    seconds = sum(unequal[stage].seconds for stage in _STAGES)
    figures = f"{seconds:.1f} s and {ideal:.1f} s; {seconds / ideal:.2f} times (at most {MOST_AGAINST_IDEAL})"
    what = f"{copies} times the corpus, one of four workers at a quarter of its speed, against their summed speed"
    bench.report(what, figures, seconds / ideal <= MOST_AGAINST_IDEAL)


def _run(bench: Bench, corpus: Path, client: Client) -> dict[str, NodeReport]:
    config = load_config(bench.config(corpus, "slow-worker", compute={}))
    _, reports = run_config(config, "count", client, shown=False)
    shutil.rmtree(bench.work / "slow-worker")
    return {report.name: report for report in reports}


@contextlib.contextmanager
def _throttled(pids: Sequence[int], speeds: Sequence[float]) -> Iterator[None]:
    """The cycle runs in a process of its own, where the driver's GIL cannot delay it."""
    pairs = (f"{pid}={speed}" for pid, speed in zip(pids, speeds, strict=True))
    with subprocess.Popen([sys.executable, __file__, *pairs], stdout=subprocess.PIPE) as throttle:
        try:
            throttle.stdout.readline()
            yield
        finally:
            throttle.terminate()
            throttle.wait()
            for pid in pids:
                os.kill(pid, signal.SIGCONT)


def _cycle(speeds: dict[int, float]) -> None:
    signals = []
    for number, (pid, speed) in enumerate(speeds.items()):
        start = number * _CORE_SHARE % 1
        signals += [(start, signal.SIGCONT, pid), (start + speed * _CORE_SHARE, signal.SIGSTOP, pid)]
    signals.sort(key=lambda each: (each[0], each[1] == signal.SIGCONT))
    print("throttling", flush=True)
    began = time.monotonic()
    while True:
        for phase, number, pid in signals:
            time.sleep(max(0.0, began + phase * _CYCLE_SECONDS - time.monotonic()))
            os.kill(pid, number)
        began += _CYCLE_SECONDS


if __name__ == "__main__":
    _cycle({int(pid): float(speed) for pid, speed in (pair.split("=") for pair in sys.argv[1:])})
