"""95% intervals for a rate and for a cosine, from resampling documents."""

from collections import Counter

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import copies, key_of

FEWEST_DOCUMENTS = 5  # that hold the word; fewer say too little about how documents vary
RESAMPLES = 999
_TAILS = (0.025, 0.975)
_MOST_DRAWS = 10**6  # held at once
_NO_SPREAD = 1e-9  # of a rate: less is rounding
_NO_LENGTH = 1e-30

Interval = tuple[float, float]


class RateSample:
    """A slice's documents, tallied by a word's occurrences and their length, which is all that a rate depends on."""

    def __init__(self, lengths: Array) -> None:
        self._lengths = lengths
        self._kinds: Counter[tuple[int, int]] = Counter()
        for start in range(0, len(lengths), _MOST_DRAWS):
            kinds, counts = np.unique(lengths[start : start + _MOST_DRAWS], return_counts=True)
            self._kinds.update({(0, length): n for length, n in zip(kinds.tolist(), counts.tolist(), strict=True)})

    def add(self, places: Array, occurrences: Array) -> None:
        """Some of the documents that hold the word, by their places in the slice."""
        lengths = self._lengths[places].tolist()
        self._kinds.update(zip(occurrences.tolist(), lengths, strict=True))
        self._kinds.subtract({(0, length): count for length, count in Counter(lengths).items()})

    def interval(self, seed: int) -> Interval:
        """Of the share of tokens, by the bootstrap-t: a word's counts are too skewed for plain percentiles."""
        kinds = sorted((+self._kinds).items())
        occurrences, lengths = np.array([kind for kind, _ in kinds], np.float64).T
        counts = np.array([count for _, count in kinds])
        [rate], [error] = _rates(counts[None], occurrences, lengths)
        if error <= _NO_SPREAD * rate:
            return float(rate), float(rate)
        draw = np.random.default_rng(seed)
        step = max(1, _MOST_DRAWS // len(counts))
        scores = []
        for start in range(0, RESAMPLES, step):
            drawn = draw.multinomial(counts.sum(), counts / counts.sum(), min(step, RESAMPLES - start))
            rates, errors = _rates(drawn, occurrences, lengths)
            has_spread = errors > _NO_SPREAD * rate
            scores.append((rates - rate) / np.where(has_spread, errors, error))
        high, low = rate - error * np.quantile(np.concatenate(scores), _TAILS)
        return float(np.clip(low, 0, rate)), float(np.clip(high, rate, 1))


def _rates(counts: Array, occurrences: Array, lengths: Array) -> tuple[Array, Array]:
    """The rate and its standard error, for each row of how many documents there are of each kind."""
    tokens = np.maximum((counts * lengths).sum(axis=1), 1)
    rates = (counts * occurrences).sum(axis=1) / tokens
    residuals = occurrences - rates[:, None] * lengths
    return rates, np.sqrt((counts * residuals**2).sum(axis=1)) / tokens


class CosineSample:
    """Two words' centred usages in one slice, summed for each resample of its documents.

    Noise lengthens a mean, and so draws its cosines toward zero: percentiles of plain cosines mostly miss the true one
    for near words. So each product of two means here leaves out the product of a document with itself, where the noise
    is (a U-statistic). The resamples are Poisson's, which can be drawn as the documents stream by.
    """

    def __init__(self, dims: int, seed: int) -> None:
        self._key = key_of(seed)
        self._sums = np.zeros((2, RESAMPLES, dims))
        self._sizes = np.zeros((2, RESAMPLES))
        # Of each word with itself, then of the two: the products within a document, and how many those are.
        self._within = np.zeros((3, RESAMPLES))
        self._pairs_within = np.zeros((3, RESAMPLES))

    def add(self, documents: list[Array], usages: list[Array]) -> None:
        """For each of the two words, all that it has in some range of documents."""
        weights = [copies(self._key, own.astype(np.int64), RESAMPLES) for own in documents]
        for word in (0, 1):
            self._sums[word] += weights[word].T @ usages[word]
            self._sizes[word] += weights[word].sum(axis=0)
            self._add_within(word, weights[word], usages[word], usages[word])
        _, first, second = np.intersect1d(documents[0], documents[1], assume_unique=True, return_indices=True)
        self._add_within(2, weights[0][first], usages[0][first], usages[1][second])

    def interval(self, measured: float) -> Interval:
        """It is widened to hold the measured cosine, which the noise may have drawn out of it."""
        left, right = [0, 1, 0], [0, 1, 1]
        products = np.einsum("kij,kij->ki", self._sums[left], self._sums[right]) - self._within
        pairs = self._sizes[left] * self._sizes[right] - self._pairs_within
        has_pairs = pairs.min(axis=0) > 0
        first, second, both = products[:, has_pairs] / pairs[:, has_pairs]
        lengths = np.sqrt(np.maximum(first, _NO_LENGTH) * np.maximum(second, _NO_LENGTH))
        low, high = np.quantile(np.clip(both / lengths, -1, 1), _TAILS).tolist()
        return min(low, measured), max(high, measured)

    def _add_within(self, product: int, weights: Array, first: Array, second: Array) -> None:
        squares = weights**2
        self._within[product] += np.einsum("ij,ij->i", first, second) @ squares
        self._pairs_within[product] += squares.sum(axis=0)
