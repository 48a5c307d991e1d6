"""A model as files, pictures and other libraries' objects."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from tallyvec.errors import import_extra
from tallyvec.model.arguments import Path, listed
from tallyvec.model.interface.similarity import Similarity
from tallyvec.model.saving import packed, save_run, unpacked
from tallyvec.model.temporary import temporary_folder_at
from tallyvec.store.folder import Store

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Sharing(Similarity):
    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A pickle names the model's folder. A temporary one may be gone by then, so its files go along."""
        store, run = self._stored.origin
        if temporary_folder_at(store.url):
            return unpacked, (type(self), packed(store, run), run)
        return type(self), (store, run)  # without what queries have cached, which grows with the vocabulary

    def save(self, path: Path, storage_options: Mapping[str, Any] | None = None) -> str:
        """Copy the model to a run folder of its own, which `tallyvec.open` opens.

        Other runs, the texts and the intermediate stages are left behind.

        Parameters
        ----------
        path : str or path-like
            A new or empty folder, or its URL.
        storage_options : mapping, optional
            For fsspec, where the path is a URL.

        Returns
        -------
        str
            The path.

        Raises
        ------
        ConfigError
            If the folder holds anything but this model.

        Examples
        --------
        >>> tallyvec.open("runs/toy").save("kept")
        'kept'
        >>> len(tallyvec.open("kept"))
        12
        """
        target = Store(os.path.expanduser(os.fspath(path).removeprefix("file://")), storage_options)
        save_run(*self._stored.origin, target)
        return os.fspath(path)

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
        keyed = gensim_models.KeyedVectors(self.vectors.shape[1])
        keyed.vectors = np.asarray(self.vectors)
        keyed.index_to_key = list(self.words)
        keyed.key_to_index = {word: index for index, word in enumerate(self.words)}
        keyed.expandos["count"] = self.word_counts
        keyed.next_index = len(self)
        return keyed
