"""The whole report against scikit-learn's t-SNE of its map alone, and how true each layout is to the vectors."""

import json
import re
import time

import numpy as np

import tallyvec
from measure import TALLYVEC, Bench, measure
from tallyvec.kernels.arrays import unit_rows

_MOST_MEGABYTES = 4
_TRUST_SLACK = 0.01
_NEIGHBORS = 8


def report(bench: Bench) -> None:
    from sklearn.manifold import TSNE, trustworthiness

    bench.run(bench.corpus)
    page = bench.work / "report.html"
    command = (*TALLYVEC, "report", bench.work / "run", page)
    peak = measure(*command, watch_memory=True).peak  # this compiles the kernel, too
    seconds = measure(*command).seconds
    shown = json.loads(re.findall(r'type="application/json">(.*?)</script>', page.read_text("utf-8"))[0])["map"]
    units = unit_rows(tallyvec.open(bench.work / "run").vectors[shown["words"]])
    started = time.perf_counter()
    peer = TSNE(perplexity=20, max_iter=600, random_state=0).fit_transform(units)
    ratio = seconds / (time.perf_counter() - started)

    bench.report("report", f"{seconds:.1f} s, {peak / 1e6:.0f} MB; {ratio:.2f} times scikit-learn's t-SNE", ratio <= 1)
    megabytes = page.stat().st_size / 1e6
    bench.report("its file", f"{megabytes:.1f} MB", megabytes <= _MOST_MEGABYTES)
    ours, theirs = (trustworthiness(units, np.array(each), n_neighbors=_NEIGHBORS) for each in (shown["points"], peer))
    bench.report("its map's trustworthiness", f"{ours:.3f}; scikit-learn's {theirs:.3f}", ours >= theirs - _TRUST_SLACK)
