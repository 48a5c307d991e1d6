"""The strongest pairs of a whole matrix, and the marginals that the words' own counts give."""

from collections.abc import Iterator

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole, choose
from tallyvec.model.association import MARGINALS, Collocation, Scorer
from tallyvec.model.cooccurrence import TokenMarginals
from tallyvec.model.run_view import RunView
from tallyvec.model.stored_counts import is_imported, is_symmetric
from tallyvec.model.windows import Window

_SCORED_AT_ONCE = 1 << 16  # cells: log-likelihood takes some thirty numbers for each
_ROUNDING = 1e-12  # by this share, a count may exceed an expected count that equals it
_PAIR = np.dtype([("row", np.int32), ("column", np.int32), ("score", float), ("count", float), ("expected", float)])


def token_marginals(view: RunView, marginals: str) -> TokenMarginals | None:
    """None for the matrix's own."""
    if choose("marginals", marginals, MARGINALS) == "matrix":
        return None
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
    return TokenMarginals(counts, total, sum(map(window.weight, window.steps)))


def strongest_pairs(
    view: RunView, measure: str, min_count: float, topn: int | None, marginals: str
) -> list[Collocation]:
    """One pass over the counts. Equal scores are in the order of the vocabulary."""
    check_whole(1, topn=topn)
    scorer = view.contingency.scorer(measure, token_marginals(view, marginals))
    held = [np.empty(0, _PAIR)]
    lowest = -np.inf  # that a later pair must beat
    for rows, columns, counts in _cells(view, min_count):
        pairs = _attracted(scorer, rows, columns, counts)
        held.append(pairs[pairs["score"] > lowest])
        if topn and sum(map(len, held)) >= 2 * topn:
            held = [_best(held, topn)]
            lowest = held[0]["score"][-1]
    words = view.vocabulary
    return [Collocation(words[row], words[column], *figures) for row, column, *figures in _best(held, topn).tolist()]


def _cells(view: RunView, min_count: float) -> Iterator[tuple[Array, Array, Array]]:
    """Rows, columns and counts. Of a symmetric matrix, only the upper half and the diagonal."""
    has_mirror = is_symmetric(view.stored)
    for first, block in view.counts.blocks():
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
