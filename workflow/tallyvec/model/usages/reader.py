"""`WordReader` reads one word's documents and usages, without a pass over the corpus where the windows are stored."""

from collections.abc import Iterator

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.groups.sides import SideArgument, side_of
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.usages import PIECE_DOCUMENTS, StoredUsages, WordUsages


class WordReader:
    """A reader serves one word, in the whole corpus or in a slice or group."""

    def __init__(self, run: StoredRun, word: str, slice: "SideArgument | None") -> None:
        self.run = run
        self._row = run.vocabulary.index(word)
        self.word = run.vocabulary[self._row]
        run.vocabulary.warn_if_different(word, self.word)
        side = None if slice is None else side_of(run, slice)
        self.members = side.members if side else None
        self.place = f" of {side.description}" if side else ""
        self.dims = run.vectors.shape[1]
        self._sets = [side.members] if side else None

    def occurrences(self) -> Iterator[tuple[Array, Array]]:
        """Yield the numbers of the documents that have the word, and its count in each.

        The pieces have a fixed size, so that sums over them do not depend on how the run was divided into tasks.
        """
        pending = np.zeros((2, 0), np.int64)
        for _, *found in StoredUsages(self.run).occurrences(np.array([self._row]), self._sets):
            pending = np.hstack([pending, found])
            while pending.shape[1] >= PIECE_DOCUMENTS:
                yield pending[0, :PIECE_DOCUMENTS], pending[1, :PIECE_DOCUMENTS]
                pending = pending[:, PIECE_DOCUMENTS:]
        if pending.size:
            yield pending[0], pending[1]

    def usages(self) -> Iterator[WordUsages]:
        return StoredUsages(self.run).scan(np.array([self._row]), self._sets)
