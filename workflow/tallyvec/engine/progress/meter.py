"""A meter counts a node's tasks, for the progress display and for `tallyvec status`."""

import math
import time
from collections.abc import Iterable

from tallyvec.engine.progress.display import Progress, Volume
from tallyvec.store.documents import write_document
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder, is_receipt
from tallyvec.store.results import NodeProgress

_WRITE_EVERY = 2.0  # seconds
_WRITE_REMOTELY_EVERY = 15.0  # `status` counts the receipts for itself


class Meter:
    def __init__(self, node: str, folder: NodeFolder, store: Store, progress: Progress) -> None:
        self.done = 0
        self.computed = 0  # of those, by this run
        self.expected = 0
        self.note = ""
        self.volume: Volume | None = None  # for tasks so unequal that their count says little
        self._node = node
        self._folder = folder
        self._store = store
        self._progress = progress
        self._written_at = -math.inf
        self._written: tuple[int, int, str] | None = None

    def expect(self, more: int) -> None:
        """Set the number of tasks that are still to come."""
        self.expected = self.done + more

    def report(self, present: Iterable[str]) -> None:
        """Update the display and, now and then, the file that `status` reads. `present` lists the node's files."""
        self._progress.update(self._node, self.done, self.expected, self.computed, self.note, self.volume)
        pause = _WRITE_EVERY if self._store.is_local else _WRITE_REMOTELY_EVERY
        state = (self.done, self.expected, self.note)
        if state != self._written and time.monotonic() - self._written_at > pause:
            self._written = state
            self._written_at = time.monotonic()
            without_receipt = self.done - sum(map(is_receipt, present))
            write_document(self._store, self._folder.progress, NodeProgress(self.expected, without_receipt, self.note))
