"""Groups of the map's words, by spherical k-means (Dhillon and Modha 2001)."""

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows

MOST_CLUSTERS = 7  # the page has as many colours and shapes
_FEWEST_WORDS_A_CLUSTER = 4  # on average
_STARTS = 5
_MOST_ROUNDS = 30


def clusters_of(units: Array) -> list[Array]:
    """The largest first, each with its most typical word first."""
    centred = unit_rows(units - units.mean(axis=0))  # what all words share tells none apart
    count = min(MOST_CLUSTERS, max(1, len(units) // _FEWEST_WORDS_A_CLUSTER))
    draw = np.random.default_rng(0)
    trials = (_settled(centred, _spread_centres(centred, count, draw)) for _ in range(_STARTS))
    cosines = max(trials, key=lambda trial: trial.max(axis=1).sum())
    by_typicality = np.argsort(-cosines.max(axis=1), kind="stable")
    labels = cosines.argmax(axis=1)[by_typicality]
    return sorted((by_typicality[labels == label] for label in np.unique(labels)), key=len, reverse=True)


def _spread_centres(units: Array, count: int, draw: np.random.Generator) -> Array:
    """As in k-means++: a word is the likelier to be drawn, the farther it is from those drawn before."""
    centres = units[[draw.integers(len(units))]]
    while len(centres) < count:
        distances = (1 - (units @ centres.T).max(axis=1)).clip(0)
        chosen = np.argmax(distances / draw.exponential(size=len(units)))  # a draw in proportion, which zeros survive
        centres = np.vstack([centres, units[chosen]])
    return centres


def _settled(units: Array, centres: Array) -> Array:
    """Each word's cosine with each centre, once no word changes its cluster."""
    labels = None
    for _ in range(_MOST_ROUNDS):
        cosines = units @ centres.T
        labels, before = cosines.argmax(axis=1), labels
        if before is not None and (labels == before).all():
            break
        membership = np.eye(len(centres), dtype=units.dtype)[labels]
        centres = unit_rows(membership.T @ units)
    return cosines
