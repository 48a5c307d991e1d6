"""The page has one list of words. All its other data names a word by its place in that list."""

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.run import StoredRun
from tallyvec.store.documents import Json

LISTED_WORDS = 100_000  # about 25 bytes each


class PageWords:
    """The page lists the vocabulary's first words in order, and then any rarer ones that it mentions."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self.listed = min(LISTED_WORDS, len(run.vocabulary))
        self._rarer: dict[int, int] = {}  # places by row

    def place(self, row: int) -> int:
        row = int(row)
        return row if row < self.listed else self._rarer.setdefault(row, self.listed + len(self._rarer))

    @property
    def rows(self) -> Array:
        """Return the vocabulary's row for each word that is listed so far."""
        return np.array([*range(self.listed), *self._rarer])

    def data(self) -> Json:
        """Return the list as JSON. Call this last, once every word has its place."""
        run, vocabulary = self._run, self._run.vocabulary
        counts = run.true_word_counts()
        return {
            "words": vocabulary.words(0, self.listed) + [vocabulary[row] for row in self._rarer],
            "counts": None if counts is None else counts[self.rows].tolist(),
            "listed": self.listed,
            "stopwords": run.stopwords(),
            "has_phrases": "phrases" in run.stages,
        }
