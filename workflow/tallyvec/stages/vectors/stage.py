"""U * S**power, blended with the subwords where that is asked for."""

import math
from dataclasses import dataclass

from tallyvec.config import VectorsConfig
from tallyvec.engine.budget import Allowance
from tallyvec.engine.known import Forecast, Known, Outlook
from tallyvec.engine.node import NoFacts, Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import SLAB, Array, unit_rows
from tallyvec.stages import growth
from tallyvec.stages.dense import DENSE_BLOCK, WordArray
from tallyvec.stages.panels import Panel, read_side_by_side
from tallyvec.stages.roles import WordNode
from tallyvec.stages.svd.factors import ScaledU
from tallyvec.stages.svd.stage import Svd
from tallyvec.stages.vectors.subwords import WORD_BYTES, SubwordPlan, ngram_sums

_BLOCK_MEMORY = 4 * DENSE_BLOCK
_NGRAM_BYTES_A_WORD = 700  # on disk, with the transpose


@dataclass(frozen=True)
class VectorsPlan(Plan):
    subwords: SubwordPlan | None


class Vectors(WordNode[VectorsPlan, NoFacts]):
    stage = "vectors"

    def __init__(self, svd: Svd, settings: VectorsConfig, name: str | None = None) -> None:
        super().__init__(svd.vocab, svd, settings=settings.described(), name=name)
        self._svd = svd
        self._settings = settings

    def least_room(self, known: Known) -> int:
        if self._settings.subwords:
            return _BLOCK_MEMORY + 2 * WORD_BYTES * self.vocab.words(known)
        return _BLOCK_MEMORY

    def forecast(self, outlook: Outlook) -> Forecast:
        vectors = self._array(outlook)
        plan = self._plan_for(outlook, outlook.allowance(self)).subwords
        if plan is None:
            return Forecast(vectors.tasks, disk=vectors.nbytes)
        products = 2 * plan.ways * math.ceil(vectors.dims / SLAB)
        scratch = 2 * vectors.nbytes + _NGRAM_BYTES_A_WORD * vectors.words
        return Forecast(2 * vectors.tasks + plan.partitions + products, disk=vectors.nbytes, scratch=scratch)

    def plan(self, work: Work) -> VectorsPlan:
        return self._plan_for(work.known, work.allowance)

    def execute(self, work: Work, plan: VectorsPlan) -> NoFacts:
        vectors = self._array(work.known)
        vocabulary = self.vocab.folder.data
        plain = ScaledU(self._svd.folder.data, vectors.dims, self._settings.power)
        sums = ngram_sums(work, plan.subwords, vocabulary, plain, vectors.edges) if plan.subwords else []
        vectors.write(work, Blend(plain, self._settings.subwords, tuple(sums)), vocabulary)
        return NoFacts()

    def _array(self, known: Known) -> WordArray:
        return WordArray(self.folder.data, "vectors", self.vocab.words(known), self._svd.likely_dims(known))

    def _plan_for(self, known: Known, allowance: Allowance) -> VectorsPlan:
        if not self._settings.subwords:
            return VectorsPlan(_BLOCK_MEMORY, None)
        words = self.vocab.words(known)
        facts = known.facts(self.vocab)
        text_bytes = facts.text_bytes if facts else growth.STORED_BYTES_A_WORD * words
        subwords = SubwordPlan.for_words(words, text_bytes, allowance)
        return VectorsPlan(max(subwords.task_memory, _BLOCK_MEMORY), subwords)


@dataclass(frozen=True)
class Blend:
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
