"""`StoredWindows` reads the words around each token. If a run has not stored them, they are taken from its tokens."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.documents import StoredDocuments, numbered_parts_of
from tallyvec.model.stored.run import StoredRun
from tallyvec.schema.facts import ContextFacts, SlicedContextFacts
from tallyvec.store.arrays.tables import Records, TableReader, selected

Sets = Sequence[DocumentSet] | None  # None stands for all documents
Rows = Sequence[int] | Array | None  # words' rows in ascending order, or None for all words


class StoredWindows:
    """A window's key is `word * documents + document`. Each method yields in the order of the keys."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run.whole

    @cached_property
    def documents(self) -> int:
        return StoredDocuments(self._run).size

    def batches(self, words: Rows, sets: Sets, dims: int = 1) -> Iterator[Records]:
        """Yield keys and windows, in batches whose usages of `dims` columns take little memory."""
        from tallyvec.stages.contexts.reading import window_batches

        wanted = self._rows(words)
        for records in window_batches(self._reader(wanted), wanted, self.documents, self._run.vocabulary_size, dims):
            if (kept := self._are_within(records[0], sets)).any():
                yield selected(records, kept)

    def counts(self, words: Rows, sets: Sets) -> Iterator[tuple[Array, Array]]:
        """Yield the distinct keys, and the number of windows of each."""
        from tallyvec.stages.contexts.reading import key_counts

        wanted = self._rows(words)
        for keys, counts in key_counts(self._reader(wanted), wanted * self.documents, (wanted + 1) * self.documents):
            if (kept := self._are_within(keys, sets)).any():
                yield keys[kept], counts[kept]

    def _rows(self, words: Rows) -> Array:
        return np.arange(self._run.vocabulary_size) if words is None else np.asarray(words, np.int64)

    def _are_within(self, keys: Array, sets: Sets) -> Array:
        if sets is None or self._cover_all(sets):
            return np.ones(len(keys), bool)
        numbers = keys % self.documents
        is_within = np.zeros(len(keys), bool)
        for members in sets:
            is_within |= members.contains(numbers)
        return is_within

    def _cover_all(self, sets: Sequence[DocumentSet]) -> bool:
        """Tell, without a look at their members, whether some sets are sure to hold every document."""
        slices = {each.slice_number: each.documents for each in sets if each.slice_number is not None}
        return self.documents in (sum(slices.values()), *(each.documents for each in sets))

    def _reader(self, wanted: Array) -> TableReader:
        return self._stored if "contexts" in self._run.stages else self._from_tokens(wanted)

    @cached_property
    def _stored(self) -> TableReader:
        run, result = self._run, self._run.result("contexts")
        facts = result.facts_as(SlicedContextFacts) if run.is_numbered_by_slice else result.facts_as(ContextFacts)
        return TableReader(run.store, run.record.folder("contexts").data, facts.occurrences)

    def _from_tokens(self, wanted: Array) -> TableReader:
        from tallyvec.config.keys import CountConfig
        from tallyvec.linalg.sorting import KeyHistogram, sort_records
        from tallyvec.model.stored.temporary_work import TemporaryWork
        from tallyvec.stages.contexts.stage import TokenWindows, windows_table
        from tallyvec.stages.count.stage import PartRange

        run, work = self._run, TemporaryWork(self._run)
        numbered = numbered_parts_of(run)
        is_wanted = np.zeros(run.vocabulary_size, bool)
        is_wanted[wanted] = True
        settings = CountConfig.model_validate(run.settings("count"))
        parts = {at: each.part for at, each in enumerate(numbered)}
        folders = run.record.folder
        whole = PartRange(folders("tokenize"), 0, len(parts), parts, len(parts), folders("vocab").data, settings)
        by_word = KeyHistogram(np.where(is_wanted, run.vocabulary.counts, 1e-3), self.documents)
        source = TokenWindows(whole, numbered, self.documents, is_wanted)
        table = sort_records(work, work.sorting, windows_table(settings), [source], by_word)
        return TableReader(work.store, work.data, table)
