"""Parquet: one column of strings, which may lie inside structs and lists, and one of labels if slices need it."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import BLOCK_BYTES
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.columnar.arrays import is_categorical, stored
from tallyvec.corpus.formats.columnar.arrow_errors import reading_with
from tallyvec.corpus.formats.columnar.column_labels import LabelReader, LabelRoute, find_label_route
from tallyvec.corpus.formats.columnar.columns import ColumnReader, Route, Texts, find_route, in_blocks
from tallyvec.corpus.formats.columnar.parquet_batches import Batches, ListBatches
from tallyvec.corpus.formats.columnar.parquet_pages import BadPageError
from tallyvec.corpus.memory_limit import NoRoomError
from tallyvec.errors import import_extra
from tallyvec.sizes import MB

_LABEL_SLACK = 4 * MB  # beyond what the labels' pages need, so that many rows are decoded at once


@contextlib.contextmanager
def _opened(file: IO[bytes], name: str) -> Iterator[Any]:
    arrow, _ = (import_extra(module, "parquet", name) for module in ("pyarrow", "pyarrow.parquet"))
    with reading_with(arrow, name, "Parquet", BadPageError):
        yield _table(file)


def _table(file: IO[bytes], metadata: Any = None) -> Any:
    import pyarrow.parquet as pq

    return pq.ParquetFile(
        file,
        metadata=metadata,
        buffer_size=BLOCK_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # nanoseconds, the default, wrap around outside 1677 to 2262
    )


def row_group_sizes(file: IO[bytes], name: str) -> list[int]:
    with _opened(file, name) as table:
        return [table.metadata.row_group(group).total_byte_size for group in range(table.num_row_groups)]


def read_parquet(
    file: IO[bytes], settings: CorpusConfig, faults: Faults, room: int, groups: range | None = None
) -> Iterator[bytes]:
    """Raises NoRoomError before a page that would take more than `room` bytes to read."""
    with _opened(file, faults.name) as table:
        groups = range(table.num_row_groups) if groups is None else groups
        faults = replace(faults, unit="row")
        yield from in_blocks(_texts(file, table, groups, settings, faults, room), faults)


def _texts(
    file: IO[bytes], table: Any, groups: range, settings: CorpusConfig, faults: Faults, room: int
) -> Iterator[Texts]:
    route = find_route(table.schema_arrow, settings, faults.name)
    label = find_label_route(table.schema_arrow, route, faults)
    text_column = _Column(file, table, route, settings)
    # With a reader of its own, since a reader has one batch size.
    label_column = label and _Column(file, _table(file, table.metadata), label, settings)
    pruned = replace(route, fields=text_column.fields)
    _check_row_count(table.metadata)
    row = sum(table.metadata.row_group(group).num_rows for group in range(groups.start))
    for group in groups:
        reader = ColumnReader(pruned, settings, faults, row, label.depth if label else 0)
        label_room = 0
        try:
            label_room = label_column.least_room(group, room) if label_column else 0
            texts = itertools.chain.from_iterable(map(reader.texts, text_column.arrays(group, room - label_room)))
            if label_column:
                labels = LabelReader(label_column.arrays(group, label_room), label_column.fields[1:], settings, faults)
                yield from labels.labelled(texts)
            else:
                yield from texts
        except NoRoomError as error:
            error.need += label_room
            error.place = f"{faults.name}, row {reader.rows_before + 1}"
            raise
        row = reader.rows_before


def _check_row_count(metadata: Any) -> None:
    """The footer has no checksum, but it gives this number twice."""
    if sum(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)) != metadata.num_rows:
        raise BadPageError("its row groups do not add up to its rows")


@dataclass(frozen=True)
class _Column:
    file: IO[bytes]
    table: Any
    route: Route | LabelRoute
    settings: CorpusConfig

    @property
    def fields(self) -> tuple[int, ...]:
        """The way through its arrays, where each struct comes with only the field that is read."""
        return (0,) * len(self.route.fields)

    def least_room(self, group: int, most: int) -> int:
        """In which the row group's column is read at a good pace. No row is decoded to find it."""
        room = _LABEL_SLACK
        while True:
            try:
                sum(self._plan(group, room))
            except NoRoomError as error:
                room = max(room, error.need) + _LABEL_SLACK
                error.need = room + _LABEL_SLACK  # the texts need some too
                if error.need > most:
                    raise
            else:
                return room

    def arrays(self, group: int, room: int) -> Iterator[Any]:
        """The row group's column, in small arrays."""
        reader = self.table.reader
        group_rows = self.table.metadata.row_group(group).num_rows
        arrow_batches = None
        rows_read = 0
        for rows in self._plan(group, room):
            if arrow_batches is None:
                arrow_batches = reader.iter_batches(rows, [group], [self._leaf], use_threads=False)
            reader.set_batch_size(rows)  # Arrow looks at it anew for each batch
            batch = next(arrow_batches, None)
            if batch is None or len(batch) != rows:
                raise BadPageError("a page has other rows than its header says")
            rows_read += rows
            yield batch.column(0)
        if rows_read != group_rows:
            raise BadPageError(f"a row group of {group_rows:,} rows has pages of {rows_read:,}")

    def _plan(self, group: int, room: int) -> Batches:
        about = self.table.metadata.row_group(group)
        # This reads no row. It raises for damaged metadata, on which `about.column` would abort the process.
        next(self.table.reader.iter_batches(0, [group], [self._leaf], use_threads=False), None)
        column = about.column(self._leaf)
        schema = self.table.schema.column(self._leaf)
        is_in_lists = schema.max_repetition_level > 0
        if not is_in_lists and column.num_values != about.num_rows:
            raise BadPageError(f"a row group of {about.num_rows:,} rows has {column.num_values:,} texts")
        plan = ListBatches if is_in_lists else Batches
        return plan(self.file, column, schema, is_categorical(self.route.leaf), self.settings.max_record_size, room)

    @cached_property
    def _leaf(self) -> int:
        return _leaf_of(self.table, self.route.fields)


def _leaf_of(table: Any, fields: Sequence[int]) -> int:
    """The number of a column among Parquet's own, where a nested field is several."""
    kinds = [field.type for field in table.schema_arrow]
    if sum(map(_leaves, kinds)) != len(table.schema):
        raise BadPageError("its two schemas have different columns")
    leaf = 0
    for index in fields:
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
