"""`Model`: what `tallyvec.run` and `tallyvec.open` return."""

import copy
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tallyvec.errors import ConfigError, InputError, UnknownWordError, import_extra, warn
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.association import MEASURES, Collocate
from tallyvec.model.cooccurrence import Contingency, adjusted_working
from tallyvec.model.outdated import ModelStore
from tallyvec.model.search import best_rows, cosmul
from tallyvec.model.unseen import ngram_direction
from tallyvec.model.views import DenseView, SparseView
from tallyvec.model.vocabulary import Vocabulary
from tallyvec.store.arrays import ZarrArray, load
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest, Run
from tallyvec.store.matrices import Matrix
from tallyvec.store.records import STAGES, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Path = str | os.PathLike[str]
Query = str | Sequence[str] | None
COSMUL_EPSILON = 0.001
_V_BLOCK_BYTES = 10**8  # each block of V costs a pass over the matrix


def open(run: Path, storage_options: Mapping[str, Any] | None = None) -> "Model":
    """The last run that ended in an output folder or URL, unloaded. A config file stands for its output."""
    store = locate(run, storage_options)
    if not (latest := Manifest.read(store).latest):
        raise InputError(f"No run has finished in {store!r} yet. `tallyvec status` shows how far it is.")
    return Model(store, latest)


def locate(run: Path, storage_options: Mapping[str, Any] | None = None) -> Store:
    path = os.path.expanduser(os.fspath(run).removeprefix("file://"))
    if not os.path.isfile(path):
        return Store(path, storage_options)
    from tallyvec.config_file import load_config

    config = load_config(path)
    return Store(config.locate(config.output), storage_options or config.storage_options)


def choose(argument: str, value: str, choices: Collection[str]) -> str:
    """One of `choices`, in any case and with any hyphens."""
    by_letters = {re.sub("[-_ ]", "", choice): choice for choice in choices}
    if (chosen := by_letters.get(re.sub("[-_ ]", "", value.lower()))) is None:
        raise ConfigError(f"{argument}: {value!r} is not one of {', '.join(choices)}.")
    return chosen


