"""The names under which gensim's `KeyedVectors` has its queries."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import Key, is_key
from tallyvec.model.interface.similarity import Similarity
from tallyvec.model.search.neighbors import answer, multiplied, searched_rows
from tallyvec.model.search.terms import Terms, items_of, read_terms
from tallyvec.model.search.word_sets import cosine_distances, odd_one_out, set_similarity

_GENSIM_EPSILON = 1e-6


class KeyedQueries(Similarity):
    def similar_by_word(self, word: Key, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        """The words nearest to one word.

        Parameters
        ----------
        word : str or int
            A word, or the number of its row.
        topn : int or None, default 10
            The most words to return. None gives every word's score.
        restrict_vocab : int, optional
            Search only this many of the most frequent words.

        Returns
        -------
        list of Neighbor, or ndarray
            As from `most_similar`.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.similar_by_word("cat")[0].word
        'dog'
        """
        return self.most_similar([word], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_key(self, key: Key, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        """`similar_by_word`, under gensim's newer name.

        Parameters
        ----------
        key : str or int
            A word, or the number of its row.
        topn : int or None, default 10
            The most words to return. None gives every word's score.
        restrict_vocab : int, optional
            Search only this many of the most frequent words.

        Returns
        -------
        list of Neighbor, or ndarray
            As from `most_similar`.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.similar_by_key("cat")[0].word
        'dog'
        """
        return self.similar_by_word(key, topn, restrict_vocab)

    def similar_by_vector(self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        """The words nearest to a vector. None is left out.

        Parameters
        ----------
        vector : array-like of shape (dims,)
            Finite, and not zero.
        topn : int or None, default 10
            The most words to return. None gives every word's score.
        restrict_vocab : int, optional
            Search only this many of the most frequent words.

        Returns
        -------
        list of Neighbor, or ndarray
            As from `most_similar`.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [word for word, _ in model.similar_by_vector(model["cat"], topn=2)]
        ['cat', 'dog']
        """
        return self.most_similar([np.asarray(vector)], topn=topn, restrict_vocab=restrict_vocab)

    def most_similar_cosmul(
        self, positive: Terms = None, negative: Terms = None, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """The best words by 3CosMul, with gensim's 0.000001 in the divisor where `analogy` has the paper's 0.001.

        Parameters
        ----------
        positive, negative : str, int, ndarray or a list of them
            At least one positive. A vector counts at the length that it has, so give unit vectors.
        topn : int or None, default 10
            The most words to return. None gives every word's score.
        restrict_vocab : int, optional
            Search only this many of the most frequent words.

        Returns
        -------
        list of Neighbor, or ndarray
            As from `most_similar`.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.most_similar_cosmul(["milk", "dog"], ["cat"])[0].word
        'water'
        """
        space = self._vector_space
        question = multiplied(space, read_terms(positive, 1), read_terms(negative, 1), _GENSIM_EPSILON)
        return answer(space, question, topn, searched_rows(space, restrict_vocab))

    def doesnt_match(self, words: Iterable[Key]) -> Key:
        """The word that is furthest from the mean of the words' unit vectors.

        Parameters
        ----------
        words : iterable of str
            Those outside the vocabulary are left out, with a warning.

        Returns
        -------
        str
            As it was given.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.doesnt_match(["cat", "dog", "king"])
        'king'
        """
        return odd_one_out(self._vector_space, items_of(words))

    def n_similarity(self, ws1: Iterable[Key], ws2: Iterable[Key]) -> float:
        """The cosine of two lists' mean vectors.

        Parameters
        ----------
        ws1, ws2 : iterable of str
            Words outside the vocabulary are left out.

        Returns
        -------
        float
            0, with a warning, if a list has no word left.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> round(model.n_similarity(["cat", "tiger"], ["dog"]), 2)
        0.97
        """
        return set_similarity(self._vector_space, ws1, ws2)

    def distance(self, w1: Key, w2: Key) -> float:
        """1 less the cosine of two words.

        Parameters
        ----------
        w1, w2 : str or int
            The words, or the numbers of their rows.

        Returns
        -------
        float
            From 0 to 2.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> round(model.distance("cat", "dog"), 2)
        0.03
        """
        return 1 - self.similarity(w1, w2)

    def distances(self, word_or_vector: Key | ArrayLike, other_words: Iterable[Key] | None = ()) -> Array:
        """The `distance` from a word or a vector to other words.

        Parameters
        ----------
        word_or_vector : str, int or array-like of shape (dims,)
            Where to measure from.
        other_words : iterable of str, optional
            By default, all of `words`.

        Returns
        -------
        ndarray
            NaN for a word with a zero vector.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [round(float(each), 2) for each in model.distances("cat", ["dog", "king"])]
        [0.03, 0.76]
        """
        origin = word_or_vector if is_key(word_or_vector) else np.asarray(word_or_vector)
        return cosine_distances(self._vector_space, origin, items_of(other_words))
