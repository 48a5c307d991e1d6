"""A part: a stretch of tokenized text with a word list of its own. A shard gives as many as it needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tallyvec.corpus.cuts import MAX_TOKEN_BYTES
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.counting import tally, translate
from tallyvec.kernels.words import HASH_RANGE, Lexicon, Words
from tallyvec.store.arrays import save
from tallyvec.store.folder import Store

# Constants, so that a shard gives the same parts under any memory limit.
PART_IDS, PART_WORDS, PART_TEXT = 3_000_000, 250_000, 4_000_000
BUCKETS = 32  # the word list is sorted by hash, so that a task of the vocab stage reads only its share
_BATCH_BYTES = 1 << 19


@dataclass(frozen=True)
class Part:
    """Arrays at `path`: `ids` (0 is a document's edge, 1 the first word), `words` and `counts`."""

    path: str
    length: int
    tokens: int
    documents: int  # one that began in the part before counts here too
    starts_open: bool  # with a token, not an edge
    ends_open: bool
    word_starts: list[int]  # of each bucket, in words
    text_starts: list[int]  # and in bytes


class PartWriter:
    def __init__(self, store: Store, path: str) -> None:
        self._store, self._path = store, path
        self._ids = np.empty(PART_IDS + _BATCH_BYTES, np.int32)
        self.parts: list[Part] = []
        self.overlong = self._length = 0
        self._begin()

    def write(self, blocks: Iterable[Array]) -> None:
        """Store text that has a token a line."""
        for lines in _batches(blocks):
            self._store.check_stop()
            ids, overlong = self._lexicon.add(lines, MAX_TOKEN_BYTES)
            self._ids[self._length : self._length + len(ids)] = ids
            self._length, self.overlong = self._length + len(ids), self.overlong + overlong
            if (
                self._length >= PART_IDS
                or self._lexicon.size >= PART_WORDS
                or len(self._lexicon.words.text) >= PART_TEXT
            ):
                self._flush()
        if self._length:
            self._flush()

    def _begin(self) -> None:
        self._lexicon, self._length = Lexicon.of(Words.of([""])), 0

    def _flush(self) -> None:
        ids, path = self._ids[: self._length], f"{self._path}/part-{len(self.parts)}"
        buckets = self._lexicon.words.hashes()[1:] // (HASH_RANGE // BUCKETS)
        order = np.argsort(buckets, kind="stable") + 1
        words, new_ids = self._lexicon.words.take(order), np.zeros(self._lexicon.size, np.int32)
        new_ids[order] = np.arange(1, len(new_ids))
        translate(ids, new_ids, ids)
        counts = np.zeros(len(new_ids), np.int64)
        tally(ids, counts)
        for name, values in (("ids", ids), ("words", words.text), ("counts", counts[1:])):
            save(self._store, f"{path}/{name}", values)

        is_token = ids != 0
        word_starts = np.searchsorted(buckets[order - 1], np.arange(BUCKETS + 1))
        self.parts.append(
            Part(
                path,
                length=len(ids),
                tokens=len(ids) - int(counts[0]),
                documents=int(is_token[0]) + int(np.count_nonzero(is_token[1:] > is_token[:-1])),
                starts_open=bool(is_token[0]),
                ends_open=bool(is_token[-1]),
                word_starts=word_starts.tolist(),
                text_starts=words.starts[word_starts].tolist(),
            )
        )
        self._begin()


def _batches(blocks: Iterable[Array]) -> Iterator[Array]:
    """Whole lines, never more of them than `_BATCH_BYTES`."""
    for lines in blocks:
        while len(lines) > _BATCH_BYTES and np.count_nonzero(is_end := lines == 10) > _BATCH_BYTES:
            cut = _BATCH_BYTES + int(is_end[_BATCH_BYTES - 1 :].argmax())
            yield lines[:cut]
            lines = lines[cut:]
        yield lines
