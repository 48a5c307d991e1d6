"""This module reads Parquet. It decodes only the text's column and those of the fields that were asked for."""

import contextlib
import re
from collections.abc import Iterator
from typing import IO, Any

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.decoding import BLOCK_BYTES
from tallyvec.corpus.formats.batches import Batch, Format
from tallyvec.corpus.formats.columnar.columns import merged, text_batches, using_pyarrow
from tallyvec.corpus.formats.columnar.parquet_memory import ChunkMemory, batch_sizes
from tallyvec.corpus.formats.columnar.parquet_pages import ChunkPages
from tallyvec.corpus.formats.columnar.schema import find_columns, is_categorical, leaf_names
from tallyvec.corpus.formats.context import DamagedFileError, ReadContext
from tallyvec.errors import ReaderMemoryError

_SIGNATURE = re.compile(rb"PAR1[\x00-\x08\x15]")  # text would not have the last byte


def read_parquet(stream: Stream, context: ReadContext) -> Iterator[Batch]:
    with stream.random_access() as file:
        yield from read_row_groups(file, context)


def read_row_groups(file: IO[bytes], context: ReadContext, groups: range | None = None) -> Iterator[Batch]:
    """Yield the texts of some row groups, or of all. Refuse a page that does not fit in memory before decoding it."""
    with _opened(file, context.name) as parquet:
        yield from merged(_read(file, parquet, range(parquet.num_row_groups) if groups is None else groups, context))


def row_group_sizes(file: IO[bytes], name: str) -> list[int]:
    """Return the uncompressed bytes of each row group."""
    with _opened(file, name) as parquet:
        return [parquet.metadata.row_group(group).total_byte_size for group in range(parquet.num_row_groups)]


@contextlib.contextmanager
def _opened(file: IO[bytes], name: str) -> Iterator[Any]:
    with using_pyarrow(name, "Parquet"):
        import pyarrow.parquet as pq

        yield pq.ParquetFile(
            file,
            buffer_size=BLOCK_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # nanoseconds, the default, wrap around outside 1677 to 2262
        )


def _read(file: IO[bytes], parquet: Any, groups: range, context: ReadContext) -> Iterator[Batch]:
    paths = find_columns(parquet.schema_arrow, context)
    leaves = list(leaf_names(parquet.schema_arrow))
    group_rows = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
    if len(leaves) != len(parquet.schema) or sum(group_rows) != parquet.metadata.num_rows:
        raise DamagedFileError("its footer contradicts itself")  # the footer has no checksum
    columns = {leaves.index(path.names): is_categorical(path.kind) for path in paths}
    rows_before = sum(group_rows[: groups.start])
    for group in groups:
        end = rows_before + group_rows[group]
        try:
            for table in _record_batches(file, parquet, group, columns, context):
                yield from text_batches(table, paths, rows_before, context)
                rows_before += len(table)
        except ReaderMemoryError as error:
            error.place = f"{context.name}, row {rows_before + 1}"
            raise
        if rows_before != end:
            raise DamagedFileError("a row group has another number of rows than the footer says")


def _record_batches(
    file: IO[bytes], parquet: Any, group: int, columns: dict[int, bool], context: ReadContext
) -> Iterator[Any]:
    """Decode a row group in batches that fit in memory. `columns` tells which of those to read are categorical."""
    # ParquetFile.iter_batches keeps one batch size for a whole row group, while the reader under it can change size.
    reader = parquet.reader
    # This decodes no row. It raises for damaged metadata, on which `column` below would abort the process.
    next(reader.iter_batches(0, [group], list(columns), use_threads=False), None)
    metadata = parquet.metadata.row_group(group)
    chunks = [
        ChunkMemory(ChunkPages(file, metadata.column(column), parquet.schema.column(column)), is_categorical)
        for column, is_categorical in columns.items()
    ]
    tables = None
    for rows in batch_sizes(chunks, context):
        tables = tables or reader.iter_batches(rows, [group], list(columns), use_threads=False)
        reader.set_batch_size(rows)
        if (table := next(tables, None)) is None or len(table) != rows:
            raise DamagedFileError("a page has another number of rows than its header says")
        yield table


PARQUET = Format(
    "parquet", read_parquet, ("parquet", "pq"), takes="file", has_types=True, signature=_SIGNATURE, unit="row"
)
