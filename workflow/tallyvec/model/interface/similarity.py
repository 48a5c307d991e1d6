"""Words' vectors, and the words near them."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import Path, Query, check_positive, choose, listed
from tallyvec.model.interface.contents import Contents
from tallyvec.model.queries import nearest, unit_vectors, word_vector
from tallyvec.model.search import ANALOGY_METHODS
from tallyvec.store.documents import Json

if TYPE_CHECKING:
    pass


class Similarity(Contents):
    def __getitem__(self, word: str | Sequence[str]) -> Array:
        """A word's vector, or the rows of several.

        Parameters
        ----------
        word : str or sequence of str
            With `vectors.subwords`, a word may be outside the vocabulary.

        Returns
        -------
        ndarray of shape (dims,) or (len(word), dims)

        Raises
        ------
        UnknownWordError
            If a word has no vector. The message says why.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model["cat"].shape
        (4,)
        >>> model[["cat", "dog"]].shape
        (2, 4)
        """
        if isinstance(word, str):
            return word_vector(self._view, word)
        return np.array([self[each] for each in word])

    def most_similar(
        self,
        positive: Query = None,
        negative: Query = None,
        topn: int = 10,
        *,
        restrict_vocab: int | None = None,
        space: str = "vectors",
    ) -> list[tuple[str, float]]:
        """The words nearest to the sum of the `positive` unit vectors less the `negative` ones.

        Parameters
        ----------
        positive, negative : str or sequence of str, optional
            At least one word in all. None of them is among the answers.
        topn : int, default 10
            The most words to return.
        restrict_vocab : int, optional
            Search only this many of the most frequent words.
        space : {"vectors", "ppmi"}, default "vectors"
            Compare the words' vectors, or their rows of the PPMI matrix.

        Returns
        -------
        list of (str, float)
            Words and their cosines, nearest first.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [(word, round(cosine, 2)) for word, cosine in model.most_similar("cat", topn=2)]
        [('dog', 0.97), ('drinks', 0.95)]
        """
        return nearest(self._view, listed(positive), listed(negative), "3cosadd", topn, restrict_vocab, space)

    def analogy(
        self,
        a: str,
        b: str,
        c: str,
        topn: int = 10,
        *,
        method: str = "3cosadd",
        restrict_vocab: int | None = None,
        space: str = "vectors",
    ) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to what?

        Parameters
        ----------
        a, b, c : str
            None of them is among the answers.
        topn : int, default 10
            The most words to return.
        method : {"3cosadd", "3cosmul"}, default "3cosadd"
            Whether the cosines with the three words are added or multiplied.
        restrict_vocab : int, optional
            Search only this many of the most frequent words.
        space : {"vectors", "ppmi"}, default "vectors"
            Compare the words' vectors, or their rows of the PPMI matrix.

        Returns
        -------
        list of (str, float)
            Words and their scores, best first.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [(word, round(score, 2)) for word, score in model.analogy("cat", "milk", "dog", topn=1)]
        [('water', 0.99)]
        """
        method = choose("method", method, ANALOGY_METHODS)
        return nearest(self._view, [b, c], [a], method, topn, restrict_vocab, space)

    def similarity(self, w1: str, w2: str, *, space: str = "vectors") -> float:
        """The cosine of two words.

        Parameters
        ----------
        w1, w2 : str
            The words.
        space : {"vectors", "ppmi"}, default "vectors"
            Compare the words' vectors, or their rows of the PPMI matrix.

        Returns
        -------
        float
            From -1 to 1.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> round(model.similarity("cat", "dog"), 2)
        0.97
        >>> round(model.similarity("cat", "king"), 2)
        0.24
        """
        one, other = unit_vectors(self._view, [w1, w2], space)
        return float(np.clip(one @ other, -1, 1))

    def evaluate(self, dataset: Path, *, restrict_vocab: int | None = None) -> Json:
        """Score the vectors on rated word pairs or on analogies.

        Parameters
        ----------
        dataset : str or path-like
            A file or URL, or a set that gensim ships: "wordsim353", "simlex999" or "google".
        restrict_vocab : int, optional
            Use only this many of the most frequent words. By default, pairs use all and analogies 30,000.

        Returns
        -------
        dict
            "dataset", "kind", "items", "covered", "coverage" and "words". Pairs add "spearman" and "pearson";
            analogies add the accuracies "3cosadd" and "3cosmul", and the same by "sections".

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> with open("pairs.txt", "w") as file:
        ...     print("cat dog 9", "cat mouse 6", "cat king 1", "cat tiger 8", sep="\\n", file=file)
        >>> scores = model.evaluate("pairs.txt")
        >>> scores["coverage"], round(scores["spearman"], 2)
        (0.75, 1.0)
        """
        from tallyvec.model.evaluation import evaluate

        check_positive(restrict_vocab=restrict_vocab)
        return evaluate(self._view.vocabulary, self.vectors, os.fspath(dataset), restrict_vocab)
