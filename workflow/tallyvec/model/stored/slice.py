"""`StoredSlice` reads one slice of a finished run from its folder."""

from functools import cached_property

import numpy as np

from tallyvec.errors import UnknownWordError
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.slice_ppmi import TransformedCounts, TransformedView
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.schema.facts import SliceCountFacts, slice_group
from tallyvec.schema.ppmi import PpmiMarginals, ratio_factors
from tallyvec.store.arrays.dense import ZarrArray, load_vector
from tallyvec.store.documents import Json


class StoredSlice(StoredRun):
    """A stored slice has its own counts, PPMI and vectors. Its words, settings and SVD are the whole run's."""

    def __init__(self, whole: StoredRun, number: int) -> None:
        super().__init__(whole.store, whole.record)
        self._results = whole._results  # each lists the files of all the slices, so it is read only once
        self._whole = whole
        self._group = slice_group(number)
        self.number = number
        self.name = whole.slices.names[number]
        self.documents = whole.slices.documents[number]
        self.tokens = whole.slices.tokens[number]

    @property
    def whole(self) -> StoredRun:
        return self._whole

    @cached_property
    def members(self) -> DocumentSet:
        return StoredDocuments(self).of_slice(self.number)

    @cached_property
    def centre(self) -> Array:
        return StoredUsages(self).centre(self.number)

    @cached_property
    def document_counts(self) -> Array:
        return StoredUsages(self).document_counts(self.members)

    def summary(self) -> Json:
        return {"documents": self.documents, "tokens": self.tokens, "kept_tokens": int(self.vocabulary.counts.sum())}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self._whole.vocabulary.with_counts(self._by_word("word_counts"))

    @cached_property
    def is_frequent(self) -> Array:
        """Check for each word whether it reaches `vocab.min_count` in this slice."""
        return self.vocabulary.counts >= self.settings("vocab")["min_count"]

    def spelling_of(self, word: str) -> str:
        row = self.vocabulary.index(word)
        if not self.vocabulary.counts[row]:
            raise self.no_vector_error(row)
        return self.vocabulary[row]

    def no_vector_error(self, row: int) -> UnknownWordError:
        """Return an error that says why a word has no vector in this slice."""
        word, count = self.vocabulary[row], int(self.vocabulary.counts[row])
        place = f"the slice {self.name!r}"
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
    def counts(self) -> SparseView:
        cells = self.result("slicecounts").facts_as(SliceCountFacts).cells[self.number]
        return self._sparse("slicecounts", f"{self._group}/counts", cells)

    def _unscaled_count_sums(self) -> tuple[Array, Array, int]:
        total = self.result("slicecounts").facts_as(SliceCountFacts).totals[self.number]
        return self._by_word("row_sums"), self._by_word("column_sums"), total

    @property
    def has_ppmi(self) -> bool:
        return "sliceppmi" in self.record.stages

    @cached_property
    def ppmi(self) -> SparseView:
        marginals, counts, settings = self.ppmi_marginals(), self.counts.matrix, self.settings("ppmi")
        factors = ratio_factors(marginals, counts.denominator, self.transform, settings["smoothing"], settings["shift"])
        return TransformedView(self.store, TransformedCounts.of(counts, factors, self.transform), self.vocabulary.index)

    def ppmi_marginals(self) -> PpmiMarginals:
        occurring = np.flatnonzero(self.vocabulary.counts)  # only these words' marginals are stored
        marginals = np.zeros((len(PpmiMarginals._fields), self.vocabulary_size))
        stored = ZarrArray.open(self.store, self.path("sliceppmi", f"{self._group}/marginals"))
        marginals[:, occurring] = stored.expecting("float64", (len(occurring), len(marginals))).read(self.store).T
        return PpmiMarginals(*marginals)

    @cached_property
    def vectors(self) -> DenseView:
        return StoredUsages(self._whole).vectors(self.number)

    def usable_vectors(self) -> tuple[Vocabulary, DenseView]:
        """Return the words that have a vector, and those vectors. Another tool would take a zero row for a vector."""
        rows = np.concatenate([first + np.flatnonzero(block.any(axis=1)) for first, block in self.vectors.blocks()])
        if not len(rows):
            raise UnknownWordError(f"No word has a vector in the slice {self.name!r}: it has too little text.")
        return self.vocabulary.subset(rows), self.vectors.subset(rows)

    def _by_word(self, name: str) -> Array:
        return load_vector(self.store, self.path("slicecounts", f"{self._group}/{name}"), "int64", self.vocabulary_size)
