"""A score's interval comes from computing the axis and the word's vector again without each unit of the documents."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.change.intervals import FEWEST_UNITS, Interval, jackknife_interval
from tallyvec.model.change.tallies import tallies
from tallyvec.model.change.units import Units
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.run import StoredRun, once_per_run
from tallyvec.model.stored.usages import StoredUsages

_WORDS_FOR_CENTRE = 256
_UNSTABLE_SHARE = 0.5  # of the SVD's dimensions; benchmarks/axes.py measures the coverage that it gives


class Score(NamedTuple):
    cosine: float
    added_variance: float = 0.0  # of its Fisher's z, from causes that the usages do not show


class ScoredDocuments(NamedTuple):
    """These are some documents, with the scores there that need intervals. Words are given by their rows."""

    members: DocumentSet
    units: Units
    centre: Array
    counts: Mapping[int, int]  # the occurrences of the scored words and of the axis's
    scores: Mapping[int, Score]


def intervals(
    usages: StoredUsages, samples: Sequence[ScoredDocuments], weights: Mapping[int, float]
) -> list[dict[int, Interval]]:
    """Return each sample's intervals by word, for an axis that sums some words' unit vectors with these weights."""
    axes = [np.zeros((sample.units.total, usages.dims)) for sample in samples]  # a row without each unit
    has_pole = [np.zeros(sample.units.total, np.bool_) for sample in samples]
    fewest = [sample.units.total for sample in samples]  # the units with the axis's rarest word
    found: list[dict[int, Interval]] = [{} for _ in samples]
    with tuned():
        for at, word, vectors, has_word in _without_each_unit(usages, samples, sorted(weights)):
            axes[at] += weights[word] * vectors
            has_pole[at] |= has_word
            fewest[at] = min(fewest[at], int(has_word.sum()))
        scored = sorted({word for sample in samples for word in sample.scores})
        for at, word, vectors, has_word in _without_each_unit(usages, samples, scored):
            least = min(fewest[at], int(has_word.sum()))
            if least >= FEWEST_UNITS and (score := samples[at].scores.get(word)):
                cosines = np.einsum("ij,ij->i", vectors, unit_rows(axes[at]))[has_pole[at] | has_word]
                found[at][word] = jackknife_interval(score.cosine, cosines, least, score.added_variance)
    return found


def _without_each_unit(
    usages: StoredUsages, samples: Sequence[ScoredDocuments], words: list[int]
) -> Iterator[tuple[int, int, Array, Array]]:
    """Yield a sample's index, a word, its unit vector without each unit, and whether each unit contains it."""
    if not words:
        return
    # A tally needs only an upper bound on the documents that contain its word.
    documents = np.array([[min(each.counts.get(row, 0), each.members.documents) for each in samples] for row in words])
    sets, units = [each.members for each in samples], [each.units for each in samples]
    for word, found in zip(words, tallies(usages, np.array(words), sets, units, documents), strict=True):
        for at, tally in enumerate(found):
            sums = tally.centred(samples[at].centre)
            yield at, word, unit_rows(sums.sum(axis=0) - sums), tally.sizes > 0


def truncation_variance(vector: Array, axis: Array) -> float:
    """Estimate the variance that the SVD's cut adds to Fisher's z of two unit vectors' cosine.

    The last singular values lie so close that other documents would give other dimensions there. So this sums the
    squared changes, to first order, from leaving out each of those.
    """
    cosine = vector @ axis
    changes = (vector * axis - cosine * (vector**2 + axis**2) / 2) / max(1 - cosine**2, np.finfo(np.float32).eps)
    return float(np.sum(changes[len(changes) - round(_UNSTABLE_SHARE * len(changes)) :] ** 2))


@once_per_run
def rough_centre(run: StoredRun) -> Array:
    """Estimate the mean of all words' mean usages from evenly spaced words, since all would take a whole pass."""
    step = max(1, run.vocabulary_size // _WORDS_FOR_CENTRE)
    words = np.arange(step // 2, run.vocabulary_size, step)
    usages = StoredUsages(run)
    sums, documents = np.zeros((len(words), usages.dims)), np.zeros((len(words), 1))
    for piece in usages.scan(words):
        sums[piece.word // step] += piece.vectors.sum(axis=0, dtype=np.float64)
        documents[piece.word // step] += len(piece.vectors)
    return np.asarray((sums / documents).mean(axis=0))
