"""A model as files, pictures and other libraries' objects."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tallyvec.errors import import_extra
from tallyvec.model.arguments import Path, listed
from tallyvec.model.interface.similarity import Similarity

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Sharing(Similarity):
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
        from tallyvec.model.export.formats import export

        return export(self._view, os.fspath(path), format, what, overwrite, collocates)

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
        from tallyvec.model.export.plot import plot_words

        words = listed(words)
        rows = self[words] if dims else self._vector_space.units(words)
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
        vocabulary, vectors = self._view.usable_vectors()
        keyed = gensim_models.KeyedVectors(vectors.shape[1])
        keyed.vectors = np.asarray(vectors)
        keyed.index_to_key = vocabulary.words(0, len(vocabulary))
        keyed.key_to_index = {word: index for index, word in enumerate(keyed.index_to_key)}
        keyed.expandos["count"] = vocabulary.counts.copy()
        keyed.next_index = len(vocabulary)
        return keyed
