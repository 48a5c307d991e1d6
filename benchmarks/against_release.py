"""The jobs that people really have, against another checkout of this project: `--baseline`, a checkout of 4e69eb8."""

import itertools
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import corpora
from measure import TALLYVEC, Bench, measure
from tallyvec.sizes import MB

REPEATS = 2  # of each program in turn; the quickest counts
FILES = 50_000
SMALL_SLICES = 500
SMALL_SLICES_BYTES = 20 * MB
TO_COUNTS = ("--until", "reduce")

Program = list[str]


def against_release(bench: Bench) -> None:
    if not (baseline := bench.needs("baseline")):
        return
    programs = TALLYVEC, ["env", f"PYTHONPATH={baseline / 'workflow'}", *TALLYVEC]

    def compare(what: str, floor: float, seconds: Callable[[Program], float], repeats: int = REPEATS) -> float:
        ours, theirs = map(min, zip(*([seconds(each) for each in programs] for _ in range(repeats)), strict=True))
        figures = f"{ours:.2f} s; the baseline {theirs:.2f} s; {theirs / ours:.2f} times as fast (at least {floor})"
        bench.report(what, figures, theirs / ours >= floor)
        return ours

    def run(corpus: Path, *options: str, **sections: Any) -> Callable[[Program], float]:
        def seconds(program: Program) -> float:
            config = bench.config(corpus, f"run-{programs.index(program)}", **sections)
            return measure(*program, "run", config, *options).seconds

        return seconds

    def run_again(program: Program) -> float:
        return measure(*program, "run", bench.work / f"run-{programs.index(program)}.yaml").seconds

    def compiling(program: Program) -> float:
        with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            return run(sample)(program) - run(sample)(program)

    sample = corpora.head(bench.corpus, bench.work / "sample.txt", 2 * MB)
    compare("compiling, on the first run", 2, compiling, repeats=1)
    in_two_slices = {"slices": {"by": "group"}, "svd": {"dims": 100}}
    for program in programs:  # compiles the kernels
        run(corpora.in_groups(sample, bench.work / "sample.jsonl", 2), **in_two_slices)(program)

    compare("the whole default run", 1.25, run(bench.corpus))
    compare("a run that has nothing to do", 2, run_again)
    plain = compare("text to counts", 1.25, run(bench.corpus, *TO_COUNTS))
    variants = {
        "with accents and capitals": (1.7, corpora.respelled(bench.corpus, bench.work / "accented.txt", "accented")),
        "in Hangul": (1, corpora.respelled(bench.corpus, bench.work / "hangul.txt", "Hangul")),
        f"as {FILES:,} files": (2, corpora.as_files(bench.corpus, bench.work / "files", FILES)),
    }
    for name, (floor, corpus) in variants.items():
        seconds = compare(f"text to counts, {name}", floor, run(corpus, *TO_COUNTS))
        bench.report("the same, against one file of plain text", f"{seconds / plain:.2f} times its time")

    if folder := bench.needs("wikipedia"):
        articles = _wikipedia_in_two_groups(folder, bench.work / "wikipedia.jsonl")
        sliced = compare("Wikipedia as JSON Lines, in two slices", 1.5, run(articles, **in_two_slices), repeats=1)
        ours, theirs = (_disk(bench.work / f"run-{number}") for number in range(2))
        whole = run(articles, svd={"dims": 100})(TALLYVEC)
        unsliced = _disk(bench.work / "run-0")
        disk = f"{(ours - unsliced) / MB:.0f} MB (the baseline's {(theirs - unsliced) / MB:.0f} MB)"
        bench.report("what the slices add", f"{sliced / whole - 1:.0%} to the time, and {disk}")


def report_of_many_slices(bench: Bench) -> None:
    text = corpora.head(bench.corpus, bench.work / "head.txt", SMALL_SLICES_BYTES)
    corpus = corpora.in_groups(text, bench.work / "groups.jsonl", SMALL_SLICES)
    run = measure(*TALLYVEC, "run", bench.config(corpus, "groups", slices={"by": "group"}, svd={"dims": 100})).seconds
    pages = (bench.work / f"report-{number}.html" for number in range(REPEATS))
    report = min(measure(*TALLYVEC, "report", bench.work / "groups", page).seconds for page in pages)
    figures = f"{report:.1f} s; the run {run:.1f} s; {report / run:.2f} of its time (at most 0.5)"
    bench.report(f"the report of {SMALL_SLICES} small slices", figures, report <= run / 2)


def _wikipedia_in_two_groups(folder: Path, path: Path) -> Path:
    with path.open("w", encoding="utf-8") as file:
        for text, group in zip(corpora.wikipedia_texts(folder), itertools.cycle("ab")):
            print(json.dumps({"group": group, "text": text}, ensure_ascii=False), file=file)
    return path


def _disk(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
