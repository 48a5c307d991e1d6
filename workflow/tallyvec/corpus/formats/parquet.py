"""Parquet: one column of strings, which may lie inside structs and lists."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from tallyvec.config import CorpusConfig
from tallyvec.corpus.decoding import BLOCK_BYTES
from tallyvec.corpus.formats.arrow_errors import reading_with
from tallyvec.corpus.formats.columns import ColumnReader, Route, find_route, in_blocks, is_categorical, stored
from tallyvec.corpus.formats.faults import Faults
from tallyvec.corpus.formats.parquet_batches import Batches, ListBatches
from tallyvec.corpus.formats.parquet_pages import BadPageError
from tallyvec.corpus.room import NoRoomError
from tallyvec.errors import import_extra


@contextlib.contextmanager
def _opened(file: IO[bytes], name: str) -> Iterator[Any]:
    arrow, parquet = (import_extra(module, "parquet", name) for module in ("pyarrow", "pyarrow.parquet"))
    with reading_with(arrow, name, "Parquet", BadPageError):
        yield parquet.ParquetFile(file, buffer_size=BLOCK_BYTES, pre_buffer=False, page_checksum_verification=True)


def row_group_sizes(file: IO[bytes], name: str) -> list[int]:
    with _opened(file, name) as table:
        return [table.metadata.row_group(group).total_byte_size for group in range(table.num_row_groups)]


def read_parquet(
    file: IO[bytes], settings: CorpusConfig, faults: Faults, room: int, groups: range | None = None
) -> Iterator[bytes]:
    """Raises NoRoomError before a page that would take more than `room` bytes to read."""
    with _opened(file, faults.name) as table:
        groups = range(table.num_row_groups) if groups is None else groups
        yield from in_blocks(_texts(file, table, groups, settings, replace(faults, unit="row"), room))


def _texts(
    file: IO[bytes], table: Any, groups: range, settings: CorpusConfig, faults: Faults, room: int
) -> Iterator[list[str]]:
    route = find_route(table.schema_arrow, settings, faults.name)
    pruned = replace(route, fields=(0,) * len(route.fields))  # each struct comes with only the field that is read
    reader = ColumnReader(pruned, settings, faults)
    _check_row_count(table.metadata)
    row = sum(table.metadata.row_group(group).num_rows for group in range(groups.start))
    try:
        for group in groups:
            for values in _read_group(file, table, group, route, settings, room):
                yield from reader.texts(values, row)
                row += len(values)
    except NoRoomError as error:
        error.place = f"{faults.name}, row {row + 1}"
        raise


def _check_row_count(metadata: Any) -> None:
    """The footer has no checksum, but it gives this number twice."""
    if sum(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)) != metadata.num_rows:
        raise BadPageError("its row groups do not add up to its rows")


def _read_group(
    file: IO[bytes], table: Any, group: int, route: Route, settings: CorpusConfig, room: int
) -> Iterator[Any]:
    """The row group's column, in small arrays."""
    about = table.metadata.row_group(group)
    leaf = _leaf_of(table, route)
    # This reads no row. It raises for damaged metadata, on which `about.column` would abort the process.
    next(table.reader.iter_batches(0, [group], [leaf], use_threads=False), None)
    column = about.column(leaf)
    schema = table.schema.column(leaf)
    is_in_lists = schema.max_repetition_level > 0
    if not is_in_lists and column.num_values != about.num_rows:
        raise BadPageError(f"a row group of {about.num_rows:,} rows has {column.num_values:,} texts")
    arrow_batches = None
    rows_read = 0
    plan = ListBatches if is_in_lists else Batches
    for rows in plan(file, column, schema, is_categorical(route.leaf), settings.max_record_size, room):
        if arrow_batches is None:
            arrow_batches = table.reader.iter_batches(rows, [group], [leaf], use_threads=False)
        table.reader.set_batch_size(rows)  # Arrow looks at it anew for each batch
        batch = next(arrow_batches, None)
        if batch is None or len(batch) != rows:
            raise BadPageError("a page has other rows than its header says")
        rows_read += rows
        yield batch.column(0)
    if rows_read != about.num_rows:
        raise BadPageError(f"a row group of {about.num_rows:,} rows has pages of {rows_read:,}")


def _leaf_of(table: Any, route: Route) -> int:
    """The number of the text's column among Parquet's own, where a nested field is several."""
    kinds = [field.type for field in table.schema_arrow]
    if sum(map(_leaves, kinds)) != len(table.schema):
        raise BadPageError("its two schemas have different columns")
    leaf = 0
    for index in route.fields:
        leaf += sum(map(_leaves, kinds[:index]))
        kind = stored(kinds[index])
        while kind.num_fields == 1 and hasattr(kind, "value_type"):  # a list
            kind = stored(kind.value_type)
        kinds = _children(kind)
    return leaf


def _children(kind: Any) -> list[Any]:
    return [kind.field(index).type for index in range(kind.num_fields)]


def _leaves(kind: Any) -> int:
    return sum(map(_leaves, _children(stored(kind)))) or 1
