"""Running a command as a user would, and measuring its wall time and the summed RSS of its processes."""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

TALLYVEC = [sys.executable, "-m", "tallyvec"]
PEERS = [sys.executable, str(Path(__file__).with_name("peers.py"))]
WORKERS = 2


@dataclass
class Measurement:
    seconds: float
    peak: int
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)

    def stage(self, name: str) -> float:
        return next(stage["seconds"] for stage in self.json["stages"] if stage["name"] == name)


def measure(*command: object, watch_memory: bool = False) -> Measurement:
    """Memory is sampled every 10 ms. That takes some of a core, so timed runs go without."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=messages)
        leader = psutil.Process(process.pid)
        family, listed = [leader], started
        while watch_memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                if time.perf_counter() - listed > 0.25:
                    family, listed = [leader, *leader.children(recursive=True)], time.perf_counter()
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.01)
        code, seconds = process.wait(), time.perf_counter() - started
        output.seek(0)
        messages.seek(0)
        if code:
            raise RuntimeError(f"{command} failed:\n{messages.read()}")
        return Measurement(seconds, peak, output.read())


@dataclass
class Bench:
    corpus: Path
    work: Path
    sets: list[str]
    missed: int = 0
    others: dict[str, Path | None] = field(default_factory=dict)  # further corpora, by their options

    def needs(self, option: str) -> Path | None:
        if not (path := self.others.get(option)):
            self.report("skipped", f"it needs --{option}")
        return path

    def config(self, corpus: Path, name: str, **sections: Any) -> Path:
        """A config with default settings but for `sections`, and an empty output."""
        shutil.rmtree(self.work / name, ignore_errors=True)
        path = self.work / f"{name}.yaml"
        settings = {"corpus": {"paths": str(corpus)}, "compute": {"workers": WORKERS}, "output": name}
        path.write_text(json.dumps(settings | sections))
        return path

    def run(self, corpus: Path, *options: str, name: str = "run", watch_memory: bool = False) -> Measurement:
        return measure(*TALLYVEC, "run", self.config(corpus, name), "--json", *options, watch_memory=watch_memory)

    def median_run(self, corpus: Path, *options: str, name: str = "run") -> Measurement:
        return sorted((self.run(corpus, *options, name=name) for _ in range(3)), key=lambda run: run.seconds)[1]

    def report(self, what: str, figures: str, holds: bool | None = None) -> None:
        self.missed += holds is False
        print(f"| {what} | {figures} | {'' if holds is None else 'ok' if holds else 'MISSED'} |", flush=True)
