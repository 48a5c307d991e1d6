"""The feed submits the stage's tasks, so that a stream is unpacked only a little ahead of its tokenizing."""

import re
import time
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace

from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.engine.progress.display import Volume
from tallyvec.engine.progress.running_tasks import ProgressReader
from tallyvec.engine.work import Work
from tallyvec.stages.tokenize.tasks import ShardOutcome, StreamPiece, TokenizePiece, TokenizeShard
from tallyvec.stages.tokenize.unpacking import BACKLOG_PER_SLOT, Announcement, UnpackStream
from tallyvec.store.layout import metadata_key, parent_of
from tallyvec.store.results import Receipt, all_present

AnyTask = TokenizeShard | TokenizePiece | UnpackStream

_REMOTE_POLL_SECONDS = 2.0
PIECE_RECEIPT = re.compile(r"/(\w+)-(\d+)-(\d+)\.done\.json$")


class TaskFeed:
    """A feed runs one task for each shard, and one for each piece of a stream as soon as it has been unpacked."""

    def __init__(self, work: Work, tasks: Sequence[TokenizeShard | UnpackStream], slots: int) -> None:
        self._work = work
        self._tasks = tasks
        self._slots = slots
        self._outcomes: dict[str, ShardOutcome] = {}
        self._ready: list[AnyTask] = []
        self._waiting: deque[UnpackStream] = deque()
        self._open_streams: dict[str, UnpackStream] = {}
        self._announced = Counter[str]()  # pieces, by the path of their stream's task
        self._submitted: dict[str, AnyTask] = {}
        self._listener = ProgressReader(work.store, work.folder)
        self._next_poll = 0.0
        self._volume = Volume(sum(task.shard.file_bytes for task in tasks), 0, 0)
        self._computed = work.meter.computed  # an outcome that does not raise this count was reused

    def run(self, memory: int) -> list[ShardOutcome]:
        """Run all tasks with this much memory each, and return their outcomes in the order of the text."""
        work = self._work
        work.meter.done = 0
        work.meter.expected = sum(task.shard.pieces + isinstance(task, UnpackStream) for task in self._tasks)
        largest_first = sorted(self._tasks, key=lambda task: -task.shard.text_bytes)  # no long one starts last
        self._ready = [task for task in largest_first if isinstance(task, TokenizeShard)]
        self._resume([task for task in largest_first if isinstance(task, UnpackStream)])
        work.run_dynamically(self._next_tasks, self._on_outcome, memory)
        self._add_lines_before()
        paths = (path for task in self._tasks for path in (task.path, *self._piece_paths(task)))
        return [self._outcomes[path] for path in paths]

    def _add_lines_before(self) -> None:
        """Tell the parts of each byte range how many lines of its file come before it."""
        lines = Counter[tuple[SourceFile, ...]]()
        for task in self._tasks:
            if task.shard.kind == "span":
                outcome = self._outcomes[task.path]
                parts = [replace(part, lines_before=lines[task.shard.files]) for part in outcome.parts]
                self._outcomes[task.path] = replace(outcome, parts=parts)
                lines[task.shard.files] += outcome.lines

    def _resume(self, tasks: list[UnpackStream]) -> None:
        """Keep what earlier runs finished of these streams, and delete what they left unfinished."""
        work = self._work
        tokenized = self._tokenized_pieces(tasks)
        finished = []
        for task, receipt in zip(tasks, work.store.map(work.ledger.receipt, [t.path for t in tasks]), strict=True):
            task = replace(task, tokenized=frozenset(tokenized[task.path]))
            if receipt and self._has_all_pieces(task, receipt):
                work.accept(receipt)
                finished.append((task, work.outcome(task, receipt)))
            else:
                self._waiting.append(task)

        # Old pieces would fill the backlog, and old announcements would pass for this run's.
        needed = {task.stored(piece.number) for task, outcome in finished for piece in _untokenized(task, outcome)}
        if tasks:
            work.ledger.present |= work.store.listing(work.folder.scratch)  # no receipt lists a failed attempt's files
        outdated = [key for key in work.ledger.present if work.folder.is_scratch(key) and parent_of(key) not in needed]
        work.ledger.discard(*outdated, *(task.path for task in self._waiting))
        for task, outcome in finished:
            self._open_streams[task.path] = task
            self._on_outcome(task, outcome)

    def _tokenized_pieces(self, tasks: list[UnpackStream]) -> dict[str, set[tuple[int, int]]]:
        """Return the numbers and checksums of each stream's pieces that have a receipt."""
        work = self._work
        streams = {task.path for task in tasks}
        found = [match for match in map(PIECE_RECEIPT.search, work.ledger.present) if match]
        found = [match for match in found if f"{work.data}/{match[1]}" in streams]
        receipts = work.store.map(work.ledger.finished, [f"{work.data}/{'-'.join(match.groups())}" for match in found])
        tokenized = defaultdict(set)
        for match, receipt in zip(found, receipts, strict=True):
            if receipt:
                tokenized[f"{work.data}/{match[1]}"].add((int(match[2]), int(match[3])))
        return tokenized

    def _has_all_pieces(self, task: UnpackStream, receipt: Receipt) -> bool:
        """Return whether each piece of an unpacked stream is either tokenized or still stored."""
        outcome = self._work.outcome(task, receipt)
        waiting = _untokenized(task, outcome)
        needed = {task.stored(piece.number) for piece in waiting}
        files = {key: size for key, size in receipt.files.items() if parent_of(key) in needed}
        were_stored = all(metadata_key(array) in files for array in needed)
        return not outcome.shortfall and were_stored and all_present(self._work.store, files, self._work.ledger.present)

    def _next_tasks(self) -> list[AnyTask]:
        """Return the tasks that have become ready. A further stream is opened only while the backlog is short."""
        self._poll_for_pieces()
        backlog = sum(isinstance(task, TokenizePiece) for task in (*self._ready, *self._submitted.values()))
        while self._waiting and len(self._open_streams) < self._slots and backlog < BACKLOG_PER_SLOT * self._slots:
            task = self._waiting.popleft()
            self._open_streams[task.path] = task
            self._ready.insert(0, task)
        ready = self._ready
        self._ready = []
        self._submitted |= {task.path: task for task in ready}
        self._show_volume()
        return ready

    def _poll_for_pieces(self) -> None:
        store = self._work.store
        if time.monotonic() < self._next_poll:
            return
        self._next_poll = 0 if store.is_local else time.monotonic() + _REMOTE_POLL_SECONDS
        streams = list(self._open_streams.values())
        news = store.map(lambda stream: stream.announcements(store, self._announced[stream.path]), streams)
        for stream, announcements in zip(streams, news, strict=True):
            self._take_pieces(stream, announcements)

    def _take_pieces(self, stream: UnpackStream, announcements: list[Announcement]) -> None:
        """Queue each announced piece, or accept its receipt if the unpacker tokenized it itself."""
        work = self._work
        self._announced[stream.path] += len(announcements)
        for announcement in announcements:
            task = stream.piece_task(announcement.piece)
            if receipt := announcement.receipt:
                work.ledger.present |= receipt.files
                work.accept(receipt)
                work.meter.computed += 1
                self._on_outcome(task, work.outcome(task, receipt))
            else:
                self._ready.append(task)

    def _on_outcome(self, task: AnyTask, outcome: ShardOutcome) -> None:
        work = self._work
        self._outcomes[task.path] = outcome
        self._submitted.pop(task.path, None)
        is_reused = work.meter.computed == self._computed
        self._computed = work.meter.computed
        total, done, reused = self._volume
        self._volume = Volume(total, done + task.file_bytes, reused + is_reused * task.file_bytes)
        if outcome.shortfall:
            work.ledger.discard(task.path)
        if isinstance(task, UnpackStream):
            del self._open_streams[task.path]
            self._take_pieces(task, task.announcements(work.store, self._announced[task.path]))
            self._ready += map(task.piece_task, outcome.pieces[self._announced[task.path] :])  # of an earlier run
            work.meter.expected += len(outcome.pieces) - task.shard.pieces
        elif isinstance(task, TokenizePiece) and not (is_reused or outcome.shortfall):
            work.store.delete(work.store.listing(task.stored))

    def _piece_paths(self, task: TokenizeShard | UnpackStream) -> list[str]:
        if isinstance(task, TokenizeShard):
            return []
        paths = [task.piece_task(piece).path for piece in self._outcomes[task.path].pieces]
        if not all(path in self._outcomes for path in paths):  # a second attempt at the stream read different bytes
            raise task.shard.files[0].changed()
        return paths

    def _show_volume(self) -> None:
        """Show the bytes that have been read, including the running tasks' shares."""
        meter = self._work.meter
        shares = self._listener.shares(self._submitted)
        partly = sum(share * self._submitted[path].file_bytes for path, share in shares.items())
        meter.volume = self._volume._replace(done=self._volume.done + int(partly))
        meter.expected = max(meter.expected, meter.done + len(self._submitted))


def _untokenized(task: UnpackStream, outcome: ShardOutcome) -> list[StreamPiece]:
    return [piece for piece in outcome.pieces if piece.identity not in task.tokenized]
