"""These tasks detect phrases by scoring pairs of adjacent words, in three rounds.

Each part lists its *entries* (words and pairs) with their counts. Each range of hashes sums those over all parts. Each
part then reads its entries' sums and scores its pairs. So no task holds more than one part or one range.
As in gensim, entries are counted by spelling: the token new_york and the pair of new and york share one count.
"""

from dataclasses import dataclass

import numpy as np

from tallyvec.config.keys import PhrasesConfig
from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES
from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array, offsets
from tallyvec.kernels.counting import tally
from tallyvec.kernels.phrases import NO_PAIR, Pairs, counting_argsort, score_pairs, spell_phrases
from tallyvec.kernels.words import HASH_RANGE, Lexicon, Words
from tallyvec.stages.phrases.joining import ExtendedPart, SpanSummary, save_spans
from tallyvec.stages.tokenize.parts import read_ranges
from tallyvec.store.arrays.dense import ZarrArray, load, load_vector, save, save_batches
from tallyvec.store.folder import Store

BUCKETS = 4096  # ranges of hashes, by which each part's list is sorted


@dataclass(frozen=True)
class ListSize:
    entries: int
    text_bytes: int


@dataclass(frozen=True)
class ListPairs:
    """This task stores the text and counts of a part's words and distinct pairs, sorted by hash."""

    path: str
    extended: ExtendedPart

    def run(self, context: Context) -> ListSize:
        store = context.store
        lexicon, ids = self.extended.read(store)
        words = lexicon.words
        places, counts = self._entries(store, len(words), ids)
        spans = np.full(len(places), 2, np.uint8)
        spans[: len(words)] = 1
        ids = np.append(ids, np.arange(len(words), dtype=np.int32))

        buckets = np.empty(len(places), np.uint16)
        sizes = np.zeros((2, BUCKETS), np.int64)  # in entries and in bytes
        done = 0
        for text in spell_phrases(words, ids, places, spans, JOINER):
            context.check_stop()
            batch = Words.parse(text)
            own = buckets[done : done + len(batch)]
            own[:] = batch.hashes() // (HASH_RANGE // BUCKETS)
            tally(own, sizes[0])
            np.add.at(sizes[1], own, np.diff(batch.starts))
            done += len(batch)
        order = counting_argsort(buckets, BUCKETS)

        save(store, f"{self.path}/starts", np.column_stack([offsets(sizes[0]), offsets(sizes[1])]))
        save(store, f"{self.path}/order", order)
        save(store, f"{self.path}/counts", counts[order])
        text_batches = spell_phrases(words, ids, places[order], spans[order], JOINER)
        return ListSize(len(order), save_batches(store, f"{self.path}/text", "uint8", text_batches))

    def _entries(self, store: Store, words: int, ids: Array) -> tuple[Array, Array]:
        """Return each entry's position and count. The words get positions after the end of the ids."""
        pairs = Pairs.of(ids, words)
        save(store, f"{self.path}/numbers", pairs.numbers)
        word_counts = np.zeros(words, np.int64)
        tally(ids[: self.extended.part.length], word_counts)
        word_places = np.arange(len(ids), len(ids) + words, dtype=np.int32)
        return np.append(word_places, pairs.places), np.append(word_counts.astype(np.int32), pairs.counts)


@dataclass(frozen=True)
class TaskPaths:
    """This stands for the paths `prefix-0`, `prefix-1` and so on, which may be too many to send with each task."""

    prefix: str
    count: int

    @property
    def paths(self) -> list[str]:
        return [f"{self.prefix}-{number}" for number in range(self.count)]


@dataclass(frozen=True)
class SumCounts:
    """This task sums the entries in the buckets `low:high` over all parts, and stores the sums in each part's order."""

    path: str
    lists: TaskPaths
    low: int
    high: int

    def run(self, context: Context) -> int:
        """Return the number of distinct entries."""
        store = context.store
        paths = self.lists.paths
        starts = read_ranges(store, [(f"{path}/starts", self.low, self.high + 1) for path in paths])
        bounds = np.array([rows[[0, -1]].T for rows in starts])  # axes: list; entries or bytes; start or stop
        sizes = bounds[:, :, 1] - bounds[:, :, 0]
        entries, text_bytes = sizes.sum(axis=0).tolist()
        lexicon = Lexicon(entries, text_bytes)
        totals = np.zeros(entries, np.int64)
        ranges = [
            (f"{path}/{name}", start, stop)
            for path, own in zip(paths, bounds.tolist(), strict=True)
            for name, (start, stop) in zip(("counts", "text"), own, strict=True)
        ]
        arrays = read_ranges(store, ranges)
        listed = []
        for counts in arrays:
            ids, _ = lexicon.add(next(arrays))
            np.add.at(totals, ids, counts.astype(np.int64))  # a_b c and a b_c are two entries with one spelling
            listed.append(ids)

        save_batches(store, f"{self.path}/totals", "int64", (totals[ids] for ids in listed))
        save(store, f"{self.path}/starts", offsets(sizes[:, 0]))
        return lexicon.size


@dataclass(frozen=True)
class ScorePairs:
    """This task scores a part's pairs. It stores the part's spans, and the pairs to join, each with a space in it."""

    path: str
    extended: ExtendedPart
    number: int  # of the part
    listed: str
    sums: TaskPaths
    tokens: int  # in the corpus
    settings: PhrasesConfig

    def run(self, context: Context) -> SpanSummary:
        store = context.store
        totals = self._totals(store)
        lexicon, ids = self.extended.read(store)
        words = lexicon.words
        numbers = load_vector(store, f"{self.listed}/numbers", "int32", len(ids))
        word_totals, pair_totals = np.split(totals, [len(words)])
        if len(word_totals) < len(words) or ((numbers < NO_PAIR) | (numbers >= len(pair_totals))).any():
            raise ZarrArray.open(store, f"{self.listed}/numbers").invalid("its array does not fit its part")
        rule = (self.tokens, self.settings.min_count, self.settings.threshold, MAX_TOKEN_BYTES)
        spans, places = score_pairs(ids, words.starts, numbers, word_totals, pair_totals, *rule)

        text_batches = spell_phrases(words, ids, places, spans[places], " ")
        text_bytes = save_batches(store, f"{self.path}/phrases", "uint8", text_batches)
        return SpanSummary(save_spans(store, self.path, self.extended, spans), len(places), text_bytes)

    def _totals(self, store: Store) -> Array:
        """Return the count in the whole corpus of each of the part's entries."""
        order = load(store, f"{self.listed}/order")
        paths = self.sums.paths
        bounds = read_ranges(store, [(f"{path}/starts", self.number, self.number + 2) for path in paths])
        ranges = [(f"{path}/totals", int(start), int(stop)) for path, (start, stop) in zip(paths, bounds, strict=True)]
        totals = np.zeros(len(order), np.int64)
        done = 0
        for values in read_ranges(store, ranges):
            totals[order[done : done + len(values)]] = values
            done += len(values)
        return totals
