"""tallyvec as a scikit-learn transformer. This needs the `sklearn` extra."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sized
from copy import deepcopy
from typing import IO, Any, Self

import numpy as np

from tallyvec.api.fitting import fit
from tallyvec.errors import ConfigError, missing_extra
from tallyvec.kernels.arrays import Array
from tallyvec.model.saving.redaction import RedactedRun
from tallyvec.model.text.documents import Document, Documents, as_text, documents_in

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError:
    raise missing_extra("scikit-learn", "sklearn", "tallyvec.sklearn") from None

__all__ = ["TallyVectorizer"]

_SECTION_OF = {"dims": "svd", "window": "count", "min_count": "vocab"}


class TallyVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learn word vectors from documents, and turn a document into the weighted mean of its words' vectors.

    Parameters
    ----------
    dims : int, default 100
        The number of features. Where the texts support fewer, the rest are zero.
    window : int or (int, int), optional
        `count.window`. By default the preset's.
    min_count : int, optional
        `vocab.min_count`. By default the preset's.
    preset : str, optional
        Such as "quality".
    phrases : str, mapping or list, optional
        Such as "auto".
    settings : mapping, optional
        The config's other sections, such as `{"tokenize": {"tokenizer": "korean"}}`.

    Attributes
    ----------
    model_ : Model
        In a temporary folder. A pickle holds what `Model.save` keeps.

    Examples
    --------
    >>> from tallyvec.sklearn import TallyVectorizer
    >>> texts = ["The cat drinks milk.", "The dog drinks water.", "The dog chases the cat."]
    >>> TallyVectorizer(dims=2, min_count=1).fit_transform(texts).shape
    (3, 2)
    """

    def __init__(
        self,
        dims: int = 100,
        *,
        window: int | tuple[int, int] | None = None,
        min_count: int | None = None,
        preset: str | None = None,
        phrases: Any = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.dims = dims
        self.window = window
        self.min_count = min_count
        self.preset = preset
        self.phrases = phrases
        self.settings = settings

    def fit(self, X: Documents, y: Any = None) -> Self:
        """Learn the word vectors.

        Parameters
        ----------
        X : iterable of str, or of lists of str
            As for `tallyvec.fit`.
        y : ignored

        Returns
        -------
        TallyVectorizer
            Itself.

        Examples
        --------
        >>> vectorizer = tallyvec.sklearn.TallyVectorizer(dims=2, min_count=1).fit(["a b c", "a c d"])
        >>> vectorizer.model_.words
        ['a', 'c', 'b', 'd']
        """
        self.model_ = fit(X, **{"progress": False, **self._sections()})
        if RedactedRun(self.model_._stored).lacks_phrases:  # so that the features are the same after pickling
            self.model_ = deepcopy(self.model_)
        self._n_features_out = self.model_.config["svd"]["dims"]
        return self

    def transform(self, X: Documents) -> Array:
        """Give each document its vector, as `Model.embed` does. A list of tokens is read as `fit` reads it.

        Parameters
        ----------
        X : iterable of str, or of lists of str
            As for `tallyvec.fit`.

        Returns
        -------
        ndarray of float32, of shape (documents, dims)

        Examples
        --------
        >>> vectorizer = tallyvec.sklearn.TallyVectorizer(dims=2, min_count=1).fit(["a b c", "a c d"])
        >>> vectorizer.transform(["unheard of"]).tolist()
        [[0.0, 0.0]]
        """
        check_is_fitted(self)
        return self._features(X)

    def fit_transform(self, X: Documents, y: Any = None) -> Array:
        """Learn the word vectors, and give each document its vector.

        Parameters
        ----------
        X : iterable of str, or of lists of str
            As for `tallyvec.fit`. A generator is kept on disk for its second reading.
        y : ignored

        Returns
        -------
        ndarray of float32, of shape (documents, dims)

        Examples
        --------
        >>> lines = (line for line in ["a b c", "a c d"])
        >>> tallyvec.sklearn.TallyVectorizer(dims=2, min_count=1).fit_transform(lines).shape
        (2, 2)
        """
        if isinstance(X, Sized) and hasattr(X, "__getitem__") and not isinstance(X, Iterator):
            return self.fit(X)._features(X)
        with tempfile.TemporaryFile("w+", encoding="ascii") as copy:
            self.fit(_copied(documents_in(X), copy))
            copy.seek(0)
            return self._features(map(json.loads, copy))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _features(self, texts: Documents) -> Array:
        # As `fit` reads them: `embed` would not apply a tokenizer or `strip` of the settings to a list of tokens.
        rows = self.model_.embed(map(as_text, documents_in(texts)))
        lacking = self._n_features_out - rows.shape[1]  # a small fold's matrix may have a lower rank
        return np.pad(rows, ((0, 0), (0, lacking))) if lacking else rows

    def _sections(self) -> dict[str, Any]:
        sections = dict(self.settings or {})
        if "output" in sections:
            raise ConfigError("settings: clones would share one output. Remove it, and use model_.save(path).")
        for key in (*_SECTION_OF, "preset", "phrases"):
            if (value := getattr(self, key)) is None:
                continue
            place = sections
            if section := _SECTION_OF.get(key):
                given = sections.get(section) or {}
                if not isinstance(given, Mapping):
                    raise ConfigError(f"settings: {section} must be a mapping of its keys (got {given!r}).")
                place = sections[section] = dict(given)
            if key in place:
                raise ConfigError(f"settings: {key} is also a parameter of TallyVectorizer. Give it only there.")
            place[key] = value
        return sections


def _copied(documents: Iterable[Document], copy: IO[str]) -> Iterator[Document]:
    for document in documents:
        print(json.dumps(as_text(document)), file=copy)
        yield document
