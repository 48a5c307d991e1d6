"""A word in each slice in turn: its rate and neighbours, or its similarity to other words."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from tallyvec.engine.tuning import tuned
from tallyvec.kernels.arrays import Array
from tallyvec.model.intervals import FEWEST_DOCUMENTS, CosineSample, Interval, RateSample
from tallyvec.model.run_view import RunView
from tallyvec.model.stored_usages import StoredUsages, WordUsages

STRETCH = 2048  # documents, whose weights in every resample are held at once
_MILLION = 10**6

Neighbors = Callable[[str, str], list[str] | None]  # a slice and a word; None where it has no vector there
Cosine = Callable[[str, str, str], float | None]  # a slice and two words; likewise


class Rate(NamedTuple):
    slice: str
    word: str
    count: int  # type: ignore[assignment]
    documents: int
    rate: float | None  # per million tokens
    low: float | None
    high: float | None
    neighbors: list[str] | None


class Likeness(NamedTuple):
    slice: str
    word: str
    other: str
    similarity: float | None
    low: float | None
    high: float | None
    documents: int
    other_documents: int


class _Stretch(NamedTuple):
    """One word's usages in one slice, in documents whose numbers have the same quotient by `STRETCH`."""

    place: tuple[int, int]  # the slice and the quotient
    role: int  # which word of a pair
    documents: Array
    occurrences: Array
    vectors: Array


def rates(view: RunView, word: int, neighbors: Neighbors, seed: int) -> list[Rate]:
    slices = view.stored.slices
    usages = StoredUsages(view.stored)
    spelled = view.vocabulary[word]
    rows = [
        Rate(name, spelled, 0, 0, 0.0 if tokens else None, None, None, None)
        for name, tokens in zip(slices.names, slices.tokens, strict=True)
    ]
    for number, stretches in _by_slice(_stretches(usages.of(word))):
        first, lengths = usages.document_lengths(number)
        sample = RateSample(lengths)
        count = documents = 0
        for stretch in stretches:
            sample.add(stretch.documents - first, stretch.occurrences)
            count += int(stretch.occurrences.sum())
            documents += len(stretch.documents)
        name = slices.names[number]
        rate = count / slices.tokens[number] * _MILLION
        low = high = None
        if documents >= FEWEST_DOCUMENTS:
            low, high = (share * _MILLION for share in sample.interval(seed))
        rows[number] = Rate(name, spelled, count, documents, rate, low, high, neighbors(name, spelled))
    return rows


def likenesses(view: RunView, word: int, others: Sequence[int], cosine: Cosine, seed: int) -> list[Likeness]:
    """Slice by slice, and within a slice in the order of `others`."""
    usages = StoredUsages(view.stored)
    with tuned():
        columns = [_likeness(view, usages, (word, other), cosine, seed) for other in others]
    return list(itertools.chain.from_iterable(zip(*columns, strict=True)))


def _likeness(view: RunView, usages: StoredUsages, pair: tuple[int, int], cosine: Cosine, seed: int) -> list[Likeness]:
    slices = view.stored.slices
    word, other = (view.vocabulary[each] for each in pair)
    rows = [Likeness(name, word, other, None, None, None, 0, 0) for name in slices.names]
    streams = (_stretches(usages.of(each), role) for role, each in enumerate(pair))
    for number, stretches in _by_slice(heapq.merge(*streams, key=attrgetter("place"))):
        name = slices.names[number]
        measured = cosine(name, word, other)
        sample = None
        if measured is not None and slices.documents[number] >= FEWEST_DOCUMENTS:
            centre = usages.centre(number).astype(np.float32)
            sample = CosineSample(len(centre), seed)
        counts = [0, 0]
        for _, together in itertools.groupby(stretches, attrgetter("place")):
            own = {stretch.role: stretch for stretch in together}
            for role, stretch in own.items():
                counts[role] += len(stretch.documents)
            if sample:
                _add(sample, own, centre)
        interval: Interval | tuple[None, None] = (None, None)
        if sample and measured is not None and min(counts) >= FEWEST_DOCUMENTS:
            interval = (measured, measured) if word == other else sample.interval(measured)
        rows[number] = Likeness(name, word, other, measured, *interval, *counts)
    return rows


def _add(sample: CosineSample, stretches: dict[int, _Stretch], centre: Array) -> None:
    documents = [np.zeros(0, np.int64)] * 2
    usages = [np.zeros((0, len(centre)), np.float32)] * 2
    for role, stretch in stretches.items():
        documents[role] = stretch.documents
        usages[role] = stretch.vectors - centre
    sample.add(documents, usages)


def _by_slice(stretches: Iterable[_Stretch]) -> Iterator[tuple[int, Iterator[_Stretch]]]:
    return itertools.groupby(stretches, lambda stretch: stretch.place[0])


def _stretches(pieces: Iterable[WordUsages], role: int = 0) -> Iterator[_Stretch]:
    for place, parts in itertools.groupby(_cut(pieces, role), attrgetter("place")):
        columns = zip(*((part.documents, part.occurrences, part.vectors) for part in parts), strict=True)
        yield _Stretch(place, role, *map(np.concatenate, columns))


def _cut(pieces: Iterable[WordUsages], role: int) -> Iterator[_Stretch]:
    for piece in pieces:
        quotients = piece.documents // STRETCH
        is_first = np.ones(len(quotients), bool)
        is_first[1:] = (np.diff(quotients) != 0) | (np.diff(piece.slices) != 0)
        for start, stop in itertools.pairwise([*np.flatnonzero(is_first).tolist(), len(quotients)]):
            place = int(piece.slices[start]), int(quotients[start])
            arrays = (array[start:stop] for array in (piece.documents, piece.occurrences, piece.vectors))
            yield _Stretch(place, role, *arrays)
