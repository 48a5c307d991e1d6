"""Leading the tasks: streams are unpacked just ahead of the tokenizing of their pieces."""

import itertools
import re
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tallyvec.engine.progress.display import Volume
from tallyvec.engine.progress.running_tasks import Listener
from tallyvec.engine.work import Work
from tallyvec.stages.tokenize.summary import numbered_through
from tallyvec.stages.tokenize.tasks import Piece, Reading, Split, SplitPiece
from tallyvec.stages.tokenize.unpacking import BACKLOG_A_SLOT, Announcement, Unpack
from tallyvec.store.layout import metadata_key, parent_of
from tallyvec.store.results import Receipt, all_present

AnyTask = Split | SplitPiece | Unpack

_REMOTE_LOOK_SECONDS = 2.0
PIECE_RECEIPT = re.compile(r"/(\w+)-(\d+)-(\d+)\.done\.json$")


@dataclass
class _Begun:
    task: Unpack
    announced: int = 0  # pieces


class Flow:
    def __init__(self, work: Work, tasks: Sequence[Split | Unpack], slots: int) -> None:
        """`tasks` are one for each shard."""
        self._work = work
        self._tasks = tasks
        self._slots = slots
        self._readings: dict[str, Reading] = {}
        self._pieces: dict[str, list[Piece]] = {}  # by the path of their unpacking, once that has ended
        self._ready: list[AnyTask] = []
        self._waiting: deque[Unpack] = deque()
        self._begun: dict[str, _Begun] = {}
        self._under_way: dict[str, AnyTask] = {}
        self._listener = Listener(work.store, work.folder)
        self._next_look = 0.0
        self._volume = Volume(sum(task.shard.file_bytes for task in tasks), 0, 0)
        self._computed = work.meter.computed

    def run(self, room: int) -> list[Reading]:
        """In the order of the text."""
        work = self._work
        work.meter.done = 0
        work.meter.expected = sum(task.shard.pieces + isinstance(task, Unpack) for task in self._tasks)
        largest_first = sorted(self._tasks, key=lambda task: -task.shard.text_bytes)  # no long one starts last
        self._ready = [task for task in largest_first if isinstance(task, Split)]
        self._take_up([task for task in largest_first if isinstance(task, Unpack)])
        work.flow(self._more, self._on_outcome, room)
        spans = [task for task in self._tasks if task.shard.kind == "span"]
        for _, of_a_file in itertools.groupby(spans, key=lambda task: task.shard.files):
            own = [task.path for task in of_a_file]
            self._readings.update(zip(own, numbered_through([self._readings[path] for path in own]), strict=True))
        paths = (path for task in self._tasks for path in (task.path, *self._piece_paths(task)))
        return [self._readings[path] for path in paths]

    def _take_up(self, tasks: list[Unpack]) -> None:
        """Go on from what earlier runs left of these streams."""
        work = self._work
        tokenized = self._tokenized_pieces(tasks)
        finished = []
        for task, receipt in zip(tasks, work.store.map(work.ledger.receipt, [t.path for t in tasks]), strict=True):
            task = replace(task, tokenized=frozenset(tokenized[task.path]))
            if receipt and self._has_left_enough(task, receipt):
                work.accept(receipt)
                finished.append((task, work.outcome(task, receipt)))
            else:
                self._waiting.append(task)

        # Old pieces would fill the backlog, and old announcements would pass for this run's.
        needed = {task.stored(piece.number) for task, reading in finished for piece in _untokenized(task, reading)}
        if tasks:
            work.ledger.present |= work.store.listing(work.folder.scratch)  # no receipt lists a failed attempt's files
        outdated = [key for key in work.ledger.present if work.folder.is_scratch(key) and parent_of(key) not in needed]
        work.ledger.discard(*outdated, *(task.path for task in self._waiting))
        for task, reading in finished:
            self._begun[task.path] = _Begun(task)
            self._on_outcome(task, reading)

    def _tokenized_pieces(self, tasks: list[Unpack]) -> dict[str, set[tuple[int, int]]]:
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

    def _has_left_enough(self, task: Unpack, receipt: Receipt) -> bool:
        """Whether each piece of a finished unpacking is tokenized, or still there."""
        reading = self._work.outcome(task, receipt)
        waiting = _untokenized(task, reading)
        needed = {task.stored(piece.number) for piece in waiting}
        files = {key: size for key, size in receipt.files.items() if parent_of(key) in needed}
        were_stored = all(metadata_key(array) in files for array in needed)
        return not reading.shortfall and were_stored and all_present(self._work.store, files, self._work.ledger.present)

    def _more(self) -> list[AnyTask]:
        self._look_for_pieces()
        backlog = sum(isinstance(task, SplitPiece) for task in (*self._ready, *self._under_way.values()))
        while self._waiting and len(self._begun) < self._slots and backlog < BACKLOG_A_SLOT * self._slots:
            task = self._waiting.popleft()
            self._begun[task.path] = _Begun(task)
            self._ready.insert(0, task)
        ready = self._ready
        self._ready = []
        self._under_way |= {task.path: task for task in ready}
        self._show_volume()
        return ready

    def _look_for_pieces(self) -> None:
        store = self._work.store
        if time.monotonic() < self._next_look:
            return
        self._next_look = 0 if store.is_local else time.monotonic() + _REMOTE_LOOK_SECONDS
        streams = list(self._begun.values())
        news = store.map(lambda begun: begun.task.announcements(store, begun.announced), streams)
        for begun, announcements in zip(streams, news, strict=True):
            self._take_pieces(begun, announcements)

    def _take_pieces(self, begun: _Begun, announcements: list[Announcement]) -> None:
        work = self._work
        begun.announced += len(announcements)
        for announcement in announcements:
            task = begun.task.split(announcement.piece)
            if receipt := announcement.receipt:
                work.ledger.present |= receipt.files
                work.accept(receipt)
                work.meter.computed += 1
                self._on_outcome(task, work.outcome(task, receipt))
            else:
                self._ready.append(task)

    def _on_outcome(self, task: AnyTask, reading: Reading) -> None:
        work = self._work
        self._readings[task.path] = reading
        self._under_way.pop(task.path, None)
        is_reused = work.meter.computed == self._computed
        self._computed = work.meter.computed
        total, done, reused = self._volume
        self._volume = Volume(total, done + task.file_bytes, reused + is_reused * task.file_bytes)
        if reading.shortfall:
            work.ledger.discard(task.path)
        if isinstance(task, Unpack):
            begun = self._begun.pop(task.path)
            self._take_pieces(begun, task.announcements(work.store, begun.announced))
            self._ready += map(task.split, reading.pieces[begun.announced :])  # those that an earlier run unpacked
            self._pieces[task.path] = reading.pieces
            work.meter.expected += len(reading.pieces) - task.shard.pieces
        elif isinstance(task, SplitPiece) and not (is_reused or reading.shortfall):
            work.store.delete(work.store.listing(task.stored))

    def _piece_paths(self, task: Split | Unpack) -> list[str]:
        if isinstance(task, Split):
            return []
        paths = [task.split(piece).path for piece in self._pieces[task.path]]
        if not all(path in self._readings for path in paths):  # it was tried twice, and read other bytes
            raise task.shard.files[0].changed()
        return paths

    def _show_volume(self) -> None:
        meter = self._work.meter
        shares = self._listener.shares(self._under_way)
        partly = sum(share * self._under_way[path].file_bytes for path, share in shares.items())
        meter.volume = self._volume._replace(done=self._volume.done + int(partly))
        meter.expected = max(meter.expected, meter.done + len(self._under_way))


def _untokenized(task: Unpack, reading: Reading) -> list[Piece]:
    return [piece for piece in reading.pieces if piece.identity not in task.tokenized]
