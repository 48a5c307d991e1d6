"""One run as its folder holds it. Outside the `stored` modules, `model` knows no path or stage."""

import copy
import difflib
import unicodedata
from collections.abc import Callable, Mapping, Set
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple

from tallyvec.errors import ConfigError, InputError, TallyvecError
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.stored.temporary import temporary_folder_at
from tallyvec.stages.shared.facts import (
    CorpusFacts,
    PpmiFacts,
    ReduceFacts,
    SliceFacts,
    SvdFacts,
    VocabFacts,
    VocabInputs,
)
from tallyvec.stages.shared.first_format import completed
from tallyvec.store.arrays import Cursor, ZarrArray, load
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.manifest import Manifest, Run
from tallyvec.store.matrices import Matrix
from tallyvec.store.results import Result
from tallyvec.store.typed import read_typed

__all__ = ["CountSums", "PpmiMarginals", "Run", "StoredRun"]  # `Run` is for the signature of `Model`

NO_DOCUMENTS = (
    "This model was saved without the words around each token, from which its documents could be rebuilt, and "
    "`changes` and `trend` need them. Ask the run that it was made from, or save that with documents=True."
)
_SLICES_SHOWN = 12


class CountSums(NamedTuple):
    rows: Array
    columns: Array
    total: float
    are_whole: bool


class PpmiMarginals(NamedTuple):
    kept_share: Array  # of each word's tokens, after downsampling
    rows: Array
    columns: Array  # before smoothing


