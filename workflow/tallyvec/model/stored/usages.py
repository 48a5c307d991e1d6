"""`StoredUsages` reads a run's usages, and each slice's vectors, from its folder.

A usage is a word's mean context vector in one document.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.context_vectors import ContextVectorCache, context_vectors_of
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.run import StoredRun, cache_budget
from tallyvec.model.stored.windows import Rows, Sets, StoredWindows
from tallyvec.schema.facts import SliceDocumentFacts, UsageFacts
from tallyvec.store.arrays.blocks import even_edges, spans
from tallyvec.store.arrays.dense import CHUNK_BYTES, ZarrArray
from tallyvec.store.arrays.tables import Records, Table, TableBand, TableReader

PIECE_DOCUMENTS = 4096
_MEANS_AT_ONCE = 1 << 21  # values


class WordUsages(NamedTuple):
    """These are some usages of one word. Each array has a row per document, in the order of their numbers."""

    word: int
    documents: Array  # their numbers
    occurrences: Array
    vectors: Array  # float32: the word's mean context vector in each

    def part(self, start: int, stop: int | None = None) -> "WordUsages":
        return WordUsages(self.word, *(array[start:stop] for array in self[1:]))

    def within(self, members: DocumentSet) -> "WordUsages":
        """Return the usages that are in a set of documents."""
        rows = np.flatnonzero(members.contains(self.documents))
        if len(rows) and rows[-1] - rows[0] < len(rows):  # consecutive rows need no copy
            return self.part(rows[0], rows[-1] + 1)
        return WordUsages(self.word, *(array[rows] for array in self[1:]))


class StoredUsages:
    """This reader caches the vectors that it loads, so reuse it for many queries. It is not thread-safe.

    In a run that has not stored the windows, each query passes over the tokens once.
    """

    def __init__(self, run: StoredRun) -> None:
        self._run = run.whole
        self._windows = StoredWindows(run)

    @property
    def dims(self) -> int:
        return self._run.vectors.shape[1]

    def scan(self, words: Rows, sets: Sets = None) -> Iterator[WordUsages]:
        """Yield some words' usages in the union of some sets, in pieces of at most `PIECE_DOCUMENTS`."""
        from tallyvec.kernels.usages import mean_vectors

        weights = np.array(context_vectors_of(self._run)[1], np.float32)
        batches = self._windows.batches(words, sets, self.dims)
        means = mean_vectors((each for batch in batches for each in self._context_vectors.for_windows(*batch)), weights)
        return _in_pieces(usages for batch in means for usages in _by_word(*batch, self._windows.documents))

    def window_vectors(self, words: Rows, sets: Sets = None) -> Iterator[tuple[Array, Array, Array]]:
        """Yield blocks of tokens, as their words, their documents and the vectors whose means are the usages."""
        from tallyvec.kernels.usages import mean_vectors

        weights = np.array(context_vectors_of(self._run)[1], np.float32)
        for batch in self._windows.batches(words, sets, self.dims):
            for keys, ids, rows in self._context_vectors.for_windows(*batch):
                singly = mean_vectors([(np.arange(len(keys)), ids, rows)], weights)
                yield *np.divmod(keys, self._windows.documents), np.concatenate([each.vectors for each in singly])

    def windows(self, words: Rows, sets: Sets = None) -> Iterator[tuple[Array, Array, Array]]:
        """Yield blocks of tokens, as their words, their documents and the words in their windows."""
        for keys, ids in self._windows.batches(words, sets):
            yield *np.divmod(keys, self._windows.documents), ids

    def occurrences(self, words: Rows, sets: Sets = None) -> Iterator[tuple[Array, Array, Array]]:
        """Yield blocks of words, of the documents that contain them, and of how often they do."""
        for keys, counts in self._windows.counts(words, sets):
            yield *np.divmod(keys, self._windows.documents), counts

    def document_counts(self, members: DocumentSet | None) -> Array:
        """Count, for each word, the documents of a set that contain it."""
        words = self._run.vocabulary_size
        counts = np.zeros(words, np.int64)
        if members is not None and members.slice_number is not None and self._slice_counts:
            first = members.slice_number * words
            for keys, values in self._slice_counts.between(first, first + words):
                counts[keys - first] = values[:, 0]
        else:
            for rows, _, _ in self.occurrences(None, None if members is None else [members]):
                counts[rows[0] : rows[-1] + 1] += np.bincount(rows - rows[0])
        return counts

    def documents_with(self, word: int, sets: Sequence[DocumentSet]) -> Array:
        """Count, for each set, the documents that contain a word."""
        counts = np.zeros(len(sets), np.int64)
        for _, documents, _ in self.occurrences([word]):
            counts += [np.count_nonzero(members.contains(documents)) for members in sets]
        return counts

    def means(self, members: DocumentSet) -> Iterator[tuple[Array, Array]]:
        """Yield blocks of words and their mean usages in a set, with the same bits as a run stores for a slice."""
        from tallyvec.kernels.slice_means import slice_means
        from tallyvec.stages.usages import LEAST_COLUMNS, some_columns

        view, weights = context_vectors_of(self._run)
        words, dims = view.shape
        slice_of = np.full(members.total, -1, np.int16)
        for numbers in members.blocks():
            slice_of[numbers] = 0
        least = self._run.settings("vocab")["min_count"]

        def of_columns(start: int, stop: int) -> Iterator[Records]:
            vectors = some_columns((block for _, block in view.blocks()), words, range(start, stop))
            yield from slice_means(self._windows.batches(None, None), np.array(weights), slice_of, *vectors, least)

        fitting = max(LEAST_COLUMNS, int(cache_budget(self._run.memory_limit) // (view.dtype.itemsize * words)))
        if fitting >= dims:
            return of_columns(0, dims)
        by_columns = {span: of_columns(*span) for span in spans(even_edges(dims, fitting))}
        return _side_by_side(self._run, by_columns, max(1, _MEANS_AT_ONCE // dims))

    def centre_of(self, means: Iterable[tuple[Array, Array]]) -> Array:
        """Return the mean of what `means` yielded, with the same bits as a slice's centre."""
        from tallyvec.kernels.usages import mean_rows

        found = mean_rows((np.zeros(len(rows), np.int64), rows) for _, rows in means)
        return next((each.vectors[0] for each in found), np.zeros(self.dims, np.float32))

    def centre(self, number: int) -> Array:
        """Return the mean that was subtracted from a slice's vectors."""
        return self._centres[number].copy()

    def vectors(self, number: int) -> DenseView:
        """Return a slice's vectors, with a zero row for each word that is too rare there."""
        words = self._run.vocabulary_size
        centre = self.centre(number)
        read = partial(_centred_means, self._means, number * words, centre)
        return DenseView((words, len(centre)), max(1, CHUNK_BYTES // centre.nbytes), read)

    @cached_property
    def _means(self) -> list[TableReader]:
        tables = self._run.result("usages").facts_as(UsageFacts).means
        return [TableReader(self._run.store, self._run.record.folder("usages").data, table) for table in tables]

    @cached_property
    def _centres(self) -> Array:
        shape = len(self._run.slices.names), sum(reader.table.width for reader in self._means)
        stored = ZarrArray.open(self._run.store, self._run.path("usages", "centres"))
        return stored.expecting("float32", shape).read(self._run.store)

    @cached_property
    def _context_vectors(self) -> ContextVectorCache:
        return ContextVectorCache(context_vectors_of(self._run)[0], self._run.memory_limit)

    @cached_property
    def _slice_counts(self) -> TableReader | None:
        run = self._run
        stage = "contexts" if run.is_numbered_by_slice else "slicedocuments"
        if stage not in run.stages:
            return None
        table = run.result(stage).facts_as(SliceDocumentFacts).document_counts
        return TableReader(run.store, run.record.folder(stage).data, table)


def _side_by_side(run: StoredRun, by_columns: dict[tuple[int, int], Iterator[Records]], rows: int) -> Iterator[Records]:
    """Write each range of columns to a temporary table, and then yield whole rows. All have the same words."""
    from tallyvec.model.stored.temporary_work import TemporaryWork

    work, readers = TemporaryWork(run), []
    for (start, stop), records in by_columns.items():
        if (first := next(records, None)) is None:
            return
        table, band = Table.empty(f"columns-{start}", "float32", stop - start), TableBand(0, run.vocabulary_size, 0)
        size = table.write_band(work.store, table.band_path(work.data, band), itertools.chain([first], records))
        readers.append(TableReader(work.store, work.data, replace(table, bands=(replace(band, records=size),))))
    for span in spans(even_edges(run.vocabulary_size, rows)):
        found = [list(reader.between(*span)) for reader in readers]
        if found[0]:
            words = np.concatenate([keys for keys, _ in found[0]])
            yield words, np.hstack([np.concatenate([means for _, means in own]) for own in found])


def _by_word(keys: Array, occurrences: Array, vectors: Array, total: int) -> Iterator[WordUsages]:
    words, documents = np.divmod(keys, total)
    starts = np.flatnonzero(np.diff(words, prepend=-1)).tolist()
    for own in map(slice, starts, [*starts[1:], len(keys)]):
        yield WordUsages(int(words[own.start]), documents[own], occurrences[own], vectors[own])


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
