"""Duplicates are found by sorting the documents' hashes, out of core.

A *segment* is what one part has of a document, and segments are numbered through all the parts. A task hashes a part's
segments, and passes on only the first of those that are equal. So however often a document is repeated, the sort has at
most a few records of it for each part.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.text_hashes import concatenated, hash_documents
from tallyvec.stages.documents.numbering import NumberedPart
from tallyvec.stages.tokenize.parts import read_part
from tallyvec.store.arrays.blobs import read_blob, write_blob
from tallyvec.store.arrays.tables import Records, Table, TableReader
from tallyvec.store.folder import Store

HASH, SECOND_HASH, DOCUMENT, SEGMENT = range(4)  # the columns of a segment's row
_COLUMNS = 4
BY_HASH = Table.empty("hashes", "int64", _COLUMNS - 1)  # the key is HASH, and the values are the other columns
REPEATS = Table.empty("repeats", "uint8", 1)  # the key is SEGMENT, and the value is unused


@dataclass(frozen=True)
class HashRows:
    """These are the stored rows of some segments."""

    path: str
    count: int

    @staticmethod
    def write(store: Store, path: str, rows: Array) -> "HashRows":
        write_blob(store, path, rows)
        return HashRows(path, len(rows))

    def read(self, store: Store) -> Array:
        return read_blob(store, self.path, (self.count, _COLUMNS), "int64")


@dataclass(frozen=True)
class OpenSegment:
    """An open segment lies at an end of its part, so its document may have further tokens in another."""

    hashes: list[int]
    document: int
    segment: int
    tokens: int


@dataclass(frozen=True)
class HashedPart:
    distinct: HashRows  # of the whole documents, without those that repeat an earlier one in the part
    open_segments: list[OpenSegment]


@dataclass(frozen=True)
class HashPart:
    path: str
    numbered: NumberedPart
    first_segment: int

    def run(self, context: Context) -> HashedPart:
        part = self.numbered.part
        segments, documents = self.numbered.read(context.store)
        tokens = segments.tokens
        ends = sorted({at for at, is_open in ((0, segments.continues), (len(tokens) - 1, part.ends_open)) if is_open})
        rows = np.empty((len(documents), _COLUMNS), np.int64)
        rows[:, DOCUMENT] = documents
        del segments, documents
        rows[:, SEGMENT] = self.first_segment + np.arange(len(rows))
        hash_documents(*read_part(context.store, part), out=rows[:, :DOCUMENT])

        open_segments = [
            OpenSegment(row[:DOCUMENT], row[DOCUMENT], row[SEGMENT], int(tokens[at]))
            for at, row in zip(ends, rows[ends].tolist(), strict=True)
        ]
        rows = np.delete(rows, ends, axis=0)
        return HashedPart(HashRows.write(context.store, self.path, rows[~are_repeats(rows)]), open_segments)


def rows_of_open_segments(segments: Iterable[OpenSegment]) -> Array:
    """Return a row for each of these consecutive segments, with the hashes of its whole document."""
    rows = []
    for document, group in itertools.groupby(segments, lambda each: each.document):
        own = list(group)
        hashes = own[0].hashes
        for each in own[1:]:
            hashes = concatenated(hashes, each.hashes, each.tokens)
        rows += [[*hashes, document, each.segment] for each in own]
    return np.array(rows, np.int64).reshape(-1, _COLUMNS)


def are_repeats(rows: Array) -> Array:
    """Tell for each row whether another has the same hashes and an earlier document."""
    order = np.argsort(rows[:, HASH])
    is_tied = np.diff(rows[order, HASH]) == 0
    tied = order[np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))]  # usually few
    del order
    tied = tied[np.lexsort([rows[tied, column] for column in (DOCUMENT, SECOND_HASH, HASH)])]
    is_first = np.diff(rows[tied, HASH], prepend=-1) != 0
    is_first |= np.diff(rows[tied, SECOND_HASH], prepend=-1) != 0
    documents = rows[tied, DOCUMENT]
    is_repeat = np.zeros(len(rows), np.bool_)
    is_repeat[tied] = documents != documents[is_first][np.cumsum(is_first) - 1]
    return is_repeat


@dataclass(frozen=True)
class HashRecords:
    """This source yields stored rows as records for `BY_HASH`."""

    stored: Sequence[HashRows]

    def records(self, context: Context) -> Iterator[Records]:
        for each in self.stored:
            rows = each.read(context.store)
            for start in range(0, len(rows), BY_HASH.block):
                block = rows[start : start + BY_HASH.block]
                yield block[:, HASH], block[:, SECOND_HASH:]


@dataclass(frozen=True)
class RepeatRecords:
    """This source reads some of the sorted hashes, and yields the duplicates' segments as records for `REPEATS`."""

    data: str
    hashes: Table

    def records(self, context: Context) -> Iterator[Records]:
        for rows in self._blocks(context.store):
            if len(segments := rows[are_repeats(rows), SEGMENT]):
                yield segments, np.zeros((len(segments), 1), np.uint8)

    def _blocks(self, store: Store) -> Iterator[Array]:
        """Yield the rows in blocks that keep equal hashes together."""
        reader = TableReader(store, self.data, self.hashes)
        held = np.empty((0, _COLUMNS), np.int64)
        for keys, values in reader.between(self.hashes.bands[0].low, self.hashes.bands[-1].high):
            rows = np.concatenate([held, np.column_stack([keys, values])])
            ready, held = np.split(rows, [int(rows[:, HASH].searchsorted(keys[-1]))])
            yield ready
        yield held
