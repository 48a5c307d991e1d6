"""Stage 7: the word vectors, U * S**power, blended with their subwords where that is asked for."""

from dataclasses import dataclass

from tallyvec.engine.stage import Stage, Work
from tallyvec.kernels.arrays import unit_rows
from tallyvec.stages.subwords import WORD_BYTES, ngram_sums, plan_subwords
from tallyvec.stages.svd import DENSE_BLOCK, ScaledU, dense_blocks
from tallyvec.store.arrays import ZarrArray
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.panels import Panel, read_side_by_side


class Vectors(Stage):
    name, inputs = "vectors", ("vocab", "svd")

    def least_room(self, words: int) -> int:
        return 4 * DENSE_BLOCK + (2 * WORD_BYTES * words if self.config.vectors.subwords else 0)

    def plan(self, work: Work) -> Json:
        plan = plan_subwords(work) if self.config.vectors.subwords else {"task_memory": 0}
        return plan | {"task_memory": max(plan["task_memory"], 4 * DENSE_BLOCK)}

    def execute(self, work: Work, plan: Json) -> Json:
        settings, svd = self.config.vectors, work.inputs["svd"]
        plain = ScaledU(svd.data, settings.power)
        vectors = ZarrArray.plan(f"{work.data}/vectors", (work.words, svd.facts["dims"]), "float32")
        blocks = dense_blocks(vectors)
        edges = (0, *(stop for _, stop in blocks))
        sums = ngram_sums(work, plan, plain, edges, vectors.shape[1]) if settings.subwords else []
        written = work.run([WriteVectors(vectors, *span, plain, settings.subwords, tuple(sums)) for span in blocks])
        vectors.declare(work.store, "".join(block["checksums"] for block in written), ["word", "dim"])
        return {}


@dataclass(frozen=True)
class WriteVectors:
    vectors: ZarrArray
    start: int
    stop: int
    plain: ScaledU
    subwords: float
    ngram_sums: tuple[Panel, ...]

    @property
    def path(self) -> str:
        return f"{self.vectors.path}/rows-{self.start}-{self.stop}"

    def run(self, store: Store) -> Json:
        rows = self.plain.read(store, self.start, self.stop)
        if self.subwords:
            rows = unit_rows(rows)
        if self.ngram_sums:
            sums = unit_rows(read_side_by_side(store, self.ngram_sums, self.start, self.stop, "float32"))
            sums *= self.subwords
            rows += sums[:, : rows.shape[1]]
        return {"checksums": self.vectors.write(store, self.start, rows)}
