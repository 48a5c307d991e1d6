"""Scoring vectors against people's similarity ratings, and on analogies."""

import importlib.util
import os

import numpy as np

from tallyvec.corpus.wordfiles import read_lines
from tallyvec.errors import InputError, missing_extra
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.evaluation_sets import are_analogies, rated_pairs, read_rows
from tallyvec.model.model import COSMUL_EPSILON
from tallyvec.model.search import best_rows, cosmul
from tallyvec.model.views import DenseView
from tallyvec.model.vocabulary import Vocabulary
from tallyvec.store.documents import Json
from tallyvec.urls import is_url, redact

GENSIM_SETS = {"wordsim353": "wordsim353.tsv", "simlex999": "simlex999.txt", "google": "questions-words.txt"}
ANALOGY_WORDS = 30_000
_BATCH = 300  # pairs or questions


def evaluate(vocabulary: Vocabulary, vectors: DenseView, dataset: str, restrict: int | None) -> Json:
    name = redact(dataset)
    rows = read_rows(read_lines(_locate(dataset), "evaluate"), name)
    if not rows:
        raise InputError(f"{name} holds no word pairs and no analogies.")
    is_analogies = are_analogies(rows)
    restrict = min(len(vocabulary), restrict or (ANALOGY_WORDS if is_analogies else len(vocabulary)))

    def indices(words: list[str]) -> list[int]:
        return [restrict if (index := vocabulary.find(word)) is None else index for word in words]

    if is_analogies:
        for row in (row for row in rows if len(row.fields) != 4):
            raise InputError(f"{name}, line {row.line}: an analogy is four words, and this has {len(row.fields)}.")
        items = np.array([indices(row.fields) for row in rows])
    else:
        rows, ratings = rated_pairs(rows, name)
        items = np.array([indices(row.fields[:2]) for row in rows])
    covered = (items < restrict).all(axis=1)
    if is_analogies:
        scores = _score_analogies(vectors, items[covered], np.array([row.section for row in rows])[covered], restrict)
    else:
        scores = _score_pairs(vectors, items[covered], ratings[covered])
    coverage = {"items": len(rows), "covered": int(covered.sum()), "coverage": float(covered.mean()), "words": restrict}
    return {"dataset": name, "kind": "analogies" if is_analogies else "pairs", **coverage, **scores}


def _locate(dataset: str) -> str:
    if is_url(dataset) or os.path.exists(path := os.path.expanduser(dataset)):
        return dataset if is_url(dataset) else path
    names = GENSIM_SETS | {file.partition(".")[0]: file for file in GENSIM_SETS.values()}
    if not (file := names.get(dataset.lower().partition(".")[0])):
        raise InputError(f"{dataset} is neither a file nor one of {', '.join(GENSIM_SETS)}.")
    spec = importlib.util.find_spec("gensim")
    if not spec or not spec.origin:
        raise missing_extra("gensim", "gensim", f"The set {dataset}")
    return os.path.join(os.path.dirname(spec.origin), "test", "test_data", file)


def _score_pairs(vectors: DenseView, pairs: Array, ratings: Array) -> Json:
    from scipy import stats

    cosines = np.zeros(len(pairs))
    for start in range(0, len(pairs), _BATCH):
        units = unit_rows(vectors[pairs[start : start + _BATCH].ravel()])
        cosines[start : start + _BATCH] = np.einsum("ij,ij->i", units[::2], units[1::2])
    if len(set(cosines)) < 2 or len(set(ratings)) < 2:
        return {"spearman": None, "pearson": None}
    return {
        "spearman": float(stats.spearmanr(ratings, cosines)[0]),
        "pearson": float(stats.pearsonr(ratings, cosines)[0]),
    }


def _score_analogies(vectors: DenseView, questions: Array, sections: Array, restrict: int) -> Json:
    right = np.zeros((2, len(questions)), np.bool_)
    for start in range(0, len(questions), _BATCH):
        batch = questions[start : start + _BATCH]
        right[:, start : start + _BATCH] = _answers(vectors, batch[:, :3], restrict) == batch[:, 3]

    def accuracies(chosen: Array) -> Json:
        shares = [float(hits.mean()) if len(hits) else None for hits in right[:, chosen]]
        return dict(zip(("3cosadd", "3cosmul"), shares, strict=True))

    names = dict.fromkeys(name for name in sections.tolist() if name)
    by_section = {name: {"covered": int((sections == name).sum())} | accuracies(sections == name) for name in names}
    return accuracies(np.arange(len(questions))) | {"sections": by_section}


def _answers(vectors: DenseView, given: Array, restrict: int) -> Array:
    """The best word for each `a b c`: a row by 3CosAdd, and a row by 3CosMul."""
    words, places = np.unique(given, return_inverse=True)

    def score(cosines: Array) -> Array:
        a, b, c = (cosines[column] for column in places.reshape(given.shape).T)
        return np.vstack([b - a + c, cosmul([b, c], [a], COSMUL_EPSILON)])

    rows, _ = best_rows(vectors.blocks(restrict), unit_rows(vectors[words]), score, np.vstack([given, given]), 1)
    return rows.reshape(2, -1)
