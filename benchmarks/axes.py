"""How often an axis's intervals hold what they estimate.

The addresses' passages are dealt at random into slices, or into two runs, so a word's scores differ only by chance.
"""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tallyvec
from measure import Bench

_AXES = (
    (["she", "her"], ["he", "his"]),
    (["war", "army"], ["peace", "friendship"]),
    (["good", "great", "best"], ["bad", "evil", "poor"]),
    (["trade", "commerce"], ["law", "justice"]),
    (["public"], ["private"]),
)
_PASSAGE_WORDS = 100
_SLICES = 8
_WORDS = 150
_RANKS = (30, 4000)
_LEAST_COVERAGE = 0.92


def _passages(path: Path) -> Iterator[str]:
    for line in path.read_text("utf-8").splitlines():
        words = json.loads(line)["text"].split()
        yield from (" ".join(words[at : at + _PASSAGE_WORDS]) for at in range(0, len(words), _PASSAGE_WORDS))


def _agree(first: tuple, second: tuple) -> bool:
    """Check whether two independent scores differ by no more than their two margins allow."""
    (one, _, one_high), (other, _, other_high) = np.arctanh([first, second])
    return abs(one - other) <= np.hypot(one_high - one, other_high - other)


def axis_intervals(bench: Bench) -> None:
    if not (path := bench.needs("sotu")):
        return
    draw = np.random.default_rng(1)
    passages = draw.permutation(np.array(list(_passages(path)), object))
    corpus = bench.work / "dealt.jsonl"
    records = ({"lot": at % _SLICES, "half": at % 2, "text": text} for at, text in enumerate(passages))
    corpus.write_text("".join(json.dumps(record) + "\n" for record in records))

    def run(name: str, where: dict[str, int], **sections: dict[str, str]) -> "tallyvec.Model":
        reading = {"paths": str(corpus), "fields": ["half"], "where": where}
        return tallyvec.run({"corpus": reading, "output": str(bench.work / name), **sections}, progress=False)

    sliced = run("dealt", {}, slices={"by": "lot"})
    halves = [run(f"half-{half}", {"half": half}) for half in (0, 1)]
    words = [sliced.words[rank] for rank in np.unique(np.geomspace(*_RANKS, _WORDS).astype(int))]
    in_slices, in_runs = [], []
    for poles in _AXES:
        rows = sliced.axis(*poles).trend(words)
        for word in words:
            figures = [row[2:5] for row in rows if row.word == word and row.low is not None]
            in_slices += itertools.starmap(_agree, itertools.combinations(figures, 2))
        pairs = zip(*(half.axis(*poles).project(words) for half in halves), strict=True)
        in_runs += [_agree(one[1:], other[1:]) for one, other in pairs if None not in (*one, *other)]
    for what, found in (("two random slices", in_slices), ("two runs on random halves", in_runs)):
        share = np.mean(found)
        label = f"axis: scores of {what} that agree within their intervals"
        bench.report(label, f"{share:.3f} of {len(found):,}", bool(share >= _LEAST_COVERAGE))
