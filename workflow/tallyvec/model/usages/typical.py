"""An occurrence is typical of a slice or group if its window's vector is near the word's mean usage there."""

from collections.abc import Iterator, Sequence

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.change.permutation_test import mean_usages
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.usages import StoredUsages

# `request` indexes what was asked for. `ordinal` counts the word's earlier occurrences in the document.
OCCURRENCE = np.dtype([("request", np.int64), ("document", np.int64), ("ordinal", np.int64), ("cosine", np.float64)])
_DECIMALS = 6  # of a cosine, so that equal windows tie


def typical_occurrences(sides: Sequence[StoredSide], requests: Array, topn: int) -> Array:
    """Return the `topn` most typical occurrences for each request, best first, from one pass over the windows.

    A request is a word's row and the index of a side that has the word. The sides share no document. A document gives
    one occurrence at most, and so does a passage that is repeated.
    """
    best = np.empty(0, OCCURRENCE)
    for found in _best_of_each_document(_scored(sides, requests)):
        best = np.concatenate([best, found])
        best = best[np.lexsort((best["document"], -best["cosine"], best["request"]))]
        best = best[_starts_run(best["request"]) | _starts_run(best["cosine"])]
        best = best[_places_in_runs(best["request"]) < topn]
    return best


def _scored(sides: Sequence[StoredSide], requests: Array) -> Iterator[Array]:
    """Yield blocks of all the requested occurrences, by word and then in the corpus's order."""
    usages = StoredUsages(sides[0])
    words = np.unique(requests[:, 0])
    request_of = np.full((len(words), len(sides)), -1)
    request_of[words.searchsorted(requests[:, 0]), requests[:, 1]] = np.arange(len(requests))
    centres = np.array([side.centre for side in sides], np.float64)
    directions = np.zeros((len(requests), usages.dims))
    for at in np.unique(requests[:, 1]):
        own = request_of[:, at] >= 0
        directions[request_of[own, at]] = unit_rows(mean_usages(sides[at], words[own]) - centres[at])

    last_word, last_document, passed = -1, -1, 0  # a document may continue in the next block
    for rows, documents, vectors in usages.window_vectors(words, [side.members for side in sides]):
        found = np.empty(len(rows), OCCURRENCE)
        side_of = np.argmax([side.members.contains(documents) for side in sides], axis=0)
        found["request"] = request_of[words.searchsorted(rows), side_of]
        found["document"] = documents
        found["ordinal"] = _places_in_runs(np.cumsum(_starts_run(rows) | _starts_run(documents)))
        found["ordinal"][(rows == last_word) & (documents == last_document)] += passed
        cosines = np.einsum("ij,ij->i", unit_rows(vectors - centres[side_of]), directions[found["request"]])
        found["cosine"] = np.where(vectors.any(axis=1), cosines.round(_DECIMALS), -1)  # an empty window shows nothing
        last_word, last_document, passed = rows[-1], documents[-1], found["ordinal"][-1] + 1
        yield found[found["request"] >= 0]


def _best_of_each_document(blocks: Iterator[Array]) -> Iterator[Array]:
    pending = np.empty(0, OCCURRENCE)
    for block in blocks:
        found = np.concatenate([pending, block])
        starts = _starts_run(found["request"]) | _starts_run(found["document"])
        best = found[np.lexsort((-found["cosine"], np.cumsum(starts)))][starts]
        yield best[:-1]
        pending = best[-1:]
    yield pending


def _starts_run(values: Array) -> Array:
    return np.diff(values, prepend=values[:1] - 1) != 0


def _places_in_runs(ascending: Array) -> Array:
    return np.arange(len(ascending)) - ascending.searchsorted(ascending)
