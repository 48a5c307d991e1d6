"""How often the tests find a difference between random groups of presidents, where there is none to find.

A document is a passage of an address. Each draw assigns every president to side a or b, and is kept as a field.
"""

import contextlib
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tallyvec
from measure import WORKERS, Bench

_DRAWS = 6
_PASSAGE = 100  # words
_REGRESSED = 60  # words in each draw, chosen at random from those that `changes` tested
_LEVEL = 0.05
_MOST_FALSE_ALARMS = {"changes": 0.08, "regress": 0.10, "keywords": 0.08}  # with the president as the unit


def _write_passages(addresses: Path, corpus: Path, draws: list[str]) -> None:
    records = [json.loads(line) for line in addresses.read_text("utf-8").splitlines()]
    names = sorted({record["name"] for record in records})
    random = np.random.default_rng(0)
    halves = {draw: dict(zip(names, random.permutation(len(names)) % 2, strict=True)) for draw in draws}
    with corpus.open("w") as file:
        for record in records:
            fields = {"name": record["name"]} | {draw: "ab"[halves[draw][record["name"]]] for draw in draws}
            words = record["text"].split()
            for start in range(0, len(words), _PASSAGE):
                print(json.dumps(fields | {"text": " ".join(words[start : start + _PASSAGE])}), file=file)


def _regression_p(model: tallyvec.Model, words: list[str], draw: str) -> Iterator[float]:
    for word in words:
        with contextlib.suppress(tallyvec.InputError):  # too few presidents used the word
            yield model.regress(word, [draw], unit="name", topn=0)[0].p


def placebo(bench: Bench) -> None:
    if not (addresses := bench.needs("sotu")):
        return
    corpus, draws = bench.work / "placebo.jsonl", [f"draw{number}" for number in range(_DRAWS)]
    _write_passages(addresses, corpus, draws)
    config = {
        "corpus": {"paths": str(corpus), "fields": ["name", *draws]},
        "svd": {"dims": 100},
        "compute": {"workers": WORKERS},
        "output": str(bench.work / "placebo"),
    }
    model = tallyvec.run(config, progress=False)
    random = np.random.default_rng(0)
    found = defaultdict(list)  # by test: each draw's p-values
    for draw in draws:
        a, b = (model.where(**{draw: side}) for side in "ab")
        changes = model.changes(a, b, None, unit="name")
        words = random.permutation([row.word for row in changes]).tolist()
        found["changes"].append([row.p for row in changes])
        found["regress"].append(list(itertools.islice(_regression_p(model, words, draw), _REGRESSED)))
        found["keywords"].append([row.p for row in model.keywords(a, b, None, unit="name")])
    for test, by_draw in found.items():
        alarms = [np.array(p) <= _LEVEL for p in by_draw]
        share, shares = float(np.concatenate(alarms).mean()), [each.mean() for each in alarms]
        figures = (
            f"{share:.1%} of {sum(map(len, alarms)):,} at p ≤ {_LEVEL}; "
            f"{min(shares):.1%} to {max(shares):.1%} in {_DRAWS} draws"
        )
        bench.report(f"{test}, with the president as the unit", figures, share <= _MOST_FALSE_ALARMS[test])
