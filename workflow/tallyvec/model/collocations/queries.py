"""These functions rank collocates and pairs of words, and show the steps from a pair's count to its PPMI."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tallyvec.errors import warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole
from tallyvec.model.collocations.measures import DEFAULT_MEASURE, pmi
from tallyvec.model.collocations.tables import CellScorer, counts_and_scorer
from tallyvec.model.stored.run import StoredRun
from tallyvec.results import Collocate, Collocation
from tallyvec.store.documents import Json

SCORED_AT_ONCE = 1 << 16  # cells; log-likelihood needs about thirty temporary numbers for each
RANKED_AT_ONCE = 1_000_000  # pairs; ranking them takes under 200 MB
_ROUNDING = 1e-12  # rounding may put a count this far above an expected count that equals it
_PAIR = np.dtype([("row", np.int32), ("column", np.int32), ("score", float), ("count", float), ("expected", float)])


def collocates(
    run: StoredRun,
    word: str,
    measure: str = DEFAULT_MEASURE,
    min_count: float = 0,
    topn: int | None = None,
    marginals: str = "matrix",
) -> list[Collocate]:
    """Return a word's contexts, with the most strongly associated first."""
    check_whole(1, topn=topn)
    word = run.spelling_of(word)  # first, since the counts may take a pass over the tokens
    counts, scorer = counts_and_scorer(run, measure, marginals)
    row = counts.row(word)
    if not row.any():
        warn(f"{word!r} has no contexts: no word of the vocabulary is ever in its window.")
    contexts = np.flatnonzero((row > 0) & (row >= min_count))
    if not len(contexts):
        return []
    observed, own = row[contexts], np.full(len(contexts), run.vocabulary.index(word))
    scores, expected = scorer.scores(observed, own, contexts), scorer.expected(own, contexts)
    # Log-likelihood has no sign, and a context that avoids the word is no collocate, however high it scores.
    strengths = np.where(observed < expected, -scores, scores) if scorer.measure == "log-likelihood" else scores
    return [
        Collocate(run.vocabulary[contexts[at]], float(scores[at]), float(observed[at]), float(expected[at]))
        for at in np.argsort(-strengths, kind="stable")[:topn]
    ]


def collocations(run: StoredRun, measure: str, min_count: float, topn: int | None, marginals: str) -> list[Collocation]:
    """Return the strongest pairs that occur more often than expected. Ties are in the order of the vocabulary."""
    check_whole(1, topn=topn)
    pairs = _strongest(run, *counts_and_scorer(run, measure, marginals), min_count, topn)
    return list(_named(run, pairs))


def iter_collocations(run: StoredRun, measure: str, min_count: float, marginals: str) -> Iterator[Collocation]:
    """Return an iterator over all of `collocations`, which ranks `RANKED_AT_ONCE` in each pass over the counts."""
    counts, scorer = counts_and_scorer(run, measure, marginals)

    def passes() -> Iterator[Collocation]:
        last = None
        while len(pairs := _strongest(run, counts, scorer, min_count, RANKED_AT_ONCE, last)):
            yield from _named(run, pairs)
            if len(pairs) < RANKED_AT_ONCE:
                return
            last = pairs[-1].copy()

    return passes()


def _named(run: StoredRun, pairs: Array) -> Iterator[Collocation]:
    words = run.vocabulary
    counts = run.whole.vocabulary.counts if run.is_symmetric and run.vocab_files.is_listed else None
    for start in range(0, len(pairs), SCORED_AT_ONCE):
        for row, column, *figures in pairs[start : start + SCORED_AT_ONCE].tolist():
            first, second = (column, row) if counts is not None and counts[column] > counts[row] else (row, column)
            yield Collocation(words[first], words[second], *figures)


