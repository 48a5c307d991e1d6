"""`Model.usages` returns a `Usages`."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from tallyvec.errors import StorageError
from tallyvec.kernels.arrays import Array
from tallyvec.model.documents.rows import Document
from tallyvec.model.documents.table import DocumentTable
from tallyvec.model.stored.usages import PIECE_DOCUMENTS
from tallyvec.model.usages.reader import WordReader
from tallyvec.sizes import MB

MOST_LOADED_BYTES = 64 * MB  # larger vectors are mapped from a temporary file


class Usages:
    """These are a word's usages: its mean context vector in each document that has it, in the corpus's order.

    `len` and iteration are over `documents`.

    Attributes
    ----------
    word : str
        The word, as the vocabulary spells it.
    documents : DocumentTable
        A row for each usage, as from `Model.documents`, with the word's "count" in that document.

    Examples
    --------
    >>> usages = sliced.usages("mouse")
    >>> len(usages), [row.party for row in usages.documents]
    (6, ['farm', 'farm', 'farm', 'office', 'office', 'office'])
    """

    def __init__(self, reader: WordReader) -> None:
        self._reader = reader
        self._place = reader.place
        self.word = reader.word
        numbers, counts = np.hstack([np.zeros((2, 0), np.int64), *map(np.array, reader.occurrences())])
        self.documents = DocumentTable(reader.run, numbers, extra={"count": counts})

    def __repr__(self) -> str:
        return f"<usages of {self.word!r} in {len(self):,} documents{self._place}>"

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"vectors": np.asarray(self.vectors)}
        del state["_reader"]  # the run's folder may be temporary
        return state

    def __iter__(self) -> Iterator[Document]:
        return iter(self.documents)

    def __len__(self) -> int:
        return len(self.documents)

    @cached_property
    def vectors(self) -> Array:
        """Return a float32 array with a row for each of `documents`. A large one is mapped from a temporary file.

        Examples
        --------
        >>> sliced.usages("mouse").vectors.shape
        (6, 4)
        """
        shape = len(self), self._reader.dims
        if shape[0] * shape[1] * np.dtype(np.float32).itemsize <= MOST_LOADED_BYTES:
            vectors = np.empty(shape, np.float32)
            for first, rows in self.blocks():
                vectors[first : first + len(rows)] = rows
            return vectors
        try:
            with tempfile.TemporaryFile() as file:  # the mapping keeps its content after it is closed
                file.writelines(rows.data for _, rows in self.blocks())
                file.flush()
                return np.memmap(file, np.float32, "r+", shape=shape)
        except OSError as error:
            raise StorageError(
                f"The usages of {self.word!r} cannot be written to a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with more space, or read them with `blocks`."
            ) from None

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield the rows of `vectors` in blocks, each with the number of its first row, without loading them all.

        Examples
        --------
        >>> [(first, rows.shape) for first, rows in sliced.usages("mouse").blocks()]
        [(0, (6, 4))]
        """
        if "vectors" in vars(self):
            yield from ((at, self.vectors[at : at + PIECE_DOCUMENTS]) for at in range(0, len(self), PIECE_DOCUMENTS))
            return
        first = 0
        for piece in self._reader.usages():
            yield first, piece.vectors
            first += len(piece.vectors)
