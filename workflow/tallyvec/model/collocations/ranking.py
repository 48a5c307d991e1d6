"""A word's collocates and the strongest pairs of a whole matrix, from the counts that each measure needs."""

from collections.abc import Iterator

import numpy as np

from tallyvec.errors import ConfigError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole, choose
from tallyvec.model.collocations.contingency import Contingency, TokenMarginals
from tallyvec.model.collocations.measures import (
    DEFAULT_MEASURE,
    MARGINALS,
    MEASURES,
    Collocate,
    Collocation,
    Scorer,
    needs_whole_counts,
)
from tallyvec.model.run_view import RunView
from tallyvec.model.stored.counts import is_imported, is_symmetric
from tallyvec.model.stored.window import Window

_SCORED_AT_ONCE = 1 << 16  # cells: log-likelihood takes some thirty numbers for each
_ROUNDING = 1e-12  # by this share, a count may exceed an expected count that equals it
_PAIR = np.dtype([("row", np.int32), ("column", np.int32), ("score", float), ("count", float), ("expected", float)])


def collocates_of(
    view: RunView,
    word: str,
    measure: str = DEFAULT_MEASURE,
    *,
    min_count: float = 0,
    topn: int | None = None,
    marginals: str = "matrix",
) -> list[Collocate]:
    word = view.vocabulary[view.vocabulary.index(word)]  # first, since the table may take a pass over the tokens
    table, tokens = _table(view, measure, marginals)
    return table.collocates(word, measure, min_count=min_count, topn=topn, tokens=tokens)


def _table(view: RunView, measure: str, marginals: str) -> tuple[Contingency, TokenMarginals | None]:
    """The counts that a measure is defined on, and the marginals from tokens if those are asked for."""
    measure = choose("measure", measure, MEASURES)
    marginals = choose("marginals", marginals, MARGINALS)
    table = view.contingency
    if needs_whole_counts(measure, marginals) and not table.are_whole:
        table = _whole_table(view, "logdice with marginals: tokens" if measure == "logdice" else measure)
    return table, _token_marginals(view, table.are_whole) if marginals == "tokens" else None


def _whole_table(view: RunView, purpose: str) -> Contingency:
    if is_imported(view.stored):
        raise InputError(
            f"{purpose} needs whole counts, and those that {view.stored.location} took from corpus.counts are not. "
            "Import counts without weights, or count the text itself: name it in corpus.paths, and run "
            "`tallyvec run CONFIG --until reduce --set count.weighting=flat`."
        )
    try:
        return view.whole_contingency
    except InputError as error:
        raise InputError(
            f"{purpose} needs whole counts. This run's are weighted, so they must be counted from its tokens. {error}"
        ) from None


def _token_marginals(view: RunView, are_whole: bool) -> TokenMarginals:
    stored = view.stored
    counts = stored.true_word_counts()
    if counts is None:
        raise ConfigError(
            f"marginals: tokens needs each word's count, and the counts in {stored.location} came without. "
            "Put the count after each word in the file of corpus.words and run again, or use marginals: matrix."
        )
    counts = counts.astype(np.float64)
    if is_imported(stored):  # its window is not known: take the narrowest that holds every word's contexts
        sums = np.maximum(view.contingency.row_sums, view.contingency.column_sums)
        return TokenMarginals(counts, counts.sum(), (sums / counts).max())
    window = Window.of(stored)
    total = counts.sum() if window.deletes_rare_words else stored.summary()["tokens"]
    return TokenMarginals(counts, total, len(window.steps) if are_whole else sum(map(window.weight, window.steps)))


def strongest_pairs(
    view: RunView, measure: str, min_count: float, topn: int | None, marginals: str
) -> list[Collocation]:
    """One pass over the counts. Equal scores are in the order of the vocabulary."""
    check_whole(1, topn=topn)
    table, tokens = _table(view, measure, marginals)
    scorer = table.scorer(measure, tokens)
    held = [np.empty(0, _PAIR)]
    lowest = -np.inf  # that a later pair must beat
    for rows, columns, counts in _cells(table, is_symmetric(view.stored), min_count):
        pairs = _attracted(scorer, rows, columns, counts)
        held.append(pairs[pairs["score"] > lowest])
        if topn and sum(map(len, held)) >= 2 * topn:
            held = [_best(held, topn)]
            lowest = held[0]["score"][-1]
    words = view.vocabulary
    return [Collocation(words[row], words[column], *figures) for row, column, *figures in _best(held, topn).tolist()]


def _cells(table: Contingency, has_mirror: bool, min_count: float) -> Iterator[tuple[Array, Array, Array]]:
    """Rows, columns and counts. Of a symmetric matrix, only the upper half and the diagonal."""
    for first, block in table.counts.blocks():
        rows = np.repeat(np.arange(first, first + block.shape[0]), np.diff(block.indptr))
        is_wanted = block.data >= min_count
        if has_mirror:
            is_wanted &= rows <= block.indices
        wanted = np.flatnonzero(is_wanted)
        for start in range(0, len(wanted), _SCORED_AT_ONCE):
            some = wanted[start : start + _SCORED_AT_ONCE]
            yield rows[some], block.indices[some], block.data[some]


def _attracted(scorer: Scorer, rows: Array, columns: Array, counts: Array) -> Array:
    expected = scorer.expected(rows, columns)
    above = np.flatnonzero(counts > expected * (1 + _ROUNDING))
    pairs = np.empty(len(above), _PAIR)
    pairs["row"] = rows[above]
    pairs["column"] = columns[above]
    pairs["count"] = counts[above]
    pairs["expected"] = expected[above]
    pairs["score"] = scorer.scores(pairs["count"], pairs["row"], pairs["column"])
    return pairs


def _best(held: list[Array], topn: int | None) -> Array:
    pairs = np.concatenate(held)
    return pairs[np.argsort(-pairs["score"], kind="stable")[:topn]]
