"""A checkpoint stores the iteration's state, so that an interrupted SVD goes on from the last complete one."""

import math
import re
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.work import Work
from tallyvec.errors import DamagedError
from tallyvec.kernels.arrays import SLAB
from tallyvec.linalg.lanczos.iteration import Goal, Lanczos, State
from tallyvec.linalg.lanczos.space import Problem, temporary_folder
from tallyvec.linalg.panels import Panel
from tallyvec.store.arrays.blobs import CHECKSUM_BYTES, read_blob, write_blob
from tallyvec.store.arrays.blocks import spans
from tallyvec.store.documents import read_document, write_document
from tallyvec.store.layout import blob_key, checkpoint_key


@dataclass(frozen=True)
class Checkpoint:
    state: State
    tasks: int  # done by then
    skew_shape: tuple[int, int]


class Checkpoints:
    """Each step gets a folder with a new number, so that a repeated step never meets files of its first attempt."""

    def __init__(self, work: Work, problem: Problem, goal: Goal) -> None:
        self._goal = goal
        self._work = work
        self._problem = problem

    def folder(self, step: int) -> str:
        return f"{self._work.scratch}/step-{step}"

    def begun(self) -> list[int]:
        """List the steps that have left a file."""
        pattern = re.compile(rf"{re.escape(self._work.scratch)}/step-(\d+)/")
        return sorted({int(found[1]) for found in map(pattern.match, self._work.ledger.present) if found})

    def write(self, step: int, lanczos: Lanczos, tasks: int) -> None:
        """Store the iteration's state. Its basis must be stored already."""
        store = self._work.store
        write_blob(store, f"{self.folder(step)}/projection", lanczos.blocks, lanczos.skew)
        write_document(store, checkpoint_key(self.folder(step)), Checkpoint(lanczos.state, tasks, lanczos.skew.shape))
        store.flush()
        self._work.ledger.present |= store.written

    def restore(self) -> tuple[Lanczos, int] | None:
        """Return the last complete checkpoint with its count of tasks, and delete the files of later steps."""
        later = self.begun()
        earlier = []
        found = None
        for index, step in reversed(list(enumerate(later))):
            if found := self._read(step):
                earlier, later = later[: index + 1], later[index + 1 :]
                break
        self._work.ledger.discard(*map(self.folder, later), *(temporary_folder(self.folder(step)) for step in earlier))
        return found

    def _read(self, step: int) -> tuple[Lanczos, int] | None:
        store = self._work.store
        folder = self.folder(step)
        if checkpoint_key(folder) not in self._work.ledger.present:
            return None
        try:
            checkpoint = read_document(store, checkpoint_key(folder), Checkpoint)
            state = checkpoint.state
            cells = len(state.places) * SLAB**2
            stored = read_blob(store, f"{folder}/projection", (cells + math.prod(checkpoint.skew_shape),), "float64")
        except DamagedError:
            return None
        if not all(self._is_stored(self._problem.stored(slab, state)) for slab in state.basis):
            return None
        blocks = stored[:cells].reshape(-1, SLAB, SLAB)
        skew = stored[cells:].reshape(checkpoint.skew_shape)
        return Lanczos(self._goal, state, blocks, skew), checkpoint.tasks

    def _is_stored(self, panel: Panel) -> bool:
        row_bytes = SLAB * np.dtype(panel.dtype).itemsize
        sizes = self._work.ledger.present
        return all(
            sizes.get(blob_key(panel.piece_path(start))) == (stop - start) * row_bytes + CHECKSUM_BYTES
            for start, stop in spans(panel.edges)
        )
