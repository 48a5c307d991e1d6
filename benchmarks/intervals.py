"""How often `trend`'s intervals hold what they estimate.

Wikipedia's articles are the population, whose rates and cosines are known. Slices of several sizes are drawn from it.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import tallyvec
from change import run_on, wikipedia_articles
from measure import Bench
from tallyvec.engine.jobs.tuning import tuned
from tallyvec.kernels.arrays import unit_rows
from tallyvec.model.change.intervals import cosine_interval, rate_interval
from tallyvec.model.change.tallies import WordTally
from tallyvec.model.change.units import UNITS, Units
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.model.stored.usages import StoredUsages

_WORDS = 4000  # the most frequent, whose true vectors rest on enough documents
_NEAR = 3  # a near word is among this many neighbours
_SLICE_SIZES = (12, 40, 150, 500, 2000)
_PAIRS = 120
_SLICES = 20  # of each size, for each pair
_BANDS = (5, 10, 20, 50, 200, 10**4)  # of the documents that hold the word, or the rarer word
_LEAST_COVERAGE = 0.9  # over all the bands
_CEILING = 0.9995  # is printed as 1.000


class _Word(NamedTuple):
    documents: np.ndarray
    occurrences: np.ndarray
    usages: np.ndarray

    def tally(self, drawn: np.ndarray, units: Units) -> WordTally:
        """In a slice of these documents, which are numbered anew."""
        rows = np.searchsorted(self.documents, drawn).clip(max=len(self.documents) - 1)
        places = np.flatnonzero(self.documents[rows] == drawn)
        tally = WordTally(units, len(places), self.usages.shape[1])
        tally.count(places, self.occurrences[rows[places]], self.usages[rows[places]])
        return tally


class _Outcome(NamedTuple):
    what: str
    documents: int
    value: float  # whether an interval held its target, or else an error


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(unit_rows(first.sum(axis=0)) @ unit_rows(second.sum(axis=0)))


def _trials(
    pair: list[_Word], kind: str, size: int, lengths: np.ndarray, centre: np.ndarray, draw: np.random.Generator
) -> Iterator[_Outcome]:
    true_rate = pair[0].occurrences.sum() / lengths.sum()
    true_cosine = _cosine(*(word.usages - centre for word in pair))
    cosines = []
    for seed in range(_SLICES):
        drawn = draw.choice(len(lengths), size, replace=False)
        for what, documents in {"rate, every document twice": np.tile(drawn, 2), "rate": drawn}.items():
            unit = np.arange(len(documents)) * UNITS // len(documents)
            units = Units(UNITS, unit.take)
            first = pair[0].tally(documents, units)
            tokens = np.bincount(unit, lengths[documents], UNITS)
            if rate := rate_interval(first.occurrences, tokens, first.new_shares(), seed):
                yield _Outcome(
                    f"coverage, {what}", first.documents * size // len(documents), rate[0] <= true_rate <= rate[1]
                )
        second = pair[1].tally(drawn, units)
        sums = first.centred(centre), second.centred(centre)
        if interval := cosine_interval(cosine := _cosine(*sums), *sums):
            cosines.append((min(first.documents, second.documents), cosine, *interval))
    if len(cosines) < _SLICES // 2:
        return
    total = sum(cosine for _, cosine, _, _ in cosines)
    for holders, cosine, low, high in cosines:
        expected = (total - cosine) / (len(cosines) - 1)  # in the other slices of this size
        yield _Outcome(f"coverage, cosine of {kind} words", holders, low <= expected <= high)
        yield _Outcome(f"{kind} words: intervals that hold all Wikipedia's cosine", holders, low <= true_cosine <= high)
        yield _Outcome(f"{kind} words: the cosine less all Wikipedia's", holders, cosine - true_cosine)
        yield _Outcome(f"{kind} words: intervals that end at 1.000", holders, high >= _CEILING)


def intervals(bench: Bench) -> None:
    if not (folder := bench.needs("wikipedia")):
        return
    run_on(bench, [("all", article) for _, article in wikipedia_articles(folder)], "population")
    population = StoredSlice(tallyvec.open(bench.work / "population")._stored, 0)
    usages = StoredUsages(population)
    lengths = np.concatenate([tokens for _, tokens in StoredDocuments(population).lengths(population.members)])
    vectors = unit_rows(population.vectors[:_WORDS])

    def read(word: int) -> _Word:
        pieces = usages.scan(np.array([word]))
        columns = zip(*((piece.documents, piece.occurrences, piece.vectors) for piece in pieces), strict=True)
        return _Word(*map(np.concatenate, columns))

    draw = np.random.default_rng(0)
    outcomes = defaultdict(list)
    with tuned():
        for trial in range(_PAIRS):
            word, other = (int(_WORDS ** draw.random() if trial % 4 < 2 else draw.integers(_WORDS)) for _ in range(2))
            kind = "near" if trial % 2 else "random"
            if kind == "near":
                other = int(np.argsort(-vectors @ vectors[word])[1 + draw.integers(_NEAR)])
            pair = [read(word), read(other)]
            for size in _SLICE_SIZES if word != other else ():
                for what, *outcome in _trials(pair, kind, size, lengths, population.centre, draw):
                    outcomes[what].append(outcome)
    for what, found in sorted(outcomes.items()):
        holders, values = np.array(found).T
        bands = {low: values[(low <= holders) & (holders < high)] for low, high in itertools.pairwise(_BANDS)}
        by_band = ", ".join(f"from {low}: {own.mean():.2f}" for low, own in bands.items())
        holds = bool(values.mean() >= _LEAST_COVERAGE) if what.startswith("coverage") else None
        bench.report(what, f"{values.mean():.3f} of {len(values):,}; by documents, {by_band}", holds)
