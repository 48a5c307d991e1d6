"""`StoredDocuments` reads each document's length, place and fields. If a run lacks them, they come from its tokens."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tallyvec.corpus.fields.field_types import FieldColumn
from tallyvec.errors import ConfigError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.document_set import BLOCK_DOCUMENTS, DocumentSet
from tallyvec.model.stored.reading import new_document_files
from tallyvec.model.stored.run import StoredRun, once_per_run
from tallyvec.model.stored.text import StoredText
from tallyvec.schema.facts import DocumentFacts, SlicedContextFacts
from tallyvec.stages.documents.columns import FILE_HASH, LINE, TOKENS, ColumnReader, read_slice_numbers
from tallyvec.store.arrays.tables import Records, TableReader
from tallyvec.store.folder import Store

if TYPE_CHECKING:
    from tallyvec.stages.documents.numbering import NumberedPart

_KINDS = {"integer": "number", "datetime": "date"}


class DocumentBlock(NamedTuple):
    """A block describes some documents. A column's values are distinct, and are only those of this block."""

    numbers: Array
    tokens: Array
    files: FieldColumn | None  # of `PassageSource`s
    lines: Array | None  # of the line, record or row at which each starts, from 1
    fields: dict[str, FieldColumn]


class _Index(NamedTuple):
    store: Store
    data: str
    facts: DocumentFacts


class StoredDocuments:
    """This reader covers the whole run's documents, which are numbered in the corpus's order. It is not thread-safe."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run.whole

    @property
    def size(self) -> int:
        if self._run.is_numbered_by_slice:
            return sum(self._run.slices.documents)
        return self._run.corpus.documents

    @property
    def tokens(self) -> int:
        return sum(self._run.slices.tokens) if self._run.is_numbered_by_slice else self._run.corpus.tokens

    @property
    def fields(self) -> dict[str, str]:
        """Return the kind of each kept field: "text", "number", "boolean", "date" or "list"."""
        types = _index(self._run).facts.fields if "documents" in self._run.stages else {}
        return {name: "list" if each.is_list else _KINDS.get(each.kind, each.kind) for name, each in types.items()}

    def check_fields(self, names: Iterable[str]) -> None:
        """Raise an error if the run did not keep one of these fields."""
        for name in names:
            if name in self.fields:
                continue
            if self._run.is_numbered_by_slice:
                raise self._earlier_release_error(f"Add {name!r} to corpus.fields, and run its config again.")
            kept = f"It keeps {', '.join(map(repr, self.fields))}" if self.fields else "It keeps none"
            raise ConfigError(
                f"The run in {self._run.location} has no field {name!r}. {kept}. To keep this one, add it to "
                "corpus.fields and run to the end again."
            )

    def blocks(
        self, fields: Sequence[str] = (), members: DocumentSet | None = None, places: bool = False
    ) -> Iterator[DocumentBlock]:
        """Yield all documents in order, or a set's. `places` adds their files and lines."""
        self._check(fields, places)
        return (self._block(records, fields, places) for records in self._records(members))

    def take(self, numbers: Array, fields: Sequence[str] = (), places: bool = False) -> DocumentBlock:
        """Read the documents of some ascending numbers."""
        self._check(fields, places)
        distinct, order = np.unique(np.asarray(numbers, np.int64), return_inverse=True)
        found = [rows for _, rows in self._table.within(distinct, distinct + 1)]
        rows = np.concatenate([np.empty((0, self._table.table.width), np.int64), *found])
        return self._block((distinct[order], rows[order]), fields, places)

    def lengths(self, members: DocumentSet | None) -> Iterator[tuple[Array, Array]]:
        """Yield blocks of documents' numbers and their tokens, counting those outside the vocabulary too."""
        return ((numbers, rows[:, TOKENS]) for numbers, rows in self._records(members))

    def file_starts(self, members: DocumentSet | None) -> Array:
        """Return the number of each file's first document in a set. It is empty if the run recorded no files."""
        starts, last = [np.zeros(0, np.int64)], -1
        if self._table.table.width > FILE_HASH:
            for numbers, rows in self._records(members):
                starts.append(numbers[np.diff(rows[:, FILE_HASH], prepend=last) != 0])
                last = rows[-1, FILE_HASH]
        return np.concatenate(starts)

    def all(self, name: str = "all documents") -> DocumentSet:
        return DocumentSet.of(name, self.size, []).complement(name, self.tokens)

    def complement(self, members: DocumentSet, name: str = "the rest") -> DocumentSet:
        if self._run.is_numbered_by_slice and self._run.slices.unsliced_documents:
            raise self._earlier_release_error("It left out the documents that are in no slice. Run its config again.")
        return members.complement(name, self.tokens)

    def select(self, name: str, fields: Sequence[str], test: Callable[[DocumentBlock], Array]) -> DocumentSet:
        """Return the set of the documents that pass a test, which gives a boolean for each document of a block."""
        tested = ((block, test(block)) for block in self.blocks(fields))
        return DocumentSet.of(name, self.size, ((block.numbers[kept], block.tokens[kept]) for block, kept in tested))

    def of_slice(self, number: int) -> DocumentSet:
        slices = self._run.slices
        blocks = ((numbers, 0) for numbers in self._slice_blocks(number))
        members = DocumentSet.of(slices.names[number], self.size, blocks)
        members.tokens, members.slice_number = slices.tokens[number], number
        return members

    def of_part(self, number: int) -> Array:
        """Return the document of each segment of a part's ids, or -1 for an empty one. Boundaries end the segments."""
        self._check((), places=True)
        return numbered_parts_of(self._run)[number].documents(self._run.store)

    def _slice_blocks(self, number: int) -> Iterator[Array]:
        if self._run.is_numbered_by_slice:
            first, stop = self._run.result("contexts").facts_as(SlicedContextFacts).firsts[number : number + 2]
            return (np.arange(at, min(stop, at + BLOCK_DOCUMENTS)) for at in range(first, stop, BLOCK_DOCUMENTS))
        slice_of = _slice_numbers(self._run)
        starts = range(0, len(slice_of), BLOCK_DOCUMENTS)
        return (at + np.flatnonzero(slice_of[at : at + BLOCK_DOCUMENTS] == number) for at in starts)

    def _check(self, fields: Sequence[str], places: bool) -> None:
        self.check_fields(fields)
        if places and self._run.is_numbered_by_slice:
            raise self._earlier_release_error("Run its config again.")

    def _earlier_release_error(self, remedy: str) -> InputError:
        return InputError(
            f"The run in {self._run.location} was made by an earlier release, which did not keep each document's "
            f"place and fields. {remedy}"
        )

    def _records(self, members: DocumentSet | None) -> Iterator[Records]:
        if members is None or members.documents == members.total:
            return self._table.between(0, self.size)
        return (records for numbers in members.blocks() for records in self._table.within(numbers, numbers + 1))

    def _block(self, records: Records, fields: Sequence[str], places: bool) -> DocumentBlock:
        numbers, rows = records
        files = self._columns.sources(rows, new_document_files(self._run)) if places else None
        lines = rows[:, LINE] if places else None
        return DocumentBlock(
            numbers, rows[:, TOKENS], files, lines, {name: self._columns.field(name, rows) for name in fields}
        )

    @functools.cached_property
    def _table(self) -> TableReader:
        run = self._run
        if run.is_numbered_by_slice:
            lengths = run.result("contexts").facts_as(SlicedContextFacts).lengths
            return TableReader(run.store, run.record.folder("contexts").data, lengths)
        store, data, facts = _index(run)
        return TableReader(store, data, facts.table)

    @functools.cached_property
    def _columns(self) -> ColumnReader:
        store, data, facts = _index(self._run)
        return ColumnReader(store, data, list(facts.fields))


