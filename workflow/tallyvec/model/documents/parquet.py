"""A table of documents is written as Parquet, with the narrowest type that holds all of a column's values."""

import datetime
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import IO, Any

from tallyvec.errors import import_extra

Blocks = Callable[[], Iterable[Mapping[str, list[Any]]]]

_EXACT_IN_A_FLOAT = 2**53
_INT64 = range(-(2**63), 2**63)
_TYPES_IF_EMPTY = {"line": {"int"}, "record": {"int"}}


def write_parquet(file: IO[bytes], columns: Sequence[str], blocks: Blocks) -> None:
    """Write the blocks. They are read twice, because the file's types must be known before its first row."""
    pa, parquet = (import_extra(module, "parquet", "Export to Parquet") for module in ("pyarrow", "pyarrow.parquet"))
    found = {name: set(_TYPES_IF_EMPTY.get(name, ())) for name in columns}
    for block in blocks():
        for name, values in block.items():
            lists = [value for value in values if isinstance(value, tuple)]
            found[name].update(map(_type_name, itertools.chain(values, *lists)))
    chosen = {name: _column_type(pa, names - {"NoneType"}) for name, names in found.items()}
    schema = pa.schema({name: kind for name, (kind, _) in chosen.items()})
    with parquet.ParquetWriter(file, schema) as writer:
        for block in blocks():
            arrays = [_converted(block[name], convert) for name, (_, convert) in chosen.items()]
            writer.write_table(pa.table(arrays, schema=schema))


def _type_name(value: Any) -> str:
    if type(value) is int and abs(value) > _EXACT_IN_A_FLOAT:
        return "long" if value in _INT64 else "str"
    return "zoned" if getattr(value, "tzinfo", None) else type(value).__name__


def _column_type(pa: Any, names: set[str]) -> tuple[Any, Callable[[Any], Any]]:
    """Return the Arrow type for values with these type names, and the function that makes a value fit it."""
    if "tuple" in names:
        kind, convert = _column_type(pa, names - {"tuple"})
        return pa.list_(kind), lambda value: _converted(value if isinstance(value, tuple) else [value], convert)
    choices: list[tuple[set[str], Any, Callable[[Any], Any]]] = [
        ({"str"}, pa.string(), str),
        ({"bool"}, pa.bool_(), bool),
        ({"int", "long"}, pa.int64(), int),
        ({"int", "float"}, pa.float64(), float),
        ({"date"}, pa.date32(), lambda value: value),
        ({"date", "datetime"}, pa.timestamp("us"), lambda value: datetime.datetime.fromisoformat(value.isoformat())),
        ({"zoned"}, pa.timestamp("us", "UTC"), lambda value: value),
    ]
    return next(((kind, convert) for held, kind, convert in choices if names <= held), (pa.string(), str))


def _converted(values: Iterable[Any], convert: Callable[[Any], Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in values]
