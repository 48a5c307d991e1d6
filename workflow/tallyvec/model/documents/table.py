"""`Model.documents` returns a `DocumentTable`."""

import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import PathArgument, choose
from tallyvec.model.documents.rows import Document, column_names, row_type
from tallyvec.model.stored.corpus_files import is_fitted
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.documents import DocumentBlock, StoredDocuments
from tallyvec.model.stored.run import StoredRun

_OWN_COLUMNS = ("document", "file", "line", "record", "tokens")
PAGE_ROWS = 4096  # indexing reads this many, so that a loop over the positions reads each once
_TAKEN_AT_ONCE = 1 << 16


class DocumentTable(Sequence[Document]):
    """A document table is a sequence of `Document` rows, in the corpus's order. It reads them as they are needed.

    Attributes
    ----------
    columns : tuple of str
        The names of a row's values.

    Examples
    --------
    >>> documents = sliced.documents()
    >>> len(documents), documents.columns
    (8, ('document', 'file', 'line', 'record', 'tokens', 'party'))
    >>> documents[-1].party
    'office'
    """

    def __init__(
        self, run: StoredRun, chosen: DocumentSet | Array | None = None, extra: Mapping[str, Array] | None = None
    ) -> None:
        """List all documents, or the `chosen` set or ascending numbers. `extra` has more columns for those rows."""
        self._stored = StoredDocuments(run)
        self._chosen = chosen
        self._extra = extra or {}
        self._fields = list(self._stored.fields)
        self._has_files = not is_fitted(run)
        self._page: tuple[int, list[Document]] = (-1, [])
        self.columns = column_names([*_OWN_COLUMNS, *self._extra], self._fields)

    def __repr__(self) -> str:
        return f"<table of {len(self):,} documents with the columns {', '.join(self.columns)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # the run's folder may be temporary

    def __len__(self) -> int:
        if self._chosen is None:
            return self._stored.size
        return self._chosen.documents if isinstance(self._chosen, DocumentSet) else len(self._chosen)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | DocumentTable):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __iter__(self) -> Iterator[Document]:
        for columns in self.blocks():
            yield from self._rows(columns)

    @overload
    def __getitem__(self, key: int) -> Document: ...

    @overload
    def __getitem__(self, key: slice) -> list[Document]: ...

    def __getitem__(self, key: int | slice) -> Document | list[Document]:
        if isinstance(key, str):
            raise TypeError(f"a table is indexed by position. For a column, write [row[{key!r}] for row in table]")
        if isinstance(key, slice):
            positions = np.arange(*key.indices(len(self)))
            rows = self._take(np.sort(positions))
            return rows if (key.step or 1) > 0 else rows[::-1]
        if not -len(self) <= key < len(self):
            raise IndexError(f"there is no row {key} in a table of {len(self):,} documents")
        page, offset = divmod(operator.index(key) % len(self), PAGE_ROWS)
        held = self._page
        if held[0] != page:
            held = self._page = page, self[page * PAGE_ROWS : (page + 1) * PAGE_ROWS]
        return held[1][offset]

    def blocks(self) -> Iterator[dict[str, list[Any]]]:
        """Yield the table in blocks of rows, each as a list of values for every column. This is quicker than rows.

        Examples
        --------
        >>> sum(sum(block["tokens"]) for block in sliced.documents().blocks())
        40
        """
        chosen = self._chosen
        if isinstance(chosen, np.ndarray):
            pieces = (chosen[start : start + _TAKEN_AT_ONCE] for start in range(0, len(chosen), _TAKEN_AT_ONCE))
            found: Iterator[DocumentBlock] = (self._stored.take(each, self._fields, places=True) for each in pieces)
        else:
            found = self._stored.blocks(self._fields, chosen, places=True)
        first = 0
        for block in found:
            yield self._columns(block, slice(first, first + len(block.numbers)))
            first += len(block.numbers)

    def export(self, path: PathArgument, format: str | None = None, *, overwrite: bool = False) -> list[str]:
        """Write the table to a local `path`, a block at a time, and return the file's name in a list.

        Parameters
        ----------
        format
            "csv", which opens in Excel, or "parquet", which keeps the fields' types. By default it is "parquet" if
            that is the file's suffix.
        overwrite
            Replace a file even if tallyvec did not write it.

        Examples
        --------
        >>> sliced.documents().export("documents.csv")
        ['documents.csv']
        """
        from tallyvec.model.documents.parquet import write_parquet
        from tallyvec.model.export.files import creating, write_csv
        from tallyvec.model.export.formats import stem_and_suffix

        name = os.fspath(path)
        format = choose("format (for documents)", format or stem_and_suffix(name)[1] or "csv", ("csv", "parquet"))
        with creating(name, overwrite) as file:
            if format == "csv":
                write_csv(file, self.columns, self)
            else:
                write_parquet(file, self.columns, self.blocks)
        return [name]

    def _take(self, positions: Array) -> list[Document]:
        """Read the rows at some ascending positions."""
        if not len(positions):
            return []
        numbers = positions
        if self._chosen is not None:
            numbers = self._chosen.at(positions) if isinstance(self._chosen, DocumentSet) else self._chosen[positions]
        return list(self._rows(self._columns(self._stored.take(numbers, self._fields, places=True), positions)))

    def _rows(self, columns: Mapping[str, list[Any]]) -> Iterator[Document]:
        return map(row_type(self.columns), zip(*columns.values(), strict=True))

    def _columns(self, block: DocumentBlock, positions: Array | slice) -> dict[str, list[Any]]:
        assert block.files is not None and block.lines is not None
        sources: Sequence[Any] = block.files.values
        files = _decoded(block.files.codes, [source.name if self._has_files else None for source in sources])
        is_line = np.array([self._has_files and source.unit == "line" for source in sources])[block.files.codes]
        places = block.lines.astype(object)
        lines, records = np.where(is_line, places, None), np.where(is_line, None, places)  # type: ignore[call-overload]
        own = [block.numbers.tolist(), files, lines.tolist(), records.tolist(), block.tokens.tolist()]
        extra = [values[positions].tolist() for values in self._extra.values()]
        fields = [_decoded(block.fields[name].codes, block.fields[name].values) for name in self._fields]
        return dict(zip(self.columns, own + extra + fields, strict=True))


def _decoded(codes: Array, values: Sequence[Any]) -> list[Any]:
    return list(map([*values, None].__getitem__, codes.tolist()))  # a missing value has the code -1
