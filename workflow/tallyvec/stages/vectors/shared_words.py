"""These functions find the words that two runs share, without holding either vocabulary as Python strings."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.store.arrays.dense import ArrayCursor, ZarrArray, load
from tallyvec.store.folder import Store

WORD_BYTES = 48  # of memory, for each word of the first run
_WORDS_AT_ONCE = 100_000


@dataclass(frozen=True)
class StoredVectors:
    """This is where a run's words and vectors are stored."""

    store: Store
    vocabulary: str  # the Zarr group with the arrays `words` and `counts`
    vectors: str

    def units(self, rows: Array) -> Array:
        """Return the unit vectors of some rows, reading one chunk at a time."""
        array = ZarrArray.open(self.store, self.vectors)
        units = np.empty((len(rows), array.shape[1]), np.float32)
        chunks = rows // array.chunk_rows
        for chunk in np.unique(chunks).tolist():
            start = chunk * array.chunk_rows
            block = array.read(self.store, start, min(start + array.chunk_rows, array.shape[0]))
            units[chunks == chunk] = unit_rows(block[rows[chunks == chunk] - start])
        return units

    def occurring_words(self) -> Iterator[tuple[int, bytes]]:
        """Yield each word with its row, except those of a fixed vocabulary that never occur."""
        counts = ArrayCursor(self.store, ZarrArray.open(self.store, f"{self.vocabulary}/counts"), 0)
        first, rest = 0, b""
        for chunk in ZarrArray.open(self.store, f"{self.vocabulary}/words").chunks(self.store):
            *words, rest = (rest + chunk.tobytes()).split(b"\n")
            yield from ((first + at, words[at]) for at in np.flatnonzero(counts.take(len(words))).tolist())
            first += len(words)


def shared_rows(first: StoredVectors, second: StoredVectors, most: int) -> tuple[Array, Array]:
    """Return the rows, in each run, of at most `most` shared words. The commonest in the first run come first."""
    counts = load(first.store, f"{first.vocabulary}/counts")
    by_count = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    text = b"\n" + load(first.store, f"{first.vocabulary}/words").tobytes()
    line_feeds = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    pairs: list[tuple[int, int]] = []
    for start in range(0, len(by_count), _WORDS_AT_ONCE):
        rows = by_count[start : start + _WORDS_AT_ONCE].tolist()
        ranks = {text[line_feeds[row] + 1 : line_feeds[row + 1]]: rank for rank, row in enumerate(rows, start)}
        pairs += sorted((ranks[word], row) for row, word in second.occurring_words() if word in ranks)
        if len(pairs) >= most:
            break
    shared_ranks, second_rows = np.array(pairs[:most], np.int64).reshape(-1, 2).T
    return by_count[shared_ranks], second_rows
