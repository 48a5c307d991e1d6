"""Parquet: one column of strings, each a document."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from tallyvec.config import CorpusConfig
from tallyvec.corpus.decoding import BLOCK_BYTES
from tallyvec.corpus.faults import Faults
from tallyvec.corpus.fields import BadRecordError, find_field, too_large
from tallyvec.corpus.text import documents, first_invalid
from tallyvec.errors import InputError, import_extra

_BATCH_ROWS = 256


@contextlib.contextmanager
def _opened(file: IO[bytes], name: str) -> Iterator[Any]:
    arrow, parquet = (import_extra(module, "parquet", name) for module in ("pyarrow", "pyarrow.parquet"))
    try:
        yield parquet.ParquetFile(file, buffer_size=BLOCK_BYTES, pre_buffer=False, page_checksum_verification=True)
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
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
    file: IO[bytes], settings: CorpusConfig, faults: Faults, groups: range | None = None
) -> Iterator[bytes]:
    with _opened(file, faults.name) as table:
        import pyarrow as pa

        faults, column = replace(faults, unit="row"), _text_column(table.schema_arrow, settings, faults.name)
        groups = range(table.num_row_groups) if groups is None else groups
        row = sum(table.metadata.row_group(group).num_rows for group in range(groups.start))
        texts, size = [], 0
        for group in groups:
            about = table.metadata.row_group(group)
            batch_rows = max(1, min(_BATCH_ROWS, BLOCK_BYTES * about.num_rows // max(1, about.total_byte_size)))
            for batch in table.iter_batches(batch_rows, [group], [column], use_threads=False):
                values = batch.column(0)
                if pa.types.is_dictionary(values.type):
                    values = values.dictionary_decode()
                texts += _texts(values, row, settings, faults)
                row, size = row + len(values), size + values.nbytes
                if size > BLOCK_BYTES:
                    yield documents(texts)
                    texts, size = [], 0
        yield documents(texts)


def _text_column(schema: Any, settings: CorpusConfig, name: str) -> str:
    try:
        field = schema.field(find_field(schema.names, settings.text_field))
    except BadRecordError as bad:
        raise InputError(f"{name}: {bad.args[0]}. {bad.args[1]}.") from None
    kind = field.type.value_type if str(field.type).startswith("dictionary") else field.type
    if str(kind).removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        raise InputError(f"{name}: the column {field.name!r} holds {kind}, not text. Check corpus.text_field.")
    return field.name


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
        else:
            texts.append(data.decode())
    return texts
