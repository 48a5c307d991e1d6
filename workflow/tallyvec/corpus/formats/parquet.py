"""Parquet: one column of strings, each a document."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from tallyvec.config import CorpusConfig
from tallyvec.corpus.decoding import BLOCK_BYTES, first_invalid
from tallyvec.corpus.formats.faults import Faults
from tallyvec.corpus.formats.fields import BadRecordError, find_field, too_large
from tallyvec.corpus.formats.parquet_batches import Batches
from tallyvec.corpus.formats.parquet_pages import BadPageError
from tallyvec.corpus.formats.text import documents
from tallyvec.corpus.room import NoRoomError
from tallyvec.errors import InputError, import_extra

_SLICE_BYTES = 2 * BLOCK_BYTES  # the most that becomes Python strings at once, but for a single row


@contextlib.contextmanager
def _opened(file: IO[bytes], name: str) -> Iterator[Any]:
    arrow, parquet = (import_extra(module, "parquet", name) for module in ("pyarrow", "pyarrow.parquet"))
    try:
        yield parquet.ParquetFile(file, buffer_size=BLOCK_BYTES, pre_buffer=False, page_checksum_verification=True)
    except (arrow.ArrowException, OSError, UnicodeDecodeError, BadPageError) as error:
        if isinstance(error, ConnectionError | MemoryError) or getattr(error, "errno", None):
            raise
        raise InputError(
            f"{name} is truncated, damaged or not Parquet ({error}). Fetch it again, or check corpus.format."
        ) from None
    finally:
        arrow.default_memory_pool().release_unused()


def row_group_sizes(file: IO[bytes], name: str) -> list[int]:
    with _opened(file, name) as table:
        return [table.metadata.row_group(group).total_byte_size for group in range(table.num_row_groups)]


def read_parquet(
    file: IO[bytes], settings: CorpusConfig, faults: Faults, room: int, groups: range | None = None
) -> Iterator[bytes]:
    """Raises NoRoomError before a page that would take more than `room` bytes to read."""
    with _opened(file, faults.name) as table:
        faults = replace(faults, unit="row")
        field = _text_field(table.schema_arrow, settings, faults.name)
        groups = range(table.num_row_groups) if groups is None else groups
        _check_row_count(table.metadata)
        row = sum(table.metadata.row_group(group).num_rows for group in range(groups.start))
        texts: list[str] = []
        size = 0
        try:
            for group in groups:
                for values in _read_group(file, table, group, field, settings, room):
                    texts += _texts(values, row, settings, faults)
                    row += len(values)
                    size += values.nbytes
                    if size > BLOCK_BYTES:
                        yield documents(texts)
                        texts = []
                        size = 0
        except NoRoomError as error:
            error.place = f"{faults.name}, row {row + 1}"
            raise
        yield documents(texts)


def _check_row_count(metadata: Any) -> None:
    """The footer has no checksum, but it gives this number twice."""
    if sum(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)) != metadata.num_rows:
        raise BadPageError("its row groups do not add up to its rows")


def _read_group(
    file: IO[bytes], table: Any, group: int, field: Any, settings: CorpusConfig, room: int
) -> Iterator[Any]:
    """The row group's texts, in small arrays."""
    about = table.metadata.row_group(group)
    leaf = _leaf_of(table.schema, field.name)
    # This reads no row. It raises for damaged metadata, on which `about.column` would abort the process.
    next(table.reader.iter_batches(0, [group], [leaf], use_threads=False), None)
    column = about.column(leaf)
    if column.num_values != about.num_rows:
        raise BadPageError(f"a row group of {about.num_rows:,} rows has {column.num_values:,} texts")
    arrow_batches = None
    for rows in Batches(file, column, field, settings.max_record_size, room):
        if arrow_batches is None:
            arrow_batches = table.reader.iter_batches(rows, [group], [leaf], use_threads=False)
        table.reader.set_batch_size(rows)  # Arrow looks at it anew for each batch
        batch = next(arrow_batches, None)
        if batch is None or len(batch) != rows:
            raise BadPageError("a page has other rows than its header says")
        values = batch.column(0)
        is_categorical = str(values.type).startswith("dictionary")
        yield from _slices(values.dictionary_decode() if is_categorical else values)


def _leaf_of(schema: Any, name: str) -> int:
    """The number of a flat column among Parquet's own, where a nested field is several."""
    for leaf, column in enumerate(schema):
        if column.name == column.path == name:
            return leaf
    raise BadPageError(f"it has no data for the column {name!r}")


def _slices(values: Any) -> Iterator[Any]:
    if len(values) == 1 or values.nbytes <= _SLICE_BYTES:
        yield values
        return
    middle = len(values) // 2
    yield from _slices(values[:middle])
    yield from _slices(values[middle:])


def _text_field(schema: Any, settings: CorpusConfig, name: str) -> Any:
    try:
        field = schema.field(find_field(schema.names, settings.text_field))
    except BadRecordError as bad:
        cause, remedy = bad.args
        raise InputError(f"{name}: {cause}. {remedy}.") from None
    kind = field.type.value_type if str(field.type).startswith("dictionary") else field.type
    if str(kind).removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        raise InputError(f"{name}: the column {field.name!r} holds {kind}, not text. Check corpus.text_field.")
    return field


def _texts(values: Any, rows_before: int, settings: CorpusConfig, faults: Faults) -> list[str]:
    if "string" in str(values.type) and values.nbytes <= settings.max_record_size:
        with contextlib.suppress(UnicodeDecodeError):
            return [text for text in values.to_pylist() if text]
    texts = []
    for row, value in enumerate(values.cast("large_binary"), rows_before + 1):
        if value.is_valid and value.as_buffer().size > settings.max_record_size:
            faults.bad_record(row, *too_large(settings).args)
        elif first_invalid(data := value.as_py() or b"") is not None:
            faults.bad_record(row, "the bytes are not valid UTF-8")
        elif data:
            texts.append(data.decode())
    return texts
