"""The share of each stage that further cores cannot speed up: what runs in the driver, and what holds the GIL.

The driver's share is its thread's CPU time. The workers' is from py-spy, which samples the thread that holds the GIL.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import corpora
import tallyvec
from measure import Bench, measure
from tallyvec.sizes import MB

STAGES = ("tokenize", "vocab", "count", "reduce", "ppmi", "svd", "vectors")
MOST_SERIAL = 0.05
CORES = (16, 64)
_SAMPLES_PER_SECOND = 250


def serial_share(bench: Bench) -> None:
    if not (spy := shutil.which("py-spy", path=Path(sys.executable).parent) or shutil.which("py-spy")):
        return bench.report("the serial share: skipped", "it needs py-spy")
    warm_up = bench.config(corpora.head(bench.corpus, bench.work / "head.txt", 2 * MB), "warm-up")
    config = bench.config(bench.corpus, "run")
    command = [sys.executable, __file__, warm_up, config, spy, bench.work]
    times = measure(*command).json
    for stage, (cpu, driver) in times.items():
        held = _seconds_with_the_gil(bench.work / f"{stage}.stacks")
        times[stage].append(held)
        bench.report(stage, f"{cpu:.2f} s of CPU; {driver / cpu:.0%} in the driver, {held / cpu:.0%} under the GIL")
    cpu, driver, held = map(sum, zip(*times.values(), strict=True))
    share = (driver + held) / cpu
    bounds = ", ".join(f"{1 / (share + (1 - share) / cores):.1f} times on {cores}" for cores in CORES)
    figures = f"{share:.1%} (at most {MOST_SERIAL:.0%}), so against one core it is at most {bounds}"
    bench.report("the serial share of the stages", figures, share <= MOST_SERIAL)


def _seconds_with_the_gil(stacks: Path) -> float:
    """Count the samples of the worker threads. The driver's are part of its own time."""
    lines = (line.rpartition(" ") for line in stacks.read_text().splitlines())
    return sum(int(count) for stack, _, count in lines if "_worker (" in stack) / _SAMPLES_PER_SECOND


def _time_stages(warm_up: str, config: str, spy: str, folder: str) -> dict[str, list[float]]:
    """Run a stage at a time while py-spy watches, and return the CPU seconds of the process and of the driver."""
    tallyvec.run(warm_up, progress=False)
    times = {}
    for stage in STAGES:
        options = ["--gil", "--nonblocking", "--rate", _SAMPLES_PER_SECOND, "--format", "raw", "--pid", os.getpid()]
        command = [spy, "record", *map(str, options), "--output", f"{folder}/{stage}.stacks"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as sampler:
            sampler.stdout.readline()  # it has attached
            cpu, driver = time.process_time(), time.thread_time()
            tallyvec.run(config, until=stage, progress=False)
            times[stage] = [time.process_time() - cpu, time.thread_time() - driver]
            sampler.send_signal(signal.SIGINT)
            sampler.communicate()
    return times


if __name__ == "__main__":
    print(json.dumps(_time_stages(*sys.argv[1:])))
