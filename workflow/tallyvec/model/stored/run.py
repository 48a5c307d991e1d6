"""`StoredRun` reads a finished run from its folder."""

import copy
import difflib
import functools
import math
import unicodedata
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tallyvec.errors import ConfigError, InputError, TallyvecError
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.query_tokenizer import QueryTokenizer
from tallyvec.model.stored.vocab_files import VocabFiles
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.model.temporary import temporary_folder_at
from tallyvec.schema.facts import CorpusFacts, CorpusFigures, PpmiFacts, ReduceFacts, SliceFacts, SvdFacts, VocabFacts
from tallyvec.schema.ppmi import PpmiMarginals
from tallyvec.schema.reading import Reading
from tallyvec.store.arrays.dense import ZarrArray, load
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.manifest import Manifest, Run
from tallyvec.store.results import Result

DOCUMENT_STAGES = ("documents", "contexts", "contextvectors", "slicedocuments")  # a saved model has them only if asked
NO_DOCUMENTS = (
    "This model was saved without its documents' fields and the words around each token, from which they could be "
    "rebuilt. Groups, `usages`, `changes` and `trend` need those. Open the original run, or save it with "
    "documents=True."
)
CACHE_SHARE = 0.5  # of the available memory; the rest is left to the user's program
_HARMONIC_UNITS = 720720  # as in kernels/counting.py, which cannot be imported without Numba
_SLICES_SHOWN = 12
_V_BLOCK_BYTES = 10**8  # each block of V costs a pass over the matrix

T = TypeVar("T")


class CountWindow(NamedTuple):
    """A count window has the settings with which a run's co-occurrences were counted."""

    left: int
    right: int
    weighting: str
    deletes_rare_words: bool  # if so, they take up no position in the window

    @property
    def steps(self) -> list[int]:
        """List the window's positions relative to its word, from left to right."""
        return [*range(-self.left, 0), *range(1, self.right + 1)]

    def weight(self, step: int) -> float:
        distance = abs(step)
        if self.weighting == "harmonic":
            return (2 * _HARMONIC_UNITS + distance) // (2 * distance) / _HARMONIC_UNITS  # 1 / distance, rounded
        if self.weighting == "linear":
            width = self.left if step < 0 else self.right
            return (width - distance + 1) / width
        return 1.0


class CountSums(NamedTuple):
    rows: Array
    columns: Array
    total: float
    are_whole: bool  # whether the counts are integers, and not weighted


def cache_budget(memory_limit: float) -> float:
    """Return the bytes that a query may cache, within the machine's free memory and a limit for the whole process."""
    from tallyvec.engine.budget import PROCESS_MEMORY
    from tallyvec.engine.machine import available_memory

    return CACHE_SHARE * min(available_memory(), memory_limit - PROCESS_MEMORY)


