"""Each document's length, place and fields are stored in a table, in the corpus's order."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context, TaskRunner
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.linalg.sorting import PARTITION_MEMORY, KeyHistogram, SortPlan, sort_records
from tallyvec.schema.facts import DocumentFacts
from tallyvec.schema.parts import TokenizeFacts
from tallyvec.stages.documents.columns import (
    FILE_HASH,
    FIRST_FIELD,
    LINE,
    SOURCE,
    TOKENS,
    global_codes,
    write_sources,
    write_values,
)
from tallyvec.stages.documents.numbering import (
    NumberedPart,
    numbered_parts,
    numbering_memory,
    parts_digest,
    store_numbering,
    stored_numbering,
)
from tallyvec.stages.tokenize.origins import PassageSource, read_origins
from tallyvec.stages.tokenize.source import TextNode, TokenSource
from tallyvec.store.arrays.blocks import batch_edges, spans
from tallyvec.store.arrays.tables import Records, Table

_DOCUMENTS_WORTH_A_TASK = 500_000
_MOST_PARTS = 8  # in one task
_LIKELY_LENGTH = 50  # of a document in tokens, for a forecast
_STORED_BYTES = 2  # of a column's value, for a forecast


@dataclass(frozen=True)
class DocumentPlan(Plan):
    sorting: SortPlan


class Documents(TextNode[DocumentPlan, DocumentFacts]):
    stage = "documents"
    reads = "documents"

    def __init__(self, source: TokenSource[Any, TokenizeFacts], fields: Sequence[str]) -> None:
        super().__init__(source)  # what it reads of that includes the set of fields
        self._source = source
        self._fields = tuple(sorted(fields))

    def numbered(self, work: Work) -> list[NumberedPart]:
        """Return the parts of the tokens with their documents' numbers, for a later node."""
        parts = work.facts(self._source).parts
        return stored_numbering(work.store, self.folder.data, work.facts(self), parts) or numbered_parts(work, parts)

    def min_task_memory(self, known: Known) -> int:
        facts = known.facts(self._source)
        return numbering_memory(facts.parts if facts else ()) + PARTITION_MEMORY

    def forecast(self, forecaster: Forecaster) -> Forecast:
        facts = forecaster.facts(self._source)
        size = facts.corpus.documents if facts else math.ceil(self._source.likely_tokens(forecaster) / _LIKELY_LENGTH)
        table, tasks = _table(self._fields), math.ceil(self._source.likely_parts(forecaster) / _MOST_PARTS)
        sorting = SortPlan.within(forecaster.allowance(self)).forecast(tasks, size, table)
        return Forecast(2 * tasks + sorting.tasks, disk=size * table.width * _STORED_BYTES, scratch=sorting.scratch)

    def plan(self, work: Work) -> DocumentPlan:
        sorting = SortPlan.within(work.allowance)
        return DocumentPlan(max(self.min_task_memory(work.known), sorting.task_memory), sorting)

    def execute(self, work: Work, plan: DocumentPlan) -> DocumentFacts:
        numbered = numbered_parts(work, work.facts(self._source).parts)
        store_numbering(work.store, work.data, numbered)
        return write_documents(work, plan.sorting, numbered, self._fields)


def write_documents(
    work: TaskRunner, sorting: SortPlan, parts: Sequence[NumberedPart], fields: Sequence[str]
) -> DocumentFacts:
    """Store the table of documents, and the files and fields' values that its codes stand for."""
    sizes = np.array([each.part.documents for each in parts])
    groups = [
        dict(enumerate(parts[start:stop], start))
        for start, stop in spans(batch_edges(sizes, _DOCUMENTS_WORTH_A_TASK, _MOST_PARTS))
    ]
    work.run([WriteValues(f"{work.data}/values/parts-{min(own)}", work.data, own, fields) for own in groups])
    evenly = KeyHistogram(np.array([sizes.sum()]), int(sizes.sum()))
    table = sort_records(
        work, sorting, _table(fields), [DocumentRows(own, fields) for own in groups], evenly, summed=True
    )
    types = {name: parts[0].part.field_types[name] for name in fields}
    return DocumentFacts(table, types, parts_digest([each.part for each in parts]))


def _table(fields: Sequence[str]) -> Table:
    return Table.empty("documents", "int64", FIRST_FIELD + len(fields))


@dataclass(frozen=True)
class WriteValues:
    path: str
    data: str
    parts: dict[int, NumberedPart]  # by number
    fields: Sequence[str]

    def run(self, context: Context) -> None:
        """Store each part's files and its values of each field."""
        for number, each in self.parts.items():
            origins = read_origins(context.store, each.part)
            write_sources(context.store, self.data, number, origins.sources)
            for column, name in enumerate(self.fields, FIRST_FIELD):
                write_values(context.store, self.data, number, column, origins.fields[name].values)


@dataclass(frozen=True)
class DocumentRows:
    """This source yields a record for each document in each of its parts. They are to be summed."""

    parts: dict[int, NumberedPart]  # by number
    fields: Sequence[str]

    def records(self, context: Context) -> Iterator[Records]:
        for number, part in self.parts.items():
            yield from self._of_part(context, number, part)

    def _of_part(self, context: Context, number: int, part: NumberedPart) -> Iterator[Records]:
        segments, documents = part.read(context.store)
        origins, table = segments.origins, _table(self.fields)
        hashes = np.array(list(map(_file_hash, origins.sources)), np.int64)
        for start in range(0, len(documents), table.block):
            own = slice(start, start + table.block)
            passages = segments.passages[own]
            rows: Array = np.empty((len(passages), table.width), np.int64)
            rows[:, FILE_HASH] = hashes[origins.source[passages]]
            rows[:, SOURCE] = global_codes(number, origins.source[passages])
            rows[:, LINE] = origins.numbers[passages]
            for column, name in enumerate(self.fields, FIRST_FIELD):
                rows[:, column] = global_codes(number, origins.fields[name].codes[passages])
            if segments.continues and not start:  # the part in which this document began gave all but these tokens
                rows[0] = 0
            rows[:, TOKENS] = segments.tokens[own]
            yield documents[own], rows


def _file_hash(source: PassageSource) -> int:
    """Hash the name of a file or of an archive's member. It only has to differ from that of the file before."""
    return zlib.crc32(ascii((source.file, source.name)).encode()) >> 1
