"""Where each word lies on the map."""

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.tsne import gradient
from tallyvec.model.export.plot import principal_plane

_TSNE_FROM = 50  # words; with fewer, a projection says more
_PERPLEXITY = 20
_WORDS_A_PERPLEXITY = 4  # a small map needs a perplexity well below its number of words
_NEAR_A_PERPLEXITY = 3  # farther words have next to no affinity (van der Maaten 2014)
_PRECISION_POWERS = (-10.0, 30.0)  # of 2, between which each word's precision is sought
_BISECTIONS = 30
_START_SPREAD = 1e-4
# Steps, exaggeration and momentum. The usual exaggeration of 12 draws words together into one point.
_PHASES = ((100, 4, 0.5), (400, 1, 0.8))
_WORDS_A_RATE = 12  # Belkina et al. 2019
_LEAST_RATE = 50
_GAIN_RISE = 0.2
_GAIN_FALL = 0.8
_LEAST_GAIN = 0.01


def lay_out(units: Array) -> tuple[str, Array]:
    """The method's name, and a point a word. Each axis runs from -1 to 1."""
    method, points = "principal components", principal_plane(units)
    if len(units) >= _TSNE_FROM and np.ptp(points) > 0:
        method, points = "t-SNE", _tsne(units, points)
    low, high = points.min(axis=0), points.max(axis=0)
    return method, np.divide(2 * points - low - high, high - low, out=np.zeros(points.shape), where=high > low)


def _tsne(units: Array, start: Array) -> Array:
    """Gradient descent with momentum and a gain for each coordinate."""
    near, affinities = _affinities(units)
    points = np.ascontiguousarray(start.T / start.std() * _START_SPREAD, np.float32)
    rate = max(len(units) / _WORDS_A_RATE, _LEAST_RATE)
    for steps, exaggeration, momentum in _PHASES:
        pulls = affinities * exaggeration
        velocity = np.zeros_like(points)
        gains = np.ones_like(points)
        for _ in range(steps):
            slopes = gradient(points, near, pulls)
            is_downhill = velocity * slopes < 0
            gains = np.where(is_downhill, gains + _GAIN_RISE, gains * _GAIN_FALL).clip(_LEAST_GAIN)
            velocity = momentum * velocity - rate * gains * slopes
            points += velocity
            points -= points.mean(axis=1, keepdims=True)  # exaggeration may shrink them below an offset's rounding
    return points.T.astype(np.float64)


def _affinities(units: Array) -> tuple[Array, Array]:
    """Each word's nearest words, and Gaussian weights for them that have the wanted perplexity. All sum to a half."""
    perplexity = min(_PERPLEXITY, len(units) / _WORDS_A_PERPLEXITY)
    count = int(_NEAR_A_PERPLEXITY * perplexity)
    distances = 2 - 2 * units @ units.T  # squared
    np.fill_diagonal(distances, np.inf)
    near = np.sort(np.argpartition(distances, count, axis=1)[:, :count], axis=1)
    distances = np.take_along_axis(distances, near, axis=1).astype(np.float64)
    distances -= distances.min(axis=1, keepdims=True)

    low, high = (np.full((len(units), 1), power) for power in _PRECISION_POWERS)
    for _ in range(_BISECTIONS):
        power = (low + high) / 2
        energies = 2**power * distances
        weights = np.exp(-energies)
        totals = weights.sum(axis=1, keepdims=True)
        entropies = np.log(totals) + (weights * energies).sum(axis=1, keepdims=True) / totals
        is_too_wide = entropies > np.log(perplexity)
        low, high = np.where(is_too_wide, power, low), np.where(is_too_wide, high, power)
    return near, (weights / totals / (2 * len(units))).astype(np.float32)