def once_per_run(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """Cache a function of a `StoredRun` on that run.

    The value must not refer to the run: such a cycle would keep a temporary folder after its model is gone.
    """

    @functools.wraps(function)
    def cached(run: "StoredRun") -> T:
        if function not in run.cache:
            run.cache[function] = function(run)
        return run.cache[function]

    return cached


class StoredRun:
    """A stored run has a run's settings, words and matrices. Each is opened once, when it is first used.

    Asking for the output of a stage that the run does not have raises `InputError`.
    """

    def __init__(self, store: Store, record: Run) -> None:
        self.record = record
        self.store = store if isinstance(store, _ModelStore) else _ModelStore(store.url, store.options, record)
        self.cache: dict[Any, Any] = {}  # each entry belongs to the function that is its key
        self._results: dict[str, Result] = {}

    # Settings and figures

    @property
    def whole(self) -> "StoredRun":
        """Return the run of the whole corpus. For a slice or a group, that is another object."""
        return self

    @property
    def location(self) -> str:
        """Return the folder's path, or its URL without credentials."""
        return repr(self.store)

    @property
    def stages(self) -> list[str]:
        return list(self.record.stages)

    def config(self) -> Json:
        return copy.deepcopy(self.record.config)

    def settings(self, section: str) -> Mapping[str, Any]:
        """Return one section of the config."""
        return self.record.config[section]

    @property
    def is_imported(self) -> bool:
        """Check whether the run started from a matrix of counts, and not from text."""
        return bool(self.settings("corpus")["counts"])

    @property
    def window(self) -> CountWindow:
        settings = self.settings("count")
        left, right = settings["window"]
        return CountWindow(left, right, settings["weighting"], settings["rare_words"] == "delete")

    @property
    def transform(self) -> str:
        """Return what the cells of `ppmi` hold: "ppmi" or "root"."""
        return self.settings("ppmi")["transform"]

    @property
    def memory_limit(self) -> float:
        """Return the run's `compute.memory` in bytes, or infinity if it names no size."""
        memory = self.settings("compute").get("memory")
        return memory if isinstance(memory, int) else math.inf

    @property
    def corpus_stage(self) -> str:
        """Return the last stage whose facts have the corpus's figures."""
        return next(stage for stage in ("vocab", "phrases", "duplicates", "tokenize") if stage in self.stages)

    @cached_property
    def corpus(self) -> CorpusFigures:
        figures = self.result(self.corpus_stage).facts_as(CorpusFacts).corpus
        reading = Reading.of(self.store, self.record)
        return reading.figures(figures) if reading else figures

    def summary(self) -> Json:
        """Return the figures of the corpus and of each stage, as `Model.summary` describes them."""
        stages = self.stages
        if "vocab" in stages:
            vocab = self.vocab_files.facts
            coverage = vocab.tokens / vocab.corpus.tokens
            summary = vars(vocab.corpus) | vars(self.whole.corpus)
            summary |= {"words": vocab.words, "kept_tokens": vocab.tokens, "coverage": coverage}
        else:
            summary = dict(vars(self.corpus))
        if "reduce" in stages:
            summary["counts_nnz"] = self.result("reduce").facts_as(ReduceFacts).cells
        if "ppmi" in stages:
            summary["ppmi_nnz"] = self.result("ppmi").facts_as(PpmiFacts).cells
        if "svd" in stages:
            svd = self.result("svd").facts_as(SvdFacts)
            summary |= {key: getattr(svd, key) for key in ("dims", "accuracy", "words_without_contexts")}
        if self.has_slices:
            summary["slices"] = _slice_sizes(self.slices)
        summary["seconds"] = {name: entry.seconds for name, entry in self.record.stages.items()}
        summary["versions"] = dict(self.record.versions)
        return summary

    def warnings(self) -> list[str]:
        """Return the warnings of all stages. Those of an intermediate stage are repeated in the next one's result."""
        kept = (stage for stage, entry in self.record.stages.items() if not entry.intermediate)
        reading = Reading.of(self.store, self.record)
        messages = (message for stage in kept for message in self.result(stage).warnings)
        return list(dict.fromkeys((*(reading.warnings if reading else ()), *messages)))

    # Slices

    @property
    def is_sliced(self) -> bool:
        """Check whether the config asks for slices. The run may have stopped before it made them."""
        return bool(self.record.config["slices"])

    @property
    def has_slices(self) -> bool:
        return "slices" in self.record.stages

    @property
    def has_slice_vectors(self) -> bool:
        return {"slicecounts", "usages"} <= self.record.stages.keys()

    @property
    def has_documents(self) -> bool:
        """Check whether each token's window is stored. By default, a saved model leaves the windows out."""
        return "contexts" in self.record.stages and not self.record.stages["contexts"].intermediate

    @property
    def is_numbered_by_slice(self) -> bool:
        """Check whether the windows are of format 2, which has only the slices' documents and none of their fields."""
        return "contexts" in self.record.stages and "documents" not in self.record.stages

    @cached_property
    def slices(self) -> SliceFacts:
        if not self.is_sliced:
            raise InputError(
                f"The run in {self.location} has no slices. Add them to its config, as in `slices: {{by: party}}`, "
                "and run it again."
            )
        return self.result("slices").facts_as(SliceFacts)

    def date_format(self, field: str) -> str | None:
        """Return the format of a field's dates, which a config gives only for the field that it slices by."""
        slices = self.settings("slices") or {}
        return slices.get("date_format") if slices.get("by") == field else None

    def slice_number(self, name: str | float) -> int:
        """Find a slice by its name in any case, a bin by its lower edge, or a decade by its first year."""
        names = self.slices.names
        edges = (self.settings("slices")["edges"] or [])[:-1]
        if isinstance(name, float) and name.is_integer() and str(name) not in (*names, *edges):
            name = int(name)  # pandas holds years as floats where one is missing
        typed = unicodedata.normalize("NFC", str(name)).strip()
        for known in (names, edges):
            if typed in known:
                return known.index(typed)
        folded = [each.casefold() for each in names]
        for spelling in (typed.casefold(), f"{typed}s" if typed.isdecimal() else None):
            if spelling in folded:
                return folded.index(spelling)
        if self.settings("slices")["by"] == "path":  # a report and a saved model give only the ends of the paths
            alike = [at for at, each in enumerate(names) if each.endswith(f"/{typed}") or typed.endswith(f"/{each}")]
            if len(alike) == 1:
                return alike[0]
        near = difflib.get_close_matches(typed, names, _SLICES_SHOWN) if len(names) > _SLICES_SHOWN else []
        shown = ", ".join(map(repr, near or names[:_SLICES_SHOWN]))
        known_ones = f"There are {len(names)}, among them" if len(names) > _SLICES_SHOWN else "The run has"
        raise ConfigError(f"No slice is named {typed!r}. {known_ones} {shown}.")

    # Words

    @cached_property
    def vocab_files(self) -> VocabFiles:
        facts = self.result("vocab").facts_as(VocabFacts)
        return VocabFiles(self.store, self.record.folder("vocab"), facts, self.settings("vocab"))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        files = self.vocab_files
        return Vocabulary(files, QueryTokenizer(self.record, files.facts.token_rules, self.is_imported))

    @property
    def vocabulary_size(self) -> int:
        """Return the number of words, without loading them."""
        return self.vocab_files.facts.words

    def true_word_counts(self) -> Array | None:
        """Return each word's count, or None where the row sums of an imported matrix stand in for the counts."""
        return self.vocabulary.counts if self.vocab_files.facts.has_word_counts else None

    def stopwords(self) -> list[str]:
        return self.vocab_files.stopwords()

    def spelling_of(self, word: str) -> str:
        """Return the vocabulary's spelling of a word. Raise `UnknownWordError` if it does not occur here."""
        return self.vocabulary[self.vocabulary.index(word)]

    # Matrices

    @cached_property
    def counts(self) -> SparseView:
        return self._sparse("reduce", "counts", self.result("reduce").facts_as(ReduceFacts).cells)

    @property
    def is_symmetric(self) -> bool:
        """Check whether the matrix of counts equals its transpose."""
        if self.is_imported:
            return self.counts.matrix.symmetric
        return self.window.left == self.window.right

    @once_per_run
    def count_sums(self) -> CountSums:
        rows, columns, total = self._unscaled_count_sums()
        denominator = self.counts.matrix.denominator
        return CountSums(rows / denominator, columns / denominator, total / denominator, are_whole=denominator == 1)

    def _unscaled_count_sums(self) -> tuple[Array, Array, int]:
        total = self.result("reduce").facts_as(ReduceFacts).total
        return self._load("reduce", "row_sums"), self._load("reduce", "column_sums"), total

    @property
    def has_ppmi(self) -> bool:
        return "ppmi" in self.record.stages

    @cached_property
    def ppmi(self) -> SparseView:
        return self._sparse("ppmi", "ppmi", self.result("ppmi").facts_as(PpmiFacts).cells)

    def ppmi_marginals(self) -> PpmiMarginals:
        names = ("kept_share", "row_marginals", "column_marginals")
        return PpmiMarginals(*(self._load("ppmi", name) for name in names))

    def singular_values(self) -> Array:
        return self._load("svd", "singular_values")

    @cached_property
    def u(self) -> DenseView:
        return self.dense("svd", "u")

    @cached_property
    def v(self) -> DenseView:
        row_bytes = np.dtype(np.float64).itemsize * self.u.shape[1]
        read = partial(_right_singular_vectors, self.ppmi, self.u, self.singular_values())
        return DenseView(self.u.shape, max(1, _V_BLOCK_BYTES // row_bytes), read)

    @cached_property
    def vectors(self) -> DenseView:
        return self.dense("vectors", "vectors")

    def usable_vectors(self) -> tuple[Vocabulary, DenseView]:
        """Return the words and vectors that are to be evaluated or exported."""
        return self.vocabulary, self.vectors

    # Files

    def result(self, stage: str) -> Result:
        if stage not in self.record.stages:
            raise InputError(
                f"The run in {self.location} ends at {self.stages[-1]}, and this needs the {stage} stage. "
                "Run it again without --until."
            )
        if stage in DOCUMENT_STAGES and self.record.stages[stage].intermediate:
            raise InputError(NO_DOCUMENTS)
        if stage not in self._results:
            fingerprint = self.record.stages[stage].fingerprint
            self._results[stage] = Result.read_own(self.store, self.record.folder(stage), fingerprint)
        return self._results[stage]

    def path(self, stage: str, name: str) -> str:
        """Return the key of one of a stage's arrays in the store."""
        return f"{NodeFolder(self.result(stage).folder).data}/{name}"

    def dense(self, stage: str, name: str) -> DenseView:
        return DenseView.of(self.store, ZarrArray.open(self.store, self.path(stage, name)))

    def _sparse(self, stage: str, name: str, cells: int) -> SparseView:
        matrix = Matrix.open(self.store, self.path(stage, name), self.vocabulary_size)
        return SparseView(self.store, matrix, cells, self.vocabulary.index)

    def _load(self, stage: str, name: str) -> Array:
        return load(self.store, self.path(stage, name))


class _ModelStore(Store):
    """This store explains a missing file: a later run and `clean` may have freed it while the model was open."""

    def __init__(self, url: str, options: Mapping[str, Any], record: Run) -> None:
        super().__init__(url, options)
        self._temporary = temporary_folder_at(self.url)  # every view refers to the store, and so keeps the folder
        self._record = record

    def __reduce__(self) -> tuple[Any, ...]:
        return _ModelStore, (self.url, self.options, self._record)

    def missing(self, key: str) -> TallyvecError:
        folder = NodeFolder.containing(key)
        if {folder.plan, folder.result} & self.listing(folder.path).keys() or self._is_latest():
            return super().missing(key)
        return InputError(
            f"This model is of the run of {self._record.started}. A later run in {self!r} replaced it, or its name was "
            f"dropped, and `tallyvec clean` then freed {folder}. Open the folder again for the latest model, "
            "or run this model's config again."
        )

    def _is_latest(self) -> bool:
        try:
            manifest = Manifest.read(Store(self.url, self.options))
        except TallyvecError:
            return True
        return any(each.latest and _folders(each.latest) == _folders(self._record) for each in manifest.histories)


def _folders(record: Run) -> set[NodeFolder]:
    return {NodeFolder(entry.folder) for entry in (*record.stages.values(), record.reading) if entry}


def _slice_sizes(facts: SliceFacts) -> Json:
    sizes = zip(facts.names, facts.documents, facts.tokens, strict=True)
    return {
        "sizes": {name: {"documents": documents, "tokens": tokens} for name, documents, tokens in sizes},
        "unsliced": {"documents": facts.unsliced_documents, "tokens": facts.unsliced_tokens},
    }


def _right_singular_vectors(ppmi: SparseView, u: DenseView, singular_values: Array, start: int, stop: int) -> Array:
    """Compute some rows of V = PPMIᵀ U / S."""
    total = np.zeros((stop - start, u.shape[1]))
    for first, rows in ppmi.blocks():
        total += rows[:, start:stop].T @ u[first : first + rows.shape[0]]
    return (total / singular_values).astype(np.float32)
