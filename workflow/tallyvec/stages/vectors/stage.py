"""The vectors stage computes U * S**power, and blends in subword vectors if the config asks for them."""

import math
from dataclasses import dataclass, replace

from tallyvec.config.keys import VectorsConfig
from tallyvec.corpus import growth
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import NoFacts, Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import SLAB, Array, unit_rows
from tallyvec.linalg.dense import DENSE_BLOCK, RowSource, WordArray
from tallyvec.linalg.panels import Panel, read_side_by_side
from tallyvec.schema.nodes import WordNode
from tallyvec.stages.svd.factors import ScaledU
from tallyvec.stages.svd.stage import Svd
from tallyvec.stages.vectors.ngram_matrix import WORD_BYTES, SubwordPlan, ngram_matrix
from tallyvec.store.upgrade import fingerprinted_settings

_BLOCK_MEMORY = 4 * DENSE_BLOCK
_NGRAM_BYTES_PER_WORD = 700  # on disk, with the transpose
_NO_WORD_COUNTS = (
    "vectors.subword_method: ridge needs the words' frequencies, and the files of corpus.counts and corpus.words give "
    "none, so the matrix's row sums stand in for them. Put each word's count after it in corpus.words."
)


@dataclass(frozen=True)
class VectorsPlan(Plan):
    subwords: SubwordPlan | None
    ridge_width: int | None = None  # the columns that a task solves


class Vectors(WordNode[VectorsPlan, NoFacts]):
    stage = "vectors"

    def __init__(self, svd: Svd, settings: VectorsConfig, name: str | None = None) -> None:
        fingerprinted = fingerprinted_settings("vectors", settings.model_dump(mode="json"))
        super().__init__(svd.vocab, svd, settings=fingerprinted, name=name)
        self._svd = svd
        self._settings = settings

    def min_task_memory(self, known: Known) -> int:
        if self._settings.subwords:  # by either method
            return _BLOCK_MEMORY + 2 * WORD_BYTES * self.vocab.words(known)
        return _BLOCK_MEMORY

    def forecast(self, forecaster: Forecaster) -> Forecast:
        vectors = self.array(forecaster)
        plan = self._plan_for(forecaster, forecaster.allowance(self))
        if plan.subwords is None:
            return Forecast(vectors.tasks, disk=vectors.nbytes)
        ngram_bytes = _NGRAM_BYTES_PER_WORD * vectors.words
        if plan.ridge_width:
            from tallyvec.stages.vectors.ridge import ridge_tasks

            tasks = plan.subwords.partitions + ridge_tasks(vectors, plan.ridge_width)
            return Forecast(tasks, disk=2 * vectors.nbytes, scratch=3 * vectors.nbytes + ngram_bytes)
        products = 2 * plan.subwords.lanes * math.ceil(vectors.dims / SLAB)
        tasks = 2 * vectors.tasks + plan.subwords.partitions + products
        return Forecast(tasks, disk=vectors.nbytes, scratch=2 * vectors.nbytes + ngram_bytes)

    def plan(self, work: Work) -> VectorsPlan:
        return self._plan_for(work.known, work.allowance)

    def execute(self, work: Work, plan: VectorsPlan) -> NoFacts:
        vectors = self.array(work.known)
        vectors.write(work, self._rows(work, plan, vectors), self.vocab.folder.data)
        return NoFacts()

    def _rows(self, work: Work, plan: VectorsPlan, vectors: WordArray) -> RowSource:
        """Do any work on subwords, and return the object that computes the final rows."""
        settings = self._settings
        vocabulary = self.vocab.folder.data
        plain = ScaledU(self._svd.folder.data, vectors.dims, settings.power)
        if plan.subwords is None:
            return Blend(plain, 0, ())
        ngrams, cells = ngram_matrix(work, plan.subwords, vocabulary, vectors.words, settings.subword_method)
        if plan.ridge_width is None:
            from tallyvec.stages.vectors.subwords import ngram_sums

            return Blend(plain, settings.subwords, tuple(ngram_sums(work, plan.subwords, ngrams, plain, vectors.edges)))
        from tallyvec.stages.vectors.ridge import RidgeBlend, fit_ngrams

        if not work.facts(self.vocab).has_word_counts:
            work.warnings.append(_NO_WORD_COUNTS)
        centred, coefficients, fitted = fit_ngrams(work, ngrams, cells, vocabulary, plain, vectors, plan.ridge_width)
        replace(vectors, name="ngram_coefficients").write(work, coefficients, vocabulary=None)
        return RidgeBlend(centred, settings.subwords, fitted)

    def array(self, known: Known) -> WordArray:
        return WordArray(self.folder.data, "vectors", self.vocab.words(known), self._svd.likely_dims(known))

    def _plan_for(self, known: Known, allowance: Allowance) -> VectorsPlan:
        if not self._settings.subwords:
            return VectorsPlan(_BLOCK_MEMORY, None)
        words = self.vocab.words(known)
        facts = known.facts(self.vocab)
        text_bytes = facts.text_bytes if facts else growth.STORED_BYTES_A_WORD * words
        subwords = SubwordPlan.for_words(words, text_bytes, allowance)
        memory = max(subwords.task_memory, _BLOCK_MEMORY)
        if self._settings.subword_method == "mean":
            return VectorsPlan(memory, subwords)
        from tallyvec.stages.vectors.ridge import solver_memory, solver_width

        width = solver_width(words, self._svd.likely_dims(known), allowance)
        return VectorsPlan(max(memory, solver_memory(words, width)), subwords, width)


@dataclass(frozen=True)
class Blend:
    """These rows are U * S**power or, with subwords, its unit rows plus the weighted unit sums of their n-grams."""

    plain: ScaledU
    subwords: float
    ngram_sums: tuple[Panel, ...]

    def rows(self, context: Context, start: int, stop: int) -> Array:
        rows = self.plain.read(context.store, start, stop)
        if self.subwords:
            rows = unit_rows(rows)
        if self.ngram_sums:
            sums = unit_rows(read_side_by_side(context, self.ngram_sums, start, stop, "float32"))
            sums *= self.subwords
            rows += sums[:, : rows.shape[1]]
        return rows
