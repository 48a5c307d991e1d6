"""The rows that a search passes over: from the store, or from memory once that pays."""

import logging
import math
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.search.cosine import Block, measured
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.sizes import format_size

HELD_SHARE = 0.5  # of the memory that there is; the rest is left to the program that asks

logger = logging.getLogger(__name__)


class Rows(Protocol):
    """A matrix with a row a word."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def take(self, rows: Sequence[int]) -> Array:
        """Some rows, as a new dense array."""

    def blocks(self, stop: int) -> Iterable[Block]:
        """The rows in order, at least as far as `stop`. A list, if they are in memory."""


class DenseRows:
    """Streamed until as much has been read as loading costs, so a single query loads nothing. Then held, if they fit.

    They are held in the blocks in which they are streamed, so the products are the same to the bit.
    """

    def __init__(self, view: DenseView, memory: int | None) -> None:
        self.shape = view.shape
        self.dtype: np.dtype[Any] = view.dtype
        self._view = view
        self._memory = memory
        self._held: list[Block] = []
        self._rows_read = 0

    def take(self, rows: Sequence[int]) -> Array:
        size = self._view.block_rows
        if rows and (held := self._in_memory()):
            return np.array([held[row // size].rows[row % size] for row in rows])
        self._rows_read += size * len({row // size for row in rows})
        return self._view[rows[0]][None].copy() if len(rows) == 1 else self._view[np.array(rows, np.int64)]

    def blocks(self, stop: int) -> Iterable[Block]:
        if held := self._in_memory():
            return held
        self._rows_read += stop
        return measured(self._view.blocks(stop))

    def _in_memory(self) -> list[Block]:
        if not self._held and self._rows_read >= len(self._view):
            self._rows_read = 0  # if they do not fit now, ask again after another pass
            if self._fit():
                self._held = list(measured(self._view.blocks()))
        return self._held

    def _fit(self) -> bool:
        from tallyvec.engine.machine import available_memory

        words, dims = self.shape
        size = words * (dims + 1) * self.dtype.itemsize  # with each row's length
        room = HELD_SHARE * min(available_memory(), self._memory or math.inf)
        choice = "held" if size <= room else "streamed"
        logger.info("The vectors are %s: they take %s, and may take %s", choice, format_size(size), format_size(room))
        return size <= room


class SparseRows:
    """Always streamed: the matrix may be many times the size of the vectors."""

    def __init__(self, view: SparseView, vocabulary: Vocabulary) -> None:
        self.shape: tuple[int, ...] = view.shape
        self.dtype: np.dtype[Any] = view.dtype
        self._view = view
        self._vocabulary = vocabulary

    def take(self, rows: Sequence[int]) -> Array:
        return np.array([self._view.row(self._vocabulary[row]) for row in rows]).reshape(len(rows), self.shape[1])

    def blocks(self, stop: int) -> Iterable[Block]:
        return measured(self._view.blocks())
