"""`Model`: what `tallyvec.run` and `tallyvec.open` return. It documents, and the modules below it compute."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tallyvec.errors import import_extra
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import Path, Query, check_positive, choose, listed
from tallyvec.model.association import DEFAULT_MEASURE, Collocate
from tallyvec.model.queries import nearest, pair_working, unit_vectors, word_vector
from tallyvec.model.run_view import RunView
from tallyvec.model.search import ANALOGY_METHODS
from tallyvec.model.stored import Run, StoredRun
from tallyvec.model.views import DenseView, SparseView
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Model:
    """A finished run. Its arrays are read as they are needed, so it may be larger than memory.

    Get one from `tallyvec.run` or `tallyvec.open`. `len`, `in` and iteration are over its words.

    Examples
    --------
    This makes "runs/toy", which the other examples open.

    >>> from pathlib import Path
    >>> _ = Path("toy.txt").write_text('''the cat drinks milk
    ... the dog drinks water
    ... the cat chases the mouse
    ... the dog chases the cat
    ... the king rules the land
    ... the queen rules the land
    ... ''')
    >>> config = {
    ...     "corpus": {"paths": "toy.txt"},
    ...     "vocab": {"min_count": 1},
    ...     "count": {"window": 2, "weighting": "flat"},
    ...     "ppmi": {"downsample": None},
    ...     "svd": {"dims": 4},
    ...     "output": "runs/toy",
    ... }
    >>> model = tallyvec.run(config, progress=False)
    >>> len(model)
    12
    >>> "cat" in model
    True
    """

    def __init__(self, store: Store, run: Run) -> None:
        self._stored = StoredRun(store, run)
        self._view = RunView(self._stored)

    def __repr__(self) -> str:
        return f"<tallyvec.Model at {self._stored.location}, up to {self.stages[-1]}>"

    def __len__(self) -> int:
        return self._stored.vocabulary_size

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: str) -> bool:
        return self._view.vocabulary.find(word) is not None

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

    @property
    def summary(self) -> Json:
        """The run's figures.

        Returns
        -------
        dict
            Those of the corpus and of each stage that the run has, with "seconds" by stage and the "versions" used.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> {key: model.summary[key] for key in ("documents", "tokens", "words", "dims")}
        {'documents': 6, 'tokens': 28, 'words': 12, 'dims': 4}
        """
        return self._stored.summary()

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
        return self._view.vocabulary.words(0, len(self))

    @property
    def word_counts(self) -> Array:
        """How often each word occurs in the corpus.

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
        """The positive pointwise mutual information, in bits.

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
    def singular_values(self) -> Array:
        """S, of the truncated SVD PPMI ≈ U S Vᵀ.

        Returns
        -------
        ndarray of shape (dims,)
            Largest first.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.singular_values.round(1).tolist()
        [5.3, 4.1, 4.0, 3.4]
        """
        return self._stored.singular_values()

    @property
    def u(self) -> DenseView:
        """U, the left singular vectors of the PPMI matrix.

        Returns
        -------
        DenseView of shape (words, dims)
            Its columns are orthonormal.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> import numpy as np
        >>> np.allclose(model.u.T @ model.u, np.eye(4), atol=1e-4)
        True
        """
        return self._view.u

    @property
    def v(self) -> DenseView:
        """V, the right singular vectors of the PPMI matrix.

        Returns
        -------
        DenseView of shape (words, dims)
            PPMIᵀ U / S, computed when it is read. Each read costs a pass over the matrix.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> import numpy as np
        >>> np.allclose(model.ppmi.to_scipy() @ model.v[:], model.u * model.singular_values, atol=1e-4)
        True
        """
        return self._view.v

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

    def collocates(
        self, word: str, measure: str = DEFAULT_MEASURE, *, min_count: float = 0, topn: int | None = 20
    ) -> list[Collocate]:
        """The contexts that go most strongly with a word.

        Parameters
        ----------
        word : str
            A word of the vocabulary.
        measure : {"logdice", "pmi", "npmi", "log-likelihood", "t-score", "count"}, default "logdice"
            "log-likelihood" and "t-score" assume whole counts, which `count.weighting: flat` gives.
        min_count : float, default 0
            Leave out contexts whose count with the word is lower.
        topn : int or None, default 20
            The most contexts to return. None returns all.

        Returns
        -------
        list of Collocate
            Named tuples of `word`, `score`, `count` and the count `expected` by chance, best first.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [(found.word, round(found.score, 2)) for found in model.collocates("cat", "pmi", topn=2)]
        [('milk', 2.25), ('chases', 1.25)]
        """
        return self._view.contingency.collocates(word, measure, min_count=min_count, topn=topn)

    def pair(self, word: str, context: str, *, topn: int = 10) -> Json:
        """The working from two words' count to their PPMI, and the contexts that they share most.

        Parameters
        ----------
        word, context : str
            The cell's row and column.
        topn : int, default 10
            The most shared contexts to return.

        Returns
        -------
        dict
            "word", "context", "count", "row_sum", "column_sum", "total", "pmi" (None for a count of 0), "ppmi" and
            "shared_contexts". "adjusted" has the working with downsampling, smoothing and shift, or is None for a
            run that ends before PPMI.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> working = model.pair("cat", "milk")
        >>> [working[key] for key in ("count", "row_sum", "column_sum", "total")]
        [1.0, 8.0, 2.0, 76.0]
        >>> round(working["pmi"], 2)
        2.25
        """
        return pair_working(self._view, word, context, topn)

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

    def export(
        self,
        path: Path,
        format: str | None = None,
        *,
        what: str | None = None,
        overwrite: bool = False,
        **collocates: Any,
    ) -> list[str]:
        """Write the vectors, a matrix, the vocabulary or a word's collocates for another tool.

        Parameters
        ----------
        path : str or path-like
            A local path. A last suffix of .gz, .bz2, .xz or .zst compresses the file.
        format : str, optional
            For vectors "word2vec", "word2vec-binary", "npy", "parquet" or "projector"; for a matrix "npz", "mtx" or
            "glove"; for a table "csv". By default the suffix decides, and an unknown one gets "word2vec".
        what : {"vectors", "counts", "ppmi", "vocabulary", "collocates"}, optional
            By default, the first of these that the format can hold, or the collocates if `word` is given.
        overwrite : bool, default False
            Replace a file even if tallyvec did not write it.
        **collocates
            `word`, and any other arguments of `collocates`. Without `topn`, all are written.

        Returns
        -------
        list of str
            The files written.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.export("ppmi.npz", what="ppmi")
        ['ppmi.npz', 'ppmi.words.txt']
        >>> model.export("cat.csv", word="cat", measure="pmi")
        ['cat.csv']
        """
        from tallyvec.model.export import export

        return export(self._view, os.fspath(path), format, what, overwrite, collocates)

    def report(self, path: Path, words: Sequence[str] = (), *, overwrite: bool = False) -> str:
        """Write one HTML page about the run, which works offline.

        Parameters
        ----------
        path : str or path-like
            A local path.
        words : sequence of str, optional
            The words of its heat maps. By default, a few common words and a rarer one with its collocates.
        overwrite : bool, default False
            Replace a file even if tallyvec did not write it.

        Returns
        -------
        str
            The file written.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.report("toy.html", ["cat", "dog", "milk"])
        'toy.html'
        """
        from tallyvec.model.report import write_report

        return write_report(self._view, os.fspath(path), listed(words), overwrite)

    def plot(self, words: Sequence[str], *, dims: tuple[int, int] | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a labelled map of words. This needs the `plot` extra.

        Parameters
        ----------
        words : sequence of str
            The words to draw.
        dims : (int, int), optional
            Two dimensions of the vectors to draw along. By default, the unit vectors' two principal components.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> ax = model.plot(["cat", "milk", "king"])
        >>> [label.get_text() for label in ax.texts]
        ['cat', 'milk', 'king']
        >>> ax.figure.savefig("words.png")
        """
        from tallyvec.model.plot import plot_words

        words = listed(words)
        rows = self[words] if dims else unit_vectors(self._view, words, "vectors")
        return plot_words(words, rows, dims, ax)

    def to_gensim(self) -> Any:
        """Load the vectors for gensim. This needs the `gensim` extra.

        Returns
        -------
        gensim.models.KeyedVectors
            In memory, with each word's "count".

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.to_gensim().most_similar("cat")[0][0]
        'dog'
        """
        gensim_models = import_extra("gensim.models", "gensim", "to_gensim")
        keyed = gensim_models.KeyedVectors(self.vectors.shape[1])
        keyed.vectors = np.asarray(self.vectors)
        keyed.index_to_key = list(self.words)
        keyed.key_to_index = {word: index for index, word in enumerate(self.words)}
        keyed.expandos["count"] = self.word_counts
        keyed.next_index = len(self)
        return keyed
