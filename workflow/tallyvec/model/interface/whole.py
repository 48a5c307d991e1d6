"""What a run has only as a whole, and a slice of it does not."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

from tallyvec.kernels.arrays import Array
from tallyvec.model import overview
from tallyvec.model.arguments import Path, listed
from tallyvec.model.interface.contents import Contents
from tallyvec.model.progress import showing_progress
from tallyvec.model.saving.save import packed, save_run, unpacked
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.temporary import temporary_folder_at
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store


class Whole(Contents):
    def _repr_html_(self) -> str:
        return overview.table(self._stored)

    @property
    def summary(self) -> Json:
        """The run's figures.

        Returns
        -------
        dict
            Those of the corpus and of each stage that the run has, with "seconds" by stage and the "versions" used.
            With slices, "slices" has the "documents" and "tokens" of each under "sizes", and of those in none under
            "unsliced".

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> {key: model.summary[key] for key in ("documents", "tokens", "words", "dims")}
        {'documents': 6, 'tokens': 28, 'words': 12, 'dims': 4}
        """
        return self._stored.summary()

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

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A pickle names the model's folder. A temporary one may be gone by then, so what `save` keeps goes along."""
        store, run = self._stored.origin
        if temporary_folder_at(store.url):
            return unpacked, (type(self), *packed(self._stored))
        return type(self), (store, run)  # without what queries have cached, which grows with the vocabulary

    def save(self, path: Path, storage_options: Mapping[str, Any] | None = None, *, documents: bool = False) -> str:
        """Copy the model to a run folder of its own, which `tallyvec.open` opens.

        The copy is made to be passed on. It holds no text, no token below `vocab.min_count` and no local path.

        Parameters
        ----------
        path : str or path-like
            A new or empty folder, or its URL.
        storage_options : mapping, optional
            For fsspec, where the path is a URL.
        documents : bool, default False
            For a run with slices, also keep the words around every token, which `changes` and `trend` need.
            Whoever has the copy can then rebuild the documents, but for the words outside the vocabulary.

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
        save_run(self._stored, target, documents)
        return os.fspath(path)

    def report(
        self,
        path: Path,
        words: Sequence[str] = (),
        *,
        overwrite: bool = False,
        slices: Sequence[str | float] = (),
        progress: bool = False,
    ) -> str:
        """Write one HTML page about the run, which works offline. docs/report.md says what it holds.

        Parameters
        ----------
        path : str or path-like
            A local path.
        words : sequence of str, optional
            The words of its heat maps. By default, a few common words and a rarer one with its collocates.
        overwrite : bool, default False
            Replace a file even if tallyvec did not write it.
        slices : sequence of str or number, optional
            Compare every pair of these slices. By default up to 24 are chosen, and as many pairs as are quick to test.
        progress : bool, default False
            Show on stderr how far it is.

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
        from tallyvec.model.report.writing import write_report

        named = [slices] if isinstance(slices, str | int | float) else list(slices)
        with showing_progress(progress) as show:
            return write_report(self._view, os.fspath(path), listed(words), named, overwrite, show)
