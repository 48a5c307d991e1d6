"""New documents as vectors."""

from functools import cached_property
from typing import TYPE_CHECKING

from tallyvec.kernels.arrays import Array
from tallyvec.model.interface.contents import Contents
from tallyvec.model.text.documents import Documents, documents_in

if TYPE_CHECKING:
    from tallyvec.model.text.embedding import Embedder


class Embedding(Contents):
    def embed(self, texts: Documents) -> Array:
        """A vector for each document: the mean of its known words' vectors, with frequent words weighted down.

        A word's weight is a / (a + p), where a is 0.001 and p is its share of `word_counts` (Arora, Liang and
        Ma, 2017). No common component is removed, so a document's vector does not depend on the others.

        Parameters
        ----------
        texts : iterable of str, or of lists of str
            As for `tallyvec.fit`, and read in batches. A string is tokenized as the corpus was. A list's tokens
            are not split further, but they get the corpus's case, and its phrases are joined.

        Returns
        -------
        ndarray of float32, of shape (documents, dims)
            A row for every item. It is zero for None, for NaN and for a document with no known word.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> rows = model.embed(["The cat drinks milk.", "Unheard of!", None])
        >>> rows.shape
        (3, 4)
        >>> rows.any(axis=1).tolist()
        [True, False, False]
        """
        return self._embedder.embed(documents_in(texts))

    @cached_property
    def _embedder(self) -> "Embedder":
        from tallyvec.model.text.embedding import Embedder

        return Embedder(self._view)
