"""The vocab stage merges the parts' word lists into one vocabulary, ordered by count and then code point.

Each task sums the words in one range of hashes, so the corpus's distinct tokens never have to fit in memory at once.
With `vocab.words`, the list chooses and orders the words, and the stage finds their counts.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallyvec.config.keys import Config
from tallyvec.corpus import growth
from tallyvec.corpus.files.listing import left_out_line
from tallyvec.corpus.tokenizers.rules import RULES_VERSION
from tallyvec.corpus.tokenizers.segmenters import release_segmenters
from tallyvec.corpus.tokenizers.stopwords import read_stopwords, split_differently, stop_tokens, unmatched_warnings
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.words import ABSENT, HASH_RANGE, Lexicon, Words
from tallyvec.schema.facts import InputFile, TalliedFigures, VocabFacts, VocabInputs
from tallyvec.schema.nodes import SourceOutline, WordSource
from tallyvec.schema.parts import TokenizeFacts
from tallyvec.sizes import MB, format_size
from tallyvec.stages.tokenize.parts import BUCKETS, read_parts, read_word_lists
from tallyvec.stages.tokenize.source import TokenSource
from tallyvec.stages.tokenize.stage import Tokenize
from tallyvec.stages.vocab.fixed_vocabulary import FixedVocabulary, read_fixed_vocabulary
from tallyvec.store.arrays.blocks import even_edges, spans
from tallyvec.store.arrays.dense import load, load_all, save
from tallyvec.store.documents import write_document
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.results import Result
from tallyvec.store.upgrade import fingerprinted_settings

MAX_WORDS = 2**31 - 3
_WORD_BYTES = 72  # for each word in a task's hash table and counts
_TEXT_COPIES = 3
FIXED_MEMORY = 35 * MB
_LARGEST_TABLE = 500 * MB
UNEVEN_HASHES = 1.05  # a range of hashes may get this much more than its share
_WORDS_WORTH_A_TASK = 300_000
_WORDS_WORTH_A_REMOTE_TASK = 2_000_000  # higher, since each task makes a request for every part's list
_SHOWN_CHARACTERS = 60


def table_bytes(words: int, text: int) -> int:
    """Return the memory that a task needs to count this many words, with this many bytes of text."""
    return _WORD_BYTES * words + _TEXT_COPIES * text


@dataclass(frozen=True)
class VocabPlan(Plan):
    partitions: int

    @staticmethod
    def for_lists(words: int, text: int, allowance: Allowance, store: Store, fixed: int = FIXED_MEMORY) -> "VocabPlan":
        """Plan for the total words and bytes of the parts' lists, assuming that no two parts share a word.

        `fixed` is the memory that a task needs beside its table.
        """
        most = UNEVEN_HASHES * table_bytes(words, text)
        largest = min(allowance.memory - fixed, _LARGEST_TABLE)
        worth_a_task = _WORDS_WORTH_A_TASK if store.is_local else _WORDS_WORTH_A_REMOTE_TASK
        partitions = max(math.ceil(most / largest), min(allowance.slots, words // worth_a_task))
        return VocabPlan(fixed + int(most / partitions), partitions)


class Vocab(WordSource[VocabPlan]):
    stage = "vocab"
    version = 2

    def __init__(self, tokenize: Tokenize, config: Config, source: TokenSource[Any, Any] | None = None) -> None:
        self.tokenize = tokenize
        self.source: TokenSource[Any, TokenizeFacts] = source or tokenize  # the phrases stage, if there is one
        self._settings = config.vocab
        self._entries = read_stopwords(config)
        self._has_phrases = config.phrases is not None
        stopped = stop_tokens(self._entries, {}, self._has_phrases)
        self.listed = read_fixed_vocabulary(config, tokenize.tokenizer, stopped)
        self._list_memory = table_bytes(self.listed.size, len(self.listed.text)) if self.listed else 0
        settings = config.vocab.model_dump(mode="json")
        settings |= {"stopwords": self._entries, "words": self.listed and self.listed.sha256}
        super().__init__(self.source, settings=fingerprinted_settings("vocab", settings))

    @property
    def driver_memory(self) -> int:
        return len(self.listed.text) if self.listed else 0

    def min_task_memory(self, known: Known) -> int:
        return 2 * FIXED_MEMORY + self._list_memory

    def likely_words(self, known: Known) -> int:
        return self.listed.size if self.listed else growth.kept_words(self.likely_tokens(known), self._settings)

    def likely_tokens(self, known: Known) -> int:
        facts = known.facts(self)
        return facts.corpus.tokens if facts else self.source.likely_tokens(known)

    def describe(self) -> str:
        files = len(self.tokenize.files)
        size = f"{files:,} file{'s' * (files > 1)}, about {format_size(self.tokenize.needs.text_bytes)} of text"
        return "\n".join(filter(None, (left_out_line(self.tokenize.corpus.left_out), size)))

    def outline(self, forecaster: Forecaster) -> SourceOutline:
        shards = forecaster.forecast(self.tokenize).tasks
        return SourceOutline(len(self.tokenize.files), self.tokenize.needs.text_bytes, shards)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        tokens = self.likely_tokens(forecaster)
        parts = self.source.likely_parts(forecaster)
        listed = max(1, parts * growth.distinct_tokens(tokens / parts))
        plan = self._plan_for(listed, growth.STORED_BYTES_A_WORD * listed, forecaster.allowance(self), forecaster.store)
        return Forecast(plan.partitions + 1, disk=growth.STORED_BYTES_A_WORD * growth.distinct_tokens(tokens))

    def plan(self, work: Work) -> VocabPlan:
        parts = work.facts(self.source).parts
        words = sum(part.word_starts[-1] for part in parts)
        text = sum(part.text_starts[-1] for part in parts)
        return self._plan_for(words, text, work.allowance, work.store)

    def execute(self, work: Work, plan: VocabPlan) -> VocabFacts:
        splits = self._split_stopwords(work)
        stopwords = stop_tokens(self._entries, splits, self._has_phrases)
        sought = sorted({*stopwords, *itertools.chain(*splits.values())})
        word_filter = WordFilter(self._settings.min_count, self._settings.max_size, tuple(stopwords), tuple(sought))
        if self.listed:
            word_filter = replace(word_filter, listed=f"{work.data}/words")
            save(work.store, word_filter.listed, np.frombuffer(self.listed.text, np.uint8), ["byte"])
        ranges = spans(even_edges(HASH_RANGE, math.ceil(HASH_RANGE / plan.partitions)))
        groups = {span: f"seen/hashes-{span[0]}-{span[1]}" for span in ranges}
        summing = [
            SumWords(f"{work.data}/{group}", f"{work.scratch}/{low}", self.source.folder, low, high, word_filter)
            for (low, high), group in groups.items()
        ]
        work.meter.expect(len(summing) + 1)
        sums = work.run(summing)
        candidates = tuple(task.kept for task in summing)
        if self.listed:
            ranked = self._count_listed(work, self.listed, candidates)
        else:
            rank = RankWords(f"{work.data}/rank", work.data, candidates, word_filter)
            [ranked] = work.run([rank], memory=self._ranking_memory(sums))

        files = [InputFile(file.name, file.size, file.version) for file in self.tokenize.files]
        write_document(work.store, work.folder.inputs, VocabInputs(files, stopwords))
        occurring = {word for each in sums for word in each.found}
        tokenizer = self.tokenize.tokenizer
        work.warnings.extend(unmatched_warnings(self._entries, splits, occurring, tokenizer, self._has_phrases))
        source = work.facts(self.source)
        return VocabFacts(
            **vars(ranked),
            corpus=TalliedFigures(**vars(source.corpus), distinct_tokens=sum(each.seen for each in sums)),
            seen=tuple(groups.values()),
            token_rules=RULES_VERSION,
            phrases=self.source.keep_phrases(work),
            text_problems=source.text_problems,
        )

    def check_result(self, result: Result) -> None:
        self.tokenize.check_result(result)  # the tokens may have been freed

    def _plan_for(self, words: int, text: int, allowance: Allowance, store: Store) -> VocabPlan:
        return VocabPlan.for_lists(words, text, allowance, store, FIXED_MEMORY + self._list_memory)

    def _count_listed(self, work: Work, listed: FixedVocabulary, candidates: tuple[str, ...]) -> "RankedWords":
        """Store the listed words' counts. Warn if some words never occur, and raise if none does."""
        [found] = work.run([CountListed(f"{work.data}/listed", work.data, candidates)])
        example = repr(found.first_absent[:_SHOWN_CHARACTERS])
        remedy = "Check that each is one token, as `tallyvec preview` shows them."
        if found.absent == listed.size:
            raise InputError(f"vocab.words: none of its words, such as {example}, occurs in the corpus. {remedy}")
        if found.absent:
            work.warnings.append(
                f"vocab.words: {found.absent:,} of {listed.size:,} words do not occur in the corpus, such as "
                f"{example}. They keep their rows, with no counts. {remedy}"
            )
        return RankedWords(listed.size, len(listed.text), found.tokens)

    def _split_stopwords(self, work: Work) -> dict[str, list[str]]:
        tokenizer = self.tokenize.tokenizer
        if not (self._entries and tokenizer.segmenter):
            return split_differently(self._entries, tokenizer)
        task = SplitStopwords(f"{work.data}/stopwords", tuple(self._entries), tokenizer)
        return work.run([task], memory=FIXED_MEMORY + tokenizer.segmenter.memory)[0]

    def _ranking_memory(self, sums: list["WordSums"]) -> int:
        """Return the memory for ranking the kept words. Raise if there are none, or too many."""
        words = sum(each.kept for each in sums)
        highest = max(each.highest for each in sums)
        if highest < self._settings.min_count:
            raise InputError(
                f"No word reaches vocab.min_count: {self._settings.min_count}; the highest count is "
                f"{highest}. Lower min_count, or add text."
            )
        if not words:
            raise InputError("Every word that reaches vocab.min_count is in vocab.stopwords. Shorten that list.")
        most = self._settings.max_size or words
        if min(words, most) > MAX_WORDS:
            raise ConfigError(f"{words:,} words are too many for 32-bit ids. Raise vocab.min_count.")
        held = min(words, 2 * most)  # the best so far, and one task's candidates
        text = sum(each.kept_text for each in sums) * held // words
        return FIXED_MEMORY + table_bytes(held, text)


