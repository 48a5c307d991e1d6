"""One self-contained HTML page about a run. The page draws itself from the JSON that is put into it."""

import json
from collections.abc import Sequence
from importlib import resources

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.outputs import creating
from tallyvec.model.plot import FONT_ADVICE, principal_plane
from tallyvec.model.run_view import RunView
from tallyvec.model.search import best_rows
from tallyvec.store.documents import Json

MAP_WORDS = 2000
NEIGHBORS = 8
_TSNE_FROM = 50  # words; with fewer, a projection says more
_TSNE_START_SPREAD = 1e-4  # as scikit-learn scales its own start from principal components
_TSNE_PERPLEXITY = 20
_TSNE_WORDS_A_NEIGHBOR = 4  # a small map needs a perplexity well below its number of words
_TSNE_ITERATIONS = 600
_POINT_DECIMALS = 4
_COSINE_DECIMALS = 3

# The heat maps' words, where the user names none.
_WHOLE_VOCABULARY_UP_TO = 12
_COMMONEST_WORDS = 3
_MIDDLING_RANK = 400
_MIDDLING_SHARE = 0.25  # of the way down a vocabulary that is too small for that rank
_MIDDLING_COLLOCATES = 6


def write_report(view: RunView, path: str, words: Sequence[str], overwrite: bool) -> str:
    view.vectors  # noqa: B018 - a run without vectors is refused before any work
    chosen = list(dict.fromkeys(map(view.vocabulary.index, words))) or _sample_words(view)
    with creating(path, overwrite) as file:
        data = {
            "summary": view.stored.summary(),
            "config": view.stored.config(),
            "singular_values": view.stored.singular_values().tolist(),
            "map": _word_map(view, chosen),
            "heat": _heat_maps(view, chosen),
            "font_advice": FONT_ADVICE,
        }
        file.write(_page(data).encode())
    return path


def _page(data: Json) -> str:
    assets = resources.files(__package__) / "page"
    page, style, script = ((assets / f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    escaped = json.dumps(data).replace("<", "\\u003c")  # so that no word can end the script
    return page.replace("/*style*/", style).replace("/*script*/", script).replace("/*data*/", escaped)


def _sample_words(view: RunView) -> list[int]:
    """The commonest words, whose counts are high with everything, and a rarer one with its collocates."""
    vocabulary = view.vocabulary
    if len(vocabulary) <= _WHOLE_VOCABULARY_UP_TO:
        return list(range(len(vocabulary)))
    middling = min(_MIDDLING_RANK, int(len(vocabulary) * _MIDDLING_SHARE))
    found = view.contingency.collocates(vocabulary[middling], topn=_MIDDLING_COLLOCATES)
    collocates = [vocabulary.index(collocate.word) for collocate in found]
    return list(dict.fromkeys([*range(_COMMONEST_WORDS), middling, *collocates]))


def _heat_maps(view: RunView, chosen: list[int]) -> Json:
    words = [view.vocabulary[index] for index in chosen]
    return {
        "words": words,
        "counts": [view.counts.row(word)[chosen].tolist() for word in words],
        "ppmi": [view.ppmi.row(word)[chosen].tolist() for word in words],
    }


def _word_map(view: RunView, chosen: list[int]) -> Json:
    vocabulary = view.vocabulary
    shown = np.union1d(np.arange(min(MAP_WORDS, len(vocabulary))), chosen)
    units = unit_rows(view.vectors[shown])
    has_vector = units.any(axis=1)
    shown = shown[has_vector]
    units = units[has_vector]
    method, points = _layout(units)
    extent = np.abs(points).max() or 1
    return {
        "method": method,
        "words": [vocabulary[index] for index in shown],
        "counts": vocabulary.counts[shown].tolist(),
        "points": (points / extent).astype(float).round(_POINT_DECIMALS).tolist(),
        "neighbors": _neighbors(view, shown, units),
    }


def _neighbors(view: RunView, shown: Array, units: Array) -> list[list[tuple[str, float]]]:
    all_rows, all_cosines = best_rows(view.vectors.blocks(), units, lambda cosines: cosines, shown[:, None], NEIGHBORS)
    neighbors = []
    for rows, cosines in zip(all_rows, all_cosines, strict=True):
        found = ((row, float(cosine)) for row, cosine in zip(rows, cosines, strict=True) if cosine > -np.inf)
        neighbors.append([(view.vocabulary[row], round(cosine, _COSINE_DECIMALS)) for row, cosine in found])
    return neighbors


def _layout(units: Array) -> tuple[str, Array]:
    plane = principal_plane(units)
    try:
        from sklearn.manifold import TSNE
    except ImportError:
        return "principal components (the plot extra brings t-SNE)", plane
    if len(units) < _TSNE_FROM:
        return "principal components", plane
    start = plane / (plane.std() or 1) * _TSNE_START_SPREAD
    perplexity = min(_TSNE_PERPLEXITY, len(units) / _TSNE_WORDS_A_NEIGHBOR)
    tsne = TSNE(init=start, perplexity=perplexity, max_iter=_TSNE_ITERATIONS, random_state=0)
    return "t-SNE", tsne.fit_transform(units)
