"""`StoredUsages` reads a sliced run's usages, and each slice's vectors, from its folder.

A usage is a word's mean context vector in one document.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.context_vectors import ContextVectors
from tallyvec.model.stored.run import StoredRun
from tallyvec.schema.facts import ContextFacts, UsageFacts
from tallyvec.store.arrays.dense import CHUNK_BYTES, ZarrArray
from tallyvec.store.arrays.tables import Table, TableReader, selected
from tallyvec.store.folder import InvalidFileError
from tallyvec.store.layout import NodeFolder

PIECE_DOCUMENTS = 4096


class WordUsages(NamedTuple):
    """These are some usages of one word. Each array has a row per document, in the order of their numbers."""

    word: int
    documents: Array  # their numbers
    slices: Array  # the number of each document's slice
    occurrences: Array
    vectors: Array  # float32: the word's mean context vector in each

    def part(self, start: int, stop: int | None = None) -> "WordUsages":
        return WordUsages(self.word, *(array[start:stop] for array in self[1:]))


class StoredUsages:
    """This reader numbers the documents slice by slice, in an order that does not depend on the shards.

    It caches the vectors that it loads, so reuse it for many queries. It is not thread-safe.
    """

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._readers: dict[str, TableReader] = {}

    def of(self, word: int) -> Iterator[WordUsages]:
        """Yield a word's usages in all slices, in pieces of at most `PIECE_DOCUMENTS`."""
        return self.scan(range(len(self._run.slices.names)), np.array([word]))

    def scan(self, slices: Collection[int], words: Array) -> Iterator[WordUsages]:
        """Yield the usages of some words (sorted rows) in some slices, in pieces of at most `PIECE_DOCUMENTS`."""
        from tallyvec.kernels.usages import mean_vectors

        firsts = np.array(self._contexts.firsts)
        weights = np.array(self._usages.weights, np.float32)
        if len(weights) != self._contexts.occurrences.width:
            folder = NodeFolder(self._run.result("usages").folder)
            raise InvalidFileError(folder.result, "its weights do not fit the stored windows")
        means = mean_vectors(self._batches(slices, np.asarray(words, np.int64)), weights)
        return _in_pieces(usages for batch in means for usages in _by_word(*batch, firsts))

    def document_counts(self, number: int) -> Array:
        """Count, for each word, the documents of one slice that contain it."""
        words = self._run.vocabulary_size
        counts = np.zeros(words, np.int64)
        for keys, values in self._document_counts.between(number * words, (number + 1) * words):
            counts[keys % words] = values[:, 0]
        return counts

    def documents_with(self, word: int) -> Array:
        """Count, for each slice, the documents that contain a word."""
        words = self._run.vocabulary_size
        counts = np.zeros(len(self._run.slices.names), np.int64)
        wanted = np.arange(len(counts)) * words + word
        for keys, values in self._document_counts.within(wanted, wanted + 1):
            counts[keys // words] = values[:, 0]
        return counts

    def documents(self, number: int) -> range:
        """Return the numbers of a slice's documents."""
        return range(*self._contexts.firsts[number : number + 2])

    def file_starts(self, number: int) -> Array:
        """Return the number of each file's first document in a slice. It is empty if the run recorded no files."""
        documents, table = self.documents(number), self._contexts.lengths
        starts, last = [np.zeros(0, np.int64)], -1
        if table.width > 1:
            for keys, values in self._reader("contexts", table).between(documents.start, documents.stop):
                starts.append(keys[np.diff(values[:, 1], prepend=last) != 0])
                last = values[-1, 1]
        return np.concatenate(starts)

    def document_lengths(self, number: int) -> Iterator[tuple[Array, Array]]:
        """Yield blocks of a slice's document numbers and their lengths, counting tokens outside the vocabulary too."""
        documents = self.documents(number)
        for keys, values in self._reader("contexts", self._contexts.lengths).between(documents.start, documents.stop):
            yield keys, values[:, 0]

    def centre(self, number: int) -> Array:
        """Return the mean that was subtracted from a slice's vectors."""
        return self._centres[number].copy()

    def vectors(self, number: int) -> DenseView:
        """Return a slice's vectors, with a zero row for each word that is too rare there."""
        words = self._run.vocabulary_size
        centre = self.centre(number)
        readers = [self._reader("usages", table) for table in self._usages.means]
        read = partial(_centred_means, readers, number * words, centre)
        return DenseView((words, len(centre)), max(1, CHUNK_BYTES // centre.nbytes), read)

    @cached_property
    def _contexts(self) -> ContextFacts:
        return self._run.result("contexts").facts_as(ContextFacts)

    @cached_property
    def _usages(self) -> UsageFacts:
        return self._run.result("usages").facts_as(UsageFacts)

    @cached_property
    def _centres(self) -> Array:
        return self._array("centres", len(self._run.slices.names)).read(self._run.store)

    @cached_property
    def _context_vectors(self) -> ContextVectors:
        array = self._array("context_vectors", self._run.vocabulary_size)
        return ContextVectors(DenseView.of(self._run.store, array), self._run.memory_limit)

    @property
    def _dims(self) -> int:
        return sum(table.width for table in self._usages.means)

    def _array(self, name: str, rows: int) -> ZarrArray:
        array = ZarrArray.open(self._run.store, self._run.path("usages", name))
        return array.expecting("float32", (rows, self._dims))

    def _reader(self, stage: str, table: Table) -> TableReader:
        if table.name not in self._readers:
            data = NodeFolder(self._run.result(stage).folder).data
            self._readers[table.name] = TableReader(self._run.store, data, table)
        return self._readers[table.name]

    @property
    def _document_counts(self) -> TableReader:
        return self._reader("contexts", self._contexts.document_counts)

    def _batches(self, slices: Collection[int], words: Array) -> Iterator[tuple[Array, Array, Array]]:
        from tallyvec.stages.contexts.reading import window_batches

        contexts = self._contexts
        is_wanted = np.isin(np.arange(len(contexts.firsts) - 1), list(slices))
        reader = self._reader("contexts", contexts.occurrences)
        for records in window_batches(reader, words, contexts.documents, self._run.vocabulary_size, self._dims):
            own_slices = np.searchsorted(contexts.firsts, records[0] % contexts.documents, "right") - 1
            if (kept := is_wanted[own_slices]).any():
                yield from self._context_vectors.for_windows(*selected(records, kept))


def _by_word(keys: Array, occurrences: Array, vectors: Array, firsts: Array) -> Iterator[WordUsages]:
    words, documents = np.divmod(keys, firsts[-1])
    slices = np.searchsorted(firsts, documents, "right") - 1
    starts = np.flatnonzero(np.diff(words, prepend=-1)).tolist()
    for own in map(slice, starts, [*starts[1:], len(keys)]):
        yield WordUsages(int(words[own.start]), documents[own], slices[own], occurrences[own], vectors[own])


def _in_pieces(found: Iterable[WordUsages]) -> Iterator[WordUsages]:
    """Regroup each word's usages into pieces of `PIECE_DOCUMENTS`, so that sums do not depend on the batches."""
    pending: list[WordUsages] = []
    size = 0
    for usages in found:
        if pending and usages.word != pending[0].word:
            yield _joined(pending)
            pending, size = [], 0
        while size + len(usages.documents) > PIECE_DOCUMENTS:
            cut = PIECE_DOCUMENTS - size
            yield _joined([*pending, usages.part(0, cut)])
            usages = usages.part(cut)
            pending, size = [], 0
        pending.append(usages)
        size += len(usages.documents)
    if pending:
        yield _joined(pending)


def _joined(pieces: list[WordUsages]) -> WordUsages:
    """Concatenate pieces into a copy, which does not keep their whole batch in memory."""
    words, *arrays = zip(*pieces, strict=True)
    return WordUsages(words[0], *map(np.concatenate, arrays))


def _centred_means(readers: Sequence[TableReader], first: int, centre: Array, start: int, stop: int) -> Array:
    rows = np.zeros((stop - start, len(centre)), np.float32)
    columns = slice(0, 0)
    for reader in readers:
        columns = slice(columns.stop, columns.stop + reader.table.width)
        for keys, means in reader.between(first + start, first + stop):
            rows[keys - first - start, columns] = means - centre[columns]
    return rows
