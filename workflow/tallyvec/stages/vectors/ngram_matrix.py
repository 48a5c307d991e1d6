"""The n-gram matrix has a row for each character n-gram that is in two words or more, and a column for each word."""

import math
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.budget import Allowance
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import NGRAM_LENGTHS, Array, Band, offsets
from tallyvec.kernels.ngram_weights import ngram_weights
from tallyvec.kernels.ngrams import ngrams
from tallyvec.kernels.words import HASH_RANGE, Lexicon, Words
from tallyvec.linalg.products import LARGEST_BAND, TILE_MEMORY
from tallyvec.sizes import MB
from tallyvec.store.arrays.blocks import balanced_edges, spans
from tallyvec.store.arrays.dense import load
from tallyvec.store.arrays.matrices import Matrix, write_band

WORD_BYTES = 60
_OCCURRENCE_BYTES = 100  # at worst each is a new n-gram
_BATCH_TEXT = 100_000
_BYTES_WORTH_A_TASK = 50 * MB


@dataclass(frozen=True)
class SubwordPlan:
    partitions: int  # of the n-grams
    lanes: int
    band_bytes: int
    task_memory: int

    @staticmethod
    def for_words(words: int, text_bytes: int, allowance: Allowance) -> "SubwordPlan":
        beside_band = TILE_MEMORY + WORD_BYTES * words
        band_bytes = min(allowance.memory - beside_band, LARGEST_BAND)
        most = _OCCURRENCE_BYTES * len(NGRAM_LENGTHS) * text_bytes
        lanes = min(max(2, allowance.slots), math.ceil(most / _BYTES_WORTH_A_TASK))
        return SubwordPlan(max(lanes, math.ceil(most / band_bytes)), lanes, band_bytes, band_bytes + beside_band)


@dataclass(frozen=True)
class NgramRows:
    ngrams: int
    cells: int


def ngram_matrix(work: Work, plan: SubwordPlan, vocabulary: str, words: int, method: str) -> tuple[Matrix, int]:
    """Store the matrix, and return it with its number of cells. A cell is the square root of an n-gram's weight."""
    tasks = [
        FindNgrams(f"{work.scratch}/ngrams-{number}", vocabulary, number, plan.partitions, method)
        for number in range(plan.partitions)
    ]
    bands = {task.path: found for task, found in zip(tasks, work.run(tasks), strict=True) if found.ngrams}
    edges = tuple(offsets(np.array([found.ngrams for found in bands.values()], np.int64)).tolist())
    matrix = Matrix(f"{work.scratch}/ngrams", edges, words, "float32", band_paths=tuple(bands))
    return matrix, sum(found.cells for found in bands.values())


@dataclass(frozen=True)
class FindNgrams:
    """This task writes the rows for one range of hashes, in their order, so any partitions give the same matrix."""

    path: str
    vocabulary: str
    number: int
    partitions: int
    method: str

    def run(self, context: Context) -> NgramRows:
        words = Words.parse(load(context.store, f"{self.vocabulary}/words"))
        pairs = self._pairs(context, words)
        pairs.sort()
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # a word holds an n-gram once, however often it repeats it
        holders = np.bincount(pairs >> 32)
        columns = (pairs[np.repeat(holders > 1, holders)] & 0xFFFFFFFF).astype(np.int32)
        holders = holders[holders > 1]
        weights = np.sqrt(ngram_weights(len(words), holders, self.method)).astype(np.float32)
        write_band(context.store, self.path, [Band(offsets(holders), columns, np.repeat(weights, holders))], "float32")
        return NgramRows(len(holders), len(columns))

    def _pairs(self, context: Context, words: Words) -> Array:
        """Return each occurrence as an integer, with its n-gram's rank in the high 32 bits and its word in the low."""
        lexicon = Lexicon()
        found = []
        for start, stop in spans(balanced_edges(np.diff(words.starts), _BATCH_TEXT)):
            context.check_stop()
            grams, owners = ngrams(words.take(np.arange(start, stop)))
            partitions = grams.hashes().astype(np.int64) * self.partitions // HASH_RANGE
            own = np.flatnonzero(partitions == self.number)
            ids, _ = lexicon.add(grams.take(own).text)
            found.append((ids, owners[own] + start))
        hashes = lexicon.words.hashes()
        del lexicon
        ranks = np.empty(len(hashes), np.int64)
        ranks[np.argsort(hashes, kind="stable")] = np.arange(len(hashes))
        return np.concatenate([ranks[ids] << 32 | owners for ids, owners in found])
