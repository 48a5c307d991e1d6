"""Questions to the stored counts: a word's collocates, and the working behind one cell."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallyvec.errors import warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_positive, choose
from tallyvec.model.association import DEFAULT_MEASURE, MEASURES, NEED_WHOLE_COUNTS, Collocate, Scorer, pmi
from tallyvec.model.stored import PpmiMarginals
from tallyvec.model.views import SparseView
from tallyvec.model.vocabulary import Vocabulary
from tallyvec.store.documents import Json


class TokenMarginals(NamedTuple):
    word_counts: Array
    total: float  # the tokens that a window can hold
    span: float  # the sum of a whole window's weights


@dataclass(frozen=True)
class Contingency:
    """The counts C, with their own marginals."""

    vocabulary: Vocabulary
    counts: SparseView
    row_sums: Array
    column_sums: Array
    total: float
    are_whole: bool

    def scorer(self, measure: str, tokens: TokenMarginals | None = None) -> Scorer:
        measure = choose("measure", measure, MEASURES)
        if measure in NEED_WHOLE_COUNTS and not self.are_whole:
            warn(f"{measure} assumes whole counts, and these are weighted. Count the text with count.weighting: flat.")
        if tokens is None:
            return Scorer(measure, self.row_sums, self.column_sums, self.total)
        if measure == "logdice" and not self.are_whole:
            warn("These counts are weighted, so logDice is below Sketch Engine's. Count with count.weighting: flat.")
        places = tokens.word_counts * tokens.span
        return Scorer(measure, places, places, tokens.total * tokens.span, tokens.word_counts)

    def collocates(
        self,
        word: str,
        measure: str = DEFAULT_MEASURE,
        *,
        min_count: float = 0,
        topn: int | None = None,
        tokens: TokenMarginals | None = None,
    ) -> list[Collocate]:
        check_positive(topn=topn)
        scorer = self.scorer(measure, tokens)
        row = self.counts.row(word)
        index = self.vocabulary.index(word)
        if not self.row_sums[index]:
            warn(f"{word!r} has no contexts: no word of the vocabulary is ever in its window.")
        contexts = np.flatnonzero((row > 0) & (row >= min_count))
        if not len(contexts):
            return []
        pairs = row[contexts]
        own = np.full(len(contexts), index)
        scores = scorer.scores(pairs, own, contexts)
        expected = scorer.expected(own, contexts)
        return [
            Collocate(self.vocabulary[contexts[at]], float(scores[at]), float(pairs[at]), float(expected[at]))
            for at in np.argsort(-scores, kind="stable")[:topn]
        ]

    def plain_ppmi(self, word: str) -> Array:
        """A row of PPMI without downsampling, smoothing or shift."""
        row = self.counts.row(word)
        seen = np.flatnonzero(row)
        if len(seen):
            own = self.row_sums[self.vocabulary.index(word)]
            row[seen] = pmi(row[seen], own, self.column_sums[seen], self.total).clip(0)
        return row

    def pair(self, word: str, context: str, rows: tuple[Array, Array], topn: int, transform: str) -> Json:
        """`rows` are the two words' rows of the run's matrix: PPMI, or roots."""
        i, j = self.vocabulary.index(word), self.vocabulary.index(context)
        count = float(self.counts.row(word)[j])
        weakest = np.minimum(*rows)
        shared = np.flatnonzero(weakest)
        strongest = shared[np.argsort(-weakest[shared], kind="stable")[:topn]]
        return {
            "word": self.vocabulary[i],
            "context": self.vocabulary[j],
            **_working(count, self.row_sums[i], self.column_sums[j], self.total, transform),
            "transform": transform,
            "ppmi": float(rows[0][j]),
            "adjusted": None,
            "shared_contexts": [
                {"context": self.vocabulary[at], "ppmi": [float(row[at]) for row in rows]} for at in strongest
            ],
        }


def adjusted_working(marginals: PpmiMarginals, settings: Json, count: float, i: int, j: int, transform: str) -> Json:
    """The same four numbers as the ppmi stage used them: downsampled, smoothed and shifted."""
    kept_count = marginals.kept_share[i] * count * marginals.kept_share[j]
    smoothed = marginals.columns ** settings["smoothing"]
    working = _working(kept_count, marginals.rows[i], smoothed[j], smoothed.sum(), transform)
    if working["pmi"] is not None:
        working["pmi"] -= float(np.log2(settings["shift"]))
    return working | {"settings": settings}


def _working(count: float, row_sum: float, column_sum: float, total: float, transform: str) -> Json:
    working = {
        "count": float(count),
        "row_sum": float(row_sum),
        "column_sum": float(column_sum),
        "total": float(total),
        "pmi": pmi(count, row_sum, column_sum, total) if count else None,
    }
    if transform == "root":
        working["root"] = float(count**0.5 / (row_sum * column_sum) ** 0.25) if count else 0.0
    return working
