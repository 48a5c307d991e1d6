"""One task reads a stream, and stores it in pieces that other tasks tokenize while it goes on.

When too many pieces are waiting (the backlog), it tokenizes the next one itself. Sleeping until the backlog shrinks
could deadlock, since the task may hold the only thread that is left to do the pieces.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import IO

import google_crc32c
import numpy as np

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.files.open_file import open_file
from tallyvec.corpus.formats.context import Notes
from tallyvec.corpus.reading.pieces import PieceCutter
from tallyvec.corpus.reading.shards import Shard
from tallyvec.engine.task import Context
from tallyvec.stages.tokenize.tasks import ShardOutcome, StreamPiece, TaskSetup, TokenizePiece
from tallyvec.store.arrays.dense import Appender
from tallyvec.store.documents import find_document, to_json, write_document
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder, checkpoint_key, parent_of
from tallyvec.store.results import Receipt
from tallyvec.store.tracking import TrackedStore

BACKLOG_PER_SLOT = 2  # pieces: one being tokenized, and one ready to follow it


@dataclass(frozen=True)
class Announcement:
    """An announcement tells the driver that a piece is stored or, with a receipt, that it is already tokenized."""

    piece: StreamPiece
    receipt: Receipt | None = None


@dataclass(frozen=True)
class UnpackStream:
    path: str
    shard: Shard
    setup: TaskSetup
    backlog: int = 0  # the most pieces, of all streams together, that it leaves for other tasks
    tokenized: frozenset[tuple[int, int]] = frozenset()  # numbers and checksums of pieces that need not be stored

    @property
    def file_bytes(self) -> int:
        """Return the task's share of the progress bar. The other half of its bytes counts for the pieces."""
        return self.shard.file_bytes // 2

    @property
    def folder(self) -> NodeFolder:
        return NodeFolder.containing(self.path)

    @property
    def _pieces_folder(self) -> str:
        """All streams store their pieces here, so one listing shows the whole backlog."""
        return f"{self.folder.scratch}/pieces"

    def stored(self, number: int) -> str:
        """Return the path of a piece's array."""
        return f"{self._pieces_folder}/{self.shard.name}-piece-{number}"

    def announcements(self, store: Store, start: int = 0) -> list[Announcement]:
        """Return the announcements that have been written so far, from piece number `start` on."""
        found: list[Announcement] = []
        while announcement := find_document(store, self._announcement_key(start + len(found)), Announcement):
            found.append(announcement)
        return found

    def piece_task(self, piece: StreamPiece) -> TokenizePiece:
        """Return a piece's task. Its path holds the checksum, so no receipt for other content can pass for it."""
        path = f"{self.path}-{piece.number}-{piece.checksum}"
        return TokenizePiece(path, piece, self.stored(piece.number), self.shard.files[0], self.setup)

    def run(self, context: Context) -> ShardOutcome:
        try:
            return self.setup.outcome_of(lambda notes: self._unpack(context, notes, self.tokenized))
        except _DifferentCutsError:
            return self.setup.outcome_of(lambda notes: self._unpack(context, notes, frozenset()))

    def _unpack(self, context: Context, notes: Notes, tokenized: frozenset[tuple[int, int]]) -> ShardOutcome:
        # If this task is being tried again, the driver already has the pieces that the earlier attempt announced.
        pieces = [announcement.piece for announcement in self.announcements(context.store)]
        passed_over = {number for number, _ in tokenized} | {piece.number for piece in pieces}
        [file] = self.shard.files
        reader = self.setup.reader
        with open_file(file, reader.options) as raw:
            members = reader.members(file, Stream(file.name, raw), notes, self.shard.entries)
            done = 0
            for number, piece in enumerate(PieceCutter(reader, file, notes, self.shard.piece_bytes).pieces(members)):
                array = None if number in passed_over else Appender(context.store, self.stored(number), "uint8")
                checksum, size = _store(context, piece, array)
                before = done
                done = max(done, self._position(raw, number + 1))
                if number < len(pieces):
                    if checksum != pieces[number].checksum:
                        raise file.changed()
                    continue
                if array is None and (number, checksum) not in tokenized:
                    raise _DifferentCutsError
                pieces.append(StreamPiece(number, checksum, size, done - before))
                self._hand_over(context, pieces[-1], before, is_stored=array is not None)
        return ShardOutcome(pieces=pieces)

    def _hand_over(self, context: Context, piece: StreamPiece, bytes_before: int, is_stored: bool) -> None:
        def report_progress(of_piece: float) -> None:
            context.report_progress((bytes_before + of_piece * piece.file_bytes) / max(1, self.shard.file_bytes))

        store = context.store
        store.flush()
        receipt = None
        if is_stored and len(set(map(parent_of, store.listing(self._pieces_folder)))) > self.backlog:
            receipt = self._tokenize(context, self.piece_task(piece), report_progress)
            store.delete(store.listing(self.stored(piece.number)))
        write_document(store, self._announcement_key(piece.number), Announcement(piece, receipt))
        report_progress(1)

    def _tokenize(self, context: Context, task: TokenizePiece, report_progress: Callable[[float], None]) -> Receipt:
        """Run a piece's task here, with a receipt of its own, so that an interrupted run keeps the piece.

        It fits, since every task's memory is planned for a decompressor and a tokenizer together.
        """
        started = time.perf_counter()
        store = TrackedStore(context.store)
        outcome = task.run(replace(context, store=store, report_progress=report_progress))
        store.flush()
        receipt = Receipt(to_json(outcome), dict(store.written), round(time.perf_counter() - started, 4))
        write_document(store, self.folder.receipt(task.path), receipt)
        store.flush()
        return replace(receipt, files=store.written)

    def _announcement_key(self, number: int) -> str:
        return checkpoint_key(f"{self.folder.scratch}/{self.shard.name}/ready-{number}")

    def _position(self, raw: IO[bytes], pieces: int) -> int:
        """Estimate how many of the shard's bytes have been read."""
        if raw.seekable() and not self.shard.entries:
            return min(raw.tell(), self.shard.file_bytes)
        return self.shard.file_bytes * min(pieces, self.shard.pieces) // self.shard.pieces


class _DifferentCutsError(Exception):
    """A piece differs from the one that an earlier run tokenized under its number."""


def _store(context: Context, piece: Iterable[bytes], array: Appender | None) -> tuple[int, int]:
    """Read a piece, store it if there is an array, and return its checksum and size."""
    checksum = size = 0
    for data in piece:
        context.check_stop()
        checksum = google_crc32c.extend(checksum, data)
        size += len(data)
        if array:
            array.append(np.frombuffer(data, np.uint8))
    if array:
        array.close()
    return checksum, size