class StoredRun:
    """Nothing is read until it is asked for. Asking for what a run stopped short of raises `InputError`."""

    def __init__(self, store: Store, run: Run) -> None:
        self.store = _ModelStore(store.url, store.options, run)
        self._run = run
        self._results: dict[str, Result] = {}

    @property
    def location(self) -> str:
        """The folder, without any secret in its URL."""
        return repr(self.store)

    @property
    def origin(self) -> tuple[Store, Run]:
        """For copying it."""
        return self.store, self._run

    @property
    def stages(self) -> list[str]:
        return list(self._run.stages)

    @property
    def has_ppmi(self) -> bool:
        return "ppmi" in self._run.stages

    @property
    def transform(self) -> str:
        """What the cells of `ppmi` are: "ppmi" or "root". An earlier release's config lacks the key."""
        return self.settings("ppmi").get("transform", "ppmi")

    @property
    def subword_method(self) -> str:
        return self.settings("vectors").get("subword_method", "mean")

    def config(self) -> Json:
        return copy.deepcopy(self._run.config)

    def settings(self, section: str) -> Mapping[str, Any]:
        """One section of the config."""
        return self._run.config[section]

    def summary(self) -> Json:
        stages = self.stages
        if "vocab" in stages:
            vocab = self._vocab
            summary = dict(vars(vocab.corpus))
            summary["words"] = vocab.words
            summary["kept_tokens"] = vocab.tokens
            summary["coverage"] = vocab.tokens / vocab.corpus.tokens
        else:
            counted = [stage for stage in stages if stage != "slices"][-1]
            summary = dict(vars(self.result(counted).facts_as(CorpusFacts).corpus))
        if "reduce" in stages:
            summary["counts_nnz"] = self.result("reduce").facts_as(ReduceFacts).cells
        if "ppmi" in stages:
            summary["ppmi_nnz"] = self.result("ppmi").facts_as(PpmiFacts).cells
        if "svd" in stages:
            svd = self.result("svd").facts_as(SvdFacts)
            summary |= {
                "dims": svd.dims,
                "accuracy": svd.accuracy,
                "words_without_contexts": svd.words_without_contexts,
            }
        if self.has_slices:
            summary["slices"] = _slice_sizes(self.slices)
        summary["seconds"] = {name: entry.seconds for name, entry in self._run.stages.items()}
        summary["versions"] = dict(self._run.versions)
        return summary

    def warnings(self) -> list[str]:
        """Those of every stage. An intermediate one may have been freed, so the next holds its warnings too."""
        kept = (stage for stage, entry in completed(self._run).stages.items() if not entry.intermediate)
        return list(dict.fromkeys(message for stage in kept for message in self.result(stage).warnings))

    @property
    def is_sliced(self) -> bool:
        """Whether the config asks for slices. The run may have stopped short of them."""
        return bool(self._run.config.get("slices"))

    @property
    def has_slices(self) -> bool:
        return "slices" in self._run.stages

    @property
    def has_slice_vectors(self) -> bool:
        return {"slicecounts", "usages"} <= self._run.stages.keys()

    @property
    def has_documents(self) -> bool:
        """Whether each token's window is stored. A saved model leaves them out unless it is told to keep them."""
        return "contexts" in self._run.stages and not self._run.stages["contexts"].intermediate

    @cached_property
    def slices(self) -> SliceFacts:
        if not self.is_sliced:
            raise InputError(
                f"The run in {self.location} has no slices. Add them to its config, as in `slices: {{by: party}}`, "
                "and run it again."
            )
        return self.result("slices").facts_as(SliceFacts)

    def slice_number(self, name: str | float) -> int:
        """A bin also goes by its lower edge, and a decade by its first year."""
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

    @property
    def vocabulary_size(self) -> int:
        return self._vocab.words

    @property
    def token_rules(self) -> int:
        """The version of the rules by which the corpus's tokens were normalized."""
        return self._vocab.token_rules

    @property
    def tokenizer_key(self) -> str:
        """What this machine remembers the user's own tokenizer under."""
        return self._run.folder("tokenize").path

    def words(self) -> bytes:
        """The vocabulary in UTF-8, with a line feed after each word."""
        return self._load("vocab", "words").tobytes()

    def word_counts(self) -> Array:
        return self._load("vocab", "counts")

    def true_word_counts(self) -> Array | None:
        """None where an imported matrix's row sums stand in for them."""
        return self.word_counts() if self._vocab.has_word_counts else None

    def stopwords(self) -> list[str]:
        return read_typed(self.store, self._run.folder("vocab").inputs, VocabInputs).stopwords

    def phrases(self) -> list[list[str]]:
        """For each pass, its phrases, with spaces between their words."""
        texts = (
            [self._load("vocab", f"{group}/words").tobytes() for group in groups] for groups in self._vocab.phrases
        )
        return [b"".join(each).decode().split("\n")[:-1] for each in texts]

    @property
    def has_rare_tokens(self) -> bool:
        """Whether the tokens outside the vocabulary are stored. A saved model leaves them out."""
        return bool(self._vocab.seen) or self._vocab.corpus.distinct_tokens <= self._vocab.words

    def frequent_among(self, tokens: Set[str]) -> set[str]:
        """Those that reach `vocab.min_count`, in the vocabulary or not. This needs the rare tokens."""
        frequent: set[str] = set()
        for partition in self._vocab.seen if tokens else ():
            path = self.path("vocab", partition)
            counts = Cursor(self.store, ZarrArray.open(self.store, f"{path}/counts"), 0)
            unfinished = b""  # a chunk may end inside a word
            for chunk in ZarrArray.open(self.store, f"{path}/words").chunks(self.store):
                *words, unfinished = (unfinished + chunk.tobytes()).split(b"\n")
                is_frequent = counts.take(len(words)) >= self.settings("vocab")["min_count"]
                frequent.update(word for word in map(bytes.decode, compress(words, is_frequent)) if word in tokens)
        return frequent

    def occurrences(self, word: str) -> int:
        """How often the corpus has a token, in the vocabulary or not. Without the rare tokens, this is 0."""
        if "\n" in word:
            return 0
        for partition in self._vocab.seen:
            path = self.path("vocab", partition)
            index = self._find_word(f"{path}/words", word)
            if index is not None:
                return int(load(self.store, f"{path}/counts", index, index + 1)[0])
        return 0

    def counts(self, index_of: Callable[[str], int]) -> SparseView:
        return self._sparse("reduce", "counts", self.result("reduce").facts_as(ReduceFacts).cells, index_of)

    def count_sums(self) -> CountSums:
        denominator = Matrix.open(self.store, self.path("reduce", "counts")).denominator
        return CountSums(
            rows=self._load("reduce", "row_sums") / denominator,
            columns=self._load("reduce", "column_sums") / denominator,
            total=self.result("reduce").facts_as(ReduceFacts).total / denominator,
            are_whole=denominator == 1,
        )

    def ppmi(self, index_of: Callable[[str], int]) -> SparseView:
        return self._sparse("ppmi", "ppmi", self.result("ppmi").facts_as(PpmiFacts).cells, index_of)

    def ppmi_marginals(self) -> PpmiMarginals:
        return PpmiMarginals(
            kept_share=self._load("ppmi", "kept_share"),
            rows=self._load("ppmi", "row_marginals"),
            columns=self._load("ppmi", "column_marginals"),
        )

    def singular_values(self) -> Array:
        return self._load("svd", "singular_values")

    def u(self) -> DenseView:
        return self._dense("svd", "u")

    def vectors(self) -> DenseView:
        return self._dense("vectors", "vectors")

    def ngram_coefficients(self) -> DenseView:
        """Only with `subword_method: ridge`."""
        return self._dense("vectors", "ngram_coefficients")

    @cached_property
    def _vocab(self) -> VocabFacts:
        return self.result("vocab").facts_as(VocabFacts)

    def result(self, stage: str) -> Result:
        if stage not in self._run.stages:
            raise InputError(
                f"The run in {self.location} ends at {self.stages[-1]}, and this needs the {stage} stage. "
                "Run it again without --until."
            )
        if stage == "contexts" and not self.has_documents:
            raise InputError(NO_DOCUMENTS)
        if stage not in self._results:
            fingerprint = self._run.stages[stage].fingerprint
            self._results[stage] = Result.read_own(self.store, self._run.folder(stage), fingerprint)
        return self._results[stage]

    def path(self, stage: str, name: str) -> str:
        return f"{NodeFolder(self.result(stage).folder).data}/{name}"

    def _load(self, stage: str, name: str) -> Array:
        return load(self.store, self.path(stage, name))

    def _sparse(self, stage: str, name: str, cells: int, index_of: Callable[[str], int]) -> SparseView:
        matrix = Matrix.open(self.store, self.path(stage, name), self.vocabulary_size)
        return SparseView(self.store, matrix, cells, index_of)

    def _dense(self, stage: str, name: str) -> DenseView:
        array = ZarrArray.open(self.store, self.path(stage, name))
        return DenseView(array.shape, array.chunk_rows, partial(array.read, self.store))

    def _find_word(self, path: str, word: str) -> int | None:
        """The word's place in a stored list, which is read a chunk at a time."""
        line = f"\n{word}\n".encode("utf-8", "surrogatepass")
        words_before = 0
        unfinished = b"\n"  # a chunk may end inside a word
        for chunk in ZarrArray.open(self.store, path).chunks(self.store):
            text = unfinished + chunk.tobytes()
            if (at := text.find(line)) >= 0:
                return words_before + text.count(b"\n", 0, at)
            words_before += text.count(b"\n") - 1
            unfinished = text[text.rindex(b"\n") :]
        return None


