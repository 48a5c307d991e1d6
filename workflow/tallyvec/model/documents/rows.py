"""A `Document` is a row whose columns depend on the fields that a run keeps.

Users' pickles refer to `make_row` by its module and name.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, ClassVar


class Document(tuple[Any, ...]):
    """A document is a row of `Model.documents`. It acts as a named tuple, and also takes a column's name as an index.

    The fields follow the columns below, sorted by name, with None for a missing value. A field that is named like one
    of those columns gets the prefix `field_`, as in `field_line`.

    Attributes
    ----------
    document : int
        Its number in the whole corpus, from 0, by file name and then by place in the file.
    file : str or None
        The file or the archive's member that it is in. It is None for the texts of `tallyvec.fit`.
    line, record : int or None
        Where it starts, from 1: at a line, or else at a record, a row of a table or an item of the texts.
    tokens : int
        Its length. Tokens outside the vocabulary count too.

    Examples
    --------
    >>> row = sliced.documents()[0]
    >>> row.tokens, row.party, row["party"]
    (5, 'farm', 'farm')
    """

    __slots__ = ()
    _fields: ClassVar[tuple[str, ...]] = ()  # pandas takes the names of the columns from here

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._fields:
            raise KeyError(self._no_column(key))
        return super().__getitem__(self._fields.index(key))

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields:
            raise AttributeError(self._no_column(name))
        return self[name]

    def __repr__(self) -> str:
        return f"Document({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return make_row, (self._fields, tuple(self))

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _no_column(self, name: str) -> str:
        return f"A document has no {name!r}. It has {', '.join(self._fields)}. To keep a field, set corpus.fields."


def column_names(own: Sequence[str], fields: Sequence[str]) -> tuple[str, ...]:
    """Return the names of our own columns and then of the fields, which get a prefix where a name is taken."""
    names = list(own)
    for field in fields:
        name = field
        while name in names or (name != field and name in fields):
            name = f"field_{name}"
        names.append(name)
    return tuple(names)


@functools.cache
def row_type(columns: tuple[str, ...]) -> type[Document]:
    """Return the class of the rows that have these columns. `namedtuple` would refuse names such as "movie id"."""
    # A property is quicker than `__getattr__`, and lets a column hide the tuple's methods `count` and `index`.
    getters = {name: property(operator.itemgetter(at)) for at, name in enumerate(columns) if not name.startswith("_")}
    return type("Document", (Document,), {**getters, "__slots__": (), "_fields": columns})


def make_row(columns: tuple[str, ...], values: tuple[Any, ...]) -> Document:
    return row_type(columns)(values)
