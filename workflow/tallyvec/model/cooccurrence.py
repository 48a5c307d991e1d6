"""Questions to the stored counts: a word's collocates, and the working behind one cell."""

from dataclasses import dataclass

import numpy as np

from tallyvec.errors import warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.association import MEASURES, NEED_WHOLE_COUNTS, Collocate, pmi
from tallyvec.model.views import SparseView
from tallyvec.model.vocabulary import Vocabulary
from tallyvec.store.arrays import load
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class Contingency:
    """The counts C, with their own marginals."""

    vocabulary: Vocabulary
    counts: SparseView
    row_sums: Array
    column_sums: Array
    total: float

    def collocates(
        self, word: str, measure: str, min_count: float, topn: int | None, weighting: str
    ) -> list[Collocate]:
        if measure in NEED_WHOLE_COUNTS and weighting != "flat":
            warn(f"{measure} assumes whole counts, and these have {weighting} weights. Set count.weighting: flat.")
        row, own = self.counts.row(word), self.row_sums[self.vocabulary.index(word)]
        if not own:
            warn(f"{word!r} has no contexts: no word of the vocabulary is ever in its window.")
        contexts = np.flatnonzero((row > 0) & (row >= min_count))
        if not len(contexts):
            return []
        pairs, theirs = row[contexts], self.column_sums[contexts]
        scores, expected = MEASURES[measure](pairs, own, theirs, self.total), own * theirs / self.total
        return [
            Collocate(self.vocabulary[contexts[at]], float(scores[at]), float(pairs[at]), float(expected[at]))
            for at in np.argsort(-scores, kind="stable")[:topn]
        ]

    def plain_ppmi(self, word: str) -> Array:
        """A row of PPMI without downsampling, smoothing or shift."""
        row = self.counts.row(word)
        if len(seen := np.flatnonzero(row)):
            own = self.row_sums[self.vocabulary.index(word)]
            row[seen] = pmi(row[seen], own, self.column_sums[seen], self.total).clip(0)
        return row

    def pair(self, word: str, context: str, rows: tuple[Array, Array], topn: int) -> Json:
        """`rows` are the two words' PPMI rows."""
        i, j = self.vocabulary.index(word), self.vocabulary.index(context)
        count, weakest = float(self.counts.row(word)[j]), np.minimum(*rows)
        shared = np.flatnonzero(weakest)
        return {
            "word": self.vocabulary[i],
            "context": self.vocabulary[j],
            **_working(count, self.row_sums[i], self.column_sums[j], self.total),
            "ppmi": float(rows[0][j]),
            "adjusted": None,
            "shared_contexts": [
                {"context": self.vocabulary[at], "ppmi": [float(row[at]) for row in rows]}
                for at in shared[np.argsort(-weakest[shared], kind="stable")[:topn]]
            ],
        }


def adjusted_working(store: Store, ppmi_data: str, settings: Json, count: float, i: int, j: int) -> Json:
    """The same four numbers as the ppmi stage used them: downsampled, smoothed and shifted."""
    k, r, c = (load(store, f"{ppmi_data}/{name}") for name in ("kept_share", "row_marginals", "column_marginals"))
    c **= settings["smoothing"]
    working = _working(k[i] * count * k[j], r[i], c[j], c.sum())
    if working["pmi"] is not None:
        working["pmi"] -= float(np.log2(settings["shift"]))
    return working | {"settings": settings}


def _working(count: float, row_sum: float, column_sum: float, total: float) -> Json:
    numbers = {"count": count, "row_sum": row_sum, "column_sum": column_sum, "total": total}
    return {name: float(value) for name, value in numbers.items()} | {"pmi": pmi(*numbers.values()) if count else None}
