"""`Model.slice` returns a `Slice`."""

import itertools
import operator
from collections.abc import Iterator
from typing import Any

from tallyvec.model.arguments import is_key
from tallyvec.model.base import Queryable
from tallyvec.model.groups.sides import SideArgument, side_of
from tallyvec.model.search.spaces import find_row
from tallyvec.model.stored.side import StoredSide


class Slice(Queryable):
    """A slice is one period or group of a run. It has its own counts, PPMI and vectors, in a space that all share.

    `words` is the whole corpus's vocabulary, so a row means the same word in every slice. A word with fewer than
    `vocab.min_count` occurrences here has a zero row in `vectors`: asking for its vector or its neighbours raises
    `UnknownWordError`, and it is no word's neighbour. `len`, `in` and iteration are over the other words.

    Attributes
    ----------
    name : str
        The slice's name, as in `Model.slices`.
    documents, tokens : int
        Its size. Tokens outside the vocabulary count too.

    Examples
    --------
    >>> farm = sliced.slice("farm")
    >>> farm
    <tallyvec slice 'farm' of ...parties, 4 documents, 20 tokens>
    >>> "cat" in farm, "clerk" in farm
    (True, False)
    """

    _stored: StoredSide

    def __init__(self, model: Queryable, name: SideArgument) -> None:
        super().__init__(side_of(model._stored, name))
        self._model = model
        self.name = self._stored.name
        self.documents = self._stored.documents
        self.tokens = self._stored.tokens

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("slice", self.name), (self._model,)

    def __repr__(self) -> str:
        size = f"{self.documents:,} documents, {self.tokens:,} tokens"
        return f"<tallyvec {self._stored.kind} {self.name!r} of {self._stored.location}, {size}>"

    def __len__(self) -> int:
        return int(self._stored.is_frequent.sum())

    def __iter__(self) -> Iterator[str]:
        return itertools.compress(self.words, self._stored.is_frequent)

    def __contains__(self, word: Any) -> bool:
        row = find_row(self._stored.vocabulary, word) if is_key(word) else None
        return row is not None and bool(self._stored.is_frequent[row])
