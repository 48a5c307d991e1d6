"""`usages` and `regress` of one word, on the Wikipedia articles and on ten times as many."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import tallyvec
from corpora import wikipedia_texts
from measure import TALLYVEC, WORKERS, Bench, measure

MEMORY = 10**9
_WORD = "energy"
_MOST_SECONDS = 1.5
_AUTHORS = 500
_MIN_COUNT = 5  # for each copy, so that the vocabulary stays the same


def _write_articles(folder: Path, corpus: Path, copies: int) -> None:
    """Each article has a random author, whose party it shares, and a random year."""
    draw = np.random.default_rng(0)
    with corpus.open("w") as file:
        for text in (text for _ in range(copies) for text in wikipedia_texts(folder)):
            author, year = draw.integers([0, 1900], [_AUTHORS, 2020]).tolist()
            fields = {"name": f"author {author}", "party": "abc"[author % 3], "year": year}
            print(json.dumps(fields | {"text": " ".join(text.split())}), file=file)


def _median_seconds(folder: Path, question: Callable[[tallyvec.Model], object]) -> float:
    """The model is opened anew each time, so that nothing is cached but the imports and the files' pages."""
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        question(tallyvec.open(folder))
        seconds.append(time.perf_counter() - started)
    return sorted(seconds)[1]


def _usages(model: tallyvec.Model) -> object:
    usages = model.usages(_WORD)
    return list(usages.documents), usages.vectors


def regression(bench: Bench) -> None:
    if not (articles := bench.needs("wikipedia")):
        return
    corpus, folder = bench.work / "regression.jsonl", bench.work / "regression"
    for copies in (1, 10):
        _write_articles(articles, corpus, copies)
        config = bench.config(
            corpus,
            "regression",
            vocab={"min_count": copies * _MIN_COUNT},
            compute={"workers": WORKERS, "memory": "1GB"},
        )
        measure(*TALLYVEC, "run", config, "--set", "corpus.fields=[name, party, year]")
        model = tallyvec.open(folder)
        size = f"{model.summary['tokens'] / 1e6:.0f}M tokens"
        regress = partial(tallyvec.Model.regress, word=_WORD, fields=["party", "year"], unit="name")
        for name, question in {"usages": _usages, "regress": regress}.items():
            seconds = _median_seconds(folder, question)
            what = f"{name} of {_WORD!r}, in {len(model.usages(_WORD)):,} documents, {size}"
            bench.report(what, f"{seconds:.2f} s", seconds <= _MOST_SECONDS)
        for word in (_WORD, model.words[0]):
            run = measure(*TALLYVEC, "regress", folder, word, "party", "year", "--unit", "name", watch_memory=True)
            figures = f"{run.seconds:.1f} s, {run.peak / 1e6:.0f} MB"
            bench.report(f"the command regress of {word!r}, {size}", figures, run.peak <= MEMORY)
