"""Each word's weighted sum of its n-grams' vectors, without ever holding those vectors.

With M marking which words hold each n-gram and n = M's row sums, the sums are Mᵀ diag(log(V / n) / n) M X for the unit
vectors X. That is BᵀB X with B = diag(sqrt(log(V / n) / n)) M: two sparse products for each slab of X.
"""

import math
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.budget import Allowance
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import NGRAM_LENGTHS, SLAB, Band, offsets, unit_rows
from tallyvec.kernels.ngrams import ngrams
from tallyvec.kernels.words import Lexicon, Words
from tallyvec.sizes import MB
from tallyvec.stages import panels
from tallyvec.stages.panels import Panel, write_side_by_side
from tallyvec.stages.products import LARGEST_BAND, TILE_MEMORY, Operator, StoreProduct, band_edges, with_cuts
from tallyvec.stages.svd.factors import ScaledU
from tallyvec.stages.transpose import transposed
from tallyvec.store.arrays import load
from tallyvec.store.blocks import Edges, balanced_edges, even_edges, spans
from tallyvec.store.matrices import Matrix, write_band

WORD_BYTES = 60
_OCCURRENCE_BYTES = 100  # at worst each is a new n-gram
_BATCH_TEXT = 100_000
_BYTES_WORTH_A_TASK = 50 * MB


@dataclass(frozen=True)
class SubwordPlan:
    partitions: int  # of the n-grams
    ways: int
    band_bytes: int
    task_memory: int

    @staticmethod
    def for_words(words: int, text_bytes: int, allowance: Allowance) -> "SubwordPlan":
        beside_band = TILE_MEMORY + WORD_BYTES * words
        band_bytes = min(allowance.room - beside_band, LARGEST_BAND)
        most = _OCCURRENCE_BYTES * len(NGRAM_LENGTHS) * text_bytes
        ways = min(max(2, allowance.slots), math.ceil(most / _BYTES_WORTH_A_TASK))
        return SubwordPlan(max(ways, math.ceil(most / band_bytes)), ways, band_bytes, band_bytes + beside_band)


def ngram_sums(work: Work, plan: SubwordPlan, vocabulary: str, vectors: ScaledU, edges: Edges) -> list[Panel]:
    """The sums as slabs, or none where no two words share an n-gram. `edges` are those of the vectors' blocks."""
    tasks = [FindNgrams(f"{work.scratch}/ngrams-{n}", vocabulary, n, plan.partitions) for n in range(plan.partitions)]
    sizes = {task.path: found for task, found in zip(tasks, work.run(tasks), strict=True) if found}
    if not sizes:
        return []
    band_starts = tuple(offsets(np.array(list(sizes.values()))).tolist())
    matrix = Matrix(f"{work.scratch}/ngrams", band_starts, edges[-1], "float32", band_paths=tuple(sizes))
    flipped = transposed(work, matrix, f"{work.scratch}/transpose", plan.band_bytes, plan.ways)
    holders = Operator(matrix, band_edges(matrix.row_lengths(work.store), plan.band_bytes, plan.ways))
    held = Operator(flipped, band_edges(flipped.row_lengths(work.store), plan.band_bytes, plan.ways))

    units = tuple(Panel(f"{work.scratch}/unit-{n}", edges, "float32") for n in range(math.ceil(vectors.dims / SLAB)))
    bands = len(spans(holders.edges)) + len(spans(held.edges))
    work.meter.expect(2 * len(spans(edges)) + len(units) * bands)
    work.run([WriteUnits(units, *span, vectors) for span in spans(edges)])
    sums = []
    for number, slab in enumerate(units):
        inner = _products(holders, slab, f"{work.scratch}/mean-{number}", even_edges(matrix.rows, panels.TILE_ROWS))
        outer = _products(held, inner[0].target, f"{work.scratch}/sum-{number}", edges)
        if work.ledger.all_finished([task.path for task in outer]):
            work.meter.done += len(inner)
        else:
            work.run(inner)
        work.run(outer)
        work.ledger.retire(inner[0].target.path)
        sums.append(outer[0].target)
    return sums


def _products(operator: Operator, slab: Panel, path: str, cuts: Edges) -> list[StoreProduct]:
    target = Panel(path, with_cuts(operator.edges, cuts), slab.dtype)
    return [StoreProduct(section, slab, target) for section in operator.sections]


@dataclass(frozen=True)
class FindNgrams:
    """The rows of B for one hash partition of the n-grams."""

    path: str
    vocabulary: str
    number: int
    partitions: int

    def run(self, context: Context) -> int:
        """Returns the number of n-grams."""
        words = Words.parse(load(context.store, f"{self.vocabulary}/words"))
        lexicon = Lexicon()
        found = []
        for start, stop in spans(balanced_edges(np.diff(words.starts), _BATCH_TEXT)):
            context.check_stop()
            grams, owners = ngrams(words.take(np.arange(start, stop)))
            own = np.flatnonzero(grams.hashes() % self.partitions == self.number)
            ids, _ = lexicon.add(grams.take(own).text)
            found.append(ids.astype(np.int64) << 32 | owners[own] + start)
        del lexicon
        pairs = np.concatenate(found)
        pairs.sort()
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # a word holds an n-gram once, however often it repeats it
        holders = np.bincount(pairs >> 32)
        columns = (pairs[np.repeat(holders > 1, holders)] & 0xFFFFFFFF).astype(np.int32)
        holders = holders[holders > 1]
        weights = np.sqrt(np.log(len(words) / holders) / holders).astype(np.float32)
        write_band(context.store, self.path, [Band(offsets(holders), columns, np.repeat(weights, holders))], "float32")
        return len(holders)


@dataclass(frozen=True)
class WriteUnits:
    slabs: tuple[Panel, ...]
    start: int
    stop: int
    vectors: ScaledU

    @property
    def path(self) -> str:
        return self.slabs[0].piece_path(self.start)

    def run(self, context: Context) -> None:
        write_side_by_side(
            context, self.slabs, self.start, unit_rows(self.vectors.read(context.store, self.start, self.stop))
        )
