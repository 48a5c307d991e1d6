"""`Slice`: what `Model.slice` returns."""

import functools
import itertools
import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tallyvec.model.arguments import choose, is_key
from tallyvec.model.interface.association import Association
from tallyvec.model.interface.contents import Contents
from tallyvec.model.interface.sharing import Sharing
from tallyvec.model.search.queries import SPACES, sparse_space, vector_space
from tallyvec.model.search.word_space import WordSpace, find_row
from tallyvec.model.slice_view import FrequentRows, SliceSpace, SliceView
from tallyvec.model.stored.slice import StoredSlice


class Slice(Sharing, Association):
    """One slice of a run: its own counts and PPMI, and its words' vectors in the space that all the slices share.

    `words` is the whole corpus's vocabulary, so a row means the same word in every slice. A word with fewer than
    `vocab.min_count` occurrences here has a zero row in `vectors`: asking for its vector or its neighbours raises
    `UnknownWordError`, and it is no word's neighbour. `len`, `in` and iteration are over the other words.

    Examples
    --------
    >>> farm = tallyvec.open("runs/parties").slice("farm")
    >>> farm
    <tallyvec slice 'farm' of ...parties, 4 documents, 20 tokens>
    >>> "cat" in farm, "clerk" in farm
    (True, False)
    >>> int(farm.word_counts[farm.words.index("mouse")])
    3
    """

    _stored: StoredSlice
    _view: SliceView

    def __init__(self, model: Contents, number: int) -> None:
        self._model = model
        self._view = SliceView(model._view, number)
        self._stored = self._view.stored

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("slice", self.name), (self._model,)

    def __repr__(self) -> str:
        size = f"{self.documents:,} documents, {self.tokens:,} tokens"
        return f"<tallyvec slice {self.name!r} of {self._stored.location}, {size}>"

    def __len__(self) -> int:
        return int(np.count_nonzero(self._view.is_frequent))

    def __iter__(self) -> Iterator[str]:
        return itertools.compress(self.words, self._view.is_frequent)

    def __contains__(self, word: Any) -> bool:
        row = find_row(self._view.vocabulary, word) if is_key(word) else None
        return row is not None and bool(self._view.is_frequent[row])

    @property
    def name(self) -> str:
        """The slice's name.

        Returns
        -------
        str
            As `Model.slices` has it.

        Examples
        --------
        >>> tallyvec.open("runs/parties").slice("farm").name
        'farm'
        """
        return self._stored.name

    @property
    def documents(self) -> int:
        """The number of documents in the slice.

        Returns
        -------
        int

        Examples
        --------
        >>> tallyvec.open("runs/parties").slice("farm").documents
        4
        """
        return self._stored.documents

    @property
    def tokens(self) -> int:
        """The number of tokens in the slice.

        Returns
        -------
        int
            Within the vocabulary or not.

        Examples
        --------
        >>> tallyvec.open("runs/parties").slice("farm").tokens
        20
        """
        return self._stored.tokens

    @functools.wraps(Association.collocates)
    def collocates(self, word: str, *arguments: Any, **options: Any) -> Any:
        row = self._view.vocabulary.index(word)
        if not self._view.vocabulary.counts[row]:  # a rare word's counts are exact, however few
            raise self._view.lack(row)
        return super().collocates(self._view.vocabulary[row], *arguments, **options)

    @cached_property
    def _vector_space(self) -> WordSpace:
        return SliceSpace(**vars(vector_space(self._view)), view=self._view)

    def _space(self, name: str) -> WordSpace:
        name = choose("space", name, SPACES)
        if name == "vectors":
            return self._vector_space
        space = sparse_space(self._view, name)
        space = replace(space, rows=FrequentRows(space.rows, self._view.is_frequent))
        return SliceSpace(**vars(space), view=self._view)
