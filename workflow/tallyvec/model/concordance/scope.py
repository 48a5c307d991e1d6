"""`Scope` ties positions in the stored text to their documents: to a slice or a group, and to their fields."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.groups.sides import SideArgument, side_of
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.model.stored.text import StoredText
from tallyvec.stages.tokenize.origins import Origins

_PARTS_CACHED = 3

Segments = Callable[[Array], Array]  # counts the document boundaries before each of some positions in a part


class Scope:
    """A scope is the whole corpus, or the slice or group that a search of the text keeps to."""

    def __init__(self, run: StoredRun, text: StoredText, slice: SideArgument | None) -> None:
        self._text = text
        self.side = None if slice is None else side_of(run, slice)
        self._documents = StoredDocuments(run)
        self.documents_of = functools.lru_cache(_PARTS_CACHED)(self._read_documents)

    @functools.cached_property
    def fields(self) -> list[str]:
        return list(self._documents.fields)

    def within(self, positions: Array, part: int, segments: Segments, origins: Callable[[], Origins]) -> Array:
        """Return those of some positions in a part that are in the scope."""
        if self.side is None or not len(positions):
            return positions
        if isinstance(self.side, StoredSlice):  # its rule also holds in a folder that has no list of documents
            own = origins()
            passages = np.searchsorted(own.stops, positions, side="right")
            return positions[self._text.slices_of(own)[passages] == self.side.number]
        return positions[self.side.members.contains(self.documents_of(part)[segments(positions)])]

    def values(self, positions: Array, part: int, segments: Segments) -> list[tuple[Any, ...]]:
        """Return the fields of each position's document."""
        if not self.fields:
            return [()] * len(positions)
        numbers, places = np.unique(self.documents_of(part)[segments(positions)], return_inverse=True)
        columns = self._documents.take(numbers, self.fields).fields.values()
        values = ([None if code < 0 else each.values[code] for code in each.codes[places].tolist()] for each in columns)
        return list(zip(*values, strict=True))

    def _read_documents(self, part: int) -> Array:
        """Return the document of each segment of a part."""
        documents = self._documents.of_part(part).copy()
        if documents[0] < 0 and self._text.parts[part].starts_open:  # a phrase took these tokens into an earlier part
            documents[0] = self._read_documents(part - 1)[-1]
        return documents
