"""`StoredSide` has what a slice and a group share. Either can be one side of a comparison."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from tallyvec.errors import UnknownWordError
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.slice_ppmi import TransformedCounts, TransformedView
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.schema.ppmi import PpmiMarginals, ratio_factors
from tallyvec.store.arrays.dense import ZarrArray
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store


class StoredSide(StoredRun, ABC):
    """Some of a run's documents have their own counts, PPMI and vectors. The words, settings and SVD are the run's."""

    kind: ClassVar[str]  # for messages

    def __init__(self, whole: StoredRun, name: str, documents: int, tokens: int) -> None:
        super().__init__(whole.store, whole.record)
        self._results = whole._results  # each lists the files of all the slices, so it is read only once
        self._whole = whole
        self.name = name
        self.documents = documents
        self.tokens = tokens

    @property
    def whole(self) -> StoredRun:
        return self._whole

    @property
    def description(self) -> str:
        return f"the {self.kind} {self.name!r}"

    @property
    @abstractmethod
    def members(self) -> DocumentSet: ...

    @property
    @abstractmethod
    def document_counts(self) -> Array:
        """Count, for each word, the documents here that contain it."""

    @property
    @abstractmethod
    def centre(self) -> Array:
        """Return the mean that was subtracted from the vectors."""

    @abstractmethod
    def read_word_counts(self) -> Array: ...

    @abstractmethod
    def _stored_marginals(self) -> tuple[Store, str]:
        """Return the store and the path of the marginals, which have a row for each word that occurs here."""

    def summary(self) -> Json:
        return {"documents": self.documents, "tokens": self.tokens, "kept_tokens": int(self.vocabulary.counts.sum())}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self._whole.vocabulary.with_counts(self.read_word_counts())

    @cached_property
    def is_frequent(self) -> Array:
        """Check for each word whether it reaches `vocab.min_count` here."""
        return self.vocabulary.counts >= self.settings("vocab")["min_count"]

    def spelling_of(self, word: str) -> str:
        row = self.vocabulary.index(word)
        if not self.vocabulary.counts[row]:
            raise self.no_vector_error(row)
        return self.vocabulary[row]

    def no_vector_error(self, row: int) -> UnknownWordError:
        """Return an error that says why a word has no vector here."""
        word, count, place = self.vocabulary[row], int(self.vocabulary.counts[row]), self.description
        if not count:
            return UnknownWordError(f"{word!r} is absent from {place}: it occurs 0 times there.")
        times = "once" if count == 1 else f"{count:,} times"
        if self.is_frequent[row]:
            return UnknownWordError(f"{word!r} occurs {times} in {place}, but its contexts there give it no vector.")
        least = self.settings("vocab")["min_count"]
        return UnknownWordError(
            f"{word!r} is too rare in {place}: it occurs {times} there, below vocab.min_count: {least}."
        )

    @cached_property
    def ppmi(self) -> SparseView:
        marginals, counts, settings = self.ppmi_marginals(), self.counts.matrix, self.settings("ppmi")
        factors = ratio_factors(marginals, counts.denominator, self.transform, settings["smoothing"], settings["shift"])
        matrix = TransformedCounts.of(counts, factors, self.transform)
        return TransformedView(self._stored_marginals()[0], matrix, self.vocabulary.index)

    def ppmi_marginals(self) -> PpmiMarginals:
        store, path = self._stored_marginals()
        occurring = np.flatnonzero(self.vocabulary.counts)
        marginals = np.zeros((len(PpmiMarginals._fields), self.vocabulary_size))
        stored = ZarrArray.open(store, path).expecting("float64", (len(occurring), len(marginals)))
        marginals[:, occurring] = stored.read(store).T
        return PpmiMarginals(*marginals)

    def usable_vectors(self) -> tuple[Vocabulary, DenseView]:
        """Return the words that have a vector, and those vectors. Another tool would take a zero row for a vector."""
        rows = np.concatenate([first + np.flatnonzero(block.any(axis=1)) for first, block in self.vectors.blocks()])
        if not len(rows):
            raise UnknownWordError(f"No word has a vector in {self.description}: it has too little text.")
        return self.vocabulary.subset(rows), self.vectors.subset(rows)
