"""The map's data are its words, with their points, clusters, neighbours and collocates."""

import base64
from collections.abc import Iterator

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.collocations.tables import counts_and_scorer
from tallyvec.model.progress import ShowProgress
from tallyvec.model.report.layout import clusters_of, lay_out
from tallyvec.model.report.lexicon import PageWords
from tallyvec.model.search.cosine import cosines_with, is_noise, with_lengths
from tallyvec.model.search.ranking import Ranking
from tallyvec.model.stored.run import StoredRun
from tallyvec.store.documents import Json

MAP_WORDS = 2000
NEIGHBORS = 8
COLLOCATES = 8
LANDMARKS = 5  # a word's nearest words on the map, which show where it would lie
_NO_LANDMARK = 0xFFFF
ROWS_AT_ONCE = 200  # so that their cosines stay in the CPU's cache

Scored = tuple[Array, Array]  # rows of the vocabulary, best first, and their scores


def map_rows(run: StoredRun, frequent: Array, wanted: list[int]) -> tuple[Array, Array]:
    """Return the rows and unit vectors of the most frequent and the wanted words, as far as they have a vector."""
    rows = np.array(list(dict.fromkeys([*frequent[:MAP_WORDS], *wanted])))
    units = unit_rows(run.vectors[rows])
    has_vector = units.any(axis=1)
    return rows[has_vector], units[has_vector]


def map_layout(units: Array) -> Json:
    """Return the JSON of the map's points and clusters."""
    method, points = lay_out(units)
    clusters = [members.tolist() for members in clusters_of(units)]
    return {"method": method, "points": points.round(4).tolist(), "clusters": clusters}


def word_map(run: StoredRun, rows: Array, units: Array, page_words: PageWords, show: ShowProgress) -> Json:
    """Return the rest of the map's JSON, for the words of `map_rows`."""

    def listed(scored: Scored) -> list[tuple[int, float]]:
        found = ((row, score) for row, score in zip(*scored, strict=True) if score > -np.inf)
        return [(page_words.place(row), round(float(score), 2)) for row, score in found]

    neighbors, landmarks = _nearest(run, rows, units, page_words.listed, show)
    collocates = dict(_collocates(run, np.sort(rows), show))
    return {
        "words": list(map(page_words.place, rows)),
        "neighbors": list(map(listed, neighbors)),
        "collocates": [listed(collocates[row]) for row in rows],
        "landmarks": {"each": LANDMARKS, "none": _NO_LANDMARK, "base64": base64.b64encode(landmarks.data).decode()},
    }


def _nearest(run: StoredRun, rows: Array, units: Array, listed: int, show: ShowProgress) -> tuple[list[Scored], Array]:
    """Return the map's words' neighbours and the listed words' landmarks, from one pass over the vectors."""
    ranking = Ranking(rows[:, None], NEIGHBORS, units.dtype)
    landmarks = np.full((listed, LANDMARKS), _NO_LANDMARK, "<u2")
    for block in with_lengths(run.vectors.blocks()):
        for first in range(block.first, block.stop, ROWS_AT_ONCE):
            show("finding neighbours", first / len(run.vocabulary))
            part = block.part(first, first + ROWS_AT_ONCE)
            cosines = cosines_with(part, units)
            if first < listed:
                _find_landmarks(cosines.T[: listed - first].copy(), landmarks[first : part.stop])
            ranking.add_scores(first, cosines)
    neighbors, scores = ranking.result()
    scores[is_noise(scores)] = -np.inf  # only rounding would order these words
    return list(zip(neighbors, scores, strict=True)), landmarks


def _find_landmarks(cosines: Array, landmarks: Array) -> None:
    """Fill in each word's landmarks from its row of cosines, which is overwritten. NaN means that it has no vector."""
    words = np.arange(len(cosines))
    for column in landmarks.T:
        best = cosines.argmax(axis=1)
        scores = cosines[words, best]
        column[:] = np.where((scores > -np.inf) & ~is_noise(scores), best, _NO_LANDMARK)
        cosines[words, best] = -np.inf


def _collocates(run: StoredRun, rows: Array, show: ShowProgress) -> Iterator[tuple[int, Scored]]:
    """Yield the collocates of some sorted rows, as `collocates` ranks them, from one pass over the counts."""
    counts, scorer = counts_and_scorer(run)
    for first, block in counts.blocks():
        show("finding collocates", first / (rows[-1] + 1))
        stop = first + block.shape[0]
        for row in rows[(first <= rows) & (rows < stop)]:
            cells = slice(*block.indptr[row - first : row - first + 2])
            contexts = block.indices[cells]
            scores = scorer.scores(block.data[cells], row, contexts)
            least = np.partition(scores, -COLLOCATES)[-COLLOCATES] if len(scores) > COLLOCATES else -np.inf
            best = np.flatnonzero(scores >= least)
            best = best[np.lexsort((contexts[best], -scores[best]))][:COLLOCATES]
            yield row, (contexts[best], scores[best])
        if stop > rows[-1]:
            return
