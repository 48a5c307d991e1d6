"""Stage 2: the shards' word lists to one vocabulary, by falling count and then by code point."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tallyvec.config import Config
from tallyvec.corpus.tokenizers.normalize import RULES
from tallyvec.corpus.tokenizers.segmenters import release_segmenters
from tallyvec.corpus.tokenizers.stopwords import read_stopwords, split_differently, unmatched_warnings
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.engine.stage import Stage, Work
from tallyvec.errors import ConfigError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.words import ABSENT, HASH_RANGE, Lexicon, Words
from tallyvec.sizes import MB
from tallyvec.stages.parts import BUCKETS, Part
from tallyvec.stages.tokenize import Tokenize
from tallyvec.store.arrays import load, save
from tallyvec.store.blocks import even_edges, spans
from tallyvec.store.documents import Json, write_document
from tallyvec.store.folder import Store
from tallyvec.store.records import Result

WORD_BYTES = 72  # in a task's tables, beside three copies of its text
_FIXED_MEMORY = 35 * MB
_WORDS_WORTH_A_TASK = 300_000
MAX_WORDS = 2**31 - 3


def read_parts(store: Store, tokenized: str) -> list[Part]:
    return [Part(**part) for part in Result.read(store, tokenized).facts["parts"]]


def table_bytes(words: int, text: int) -> int:
    return WORD_BYTES * words + 3 * text


class Vocab(Stage):
    name, inputs = "vocab", ("tokenize",)
    version = 2

    def __init__(self, config: Config, upstream: Mapping[str, Stage]) -> None:
        self._entries = read_stopwords(config)
        self.stopwords = [entry for entry in self._entries if entry.split() == [entry]]
        super().__init__(config, upstream)

    @property
    def _source(self) -> Tokenize:
        source = self.upstream["tokenize"]
        assert isinstance(source, Tokenize)
        return source

    def settings(self) -> Json:
        return super().settings() | {"stopwords": self._entries}  # phrases too, since the warnings depend on them

    def least_room(self, words: int) -> int:
        return 2 * _FIXED_MEMORY

    def plan(self, work: Work) -> Json:
        parts = work.inputs["tokenize"].facts["parts"]
        words, text = (sum(part[key][-1] for part in parts) for key in ("word_starts", "text_starts"))
        most = 1.05 * table_bytes(words, text)  # as if no two parts shared a word
        room = min(work.room - _FIXED_MEMORY, 500 * MB)
        partitions = max(math.ceil(most / room), min(work.slots, words // _WORDS_WORTH_A_TASK))
        return {"partitions": partitions, "task_memory": _FIXED_MEMORY + int(most / partitions)}

    def execute(self, work: Work, plan: Json) -> Json:
        tokenized, settings = work.inputs["tokenize"], self.config.vocab
        splits = self._split_stopwords(work)
        sought = sorted({*self.stopwords, *itertools.chain(*splits.values())})
        choice = Choice(settings.min_count, settings.max_size, tuple(self.stopwords), tuple(sought))
        tallies = [
            Tally(f"{work.data}/seen/hashes-{low}-{high}", f"{work.scratch}/{low}", tokenized.folder, low, high, choice)
            for low, high in spans(even_edges(HASH_RANGE, math.ceil(HASH_RANGE / plan["partitions"])))
        ]
        work.expected = work.tasks + len(tallies) + 1
        outcomes = work.run(tallies)
        words, text = (sum(outcome[key] for outcome in outcomes) for key in ("kept", "kept_text"))
        if not words:
            raise self._nothing_kept(max(outcome["highest"] for outcome in outcomes))
        held = min(words, 2 * (settings.max_size or words))
        if min(words, settings.max_size or words) > MAX_WORDS:
            raise ConfigError(f"{words:,} words are more than ids can number. Raise vocab.min_count.")
        rank = Rank(f"{work.data}/rank", work.data, tuple(tally.kept for tally in tallies), choice)
        [facts] = work.run([rank], memory=_FIXED_MEMORY + table_bytes(held, text * held // words))

        files = [{"name": file.name, "size": file.size, "version": file.version} for file in self._source.files]
        write_document(work.store, f"{work.folder}/inputs.json", {"files": files, "stopwords": self.stopwords})
        corpus = tokenized.facts["corpus"] | {"distinct_tokens": sum(outcome["seen"] for outcome in outcomes)}
        occurring = {word for outcome in outcomes for word in outcome["found"]}
        return facts | {
            "corpus": corpus,
            "seen": [tally.path.removeprefix(f"{work.data}/") for tally in tallies],
            "token_rules": RULES,
            "warnings": unmatched_warnings(self._entries, splits, occurring, self._source.tokenizer),
        }

    def _split_stopwords(self, work: Work) -> dict[str, list[str]]:
        tokenizer = self._source.tokenizer
        if not (self.stopwords and tokenizer.segmenter):
            return split_differently(self.stopwords, tokenizer)
        task = SplitStopwords(f"{work.data}/stopwords", tuple(self.stopwords), tokenizer)
        [facts] = work.run([task], memory=_FIXED_MEMORY + tokenizer.segmenter.memory)
        return facts["splits"]

    def _nothing_kept(self, highest: int) -> InputError:
        if highest < self.config.vocab.min_count:
            return InputError(
                f"No word reaches vocab.min_count: {self.config.vocab.min_count}; the highest count is "
                f"{highest}. Lower min_count, or add text."
            )
        return InputError("Every word that reaches vocab.min_count is in vocab.stopwords. Shorten that list.")


@dataclass(frozen=True)
class SplitStopwords:
    """A task, so that a segmenter's memory counts toward the limit."""

    path: str
    words: tuple[str, ...]
    tokenizer: Tokenizer

    def run(self, store: Store) -> Json:
        try:
            return {"splits": split_differently(self.words, self.tokenizer)}
        finally:
            release_segmenters()  # the tasks that follow have planned for that memory


