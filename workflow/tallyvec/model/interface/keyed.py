"""The names under which gensim's `KeyedVectors` has its words and vectors."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.arguments import Key
from tallyvec.model.interface.keyed_queries import KeyedQueries
from tallyvec.model.search.terms import Item
from tallyvec.model.search.word_sets import mean_vector
from tallyvec.model.search.word_space import row_of


class Keyed(KeyedQueries):
    @property
    def wv(self) -> Self:
        """The model itself, for code that was written for a `Word2Vec`.

        Returns
        -------
        Model

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.wv["cat"].shape
        (4,)
        """
        return self

    @property
    def index_to_key(self) -> list[str]:
        """gensim's name for `words`.

        Returns
        -------
        list of str
            By falling count.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.index_to_key[1]
        'cat'
        """
        return self.words

    @cached_property
    def key_to_index(self) -> dict[str, int]:
        """Each word's row.

        Returns
        -------
        dict
            With the words as they are stored. `get_index` also takes other spellings.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.key_to_index["cat"]
        1
        """
        return {word: row for row, word in enumerate(self.words)}

    @property
    def vector_size(self) -> int:
        """The number of dimensions.

        Returns
        -------
        int

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.vector_size
        4
        """
        return self.vectors.shape[1]

    def has_index_for(self, key: Key) -> bool:
        """Whether a word is in the vocabulary, as `key in model` says.

        Parameters
        ----------
        key : str or int
            A word, or the number of its row.

        Returns
        -------
        bool

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.has_index_for("tiger")
        False
        """
        return key in self

    def get_index(self, key: Key, default: int | None = None) -> int:
        """A word's row.

        Parameters
        ----------
        key : str or int
            A word, or the number of its row.
        default : int, optional
            Returned for an unknown word, in place of an `UnknownWordError`.

        Returns
        -------
        int

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.get_index("Cat"), model.get_index("tiger", -1)
        (1, -1)
        """
        if default is not None and key not in self:
            return default
        return row_of(self._view.vocabulary, key)

    def get_vector(self, key: Key, norm: bool = False) -> Array:
        """A word's vector.

        Parameters
        ----------
        key : str or int
            A word, or the number of its row.
        norm : bool, default False
            Scale it to length 1.

        Returns
        -------
        ndarray of shape (dims,)

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> unit = model.get_vector("cat", norm=True)
        >>> round(float(unit @ unit), 3)
        1.0
        """
        space = self._vector_space
        return (space.units([key]) if norm else space.vectors([key]))[0]

    def get_normed_vectors(self) -> Array:
        """Load every vector, scaled to length 1.

        Returns
        -------
        ndarray of shape (words, dims)
            A zero vector stays zero.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.get_normed_vectors().shape
        (12, 4)
        """
        return unit_rows(np.asarray(self.vectors))

    def get_mean_vector(
        self,
        keys: Iterable[Item],
        weights: Iterable[float] | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> Array:
        """The weighted mean of some words' vectors.

        Parameters
        ----------
        keys : iterable of str, int or ndarray
            Words, row numbers or vectors.
        weights : iterable of float, optional
            One for each key.
        pre_normalize : bool, default True
            Scale each word's vector to length 1.
        post_normalize : bool, default False
            Scale the mean to length 1.
        ignore_missing : bool, default True
            Leave out words that are not in the vocabulary.

        Returns
        -------
        ndarray of shape (dims,)
            Zero if no word is left.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.get_mean_vector(["cat", "dog", "tiger"]).shape
        (4,)
        """
        mean = mean_vector(self._vector_space, keys, weights, pre_normalize, ignore_missing)
        return unit_rows(mean) if post_normalize else mean
