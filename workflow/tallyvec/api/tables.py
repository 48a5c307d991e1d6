"""`fit` reads the tables of pandas, Polars, Arrow and Hugging Face through these classes, a few rows at a time.

None of those libraries is imported here: a program that holds such a table has imported its library already.
"""

import datetime
import decimal
import itertools
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError, InputError

_BATCH_ROWS = 512


class GivenTable(ABC):
    """A table has named columns, which are read as Python's own values."""

    names: list[str]

    def rows(self, names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """Yield each row's values in these columns. The other columns are never converted."""
        for columns in self._batches(list(names)):
            yield from zip(*map(_values, columns, names), strict=True)

    @abstractmethod
    def _batches(self, names: list[str]) -> Iterator[list[Any]]:
        """Yield the named columns of each batch of rows, as the library's arrays."""


class _PandasTable(GivenTable):
    """A named level of the index counts as a column."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self.names = [str(name) for name in (*frame.columns, *self._levels)]

    def _batches(self, names: list[str]) -> Iterator[list[Any]]:
        columns = [self._column(self.names.index(name)) for name in names]
        for start in range(0, len(self._frame), _BATCH_ROWS):
            yield [column.iloc[start : start + _BATCH_ROWS] for column in columns]

    def _column(self, position: int) -> Any:
        level = position - len(self._frame.columns)
        if level < 0:
            return self._frame.iloc[:, position]
        return self._frame.index.get_level_values(self._levels[level]).to_series()


class _PolarsTable(GivenTable):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.names = frame.collect_schema().names()

    def _batches(self, names: list[str]) -> Iterator[list[Any]]:
        polars = sys.modules["polars"]
        chosen = self._frame.select(polars.nth(list(map(self.names.index, names))))  # a name may look like a pattern
        is_lazy = isinstance(chosen, polars.LazyFrame)
        for frame in chosen.collect_batches(chunk_size=_BATCH_ROWS) if is_lazy else [chosen]:
            yield from (rows.get_columns() for rows in frame.iter_slices(_BATCH_ROWS))


class _ArrowTable(GivenTable):
    """This is a pyarrow table, record batch, reader or dataset."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.names = source.schema.names

    def _batches(self, names: list[str]) -> Iterator[list[Any]]:
        if hasattr(self._source, "scanner"):
            parts = self._source.to_batches(columns=names, batch_readahead=1, fragment_readahead=1)
        else:
            parts = self._source if hasattr(self._source, "read_next_batch") else [self._source]
        for part in parts:
            for start in range(0, len(part), _BATCH_ROWS):
                yield [part.column(name).slice(start, _BATCH_ROWS) for name in names]


class _HuggingFaceTable(GivenTable):
    """This is a `Dataset` or an `IterableDataset`."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        # After `map` on a stream, or `set_transform`, only the rows themselves show which columns there are.
        self._is_computed = dataset.column_names is None or getattr(dataset, "format", {}).get("type") == "custom"
        if self._is_computed:
            batches = iter(dataset.iter(_BATCH_ROWS))
            first: Any = next(batches, {})
            self._computed = itertools.chain([first], batches)
            self.names = list(getattr(first, "column_names", first))
        else:
            self.names = list(dataset.column_names)

    def _batches(self, names: list[str]) -> Iterator[list[Any]]:
        batches: Iterable[Any]
        if self._is_computed:
            batches = self._computed
        else:
            batches = self._dataset.select_columns(names).with_format("arrow").iter(_BATCH_ROWS)
        return ([batch[name] for name in names] for batch in batches)


def as_table(value: Any) -> GivenTable | None:
    """Return a reader of a table, or None for anything else, such as one column."""
    if _is_a(value, "pandas", "DataFrame"):
        return _PandasTable(value)
    if _is_a(value, "polars", "DataFrame", "LazyFrame"):
        return _PolarsTable(value)
    if _is_a(value, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        return _ArrowTable(value)
    if _is_a(value, "pyarrow.dataset", "Dataset"):
        return _ArrowTable(value)
    if _is_a(value, "datasets", "Dataset", "IterableDataset"):
        return _HuggingFaceTable(value)
    if _is_a(value, "datasets", "DatasetDict", "IterableDatasetDict"):
        splits = ", ".join(repr(str(name)) for name in value)
        raise InputError(f'texts is a dataset with the splits {splits}. Give one of them, as in dataset["train"].')
    return None


def _is_a(value: Any, module: str, *classes: str) -> bool:
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in classes)


def _values(column: Any, name: str) -> list[Any]:
    """Convert a batch of any library's column to Python's values."""
    if isinstance(column, list):
        return column
    kind = str(getattr(column, "dtype", None) or column.type).lower().removesuffix("[pyarrow]")
    if "period" in kind and hasattr(column, "to_pylist"):  # a count from 1970, which would pass for a number
        raise ConfigError(f"The column {name!r} holds pandas's periods. Write them as text, with astype(str).")
    if kind in ("float", "float32"):  # by their digits, as in a Parquet file, or 0.1 would be 0.10000000149
        return np.asarray(column, np.float32).astype(str).astype(np.float64).tolist()
    if kind.startswith("timestamp[ns") and hasattr(column, "cast"):  # Python's times stop at microseconds
        column = column.cast(sys.modules["pyarrow"].timestamp("us", column.type.tz), safe=False)
    return next(getattr(column, method) for method in ("to_pylist", "to_list", "tolist") if hasattr(column, method))()


def as_json(value: Any) -> Any:
    """Convert a cell of a type that JSON lacks. A date is written as in Extended JSON, so that it is read as a date."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas's missing values
        return None
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]" if np.datetime_data(value.dtype)[0] == "ns" else value.dtype).item()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, datetime.date):
        return {"$date": value.isoformat()}
    if isinstance(value, decimal.Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime.time) or _is_a(value, "pandas", "Period", "Interval") or _is_a(value, "uuid", "UUID"):
        return str(value)
    raise TypeError(type(value).__name__)
