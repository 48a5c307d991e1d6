"""The words that the page knows. All its other data names a word by its place here."""

from collections.abc import Iterable

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.run_view import RunView
from tallyvec.store.documents import Json

LISTED_WORDS = 100_000  # about 25 bytes each


class Lexicon:
    """The vocabulary's first words, whose places are their rows, and then any others that the page mentions."""

    def __init__(self, view: RunView) -> None:
        self._view = view
        self.listed = min(LISTED_WORDS, len(view.vocabulary))
        self._rarer: dict[int, int] = {}  # places by row

    def place(self, row: int) -> int:
        row = int(row)
        return row if row < self.listed else self._rarer.setdefault(row, self.listed + len(self._rarer))

    def places(self, rows: Iterable[int]) -> list[int]:
        return [self.place(row) for row in rows]

    @property
    def rows(self) -> Array:
        """The vocabulary's row for each place so far."""
        return np.array([*range(self.listed), *self._rarer])

    def data(self) -> Json:
        """To be asked for last."""
        stored, vocabulary = self._view.stored, self._view.vocabulary
        counts = stored.true_word_counts()
        return {
            "words": vocabulary.words(0, self.listed) + [vocabulary[row] for row in self._rarer],
            "counts": None if counts is None else counts[self.rows].tolist(),
            "listed": self.listed,
            "stopwords": stored.stopwords(),
            "has_phrases": "phrases" in stored.stages,
        }