@dataclass(frozen=True)
class SplitStopwords:
    """This task tokenizes the stop words. It is a task so that a segmenter's memory counts toward the limit."""

    path: str
    words: tuple[str, ...]
    tokenizer: Tokenizer

    def run(self, context: Context) -> dict[str, list[str]]:
        try:
            return split_differently(self.words, self.tokenizer)
        finally:
            release_segmenters()  # later tasks are planned without that memory


@dataclass(frozen=True)
class WordFilter:
    """These settings decide which words enter the vocabulary."""

    min_count: int
    max_size: int | None
    stopwords: tuple[str, ...]
    sought: tuple[str, ...]  # the tasks report which of these occur in the corpus
    listed: str = ""  # the path of the words of `vocab.words`; if there is one, it alone decides

    def passing(self, store: Store, lexicon: Lexicon, counts: Array) -> Array:
        """Check for each of a lexicon's words whether it may enter the vocabulary."""
        if self.listed:
            listed = lexicon.find(load(store, self.listed))
            is_kept = np.zeros(len(counts), np.bool_)
            is_kept[listed[listed != ABSENT]] = True
        else:
            stopped = lexicon.find(Words.of(self.stopwords).text)
            is_kept = counts >= self.min_count
            is_kept[stopped[stopped != ABSENT]] = False
        return is_kept

    def best(self, words: Words, counts: Array) -> tuple[Words, Array]:
        order = words.ranking(counts)[: self.max_size]
        return words.take(order), counts[order]