def _strongest(
    run: StoredRun, counts: Any, scorer: CellScorer, min_count: float, topn: int | None, after: Any = None
) -> Array:
    """Return the first `topn` pairs of the ranking, or those that follow the pair `after`."""
    kept = [np.empty(0, _PAIR)]
    lowest = -np.inf  # the score that a later pair must beat
    for rows, columns, observed in _cells(counts, run.is_symmetric, min_count):
        expected = scorer.expected(rows, columns)
        above = np.flatnonzero(observed > expected * (1 + _ROUNDING))
        rows, columns, observed = rows[above], columns[above], observed[above]
        scores = scorer.scores(observed, rows, columns)
        is_wanted = scores > lowest
        if after is not None:
            is_later = (rows > after["row"]) | ((rows == after["row"]) & (columns > after["column"]))
            is_wanted &= (scores < after["score"]) | ((scores == after["score"]) & is_later)
        kept.append(np.rec.fromarrays([rows, columns, scores, observed, expected[above]], _PAIR)[is_wanted])
        if topn and sum(map(len, kept)) >= 2 * topn:
            kept = [_best(kept, topn)]
            lowest = kept[0]["score"][-1]
    return _best(kept, topn)


def _cells(counts: Any, is_symmetric: bool, min_count: float) -> Iterator[tuple[Array, Array, Array]]:
    """Yield batches of rows, columns and counts. A symmetric matrix gives only its upper triangle."""
    for first, block in counts.blocks():
        rows = np.repeat(np.arange(first, first + block.shape[0]), np.diff(block.indptr))
        wanted = np.flatnonzero((block.data >= min_count) & (rows <= block.indices if is_symmetric else True))
        for start in range(0, len(wanted), SCORED_AT_ONCE):
            some = wanted[start : start + SCORED_AT_ONCE]
            yield rows[some], block.indices[some], block.data[some]


def _best(batches: list[Array], topn: int | None) -> Array:
    pairs = np.concatenate(batches)
    return pairs[np.argsort(-pairs["score"], kind="stable")[:topn]]


def pair(run: StoredRun, word: str, context: str, topn: int) -> Json:
    """Return the steps from two words' count to their PPMI (or root), and the contexts that they share most."""
    check_whole(1, topn=topn)
    i, j = run.vocabulary.index(word), run.vocabulary.index(context)
    word, context = run.vocabulary[i], run.vocabulary[j]
    rows = np.array([run.ppmi.row(each) if run.has_ppmi else _plain_ppmi(run, each) for each in (word, context)])
    weaker = rows.min(axis=0)
    shared = np.flatnonzero(weaker)
    strongest = shared[np.argsort(-weaker[shared], kind="stable")[:topn]]
    count, sums = float(run.counts.row(word)[j]), run.count_sums()
    transform = run.transform if run.has_ppmi else "ppmi"
    return {
        "word": word,
        "context": context,
        **_steps(count, sums.rows[i], sums.columns[j], sums.total, transform),
        "transform": transform,
        "ppmi": float(rows[0, j]),
        "adjusted": _adjusted_steps(run, count, i, j) if run.has_ppmi else None,
        "shared_contexts": [{"context": run.vocabulary[at], "ppmi": rows[:, at].tolist()} for at in strongest],
    }


def _plain_ppmi(run: StoredRun, word: str) -> Array:
    """Return a word's row of PPMI without downsampling, smoothing or shift."""
    row, sums = run.counts.row(word), run.count_sums()
    if len(seen := np.flatnonzero(row)):
        row[seen] = pmi(row[seen], sums.rows[run.vocabulary.index(word)], sums.columns[seen], sums.total).clip(0)
    return row


def _adjusted_steps(run: StoredRun, count: float, i: int, j: int) -> Json:
    """Return the steps as the ppmi stage took them: downsampled, smoothed and shifted."""
    marginals, settings = run.ppmi_marginals(), dict(run.settings("ppmi"))
    kept_count = marginals.kept_share[i] * count * marginals.kept_share[j]
    smoothed = marginals.columns ** settings["smoothing"]
    steps = _steps(kept_count, marginals.rows[i], smoothed[j], smoothed.sum(), run.transform)
    if steps["pmi"] is not None:
        steps["pmi"] -= float(np.log2(settings["shift"]))
    return steps | {"settings": settings}


def _steps(count: float, row_sum: float, column_sum: float, total: float, transform: str) -> Json:
    steps: Json = {"count": count, "row_sum": row_sum, "column_sum": column_sum, "total": total}
    steps = {key: float(value) for key, value in steps.items()}
    steps["pmi"] = pmi(count, row_sum, column_sum, total) if count else None
    if transform == "root":
        steps["root"] = float(count**0.5 / (row_sum * column_sum) ** 0.25) if count else 0.0
    return steps
