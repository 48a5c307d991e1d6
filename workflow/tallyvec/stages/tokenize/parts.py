"""These functions write and read parts. A part is a run of tokenized text with its own word list."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES
from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.counting import tally, translate
from tallyvec.kernels.marks import FIRST_WORDS, without_marks
from tallyvec.kernels.words import HASH_RANGE, Lexicon, Words
from tallyvec.schema.parts import Part, TokenizeFacts, checked_ids, open_parts
from tallyvec.stages.tokenize.passages import PassageWriter
from tallyvec.store.arrays.blobs import BundleWriter
from tallyvec.store.arrays.dense import open_all, read_rows, save, save_batches
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.results import Result

# Constants, so that a shard gives the same parts under any memory limit.
PART_IDS = 3_000_000
PART_WORDS = 250_000
PART_TEXT = 4_000_000
LARGEST_PART = PART_IDS * 6 // 5  # a part ends only after a batch
BUCKETS = 32  # the word list is sorted by hash, so that a task of the vocab stage reads only its share
_BATCH_BYTES = 1 << 19
_TRACED_IDS = 1 << 17  # matched with their origins at a time, since each may be a passage
_LINE_FEED = 10
_ARRAYS_OPENED_AT_ONCE = 512
_PARTS_OPENED_AT_ONCE = 64


def read_parts(store: Store, tokenized: NodeFolder) -> list[Part]:
    return Result.read(store, tokenized).facts_as(TokenizeFacts).parts


class PartWriter:
    """A writer gives tokens their ids and stores them, and starts a new part whenever one is full."""

    def __init__(self, context: Context, path: str, passages: PassageWriter) -> None:
        self.parts: list[Part] = []
        self.overlong = 0
        self._context = context
        self._path = path
        self._passages = passages
        self._ids = np.empty(PART_IDS + _BATCH_BYTES, np.int32)
        self._length = 0
        self._begin()

    def write(self, blocks: Iterable[Array]) -> None:
        """Store the tokenizer's output, which has a token or a mark on each line."""
        for batch in _batches(blocks):
            self._context.check_stop()
            ids, overlong = self._lexicon.add(batch, MAX_TOKEN_BYTES)
            for start in range(0, len(ids), _TRACED_IDS):
                marked = ids[start : start + _TRACED_IDS]
                self._length, runs, ends, lines = without_marks(marked, self._ids, self._length)
                self._passages.add(self._ids, self._lexicon.words, runs, ends, lines)
            self.overlong += overlong
            if self._length and self._is_full():
                self._flush()
        if self._length:
            self._flush()

    def _begin(self) -> None:
        self._lexicon = Lexicon.of(Words.parse(np.frombuffer(bytearray(FIRST_WORDS), np.uint8)))
        self._bundle = begin_part(self._context.store, f"{self._path}-{len(self.parts)}")
        self._passages.begin_part(self._bundle)

    def _is_full(self) -> bool:
        lexicon = self._lexicon
        has_many_words = lexicon.size >= PART_WORDS or len(lexicon.words.text) >= PART_TEXT
        return self._length >= PART_IDS or has_many_words or self._passages.is_full

    def _flush(self) -> None:
        part = write_part(self._bundle, self._lexicon.words, self._ids[: self._length])
        self.parts.append(self._passages.end_part(part))
        self._bundle.close()
        self._length = 0
        self._begin()


def begin_part(store: Store, path: str) -> BundleWriter:
    """Open the bundle of a part's arrays. Close it once the part and its origins are written."""
    return BundleWriter(store, NodeFolder.containing(path).bundled(path))


def write_part(bundle: BundleWriter, words: Words, ids: Array) -> Part:
    """Store ids and the words among them, renumbering `ids` in place. Word 0 is the empty one of a boundary."""
    counts = np.zeros(len(words), np.int64)
    tally(ids, counts)
    occurring = np.flatnonzero(counts[1:]) + 1
    buckets = words.hashes() // (HASH_RANGE // BUCKETS)
    order = occurring[np.argsort(buckets[occurring], kind="stable")]
    new_ids = np.zeros(len(words), np.int32)
    new_ids[order] = np.arange(1, len(order) + 1)
    translate(ids, new_ids, ids)
    words = words.take(order)

    is_token = ids != 0 if len(ids) else np.ones(1, np.bool_)  # a document runs on through an empty part
    word_starts = np.searchsorted(buckets[order], np.arange(BUCKETS + 1))
    sha256 = hashlib.sha256(b"%d %b" % (len(words.text), words.text.tobytes()))
    sha256.update(np.ascontiguousarray(ids).data)
    part = Part(
        bundle.path,
        length=len(ids),
        tokens=len(ids) - int(counts[0]),
        documents=int(is_token[0]) + int(np.count_nonzero(is_token[1:] > is_token[:-1])),
        starts_open=bool(is_token[0]),
        ends_open=bool(is_token[-1]),
        word_starts=word_starts.tolist(),
        text_starts=words.starts[word_starts].tolist(),
        digest=sha256.hexdigest()[:32],
    )
    save_batches(bundle, f"{part.path}/ids", "int32", [ids])
    save(bundle, f"{part.path}/words", words.text)
    save(bundle, f"{part.path}/counts", counts[order])
    return part


def read_part(store: Store, part: Part, stop: int | None = None) -> tuple[Words, Array]:
    """Return a part's words, and its ids up to `stop`, in the form that `write_part` takes."""
    text, stored = part.open(store, "words", "ids")
    words = Words.parse(np.insert(text.expecting("uint8").read(store), 0, _LINE_FEED))
    return words, checked_ids(stored, stored.expecting("int32", (part.length,)).read(store, 0, stop), len(words))


def read_ranges(store: Store, ranges: Sequence[tuple[str, int, int]]) -> Iterator[Array]:
    """Yield the rows from a start to a stop of the array at each path."""
    for first in range(0, len(ranges), _ARRAYS_OPENED_AT_ONCE):
        paths, starts, stops = zip(*ranges[first : first + _ARRAYS_OPENED_AT_ONCE], strict=True)
        yield from read_rows(store, list(zip(open_all(store, paths), starts, stops, strict=True)))


def read_word_lists(store: Store, parts: Sequence[Part], first: int, last: int) -> Iterator[tuple[Array, Array]]:
    """Yield each part's words and counts in the hash buckets `first:last`."""
    parts = [part for part in parts if part.word_starts[first] < part.word_starts[last]]
    for start in range(0, len(parts), _PARTS_OPENED_AT_ONCE):
        batch = parts[start : start + _PARTS_OPENED_AT_ONCE]
        rows = [(starts[first], starts[last]) for part in batch for starts in (part.text_starts, part.word_starts)]
        opened = open_parts(store, batch, "words", "counts")
        arrays = read_rows(store, [(array, *span) for array, span in zip(opened, rows, strict=True)])
        yield from zip(arrays, arrays, strict=True)


def _batches(blocks: Iterable[Array]) -> Iterator[Array]:
    """Cut the blocks between lines, so that none has over `_BATCH_BYTES` lines."""
    for lines in blocks:
        while len(lines) > _BATCH_BYTES and np.count_nonzero(is_end := lines == _LINE_FEED) > _BATCH_BYTES:
            cut = _BATCH_BYTES + int(is_end[_BATCH_BYTES - 1 :].argmax())
            yield lines[:cut]
            lines = lines[cut:]
        yield lines