class Model:
    """A finished run. Its arrays are read as they are needed, so it may be larger than memory."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store = ModelStore(store.url, store.options, run)
        self._run = run
        self._results: dict[str, Result] = {}

    def __repr__(self) -> str:
        return f"<tallyvec.Model at {self._store!r}, up to {self.stages[-1]}>"

    def __len__(self) -> int:
        return self._result("vocab").facts["words"]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: str) -> bool:
        return self._vocabulary.find(word) is not None

    def __getitem__(self, word: str | Sequence[str]) -> Array:
        """A word's vector, or the rows of several. With `vectors.subwords`, a word may be outside the vocabulary."""
        if not isinstance(word, str):
            return np.array([self[each] for each in word])
        settings, vectors = self._run.config["vectors"], self.vectors
        if settings["subwords"] and word not in self:
            scales = (self.singular_values ** settings["power"]).astype(np.float32)
            direction = ngram_direction(self._vocabulary.normalize(word), self._vocabulary, self.u, scales)
            if direction is not None:
                return settings["subwords"] * direction
        return vectors[self._vocabulary.index(word)]

    @property
    def stages(self) -> list[str]:
        return [name for name in STAGES if name in self._run.stages]

    @property
    def config(self) -> Json:
        """Every setting, resolved, without storage options."""
        return copy.deepcopy(self._run.config)

    @property
    def summary(self) -> Json:
        """The run's figures: of the corpus, of each stage that it has, and the versions that made it."""
        facts = {name: self._result(name).facts for name in ("vocab", "reduce", "ppmi", "svd") if name in self.stages}
        summary = dict((facts.get("vocab") or self._result("tokenize").facts)["corpus"])
        if vocab := facts.get("vocab"):
            summary |= {"words": vocab["words"], "kept_tokens": vocab["tokens"]}
            summary["coverage"] = vocab["tokens"] / summary["tokens"]
        summary |= {
            key: facts[name]["cells"] for name, key in (("reduce", "counts_nnz"), ("ppmi", "ppmi_nnz")) if name in facts
        }
        summary |= {key: facts["svd"][key] for key in ("dims", "accuracy", "words_without_contexts") if "svd" in facts}
        seconds = {name: self._run.stages[name]["seconds"] for name in self.stages}
        return summary | {"seconds": seconds, "versions": dict(self._run.versions)}

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary, by falling count."""
        return self._vocabulary.words(0, len(self))

    @property
    def word_counts(self) -> Array:
        return self._vocabulary.counts.copy()

    @cached_property
    def counts(self) -> SparseView:
        return self._sparse("reduce", "counts")

    @cached_property
    def ppmi(self) -> SparseView:
        return self._sparse("ppmi", "ppmi")

    @property
    def singular_values(self) -> Array:
        return load(self._store, f"{self._result('svd').data}/singular_values")

    @cached_property
    def u(self) -> DenseView:
        return self._dense("svd", "u")

    @cached_property
    def v(self) -> DenseView:
        """PPMIᵀ U / S, computed when it is read."""
        rows = max(1, _V_BLOCK_BYTES // (8 * self.u.shape[1]))
        return DenseView(self.u.shape, rows, partial(_right_vectors, self.ppmi, self.u, self.singular_values))

    @cached_property
    def vectors(self) -> DenseView:
        return self._dense("vectors", "vectors")

    def most_similar(
        self,
        positive: Query = None,
        negative: Query = None,
        topn: int = 10,
        *,
        restrict_vocab: int | None = None,
        space: str = "vectors",
    ) -> list[tuple[str, float]]:
        """The words nearest to the `positive` unit vectors less the `negative` ones, with their cosines.

        `space` is "vectors" or "ppmi". `restrict_vocab` searches only that many of the most frequent words.
        """
        return self._search(_listed(positive), _listed(negative), "3cosadd", topn, restrict_vocab, space)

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
    ) -> list[tuple[str, float]]:
        """a is to b as c is to what? `method` is "3cosadd" or "3cosmul"."""
        return self._search([b, c], [a], choose("method", method, ("3cosadd", "3cosmul")), topn, restrict_vocab, space)

    def similarity(self, w1: str, w2: str, *, space: str = "vectors") -> float:
        """The cosine of two words' vectors, or of their PPMI rows."""
        one, other = self._units([w1, w2], space)
        return float(np.clip(one @ other, -1, 1))

    def collocates(
        self, word: str, measure: str = "logdice", *, min_count: float = 0, topn: int | None = 20
    ) -> list[Collocate]:
        """The contexts of a word, best first, by pmi, npmi, log-likelihood, logdice, t-score or count."""
        _check_positive(topn=topn)
        weighting = self._run.config["count"]["weighting"]
        return self._contingency.collocates(word, choose("measure", measure, MEASURES), min_count, topn, weighting)

    def pair(self, word: str, context: str, *, topn: int = 10) -> Json:
        """The working from two words' count to their PPMI, and the contexts that they share most."""
        _check_positive(topn=topn)
        row = self.ppmi.row if "ppmi" in self.stages else self._contingency.plain_ppmi
        working = self._contingency.pair(word, context, (row(word), row(context)), topn)
        if "ppmi" in self.stages:
            cell = map(self._vocabulary.index, (word, context))
            data, settings = self._result("ppmi").data, self.config["ppmi"]
            working["adjusted"] = adjusted_working(self._store, data, settings, working["count"], *cell)
        return working

    def evaluate(self, dataset: Path, *, restrict_vocab: int | None = None) -> Json:
        """Score a file of word pairs or of analogies, or a set that gensim ships, by name.

        Without `restrict_vocab`, pairs use every word and analogies the 30,000 most frequent.
        """
        from tallyvec.model.evaluation import evaluate

        _check_positive(restrict_vocab=restrict_vocab)
        return evaluate(self._vocabulary, self.vectors, os.fspath(dataset), restrict_vocab)

    def export(
        self,
        path: Path,
        format: str | None = None,
        *,
        what: str | None = None,
        overwrite: bool = False,
        **collocates: Any,
    ) -> list[str]:
        """Write the vectors, a matrix, the vocabulary or collocates for another tool, and return the files written.

        Without `format`, the file's suffix decides. For collocates, give `word=` and other arguments of `collocates`.
        """
        from tallyvec.model.export import export

        return export(self, self._vocabulary, os.fspath(path), format, what, overwrite, collocates)

    def report(self, path: Path, words: Sequence[str] = (), *, overwrite: bool = False) -> str:
        """Write one HTML page about the run. `words` are those of its heat maps."""
        from tallyvec.model.report import write_report

        return write_report(self, self._vocabulary, os.fspath(path), _listed(words), overwrite)

    def plot(self, words: Sequence[str], *, dims: tuple[int, int] | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a labelled map of words: along their two principal components, or along two `dims` of the vectors."""
        from tallyvec.model.plot import plot_words

        words = _listed(words)
        return plot_words(words, self[words] if dims else self._units(words, "vectors"), dims, ax)

    def to_gensim(self) -> Any:
        """The vectors as gensim's KeyedVectors, in memory."""
        keyed = import_extra("gensim.models", "gensim", "to_gensim").KeyedVectors(self.vectors.shape[1])
        keyed.index_to_key, keyed.vectors = list(self.words), np.asarray(self.vectors)
        keyed.key_to_index = {word: index for index, word in enumerate(self.words)}
        keyed.expandos["count"], keyed.next_index = self.word_counts, len(self)
        return keyed

    def _result(self, stage: str) -> Result:
        if stage not in self._run.stages:
            raise InputError(
                f"The run in {self._store!r} ends at {self.stages[-1]}, and this needs the {stage} stage. "
                "Run it again without --until."
            )
        if stage not in self._results:
            self._results[stage] = Result.read(self._store, self._run.folder(stage))
        return self._results[stage]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._store, self._run, self._result("vocab"))

    @cached_property
    def _contingency(self) -> Contingency:
        result = self._result("reduce")
        denominator = Matrix.open(self._store, f"{result.data}/counts").denominator
        rows, columns = (
            load(self._store, f"{result.data}/{name}") / denominator for name in ("row_sums", "column_sums")
        )
        return Contingency(self._vocabulary, self.counts, rows, columns, result.facts["total"] / denominator)

    def _sparse(self, stage: str, name: str) -> SparseView:
        result = self._result(stage)
        matrix = Matrix.open(self._store, f"{result.data}/{name}", len(self))
        return SparseView(self._store, matrix, result.facts["cells"], self._vocabulary.index)

    def _dense(self, stage: str, name: str) -> DenseView:
        array = ZarrArray.open(self._store, f"{self._result(stage).data}/{name}")
        return DenseView(array.shape, array.chunk_rows, partial(array.read, self._store))

    def _units(self, words: list[str], space: str) -> Array:
        if not words:
            raise ConfigError("Give at least one word.")
        row = self.ppmi.row if choose("space", space, ("vectors", "ppmi")) == "ppmi" else self.__getitem__
        rows = np.array([row(word) for word in words])
        for word in (word for word, values in zip(words, rows, strict=True) if not values.any()):
            cause = "no contexts with positive PMI"
            if self.ppmi.row(word).any():
                cause = "no contexts that the kept dimensions describe (raise svd.dims)"
            raise UnknownWordError(f"{word!r} has {cause}, so it has a zero vector and no similarity to any word.")
        return unit_rows(rows)

    def _search(
        self, positive: list[str], negative: list[str], method: str, topn: int, stop: int | None, space: str
    ) -> list[tuple[str, float]]:
        _check_positive(topn=topn, restrict_vocab=stop)
        units, plus = self._units(positive + negative, space), len(positive)
        asked = [index for word in positive + negative if (index := self._vocabulary.find(word)) is not None]
        if len(asked) < len(units):
            warn("A word outside the vocabulary was given a vector from its subwords.")
        if method == "3cosadd":
            units = unit_rows(units[:plus].sum(axis=0) - units[plus:].sum(axis=0))[None]

        def score(cosines: Array) -> Array:
            return cosines if method == "3cosadd" else cosmul(cosines[:plus], cosines[plus:], COSMUL_EPSILON)[None]

        blocks = self.ppmi.blocks() if space.lower() == "ppmi" else self.vectors.blocks(stop)
        [rows], [scores] = best_rows(blocks, units, score, np.array([asked], np.int64), topn, stop)
        return [
            (self._vocabulary[row], float(value)) for row, value in zip(rows, scores, strict=True) if value > -np.inf
        ]


def _listed(words: Query) -> list[str]:
    return [words] if isinstance(words, str) else list(() if words is None else words)


def _check_positive(**arguments: int | None) -> None:
    for name, value in arguments.items():
        if value is not None and value < 1:
            raise ConfigError(f"{name} must be at least 1 (got {value}).")


def _right_vectors(ppmi: SparseView, u: DenseView, singular_values: Array, start: int, stop: int) -> Array:
    total = np.zeros((stop - start, u.shape[1]))
    for first, rows in ppmi.blocks():
        total += rows[:, start:stop].T @ u[first : first + rows.shape[0]]
    return (total / singular_values).astype(np.float32)