@dataclass(frozen=True)
class Choice:
    min_count: int
    max_size: int | None
    stopwords: tuple[str, ...]
    sought: tuple[str, ...]  # a tally reports which of these occur

    def best(self, words: Words, counts: Array) -> tuple[Words, Array]:
        order = words.ranking(counts)[: self.max_size]
        return words.take(order), counts[order]


@dataclass(frozen=True)
class Tally:
    """Sums the counts of the words whose hashes lie from `low` to `high`, and sets aside those that may be kept."""

    path: str
    kept: str
    tokenized: str
    low: int
    high: int
    choice: Choice

    def run(self, store: Store) -> Json:
        lexicon, counts = self._sum(store)
        save(store, f"{self.path}/words", lexicon.words.text)
        save(store, f"{self.path}/counts", counts)

        is_kept = counts >= self.choice.min_count
        stopped = lexicon.find(Words.of(self.choice.stopwords).text)
        is_kept[stopped[stopped != ABSENT]] = False
        is_found = lexicon.find(Words.of(self.choice.sought).text) != ABSENT
        words, kept_counts = lexicon.words.take(np.flatnonzero(is_kept)), counts[is_kept]
        del lexicon
        if self.choice.max_size:
            words, kept_counts = self.choice.best(words, kept_counts)
        save(store, f"{self.kept}/words", words.text)
        save(store, f"{self.kept}/counts", kept_counts)
        return {
            "seen": len(counts),
            "highest": int(counts.max(initial=0)),
            "kept": len(words),
            "kept_text": len(words.text),
            "found": list(itertools.compress(self.choice.sought, is_found)),
        }

    def _sum(self, store: Store) -> tuple[Lexicon, Array]:
        first, last = self.low * BUCKETS // HASH_RANGE, math.ceil(self.high * BUCKETS / HASH_RANGE)
        lexicon, counts = Lexicon(), np.zeros(0, np.int64)
        for part in read_parts(store, self.tokenized):
            if part.word_starts[first] == part.word_starts[last]:
                continue
            words = Words.parse(load(store, f"{part.path}/words", part.text_starts[first], part.text_starts[last]))
            hashes = words.hashes().astype(np.int32)
            own = np.flatnonzero((self.low <= hashes) & (hashes < self.high))
            ids, _ = lexicon.add(words.take(own).text)
            if lexicon.size > len(counts):
                counts = np.pad(counts, (0, lexicon.size * 3 // 2 - len(counts)))
            counts[ids] += load(store, f"{part.path}/counts", part.word_starts[first], part.word_starts[last])[own]
        return lexicon, counts[: lexicon.size]


@dataclass(frozen=True)
class Rank:
    path: str
    data: str
    candidates: tuple[str, ...]
    choice: Choice

    def run(self, store: Store) -> Json:
        texts, counts = [], []
        for path in self.candidates:
            texts.append(load(store, f"{path}/words"))
            counts.append(load(store, f"{path}/counts"))
            if self.choice.max_size or path == self.candidates[-1]:
                words, best = self.choice.best(Words.parse(np.concatenate(texts)), np.concatenate(counts))
                texts, counts = [words.text], [best]
        save(store, f"{self.data}/words", words.text, ["byte"])
        save(store, f"{self.data}/counts", best, ["word"])
        return {"words": len(words), "text_bytes": len(words.text), "tokens": int(best.sum())}
