"""The map's words, with their places, clusters, neighbours and collocates."""

import base64
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.collocations.measures import DEFAULT_MEASURE
from tallyvec.model.progress import Show
from tallyvec.model.report.clusters import clusters_of
from tallyvec.model.report.layout import lay_out
from tallyvec.model.report.lexicon import Lexicon
from tallyvec.model.run_view import RunView
from tallyvec.model.search.cosine import Ranking, cosines_with, is_noise, measured
from tallyvec.store.documents import Json

MAP_WORDS = 2000
NEIGHBORS = 8
COLLOCATES = 8
LANDMARKS = 5  # a word's nearest words on the map, which stand for it if it is not there
_NO_LANDMARK = 0xFFFF
_ROWS_AT_ONCE = 200  # so that their cosines stay in the CPU's cache
_POINT_DECIMALS = 4
_SCORE_DECIMALS = 2

Scored = tuple[Array, Array]  # rows of the vocabulary, best first, and their scores


def map_rows(view: RunView, frequent: Array, wanted: list[int]) -> tuple[Array, Array]:
    """The frequent and the wanted words that have a vector, and their unit vectors."""
    rows = np.array(list(dict.fromkeys([*frequent[:MAP_WORDS], *wanted])))
    units = unit_rows(view.vectors[rows])
    has_vector = units.any(axis=1)
    return rows[has_vector], units[has_vector]


def word_map(view: RunView, rows: Array, units: Array, lexicon: Lexicon, show: Show) -> Json:
    def listed(scored: Scored) -> list[tuple[int, float]]:
        found = ((row, score) for row, score in zip(*scored, strict=True) if score > -np.inf)
        return [(lexicon.place(row), round(float(score), _SCORE_DECIMALS)) for row, score in found]

    with ThreadPoolExecutor(1) as pool:  # its work does not grow with the run, so Ctrl-C never waits long
        layout = pool.submit(lay_out, units)
        clusters = pool.submit(clusters_of, units)
        neighbors, landmarks = _nearest(view, rows, units, lexicon.listed, show)
        collocates = dict(_collocates(view, np.sort(rows), show))
        show("laying out the map", 0)
        method, points = layout.result()
    return {
        "method": method,
        "words": lexicon.places(rows),
        "points": points.round(_POINT_DECIMALS).tolist(),
        "clusters": [members.tolist() for members in clusters.result()],
        "neighbors": list(map(listed, neighbors)),
        "collocates": [listed(collocates[row]) for row in rows],
        "landmarks": {"each": LANDMARKS, "none": _NO_LANDMARK, "base64": base64.b64encode(landmarks.data).decode()},
    }


def _nearest(view: RunView, rows: Array, units: Array, listed: int, show: Show) -> tuple[list[Scored], Array]:
    """The map's neighbours and the listed words' landmarks: one matrix of cosines, read across and down."""
    ranking = Ranking(units, lambda cosines: cosines, rows[:, None], NEIGHBORS)
    landmarks = np.full((listed, LANDMARKS), _NO_LANDMARK, "<u2")
    for block in measured(view.vectors.blocks()):
        for first in range(block.first, block.stop, _ROWS_AT_ONCE):
            show("finding neighbours", first / len(view.vocabulary))
            part = block.part(first, first + _ROWS_AT_ONCE)
            cosines = cosines_with(part, units)
            if first < listed:
                _find_landmarks(cosines.T[: listed - first].copy(), landmarks[first : part.stop])
            ranking.add_cosines(first, cosines)
    neighbors, scores = ranking.result()
    scores[is_noise(scores)] = -np.inf  # only rounding would order these words
    return list(zip(neighbors, scores, strict=True)), landmarks


def _find_landmarks(cosines: Array, landmarks: Array) -> None:
    """Both have a row a word. The cosines are used up. Those of a word without a vector are NaN."""
    words = np.arange(len(cosines))
    for column in landmarks.T:
        best = cosines.argmax(axis=1)
        scores = cosines[words, best]
        column[:] = np.where((scores > -np.inf) & ~is_noise(scores), best, _NO_LANDMARK)
        cosines[words, best] = -np.inf


def _collocates(view: RunView, rows: Array, show: Show) -> Iterator[tuple[int, Scored]]:
    """As `Contingency.collocates` ranks them, in one pass over the counts. The rows rise."""
    scorer = view.contingency.scorer(DEFAULT_MEASURE)
    for first, block in view.counts.blocks():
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
