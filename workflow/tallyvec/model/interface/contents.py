"""What a model holds: its settings, words and matrices."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from tallyvec.kernels.arrays import Array
from tallyvec.model import overview
from tallyvec.model.arguments import is_key
from tallyvec.model.run_view import RunView
from tallyvec.model.search.word_space import find_row
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.run import Run, StoredRun
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store


class Contents:
    def __init__(self, store: Store, run: Run) -> None:
        self._stored = StoredRun(store, run)
        self._view = RunView(self._stored)

    def __len__(self) -> int:
        return self._stored.vocabulary_size

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: Any) -> bool:
        return is_key(word) and find_row(self._view.vocabulary, word) is not None

    def __repr__(self) -> str:
        return overview.line(self._stored)

    @property
    def stages(self) -> list[str]:
        """The stages that the run has.

        Returns
        -------
        list of str
            In the order in which they run.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.stages
        ['tokenize', 'vocab', 'count', 'reduce', 'ppmi', 'svd', 'vectors']
        """
        return self._stored.stages

    @property
    def config(self) -> Json:
        """Every setting, resolved, without storage options.

        Returns
        -------
        dict
            A copy, with the sections of a config file.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.config["count"]["window"]
        [2, 2]
        """
        return self._stored.config()

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary.

        Returns
        -------
        list of str
            By falling count. Every matrix has its rows in this order.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.words[:4]
        ['the', 'cat', 'chases', 'dog']
        """
        return self._view.vocabulary.words(0, self._stored.vocabulary_size)

    @property
    def word_counts(self) -> Array:
        """How often each word occurs in the corpus, or in the slice.

        Returns
        -------
        ndarray of shape (words,)
            In the order of `words`.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.word_counts[:4].tolist()
        [10, 3, 2, 2]
        """
        return self._view.vocabulary.counts.copy()

    @property
    def counts(self) -> SparseView:
        """The co-occurrence counts, weighted as `count.weighting` says.

        Returns
        -------
        SparseView of shape (words, words)
            A row a word and a column a context.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> float(model.counts.row("cat")[model.words.index("chases")])
        2.0
        """
        return self._view.counts

    @property
    def ppmi(self) -> SparseView:
        """The positive pointwise mutual information, in bits, or the roots of `ppmi.transform: root`.

        Returns
        -------
        SparseView of shape (words, words)
            A row a word and a column a context.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.words[model.ppmi.row("cat").argmax()]
        'milk'
        """
        return self._view.ppmi

    @property
    def vectors(self) -> DenseView:
        """The word vectors.

        Returns
        -------
        DenseView of shape (words, dims)
            In the order of `words`.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.vectors.shape
        (12, 4)
        >>> bool((model.vectors[1] == model["cat"]).all())
        True
        """
        return self._view.vectors
