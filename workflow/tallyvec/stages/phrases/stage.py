"""The phrases stage rewrites each part, and moves no document boundary to another part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallyvec.config.keys import Config
from tallyvec.corpus import growth
from tallyvec.corpus.phrase_list import read_phrases
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.words import Lexicon, Words
from tallyvec.schema.parts import Part, TokenizeFacts
from tallyvec.sizes import MB
from tallyvec.stages.phrases.joining import ExtendedPart, JoinPhrases, SpanSummary, extend_parts, skipped_tokens
from tallyvec.stages.phrases.listed import MatchList, SplitList
from tallyvec.stages.phrases.scoring import BUCKETS, ListPairs, ListSize, ScorePairs, SumCounts, TaskPaths
from tallyvec.stages.tokenize.parts import LARGEST_PART
from tallyvec.stages.tokenize.source import TokenSource
from tallyvec.stages.tokenize.stage import Tokenize
from tallyvec.stages.vocab.stage import FIXED_MEMORY, UNEVEN_HASHES, table_bytes
from tallyvec.store.arrays.blocks import even_edges, spans
from tallyvec.store.arrays.dense import load_all, save

LARGEST_TABLE = 400 * MB
_TOKEN_BYTES = 30  # for each token of a part, in the worst case that all pairs are distinct
_START_BYTES = 8  # for each token's position before joining
_PASSAGE_BYTES = 64
_FIELD_BYTES = 12  # for each field of a passage
_TASK_BYTES_PER_PHRASE = 600  # a listed phrase and its tokens, as Python objects
_DRIVER_BYTES_PER_PHRASE = 100
_ENTRIES_WORTH_A_TASK = 300_000

# Used for forecasts, and measured on a corpus of English.
_ENTRIES_PER_TOKEN = 0.4
_BYTES_PER_ENTRY = 14
_SCRATCH_BYTES_PER_TOKEN = 12  # in a pass


def _part_memory(part: Part, phrases: int = 0, text_bytes: int = 0) -> int:
    table = table_bytes(part.word_starts[-1] + phrases, part.text_starts[-1] + text_bytes)
    per_passage = _PASSAGE_BYTES + _FIELD_BYTES * len(part.field_types)
    on_origins = _START_BYTES * part.length + per_passage * part.passages  # once the ids are written
    return FIXED_MEMORY + max(_TOKEN_BYTES * part.length + table, on_origins)


@dataclass(frozen=True)
class PhrasesPlan(Plan):
    table: int  # the bytes for a range of hashes
    ways: int  # tasks at once

    def ranges(self, size: ListSize) -> list[tuple[int, int]]:
        """Return the range of buckets for each summing task, assuming that no two parts share an entry."""
        fitting = math.ceil(UNEVEN_HASHES * table_bytes(size.entries, size.text_bytes) / self.table)
        wanted = max(1, fitting, min(self.ways, size.entries // _ENTRIES_WORTH_A_TASK))
        return spans(even_edges(BUCKETS, max(1, BUCKETS // wanted)))


@dataclass(frozen=True)
class PassPhrases:
    """These stored arrays list the phrases of one pass, one a line. A phrase may be in several of them."""

    arrays: list[str]
    phrases: int
    text_bytes: int


@dataclass(frozen=True)
class PhrasesFacts(TokenizeFacts):
    passes: list[PassPhrases]


class Phrases(TokenSource[PhrasesPlan, PhrasesFacts]):
    stage = "phrases"

    def __init__(self, tokenize: Tokenize, config: Config, source: TokenSource[Any, Any] | None = None) -> None:
        assert config.phrases
        self._tokenize = tokenize
        self._source: TokenSource[Any, TokenizeFacts] = source or tokenize  # the duplicates stage, if there is one
        self._settings = config.phrases
        self._entries = read_phrases(config) or []
        super().__init__(self._source, settings=self._entries or self._settings.model_dump(mode="json"))

    @property
    def driver_memory(self) -> int:
        return _DRIVER_BYTES_PER_PHRASE * len(self._entries)

    def min_task_memory(self, known: Known) -> int:
        if facts := known.facts(self._source):
            on_a_part = max(map(_part_memory, facts.parts))
        else:
            on_a_part = FIXED_MEMORY + _TOKEN_BYTES * min(LARGEST_PART, self.likely_tokens(known))
        return on_a_part + _TASK_BYTES_PER_PHRASE * len(self._entries)

    def likely_tokens(self, known: Known) -> int:
        facts = known.facts(self)
        return facts.corpus.tokens if facts else self._source.likely_tokens(known)

    def likely_parts(self, forecaster: Forecaster) -> int:
        facts = forecaster.facts(self)
        return len(facts.parts) if facts else self._source.likely_parts(forecaster)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        tokens = self.likely_tokens(forecaster)
        parts = self.likely_parts(forecaster)
        disk = growth.stored_part_bytes(tokens, parts)
        if self._entries:
            return Forecast(1 + 2 * parts, disk=disk)
        entries = int(_ENTRIES_PER_TOKEN * tokens)
        plan = self._plan_for(forecaster, forecaster.allowance(self))
        sums = len(plan.ranges(ListSize(entries, _BYTES_PER_ENTRY * entries)))
        passes = self._settings.passes
        scratch = passes * _SCRATCH_BYTES_PER_TOKEN * tokens + (passes - 1) * disk
        return Forecast(passes * (3 * parts + sums), disk=disk, scratch=scratch)

    def plan(self, work: Work) -> PhrasesPlan:
        return self._plan_for(work.known, work.allowance)

    def execute(self, work: Work, plan: PhrasesPlan) -> PhrasesFacts:
        tokenized = work.facts(self._source)
        parts = tokenized.parts
        passes = []
        if self._entries:
            parts, found = self._join_listed(work, parts)
            passes.append(found)
        else:
            for number in range(self._settings.passes):
                parts, found = self._join_scored(work, plan, parts, number)
                passes.append(found)
        corpus = replace(tokenized.corpus, tokens=sum(part.tokens for part in parts))
        return PhrasesFacts(corpus, parts, passes, text_problems=tokenized.text_problems)

    def keep_phrases(self, work: Work) -> tuple[tuple[str, ...], ...]:
        kept = []
        for number, found in enumerate(work.facts(self).passes):
            table = UNEVEN_HASHES * table_bytes(found.phrases, found.text_bytes)
            shares = max(1, math.ceil(table / _table_limit(work.allowance)))
            names = [f"phrases/pass-{number}-{share}-of-{shares}" for share in range(shares)]
            tasks = [
                KeepPhrases(f"{work.data}/{name}", tuple(found.arrays), share, shares)
                for share, name in enumerate(names)
            ]
            work.run(tasks, memory=FIXED_MEMORY + int(table / shares))
            kept.append(tuple(names))
        return tuple(kept)

    def _plan_for(self, known: Known, allowance: Allowance) -> PhrasesPlan:
        table = _table_limit(allowance)
        return PhrasesPlan(max(self.min_task_memory(known), FIXED_MEMORY + table), table, allowance.slots)

    def _join_listed(self, work: Work, parts: Sequence[Part]) -> tuple[list[Part], PassPhrases]:
        work.meter.expect(1 + 2 * len(parts))
        tokenizer = self._tokenize.tokenizer
        split = SplitList(f"{work.data}/list", tuple(self._entries), tokenizer)
        segmenter_memory = tokenizer.segmenter.memory if tokenizer.segmenter else 0
        memory = FIXED_MEMORY + _TASK_BYTES_PER_PHRASE * len(self._entries) + segmenter_memory
        [listed] = work.run([split], memory)
        work.warnings.extend(listed.warnings)
        extended_parts = extend_parts(parts, listed.longest - 1)
        matches = [
            MatchList(f"{work.scratch}/marks-{at}", each, split.path, listed) for at, each in enumerate(extended_parts)
        ]
        joined = _join(work, work.data, extended_parts, [task.path for task in matches], work.run(matches))
        return joined, PassPhrases([f"{split.path}/phrases"], listed.phrases, listed.text_bytes)

    def _join_scored(
        self, work: Work, plan: PhrasesPlan, parts: Sequence[Part], number: int
    ) -> tuple[list[Part], PassPhrases]:
        passes_left = self._settings.passes - number
        work.meter.expect(passes_left * (3 * len(parts) + 1))
        scratch = f"{work.scratch}/pass-{number}"
        extended_parts = extend_parts(parts, reach=1)
        memory = max(map(_part_memory, parts))
        lists = TaskPaths(f"{scratch}/list", len(parts))
        sizes = work.run(list(map(ListPairs, lists.paths, extended_parts)), memory)

        size = ListSize(sum(each.entries for each in sizes), sum(each.text_bytes for each in sizes))
        ranges = plan.ranges(size)
        sums = TaskPaths(f"{scratch}/sum", len(ranges))
        summing = [SumCounts(path, lists, *span) for path, span in zip(sums.paths, ranges, strict=True)]
        work.run(summing, memory=FIXED_MEMORY + table_bytes(size.entries, size.text_bytes) // len(ranges))

        tokens = sum(part.tokens for part in parts)
        marks = TaskPaths(f"{work.data}/pass-{number}/marks", len(parts)).paths
        scoring = [
            ScorePairs(marks[at], extended_parts[at], at, listed, sums, tokens, self._settings)
            for at, listed in enumerate(lists.paths)
        ]
        marked = work.run(scoring, memory)
        arrays = [f"{path}/phrases" for path in marks]
        found = PassPhrases(arrays, sum(each.phrases for each in marked), sum(each.text_bytes for each in marked))
        return _join(work, work.data if passes_left == 1 else scratch, extended_parts, marks, marked), found


def _table_limit(allowance: Allowance) -> int:
    return min(allowance.memory - FIXED_MEMORY, LARGEST_TABLE)


def _join(
    work: Work, folder: str, extended_parts: Sequence[ExtendedPart], marks: Sequence[str], marked: Sequence[SpanSummary]
) -> list[Part]:
    paths = [f"{folder}/{each.part.path.rpartition('/')[2]}" for each in extended_parts]  # the names tell the shards
    needs = (
        _part_memory(extended.part, each.phrases, each.text_bytes)
        for extended, each in zip(extended_parts, marked, strict=True)
    )
    return work.run(list(map(JoinPhrases, paths, extended_parts, marks, skipped_tokens(marked))), memory=max(needs))


@dataclass(frozen=True)
class KeepPhrases:
    """This task stores some of a pass's phrases, chosen by hash, with the vocabulary, where they outlast `clean`."""

    path: str
    arrays: tuple[str, ...]
    share: int
    shares: int

    def run(self, context: Context) -> int:
        lexicon = Lexicon()
        for text in load_all(context.store, self.arrays):
            phrases = Words.parse(text)
            lexicon.add(phrases.take(np.flatnonzero(phrases.hashes() % self.shares == self.share)).text)
        distinct = lexicon.words
        alphabetical = distinct.ranking(np.zeros(len(distinct), np.int64))
        save(context.store, f"{self.path}/words", distinct.take(alphabetical).text)
        return len(distinct)
