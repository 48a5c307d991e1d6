"""The duplicates stage hashes the documents, sorts the hashes, and rewrites each part without its duplicates."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from tallyvec.corpus import growth
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Task
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import offsets
from tallyvec.kernels.text_hashes import PRIME
from tallyvec.linalg.sorting import KeyHistogram, SortPlan, sort_records
from tallyvec.schema.parts import Part, TokenizeFacts
from tallyvec.sizes import MB
from tallyvec.stages.documents.numbering import numbered_parts
from tallyvec.stages.duplicates.dropping import DropDuplicates
from tallyvec.stages.duplicates.finding import (
    BY_HASH,
    REPEATS,
    HashedPart,
    HashPart,
    HashRecords,
    HashRows,
    RepeatRecords,
    rows_of_open_segments,
)
from tallyvec.stages.tokenize.source import TokenSource
from tallyvec.stages.tokenize.stage import Tokenize
from tallyvec.stages.vocab.stage import table_bytes
from tallyvec.store.arrays.blocks import batch_edges, spans
from tallyvec.store.arrays.tables import Table
from tallyvec.store.folder import Store

T = TypeVar("T")

_FIXED_MEMORY = 20 * MB
_ID_BYTES = 10
_DOCUMENT_BYTES = 70
_FIELD_BYTES = 12  # for each field of a passage
_ROWS_WORTH_A_TASK = 500_000
_MOST_PARTS = 32  # whose hashes one task reads
_LIKELY_LENGTH = 50  # of a document in tokens, for a forecast
_SORT_COPIES = 3  # of the hashes on disk: by part, in buckets, and sorted


def _part_memory(part: Part) -> int:
    per_document = _DOCUMENT_BYTES + _FIELD_BYTES * len(part.field_types)
    words = table_bytes(part.word_starts[-1], part.text_starts[-1])
    return _FIXED_MEMORY + words + _ID_BYTES * part.length + per_document * max(part.documents, part.passages)


@dataclass(frozen=True)
class DuplicatesPlan(Plan):
    sorting: SortPlan


class Duplicates(TokenSource[DuplicatesPlan, TokenizeFacts]):
    stage = "duplicates"

    def __init__(self, tokenize: Tokenize) -> None:
        super().__init__(tokenize)
        self._tokenize = tokenize

    def min_task_memory(self, known: Known) -> int:
        facts = known.facts(self._tokenize)
        return max(map(_part_memory, facts.parts)) if facts else _FIXED_MEMORY

    def likely_tokens(self, known: Known) -> int:
        facts = known.facts(self)
        return facts.corpus.tokens if facts else self._tokenize.likely_tokens(known)

    def likely_parts(self, forecaster: Forecaster) -> int:
        facts = forecaster.facts(self)
        return len(facts.parts) if facts else self._tokenize.likely_parts(forecaster)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        tokens, parts = self.likely_tokens(forecaster), self.likely_parts(forecaster)
        facts = forecaster.facts(self._tokenize)
        documents = facts.corpus.documents if facts else math.ceil(tokens / _LIKELY_LENGTH)
        sort = SortPlan.within(forecaster.allowance(self)).forecast(math.ceil(parts / _MOST_PARTS), documents, BY_HASH)
        disk = growth.stored_part_bytes(tokens, parts)
        return Forecast(2 * (parts + sort.tasks), disk=disk, scratch=_SORT_COPIES * sort.scratch)

    def plan(self, work: Work) -> DuplicatesPlan:
        sorting = SortPlan.within(work.allowance)
        return DuplicatesPlan(max(self.min_task_memory(work.known), sorting.task_memory), sorting)

    def execute(self, work: Work, plan: DuplicatesPlan) -> TokenizeFacts:
        tokenized = work.facts(self._tokenize)
        *firsts, segments = offsets(np.array([part.documents for part in tokenized.parts])).tolist()
        work.meter.expect(2 * len(firsts))
        numbered = numbered_parts(work, tokenized.parts)
        hashed = work.run([HashPart(f"{work.scratch}/part-{at}", each, firsts[at]) for at, each in enumerate(numbered)])
        scratch = _InScratch(work)
        repeats = _find_repeats(scratch, plan.sorting, hashed, segments)

        tasks = []
        for at, (part, first) in enumerate(zip(tokenized.parts, firsts, strict=True)):
            own = repeats.part(first, first + part.documents)
            path = f"{work.data}/{part.path.rpartition('/')[2]}"  # the count stage groups parts by their shard's name
            tasks.append(DropDuplicates(path, part, first, hashed[at], own, scratch.data))
        parts = work.run(tasks)
        continued = sum(before.ends_open and after.starts_open for before, after in itertools.pairwise(parts))
        documents = sum(part.documents for part in parts) - continued
        tokens = sum(part.tokens for part in parts)
        corpus = replace(
            tokenized.corpus,
            documents=documents,
            tokens=tokens,
            duplicate_documents=tokenized.corpus.documents - documents,
            duplicate_tokens=tokenized.corpus.tokens - tokens,
        )
        return replace(tokenized, corpus=corpus, parts=parts)


class _InScratch:
    """This runner has a sort store its table among the scratch files, since no later stage reads it."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self.store: Store = work.store
        self.scratch = work.scratch
        self.data = f"{work.scratch}/sorted"

    def run(self, tasks: Sequence[Task[T]]) -> list[T]:
        return self._work.run(tasks)


def _find_repeats(work: _InScratch, sorting: SortPlan, hashed: Sequence[HashedPart], segments: int) -> Table:
    """Return the table of the segments that repeat an earlier document, beyond those found within a part."""
    open_rows = rows_of_open_segments(segment for part in hashed for segment in part.open_segments)
    stored = [HashRows.write(work.store, f"{work.scratch}/open", open_rows), *(part.distinct for part in hashed)]
    sizes = np.array([each.count for each in stored])
    groups = spans(batch_edges(sizes, _ROWS_WORTH_A_TASK, _MOST_PARTS))
    records = np.array([sizes.sum()])
    hash_sources = [HashRecords(stored[start:stop]) for start, stop in groups]
    hashes = sort_records(work, sorting, BY_HASH, hash_sources, KeyHistogram(records, PRIME))
    repeat_sources = [RepeatRecords(work.data, hashes.part(band.low, band.high)) for band in hashes.bands]
    return sort_records(work, sorting, REPEATS, repeat_sources, KeyHistogram(records, segments))
