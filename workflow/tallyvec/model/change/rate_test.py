"""This test compares a word's difference in rate between two sides with those of random splits of their units.

Its statistic is the F of `changes`, with a unit's occurrences for its summed usages and its tokens for its documents.
"""

from collections.abc import Iterator

import numpy as np

from tallyvec.kernels.arrays import Array

_SHUFFLES_AT_ONCE = 1000
_TIE = 1e-6  # the relative difference that rounding can cause between the F ratios of equivalent splits
_LARGEST_RATIO = 1e6  # above it, the variance is mostly rounding
_TINY = 1e-100


class RateTest:
    """A test holds the tokens of two sides' units. All words get the same splits, so matrix products test many."""

    words_at_once = 128

    def __init__(self, first: Array, second: Array, shuffles: int, seed: int) -> None:
        tokens = np.concatenate([first, second])
        self._has_text = tokens > 0
        self._tokens = tokens[self._has_text]
        self._real = (np.arange(len(tokens)) < len(first))[self._has_text]
        self._shuffles, self._seed = shuffles, seed
        self._first_splits = next(self._splits())

    def p_values(self, occurrences: Array, weights: Array) -> Array:
        """Return each word's two-sided p. Both arrays have a row for each word, and a column for each unit.

        A unit's weight is the share of the word's occurrences there that are not reprints.
        """
        weights = weights[:, self._has_text]
        counts, tokens = occurrences[:, self._has_text] * weights, self._tokens * weights
        terms = np.stack([counts, tokens, counts**2, counts * tokens, tokens**2])
        real = _f_ratios(terms, self._real[None])
        blocks = [self._first_splits] if self._shuffles <= _SHUFFLES_AT_ONCE else self._splits()
        has_word = (counts > 0).astype(np.float32)
        as_large = np.zeros(len(counts), np.int64)
        for splits in blocks:
            # A split that moves none of the word's units is a tie. Its F differs only by the other units' sizes,
            # which would give one author's word a tiny p wherever one side has the smaller units.
            unmoved = has_word @ (splits != self._real).T.astype(np.float32) == 0
            as_large += (unmoved | (_f_ratios(terms, splits) >= real * (1 - _TIE))).sum(axis=1)
        return (1 + as_large) / (1 + self._shuffles)

    def _splits(self) -> Iterator[Array]:
        """Yield blocks of random splits. A row says for each unit whether it is on the first side."""
        draw = np.random.default_rng(self._seed)
        for done in range(0, self._shuffles, _SHUFFLES_AT_ONCE):
            yield draw.permuted(np.tile(self._real, (min(_SHUFFLES_AT_ONCE, self._shuffles - done), 1)), axis=1)


def _f_ratios(terms: Array, splits: Array) -> Array:
    """Return, for each word and split, the squared gap between two rates over the sum of their clustered variances."""
    rates, variance = [], 0.0
    for flags in (splits, ~splits):
        counts, tokens, squared_counts, products, squared_tokens = terms @ flags.T.astype(np.float64)
        tokens = np.maximum(tokens, _TINY)  # a split may leave one side only reprints
        rate, units = counts / tokens, flags[0].sum()
        variance += (squared_counts - rate * (2 * products - rate * squared_tokens)) / tokens**2 * units / (units - 1)
        rates.append(rate)
    gap = (rates[0] - rates[1]) ** 2
    return gap / np.maximum(variance, gap / _LARGEST_RATIO + _TINY)
