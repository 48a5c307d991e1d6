"""Vectors are scored against people's similarity ratings, and on analogies."""

import importlib.util
import os

import numpy as np

from tallyvec.corpus.word_files import read_lines
from tallyvec.errors import InputError, missing_extra, warn
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.arguments import check_whole
from tallyvec.model.evaluation.sets import SetRow, are_analogies, rated_pairs, read_rows
from tallyvec.model.search.cosine import ANALOGY_METHODS, cosmul, without_noise
from tallyvec.model.search.ranking import best_rows
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.store.documents import Json
from tallyvec.urls import is_url, redact

GENSIM_SETS = {"wordsim353": "wordsim353.tsv", "simlex999": "simlex999.txt", "google": "questions-words.txt"}
ANALOGY_WORDS = 30_000
_BATCH = 300  # pairs or questions
_READINGS_SHOWN = 5


def read_set(dataset: str) -> list[SetRow]:
    """Read a set from a file or URL, or one that gensim ships."""
    name = redact(dataset)
    rows = read_rows(read_lines(_locate(dataset), "evaluate"), name)
    if not rows:
        raise InputError(f"{name} holds no word pairs and no analogies.")
    return rows


def evaluate(run: StoredRun, dataset: str, restrict_vocab: int | None) -> Json:
    """Score a run's vectors on a set."""
    check_whole(1, restrict_vocab=restrict_vocab)
    by_frequency = not (run.is_imported or run.vocab_files.is_listed)
    return score_vectors(*run.usable_vectors(), dataset, restrict_vocab, by_frequency)


def score_vectors(
    vocabulary: Vocabulary, vectors: DenseView, dataset: str, restrict: int | None, by_frequency: bool = True
) -> Json:
    """Score any vectors on a set. `by_frequency` says whether the words are sorted by frequency."""
    name, rows = redact(dataset), read_set(dataset)
    kind = "analogies" if are_analogies(rows) else "pairs"
    restrict = min(restrict or (ANALOGY_WORDS if kind == "analogies" else len(vocabulary)), len(vocabulary))
    if not by_frequency and restrict < len(vocabulary):
        frequent = np.sort(np.argsort(-vocabulary.counts, kind="stable")[:restrict])
        vocabulary, vectors = vocabulary.subset(frequent), vectors.subset(frequent)
    if kind == "pairs":
        rows, ratings = rated_pairs(rows, name)
        pairs, covered = _look_up(vocabulary, [row.fields[:2] for row in rows], restrict, name)
        scores = _score_pairs(vectors, pairs[covered], np.array(ratings)[covered])
    else:
        if odd := next((row for row in rows if len(row.fields) != 4), None):
            raise InputError(f"{name}, line {odd.line}: an analogy is four words, and this has {len(odd.fields)}.")
        questions, covered = _look_up(vocabulary, [row.fields for row in rows], restrict, name)
        sections = np.array([row.section for row in rows])
        scores = _score_analogies(vectors, questions[covered], sections[covered], restrict)
    coverage = {"items": len(covered), "covered": int(covered.sum()), "coverage": float(covered.mean())}
    return {"dataset": name, "kind": kind, **coverage, "words": restrict, **scores}


def _look_up(vocabulary: Vocabulary, items: list[list[str]], restrict: int, name: str) -> tuple[Array, Array]:
    """Return the indices of each item's words, and whether they are all among the first `restrict`."""
    words = dict.fromkeys(word for item in items for word in item)
    found = {word: index for word in words if (index := vocabulary.find(word)) is not None}
    tokens = {word: vocabulary[index] for word, index in found.items()}
    readings = [f"{word!r} as {token!r}" for word, token in tokens.items() if not vocabulary.is_spelling(word, token)]
    if readings:
        shown = ", ".join(readings[:_READINGS_SHOWN])
        more = f", and {len(readings) - _READINGS_SHOWN:,} more" if len(readings) > _READINGS_SHOWN else ""
        warn(f"{name}: some words are scored as the corpus's tokenizer reads them: {shown}{more}.")
    indices = np.array([[found.get(word, restrict) for word in item] for item in items])
    return indices, indices.max(axis=1) < restrict


def _locate(dataset: str) -> str:
    if is_url(dataset) or os.path.exists(os.path.expanduser(dataset)):
        return os.path.expanduser(dataset)
    names = GENSIM_SETS | {file.partition(".")[0]: file for file in GENSIM_SETS.values()}
    file = names.get(dataset.lower().partition(".")[0])
    if not file:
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
        cosines[start : start + _BATCH] = without_noise(np.einsum("ij,ij->i", units[::2], units[1::2]))
    if len(set(cosines)) < 2 or len(set(ratings)) < 2:
        return {"spearman": None, "pearson": None}
    spearman, pearson = (float(test(ratings, cosines)[0]) for test in (stats.spearmanr, stats.pearsonr))
    return {"spearman": spearman, "pearson": pearson}


def _score_analogies(vectors: DenseView, questions: Array, sections: Array, restrict: int) -> Json:
    right = np.zeros((len(ANALOGY_METHODS), len(questions)), np.bool_)
    for start in range(0, len(questions), _BATCH):
        batch = questions[start : start + _BATCH]
        given, expected = batch[:, :-1], batch[:, -1]
        right[:, start : start + _BATCH] = _answers(vectors, given, restrict) == expected

    def accuracies(chosen: Array) -> Json:
        shares = [float(hits.mean()) if len(hits) else None for hits in right[:, chosen]]
        return dict(zip(ANALOGY_METHODS, shares, strict=True))

    names = dict.fromkeys(name for name in sections.tolist() if name)
    by_section = {name: {"covered": int((sections == name).sum())} | accuracies(sections == name) for name in names}
    return accuracies(np.arange(len(questions))) | {"sections": by_section}


def _answers(vectors: DenseView, given: Array, restrict: int) -> Array:
    """Return the best answer to each question `a b c`, in one row by 3CosAdd and one by 3CosMul."""
    words, places = np.unique(given, return_inverse=True)

    def score(cosines: Array) -> Array:
        a, b, c = (cosines[column] for column in places.reshape(given.shape).T)
        return np.vstack([b - a + c, cosmul([b, c], [a])])

    excluded = np.vstack([given] * len(ANALOGY_METHODS))
    rows, _ = best_rows(vectors.blocks(restrict), unit_rows(vectors[words]), score, excluded, topn=1)
    return rows.reshape(len(ANALOGY_METHODS), -1)
