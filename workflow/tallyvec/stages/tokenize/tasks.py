"""The tasks that read the corpus and tokenize it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tallyvec.corpus.cuts import WINDOW, first_edge, sliced
from tallyvec.corpus.formats.faults import Skips
from tallyvec.corpus.reading import Reader
from tallyvec.corpus.room import NoRoomError
from tallyvec.corpus.shards import Shard, text_bytes
from tallyvec.corpus.tokenizers.tokens import Spacing, Tokenizer
from tallyvec.engine.task import Context
from tallyvec.stages.tokenize.parts import Part, PartWriter
from tallyvec.store.arrays import Appender, ZarrArray


@dataclass(frozen=True)
class Shortfall:
    """A Parquet page that a task had no room for."""

    place: str
    cause: str
    remedy: str
    need: int
    room: int


@dataclass(frozen=True)
class Reading:
    """What came of a task."""

    parts: list[Part] = field(default_factory=list)
    pieces: int = 0  # that a stream was unpacked into
    overlong: int = 0  # tokens
    unspaced: int = 0  # characters of scripts that are written without spaces
    skipped: int = 0  # records
    oversized: int = 0  # of those, the ones that were past corpus.max_record_size
    examples: list[str] = field(default_factory=list)
    shortfall: Shortfall | None = None  # where it gave up


@dataclass(frozen=True)
class Split:
    """A shard to its parts."""

    path: str
    shard: Shard
    reader: Reader
    tokenizer: Tokenizer

    @property
    def text_bytes(self) -> int:
        """About how much it reads. Row groups are of unknown size here, so they count as their whole file."""
        if self.shard.kind in ("text", "jsonl"):
            return self.shard.span[1] - self.shard.span[0]
        return sum(map(text_bytes, self.shard.files))

    def run(self, context: Context) -> Reading:
        return _read(context, self.reader, self.shard, lambda text: _split(context, self.path, text, self.tokenizer))


@dataclass(frozen=True)
class Unpack:
    """Reads a file that cannot be shared, once, and stores its text in pieces that all the workers can take."""

    path: str
    shard: Shard
    reader: Reader
    scratch: str

    @property
    def text_bytes(self) -> int:
        return text_bytes(self.shard.files[0])

    def pieces(self, unpacked: Reading, tokenizer: Tokenizer) -> list["SplitPiece"]:
        size = self.text_bytes // max(1, unpacked.pieces)
        return [SplitPiece(f"{self.path}-{n}", self._piece(n), tokenizer, size) for n in range(unpacked.pieces)]

    def run(self, context: Context) -> Reading:
        return _read(context, self.reader, self.shard, lambda text: self._store(context, text))

    def _piece(self, number: int) -> str:
        return f"{self.scratch}/piece-{number}"

    def _store(self, context: Context, text: Iterator[bytes]) -> Reading:
        number = 0
        size = self.shard.span[1]
        piece = Appender(context.store, self._piece(number), "uint8")
        for block in sliced(text):
            while (spare := max(0, size - piece.size)) < len(block):
                edge = first_edge(block[spare : spare + WINDOW], self.reader.rule, marked=True)
                if edge is None:
                    break
                piece.append(np.frombuffer(block, np.uint8, spare + edge))
                piece.close()
                block = block[spare + edge :]
                number += 1
                piece = Appender(context.store, self._piece(number), "uint8")
            piece.append(np.frombuffer(block, np.uint8))
        piece.close()
        return Reading(pieces=number + 1)


@dataclass(frozen=True)
class SplitPiece:
    path: str
    piece: str
    tokenizer: Tokenizer
    text_bytes: int  # roughly

    def run(self, context: Context) -> Reading:
        text = (chunk.tobytes() for chunk in ZarrArray.open(context.store, self.piece).chunks(context.store))
        return _split(context, self.path, text, self.tokenizer)


def _read(context: Context, reader: Reader, shard: Shard, consume: Callable[[Iterator[bytes]], Reading]) -> Reading:
    skips = Skips()

    def text() -> Iterator[bytes]:
        for block in reader.read(shard, skips):
            context.check_stop()
            yield block

    try:
        reading = consume(text())
    except NoRoomError as error:
        return Reading(shortfall=Shortfall(error.place, error.cause, error.remedy, error.need, reader.room))
    return replace(reading, skipped=skips.count, oversized=skips.oversized, examples=skips.examples)


def _split(context: Context, path: str, text: Iterator[bytes], tokenizer: Tokenizer) -> Reading:
    writer = PartWriter(context, path)
    spacing = Spacing()
    writer.write(tokenizer.tokens(text, spacing))
    return Reading(writer.parts, overlong=writer.overlong, unspaced=spacing.unspaced)
