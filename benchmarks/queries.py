"""Queries of an open model, beside gensim's on the same vectors."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tallyvec
from measure import Bench

CALLS = 100
BATCH = 2000
MOST_RATIO = 1  # both wait for the same 4 bytes a number from memory


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _calls(model: Any, words: list[str]) -> float:
    return _seconds(lambda: [model.most_similar(word) for word in words])


def compare(bench: Bench, folder: Path) -> None:
    model = tallyvec.open(folder)
    keyed = tallyvec.open(folder).to_gensim()
    words = model.words[:: max(1, len(model) // CALLS)][:CALLS]

    def report(what: str, ours: float, theirs: float, most: float | None) -> None:
        figures = f"{ours:.2f} s, gensim {theirs:.2f} s: {ours / theirs:.2f} of its time"
        bench.report(what, figures, None if most is None else ours <= most * theirs)

    report(f"the first {len(words)} most_similar, with loading", _calls(model, words), _calls(keyed, words), None)
    rounds = [(_calls(model, words), _calls(keyed, words)) for _ in range(3)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    report(f"{len(words)} more", ours, theirs, MOST_RATIO)

    many = model.words[:BATCH]
    batch = _seconds(lambda: tallyvec.open(folder).most_similar_batch(many))
    report(f"a batch of {len(many):,}, from a model just opened", batch, theirs * len(many) / len(words), 1)
    look_ups = [_seconds(lambda each=each: [each[word] for word in model.words]) for each in (model, keyed)]
    report(f"{len(model):,} words' vectors, one at a time", *look_ups, None)


def queries(bench: Bench) -> None:
    bench.run(bench.corpus)
    compare(bench, bench.work / "run")
