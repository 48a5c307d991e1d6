"""Runs far larger than their memory limit."""

from pathlib import Path

import numpy as np
import psutil

import corpora
import tallyvec
from measure import TALLYVEC, Bench, Measurement, measure
from tallyvec.sizes import GB

LIMIT = 10**9
_LIMITED = ("--set", "compute.memory=1GB")


def _report(bench: Bench, what: str, run: Measurement) -> None:
    bench.report(what, f"peak {run.peak / 1e6:.0f} MB, {run.seconds:.1f} s", run.peak <= LIMIT)


def memory(bench: Bench) -> None:
    one = bench.run(bench.corpus, *_LIMITED, watch_memory=True)
    _report(bench, "the corpus", one)
    for what, one_line in (("ten times the corpus", False), ("the same as one line", True)):
        path = corpora.repeated(bench.corpus, bench.work / "large.txt", 10, one_line)
        run = bench.run(path, *_LIMITED, watch_memory=True)
        _report(bench, f"{what} ({run.json['summary']['words']:,} words)", run)
        bench.report(
            f"{what}, against one", f"{run.seconds / one.seconds:.1f} times as long", run.seconds <= 11 * one.seconds
        )
    run = bench.run(
        corpora.with_rare_tokens(bench.corpus, bench.work / "large.txt", 20_000_000), *_LIMITED, watch_memory=True
    )
    _report(bench, f"{run.json['summary']['distinct_tokens']:,} distinct tokens", run)


def vocabulary(bench: Bench) -> None:
    corpus, output = corpora.planted_topics(bench.work / "large.txt", 200, 7_500), bench.work / "planted"
    options = (*_LIMITED, "--set", "svd.dims=200")
    run = bench.run(corpus, *options, name="planted", watch_memory=True)
    _report(bench, "{words:,} words by {dims} dimensions".format(**run.json["summary"]), run)
    _report(bench, "`neighbors` on that", measure(*TALLYVEC, "neighbors", output, "t7w7", watch_memory=True))

    report_neighbours(bench, output, topics=200)
    subwords = (*TALLYVEC, "run", bench.work / "planted.yaml", *options, "--set", "vectors.subwords=0.5")
    _report(bench, "adding subwords to that", measure(*subwords, watch_memory=True))


def report_neighbours(bench: Bench, output: Path, topics: int) -> None:
    model = tallyvec.open(output)
    asked = [f"t{topic}w{topic}" for topic in range(0, topics, topics // 20)]
    hits = [near.split("w")[0] == word.split("w")[0] for word in asked for near, _ in model.most_similar(word)]
    bench.report("neighbours in the planted topic", f"{sum(hits)} of {len(hits)}", bool(np.mean(hits) > 0.95))


def traffic(bench: Bench) -> None:
    """What the SVD reads where little fits in memory. The page cache would hide it from a timing."""
    for smoothing, floor in ((1, 8 * GB), (0.75, 14 * GB)):
        config = bench.config(bench.corpus, "run", compute={"memory": "450MB"}, ppmi={"smoothing": smoothing})
        tallyvec.run(config, until="ppmi", progress=False)
        stages = measure(*TALLYVEC, "plan", config, "--json").json["stages"]
        modelled = next(stage["traffic"]["read"] for stage in stages if stage["name"] == "svd")
        before = psutil.Process().io_counters().read_chars  # all that is read, as nothing is mapped
        tallyvec.run(config, until="svd", progress=False)
        read = psutil.Process().io_counters().read_chars - before
        figures = f"{read / GB:.1f} GB; modelled {modelled / GB:.1f} GB"
        bench.report(f"read by the SVD in 450MB, with smoothing {smoothing}", figures, read <= floor)
