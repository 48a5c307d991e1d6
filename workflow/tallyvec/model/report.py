"""One self-contained HTML page about a run. The page draws itself from the JSON that is put into it."""

import json
from collections.abc import Sequence
from importlib import resources

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.model import Model
from tallyvec.model.outputs import creating
from tallyvec.model.plot import FONT_ADVICE, principal_plane
from tallyvec.model.search import best_rows
from tallyvec.model.vocabulary import Vocabulary
from tallyvec.store.documents import Json

MAP_WORDS = 2000
NEIGHBORS = 8
_TSNE_FROM = 50  # words; with fewer, a projection says more


def write_report(model: Model, vocabulary: Vocabulary, path: str, words: Sequence[str], overwrite: bool) -> str:
    model.vectors  # noqa: B018 - a run without vectors is refused before any work
    chosen = list(dict.fromkeys(map(vocabulary.index, words))) or _sample_words(model, vocabulary)
    with creating(path, overwrite) as file:
        names = [vocabulary[index] for index in chosen]
        tables = {
            name: [getattr(model, name).row(word)[chosen].tolist() for word in names] for name in ("counts", "ppmi")
        }
        data = {
            "summary": model.summary,
            "config": model.config,
            "singular_values": model.singular_values.tolist(),
            "map": _word_map(model, vocabulary, chosen),
            "heat": {"words": names, **tables},
            "font_advice": FONT_ADVICE,
        }
        assets = resources.files(__package__) / "page"
        page, style, script = ((assets / f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
        page = page.replace("/*style*/", style).replace("/*script*/", script)
        file.write(page.replace("/*data*/", json.dumps(data).replace("<", "\\u003c")).encode())
    return path


def _sample_words(model: Model, vocabulary: Vocabulary) -> list[int]:
    """The commonest words, whose counts are high with everything, and a rarer one with its collocates."""
    if len(vocabulary) <= 12:
        return list(range(len(vocabulary)))
    middling = min(400, len(vocabulary) // 4)
    collocates = [vocabulary.index(found.word) for found in model.collocates(vocabulary[middling], topn=6)]
    return list(dict.fromkeys([0, 1, 2, middling, *collocates]))


def _word_map(model: Model, vocabulary: Vocabulary, chosen: list[int]) -> Json:
    shown = np.union1d(np.arange(min(MAP_WORDS, len(vocabulary))), chosen)
    units = unit_rows(model.vectors[shown])
    shown, units = shown[units.any(axis=1)], units[units.any(axis=1)]
    rows, cosines = best_rows(model.vectors.blocks(), units, lambda cosines: cosines, shown[:, None], NEIGHBORS)
    method, points = _layout(units)
    return {
        "method": method,
        "words": [vocabulary[index] for index in shown],
        "counts": vocabulary.counts[shown].tolist(),
        "points": (points / (np.abs(points).max() or 1)).astype(float).round(4).tolist(),
        "neighbors": [
            [[vocabulary[row], round(float(cosine), 3)] for row, cosine in zip(*found, strict=True) if cosine > -np.inf]
            for found in zip(rows, cosines, strict=True)
        ],
    }


def _layout(units: Array) -> tuple[str, Array]:
    plane = principal_plane(units)
    try:
        from sklearn.manifold import TSNE
    except ImportError:
        return "principal components (the plot extra brings t-SNE)", plane
    if len(units) < _TSNE_FROM:
        return "principal components", plane
    start = plane / (plane.std() or 1) * 1e-4
    return "t-SNE", TSNE(init=start, perplexity=min(20, len(units) / 4), max_iter=600, random_state=0).fit_transform(
        units
    )
