"""Speed against the peers, by format and script, and of the sparse product."""

import os
import shutil
import tempfile
import timeit
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import corpora
import tallyvec
from measure import PEERS, TALLYVEC, Bench, measure
from tallyvec.kernels.arrays import SLAB, Band, zero_slab
from tallyvec.kernels.slabs import Product, Strips
from tallyvec.linalg.panels import TILE_ROWS
from tallyvec.store.arrays.blocks import even_edges, spans


def _compare(bench: Bench, job: str, ours: float, peer: str, theirs: float, floor: float) -> None:
    bench.report(job, f"{ours:.1f} s; {peer} {theirs:.1f} s; {theirs / ours:.1f} times as fast", theirs / ours >= floor)


def counting(bench: Bench) -> None:
    bench.run(bench.corpus, "--until", "reduce")  # compiles the kernels
    ours = bench.median_run(bench.corpus, "--until", "reduce")
    peer = sorted((measure(*PEERS, "count", bench.corpus) for _ in range(3)), key=lambda run: run.seconds)[1]
    _compare(bench, "text to counts", ours.seconds, "NumPy and SciPy", peer.seconds, 3.5)
    cells = ours.json["summary"]["counts_nnz"]
    bench.report("non-zero counts", f"{cells:,}; the peer {peer.json['cells']:,}", cells == peer.json["cells"])
    if not shutil.which("Rscript"):
        return bench.report("text2vec: skipped", "it needs R, with that package")
    compiled = measure("Rscript", Path(__file__).with_name("count.R"), bench.corpus)
    _compare(bench, "text to counts", ours.seconds, "text2vec", compiled.seconds, 3.5)
    bench.report("non-zero counts", f"text2vec {compiled.json['cells']:,}, as its windows keep the rare words' places")


def speed(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        cold = bench.run(bench.corpus)
    bench.run(bench.corpus)
    whole = bench.median_run(bench.corpus)
    bench.report("stages", ", ".join(f"{stage['name']} {stage['seconds']:.1f} s" for stage in whole.json["stages"]))
    bench.report("compiling, on the first run", f"{cold.seconds - whole.seconds:.1f} s")
    model, matrix = tallyvec.open(bench.work / "run"), bench.work / "ppmi.npz"
    model.export(matrix, "npz", what="ppmi", overwrite=True)
    peer, exact = (
        measure(*PEERS, "randomized_svd", matrix).json,
        np.array(measure(*PEERS, "arpack", matrix).json["values"]),
    )
    _compare(bench, "svd stage", whole.stage("svd"), "scikit-learn", peer["seconds"], 7)
    ours, theirs = (float(np.abs(values / exact - 1).max()) for values in (model.singular_values, peer["values"]))
    bench.report("worst singular value, against ARPACK", f"{ours:.4%}; scikit-learn {theirs:.1%}", ours <= 0.003)
    peer = measure(*PEERS, "skipgram", bench.corpus, bench.work / "skipgram.npz")
    _compare(bench, "whole run", whole.seconds, "gensim skip-gram", peer.seconds, 10)

    word = model.words[500]
    for query in (["neighbors", word], ["neighbors", word, "--space", "ppmi"], ["collocates", word]):
        seconds = min(measure(*TALLYVEC, query[0], bench.work / "run", *query[1:]).seconds for _ in range(3))
        bench.report(f"`{' '.join(query)}`, whole process", f"{seconds:.2f} s")
    _product_rate(bench, model)


def _product_rate(bench: Bench, model: tallyvec.Model) -> None:
    ppmi, dense = model.ppmi.to_scipy(), np.ones((2000, 2000), np.float32)
    band, slab = (
        Band(ppmi.indptr.astype(np.int64), ppmi.indices, ppmi.data.astype(np.float32)),
        zero_slab(len(model), "float32"),
    )

    strips = Strips.cut(band, len(model))

    def multiply() -> None:
        product = Product(strips, "float32")
        for start, stop in spans(even_edges(len(model), TILE_ROWS)):
            product.add(slab[start:stop])

    with threadpool_limits(1):
        sparse_rate = 2 * SLAB * ppmi.nnz / np.median(timeit.repeat(multiply, number=1, repeat=15))
        dense_rate = 2 * len(dense) ** 3 / np.median(timeit.repeat(lambda: dense @ dense, number=1, repeat=7))
    bench.report(
        "sparse product, one core", f"{sparse_rate / 1e9:.0f} GFLOP/s; dense BLAS {dense_rate / 1e9:.0f} GFLOP/s"
    )


def formats(bench: Bench) -> None:
    variants = {
        "plain text": bench.corpus,
        "accented": corpora.respelled(bench.corpus, bench.work / "accented.txt", "accented"),
        "Hangul": corpora.respelled(bench.corpus, bench.work / "hangul.txt", "Hangul"),
        "JSON Lines": corpora.as_jsonl(bench.corpus, bench.work / "corpus.jsonl"),
        "Parquet": corpora.as_parquet(bench.corpus, bench.work / "corpus.parquet"),
    }
    plain = 0.0
    for name, path in variants.items():
        run = bench.median_run(path, "--until", "reduce")
        plain, seconds = plain or run.seconds, run.stage("tokenize")
        megabytes, millions = path.stat().st_size / 1e6, run.json["summary"]["tokens"] / 1e6
        rate = f"{megabytes / seconds:.0f} MB/s, {millions / seconds:.1f}M tokens/s"
        bench.report(name, f"tokenize {rate}; to counts {run.seconds:.1f} s, {run.seconds / plain:.2f} of plain text's")
