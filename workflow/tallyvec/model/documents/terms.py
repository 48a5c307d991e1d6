"""`Model.document_terms` returns a `DocumentTerms`.

Neither the stored tokens nor the stored windows are in the documents' order. So one pass deals their counts into a
temporary file for each block of rows, and each block is then sorted in memory.
"""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tallyvec.errors import StorageError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import PathArgument, choose
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.text import BOUNDARY, StoredText
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.model.temporary import TemporaryFolder

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Counts = tuple[Array, Array, Array]  # words, documents and counts; a pair may come again, and its counts then add up

BLOCK_TOKENS = 1 << 20  # a block has about this many, and one document more
_CELL = np.dtype([("row", "<i4"), ("word", "<i4"), ("count", "<i8")])  # the row is counted within its block


class DocumentTerms:
    """A document-term matrix counts each word of `Model.words` in each document, in the order of `Model.documents`.

    Its first use takes a pass over the corpus, and 16 bytes a cell in the temporary folder for as long as it is kept.

    Attributes
    ----------
    shape : tuple of int
        The numbers of documents and of words.

    Examples
    --------
    >>> model.document_terms()
    <sparse matrix of 6 documents by 12 words>
    """

    dtype = np.dtype(np.int64)

    def __init__(self, run: StoredRun, members: DocumentSet | None = None) -> None:
        self._run = run.whole
        self._documents = StoredDocuments(run)
        self._members = self._documents.all() if members is None else members
        self.shape = (self._members.documents, run.vocabulary_size)

    def __repr__(self) -> str:
        return f"<sparse matrix of {self.shape[0]:,} documents by {self.shape[1]:,} words>"

    def __reduce__(self) -> tuple[Any, ...]:
        matrix = self.to_scipy()  # the run's folder may be temporary
        return type(matrix), (matrix,)

    @cached_property
    def nnz(self) -> int:
        """Return the number of cells that are not zero.

        Examples
        --------
        >>> model.document_terms().nnz
        24
        """
        return sum(rows.nnz for _, rows in self.blocks())

    def blocks(self) -> Iterator[tuple[int, "csr_array"]]:
        """Yield the rows in blocks of type `scipy.sparse.csr_array`, each with the number of its first row.

        Examples
        --------
        >>> sum(int(rows.sum()) for first, rows in model.document_terms().blocks())
        28
        """
        from scipy.sparse import csr_array

        edges = self._edges.tolist()
        for number, first in enumerate(edges[:-1]):
            path = Path(self._folder.path, str(number))
            cells = np.fromfile(path, _CELL)
            shape = (edges[number + 1] - first, self.shape[1])
            yield first, csr_array((cells["count"], (cells["row"], cells["word"])), shape=shape)

    def to_scipy(self) -> "csr_array":
        """Load the whole matrix as a `scipy.sparse.csr_array`.

        Examples
        --------
        >>> model.words[:3], model.document_terms().to_scipy()[:3, :3].toarray().tolist()
        (['the', 'cat', 'chases'], [[1, 1, 0], [1, 0, 0], [2, 1, 1]])
        """
        from scipy.sparse import vstack

        return vstack([rows for _, rows in self.blocks()], format="csr")

    def export(self, path: PathArgument, format: str | None = None, *, overwrite: bool = False) -> list[str]:
        """Write the matrix to a local `path`, a block at a time, with its words beside it. Return the files' names.

        Parameters
        ----------
        format
            "npz" for SciPy's `load_npz`, or "mtx" for Matrix Market, which R's `Matrix::readMM` reads. By default it
            is the file's suffix.
        overwrite
            Replace a file even if tallyvec did not write it.

        Examples
        --------
        >>> model.document_terms().export("terms.mtx")
        ['terms.mtx', 'terms.words.txt']
        """
        from tallyvec.model.export import formats
        from tallyvec.model.export.files import creating_all

        name = os.fspath(path)
        writers = {"npz": formats.write_npz, "mtx": formats.write_matrix_market}
        write = writers[choose("format (for document terms)", format or formats.stem_and_suffix(name)[1], writers)]
        words = self._run.vocabulary.lines()
        names = [name, formats.word_list_name(words, name)]
        with creating_all(names, overwrite) as (matrix_file, words_file):
            write(matrix_file, self)
            words_file.write(words)
        return names

    @cached_property
    def _edges(self) -> Array:
        """Return the first row of each block, and then the number of rows."""
        edges, rows, tokens, last = [], 0, 0, -1
        for _, lengths in self._documents.lengths(self._members):
            if len(lengths):
                blocks = (tokens + np.cumsum(lengths) - lengths) // BLOCK_TOKENS
                edges.append(rows + np.flatnonzero(np.diff(blocks, prepend=last)))
                rows, tokens, last = rows + len(lengths), tokens + int(lengths.sum()), int(blocks[-1])
        return np.concatenate([*edges, [rows]])

    @cached_property
    def _folder(self) -> TemporaryFolder:
        """Return a folder with a file of cells for each block."""
        if self._run.has_documents:  # the windows outlast `clean`, and the tokens do not
            counts = StoredUsages(self._run).occurrences(None, [self._members])
        else:
            counts = _counts_in_tokens(self._run, self._documents, self._members)
        folder = TemporaryFolder()
        for number in range(len(self._edges) - 1):
            _append(folder, number, np.empty(0, _CELL))
        for words, documents, values in _in_large_batches(counts):
            rows = self._members.ranks(documents)
            blocks = np.searchsorted(self._edges, rows, "right") - 1
            cells = np.rec.fromarrays([rows - self._edges[blocks], words, values], dtype=_CELL)
            order = np.argsort(blocks, kind="stable")
            for own in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
                _append(folder, int(blocks[own[0]]), cells[own])
        return folder


def _append(folder: TemporaryFolder, block: int, cells: Array) -> None:
    try:
        with Path(folder.path, str(block)).open("ab") as file:
            file.write(cells.tobytes())
    except OSError as error:
        raise StorageError(f"Cannot write in {folder.path}: {error.strerror}. Set TMPDIR to another folder.") from None


def _in_large_batches(counts: Iterable[Counts]) -> Iterator[Iterable[Array]]:
    """Join small batches, since each batch may write to every block's file."""
    held: list[Counts] = []
    size = 0
    for batch in counts:
        held.append(batch)
        size += len(batch[0])
        if size >= BLOCK_TOKENS // 2:
            yield map(np.concatenate, zip(*held, strict=True))
            held, size = [], 0
    if size:
        yield map(np.concatenate, zip(*held, strict=True))


def _counts_in_tokens(run: StoredRun, documents: StoredDocuments, members: DocumentSet) -> Iterator[Counts]:
    from tallyvec.stages.count.stage import IdReader

    reader = IdReader(run.store, run.record.folder("vocab").data, "delete")
    for number, part in enumerate(StoredText(run).parts):
        document_of = documents.of_part(number)
        ids, word_of = reader.untranslated(part)
        segment = 0
        for start in range(0, len(ids), BLOCK_TOKENS // 2):
            piece = ids[start : start + BLOCK_TOKENS // 2]
            segments = segment + np.cumsum(piece == BOUNDARY)
            segment = int(segments[-1])
            words = word_of[piece]
            is_kept = words >= 0
            keys = document_of[segments[is_kept]] * reader.words + words[is_kept]
            keys, counts = np.unique(keys, return_counts=True)
            numbers, words = np.divmod(keys, reader.words)
            is_member = members.contains(numbers)
            yield words[is_member], numbers[is_member], counts[is_member]
