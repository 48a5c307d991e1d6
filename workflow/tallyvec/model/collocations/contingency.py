"""Questions to a table of counts: a word's collocates, and the working behind one cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from tallyvec.errors import warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole, choose
from tallyvec.model.collocations.measures import DEFAULT_MEASURE, MEASURES, Collocate, Scorer, pmi
from tallyvec.model.stored.run import PpmiMarginals
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.store.documents import Json


class TokenMarginals(NamedTuple):
    word_counts: Array
    total: float  # the tokens that a window can hold
    span: float  # the sum of a whole window's weights


class Counts(Protocol):
    """The stored counts, or whole ones that are counted again."""

    def row(self, word: str) -> Array: ...

    def blocks(self) -> Iterator[tuple[int, Any]]: ...


@dataclass(frozen=True)
class Contingency:
    """The counts C, with their own marginals."""

    vocabulary: Vocabulary
    counts: Counts
    row_sums: Array
    column_sums: Array
    total: float
    are_whole: bool

    def scorer(self, measure: str, tokens: TokenMarginals | None = None) -> Scorer:
        measure = choose("measure", measure, MEASURES)
        if tokens is None:
            return Scorer(measure, self.row_sums, self.column_sums, self.total)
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
        check_whole(1, topn=topn)
        scorer = self.scorer(measure, tokens)
        index = self.vocabulary.index(word)
        row = self.counts.row(self.vocabulary[index])
        if not self.row_sums[index]:
            warn(f"{word!r} has no contexts: no word of the vocabulary is ever in its window.")
        contexts = np.flatnonzero((row > 0) & (row >= min_count))
        if not len(contexts):
            return []
        pairs = row[contexts]
        own = np.full(len(contexts), index)
        scores = scorer.scores(pairs, own, contexts)
        expected = scorer.expected(own, contexts)
        # Log-likelihood has no sign, and a context that avoids the word is no collocate, however high it scores.
        strengths = np.where(pairs < expected, -scores, scores) if scorer.measure == "log-likelihood" else scores
        return [
            Collocate(self.vocabulary[contexts[at]], float(scores[at]), float(pairs[at]), float(expected[at]))
            for at in np.argsort(-strengths, kind="stable")[:topn]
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
