"""`Queryable` has the queries that a whole model and a slice of it both answer.

Most features are imported in the methods that use them, so that a search for neighbours starts at once.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.arguments import Key, PathArgument, choose, is_key, listed
from tallyvec.model.search import neighbors, word_sets
from tallyvec.model.search.spaces import SPACES, WordSpace, find_row, row_of, word_space
from tallyvec.model.search.terms import KeyOrVector, Terms, vectors_of
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.run import StoredRun
from tallyvec.results import Collocate, Collocation, Match, Neighbor
from tallyvec.store.documents import Json

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Queryable:
    """`Model` and `Slice` inherit these queries of words, their counts, their PPMI and their vectors."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self._spaces: dict[str, WordSpace] = {}

    def _space(self, name: str = "vectors") -> WordSpace:
        name = choose("space", name, SPACES)
        if name not in self._spaces:
            self._spaces[name] = word_space(self._stored, name)
        return self._spaces[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: Any) -> bool:
        return is_key(word) and find_row(self._stored.vocabulary, word) is not None

    # Contents

    @property
    def stages(self) -> list[str]:
        """List the steps of the pipeline that made this model, in order. A run with `until` has only the first ones.

        Examples
        --------
        >>> model.stages
        ['tokenize', 'vocab', 'count', 'reduce', 'ppmi', 'svd', 'vectors']
        """
        return self._stored.stages

    @property
    def config(self) -> Json:
        """Return a copy of every setting, in the sections of a config file, without storage options.

        Examples
        --------
        >>> model.config["count"]["window"]
        [2, 2]
        """
        return self._stored.config()

    @cached_property
    def words(self) -> list[str]:
        """List the vocabulary, most frequent word first or as in `vocab.words`. Every matrix's rows have this order.

        Examples
        --------
        >>> model.words[:4]
        ['the', 'cat', 'chases', 'dog']
        """
        return self._stored.vocabulary.words()

    @property
    def word_counts(self) -> Array:
        """Return how often each of `words` occurs in the corpus, or in the slice.

        Examples
        --------
        >>> model.word_counts[:4].tolist()
        [10, 3, 2, 2]
        """
        return self._stored.vocabulary.counts.copy()

    @property
    def counts(self) -> SparseView:
        """Return the co-occurrence counts of words (rows) and contexts (columns), weighted as `count.weighting` says.

        Examples
        --------
        >>> float(model.counts.row("cat")[model.words.index("chases")])
        2.0
        """
        return self._stored.counts

    @property
    def ppmi(self) -> SparseView:
        """Return the positive pointwise mutual information of `counts` in bits, or the `ppmi.transform: root` matrix.

        Examples
        --------
        >>> model.words[model.ppmi.row("cat").argmax()]
        'milk'
        """
        return self._stored.ppmi

    @property
    def vectors(self) -> DenseView:
        """Return the word vectors, in the order of `words`.

        Examples
        --------
        >>> model.vectors.shape
        (12, 4)
        """
        return self._stored.vectors

    # Similarity

    def __getitem__(self, word: Key | Iterable[Key]) -> Array:
        """Return the vector of a `word` or of a row number, or a matrix for a list of them.

        With `vectors.subwords`, a word may be outside the vocabulary. For a word that has no vector, an
        `UnknownWordError` says why.

        Examples
        --------
        >>> model["cat"].shape, model[["cat", "dog"]].shape
        ((4,), (2, 4))
        """
        return vectors_of(self._space(), word)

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
        """Find the words nearest to the sum of the `positive` unit vectors minus the `negative` ones.

        The result is a list of `Neighbor(word, score)`, highest cosine first. In a very small corpus, many words have
        a cosine of 0 with the query. Those are left out, so the list may be shorter than `topn`.

        Parameters
        ----------
        positive, negative
            Words, row numbers or vectors, singly or in lists: at least one in all. The words are left out of the
            result. A list may hold (word, weight) pairs, whose weight replaces the 1 or -1. A vector is not normalized.
        topn
            The most words to return. None gives an array of every word's cosine, with NaN for a zero vector.
        clip_start, clip_end
            Search only this range of rows.
        restrict_vocab
            Search only this many of the most frequent words. It overrides the range.
        indexer
            An approximate index, such as gensim's `AnnoyIndexer`, whose `most_similar(vector, topn)` gives the result.
        space : {"vectors", "ppmi", "counts"}
            Compare the words' vectors, or their rows of the PPMI matrix or of the counts.

        Examples
        --------
        >>> [(word, round(cosine, 2)) for word, cosine in model.most_similar("cat", topn=2)]
        [('dog', 0.97), ('drinks', 0.95)]
        """
        return neighbors.most_similar(
            self._space(space), positive, negative, topn, clip_start, clip_end, restrict_vocab, indexer
        )

    def most_similar_batch(
        self, queries: Iterable[Terms], topn: int = 10, *, restrict_vocab: int | None = None, space: str = "vectors"
    ) -> list[Match]:
        """Find the words nearest to each of many `queries`, in one pass over the vectors.

        A query is what `most_similar` takes as `positive`, or a row of a matrix. To subtract a word, give it the
        weight -1. `topn`, `restrict_vocab` and `space` are as there. The result is one list of
        `Match(query, rank, word, score)`, where `query` is the word, or for any other query its position in `queries`.

        Examples
        --------
        >>> found = model.most_similar_batch(["cat", ["milk", "dog", ("cat", -1)]], topn=1)
        >>> [(match.query, match.rank, match.word) for match in found]
        [('cat', 1, 'dog'), (1, 1, 'water')]
        """
        return neighbors.most_similar_batch(self._space(space), queries, topn, restrict_vocab)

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
        """Find the words that are to `c` as `b` is to `a`, best first and without those three.

        The `method` "3cosadd" adds the cosines with the three words, and "3cosmul" multiplies them. `topn`,
        `restrict_vocab` and `space` are as in `most_similar`.

        Examples
        --------
        >>> [(word, round(score, 2)) for word, score in model.analogy("cat", "milk", "dog", topn=1)]
        [('water', 0.99)]
        """
        return neighbors.analogy(self._space(space), a, b, c, topn, method, restrict_vocab)

    def similarity(self, w1: Key, w2: Key, *, space: str = "vectors") -> float:
        """Return the cosine of the words `w1` and `w2`, in a `space` as in `most_similar`.

        A cosine that differs from 0 only by rounding is returned as 0.

        Examples
        --------
        >>> round(model.similarity("cat", "dog"), 2), round(model.similarity("cat", "king"), 2)
        (0.97, 0.24)
        """
        return neighbors.similarity(self._space(space), w1, w2)

    def evaluate(self, dataset: PathArgument, *, restrict_vocab: int | None = None) -> Json:
        """Score the vectors on rated word pairs or on analogies.

        The result has "dataset", "kind", "items", "covered", "coverage" and "words". Pairs add "spearman" and
        "pearson". Analogies add the accuracies "3cosadd" and "3cosmul", and the same by "sections".

        Parameters
        ----------
        dataset
            A file or URL, or a set that gensim ships: "wordsim353", "simlex999" or "google".
        restrict_vocab
            Use only this many of the most frequent words. By default, pairs use all and analogies 30,000.

        Examples
        --------
        >>> with open("pairs.txt", "w") as file:
        ...     print("cat dog 9", "cat mouse 6", "cat king 1", "cat tiger 8", sep="\\n", file=file)
        >>> scores = model.evaluate("pairs.txt")
        >>> scores["coverage"], round(scores["spearman"], 2)
        (0.75, 1.0)
        """
        from tallyvec.model.evaluation.scores import evaluate

        return evaluate(self._stored, os.fspath(dataset), restrict_vocab)

    # Collocations

    def collocates(
        self,
        word: str,
        measure: str = "logdice",
        *,
        min_count: float = 0,
        topn: int | None = 20,
        marginals: str = "matrix",
    ) -> list[Collocate]:
        """Rank the contexts of a `word` by their association with it, as `Collocate(word, score, count, expected)`.

        Parameters
        ----------
        measure : {"logdice", "pmi", "npmi", "log-likelihood", "t-score", "count"}
            "log-likelihood" and "t-score" need unweighted counts. If the run's are weighted, its tokens are counted
            again. By log-likelihood, contexts that are rarer than expected come last.
        min_count
            Leave out contexts whose count with the word is lower.
        topn
            The most contexts to return. None returns all.
        marginals : {"matrix", "tokens"}
            Whether a word's frequency is its sum in the matrix, or its count in the corpus. With "tokens", logDice
            uses unweighted counts too, and is on Sketch Engine's scale.

        Examples
        --------
        >>> [(found.word, round(found.score, 2)) for found in model.collocates("cat", "pmi", topn=2)]
        [('milk', 2.25), ('chases', 1.25)]
        """
        from tallyvec.model.collocations.queries import collocates

        return collocates(self._stored, word, measure, min_count, topn, marginals)

    def collocations(
        self, measure: str = "logdice", *, min_count: float = 0, topn: int | None = 20, marginals: str = "matrix"
    ) -> list[Collocation]:
        """Rank the pairs that occur more often than expected, as `Collocation(first, second, score, count, expected)`.

        Each pair comes once, with its more frequent word first. If the window is asymmetric, the second word is in
        the window of the first, and the reverse is another pair.

        `measure`, `min_count`, `topn` and `marginals` are as in `collocates`. logDice, PMI and NPMI favour rare pairs,
        so give them a `min_count`. With `topn=None`, the result takes more memory than the matrix does, and
        `iter_collocations` does not.

        Examples
        --------
        >>> [(found.first, found.second, found.count) for found in model.collocations("log-likelihood", topn=2)]
        [('land', 'rules', 2.0), ('dog', 'water', 1.0)]
        """
        from tallyvec.model.collocations.queries import collocations

        return collocations(self._stored, measure, min_count, topn, marginals)

    def iter_collocations(
        self, measure: str = "logdice", *, min_count: float = 0, marginals: str = "matrix"
    ) -> Iterator[Collocation]:
        """Iterate over all the `collocations` for a `measure`, `min_count` and `marginals`, in little memory.

        Every million pairs cost a pass over the matrix.

        Examples
        --------
        >>> list(model.iter_collocations()) == model.collocations(topn=None)
        True
        """
        from tallyvec.model.collocations.queries import iter_collocations

        return iter_collocations(self._stored, measure, min_count, marginals)

    def pair(self, word: str, context: str, *, topn: int = 10) -> Json:
        """Show how the count of a `word` with a `context` becomes their PPMI, and the `topn` contexts that they share.

        The result has "word", "context", "count", "row_sum", "column_sum", "total", "pmi" (None for a count of 0),
        "ppmi" and "shared_contexts". "adjusted" repeats the calculation with downsampling, smoothing and shift, or is
        None if the run ends before PPMI. "transform" says what the values under "ppmi" are: "ppmi", or "root" with
        `ppmi.transform: root`. Both calculations then also have "root": sqrt(count) / (row_sum * column_sum)**0.25.

        Examples
        --------
        >>> cell = model.pair("cat", "milk")
        >>> [cell[key] for key in ("count", "row_sum", "column_sum", "total")], round(cell["pmi"], 2)
        ([1.0, 8.0, 2.0, 76.0], 2.25)
        """
        from tallyvec.model.collocations.queries import pair

        return pair(self._stored, word, context, topn)

    # Export

    def export(
        self,
        path: PathArgument,
        format: str | None = None,
        *,
        what: str | None = None,
        overwrite: bool = False,
        **collocates: Any,
    ) -> list[str]:
        """Write the vectors, a matrix, the vocabulary or a word's collocates for another tool. Return the files' names.

        Parameters
        ----------
        path
            A local path. A last suffix of .gz, .bz2, .xz or .zst compresses the file.
        format
            For vectors "word2vec", "word2vec-binary", "npy", "parquet" or "projector"; for a matrix "npz", "mtx" or
            "glove"; for a table "csv". By default the suffix decides, and an unknown one gets "word2vec".
        what : {"vectors", "counts", "ppmi", "vocabulary", "collocates", "documents", "document-terms"}
            By default, the first of these that the format can hold, or the collocates if `word` is given. The
            documents are written as "csv" or "parquet", and their terms as "npz" or "mtx".
        overwrite
            Replace a file even if tallyvec did not write it.
        **collocates
            `word`, and any other arguments of `collocates`. Without `topn`, all are written.

        Examples
        --------
        >>> model.export("ppmi.npz", what="ppmi")
        ['ppmi.npz', 'ppmi.words.txt']
        >>> model.export("cat.csv", word="cat", measure="pmi")
        ['cat.csv']
        """
        from tallyvec.model.documents.exporting import table_named
        from tallyvec.model.export.formats import export

        if not collocates and (table := table_named(self._stored, what)) is not None:
            return table.export(path, format, overwrite=overwrite)
        return export(self._stored, os.fspath(path), format, what, overwrite, collocates)

    def plot(self, words: Sequence[str], *, dims: tuple[int, int] | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a labelled map of some `words`, on `ax` or in a new figure. This needs the `plot` extra.

        The axes are the unit vectors' first two principal components, or else the two `dims` of the vectors.

        Examples
        --------
        >>> ax = model.plot(["cat", "milk", "king"])
        >>> [label.get_text() for label in ax.texts]
        ['cat', 'milk', 'king']
        """
        from tallyvec.model.export.plots import plot_words

        words = listed(words)
        return plot_words(words, self[words] if dims else self._space().units(words), dims, ax)

    def to_gensim(self) -> Any:
        """Load the vectors into a gensim `KeyedVectors`, with each word's "count". This needs the `gensim` extra.

        Examples
        --------
        >>> model.to_gensim().most_similar("cat")[0][0]
        'dog'
        """
        from tallyvec.model.export.formats import to_gensim

        return to_gensim(self._stored)

    # The rest of gensim's KeyedVectors. A key is a word or the number of its row.

    @property
    def wv(self) -> Self:
        """Return the model itself, for code that was written for gensim's `Word2Vec`.

        Examples
        --------
        >>> model.wv is model
        True
        """
        return self

    @property
    def index_to_key(self) -> list[str]:
        """List the vocabulary. This is gensim's name for `words`.

        Examples
        --------
        >>> model.index_to_key[1]
        'cat'
        """
        return self.words

    @cached_property
    def key_to_index(self) -> dict[str, int]:
        """Map each word, exactly as it is in `words`, to its row. `get_index` also takes "Cat" for "cat".

        In a slice or a group, it leaves out the words that are too rare there.

        Examples
        --------
        >>> model.key_to_index["cat"]
        1
        """
        usable = set(self)
        return {word: row for row, word in enumerate(self.words) if word in usable}

    @property
    def vector_size(self) -> int:
        """Return the number of dimensions.

        Examples
        --------
        >>> model.vector_size
        4
        """
        return self.vectors.shape[1]

    def has_index_for(self, key: Key) -> bool:
        """Check whether a `key`, which is a word or a row number, is in the vocabulary, or has a vector in a slice.

        Examples
        --------
        >>> model.has_index_for("tiger")
        False
        """
        return key in self

    def get_index(self, key: Key, default: int | None = None) -> int:
        """Return the row of a `key`. For an unknown word, return `default` or else raise `UnknownWordError`.

        Examples
        --------
        >>> model.get_index("Cat"), model.get_index("tiger", -1)
        (1, -1)
        """
        if key not in self:
            if default is not None:
                return default
            if find_row(self._stored.vocabulary, key) is not None:
                self.get_vector(key)  # raises, with the reason why a slice lacks the word
        return row_of(self._stored.vocabulary, key)

    def get_vector(self, key: Key, norm: bool = False) -> Array:
        """Return the vector of a `key`, which is a word or a row number. With `norm`, it is scaled to length 1.

        Examples
        --------
        >>> unit = model.get_vector("cat", norm=True)
        >>> round(float(unit @ unit), 3)
        1.0
        """
        space = self._space()
        return (space.units([key]) if norm else space.vectors([key]))[0]

    def get_normed_vectors(self) -> Array:
        """Load every vector, scaled to length 1. A zero vector stays zero.

        Examples
        --------
        >>> model.get_normed_vectors().shape
        (12, 4)
        """
        return unit_rows(np.asarray(self.vectors))

    def get_mean_vector(
        self,
        keys: Iterable[KeyOrVector],
        weights: Iterable[float] | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> Array:
        """Return the mean of some `keys` (words, row numbers or vectors), with optional `weights`.

        `pre_normalize` scales each word's vector to length 1, and `post_normalize` the mean. `ignore_missing` leaves
        out words that are not in the vocabulary; if none is left, the mean is zero.

        Examples
        --------
        >>> model.get_mean_vector(["cat", "dog", "tiger"]).shape
        (4,)
        """
        mean = word_sets.mean_vector(self._space(), keys, weights, pre_normalize, ignore_missing)
        return unit_rows(mean) if post_normalize else mean

    def similar_by_word(self, word: Key, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        """Find the words nearest to one `word`. `topn`, `restrict_vocab` and the result are as in `most_similar`.

        Examples
        --------
        >>> model.similar_by_word("cat")[0].word
        'dog'
        """
        return self.most_similar([word], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_key(self, key: Key, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        """Find the words nearest to one `key`. `topn`, `restrict_vocab` and the result are as in `most_similar`.

        Examples
        --------
        >>> model.similar_by_key("cat")[0].word
        'dog'
        """
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_vector(self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        """Find the words nearest to a non-zero `vector`. `topn` and `restrict_vocab` are as in `most_similar`.

        Examples
        --------
        >>> [word for word, _ in model.similar_by_vector(model["cat"], topn=2)]
        ['cat', 'dog']
        """
        return self.most_similar([np.asarray(vector)], topn=topn, restrict_vocab=restrict_vocab)

    def most_similar_cosmul(
        self, positive: Terms = None, negative: Terms = None, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """Rank words by 3CosMul, with gensim's 0.000001 in the divisor where `analogy` has the paper's 0.001.

        `positive`, `negative`, `topn` and `restrict_vocab` are as in `most_similar`, but there must be a positive term,
        and there are no weights. A vector is not normalized, so give unit vectors.

        Examples
        --------
        >>> model.most_similar_cosmul(["milk", "dog"], ["cat"])[0].word
        'water'
        """
        return neighbors.most_similar_cosmul(self._space(), positive, negative, topn, restrict_vocab)

    def doesnt_match(self, words: Iterable[Key]) -> Key:
        """Return the one of `words` that is furthest from their mean unit vector. Unknown words get a warning.

        Examples
        --------
        >>> model.doesnt_match(["cat", "dog", "king"])
        'king'
        """
        return word_sets.odd_one_out(self._space(), words)

    def n_similarity(self, ws1: Iterable[Key], ws2: Iterable[Key]) -> float:
        """Return the cosine of the mean vectors of two lists of words, `ws1` and `ws2`.

        Words outside the vocabulary are left out. If that empties a list, the result is 0, with a warning.

        Examples
        --------
        >>> round(model.n_similarity(["cat", "tiger"], ["dog"]), 2)
        0.97
        """
        return word_sets.set_similarity(self._space(), ws1, ws2)

    def distance(self, w1: Key, w2: Key) -> float:
        """Return 1 minus the cosine of the words `w1` and `w2`.

        Examples
        --------
        >>> round(model.distance("cat", "dog"), 2)
        0.03
        """
        return 1 - self.similarity(w1, w2)

    def distances(self, word_or_vector: Key | ArrayLike, other_words: Iterable[Key] | None = ()) -> Array:
        """Return the `distance` from a `word_or_vector` to `other_words`, or to all. A zero vector's is NaN.

        Examples
        --------
        >>> [round(float(each), 2) for each in model.distances("cat", ["dog", "king"])]
        [0.03, 0.76]
        """
        return word_sets.cosine_distances(self._space(), word_or_vector, other_words)
