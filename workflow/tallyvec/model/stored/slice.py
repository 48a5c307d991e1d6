"""`StoredSlice` reads one slice of a finished run from its folder."""

from functools import cached_property

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.schema.facts import SliceCountFacts, slice_group
from tallyvec.store.arrays.dense import load_vector
from tallyvec.store.folder import Store


class StoredSlice(StoredSide):
    """A stored slice is a set of documents whose arrays the run has computed."""

    kind = "slice"

    def __init__(self, whole: StoredRun, number: int) -> None:
        facts = whole.slices
        super().__init__(whole, facts.names[number], facts.documents[number], facts.tokens[number])
        self._group = slice_group(number)
        self.number = number

    @cached_property
    def members(self) -> DocumentSet:
        return StoredDocuments(self).of_slice(self.number)

    @cached_property
    def centre(self) -> Array:
        return StoredUsages(self).centre(self.number)

    @cached_property
    def document_counts(self) -> Array:
        return StoredUsages(self).document_counts(self.members)

    def read_word_counts(self) -> Array:
        return self._by_word("word_counts")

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

    def _stored_marginals(self) -> tuple[Store, str]:
        return self.store, self.path("sliceppmi", f"{self._group}/marginals")

    @cached_property
    def vectors(self) -> DenseView:
        return StoredUsages(self._whole).vectors(self.number)

    def _by_word(self, name: str) -> Array:
        return load_vector(self.store, self.path("slicecounts", f"{self._group}/{name}"), "int64", self.vocabulary_size)
