"""One large compressed file against the time that Python takes just to unpack it, and killed again and again."""

import bz2
import contextlib
import gzip
import itertools
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import IO

import tallyvec
from measure import TALLYVEC, WORKERS, Bench, measure
from tallyvec.sizes import MB

TEXT_BYTES = 400 * MB
STREAM_BYTES = 900_000  # as pbzip2 cuts them, in the middle of words
_MOST_ATTEMPTS = 30
_BACKLOG_TEXT_BYTES = 200 * MB
_SAMPLE_SECONDS = 0.02


def compressed(bench: Bench) -> None:
    text = bench.corpus.read_bytes()
    copies = round(TEXT_BYTES / len(text)) or 1
    streams = b"".join(bz2.compress(text[at : at + STREAM_BYTES]) for at in range(0, len(text), STREAM_BYTES))
    many = bench.work / "streams.txt.bz2"
    many.write_bytes(streams * copies)
    seconds = _against_unpacking(bench, f"{copies * len(text) // MB} MB in many bz2 streams", many, bz2.open, floor=1)
    _killed(bench, many, seconds / 3)

    one = bench.work / "one.txt.gz"
    with gzip.open(one, "wb", compresslevel=1) as file:
        file.writelines([text] * copies)
    _against_unpacking(bench, "the same in one gzip stream", one, gzip.open, floor=None)


def backlog(bench: Bench) -> None:
    """The disk that a single stream's pieces take while they wait for a tokenizer in Python."""
    text = bench.corpus.read_bytes()
    copies = round(_BACKLOG_TEXT_BYTES / len(text)) or 1
    one = bench.work / "backlog.txt.gz"
    with gzip.open(one, "wb", compresslevel=1) as file:
        file.writelines([text] * copies)
    for workers in (1, WORKERS):
        config = bench.config(
            one, "backlog", tokenize={"tokenizer": "builtins:str.split"}, compute={"workers": workers}
        )
        planned = measure(*TALLYVEC, "plan", config, "--json").json["stages"][0]["scratch"]
        peak = 0
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(measure, *TALLYVEC, "run", config, "--until", "tokenize")
            while not wait([run], _SAMPLE_SECONDS).done:
                peak = max(peak, _piece_bytes(bench.work / "backlog"))
            run.result()
        what = f"pieces on disk, {copies * len(text) // MB} MB in one gzip stream, str.split, workers: {workers}"
        bench.report(what, f"at most {peak / MB:.1f} MB (planned: {planned / MB:.1f})", 0 < peak <= planned)


def _piece_bytes(output: Path) -> int:
    size = 0
    with contextlib.suppress(FileNotFoundError):  # they come and go
        for chunk in output.glob("tokenize/*/scratch/*/*/c.*"):
            size += chunk.stat().st_size
    return size


def _against_unpacking(
    bench: Bench, what: str, path: Path, opened: Callable[..., IO[bytes]], floor: int | None
) -> float:
    """Returns the whole process's seconds."""
    run = bench.median_run(path, "--until", "tokenize")
    started = time.perf_counter()
    with opened(path, "rb") as file:
        while file.read(MB):
            pass
    peer = time.perf_counter() - started
    ours = run.stage("tokenize")
    ratio = ours / peer
    figures = f"tokenize {ours:.1f} s (process {run.seconds:.1f} s); unpacking {peer:.1f} s; {ratio:.2f} times"
    bench.report(what, figures, ratio <= floor if floor else None)
    return run.seconds


def _killed(bench: Bench, path: Path, seconds: float) -> None:
    bench.run(path, "--until", "vocab")
    config = bench.config(path, "killed")
    for kills in itertools.count():
        try:
            command = [*TALLYVEC, "run", str(config), "--until", "tokenize"]
            subprocess.run(command, timeout=seconds, capture_output=True, check=True)
            break
        except subprocess.TimeoutExpired:
            if kills == _MOST_ATTEMPTS:
                return bench.report("killed again and again", "it never ends", False)
    resumed = tallyvec.run(config, until="vocab", progress=False)
    clean = tallyvec.open(bench.work / "run")
    is_same = list(resumed.words) == list(clean.words) and (resumed.word_counts == clean.word_counts).all()
    bench.report(f"killed every {seconds:.1f} s", f"it ends after {kills} kills", bool(is_same))
    shutil.rmtree(bench.work / "killed")
