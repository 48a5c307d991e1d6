"""`StoredGroup` answers as a `StoredSlice` does, from arrays that it computes when they are first needed."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array
from tallyvec.model.groups import arrays
from tallyvec.model.groups.cache import CacheEntry, Compute, cached
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.run import NO_DOCUMENTS, CountSums, StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.schema.facts import ReduceFacts
from tallyvec.store.arrays.dense import CHUNK_BYTES, ZarrArray, load_vector
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class GroupSize:
    """This stands in for the members of a group that was pickled without its documents."""

    name: str
    documents: int
    tokens: int


class StoredGroup(StoredSide):
    """A stored group is any set of a run's documents.

    Its word counts, its co-occurrence counts and its vectors each cost one pass over the stored windows, and are then
    kept in the run folder. Groups with the same documents share them, however their conditions are written.
    """

    kind = "group"

    def __init__(self, run: StoredRun, members: DocumentSet | GroupSize) -> None:
        super().__init__(run.whole, members.name, members.documents, members.tokens)
        self._members = members
        self._entries: dict[str, CacheEntry] = {}

    def pack(self) -> tuple[Any, ...]:
        """Return the arguments of `unpack`: all that a saved slice has, and nothing about single documents."""
        entries = {"words": self._words(), "counts": self._counts(), "means": self._means()}
        return self.name, self.documents, self.tokens, {name: entry.contents() for name, entry in entries.items()}

    @staticmethod
    def unpack(run: StoredRun, name: str, documents: int, tokens: int, files: dict[str, Any]) -> "StoredGroup":
        group = StoredGroup(run, GroupSize(name, documents, tokens))
        group._entries = {name: CacheEntry.restore(run.store, contents) for name, contents in files.items()}
        return group

    @property
    def members(self) -> DocumentSet:
        if isinstance(self._members, GroupSize):
            raise InputError(NO_DOCUMENTS)
        return self._members

    @cached_property
    def document_counts(self) -> Array:
        return self._by_word(self._words(), "document_counts")

    def read_word_counts(self) -> Array:
        return self._by_word(self._words(), "word_counts")

    # Counts and PPMI

    @cached_property
    def counts(self) -> SparseView:
        return self._view(self._counts())

    def _unscaled_count_sums(self) -> tuple[Array, Array, int]:
        return self._sums(self._counts())

    def unweighted_counts(self) -> tuple[SparseView, CountSums]:
        """Return the counts that `count.weighting: flat` would give, and their sums."""
        entry = self._entry("unweighted", [], lambda *to: arrays.write_counts(self.whole, self.members, "flat", *to))
        rows, columns, total = self._sums(entry)
        return self._view(entry), CountSums(rows.astype(float), columns.astype(float), float(total), are_whole=True)

    def _stored_marginals(self) -> tuple[Store, str]:
        entry = self._counts()
        return entry.store, f"{entry.data}/marginals"

    def _view(self, entry: CacheEntry) -> SparseView:
        matrix = Matrix.open(entry.store, f"{entry.data}/counts", self.vocabulary_size)
        return SparseView(entry.store, matrix, entry.result.facts_as(ReduceFacts).cells, self.whole.vocabulary.index)

    def _sums(self, entry: CacheEntry) -> tuple[Array, Array, int]:
        total = entry.result.facts_as(ReduceFacts).total
        return self._by_word(entry, "row_sums"), self._by_word(entry, "column_sums"), total

    # Vectors

    @cached_property
    def centre(self) -> Array:
        entry = self._means()
        return load_vector(entry.store, f"{entry.data}/centre", "float32", self.whole.vectors.shape[1])

    @cached_property
    def vectors(self) -> DenseView:
        entry, centre = self._means(), self.centre
        words = ZarrArray.open(entry.store, f"{entry.data}/words").expecting("int64").read(entry.store)
        means = ZarrArray.open(entry.store, f"{entry.data}/means").expecting("float32", (len(words) * len(centre),))
        read = partial(_centred_means, entry.store, words, means, centre)
        return DenseView((self.vocabulary_size, len(centre)), max(1, CHUNK_BYTES // centre.nbytes), read)

    # Entries of the cache

    def _words(self) -> CacheEntry:
        return self._entry("words", [], lambda *to: arrays.write_word_counts(self.whole, self.members, *to))

    def _counts(self) -> CacheEntry:
        def write(store: Store, data: str) -> ReduceFacts:
            facts = arrays.write_counts(self.whole, self.members, self.window.weighting, store, data)
            arrays.write_marginals(self.whole, self.vocabulary.counts, store, data)
            return facts

        return self._entry("counts", [self.window.weighting, self.settings("ppmi")], write)

    def _means(self) -> CacheEntry:
        vectors = self.result("vectors")  # an SVD that is computed again may have other bits
        inputs = [vectors.fingerprint, vectors.edition, vectors.lineage]
        return self._entry("means", inputs, lambda *to: arrays.write_means(self.whole, self.members, *to))

    def _entry(self, name: str, inputs: list[Any], compute: Compute) -> CacheEntry:
        if name not in self._entries:
            windows = self.result("contexts").fingerprint
            self._entries[name] = cached(self.whole, [name, windows, self.members.key, *inputs], compute)
        return self._entries[name]

    def _by_word(self, entry: CacheEntry, name: str) -> Array:
        return load_vector(entry.store, f"{entry.data}/{name}", "int64", self.vocabulary_size)


def _centred_means(store: Store, words: Array, means: ZarrArray, centre: Array, start: int, stop: int) -> Array:
    dims = len(centre)
    low, high = words.searchsorted([start, stop]).tolist()
    rows = np.zeros((stop - start, dims), np.float32)
    rows[words[low:high] - start] = means.read(store, low * dims, high * dims).reshape(-1, dims) - centre
    return rows
