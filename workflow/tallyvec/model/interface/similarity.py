"""Words' vectors, and the words near them."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import Key, Path, check_whole, choose, is_key
from tallyvec.model.interface.contents import Contents
from tallyvec.model.search.cosine import ANALOGY_METHODS, COSMUL_EPSILON, cosine
from tallyvec.model.search.neighbors import Match, Neighbor, added, answer, multiplied, nearest_to_each, searched_rows
from tallyvec.model.search.queries import SPACES, sparse_space, vector_space
from tallyvec.model.search.terms import Terms, items_of, read_terms
from tallyvec.model.search.word_space import WordSpace
from tallyvec.model.stored.counts import is_imported
from tallyvec.store.documents import Json


class Similarity(Contents):
    @cached_property
    def _vector_space(self) -> WordSpace:
        return vector_space(self._view)

    def _space(self, name: str) -> WordSpace:
        name = choose("space", name, SPACES)
        return self._vector_space if name == "vectors" else sparse_space(self._view, name)

    def __getitem__(self, word: Key | Iterable[Key]) -> Array:
        """A word's vector, or the rows of several.

        Parameters
        ----------
        word : str, int or a sequence of them
            An integer is a row's number. With `vectors.subwords`, a word may be outside the vocabulary.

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
        if isinstance(word, str) or not isinstance(word, Iterable):
            return self._vector_space.vectors([word])[0]
        keys = list(word) if isinstance(word, np.ndarray) else items_of(word)
        if all(map(is_key, keys)):
            return self._vector_space.vectors(keys)
        return np.array([self[each] for each in keys])  # lists of lists

    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Any = None,
        *,
        space: str = "vectors",
    ) -> Any:
        """The words nearest to the sum of the `positive` unit vectors less the `negative` ones.

        Parameters
        ----------
        positive, negative : str, int, ndarray or a list of them, optional
            Words, row numbers or vectors: at least one in all. None of the words is among the answers. A list may
            hold (word, weight) pairs, whose weight replaces the 1 or -1. A vector counts at the length that it has.
        topn : int or None, default 10
            The most words to return. None gives every word's cosine.
        clip_start, clip_end : int, optional
            Search only this range of rows.
        restrict_vocab : int, optional
            Search only this many of the most frequent words. It overrides the range.
        indexer : object, optional
            An approximate index, such as gensim's `AnnoyIndexer`. Its `most_similar(vector, topn)` gives the answer.
        space : {"vectors", "ppmi", "counts"}, default "vectors"
            Compare the words' vectors, or their rows of the PPMI matrix or of the counts.

        Returns
        -------
        list of Neighbor, or ndarray
            Named tuples of `word` and `score`, the cosine, nearest first. With `topn=None`, the cosines in the order
            of `words`, with NaN for a word that has a zero vector. A ranking ends early where it reaches
            vectors that are orthogonal to the query, as in a very small corpus.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [(word, round(cosine, 2)) for word, cosine in model.most_similar("cat", topn=2)]
        [('dog', 0.97), ('drinks', 0.95)]
        """
        words = self._space(space)
        rows = searched_rows(words, restrict_vocab, clip_start, clip_end)
        question = added(words, read_terms(positive, 1) + read_terms(negative, -1))
        if indexer is not None and topn:
            return indexer.most_similar(question.units[0], topn)
        return answer(words, question, topn, rows)

    def most_similar_batch(
        self, queries: Iterable[Terms], topn: int = 10, *, restrict_vocab: int | None = None, space: str = "vectors"
    ) -> list[Match]:
        """The words nearest to each of many queries, in one pass over the vectors.

        Parameters
        ----------
        queries : iterable, or ndarray of shape (queries, dims)
            Each is what `most_similar` takes as `positive`. To subtract a word, give it the weight -1.
        topn : int, default 10
            The most words to return for each.
        restrict_vocab : int, optional
            Search only this many of the most frequent words.
        space : {"vectors", "ppmi", "counts"}, default "vectors"
            Compare the words' vectors, or their rows of the PPMI matrix or of the counts.

        Returns
        -------
        list of Match
            Named tuples of `query`, `rank` (from 1), `word` and `score`, query by query. `query` is the word, or for
            any other query its place in `queries`.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> found = model.most_similar_batch(["cat", ["milk", "dog", ("cat", -1)]], topn=1)
        >>> [(match.query, match.word) for match in found]
        [('cat', 'dog'), (1, 'water')]
        """
        words = self._space(space)
        return nearest_to_each(words, items_of(queries), topn, searched_rows(words, restrict_vocab))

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
    ) -> list[Neighbor]:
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
        space : {"vectors", "ppmi", "counts"}, default "vectors"
            Compare the words' vectors, or their rows of the PPMI matrix or of the counts.

        Returns
        -------
        list of Neighbor
            Named tuples of `word` and `score`, best first.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [(word, round(score, 2)) for word, score in model.analogy("cat", "milk", "dog", topn=1)]
        [('water', 0.99)]
        """
        method = choose("method", method, ANALOGY_METHODS)
        check_whole(1, topn=topn)
        words = self._space(space)
        if method == "3cosadd":
            question = added(words, read_terms([b, c], 1) + read_terms([a], -1))
        else:
            question = multiplied(words, read_terms([b, c], 1), read_terms([a], 1), COSMUL_EPSILON)
        return answer(words, question, topn, searched_rows(words, restrict_vocab))

    def similarity(self, w1: Key, w2: Key, *, space: str = "vectors") -> float:
        """The cosine of two words.

        Parameters
        ----------
        w1, w2 : str or int
            The words, or the numbers of their rows.
        space : {"vectors", "ppmi", "counts"}, default "vectors"
            Compare the words' vectors, or their rows of the PPMI matrix or of the counts.

        Returns
        -------
        float
            From -1 to 1. A cosine that differs from 0 only by rounding is 0.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> round(model.similarity("cat", "dog"), 2)
        0.97
        >>> round(model.similarity("cat", "king"), 2)
        0.24
        """
        return cosine(*self._space(space).units([w1, w2]))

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
        from tallyvec.model.evaluation.scores import evaluate

        check_whole(1, restrict_vocab=restrict_vocab)
        by_frequency = not is_imported(self._stored)
        return evaluate(*self._view.usable_vectors(), os.fspath(dataset), restrict_vocab, by_frequency)
