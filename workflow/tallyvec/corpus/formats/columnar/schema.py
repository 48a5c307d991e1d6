"""These functions find the text's column, and the columns of other fields, in an Arrow schema."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tallyvec.corpus.formats.context import BadRecordError, ReadContext
from tallyvec.corpus.formats.fields import SHOWN_FIELDS, find_field_step, find_text_step, missing_field, not_one_value
from tallyvec.errors import InputError

_LISTS = ("list<", "large_list<", "fixed_size_list<", "list_view<", "large_list_view<")
_SCALARS = ("null", "bool", "int", "uint", "halffloat", "float", "double", "decimal", "date", "time")
_PERIOD = "pandas.period"  # stored as a count from 1970, which would pass for a number


class ColumnPath(NamedTuple):
    """A path leads from a table to the values of one column, which may be nested in structs and lists."""

    steps: tuple[str | None, ...]  # a name enters a column or a struct's field, and None enters a list
    kind: Any  # the values' Arrow type
    is_list: bool = False  # the steps end at lists, each of which is one document's tokens or one value of a field

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(step for step in self.steps if step is not None)


def find_columns(schema: Any, context: ReadContext) -> list[ColumnPath]:
    """Return the path to the text, and then one for each field that was asked for."""
    try:
        text = _text_path(schema, context.settings.text_field)
        return [text, *(_field_path(schema, field, text, context) for field in context.fields)]
    except BadRecordError as bad:
        cause, remedy = bad.args
        raise InputError(f"{context.name}: {cause}. {remedy}.") from None


def leaf_names(fields: Iterable[Any]) -> Iterator[tuple[str, ...]]:
    """Yield the names that lead to each innermost field. Parquet stores these as its columns, in this order."""
    for field in fields:
        kind, _ = _inside_lists(field.type)
        inner = list(leaf_names(map(kind.field, range(kind.num_fields))))
        yield from ((field.name, *names) for names in inner or [()])


def is_categorical(kind: Any) -> bool:
    return str(kind).startswith("dictionary<")


def holds_strings(kind: Any) -> bool:
    """Tell whether a type is any kind of string or binary, categorical or not."""
    return str(_value_type(kind)).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def _text_path(schema: Any, wanted: str) -> ColumnPath:
    (steps, kind, _), field, rest = _walk(schema, wanted, find_text_step)
    holds = f"the column {field.name!r} holds"
    if _is_struct(kind):
        inner = ", ".join(f"{wanted}.{each.name}" for each in list(kind)[:SHOWN_FIELDS])
        raise BadRecordError(f"{holds} fields, not text", f"Set corpus.text_field to one ({inner})")
    if rest is not None and str(kind) != "null":
        raise BadRecordError(f"{holds} {kind}, with no field {rest!r}", "Check corpus.text_field")
    if not holds_strings(kind) and str(_value_type(kind)) != "null":
        raise BadRecordError(f"{holds} {kind}, not text", "Check corpus.text_field")
    return ColumnPath(steps[:-1], kind, is_list=True) if steps[-1] is None else ColumnPath(steps, kind)


def _field_path(schema: Any, wanted: str, text: ColumnPath, context: ReadContext) -> ColumnPath:
    path, field, rest = _walk(schema, wanted, find_field_step)
    inner = [each.name for each in path.kind] if _is_struct(path.kind) else []
    if rest is not None and str(path.kind) != "null":
        present = [".".join((*path.names, name)) for name in inner]
        raise missing_field(wanted, present or schema.names, context)
    if path.steps[-1] is None:
        path = ColumnPath(path.steps[:-1], path.kind, is_list=True)
    # A text has one value of the field only if each list around the field is also around the text.
    lists = (path.steps[: at + 1] for at, step in enumerate(path.steps) if step is None)
    if path.steps[-1] is None or any(steps != text.steps[: len(steps)] for steps in lists):
        raise not_one_value(wanted)
    if _is_struct(path.kind):
        raise not_one_value(wanted, inner)

    kind = _value_type(path.kind)
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    is_period = _PERIOD in (extension, getattr(field.type, "extension_name", ""))
    if is_period or not (holds_strings(kind) or str(kind).startswith(_SCALARS)):
        cause = f"the field {wanted!r} gives {_PERIOD if is_period else kind}, not text, a number or a date"
        raise BadRecordError(cause, "Name another field, or write this one as text (in pandas, with astype(str))")
    return path


def _walk(
    schema: Any, wanted: str, find: Callable[[Sequence[str], str], tuple[str, str | None] | None]
) -> tuple[ColumnPath, Any, str | None]:
    """Follow a dotted name as far as it leads. Return that path, its last field, and any rest of the name."""
    import pyarrow as pa

    steps: list[str | None] = []
    kind = pa.struct(list(schema))
    field = None
    rest: str | None = wanted
    while rest is not None and _is_struct(kind) and (step := find([each.name for each in kind], rest)):
        name, rest = step
        field = kind.field(name)
        kind, depth = _inside_lists(field.type)
        steps += [name, *[None] * depth]
    return ColumnPath(tuple(steps), kind), field, rest


def _inside_lists(kind: Any) -> tuple[Any, int]:
    """Return the type inside any lists and extension types, and the number of those lists."""
    kind = getattr(kind, "storage_type", kind)
    if not str(kind).startswith(_LISTS):
        return kind, 0
    inner, depth = _inside_lists(kind.value_type)
    return inner, depth + 1


def _is_struct(kind: Any) -> bool:
    return str(kind).startswith("struct<")


def _value_type(kind: Any) -> Any:
    return kind.value_type if is_categorical(kind) else kind
