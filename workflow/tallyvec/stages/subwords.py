"""Each word's weighted sum of its n-grams' vectors, without ever holding those vectors.

With M marking which words hold each n-gram and n = M's row sums, the sums are Mᵀ diag(log(V / n) / n) M X for the unit
vectors X. That is BᵀB X with B = diag(sqrt(log(V / n) / n)) M: two sparse products for each slab of X.
"""

import math
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.stage import Work
from tallyvec.kernels.arrays import NGRAM_LENGTHS, SLAB, Band, offsets, unit_rows
from tallyvec.kernels.ngrams import ngrams
from tallyvec.kernels.words import Lexicon, Words
from tallyvec.sizes import MB
from tallyvec.stages.products import LARGEST_BAND, TILE_MEMORY, Operator, band_edges
from tallyvec.stages.svd import ScaledU
from tallyvec.store.arrays import load
from tallyvec.store.blocks import Edges, balanced_edges, spans
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix, write_band
from tallyvec.store.panels import Panel, write_side_by_side

WORD_BYTES = 60
_OCCURRENCE_BYTES = 100  # at worst each is a new n-gram
_BATCH_TEXT = 100_000


def plan_subwords(work: Work) -> Json:
    vocabulary = work.inputs["vocab"].facts
    room = min(work.room - TILE_MEMORY - WORD_BYTES * work.words, LARGEST_BAND)
    most = _OCCURRENCE_BYTES * len(NGRAM_LENGTHS) * vocabulary["text_bytes"]
    parts = min(max(2, work.slots), math.ceil(most / (50 * MB)))
    return {
        "partitions": max(parts, math.ceil(most / room)),
        "parts": parts,
        "band_bytes": room,
        "task_memory": room + TILE_MEMORY + WORD_BYTES * work.words,
    }


def ngram_sums(work: Work, plan: Json, vectors: ScaledU, edges: Edges, dims: int) -> list[Panel]:
    """The sums as slabs, or none where no two words share an n-gram."""
    count, vocabulary = plan["partitions"], work.inputs["vocab"].data
    tasks = [FindNgrams(f"{work.scratch}/ngrams-{number}", vocabulary, number, count) for number in range(count)]
    sizes = {task.path: found["ngrams"] for task, found in zip(tasks, work.run(tasks), strict=True) if found["ngrams"]}
    if not sizes:
        return []
    band_starts = tuple(offsets(np.array(list(sizes.values()))).tolist())
    matrix = Matrix(f"{work.scratch}/ngrams", band_starts, work.words, "float32", band_paths=tuple(sizes))
    holders = Operator(matrix, band_edges(matrix.row_lengths(work.store), plan["band_bytes"], plan["parts"]))
    held = holders.transposed(work, f"{work.scratch}/transpose", plan["band_bytes"], plan["parts"])

    units = tuple(Panel(f"{work.scratch}/units-{n}", edges, "float32") for n in range(math.ceil(dims / SLAB)))
    work.expected = work.tasks + 2 * len(edges) - 2 + len(units) * (len(holders.edges) + len(held.edges) - 2)
    work.run([WriteUnits(units, *span, vectors) for span in spans(edges)])
    sums = []
    for number, slab in enumerate(units):
        inner = holders.times(slab, f"{work.scratch}/means-{number}", None)
        outer = held.times(inner[0].target, f"{work.scratch}/sums-{number}", None)
        if all(work.is_done(task.path) for task in outer):
            work.tasks += len(inner)
        else:
            work.run(inner)
        work.run(outer)
        work.retire(inner[0].target.path)
        sums.append(outer[0].target)
    return sums


@dataclass(frozen=True)
class FindNgrams:
    """The rows of B for one hash partition of the n-grams."""

    path: str
    vocabulary: str
    number: int
    partitions: int

    def run(self, store: Store) -> Json:
        words = Words.parse(load(store, f"{self.vocabulary}/words"))
        lexicon, found = Lexicon(), []
        for start, stop in spans(balanced_edges(np.diff(words.starts), _BATCH_TEXT)):
            store.check_stop()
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
        write_band(store, self.path, [Band(offsets(holders), columns, np.repeat(weights, holders))], "float32")
        return {"ngrams": len(holders)}


@dataclass(frozen=True)
class WriteUnits:
    slabs: tuple[Panel, ...]
    start: int
    stop: int
    vectors: ScaledU

    @property
    def path(self) -> str:
        return self.slabs[0].block_path(self.start)

    def run(self, store: Store) -> None:
        write_side_by_side(store, self.slabs, self.start, unit_rows(self.vectors.read(store, self.start, self.stop)))