@dataclass(frozen=True)
class WordSums:
    seen: int  # distinct words
    highest: int  # the count of the most frequent
    kept: int  # words that pass the filter
    kept_text: int  # their bytes
    found: list[str]  # those of the sought words that occur


@dataclass(frozen=True)
class SumWords:
    """This task counts the words whose hashes are in `low:high`, and stores those that pass the filter at `kept`."""

    path: str
    kept: str
    tokenized: NodeFolder
    low: int
    high: int
    word_filter: WordFilter

    def run(self, context: Context) -> WordSums:
        store = context.store
        lexicon, counts = self._sum(store)
        save(store, f"{self.path}/words", lexicon.words.text)
        save(store, f"{self.path}/counts", counts)

        is_kept = self.word_filter.passing(store, lexicon, counts)
        is_found = lexicon.find(Words.of(self.word_filter.sought).text) != ABSENT
        words = lexicon.words.take(np.flatnonzero(is_kept))
        kept_counts = counts[is_kept]
        del lexicon
        if self.word_filter.max_size:
            words, kept_counts = self.word_filter.best(words, kept_counts)
        save(store, f"{self.kept}/words", words.text)
        save(store, f"{self.kept}/counts", kept_counts)
        found = list(itertools.compress(self.word_filter.sought, is_found))
        return WordSums(len(counts), int(counts.max(initial=0)), len(words), len(words.text), found)

    def _sum(self, store: Store) -> tuple[Lexicon, Array]:
        first = self.low * BUCKETS // HASH_RANGE
        last = math.ceil(self.high * BUCKETS / HASH_RANGE)
        lexicon = Lexicon()
        counts = np.zeros(0, np.int64)
        for text, listed_counts in read_word_lists(store, read_parts(store, self.tokenized), first, last):
            words = Words.parse(text)
            hashes = words.hashes().astype(np.int32)
            own = np.flatnonzero((self.low <= hashes) & (hashes < self.high))
            ids, _ = lexicon.add(words.take(own).text)
            if lexicon.size > len(counts):
                counts = np.pad(counts, (0, lexicon.size * 3 // 2 - len(counts)))
            counts[ids] += listed_counts[own]
        return lexicon, counts[: lexicon.size]


@dataclass(frozen=True)
class RankedWords:
    words: int
    text_bytes: int
    tokens: int


@dataclass(frozen=True)
class RankWords:
    """This task merges the candidates of all ranges of hashes, and stores the vocabulary in its final order."""

    path: str
    data: str
    candidates: tuple[str, ...]
    word_filter: WordFilter

    def run(self, context: Context) -> RankedWords:
        texts: list[Array] = []
        counts: list[Array] = []
        stored = load_all(context.store, (f"{path}/{name}" for path in self.candidates for name in ("words", "counts")))
        for path in self.candidates:
            texts.append(next(stored))
            counts.append(next(stored))
            if self.word_filter.max_size or path == self.candidates[-1]:
                words, best = self.word_filter.best(Words.parse(np.concatenate(texts)), np.concatenate(counts))
                texts = [words.text]
                counts = [best]
        save(context.store, f"{self.data}/words", words.text, ["byte"])
        save(context.store, f"{self.data}/counts", best, ["word"])
        return RankedWords(len(words), len(words.text), int(best.sum()))


@dataclass(frozen=True)
class ListedCounts:
    tokens: int
    absent: int  # words that never occur
    first_absent: str


@dataclass(frozen=True)
class CountListed:
    """This task takes the place of `RankWords` for `vocab.words`, and stores the counts in the list's order."""

    path: str
    data: str
    candidates: tuple[str, ...]

    def run(self, context: Context) -> ListedCounts:
        lexicon = Lexicon.of(Words.parse(load(context.store, f"{self.data}/words")))
        counts = np.zeros(lexicon.size, np.int64)
        stored = load_all(context.store, (f"{path}/{name}" for path in self.candidates for name in ("words", "counts")))
        for text, own_counts in zip(stored, stored, strict=True):
            counts[lexicon.find(text)] = own_counts
        save(context.store, f"{self.data}/counts", counts, ["word"])
        absent = np.flatnonzero(counts == 0)
        return ListedCounts(int(counts.sum()), len(absent), lexicon.words.take(absent[:1]).text.tobytes().decode()[:-1])
