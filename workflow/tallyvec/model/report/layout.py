"""The map's words are placed by t-SNE, and grouped by spherical k-means (Dhillon and Modha 2001).

A report needs no extra, which rules out scikit-learn and openTSNE. SciPy has no t-SNE, and its k-means is not spherical
and takes four times as long with its import.
"""

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.kernels.tsne import gradient
from tallyvec.model.export.plots import principal_plane

MOST_CLUSTERS = 7  # the page has as many colours and shapes
_TSNE_FROM = 50  # words; fewer are laid out by principal components
_PERPLEXITY = 20
_PRECISION_POWERS = (-10.0, 30.0)  # of 2, between which each word's precision is sought
_MOST_ROUNDS = 30  # of bisection, or of k-means
_START_SPREAD = 1e-4
# Steps, exaggeration and momentum. The usual exaggeration of 12 draws words together into one point.
_PHASES = ((100, 4, 0.5), (400, 1, 0.8))
_CLUSTERING_STARTS = 5


def lay_out(units: Array) -> tuple[str, Array]:
    """Return the method's name, and a point for each unit vector. Each axis runs from -1 to 1."""
    method, points = "principal components", principal_plane(units)
    if len(units) >= _TSNE_FROM and np.ptp(points) > 0:
        method, points = "t-SNE", _tsne(units, points)
    low, high = points.min(axis=0), points.max(axis=0)
    return method, np.divide(2 * points - low - high, high - low, out=np.zeros(points.shape), where=high > low)


def _tsne(units: Array, start: Array) -> Array:
    """Move the points from `start` by gradient descent, with momentum and a gain for each coordinate."""
    near, affinities = _affinities(units)
    points = np.ascontiguousarray(start.T / start.std() * _START_SPREAD, np.float32)
    rate = max(len(units) / 12, 50)  # Belkina et al. 2019
    for steps, exaggeration, momentum in _PHASES:
        pulls = affinities * exaggeration
        velocity = np.zeros_like(points)
        gains = np.ones_like(points)
        for _ in range(steps):
            slopes = gradient(points, near, pulls)
            gains = np.where(velocity * slopes < 0, gains + 0.2, gains * 0.8).clip(0.01)  # as in van der Maaten's t-SNE
            velocity = momentum * velocity - rate * gains * slopes
            points += velocity
            points -= points.mean(axis=1, keepdims=True)  # exaggeration may shrink them below an offset's rounding
    return points.T.astype(np.float64)


def _affinities(units: Array) -> tuple[Array, Array]:
    """Return each word's nearest words, and their Gaussian weights at the wanted perplexity. All sum to a half."""
    perplexity = min(_PERPLEXITY, len(units) / 4)  # it must be well below the number of words
    count = int(3 * perplexity)  # farther words have next to no affinity (van der Maaten 2014)
    distances = 2 - 2 * units @ units.T  # squared
    np.fill_diagonal(distances, np.inf)
    near = np.sort(np.argpartition(distances, count, axis=1)[:, :count], axis=1)
    distances = np.take_along_axis(distances, near, axis=1).astype(np.float64)
    distances -= distances.min(axis=1, keepdims=True)

    low, high = (np.full((len(units), 1), power) for power in _PRECISION_POWERS)
    for _ in range(_MOST_ROUNDS):
        power = (low + high) / 2
        energies = 2**power * distances
        weights = np.exp(-energies)
        totals = weights.sum(axis=1, keepdims=True)
        entropies = np.log(totals) + (weights * energies).sum(axis=1, keepdims=True) / totals
        is_too_wide = entropies > np.log(perplexity)
        low, high = np.where(is_too_wide, power, low), np.where(is_too_wide, high, power)
    return near, (weights / totals / (2 * len(units))).astype(np.float32)


def clusters_of(units: Array) -> list[Array]:
    """Return each cluster's rows, with the largest cluster first and the most typical word first in each."""
    centred = unit_rows(units - units.mean(axis=0))  # what all words share tells none apart
    count = min(MOST_CLUSTERS, max(1, len(units) // 4))
    draw = np.random.default_rng(0)
    trials = (_k_means(centred, count, draw) for _ in range(_CLUSTERING_STARTS))
    cosines = max(trials, key=lambda trial: trial.max(axis=1).sum())
    by_typicality = np.argsort(-cosines.max(axis=1), kind="stable")
    labels = cosines.argmax(axis=1)[by_typicality]
    return sorted((by_typicality[labels == label] for label in np.unique(labels)), key=len, reverse=True)


def _k_means(units: Array, count: int, draw: np.random.Generator) -> Array:
    """Return each word's cosine with each centre. The first centres are drawn as in k-means++."""
    centres = units[[draw.integers(len(units))]]
    while len(centres) < count:
        distances = (1 - (units @ centres.T).max(axis=1)).clip(0)
        chosen = np.argmax(distances / draw.exponential(size=len(units)))  # a weighted draw that allows all zeros
        centres = np.vstack([centres, units[chosen]])
    labels = np.full(len(units), -1)
    for _ in range(_MOST_ROUNDS):
        cosines = units @ centres.T
        labels, before = cosines.argmax(axis=1), labels
        if (labels == before).all():
            break
        centres = unit_rows(np.eye(count, dtype=units.dtype)[labels].T @ units)
    return cosines
