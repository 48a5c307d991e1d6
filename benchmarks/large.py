"""Two long runs, which are made only when named: a billion tokens, and five million words."""

import contextlib
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

import corpora
import tallyvec
from measure import TALLYVEC, Bench, measure
from memory import report_neighbours
from tallyvec.sizes import GB, format_size

TOKENS = 10**9
_PLAN_ERROR = 2  # the factor within which `plan` must be right
_KILLED_AT = ("count/*/data.zarr/**/zarr.json", "svd/*/scratch/*/step-*/after.state.json")  # once these exist
_MEMORY_SECONDS = 0.02  # between two samples
_SAMPLES_A_LOOK = 100  # at the disk


@dataclass
class Peaks:
    memory: int = 0
    disk: int = 0


def billion(bench: Bench) -> None:
    config = bench.config(corpora.growing(bench.work / "large.txt", TOKENS), "billion")
    output = bench.work / "billion"
    options = (config, "--set", "compute.memory=4GB")
    planned = measure(*TALLYVEC, "plan", *options, "--json").json
    peaks = Peaks()
    started = time.perf_counter()
    for pattern in (*_KILLED_AT, None):
        _watch([*TALLYVEC, "run", *map(str, options)], output, peaks, kill_at=pattern)
    minutes = (time.perf_counter() - started) / 60

    summary = tallyvec.open(output).summary
    size = "{tokens:,} tokens, {words:,} words, {counts_nnz:,} cells, accuracy {accuracy:.2%}".format(**summary)
    figures = f"{size}; {minutes:.0f} minutes; peak {format_size(peaks.memory)}"
    bench.report(f"in 4GB, killed {len(_KILLED_AT)} times", figures, peaks.memory <= 4 * GB)
    bench.report("planned", "{tokens:,} tokens, {words:,} words, {cells:,} cells".format(**planned["estimated"]))
    for name, peak in vars(peaks).items():
        is_close = 1 / _PLAN_ERROR <= planned[name] / peak <= _PLAN_ERROR
        bench.report(f"its {name}", f"{format_size(peak)}; planned {format_size(planned[name])}", is_close)


def millions(bench: Bench) -> None:
    topics = 300
    corpus = corpora.planted_topics(bench.work / "large.txt", topics, 16_670)
    run = bench.run(corpus, "--set", "compute.memory=1GB", name="millions", watch_memory=True)
    what = "{words:,} words by {dims} dimensions, in 1GB".format(**run.json["summary"])
    bench.report(what, f"peak {format_size(run.peak)}, {run.seconds / 60:.0f} minutes", run.peak <= GB)
    report_neighbours(bench, bench.work / "millions", topics)


def _watch(command: list[str], output: Path, peaks: Peaks, kill_at: str | None) -> None:
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        for _ in range(_SAMPLES_A_LOOK):
            with contextlib.suppress(psutil.Error):
                peaks.memory = max(peaks.memory, process.memory_info().rss)
            time.sleep(_MEMORY_SECONDS)
        peaks.disk = max(peaks.disk, _folder_bytes(output))
        with contextlib.suppress(FileNotFoundError):
            if kill_at and any(output.glob(kill_at)):
                process.kill()
                process.wait()
                return
    if process.returncode or kill_at:
        raise RuntimeError(f"{command} ended with {process.returncode} before it was meant to")


def _folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # the run deletes as it goes
                total += Path(parent, name).stat().st_size
    return total
