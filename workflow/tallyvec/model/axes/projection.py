"""A word's score is its cosine with an axis, where both come from the whole corpus or from one slice or group."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tallyvec.errors import InputError, UnknownWordError, warn
from tallyvec.kernels.arrays import unit_rows
from tallyvec.model.axes.jackknife import Score, ScoredDocuments, intervals, rough_centre, truncation_variance
from tallyvec.model.axes.poles import Poles
from tallyvec.model.change.intervals import FEWEST_UNITS, Interval
from tallyvec.model.change.sides import FEWEST_COMPARED_UNITS, TooLittleTextError
from tallyvec.model.change.trends import slice_batches
from tallyvec.model.change.units import MOST_UNITS, UNITS, unit_field, units_of
from tallyvec.model.search.spaces import word_space
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.model.stored.text import StoredText
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.results import Projection, SliceProjection


def project(run: StoredRun, poles: Poles, words: list[str], unit: str | None) -> list[Projection]:
    """Project words in a whole run or in one side, where each word of the poles must have a vector."""
    scores = _scores(run, poles, words)
    found: dict[int, Interval] = {}
    if _has_usages(run, unit) and (weights := _weights(run, poles)):
        field = unit_field(run, unit)
        sample = _sample(run, weights, scores, field)
        _check_units(sample.units.total, field)
        [found] = intervals(StoredUsages(run), [sample], weights)
    return [_row(run, word, scores, found) for word in words]


def trend(run: StoredRun, poles: Poles, words: list[str], unit: str | None) -> list[SliceProjection]:
    """Project words in every slice. One that lacks a word of the poles has no scores, as its axis would be another."""
    rows = list(map(run.vocabulary.index, words))  # a slice has no vectors from subwords
    for word in itertools.chain(*poles):
        run.vocabulary.index(word)
    names, weights, usages = run.slices.names, _weights(run, poles), StoredUsages(run)
    has_usages = _has_usages(run, unit)
    field = unit_field(run, unit) if has_usages else None

    causes: list[str] = []  # of each slice that has no axis

    def read(number: int) -> tuple[dict[str, Score], list[int], ScoredDocuments | None]:
        side, scores = StoredSlice(run, number), {}
        try:
            scores = _scores(side, poles, words)
        except UnknownWordError as error:
            causes.append(str(error))
        sample = _sample(side, weights, scores, field) if has_usages and scores else None
        return scores, side.vocabulary.counts[rows].tolist(), sample

    found: list[SliceProjection] = []
    units: list[int] = []
    for numbers in slice_batches(run, usages, MOST_UNITS if field else UNITS) if has_usages else [range(len(names))]:
        batch = list(map(read, numbers))
        samples = [sample for _, _, sample in batch if sample]
        units += [sample.units.total for sample in samples]
        by_sample: Iterator[dict[int, Interval]] = iter(intervals(usages, samples, weights) if samples else ())
        for number, (scores, counts, sample) in zip(numbers, batch, strict=True):
            own = next(by_sample) if sample else {}
            pairs = zip(words, counts, strict=True)
            found += [SliceProjection(names[number], *_row(run, word, scores, own), count) for word, count in pairs]
    if units:
        _check_units(max(units), field)
    if causes:
        warn(
            f"{len(causes):,} of the {len(names):,} slices cannot be scored, since a word of the axis has no vector "
            f"there. {causes[0]}"
        )
    return found


def _scores(run: StoredRun, poles: Poles, words: Sequence[str]) -> dict[str, Score]:
    """Score the words. In a side, those that are too rare to have a vector are left out."""
    space = word_space(run)
    axis = unit_rows(poles.difference(space))
    if isinstance(run, StoredSide):
        vectors = unit_rows(space.rows.take(list(map(run.vocabulary.index, words))))
        pairs = zip(words, vectors, strict=True)
        return {word: Score(float(np.clip(vector @ axis, -1, 1))) for word, vector in pairs if vector.any()}
    return {
        word: Score(float(np.clip(vector @ axis, -1, 1)), truncation_variance(vector, axis))
        for word, vector in zip(words, space.units(words), strict=True)
    }


def _has_usages(run: StoredRun, unit: str | None) -> bool:
    """Check whether the windows or the tokens are stored. A caller who names a unit gets the error if they are not."""
    if run.has_documents or unit is not None:
        return True
    try:
        StoredText(run.whole)
    except InputError:
        return False
    return True


def _weights(run: StoredRun, poles: Poles) -> dict[int, float]:
    """Return the weight in the axis of each of its words, by row, or none if a word is known only by its subwords."""
    weights = {}
    for sign, words in zip((1, -1), poles, strict=True):
        for row in map(run.vocabulary.find, words):
            if row is None:
                return {}
            weights[row] = sign / len(words)
    return weights


def _sample(
    run: StoredRun, weights: Mapping[int, float], scores: Mapping[str, Score], field: str | None
) -> ScoredDocuments:
    if isinstance(run, StoredSide):
        members, centre = run.members, run.centre
    else:
        members, centre = StoredDocuments(run).all(), rough_centre(run)
    by_row = {row: score for word, score in scores.items() if (row := run.vocabulary.find(word)) is not None}
    counts = {row: int(run.vocabulary.counts[row]) for row in (*weights, *by_row)}
    return ScoredDocuments(members, units_of(run, members, field), centre, counts, by_row)


def _check_units(most: int, field: str | None) -> None:
    if field and most < FEWEST_COMPARED_UNITS:
        raise TooLittleTextError(
            f"There are too few units: the documents do not differ in {field!r}, and an interval needs {FEWEST_UNITS} "
            "units. As the unit, name a field that varies within a slice or group, such as the author."
        )


def _row(run: StoredRun, word: str, scores: Mapping[str, Score], found: Mapping[int, Interval]) -> Projection:
    row = run.vocabulary.find(word)
    low, high = found[row] if row is not None and row in found else (None, None)
    return Projection(word, scores[word].cosine if word in scores else None, low, high)
