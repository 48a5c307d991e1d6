"""A hit of a run that keeps fields has a column for each, after those of `Hit`.

Users' pickles refer to `make_hit` by its module and name.
"""

import functools
from typing import Any

from tallyvec.model.documents.rows import Document, row_type
from tallyvec.results import Hit


class _HitWithFields(Document, Hit):  # type: ignore[misc]
    __slots__ = ()

    def __repr__(self) -> str:
        return f"Hit({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return make_hit, (self._fields, tuple(self))

    def _replace(self, **changes: Any) -> Any:
        if unknown := changes.keys() - self._fields:
            raise ValueError(f"A hit has no {', '.join(sorted(unknown))}.")
        return make_hit(self._fields, tuple((self._asdict() | changes).values()))


@functools.cache
def _hit_type(columns: tuple[str, ...]) -> type[Hit]:
    if columns == Hit._fields:
        return Hit
    return type("Hit", (row_type(columns), _HitWithFields), {"__slots__": ()})


def make_hit(columns: tuple[str, ...], values: tuple[Any, ...]) -> Hit:
    return tuple.__new__(_hit_type(columns), values)
