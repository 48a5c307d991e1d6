"""How often `trend`'s intervals hold the truth.

Wikipedia's articles are the population, whose rates and cosines are known. Slices of several sizes are drawn from it.
"""

import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import tallyvec
from change import run_on, wikipedia_articles
from measure import Bench
from tallyvec.engine.tuning import tuned
from tallyvec.kernels.arrays import unit_rows
from tallyvec.model.intervals import FEWEST_DOCUMENTS, CosineSample, RateSample
from tallyvec.model.stored_usages import StoredUsages

_WORDS = 4000  # the most frequent, whose true vectors rest on enough documents
_NEAR = 3  # a near word is among this many neighbours
_SLICE_SIZES = (6, 12, 40, 150, 500, 2000)
_TRIALS = 4000
_BANDS = (FEWEST_DOCUMENTS, 10, 20, 50, 200, 10**4)  # of the documents that hold the word, or the rarer word
_LEAST_COVERAGE = 0.9  # over all the bands
_PLAIN_RESAMPLES = 199
_TAILS = (0.025, 0.975)


class _Word(NamedTuple):
    documents: np.ndarray
    occurrences: np.ndarray
    usages: np.ndarray

    def within(self, drawn: np.ndarray) -> "_Word":
        """In a slice of these documents, which are numbered anew."""
        rows = np.searchsorted(self.documents, drawn).clip(max=len(self.documents) - 1)
        places = np.flatnonzero(self.documents[rows] == drawn)
        return _Word(places, self.occurrences[rows[places]], self.usages[rows[places]])


def _cosine(pair: list[_Word]) -> float:
    first, second = (unit_rows(word.usages.mean(axis=0)) for word in pair)
    return float(first @ second)


def _plain_interval(pair: list[_Word], size: int, draw: np.random.Generator) -> np.ndarray:
    """Percentiles of the cosine itself, as a control."""
    weights = draw.poisson(1, (_PLAIN_RESAMPLES, size)).astype(np.float32)
    first, second = (unit_rows(weights[:, word.documents] @ word.usages) for word in pair)
    return np.quantile((first * second).sum(axis=1), _TAILS)


def intervals(bench: Bench) -> None:
    if not (folder := bench.needs("wikipedia")):
        return
    run_on(bench, [("all", article) for _, article in wikipedia_articles(folder)], "population")
    usages = StoredUsages(tallyvec.open(bench.work / "population")._stored)
    _, lengths = usages.document_lengths(0)
    centre = usages.centre(0).astype(np.float32)
    units = unit_rows(usages.vectors(0)[:_WORDS])

    def read(word: int) -> _Word:
        columns = zip(*((piece.documents, piece.occurrences, piece.vectors) for piece in usages.of(word)), strict=True)
        documents, occurrences, vectors = map(np.concatenate, columns)
        return _Word(documents, occurrences, vectors - centre)

    draw = np.random.default_rng(0)
    hits = defaultdict(list)  # the documents that held the word, and whether the interval held the truth
    with tuned():
        for trial in range(_TRIALS // len(_SLICE_SIZES)):
            word, other = (int(_WORDS ** draw.random() if trial % 4 < 2 else draw.integers(_WORDS)) for _ in range(2))
            kind = "near" if trial % 2 else "random"
            if kind == "near":
                other = int(np.argsort(-units @ units[word])[1 + draw.integers(_NEAR)])
            if word == other:
                continue
            whole = [read(word), read(other)]
            true_rate = whole[0].occurrences.sum() / lengths.sum()
            true_cosine = _cosine(whole)
            for size in _SLICE_SIZES:
                drawn = draw.integers(len(lengths), size=size)
                pair = [each.within(drawn) for each in whole]
                if (holders := len(pair[0].documents)) >= FEWEST_DOCUMENTS:
                    rate = RateSample(lengths[drawn])
                    rate.add(pair[0].documents, pair[0].occurrences)
                    low, high = rate.interval(trial)
                    hits["rate"].append((holders, low <= true_rate <= high))
                if (holders := min(len(each.documents) for each in pair)) >= FEWEST_DOCUMENTS:
                    cosine = CosineSample(len(centre), trial)
                    cosine.add([each.documents for each in pair], [each.usages for each in pair])
                    low, high = cosine.interval(_cosine(pair))
                    hits[f"cosine of {kind} words"].append((holders, low <= true_cosine <= high))
                    low, high = _plain_interval(pair, size, draw)
                    hits[f"cosine of {kind} words, plain percentiles"].append((holders, low <= true_cosine <= high))
    for what, found in sorted(hits.items()):
        holders, held = np.array(found).T
        bands = {low: held[(low <= holders) & (holders < high)] for low, high in itertools.pairwise(_BANDS)}
        by_band = ", ".join(f"from {low}: {own.mean():.0%} of {len(own)}" for low, own in bands.items())
        holds = None if "plain" in what else bool(held.mean() >= _LEAST_COVERAGE)
        bench.report(f"coverage, {what}", f"{held.mean():.1%}; by documents, {by_band}", holds)