@once_per_run
def _index(run: StoredRun) -> _Index:
    if "documents" in run.stages:
        return _Index(run.store, run.record.folder("documents").data, run.result("documents").facts_as(DocumentFacts))
    from tallyvec.model.stored.temporary_work import TemporaryWork
    from tallyvec.stages.documents.stage import write_documents

    work = TemporaryWork(run)
    return _Index(work.store, work.data, write_documents(work, work.sorting, numbered_parts_of(run), ()))


@once_per_run
def _slice_numbers(run: StoredRun) -> Array:
    sizes = run.corpus.documents, len(run.slices.names)
    if "slicedocuments" in run.stages:
        run.result("slicedocuments")  # raises if it was left out of a saved model
        return read_slice_numbers(run.store, run.record.folder("slicedocuments").data, *sizes)
    from tallyvec.model.stored.temporary_work import TemporaryWork
    from tallyvec.stages.slices.documents import write_slice_numbers

    work = TemporaryWork(run)
    write_slice_numbers(work, numbered_parts_of(run), StoredText(run).membership, run.corpus.documents)
    return read_slice_numbers(work.store, work.data, *sizes)


def numbered_parts_of(run: StoredRun) -> list["NumberedPart"]:
    """Return the parts of a run's tokens with their documents' numbers. Raise if the tokens have been freed."""
    from tallyvec.model.stored.temporary_work import TemporaryWork
    from tallyvec.stages.documents.numbering import numbered_parts, stored_numbering

    parts = StoredText(run).parts
    known = run.cache.get(numbered_parts_of)
    if not known or [each.part for each in known] != parts:  # a later run may have made the tokens again
        if "documents" in run.stages:
            known = stored_numbering(run.store, _index(run).data, _index(run).facts, parts)
        else:
            known = None
        known = run.cache[numbered_parts_of] = known or numbered_parts(TemporaryWork(run), parts)
    return known
