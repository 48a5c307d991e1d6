"""Each measure needs its kind of counts, and the marginals that make a contingency table of each cell."""

from typing import Any, NamedTuple

import numpy as np

from tallyvec.errors import ConfigError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import choose
from tallyvec.model.collocations.measures import DEFAULT_MEASURE, MEASURES
from tallyvec.model.groups.stored import StoredGroup
from tallyvec.model.stored.run import CountSums, StoredRun


class CellScorer(NamedTuple):
    """A scorer applies one measure to cells of the counts, given their marginals."""

    measure: str
    rows: Array
    columns: Array
    total: float
    word_counts: Array | None = None  # given where the marginals come from tokens

    def expected(self, rows: Array, columns: Array) -> Array:
        return self.rows[rows] * self.columns[columns] / self.total

    def scores(self, counts: Array, rows: Array, columns: Array) -> Array:
        if self.measure == "logdice" and self.word_counts is not None:  # Rychlý's definition ignores the window
            return MEASURES["logdice"](counts, self.word_counts[rows], self.word_counts[columns], self.total)
        return MEASURES[self.measure](counts, self.rows[rows], self.columns[columns], self.total)


def counts_and_scorer(
    run: StoredRun, measure: str = DEFAULT_MEASURE, marginals: str = "matrix"
) -> tuple[Any, CellScorer]:
    """Return the counts to score, which have a sparse matrix's `row` and `blocks`, and their scorer."""
    measure = choose("measure", measure, MEASURES)
    marginals = choose("marginals", marginals, ("matrix", "tokens"))
    counts, sums = run.counts, run.count_sums()
    # The two tests treat a count as a number of events, and Rychlý's logDice divides it by counts of tokens.
    # The other measures are ratios within one table, which hold for weighted counts too.
    needs_whole = measure in ("log-likelihood", "t-score") or (measure, marginals) == ("logdice", "tokens")
    if needs_whole and not sums.are_whole:
        counts, sums = _unweighted(run, "logdice with marginals: tokens" if measure == "logdice" else measure)
    if marginals == "matrix":
        return counts, CellScorer(measure, sums.rows, sums.columns, sums.total)
    if (word_counts := run.true_word_counts()) is None:
        raise ConfigError(
            f"marginals: tokens needs each word's count, and the counts in {run.location} came without. "
            "Put the count after each word in the file of corpus.words and run again, or use marginals: matrix."
        )
    word_counts = word_counts.astype(np.float64)
    if run.is_imported:  # its window is not known, so take the narrowest that holds every word's contexts
        tokens, span = word_counts.sum(), (np.maximum(sums.rows, sums.columns) / word_counts.clip(1)).max()
    else:
        window = run.window
        tokens = word_counts.sum() if window.deletes_rare_words else run.summary()["tokens"]
        span = len(window.steps) if sums.are_whole else sum(map(window.weight, window.steps))
    return counts, CellScorer(measure, word_counts * span, word_counts * span, tokens * span, word_counts)


def _unweighted(run: StoredRun, purpose: str) -> tuple[Any, CountSums]:
    if run.is_imported:
        raise InputError(
            f"{purpose} needs whole counts, and those that {run.location} took from corpus.counts are not. "
            "Import counts without weights, or count the text itself: name it in corpus.paths, and run "
            "`tallyvec run CONFIG --until reduce --set count.weighting=flat`."
        )
    if isinstance(run, StoredGroup):
        return run.unweighted_counts()
    from tallyvec.model.collocations.unweighted_counts import UnweightedCounts, unweighted_sums  # it loads Numba

    try:
        return UnweightedCounts(run), unweighted_sums(run)
    except InputError as error:
        raise InputError(
            f"{purpose} needs whole counts. This run's are weighted, so they must be counted from its tokens. {error}"
        ) from None
