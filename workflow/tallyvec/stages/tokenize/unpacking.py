"""The task that reads a stream, and stores it in pieces that others tokenize while it goes on."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, ClassVar

import google_crc32c
import numpy as np

from tallyvec.corpus.excerpts import Cutter, Frame, encoded
from tallyvec.corpus.formats.faults import Notes
from tallyvec.corpus.reading import Reader
from tallyvec.corpus.shards import Shard
from tallyvec.corpus.slicing import SliceRule
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.engine.task import Context
from tallyvec.stages.tokenize.tasks import Piece, Reading, SplitPiece, noting
from tallyvec.store.arrays import Appender
from tallyvec.store.layout import checkpoint_key
from tallyvec.store.typed import write_typed


@dataclass(frozen=True)
class Unpack:
    is_long: ClassVar[bool] = True

    path: str
    shard: Shard
    reader: Reader
    scratch: str
    parses: bool = False  # see `Cutter`
    rule: SliceRule | None = None
    tokenized: frozenset[tuple[int, int]] = frozenset()  # numbers and checksums of pieces that need not be stored

    @property
    def file_bytes(self) -> int:
        """The other half stands for the pieces."""
        return self.shard.file_bytes // 2

    def stored(self, number: int) -> str:
        return f"{self.scratch}/piece-{number}"

    def announcement(self, number: int) -> str:
        """Where a `Piece` is written once it can be read."""
        return checkpoint_key(f"{self.scratch}/ready-{number}")

    def split(self, piece: Piece, tokenizer: Tokenizer) -> SplitPiece:
        """Named by its content, so that no earlier reading of the file can pass for this one."""
        path = f"{self.path}-{piece.number}-{piece.checksum}"
        return SplitPiece(
            path, piece, self.stored(piece.number), self.shard.files[0], self.reader, tokenizer, self.rule
        )

    def run(self, context: Context) -> Reading:
        try:
            return noting(self.reader, lambda notes: self._unpack(context, notes, self.tokenized))
        except _CutOtherwiseError:
            return noting(self.reader, lambda notes: self._unpack(context, notes, frozenset()))

    def _unpack(self, context: Context, notes: Notes, tokenized: frozenset[tuple[int, int]]) -> Reading:
        passed_over = {number for number, _ in tokenized}
        cutter = Cutter(self.reader, self.shard.files[0], notes, self.shard.piece_bytes, self.parses)
        pieces: list[Piece] = []
        with self.reader.opened(self.shard, notes) as (raw, members):
            done = 0
            for number, frames in enumerate(_pieces(cutter.frames(members))):
                array = None if number in passed_over else Appender(context.store, self.stored(number), "uint8")
                checksum, size = _store(context, frames, array)
                if array is None and (number, checksum) not in tokenized:
                    raise _CutOtherwiseError
                before = done
                done = max(done, self._position(raw, number + 1))
                pieces.append(Piece(number, checksum, size, done - before, has_places=True))
                context.store.flush()
                write_typed(context.store, self.announcement(number), pieces[-1])
                context.tell_share(done / max(1, self.shard.file_bytes))
        return Reading(pieces=pieces)

    def _position(self, raw: IO[bytes], pieces: int) -> int:
        """About how many of the shard's bytes have been read."""
        if raw.seekable() and not self.shard.entries:
            return min(raw.tell(), self.shard.file_bytes)
        return self.shard.file_bytes * min(pieces, self.shard.pieces) // self.shard.pieces


class _CutOtherwiseError(Exception):
    """A piece is not the one that was tokenized under its number."""


def _pieces(frames: Iterable[Frame | None]) -> Iterator[Iterator[Frame | None]]:
    return (piece for is_cut, piece in itertools.groupby(frames, key=lambda frame: frame is None) if not is_cut)


def _store(context: Context, frames: Iterable[Frame | None], array: Appender | None) -> tuple[int, int]:
    """Returns their checksum and their size."""
    checksum = size = 0
    for data in itertools.chain.from_iterable(encoded(frame) for frame in frames if frame is not None):
        context.check_stop()
        checksum = google_crc32c.extend(checksum, data)
        size += len(data)
        if array:
            array.append(np.frombuffer(data, np.uint8))
    if array:
        array.close()
    return checksum, size