class _ModelStore(Store):
    """Tells a file that `clean` has freed from one that is damaged: later runs may replace a model that is open."""

    def __init__(self, url: str, options: Mapping[str, Any], run: Run) -> None:
        super().__init__(url, options)
        self._temporary = temporary_folder_at(self.url)  # every view holds the store, and so keeps the folder
        self._run = run

    def __reduce__(self) -> tuple[Any, ...]:
        return _ModelStore, (self.url, self.options, self._run)

    def missing(self, key: str) -> TallyvecError:
        folder = NodeFolder.holding(key)
        if {folder.plan, folder.result} & self.listing(folder.path).keys() or self._is_latest():
            return super().missing(key)
        return InputError(
            f"This model is of the run of {self._run.started}. A later run in {self!r} replaced it, or its name was "
            f"dropped, and `tallyvec clean` then freed {folder}. Open the folder again for the latest model, "
            "or run this model's config again."
        )

    def _is_latest(self) -> bool:
        try:
            manifest = Manifest.read(Store(self.url, self.options))
        except TallyvecError:
            return True
        return any(history.latest and _folders(history.latest) == _folders(self._run) for history in manifest.histories)


def _slice_sizes(facts: SliceFacts) -> Json:
    sizes = zip(facts.names, facts.documents, facts.tokens, strict=True)
    return {
        "sizes": {name: {"documents": documents, "tokens": tokens} for name, documents, tokens in sizes},
        "unsliced": {"documents": facts.unsliced_documents, "tokens": facts.unsliced_tokens},
    }


def _folders(run: Run) -> set[NodeFolder]:
    return set(map(run.folder, run.stages))
