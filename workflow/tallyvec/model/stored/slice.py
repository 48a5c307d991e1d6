"""One slice of a run as its folder holds it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.run import CountSums, PpmiMarginals, StoredRun
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.stages.shared.facts import SliceCountFacts, SlicePpmiFacts, slice_group
from tallyvec.store.arrays import ZarrArray, load_vector
from tallyvec.store.documents import Json
from tallyvec.store.matrices import Matrix

_COUNTS = "slicecounts"
_PPMI = "sliceppmi"


class StoredSlice(StoredRun):
    """The words and the settings are the run's. Every figure is the slice's own, or is refused."""

    def __init__(self, whole: StoredRun, number: int) -> None:
        self.store = whole.store
        self._run = whole._run
        self._results = whole._results  # shared, since each lists the files of all the slices
        self._whole = whole
        self.number = number
        self.name = whole.slices.names[number]
        self.documents = whole.slices.documents[number]
        self.tokens = whole.slices.tokens[number]

    @property
    def has_ppmi(self) -> bool:
        return _PPMI in self._run.stages

    def settings(self, section: str) -> Mapping[str, Any]:
        settings = super().settings(section)
        # The n-grams' vectors are the whole corpus's.
        return {**settings, "subwords": 0} if section == "vectors" else settings

    def summary(self) -> Json:
        kept_tokens = int(self.word_counts().sum())
        return {"documents": self.documents, "tokens": self.tokens, "kept_tokens": kept_tokens}

    def word_counts(self) -> Array:
        return self._vector("word_counts")

    def counts(self, index_of: Callable[[str], int]) -> SparseView:
        return self._sparse(_COUNTS, self._own("counts"), self._counted.cells[self.number], index_of)

    def count_sums(self) -> CountSums:
        denominator = Matrix.open(self.store, self.path(_COUNTS, self._own("counts"))).denominator
        return CountSums(
            rows=self._vector("row_sums") / denominator,
            columns=self._vector("column_sums") / denominator,
            total=self._counted.totals[self.number] / denominator,
            are_whole=denominator == 1,
        )

    def ppmi(self, index_of: Callable[[str], int]) -> SparseView:
        cells = self.result(_PPMI).facts_as(SlicePpmiFacts).cells[self.number]
        return self._sparse(_PPMI, self._own("ppmi"), cells, index_of)

    def ppmi_marginals(self) -> PpmiMarginals:
        """They are stored only for the words that the slice has."""
        occurring = np.flatnonzero(self.word_counts())
        marginals = np.zeros((len(PpmiMarginals._fields), self.vocabulary_size))
        stored = ZarrArray.open(self.store, self.path(_PPMI, self._own("marginals")))
        marginals[:, occurring] = stored.expecting("float64", (len(occurring), len(marginals))).read(self.store).T
        return PpmiMarginals(*marginals)

    def vectors(self) -> DenseView:
        return StoredUsages(self._whole).vectors(self.number)

    def singular_values(self) -> Array:
        raise _only_of_the_whole()

    def u(self) -> DenseView:
        raise _only_of_the_whole()

    def ngram_coefficients(self) -> DenseView:
        raise _only_of_the_whole()

    @cached_property
    def _counted(self) -> SliceCountFacts:
        return self.result(_COUNTS).facts_as(SliceCountFacts)

    def _own(self, name: str) -> str:
        return f"{slice_group(self.number)}/{name}"

    def _vector(self, name: str) -> Array:
        return load_vector(self.store, self.path(_COUNTS, self._own(name)), "int64", self.vocabulary_size)


def _only_of_the_whole() -> ConfigError:
    return ConfigError("A slice has no SVD of its own: its vectors lie in the whole corpus's space. Ask the model.")
