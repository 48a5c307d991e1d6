"""`TallyVectorizer` offers tallyvec as a scikit-learn transformer. It needs the `sklearn` extra."""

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
from tallyvec.model.text.documents import Documents, GivenDocument, as_text, documents_in

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError:
    raise missing_extra("scikit-learn", "sklearn", "tallyvec.sklearn") from None

__all__ = ["TallyVectorizer"]

_SECTION_OF = {"dims": "svd", "window": "count", "min_count": "vocab"}


class TallyVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The vectorizer learns word vectors, and turns a document into the weighted mean of its words' vectors.

    Parameters
    ----------
    dims
        The number of features. If the texts support fewer, the rest are zero.
    window, min_count
        The config keys `count.window` and `vocab.min_count`. By default, the preset's.
    preset, phrases
        The config keys of these names, such as "quality" and "auto".
    settings
        The config's other sections, such as `{"tokenize": {"tokenizer": "korean"}}`.

    Attributes
    ----------
    model_ : Model
        The fitted model, in a temporary folder. A pickle holds what `Model.save` keeps.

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
        """Learn word vectors from the documents `X`, which are as for `tallyvec.fit`. `y` is ignored.

        Examples
        --------
        >>> vectorizer = tallyvec.sklearn.TallyVectorizer(dims=2, min_count=1).fit(["a b c", "a c d"])
        >>> vectorizer.model_.words
        ['a', 'c', 'b', 'd']
        """
        self.model_ = fit(X, **{"progress": False, **self._sections()})
        shared = RedactedRun(self.model_._stored)
        if shared.lacks_phrases or shared.lacks_user_words:  # so that the features are the same after pickling
            self.model_ = deepcopy(self.model_)
        self._n_features_out = self.model_.config["svd"]["dims"]
        return self

    def transform(self, X: Documents) -> Array:
        """Return a row of float32 for each document in `X`, as `Model.embed` does. Tokens are read as in `fit`.

        Examples
        --------
        >>> vectorizer = tallyvec.sklearn.TallyVectorizer(dims=2, min_count=1).fit(["a b c", "a c d"])
        >>> vectorizer.transform(["unheard of"]).tolist()
        [[0.0, 0.0]]
        """
        check_is_fitted(self)
        return self._features(X)

    def fit_transform(self, X: Documents, y: Any = None) -> Array:
        """Fit to the documents `X` and transform them. A generator is copied to disk meanwhile. `y` is ignored.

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
        # Lists are joined as in `fit`, since `embed` would not apply the run's tokenizer or `strip` to them.
        rows = self.model_.embed(map(as_text, documents_in(texts)))
        lacking = self._n_features_out - rows.shape[1]  # a small fold's matrix may have a lower rank
        return np.pad(rows, ((0, 0), (0, lacking))) if lacking else rows

    def _sections(self) -> dict[str, Any]:
        sections = dict(self.settings or {})
        if "output" in sections:
            raise ConfigError("settings: remove output, which clones would share. Use model_.save(path).")
        for key in (*_SECTION_OF, "preset", "phrases"):
            if (value := getattr(self, key)) is None:
                continue
            target = sections
            if section := _SECTION_OF.get(key):
                given = sections.get(section) or {}
                if not isinstance(given, Mapping):
                    raise ConfigError(f"settings: {section} must be a mapping of its keys (got {given!r}).")
                target = sections[section] = dict(given)
            if key in target:
                raise ConfigError(f"settings: {key} is also a parameter of TallyVectorizer. Give it only there.")
            target[key] = value
        return sections


def _copied(documents: Iterable[GivenDocument], copy: IO[str]) -> Iterator[GivenDocument]:
    for document in documents:
        print(json.dumps(as_text(document)), file=copy)
        yield document
